"""The surface whose profile is Cox's matched posterior.

Each risk set is a conditional logistic regression, so the matched posterior is the profile of
Firth's penalised partial likelihood. The risk sets are themselves random, which leaves a
first-order term, and that is taken as a shift of its probabilities.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, cast

import numpy as np

from bayeslin.algebra.factors import inverse
from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.families.cox import Cox
from bayeslin.families.risk_sets import Risks, outer_sum
from bayeslin.inference.gaussian import Gaussian, cholesky, log_determinant
from bayeslin.inference.newton import invertible
from bayeslin.intervals.tables import Series, probed_series
from bayeslin.models.regression.density import Density

_SHIFT = 3.0
"""A first-order term is not believed past this many standard errors."""
_HIDDEN = 0.5
"""The largest share of that term which is made up for, from each of two causes."""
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
        covariance = inverse(information := invertible(information))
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
        gathered = risks.gathered(x, means) - chance * apart
        spread = sets.sorted(self.density.columns.variances(covariance))
        leverage = risks.mean(spread) - (means * _times(covariance, means)).sum(axis=0)
        # The fit draws each event towards its risk set, and the likeliest rows seldom got this far.
        hidden = np.clip([sets.at_own_event(leverage), chance], 0, _HIDDEN)
        weight = sets.w / (1 - hidden).prod(axis=0)
        moves, whole = _times(direction, apart), (apart * _times(covariance, gathered)).sum(axis=0)
        shift = np.vecdot(moves * (moves * _times(direction, gathered) / 2 - whole), weight)
        return np.clip(shift.T, -_SHIFT, _SHIFT)

    def steps(self, theta: Floats, direction: Floats) -> Floats:
        """The mean square of the move that an event makes in each direction's score."""
        risks = self.risks(theta)
        moves = _times(direction, self.design(risks))
        squares = moves * moves
        mean, second, third, fourth = map(
            risks.mean, (moves, squares, squares * moves, squares * squares)
        )
        central = fourth - mean * (4 * third - mean * (6 * second - 3 * mean**2))
        return np.vecdot(central, risks.sets.used).T

    def series(self, peak: Gaussian, direction: Floats) -> Series:
        return probed_series(self.score, peak, direction, self.shift(peak, direction))


def _times(matrices: Floats, vectors: Floats) -> Floats:
    """Each member's matrix on its (p, batch, m) vectors."""
    return (matrices @ vectors.swapaxes(0, 1)).swapaxes(0, 1)
