"""The Taylor series of each target's profile, at the penalised likelihood's peak."""

from typing import NamedTuple

import numpy as np

from bayeslin.arrays import Floats
from bayeslin.intervals.expansion import Bend, probed
from bayeslin.intervals.linearised import CACHE, overlap
from bayeslin.models.regression.columns import Columns
from bayeslin.models.regression.matching_surface import Point

_COUPLING = 0.1
"""A term that is known to within this is not worked out. That moves an end by under 0.05 se."""
_SHIFT = 1.5
"""A first-order term is not believed past this many standard errors."""


class Series(NamedTuple):
    """By member and target, with the target in units of `se`."""

    se: Floats
    third: Floats
    fourth: Floats
    shift: Floats
    """Of the normal score: what the surface leaves out of the marginal, to first order."""
    error: Floats
    """The size of the third-order terms, which are left out, at the ends of a 95% interval."""


def series(at: Point, step: Floats, direction: Floats) -> Series:
    """At the peak, `step` away from `at`. Each `direction` (batch, q, P) is one standard error."""
    density, expected, observed, spread = at.density, at.expected, at.observed, at.spread
    columns, w, along = density.columns, density.w, direction[..., : density.columns.p]
    lean, excess = w * expected.first, w * (expected.first - observed.first)
    growth = np.where(expected.value > 0, expected.first / expected.value, 0)
    (curve, most, diagonal), cubes, (quartic, size), pull = _moments(
        columns,
        along.astype(np.float32) if density.allows_rough else along,
        [w * expected.second * spread, lean * growth * spread, lean * expected.first * spread**2],
        [] if at.canonical else [excess],
        [w * observed.second, np.abs(w * observed.second)],
        -w * observed.first,
    )
    bend = Bend(pull, -quartic)
    if density.family.free:
        bend = probed(density.score, at.theta, direction, at.information)
    third, fourth = bend.profiled(direction, at.covariance)

    # log det F curves by `curve`, less a coupling tr (F^-1 F')^2 that is at most `most`.
    trace = np.matvec(along, (lean * spread) @ columns.t.T)
    coupling = np.minimum(np.maximum(trace**2 / columns.p, diagonal) + third**2, most)
    most = most if at.has_determinant else coupling
    if len((unsure := np.nonzero(most - coupling > _COUPLING))[0]):
        changes = (along[unsure] @ columns.t) * lean[unsure[0]]
        coupling[unsure] = overlap(columns.t[None], at.fisher_inverse, unsure[0], changes)
    softening = (curve - coupling) / 2 * at.has_determinant
    se = 1 / np.sqrt(1 - softening - np.matvec(bend.pull, step))

    shift = trace / 2 * (not at.has_determinant)
    if not at.canonical:  # Laplace's method has the observed information where the surface has F
        variances = columns.variances(at.covariance[:, : columns.p, : columns.p])
        shift += (np.matvec(along, (excess * variances) @ columns.t.T) - cubes[0]) / 2
    yielding = fourth - bend.fourth  # what the other parameters gain by following the target
    size = np.maximum(size, np.abs(bend.fourth)) if density.family.free else size
    rough = np.maximum(np.abs(third), np.sqrt(np.maximum(yielding, size)))
    error = np.abs(third) * ((most - coupling) / 2 + yielding) + rough**3 / 2
    error += rough * np.abs(softening)
    return Series(se, third * se**3, fourth * se**4, np.clip(shift, -_SHIFT, _SHIFT), error)


def _moments(
    columns: Columns,
    along: Floats,
    second: list[Floats],
    third: list[Floats],
    fourth: list[Floats],
    pulling: Floats,
) -> tuple[Floats, Floats, Floats, Floats]:
    """With a the move in each row's predictor: the sums of a^2, a^3 and a^4 under each of their
    weights, and of a^2 x under `pulling`. The work is done in the precision of `along`."""
    (batch, q, p), n = along.shape, columns.n
    t, pulling = (
        columns.t32 if along.dtype == np.float32 else columns.t,
        pulling.astype(along.dtype),
    )
    weights = [
        np.array(each, along.dtype).reshape(-1, batch, n) for each in (second, third, fourth)
    ]
    by_square, by_cube, by_fourth = (each.transpose(1, 0, 2) for each in weights)
    sums, pull = [np.empty((batch, len(each), q)) for each in weights], np.empty((batch, q, p))
    count = max(CACHE // (q * n), 1)
    for some in (slice(i, i + count) for i in range(0, batch, count)):
        moves = (along[some].reshape(-1, p) @ t).reshape(-1, q, n)
        squares = moves * moves
        sums[0][some] = by_square[some] @ squares.mT
        if third:
            sums[1][some] = by_cube[some] @ np.multiply(squares, moves, out=moves).mT
        sums[2][some] = by_fourth[some] @ np.multiply(squares, squares, out=moves).mT
        squares *= pulling[some, None]
        pull[some] = (squares.reshape(-1, n) @ t.T).reshape(-1, q, p)
    return sums[0].swapaxes(0, 1), sums[1].swapaxes(0, 1), sums[2].swapaxes(0, 1), pull
