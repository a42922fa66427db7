"""The marginals of a batch of posteriors with plain modes, from few draws about each mode.

Two things make a few hundred draws do the work of several thousand. They are Sobol points, which
fill the space evenly. And they are also weighted to a Gaussian close to the posterior: a linear
target's quantiles are known under that, so the draws' own error shows there, and is taken out.

`inference.binned` serves regressions, whose draws are cheap. Here it takes four times as many.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from scipy.special import chdtri, logsumexp, ndtr, ndtri, softmax
from scipy.stats import qmc

from bayeslin.arrays import Floats, Ints
from bayeslin.inference.effort import Effort
from bayeslin.inference.gaussian import cholesky, log_determinant
from bayeslin.inference.marginals import SCORES, Marginals
from bayeslin.inference.proposal import Proposal, Weighted, territories
from bayeslin.models.pymc.batches import Densities
from bayeslin.models.pymc.modes import Peak
from bayeslin.targets import Targets

_SETS = 4
"""Independent sets of points, whose differences give the Monte Carlo error."""
_FEWEST, _MOST = 64, 2048
"""Points in a set. They double until the endpoints are precise enough."""
_ENTRIES = 2**21
"""The most coordinates of draws held at once."""
_MARGIN = 0.75
"""On the tolerance, since an error that is judged from four sets is itself rough."""
_UNEVEN = 0.1
"""With a smaller share of effective draws, the proposal has the wrong shape, and is given up."""
_HEAVIER = 1.5
"""The wide proposal makes even a Gaussian's weights uneven. Only a draw that outweighs all of those
by this factor calls for a test of the weights' tail."""
_BITS = 30
_ENDS = np.flatnonzero(np.abs(SCORES) == 2)
_INTERPOLATION = 0.005
"""In sds: the error of reading a quantile between draws, which the sets do not show."""


def quick_marginals(
    densities: Densities,
    modes: Sequence[Sequence[Peak]],
    targets: Targets,
    rngs: Sequence[np.random.Generator],
    effort: Effort,
) -> Marginals:
    """Given each member's modes. NaN for a member with heavy tails or uneven weights."""
    counts, every = np.array([len(own) for own in modes]), [mode for own in modes for mode in own]
    owner, firsts = np.repeat(np.arange(len(modes)), counts), np.cumsum(counts) - counts
    points = np.array([mode.point for mode in every])
    roots = cholesky(np.linalg.inv([mode.information for mode in every]))
    rough = np.array([mode.height for mode in every]) + log_determinant(roots)
    proposals, graph = list(map(Proposal, points, roots)), densities.functions.graph

    def log_density(rows: Ints, draws: Floats) -> Floats:
        """Each mode's share of it, over one turn of each angle."""
        members = owner[rows]
        log = densities.take(members).at_draws(draws)
        log[graph.wraps(draws, points[firsts[members], None])] = -np.inf
        for at in np.flatnonzero(counts[members] > 1):
            own = slice(first := firsts[members[at]], first + counts[members[at]])
            log[at] += territories(proposals[own], rough[own], draws[at])[rows[at] - first]
        return log

    each = densities.take(owner)
    light = np.logical_and.reduceat(each.light_tailed(points, roots), firsts)
    streams, rows = [rngs[member] for member in owner.tolist()], np.flatnonzero(light[owner])
    start = _variational(each, points, roots)
    # The modes' errors are independent, and each has only a share of the mass.
    tolerance = _MARGIN * effort.tolerance * np.sqrt(np.minimum(counts, 2))[owner]
    pieces, log_mass = _integrated(log_density, rows, *start, targets, streams, tolerance)
    out = pieces.take(firsts)
    for member in np.flatnonzero(counts > 1):
        own, whole = owner == member, Marginals.blank(1, len(targets))
        if np.isfinite(log_mass[own]).all():
            whole = pieces.take(own).mixed(softmax(log_mass[own]))
        out.put(np.array([member]), whole)
    return out


