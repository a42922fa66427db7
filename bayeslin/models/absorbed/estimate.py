"""The estimate within groups: its jackknife, and its matched posterior."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import chdtri

from bayeslin.arrays import Floats, Ints, Mask, numerical
from bayeslin.inference.gaussian import Gaussian
from bayeslin.inference.interfaces import Jackknife
from bayeslin.inference.marginals import Marginals
from bayeslin.intervals.expansion import probed
from bayeslin.intervals.profiles import Summit, climb
from bayeslin.intervals.tables import Series, marginal_table
from bayeslin.models.absorbed.counts import ProfiledCounts
from bayeslin.models.absorbed.density import ProfiledDensity
from bayeslin.models.absorbed.jackknife import Omission, WeightedRows
from bayeslin.models.absorbed.specification import MANY_LEVELS, WithinSpecification
from bayeslin.models.regression.estimate import Estimate
from bayeslin.models.regression.events import ENOUGH_ROWS
from bayeslin.models.regression.matching import tabulated
from bayeslin.targets import Targets

_WIDER, _BY_CHANCE = 1.15, 0.01
"""Errors by level that exceed others by this factor, and by more than chance would this often,
show that a level's rows depend on each other."""
_LEAST_DF = 3
"""Where a few of a factor's many levels hold its information, it is as costly as one with few."""
_PEAK = 1e-6
"""The gain, in log density, of a last step towards the peak."""


@dataclass(frozen=True, eq=False)
class WithinEstimate(Estimate):
    """Of a Gaussian response. The jackknife is all that the effects change."""

    spec: WithinSpecification

    @numerical
    def jackknife(self, targets: Targets) -> Jackknife:
        if targets not in self._jackknives:  # two of a study's intervals ask for it
            self._jackknives[targets] = self._widest(targets)
        return self._jackknives[targets]

    def _widest(self, targets: Targets) -> Jackknife:
        found = self._left_out(targets, self.peak.mean, self.omission, adjust=True)
        for factor in self.spec.absorption.factors.members if self.spec.n_clusters == 0 else ():
            if factor.codes is not self.spec.units:
                omission = replace(self.omission, clusters=factor.codes)
                by_level = self._left_out(targets, self.peak.mean, omission, adjust=True)
                found = _wider(found, by_level, factor.size)
        at_mle = self.peak.mean is self.mode.point and self.spec.n_clusters
        return replace(
            found, se=self._completed(found.se, targets) if at_mle else self.robust_se(targets)
        )

    @numerical
    def robust_se(self, targets: Targets) -> Floats:
        """Without clusters it is by rows, as with dummies, but a matched set stays whole."""
        units = self.spec.units if self.spec.family.binary else self.spec.design.clusters
        omission = replace(self.omission, clusters=units)
        found = self._left_out(targets, self.mode.point, omission, adjust=False)
        return self._completed(found.se, targets)

    @numerical
    def by_units(self, targets: Targets, units: Ints | None) -> Jackknife:
        """At the MLE, were these the clusters."""
        omission = replace(self.omission, clusters=units)
        return self._left_out(targets, self.mode.point, omission, adjust=True)

    @cached_property
    def omission(self) -> Omission:
        taken = self.spec.absorption
        return Omission(taken.factors, self.spec.units, taken.frequency)

    def _left_out(
        self, targets: Targets, theta: Floats, omission: Omission, adjust: bool
    ) -> Jackknife:
        density, taken, p = self.density, self.spec.absorption, self.space.columns.p
        score = (density.y - density.predictor(theta)) * taken.w
        gradient = self._gradients(targets, theta)[..., :p]
        return omission(
            WeightedRows(density.columns.t, taken.w[None], score, np.zeros(p), gradient), adjust
        )


