"""Finding every mode that matters, for likelihoods that can have several."""

import numpy as np

from bayeslin.arrays import Floats, Ints
from bayeslin.inference.gaussian import cholesky, log_determinant
from bayeslin.inference.newton import Mode, maximise, regress, with_scales
from bayeslin.model.density import Density

NEGLIGIBLE = np.log(1e-4)
"""A mode or mixture component with less than this share of the leading one's mass is left out."""
_SAME = 1.0
"""Two maxima nearer than this, in squared standard errors, are one."""


def log_mass(density: Density, mode: Mode) -> Floats:
    """Laplace's approximation to each member's log integral."""
    volume = mode.point.shape[1] * np.log(2 * np.pi) / 2
    return density.log(mode.point) - log_determinant(cholesky(mode.information)) + volume


def all_modes(density: Density, first: Mode, starts: int) -> tuple[Ints, Mode]:
    """Each mode's member, and the modes: a member's are together, the highest first."""
    batch = len(first.point)
    if density.family.unimodal:
        return np.arange(batch), first
    owner, modes = [np.arange(batch)], [first]
    for start in _trimmed_starts(density, first.point, starts):
        rough = maximise(density, start, tolerance=0.3)
        apart = np.flatnonzero(rough.found & (_distance(first, rough.point) > 4 * _SAME))
        if len(apart):
            owner.append(apart)
            modes.append(maximise(density.take(apart), rough.point[apart]))
    if len(modes) == 1:
        return owner[0], first
    members = np.concatenate(owner)
    merged = Mode(*map(np.concatenate, zip(*(vars(mode).values() for mode in modes), strict=True)))
    kept = _distinct(density.take(members), members, merged)
    return members[kept], merged.take(kept)


def _distance(mode: Mode, points: Floats) -> Floats:
    gap = points - mode.point
    return np.vecdot(np.matvec(mode.information, gap), gap)


def _distinct(density: Density, members: Ints, modes: Mode) -> Ints:
    height = np.where(modes.found, density.log(modes.point), -np.inf)
    mass = log_mass(density, modes)
    kept: dict[int, list[int]] = {}
    for row in np.lexsort((-height, members)):
        earlier = kept.setdefault(members[row], [])
        if not earlier or (
            modes.found[row]
            and mass[row] > mass[earlier[0]] + NEGLIGIBLE
            and _distance(modes.take(np.array(earlier)), modes.point[row]).min() > _SAME
        ):
            earlier.append(row)
    return np.concatenate(list(kept.values()))


def _trimmed_starts(density: Density, point: Floats, count: int) -> list[Floats]:
    """Least-squares fits to subsets of rows, each refitted to the half of the rows that it suits.

    The first subsets are the rows of low leverage and the rows on either side of the known fit.
    The rest are small random ones, some of which hold no outlier.
    """
    y, w, columns = density.y, density.w, density.columns
    leverage = np.einsum("jn,jn->n", columns.t, columns.t)
    residual = y - density.predictor(point)
    subsets = [(leverage <= np.median(leverage))[None], residual > 0, residual < 0]
    rng = np.random.default_rng(0)
    subsets += [rng.permutation(columns.n)[None] <= columns.p for _ in range(count - 3)]
    starts = []
    for subset in subsets[:count]:
        for _ in range(2):
            # The small weight outside the subset keeps every coefficient determined.
            coefficients = regress(density, y, w * (subset + 1e-6))
            error = np.abs(y - density.predictor(coefficients))
            half = min((columns.n + columns.p + 1) // 2, columns.n - 1)
            subset = error <= np.partition(error, half, axis=-1)[:, half, None]
        start = with_scales(density, coefficients, w * (subset + 1e-3))
        starts.append(np.broadcast_to(start, point.shape))
    return starts