def _integrated(
    log_density: Callable[[Ints, Floats], Floats],
    wanted: Ints,
    centre: Floats,
    root: Floats,
    targets: Targets,
    rngs: Sequence[np.random.Generator],
    tolerance: Floats,
) -> tuple[Marginals, Floats]:
    """The marginals and log mass of the `wanted` bumps, given a Gaussian close to each."""
    batch, size = centre.shape
    shifts = np.array([rng.integers(2**_BITS, size=(_SETS, 1, size + 1)) for rng in rngs])
    middle, loadings = targets.value(centre), targets.gradient(centre) @ root
    sd, volume = np.linalg.norm(loadings, axis=-1), np.linalg.slogdet(root)[1]
    out, log_mass = Marginals.blank(batch, len(targets)), np.full(batch, np.nan)

    def integrate(rows: Ints, count: int, earlier: Sequence[Floats]) -> None:
        """With `count` points in each set, of which the `earlier` half are evaluated already."""
        if len(rows) > 1 and len(rows) * _SETS * count * max(size, len(targets)) > _ENTRIES:
            for half in np.array_split(np.arange(len(rows)), 2):
                integrate(rows[half], count, [each[half] for each in earlier])
            return
        z, log_z = _student(_sobol(size + 1)[count // 2 * bool(earlier) : count] ^ shifts[rows])
        points = centre[rows, None] + z.reshape(len(rows), -1, size) @ root[rows].mT
        values = (targets.value(points) - middle[rows, None]) / sd[rows, None]
        drawn = [
            values.reshape(*log_z.shape, -1),
            log_density(rows, points).reshape(log_z.shape) - log_z,
            -np.vecdot(z, z) / 2 - log_z,
        ]
        if earlier:
            drawn = [np.concatenate(pair, axis=2) for pair in zip(earlier, drawn, strict=True)]
        found = _standardised(loadings[rows] / sd[rows, :, None], targets.linear, *drawn)
        weights, reference = _normalised(drawn[1]), _normalised(drawn[2])
        done = np.sqrt((found.error**2).mean(axis=1)) <= tolerance[rows]
        for at in np.flatnonzero(done & (weights.max(axis=1) > _HEAVIER * reference.max(axis=1))):
            done[at] = Weighted(np.empty(0), np.empty(0), drawn[1][at]).trustworthy()
        out.put(rows[done], found.take(done))
        # The reference's mass is known too, and is the same for every bump.
        level, known = logsumexp(drawn[1:], axis=(2, 3))
        log_mass[rows[done]] = (level - known + volume[rows])[done]
        even = 1 / np.vecdot(weights, weights) > _UNEVEN * _SETS * count
        if count < _MOST and (again := ~done & even & np.isfinite(found.error).all(axis=1)).any():
            integrate(rows[again], 2 * count, [each[again] for each in drawn])

    if len(wanted):
        integrate(wanted, _FEWEST, [])
    table = middle[..., None] + sd[..., None] * out.table
    covariance = sd[:, :, None] * out.covariance * sd[:, None]
    return Marginals(middle + sd * out.mean, sd * out.sd, table, out.error, covariance), log_mass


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
    directions: Floats, linear: bool, values: Floats, log_weights: Floats, log_reference: Floats
) -> Marginals:
    """From (member, set, point, target) values.

    Those of `linear` targets are N(0, 1) under the reference weights, with the correlations of
    their unit `directions`. Of others nothing is known, so the reference gets no weight.
    """
    batch, _, count, q = values.shape
    values = values.reshape(batch, -1, q).mT
    weights, reference = _normalised(log_weights), linear * _normalised(log_reference)
    mean = np.matvec(values, weights - reference)
    covariance = (values * (weights - reference)[:, None]) @ values.mT
    covariance += linear * directions @ directions.mT - mean[:, :, None] * mean[:, None]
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
        if linear:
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
