"""The matched posterior and the jackknife of Cox's model.

Each risk set is a conditional logistic regression, so the matched posterior is the profile of
Firth's penalised partial likelihood. The risk sets are themselves random, which leaves a
first-order term, and that is taken as a shift of its probabilities.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Self, cast, override

import numpy as np

from bayeslin.arrays import Floats, Ints, Mask, numerical
from bayeslin.families.cox import Cox
from bayeslin.families.risk_sets import Risks, outer_sum
from bayeslin.inference.gaussian import Gaussian, cholesky, log_determinant
from bayeslin.inference.interfaces import Jackknife
from bayeslin.inference.marginals import Marginals
from bayeslin.inference.newton import invertible
from bayeslin.intervals.jackknife import jackknife
from bayeslin.intervals.linearised import Linearised
from bayeslin.intervals.profiles import Summit, climb
from bayeslin.intervals.tables import Series, marginal_table, probed_series
from bayeslin.models.bound.estimates import BoundEstimate, recast
from bayeslin.models.regression.density import Density
from bayeslin.models.regression.matching import tabulated
from bayeslin.models.regression.pooled import pooled_widening
from bayeslin.models.regression.posterior import Posterior
from bayeslin.models.regression.variational import Variational
from bayeslin.targets import Targets

_PEAK = 1e-5
"""The gain, in log density, of a last step towards the peak."""
_SHIFT = 3.0
"""A first-order term is not believed past this many standard errors."""
_HIDDEN = 0.5
"""The largest share of that term which is made up for, from each of two causes."""
_ALONE = 0.99
"""A row with more of its stratum's risk than this has no residual to speak of."""
_RANK = 1e-11
"""A pivot of the information that is below this, per event, is rounding error."""


class Curvature(NamedTuple):
    information: Floats
    covariance: Floats
    slope: Floats
    """The gradient of half the information's log determinant."""
    firmness: Callable[[], Floats]
    """Gives, roughly, minus its Hessian: that of Firth's pseudo-events."""
    expected: Floats
    """Each row's expected events."""


@dataclass(frozen=True, eq=False)
class Firth:
    """The log posterior, plus half the log determinant of its information."""

    density: Density

    def take(self, members: Ints | Mask) -> Self:
        return replace(self, density=self.density.take(members))

    def risks(self, theta: Floats) -> Risks:
        return Risks.of(cast(Cox, self.density.family).sets, self.density.predictor(theta))

    def design(self, risks: Risks) -> Floats:
        return self.density.columns.t.take(risks.sets.order, axis=1)

    def curvature(self, theta: Floats, risks: Risks) -> Curvature:
        sets, columns, x = risks.sets, self.density.columns, self.design(risks)
        means = risks.mean(x) * sets.used

        def variance(by_row: Floats, weighted: Floats) -> Floats:
            """The weighted sum over risk sets of the columns' covariance within each."""
            return columns.gram(sets.unsorted(sets.w * by_row)) - outer_sum(weighted, means)

        def firmness() -> Floats:
            weights = np.clip(leverage, 0, 1)
            return variance(risks.expected(weights), means * weights)

        information = variance(expected := risks.expected(), means)
        self.density.penalty.add_information(theta, information)
        covariance = np.linalg.inv(information := invertible(information))
        # The slope is half of each risk set's third cumulant, contracted with the covariance.
        levers = _times(covariance, means)
        spread, central = sets.sorted(columns.variances(covariance)), (levers * means).sum(axis=0)
        leverage = risks.mean(spread) - central
        by_row = spread * expected + risks.expected(central - leverage)
        by_row -= 2 * (x * risks.expected(levers)).sum(axis=0)
        slope = sets.unsorted(sets.w * by_row) @ columns.t.T / 2
        return Curvature(information, covariance, slope, firmness, expected)

    def evaluate(self, theta: Floats) -> tuple[Floats, Floats, Floats]:
        density, risks = self.density, self.risks(theta)
        sets, found = risks.sets, self.curvature(theta, risks)
        root = cholesky(found.information)
        value = risks.log_likelihood() + density.penalty.log(theta) + log_determinant(root)
        sound = np.diagonal(root, 0, 1, 2).min(axis=1) ** 2 > _RANK * sets.used.sum(axis=1)
        information = found.information + found.firmness()
        return np.where(sound, value, -np.inf), self._gradient(theta, found), information

    def score(self, theta: Floats) -> Floats:
        return self._gradient(theta, self.curvature(theta, self.risks(theta)))

    def _gradient(self, theta: Floats, found: Curvature) -> Floats:
        density, sets = self.density, cast(Cox, self.density.family).sets
        score = sets.unsorted(sets.w * (sets.seen - found.expected)) @ density.columns.t.T
        return score + density.penalty.score(theta) + found.slope

    def shift(self, peak: Gaussian, direction: Floats) -> Floats:
        """What the penalty leaves of each target's median bias, in standard errors, negated.

        A row that outlasts its hazard lowers the score, and stays to add to the information. That
        covariance inflates the estimate in full through the other coefficients, and by half through
        the target itself. It is summed over events, as a row's information at its event times the
        score that it had gathered before. Residuals would understate it, as the fit shrinks them.
        """
        risks, covariance = self.risks(peak.mean), peak.covariance
        sets, x = risks.sets, self.design(risks)
        means = risks.mean(x)
        apart = x * sets.seen - sets.at_own_event(means)
        chance = (risks.relative * sets.at_own_event(1 / risks.total)).astype(float)
        gathered = x * risks.expected() - risks.expected(means) - chance * apart
        spread = sets.sorted(self.density.columns.variances(covariance))
        leverage = risks.mean(spread) - (means * _times(covariance, means)).sum(axis=0)
        # The fit draws each event towards its risk set, and the likeliest rows seldom got this far.
        hidden = np.clip([sets.at_own_event(leverage), chance], 0, _HIDDEN)
        weight = sets.w / (1 - hidden).prod(axis=0)
        moves, whole = _times(direction, apart), (apart * _times(covariance, gathered)).sum(axis=0)
        shift = np.vecdot(moves * (moves * _times(direction, gathered) / 2 - whole), weight)
        return np.clip(shift.T, -_SHIFT, _SHIFT)

    def series(self, peak: Gaussian, direction: Floats) -> Series:
        return probed_series(self.score, peak, direction, self.shift(peak, direction))


