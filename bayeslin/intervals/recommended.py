"""The recommended interval: the matched posterior's, widened to the jackknife's where need be."""

from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np
from scipy.special import ndtri

from bayeslin.arrays import Floats, Mask, numerical
from bayeslin.inference.fitting import Fits
from bayeslin.inference.gaussian import Gaussian
from bayeslin.inference.interfaces import Estimates
from bayeslin.inference.marginals import SCORES, Marginals
from bayeslin.intervals import student
from bayeslin.intervals.base import Interval, IntervalRule
from bayeslin.intervals.curved import curved_points, off_level, spanned_ends
from bayeslin.intervals.extremes import CurvedTarget, length
from bayeslin.targets import Targets

_FAR_OUT, _BENT = 3.0, 0.5
"""A posterior keeps its whole width if, within `_FAR_OUT` normal scores, some quantile lies `_BENT`
sds from a Gaussian's. That happens with about nine events, or fewer."""
_WIDEST = 8
"""In sds, more than the width of a linear target's interval at any usual level."""


@dataclass(frozen=True, eq=False)
class Recommendation:
    """By member and target, on the targets' own scale. What could not be found is NaN."""

    points: Floats
    """The lower end, the median and the upper end, along a last axis."""
    widened: Floats
    """The factor by which the matched posterior was stretched about its median."""
    least: Floats
    """The least that it may be: one, more for overdispersed events, less for a survey."""
    tangent: Floats
    """`points` for the target's tangent, which a linear target is itself."""
    table: Floats
    """The tangent's matched quantiles, before widening."""
    sd: Floats
    adjusted: Floats
    df: Floats

    @property
    def carried(self) -> Mask:
        """Where there is an estimate but no interval, as one row or cluster carries the target."""
        return np.isfinite(self.points[..., 1]) & np.isnan(self.adjusted)

    @numerical
    def interval(self, targets: Targets, truth: Floats | None = None) -> Interval:
        """In the targets' reported units. Its score is NaN without a `truth`."""
        lower, median, upper = np.moveaxis(self.points, -1, 0)
        score = median * np.nan if truth is None else self._score(truth)
        # The scale also shows `in_units` which way the target runs, so it is never left out.
        scale = self.sd * np.nan_to_num(self.widened, nan=1)
        # Where a target is nearly level its tangent hardly moves, and only the ends show a scale.
        scale = np.maximum(scale, np.nan_to_num(upper - lower, posinf=0) / _WIDEST)
        return Interval(median, scale, lower, upper, score).in_units(targets)

    def _score(self, truth: Floats) -> Floats:
        """Exact at this interval's level. At other levels it takes the skew to be the same."""
        lower, median, upper = np.moveaxis(self.points, -1, 0)
        low, middle, high = np.moveaxis(self.tangent, -1, 0)
        above = truth > median
        share = (truth - median) / np.where(above, upper - median, median - lower)
        share[truth == median] = 0  # as at a turning point, where an end may be the median too
        wide = student.normal_score(self.df, -np.abs(share) * (high - low) / (2 * self.adjusted))
        place = middle + share * np.where(above, high - middle, middle - low) / self.least
        own = Marginals(middle, self.sd, self.table, self.sd, self.sd).score_of(place)
        return np.sign(share) * np.minimum(np.abs(own), -wide)


@numerical
def recommend(estimates: Estimates, targets: Targets, level: float) -> Recommendation:
    """Join the two steps, for any kind of model. No random numbers are used."""
    if targets.linear:
        found = _steps(estimates, targets, level)
    elif peak := estimates.matched_peak(targets):
        found = _by_tangents(estimates, targets, level, *peak)
    else:
        found = _by_coefficients(estimates, targets, level)
    points, known = found.points, np.isfinite(found.widened)
    # Past a pole the target comes back from the other infinity, so neither end can stand.
    points[np.isinf(points).any(axis=-1) & known, ::2] = -np.inf, np.inf
    if guards := targets.guards:  # a search can miss a pole, so those that are known are tested
        ends = np.nan_to_num(recommend(estimates, guards, level).points)  # none rules out no zero
        near = targets.unbounded(ends[..., 0], ends[..., 2])
        points[near & known, ::2] = -np.inf, np.inf
    # Near a pole the correction for curvature is wild, so the estimate stays the tangent's.
    points[..., 1] = np.where(np.isinf(points).any(axis=-1), found.tangent[..., 1], points[..., 1])
    return found


