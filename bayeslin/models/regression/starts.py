"""Finding every mode that matters, for likelihoods that can have several."""

import numpy as np

from bayeslin.algebra.factors import solve
from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.inference.gaussian import positive
from bayeslin.inference.newton import NEGLIGIBLE, Mode, log_mass, maximise
from bayeslin.models.regression.density import Density
from bayeslin.models.regression.guesses import regress, with_scales

type Starts = tuple[Ints, Floats]
"""Members of a batch, which may repeat, and a starting point for each."""

_SEARCH_ENTRIES = 20_000_000
_CONFLICT = 8.0
"""The squared distance from the prior's centre, in its sds, beyond which it may make a mode."""
_SAME = 1.0
"""Two maxima nearer than this, in squared standard errors, are one."""


def all_modes(density: Density, first: Mode, starts: Starts) -> tuple[Ints, Mode]:
    """Each mode's member, and the modes: a member's are together, the highest first."""
    members, points = starts
    owner = np.arange(len(first.point))
    if not len(members):
        return owner, first
    others = maximise(density.take(members), points)
    members = np.append(owner, members)
    fields = zip(vars(first).values(), vars(others).values(), strict=True)
    merged = Mode(*map(np.concatenate, fields))
    kept = _distinct(density.take(members), members, merged)
    return members[kept], merged.take(kept)


def _distance(mode: Mode, points: Floats) -> Floats:
    gap = points - mode.point
    return np.vecdot(np.matvec(mode.information, gap), gap)


def _distinct(density: Density, members: Ints, modes: Mode) -> Ints:
    height = np.where(modes.found, density.log(modes.point), -np.inf)
    mass = log_mass(height, modes.information)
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


def rival_starts(density: Density, first: Mode, count: int) -> Starts:
    """Starting points that may lead to other modes than `first`; none if there can be none.

    Each is a robust fit that begins on a subset of the rows: those of low leverage, those on
    either side of the known fit, then small random ones, some of which hold no outlier.
    """
    if density.family.unimodal:
        return np.empty(0, int), first.point[:0]
    columns, p = density.columns, density.columns.p
    leverage = np.einsum("jn,jn->n", columns.t, columns.t)
    residual = density.y - density.predictor(first.point)
    subsets = [(leverage <= np.median(leverage))[None], residual > 0, residual < 0]
    rng = np.random.default_rng(0)
    affordable = min(count, _SEARCH_ENTRIES // columns.t.size) - len(subsets)
    subsets += [rng.permutation(columns.n)[None] <= p for _ in range(affordable)]
    members, points = [], []
    for subset in subsets:
        start = np.broadcast_to(_robust_fit(density, subset), first.point.shape)
        gap = (start - first.point)[:, :p]
        # With many rows, a robust fit that has come back to the known mode will stay there.
        near = np.vecdot(np.matvec(first.information[:, :p, :p], gap), gap) < 2 * p + 6
        apart = np.flatnonzero(~near | (columns.n < 15 * p))
        members.append(apart)
        points.append(start[apart])
    return np.concatenate(members), np.concatenate(points)


def conflict_starts(density: Density, first: Mode) -> Starts:
    """Starting points at which the prior prevails, and the data are put down to noise.

    With an unknown scale or shape, a prior that the data contradict makes a second mode there,
    and it can hold nearly all the mass.
    """
    p, penalty = density.columns.p, density.penalty
    proper = penalty.root[:, :p].any(axis=1)
    root, centre = penalty.root[proper, :p], penalty.centre[proper]
    misfit = ((first.point[:, :p] @ root.T - centre) ** 2).sum(axis=1)
    members = np.flatnonzero((misfit > _CONFLICT) & first.found & bool(density.family.free))
    if not len(members):
        return members, first.point[:0]
    members = np.repeat(members, 3)
    trust = np.resize([1e-2, 1e-4, 1e-9], len(members))  # what is left of the data's precision
    data = first.information[members, :p, :p] * trust[:, None, None]
    pull = np.matvec(data, first.point[members, :p]) + centre @ root
    return members, with_scales(density.take(members), solve(positive(data + root.T @ root), pull))


def _robust_fit(density: Density, subset: Mask) -> Floats:
    """Least squares on the subset, then reweighted so that large residuals count for little."""
    y, w, n = density.y, density.w, density.columns.n
    half = min((n + density.columns.p + 1) // 2, n - 1)
    weights = subset + 1e-6  # which keeps every coefficient determined
    for _ in range(6):
        coefficients = regress(density, y, w * weights)
        squares = (y - density.predictor(coefficients)) ** 2
        typical = np.partition(squares, half, axis=-1)[:, half, None] + 1e-300
        weights = 1 / (1 + squares / (2 * typical))
    return with_scales(density, coefficients, w * weights)