def _times(matrices: Floats, vectors: Floats) -> Floats:
    """Each member's matrix on its (p, batch, m) vectors."""
    return (matrices @ vectors.swapaxes(0, 1)).swapaxes(0, 1)


def _centred(risks: Risks, x: Floats, means: Floats) -> Floats:
    """Each row, less the mean of the risk sets that it was in."""
    expected = risks.expected()
    return np.where(expected > 0, x - risks.expected(means) / expected, 0)


class CoxPosterior(Posterior):
    @cached_property
    def variational(self) -> Variational:
        """Rows cannot be averaged one by one, so the mean is the mode's first-order correction."""
        firth, (mode, covariance) = Firth(self.density), (self.mode.point, self.laplace.covariance)
        mean = mode - np.matvec(covariance, firth.curvature(mode, firth.risks(mode)).slope)
        score, information = self.density.derivatives(mean)
        flat = np.zeros((len(mode), self.density.columns.n))
        gaussian = Gaussian(mean, np.linalg.inv(invertible(information)))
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
        return Gaussian(point, np.linalg.inv(invertible(self.density.information(point))))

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
        found = jackknife(self._linearised(targets, self.peak), self._deletion.units)
        return replace(found, se=self.robust_se(targets))

    @override
    @numerical
    def robust_se(self, targets: Targets) -> Floats:
        fit = self._linearised(targets, self.gaussian)
        se = jackknife(fit, self._deletion.units, adjust=False).se
        return np.where(self.exists(targets), se, np.nan)

    @override
    @numerical
    def least_widening(self, targets: Targets, level: float) -> Floats | float:
        """Martingale residuals are those of Poisson counts."""
        if (clusters := self.spec.design.clusters) is None:
            return 1.0
        fit = self._linearised(targets, self.peak)
        fit = replace(fit, weight=np.maximum(fit.weight, 0))  # a zero may have been rounded down
        return pooled_widening(fit, self._deletion.each, clusters, level)

    def _linearised(self, targets: Targets, around: Gaussian) -> Linearised:
        """A centred row has the leverage of a Poisson count.

        What that leaves of its score residual pulls on the estimate too, but with no leverage.
        """
        firth, deletion = Firth(self.density), self._for(targets)
        risks = firth.risks(around.mean)
        sets, x, expected = risks.sets, firth.design(risks), risks.expected()
        centred, score = _centred(risks, x, means := risks.mean(x)), sets.seen - expected
        information = outer_sum(centred * (sets.w * expected), centred)
        self.density.penalty.add_information(around.mean, information)
        left = risks.residuals(x, means) - centred * score
        if self.spec.design.clusters is None:
            # A row has leverage on its stratum's baseline too: in a pair, about a half.
            stretch = (1 - np.fmin(risks.share_of_stratum(), _ALONE)) ** -0.5
            score, left = score * stretch, left * stretch
        t, rest, weight, residual = map(sets.unsorted, (centred, left, expected, score))
        gradient = self.space.locate(targets).gradient(around.mean)
        return Linearised(
            t.swapaxes(0, 1),
            weight * deletion.each,
            residual * deletion.each,
            np.linalg.inv(invertible(information)),
            gradient,
            deletion.copies,
            direction=gradient @ around.covariance,
            rest=(rest * deletion.each).swapaxes(0, 1),
            core=deletion.core,
        )