def _steps(
    estimates: Estimates, targets: Targets, level: float, floor: Floats | float = 0.0
) -> Recommendation:
    """Match, then widen, by `floor` at least."""
    matched, jackknife = estimates.matched(targets), estimates.jackknife(targets)
    points = np.stack([matched.quantile((1 + side * level) / 2) for side in (-1, 0, 1)], axis=-1)
    half = jackknife.adjusted * student.quantile(jackknife.df, (1 + level) / 2)
    if estimates.design_based:
        least = _least(matched.table)
    else:
        least = estimates.least_widening(targets, level) * np.ones_like(half)
    widened = np.maximum(2 * half / (points[..., 2] - points[..., 0]), np.fmax(least, floor))
    median = points[..., 1:2]
    points[..., ::2] = median + widened[..., None] * (points[..., ::2] - median)
    errors = matched.sd, jackknife.adjusted, jackknife.df
    return Recommendation(points, widened, least, points.copy(), matched.table, *errors)


def _by_tangents(
    estimates: Estimates, targets: Targets, level: float, around: Gaussian, located: Targets
) -> Recommendation:
    """Both steps on each target's tangent, whose interval is then carried to the target."""
    if (centres := off_level(located, around)) is None:
        found = _steps(estimates, targets, level)
    else:
        found = _steps(estimates, located.touching(centres, around.mean), level)
        for each in (found.points, found.tangent, found.table):
            each += np.diagonal(located.value(centres), axis1=1, axis2=2)[..., None]
    for j in np.flatnonzero([not each.linear for each in targets.members]).tolist():
        centre = around.mean if centres is None else centres[:, j]
        curve = CurvedTarget(located.take([j]), centre, around.root)
        # While the ellipsoid has the model's shape, no end may claim less noise than the centre.
        floor = found.widened[:, [j]]
        if len(targets.members[j].reads) > 1:
            curve, floor = _reshaped(estimates, curve, level), np.zeros_like(floor)
        points_of = partial(_points, estimates, level, floor)
        found.points[:, j] = curved_points(curve, found.tangent[:, j], level, points_of)
    return found


def _points(estimates: Estimates, level: float, floor: Floats, tangents: Targets) -> Floats:
    return _steps(estimates, tangents, level, floor).points


def _reshaped(estimates: Estimates, curve: CurvedTarget, level: float) -> CurvedTarget:
    """On the coefficients that the target reads, each stretched to its own jackknife's error.

    With clusters, one may be many times noisier than the model says while another is not.
    """
    target, coefficients = curve.target.split()
    weights = coefficients.through(cast(Floats, curve.target.embedding)).weights
    own = Gaussian(curve.centre @ weights.T, weights @ curve.root @ curve.root.mT @ weights.T)
    jackknife, share = estimates.jackknife(coefficients), (1 + level) / 2
    stretch = (
        jackknife.adjusted
        * student.quantile(jackknife.df, share)
        / (ndtri(share) * length(own.root))
    )
    return CurvedTarget(target, own.mean, np.fmax(stretch, 1)[..., None] * own.root)


def _by_coefficients(estimates: Estimates, targets: Targets, level: float) -> Recommendation:
    """For a model that matches each target as it is, and has no tangents.

    The middle of a posterior never holds a turning point's value, such as a square's zero. So near
    one, a function of coefficients takes its ends from the ellipsoid that their intervals span.
    """
    found = _steps(estimates, targets, level)
    for j in np.flatnonzero([len(each.reads) > 0 for each in targets.members]).tolist():
        target, coefficients = targets.take([j]).split()
        own = _steps(estimates, coefficients, level).points[..., ::2]
        ends = spanned_ends(target, own, estimates.matched(coefficients), level)
        known = np.isfinite(found.widened[:, j]) & ~np.isnan(ends).any(axis=1)
        found.points[known, j, ::2] = ends[known]
        found.points[known, j, 1] = found.points[known, j, 1].clip(*ends[known].T)
    return found


def _least(table: Floats) -> Floats:
    """A survey's design can beat a simple random sample, so its interval may be the narrower one.

    But the jackknife cannot see events that never happened. So the further the posterior is from a
    Gaussian, the more of its width is kept.
    """
    middle = len(SCORES) // 2
    slope = (table[..., middle + 1] - table[..., middle - 1]) / (2 * SCORES[middle + 1])
    strays = (table - table[..., middle, None]) / slope[..., None] - SCORES
    return np.clip(np.abs(strays[..., np.abs(SCORES) <= _FAR_OUT]).max(axis=-1) / _BENT, 1e-6, 1)


class Recommended(IntervalRule):
    name = "recommended"
    order = 0
    definition = (
        "the middle of a posterior whose prior is chosen for coverage, widened if leaving out each "
        "row, or each cluster, shows more error than the model expects"
    )
    needs_rows = True

    def __call__(self, fits: Fits, level: float, truth: Floats) -> Interval:
        found = fits.gathered(lambda each: recommend(each, fits.targets, level))
        return found.interval(fits.targets, truth)
