"""The matched posterior and the jackknife of Cox's model."""

from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple, cast, override

import numpy as np

from bayeslin.algebra.factors import inverse
from bayeslin.arrays import Floats, Mask, numerical
from bayeslin.families.cox import Cox
from bayeslin.families.risk_sets import outer_sum
from bayeslin.inference.gaussian import Gaussian
from bayeslin.inference.interfaces import Jackknife
from bayeslin.inference.marginals import Marginals
from bayeslin.inference.newton import invertible
from bayeslin.intervals.linearised import Linearised
from bayeslin.intervals.profiles import Summit, climb
from bayeslin.intervals.tables import directions, marginal_table
from bayeslin.models.bound.estimates import BoundEstimate, recast
from bayeslin.models.regression.events import step_widening
from bayeslin.models.regression.matching import tabulated
from bayeslin.models.regression.pooled import pooled_widening
from bayeslin.models.regression.posterior import Posterior
from bayeslin.models.regression.variational import Variational
from bayeslin.models.survival.firth import Firth
from bayeslin.targets import Targets

_PEAK = 1e-5
"""The gain, in log density, of a last step towards the peak."""
_ALONE = 0.99
"""A row with more of its stratum's risk than this has no residual to speak of."""
_CROWDED = 2.0, 10.0
"""Past the first of these numbers of coefficients to each spare event, the shift falls behind the
bias. Widening by the fourth root of the excess, up to the second, restored coverage in trials."""


class Residuals(NamedTuple):
    """A fit's rows as Poisson counts. Arrays with columns are (p, batch, n)."""

    around: Gaussian
    covariance: Floats
    """The inverse of those counts' information."""
    centred: Floats
    """Each row, less the mean of the risk sets that it was in."""
    left: Floats
    """The rest of its score residual, which pulls on the estimate too, but with no leverage."""
    expected: Floats
    martingale: Floats


class CoxPosterior(Posterior):
    @cached_property
    def variational(self) -> Variational:
        """Rows cannot be averaged one by one, so the mean is the mode's first-order correction."""
        firth, (mode, covariance) = Firth(self.density), (self.mode.point, self.laplace.covariance)
        mean = mode - np.matvec(covariance, firth.curvature(mode, firth.risks(mode)).slope)
        score, information = self.density.derivatives(mean)
        flat = np.zeros((len(mode), self.density.columns.n))
        gaussian = Gaussian(mean, inverse(invertible(information)))
        return Variational(gaussian, score, information, flat, flat, np.zeros(len(mode), bool))


class CoxEstimate(BoundEstimate):
    @override
    def integrated(self, posterior: Posterior) -> Posterior:
        return recast(posterior, CoxPosterior)

    @override
    def dispersion(self) -> Floats:
        """There is no variance to compare: the baseline hazard fits every event."""
        return np.full(self.sample.size, np.nan)

    @cached_property
    @numerical
    def _summit(self) -> Summit:
        start = np.where(self.mode.found[:, None], self.mode.point, 0)
        start[list(self.separated)] = 0
        return climb(Firth(self.density), start, _PEAK)

    @cached_property
    @numerical
    def peak(self) -> Gaussian:
        point = self._summit.point
        return Gaussian(point, inverse(invertible(self.density.information(point))))

    @override
    @numerical
    def matched(self, targets: Targets) -> Marginals:
        firth, peak, located = Firth(self.density), self.peak, self.space.locate(targets)
        gradient, found = located.gradient(peak.mean), np.isfinite(self._summit.value)
        series, entries = partial(firth.series, peak), self.density.columns.t.size
        table = marginal_table(firth, peak, found, gradient, series, entries=entries)
        covariance = gradient @ peak.covariance @ gradient.mT
        return tabulated(located.value(peak.mean)[..., None] + table, covariance)

    @override
    @numerical
    def jackknife(self, targets: Targets) -> Jackknife:
        found = self._deletion.jackknife(self._linearised(targets, self._at_peak), adjust=True)
        return replace(found, se=self.robust_se(targets))

    @override
    @numerical
    def robust_se(self, targets: Targets) -> Floats:
        fit = self._linearised(targets, self._residuals(self.gaussian))
        se = self._deletion.jackknife(fit, adjust=False).se
        return np.where(self.exists(targets), se, np.nan)

    @override
    @numerical
    def least_widening(self, targets: Targets, level: float) -> Floats | float:
        """Martingale residuals are those of Poisson counts, and have those floors."""
        design, density = self.spec.design, self.density
        ridged = np.vecdot(np.diagonal(self.peak.covariance, 0, 1, 2), density.penalty.ridge)
        count = density.columns.p - ridged
        events = cast(Cox, density.family).sets.used.sum(axis=1)
        crowding = np.clip(count / np.maximum(events - count, 0), *_CROWDED) / _CROWDED[0]
        least = np.tile(crowding[:, None] ** 0.25, len(targets))

        def steps(which: Mask) -> Floats:
            gradient = self._gradients(targets, self.peak.mean)[:, which]
            return Firth(density).steps(self.peak.mean, directions(self.peak, gradient))

        # Small strata fix how many events compare the groups, and so nothing smooths the steps.
        if design.absorbed:
            least = np.fmax(least, step_widening(targets, design, steps))
        if design.clusters is None:
            return least
        fit = self._linearised(targets, self._at_peak)
        return np.fmax(least, pooled_widening(fit, self._deletion.each, design.clusters, level))

    @cached_property
    def _at_peak(self) -> Residuals:
        return self._residuals(self.peak)

    def _residuals(self, around: Gaussian) -> Residuals:
        firth = Firth(self.density)
        risks = firth.risks(around.mean)
        sets, x, expected = risks.sets, firth.design(risks), risks.expected()
        means, score = risks.mean(x), sets.seen - expected
        gathered = risks.gathered(x, means)
        centred = np.where(expected > 0, gathered / expected, 0)
        information = outer_sum(centred * (sets.w * expected), centred)
        self.density.penalty.add_information(around.mean, information)
        left = (x - centred) * sets.seen - sets.at_own_event(means)
        if self.spec.design.clusters is None:
            # A row has leverage on its stratum's baseline too: in a pair, about a half.
            stretch = (1 - np.fmin(risks.share_of_stratum(), _ALONE)) ** -0.5
            score, left = score * stretch, left * stretch
        expected = np.maximum(expected, 0)  # a zero may have been rounded down
        rows = map(sets.unsorted, (centred, left, expected, score))
        return Residuals(around, inverse(invertible(information)), *rows)

    def _linearised(self, targets: Targets, rows: Residuals) -> Linearised:
        deletion, around = self._for(targets), rows.around
        gradient = self.space.locate(targets).gradient(around.mean)
        return Linearised(
            rows.centred.swapaxes(0, 1),
            rows.expected * deletion.each,
            rows.martingale * deletion.each,
            rows.covariance,
            gradient,
            deletion.copies,
            direction=gradient @ around.covariance,
            rest=(rows.left * deletion.each).swapaxes(0, 1),
            core=deletion.core,
        )
