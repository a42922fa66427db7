"""Linear targets' marginals for a batch of posteriors with one mode each, from few draws.

Two things make a few hundred draws do the work of several thousand. They are Sobol points, which
fill the space evenly. And they are also weighted to a Gaussian close to the posterior: its
quantiles are known, so the draws' own error shows there, and is taken out.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy.special import chdtri, ndtr, ndtri
from scipy.stats import qmc

from bayeslin.arrays import Floats, Ints
from bayeslin.inference.effort import Effort
from bayeslin.inference.marginals import SCORES, Marginals
from bayeslin.inference.proposal import Weighted
from bayeslin.models.pymc.batches import Densities
from bayeslin.targets import Targets

_SETS = 4
"""Independent sets of points, whose differences give the Monte Carlo error."""
_FEWEST, _MOST = 64, 2048
"""Points in a set. They double until the endpoints are precise enough."""
_ENTRIES = 2**21
"""The most coordinates of draws held at once."""
_MARGIN = 0.75
"""On the tolerance, since an error that is judged from four sets is itself rough."""
_BITS = 30
_ENDS = np.flatnonzero(np.abs(SCORES) == 2)
_INTERPOLATION = 0.005
"""In sds: the error of reading a quantile between draws, which the sets do not show."""


def quick_marginals(
    densities: Densities,
    modes: Floats,
    roots: Floats,
    targets: Targets,
    rngs: Sequence[np.random.Generator],
    effort: Effort,
) -> Marginals:
    """Given the Laplace Gaussians. NaN for a member with heavy tails or uneven weights."""
    batch, size = modes.shape
    centre, root = _variational(densities, modes, roots)
    shifts = np.array([rng.integers(2**_BITS, size=(_SETS, 1, size + 1)) for rng in rngs])
    loadings = targets.weights @ root
    sd = np.linalg.norm(loadings, axis=-1)
    out = Marginals.blank(batch, len(targets))

    def integrate(members: Ints, count: int, earlier: Sequence[Floats]) -> None:
        """With `count` points in each set, of which the `earlier` half are evaluated already."""
        if len(members) > 1 and len(members) * _SETS * count * max(size, len(targets)) > _ENTRIES:
            for half in np.array_split(np.arange(len(members)), 2):
                integrate(members[half], count, [each[half] for each in earlier])
            return
        z, log_z = _student(_sobol(size + 1)[count // 2 * bool(earlier) : count] ^ shifts[members])
        points = centre[members, None] + z.reshape(len(members), -1, size) @ root[members].mT
        log_density = densities.take(members).evaluate(points)[0]
        log_density[densities.functions.graph.wraps(points, modes[members, None])] = -np.inf
        directions = loadings[members] / sd[members, :, None]
        drawn = [
            z @ directions.mT[:, None],
            log_density.reshape(log_z.shape) - log_z,
            -np.vecdot(z, z) / 2 - log_z,
        ]
        if earlier:
            drawn = [np.concatenate(pair, axis=2) for pair in zip(earlier, drawn, strict=True)]
        found = _standardised(directions, *drawn)
        weighted = [Weighted(np.empty(0), np.empty(0), each) for each in drawn[1]]
        precise = np.sqrt((found.error**2).mean(axis=1)) <= _MARGIN * effort.tolerance
        done = np.array([ok and w.trustworthy() for ok, w in zip(precise, weighted, strict=True)])
        out.put(members[done], found.take(done))
        if count < _MOST and (again := ~done & np.isfinite(found.error).all(axis=1)).any():
            integrate(members[again], 2 * count, [each[again] for each in drawn])

    if (light := densities.light_tailed(modes, roots)).any():
        integrate(np.flatnonzero(light), _FEWEST, [])
    middle = targets.value(centre)
    return Marginals(
        middle + sd * out.mean,
        sd * out.sd,
        middle[..., None] + sd[..., None] * out.table,
        out.error,
        sd[:, :, None] * out.covariance * sd[:, None],
    )


def _variational(densities: Densities, centre: Floats, root: Floats) -> tuple[Floats, Floats]:
    """Two steps towards the Gaussian under which the score has mean zero and the right slope."""
    size = centre.shape[1]
    for _ in range(2):
        values, gradients = densities.around(centre, root.mT)
        gradients = gradients @ root
        middle, (up, down) = gradients[:, 0], np.split(gradients[:, 1:], 2, axis=1)
        score = middle + ((up + down) / 2 - middle[:, None]).sum(axis=1)
        precision = (down - up + (down - up).mT) / 4
        broken = np.isinf(values).any(axis=1)
        score[broken], precision[broken] = 0, np.eye(size)
        # The limits keep a posterior that is far from Gaussian from throwing the proposal off.
        spectrum, axes = np.linalg.eigh(precision)
        spectrum = np.clip(spectrum, 0.5, 2)[:, None]
        stretch = (axes / np.sqrt(spectrum)) @ axes.mT
        step = np.matvec(stretch, score)
        step /= np.maximum(np.linalg.norm(step, axis=1, keepdims=True) / np.sqrt(size), 1)
        root = root @ stretch
        centre = centre + np.matvec(root, step)
    return centre, root


@lru_cache(maxsize=8)
def _sobol(dimension: int) -> Ints:
    """As integers, whose exclusive or with a random one is uniform and just as evenly spread."""
    points = qmc.Sobol(dimension, bits=_BITS, rng=0).random(_MOST)
    return (points * 2**_BITS).astype(np.int64)


def _student(points: Ints) -> tuple[Floats, Floats]:
    """Multivariate t draws, a little wide so as to reach the 95% endpoints often, and their log
    density but for a constant. The first coordinate of each point sets its radius."""
    normal = ndtri((points + 0.5) / 2**_BITS)
    size = points.shape[-1] - 1
    df, width = size + 10, 1 + 1.8 / (size + 1)
    scores = np.linspace(-6.2, 6.2, 497)
    radius = np.exp(np.interp(normal[..., :1], scores, np.log(df / chdtri(df, ndtr(scores))) / 2))
    z = normal[..., 1:] * radius
    return width * z, -(df + size) / 2 * np.log1p(np.vecdot(z, z) / df)


def _standardised(
    directions: Floats, values: Floats, log_weights: Floats, log_reference: Floats
) -> Marginals:
    """From (member, set, point, target) values that are N(0, 1) under the reference weights.

    The targets' unit `directions` give their correlations under those.
    """
    batch, _, count, q = values.shape
    values = values.reshape(batch, -1, q).mT
    weights, reference = (_normalised(each) for each in (log_weights, log_reference))
    mean = np.matvec(values, weights - reference)
    covariance = (values * (weights - reference)[:, None]) @ values.mT
    covariance += directions @ directions.mT - mean[:, :, None] * mean[:, None]
    sd = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))

    order = values.argsort(axis=-1)
    mass, known = (np.take_along_axis(each[:, None], order, -1) for each in (weights, reference))
    # Each draw moves to where it would lie if the draws gave the reference without error.
    scores, places = _scores(mass), _scores(known)
    places = np.where(np.isfinite(places), places, np.take_along_axis(values, order, -1))
    scores, table = np.clip(scores, -40, 40), np.empty((batch, q, len(SCORES)))
    for at in np.ndindex(batch, q):
        table[at] = np.interp(SCORES, scores[at], places[at])
    table += SCORES - np.clip(SCORES, scores[..., :1], scores[..., -1:])

    variance, sets = np.zeros((batch, q)), np.eye(_SETS)[order // count]
    for end in _ENDS:
        place, score = table[..., end, None], SCORES[end]
        slope = (table[..., end + 1, None] - table[..., end - 1, None]) / (2 * np.diff(SCORES[:2]))
        below = places < place
        errors = mass * (below - ndtr(score)) * slope * np.exp(score**2 / 2)
        errors -= known * (below - ndtr(place)) * np.exp(place**2 / 2)
        variance += 2 * np.pi * _SETS * np.vecmat(errors, sets).var(axis=-1, ddof=1) / len(_ENDS)
    return Marginals(mean, sd, table, np.hypot(np.sqrt(variance) / sd, _INTERPOLATION), covariance)


def _normalised(log_weights: Floats) -> Floats:
    flat = log_weights.reshape(len(log_weights), -1)
    weights = np.exp(flat - flat.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def _scores(mass: Floats) -> Floats:
    """The normal score of the middle of each sorted draw's mass, summed from the nearer end."""
    below = np.cumsum(mass, axis=-1) - mass / 2
    above = np.cumsum(mass[..., ::-1], axis=-1)[..., ::-1] - mass / 2
    return np.copysign(ndtri(np.minimum(below, above)), below - above)
