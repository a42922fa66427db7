"""The posterior of Cox's baseline hazard, and Kaplan and Meier's curve."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.families.risk_sets import Risks, RiskSets
from bayeslin.models.bound.fit import ENTRIES


@dataclass(frozen=True, eq=False)
class Baseline:
    """Draws of the cumulative hazard at a predictor of zero. Events run by stratum, then time.

    Under the vague limit of a gamma process prior, the coefficients' posterior is the partial
    likelihood's, and given them each event adds an exponential draw over its risk set's total.
    """

    strata: Ints
    times: Floats
    hazard: Floats
    """(draws, 1 + events), from zero, and running on through the strata."""
    ends: Floats
    """The last time at which anyone in each stratum was followed."""

    @classmethod
    def of(
        cls,
        sets: RiskSets,
        rows: tuple[Floats, Ints],
        x: Floats,
        beta: Floats,
        rng: np.random.Generator,
    ) -> Self:
        """`rows` holds their times and strata, and the predictors are `beta @ x.T`."""
        times, strata = (each[sets.order[0, sets.last[0]]] for each in rows)
        order = np.lexsort((times, strata))
        hazard, step = np.zeros((len(beta), 1 + len(order))), max(ENTRIES // len(x), 1)
        for some in (slice(i, i + step) for i in range(0, len(beta), step)):
            eta = beta[some] @ x.T
            total = Risks.of(sets, eta).total[:, order] * np.exp(eta.max(axis=1, keepdims=True))
            hazard[some, 1:] = (rng.standard_exponential(total.shape) / total).cumsum(axis=1)
        ends = np.zeros(rows[1].max() + 1)
        np.maximum.at(ends, rows[1], rows[0])
        return cls(strata[order], times[order], hazard, ends)

    def survival(self, eta: Floats, strata: Ints, times: Floats) -> Floats:
        """(draws, rows, times); NaN past the end of a stratum's follow-up."""
        distinct, which = np.unique(strata, return_inverse=True)
        starts, stops = np.searchsorted(self.strata, [distinct, distinct + 1])
        places = [
            start + np.searchsorted(self.times[start:stop], times, side="right")
            for start, stop in zip(starts, stops, strict=True)
        ]
        hazard = self.hazard[:, places] - self.hazard[:, starts, None]
        hazard[:, times > self.ends[distinct, None]] = np.nan
        return np.exp(-hazard[:, which] * np.exp(eta[: len(hazard), :, None]))

    def median(self, eta: Floats, strata: Ints) -> Floats:
        """(draws, rows); infinite where the curve stays above a half."""
        starts, stops = np.searchsorted(self.strata, [strata, strata + 1])
        wanted = self.hazard[:, starts] + np.log(2) * np.exp(-eta[: len(self.hazard)])
        places = np.array(list(map(np.searchsorted, self.hazard, wanted))) - 1
        places = np.maximum(places, starts)
        return np.where(places < stops, self.times.take(places, mode="clip"), np.inf)


def kaplan_meier(y: Floats, w: Floats, seen: Mask, side: int, times: Floats) -> Floats:
    """The share that outlasts each time; NaN where censoring hides it."""
    steps, which = np.unique(side * y, return_inverse=True)
    at_risk = np.bincount(which, w)[::-1].cumsum()[::-1]
    curve = np.append(1, np.cumprod(1 - np.bincount(which, w * seen) / at_risk))
    found = curve[np.searchsorted(steps, side * times, side="right" if side > 0 else "left")]
    found[(side * times > steps[-1]) & (found > 0)] = np.nan
    return found if side > 0 else 1 - found
