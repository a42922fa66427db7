"""The Taylor series of each target's profile, at the penalised likelihood's peak."""

import numpy as np

from bayeslin.algebra.sums import power_sums
from bayeslin.arrays import Floats
from bayeslin.intervals.expansion import Bend, probed
from bayeslin.intervals.linearised import overlap
from bayeslin.intervals.tables import Series
from bayeslin.models.regression.matching_surface import Point

_COUPLING = 0.1
"""A term that is known to within this is not worked out. That moves an end by under 0.05 se."""
_SHIFT = 1.5
"""A first-order term is not believed past this many standard errors."""


def series(at: Point, step: Floats, direction: Floats) -> Series:
    """At the peak, `step` away from `at`. Each `direction` (batch, q, P) is one standard error."""
    density, expected, observed, spread = at.density, at.expected, at.observed, at.spread
    columns, w, along = density.columns, density.w, at.along(direction)
    lean, excess = w * expected.first, w * (expected.first - observed.first)
    growth = np.where(expected.value > 0, expected.first / expected.value, 0)
    squares = w * expected.second, lean * growth, lean * expected.first * spread
    terms = [(2, each * spread) for each in squares]
    terms += [(4, w * observed.second), (4, np.abs(w * observed.second))]
    (curve, most, diagonal, quartic, size, *cubes), pull = power_sums(
        columns.t32 if density.allows_rough else columns.t,
        along,
        terms if at.canonical else [*terms, (3, excess)],
        -w * observed.first,
    )
    bend = Bend(pull, -quartic)
    if density.family.free:
        bend = probed(density.score, at.theta, direction, at.information)
    third, fourth = bend.profiled(direction, at.covariance)

    # log det F curves by `curve`, less a coupling tr (F^-1 F')^2 that is at most `most`.
    trace = np.matvec(along, (lean * spread) @ columns.like(spread).T)
    coupling = np.minimum(np.maximum(trace**2 / columns.p, diagonal) + third**2, most)
    most = most if at.has_determinant else coupling
    if len((unsure := np.nonzero(most - coupling > _COUPLING))[0]):
        changes = (along[unsure] @ columns.t) * lean[unsure[0]]
        coupling[unsure] = overlap(columns.t[None], at.fisher_inverse, unsure[0], changes)
    softening = (curve - coupling) / 2 * at.has_determinant
    se = 1 / np.sqrt(1 - softening - np.matvec(bend.pull, step))

    shift = trace / 2 * (not at.has_determinant)
    if not at.canonical:  # Laplace's method has the observed information where the surface has F
        variances = columns.variances(at.coefficient_covariance)
        shift += (np.matvec(along, (excess * variances) @ columns.t.T) - cubes[0]) / 2
    yielding = fourth - bend.fourth  # what the other parameters gain by following the target
    size = np.maximum(size, np.abs(bend.fourth)) if density.family.free else size
    rough = np.maximum(np.abs(third), np.sqrt(np.maximum(yielding, size)))
    error = np.abs(third) * ((most - coupling) / 2 + yielding) + rough**3 / 2
    error += rough * np.abs(softening)
    return Series(se, third * se**3, fourth * se**4, np.clip(shift, -_SHIFT, _SHIFT), error)
