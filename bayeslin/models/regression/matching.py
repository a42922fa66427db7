"""Each target's marginal posterior under its probability-matching prior, with no random numbers.

The marginal is the profile of `Penalised`. Near a Gaussian it comes from a Taylor series at the
peak, and otherwise from constrained fits. Where the observed information is not the expected one,
a first-order term is left over, and both take it as a shift of their probabilities.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax, stdtrit

from bayeslin.arrays import Floats, Mask
from bayeslin.inference.marginals import PROBABILITIES, SCORES, Marginals
from bayeslin.intervals.expansion import Bend, expanded_table, probed
from bayeslin.intervals.linearised import overlap
from bayeslin.intervals.profiles import climb, profile_table
from bayeslin.models.regression.density import Density
from bayeslin.models.regression.guesses import level_guess
from bayeslin.models.regression.matching_surface import Penalised, Point

_PEAK = 1e-4
"""The gain, in log density, of a last step towards the peak: 0.014 standard errors."""
_ENTRIES = 2**17
"""Members are taken a few at a time, so that arrays over their targets and rows stay in cache."""
_COUPLING = 0.05
"""Below this, a term of the penalty's curvature is estimated. It moves an end by under 0.025 se."""
_SHIFT = 1.0
"""A first-order term is not believed past this many standard errors."""
NEAR_GAUSSIAN = 0.03
"""The series is used if its `error` is at most this many standard errors."""


class Series(NamedTuple):
    """The profile's Taylor series, by member and target, with the target in units of `se`."""

    se: Floats
    third: Floats
    fourth: Floats
    shift: Floats
    error: Floats
    """The size of the third-order terms, which the series leaves out, at a 95% interval's ends."""


@dataclass(frozen=True, eq=False)
class Matched:
    """A batch at the peak of its penalised likelihood."""

    at: Point
    top: Floats
    """The height there; -inf where no peak was found."""

    @classmethod
    def of(cls, density: Density, start: Floats) -> Self:
        """From `start` or, if nothing is found from there, from the fit of a constant."""
        start = _inside(density, start)
        for _ in range(2 if density.family.free else 1):  # the second is anchored at the first
            surface = Penalised.around(density, start)
            summit = climb(surface, start, _PEAK)
            start, top = summit.point, summit.value
            if len(lost := np.flatnonzero(np.isinf(top))):
                level = _inside(density, level_guess(density.take(lost)))
                again = climb(surface.take(lost), np.broadcast_to(level, start[lost].shape), _PEAK)
                start[lost], top[lost] = again.point, again.value
        return cls(Point(surface, start), top)

    @property
    def found(self) -> Mask:
        return np.isfinite(self.top)

    def table(self, gradient: Floats, limit: float = NEAR_GAUSSIAN) -> Floats:
        """Quantiles of `gradient @ (theta - peak)`, for `gradient` (batch or 1, q, P)."""
        at = self.at
        response = gradient @ at.covariance
        scale = np.sqrt(np.vecdot(response, gradient))
        direction = response / scale[..., None]
        series = self.series(direction)
        table = expanded_table(series.third, series.fourth, series.shift) * series.se[..., None]
        members, targets = np.nonzero(~(series.error <= limit) & self.found[:, None] & (scale > 0))
        held = gradient / scale[..., None]
        count = max(_ENTRIES // max(at.density.columns.n, direction.shape[-1] ** 2) // 2, 1)
        for i in range(0, len(members), count):
            some = members[i : i + count]
            pairs = some, targets[i : i + count]
            lanes = at.theta[some], self.top[some], direction[pairs], held[pairs]
            table[pairs] = profile_table(at.surface.take(some), *lanes, series.shift[pairs])
        table[~self.found] = np.nan
        return table * scale[..., None]

    def series(self, direction: Floats) -> Series:
        """Along `direction` (batch, q, P), each of which is one standard error long."""
        at, density = self.at, self.at.density
        (batch, q, _), (p, n), w = direction.shape, density.columns.t.shape, density.w
        expected, observed, spread = at.expected, at.observed, at.spread
        lean, excess = w * expected.first, w * (expected.first - observed.first)
        growth = np.nan_to_num(expected.first / expected.value)
        by_row = {
            1: [excess * spread, lean * spread],
            2: [w * expected.second * spread, lean * growth * spread, (lean * spread) ** 2],
            3: [excess, lean],
            4: [w * observed.second, np.abs(w * observed.second)],
        }
        weights = {power: np.stack(parts, axis=-1) for power, parts in by_row.items()}
        sums = {power: np.empty((batch, q, len(parts))) for power, parts in by_row.items()}
        pull, count = np.empty((batch, q, p)), max(_ENTRIES // (q * n), 1)
        for i in range(0, batch, count):
            some = slice(i, i + count)
            moves = (direction[some, :, :p].reshape(-1, p) @ density.columns.t).reshape(-1, q, n)
            squares = moves * moves
            for power, values in enumerate([moves, squares, squares * moves, squares**2], 1):
                sums[power][some] = values @ weights[power][some]
            squares *= (w * observed.first)[some, None]
            pull[some] = -(squares.reshape(-1, n) @ density.columns.t.T).reshape(-1, q, p)
        (excess1, trace), (curve, most, diagonal), (excess3, cubic), (quartic, size) = (
            np.moveaxis(each, -1, 0) for each in sums.values()
        )

        bend = Bend(pull, -quartic)
        if density.family.free:
            bend = probed(density.score, at.theta, direction, at.information)
        third, fourth = bend.profiled(direction, at.covariance)

        # log det F curves by `curve` less tr (F^-1 F')^2, which is at most `most`.
        coupling = np.minimum(np.maximum(trace**2 / p, diagonal) + cubic**2, most)
        for member in np.flatnonzero((most > _COUPLING).any(axis=1)):
            wanted = most[member] > _COUPLING
            whitened = np.linalg.cholesky(at.fisher_inverse[member]).T @ density.columns.t
            moves = direction[member, wanted, :p] @ density.columns.t
            coupling[member, wanted] = overlap(whitened, moves * lean[member])
        softening = (curve - coupling) / 2
        se = 1 / np.sqrt(1 - softening)
        shift = _SHIFT * np.tanh((excess1 - excess3) / (2 * _SHIFT))
        rough = np.maximum(np.abs(third), np.sqrt(np.maximum(np.abs(fourth), size)))
        error = (np.abs(third) * (most - coupling) + rough**3) / 2 + rough * np.abs(softening)
        return Series(se, third * se**3, fourth * se**4, shift, error)


def _inside(density: Density, theta: Floats) -> Floats:
    """With no shape left at a limit, where the likelihood is too flat to show the way back."""
    theta = theta.copy()
    for i, each in enumerate(density.family.free, density.columns.p):
        if each.limits and each.prior:
            mean, sd = each.prior
            theta[:, i] = np.clip(theta[:, i], mean - 2 * sd, mean + 2 * sd)
    return theta


def student_table(se: Floats, df: Floats) -> Floats:
    """For least squares the flat prior matches exactly. `df` is by member; inf for known noise."""
    distinct, which = np.unique(df, return_inverse=True)
    return se[..., None] * stdtrit(distinct[:, None], PROBABILITIES)[which, None]


def tabulated(table: Floats, covariance: Floats) -> Marginals:
    """The moments are the table's, and the correlations are those of `covariance`."""
    weights = softmax(-(SCORES**2) / 2)
    mean = table @ weights
    sd = np.sqrt((table - mean[..., None]) ** 2 @ weights)
    stretch = sd / np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
    return Marginals(mean, sd, table, 0 * sd, covariance * stretch[..., None] * stretch[:, None])
