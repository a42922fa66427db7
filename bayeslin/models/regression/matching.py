"""Each target's marginal posterior under its probability-matching prior, with no random numbers.

The marginal is the profile of `Penalised`. Near a Gaussian it comes from a Taylor series at the
peak, and otherwise from constrained fits. Where the observed information is not the expected one,
a first-order term is left over, and both take it as a shift of their probabilities.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy.special import softmax, stdtrit

from bayeslin.arrays import Floats, Ints, Mask, Precision
from bayeslin.inference.gaussian import Gaussian
from bayeslin.inference.marginals import PROBABILITIES, SCORES, Marginals
from bayeslin.intervals.profiles import Surface, climb
from bayeslin.intervals.tables import NEAR_GAUSSIAN, PEAK, marginal_table
from bayeslin.models.regression.density import Density
from bayeslin.models.regression.guesses import level_guess
from bayeslin.models.regression.matching_series import series
from bayeslin.models.regression.matching_surface import Penalised, Point

_MANY, _ROUGHEST = 60, 1.0
"""Constrained fits of every coefficient cost p^3 per row. Past this many coefficients the series'
limit grows as p^2, up to the second figure, at which the ends are within 0.2 standard errors."""
_NEAR_PEAK = 0.1
"""A point within this many standard errors of the peak will do to expand about."""


@dataclass(frozen=True, eq=False)
class Matched:
    """A batch at, or one short step from, the peak of its penalised likelihood."""

    at: Point
    step: Floats
    found: Mask
    surface: Surface
    """What constrained fits follow, always in double precision."""

    @classmethod
    def of(
        cls,
        density: Density,
        start: Floats,
        close: Mask,
        around: Callable[[Density, Floats], Penalised] = Penalised.around,
        dtype: Precision = np.float64,
    ) -> Self:
        """`close` marks the starts that may well be near enough as they are. `at` is in `dtype`."""
        theta, found = _inside(density, start), np.ones(len(start), bool)
        surface = around(density, theta)
        if density.family.free:  # a first climb finds the scales at which to anchor the second
            _ascend(surface, theta, np.arange(len(theta)))
            surface, close = around(density, theta), ~found
        found[~close] = _ascend(surface, theta, np.flatnonzero(~close))
        rounded = replace(surface, density=density.at_precision(dtype))
        at = rounded.at(theta.copy())
        step = np.matvec(at.covariance, at.score) * close[:, None]
        if (far := close & ~(np.vecdot(step, at.score) < _NEAR_PEAK**2)).any():
            found[far], step[far] = _ascend(surface, theta, np.flatnonzero(far)), 0
            at = rounded.at(theta)
        return cls(at, step, found, surface)

    @cached_property
    def peak(self) -> Gaussian:
        return Gaussian(self.at.theta + self.step, self.at.covariance)

    def table(self, gradient: Floats, limit: float | None = None) -> Floats:
        """Quantiles of `gradient @ (theta - peak)`, for `gradient` (batch or 1, q, P)."""
        if limit is None:
            limit = np.clip(
                NEAR_GAUSSIAN * (gradient.shape[-1] / _MANY) ** 2, NEAR_GAUSSIAN, _ROUGHEST
            )
        entries = 2 * max(self.at.density.columns.n, gradient.shape[-1] ** 2)
        given = self.surface, self.peak, self.found, gradient
        return marginal_table(
            *given, partial(series, self.at, self.step), entries=entries, limit=limit
        )


def _ascend(surface: Penalised, theta: Floats, members: Ints) -> Mask:
    """Move these members to their peaks, in place, and say which have one.

    Those that find none from where they stand start again from the fit of a constant.
    """
    if not len(members):
        return np.zeros(0, bool)
    summit = climb(surface.take(members), theta[members], PEAK)
    theta[members], found = summit.point, np.isfinite(summit.value)
    if len(lost := members[~found]):
        level = _inside(surface.density, level_guess(surface.density.take(lost)))
        again = climb(surface.take(lost), np.broadcast_to(level, theta[lost].shape), PEAK)
        theta[lost], found[~found] = again.point, np.isfinite(again.value)
    return found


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