@dataclass(frozen=True, eq=False)
class ProfiledEstimate(WithinEstimate):
    """Of Poisson or binary responses."""

    density: ProfiledDensity

    @cached_property
    def freedom(self) -> Floats:
        """A replicate's levels that have no counts take their rows with them."""
        taken, likelihood = self.spec.absorption, self.density.likelihood
        freedom = self.sample.frequency.sum(axis=1) - self.space.columns.p
        if self.spec.family.binary or not isinstance(likelihood, ProfiledCounts):
            return freedom
        for factor, total in zip(taken.factors.members, likelihood.totals, strict=True):
            freedom = freedom + ((total == 0) & (factor.total(taken.w) > 0)).sum(axis=1)
        return freedom - (taken.w - likelihood.live).sum(axis=1)

    @cached_property
    @numerical
    def peak(self) -> Gaussian:
        point = self._summit.point
        return Gaussian(point, np.linalg.inv(self._at_peak[2]))

    @numerical
    def matched(self, targets: Targets) -> Marginals:
        """The profile of the penalised likelihood: by a series, or by constrained fits."""
        density, peak, found = self.density, self.peak, np.isfinite(self._summit.value)
        gradients = self._gradients(targets, peak.mean)
        information = np.linalg.inv(peak.covariance)

        def score(theta: Floats) -> Floats:
            return (self._at_peak if theta is peak.mean else density.evaluate(theta))[1]

        def series(direction: Floats) -> Series:
            bend = probed(score, peak.mean, direction, information)
            third, fourth = bend.profiled(direction, peak.covariance)
            lean = np.vecdot(bend.pull @ peak.covariance, bend.pull)
            error = np.max([lean, np.abs(fourth), np.abs(bend.fourth)], axis=0) ** 1.5
            return Series(np.ones_like(third), third, fourth, np.zeros_like(third), error)

        entries = density.columns.t.size
        table = marginal_table(density, peak, found, gradients, series, entries=entries)
        centre = self.space.locate(targets).value(peak.mean)
        return tabulated(centre[..., None] + table, gradients @ peak.covariance @ gradients.mT)

    @numerical
    def bias(self, targets: Targets) -> Floats:
        covariance = self.gaussian.covariance
        skew = self.density.local(self.mode.point).skew(covariance)
        bias = -np.matvec(self.gradients(targets) @ covariance, skew)
        return np.where(self.exists(targets), bias, np.nan)

    @cached_property
    def _at_peak(self) -> tuple[Floats, Floats, Floats]:
        return self.density.evaluate(self._summit.point)

    @cached_property
    def _summit(self) -> Summit:
        start = self.mode.point * self.mode.found[:, None]
        start[list(self.separated)] = 0
        return climb(self.density, start, _PEAK)

    @numerical
    def least_widening(self, targets: Targets, level: float) -> Floats | float:
        """A cluster that has effects of its own leaves no residual to pool."""
        wanted = np.array([self.spec.design.clusters is not None])
        if self.spec.design.clusters is None and self.sample.trials is not None:
            wanted = self.pearson.pooled & (self.freedom < ENOUGH_ROWS)
        if not wanted.any() or self.omission.nested:
            return 1.0
        rows, _ = self._rows(targets, self.peak.mean)
        return np.where(wanted[:, None], self.omission.pooled(rows, self.density.w, level), 1)

    def _rows(self, targets: Targets, theta: Floats) -> tuple[WeightedRows, Floats]:
        """With their means."""
        density, covariance = self.density, None
        mean = density.likelihood.mean(density.index(theta))
        if not isinstance(density.likelihood, ProfiledCounts):
            covariance = np.linalg.pinv(np.nan_to_num(density.information(theta)), hermitian=True)
        arrays = density.likelihood.weight(mean), density.w * (density.y - mean)
        gradient = self._gradients(targets, theta)
        ridge = density.penalty.ridge[0]
        return WeightedRows(density.columns.t, *arrays, ridge, gradient, covariance), mean

    def _left_out(
        self, targets: Targets, theta: Floats, omission: Omission, adjust: bool
    ) -> Jackknife:
        density, (rows, mean) = self.density, self._rows(targets, theta)
        found = omission(rows, adjust)
        if self.sample.trials is None or omission.clusters is not None or not adjust:
            return found
        # A few rows of trials say too little of their own spread, unless it is plainly too large.
        typical = np.sqrt(density.y * (1 - mean) ** 2 + (1 - density.y) * mean**2)
        trials = replace(omission, copies=density.w[0])(replace(rows, score=typical * density.w))
        pairs = zip(vars(found).values(), vars(trials).values(), strict=True)
        whole = self.pearson.whole[:, None]
        return Jackknife(*(np.where(whole, *pair) for pair in pairs))


def exceeds(by_level: Jackknife, error: Floats) -> Mask:
    limit = np.sqrt(chdtri(by_level.df, _BY_CHANCE) / by_level.df)
    return by_level.adjusted > np.maximum(limit, _WIDER) * error


def _wider(found: Jackknife, by_level: Jackknife, levels: int) -> Jackknife:
    """The larger error counts, since a test often misses a drift. With few levels that would cost
    too much width, so there it must be larger than chance explains."""
    pairs = zip(vars(by_level).values(), vars(found).values(), strict=True)
    cheap = (levels >= MANY_LEVELS) & (by_level.df >= _LEAST_DF)
    wider = np.where(cheap, by_level.adjusted > found.adjusted, exceeds(by_level, found.adjusted))
    return Jackknife(*(np.where(wider, *pair) for pair in pairs))
