"""Proportional hazards with an unknown baseline, by Cox's partial likelihood."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.errors import InputError
from bayeslin.families.base import weighted_mean
from bayeslin.families.bound import Bound
from bayeslin.families.censored import POSITIVE_TIMES
from bayeslin.families.limits import Limits
from bayeslin.families.links import Log
from bayeslin.families.records import Derivatives, Draw, Form, Replicator, Responses
from bayeslin.families.risk_sets import Risks, RiskSets, outer_sum

MAX_EVENTS = 20_000_000
"""Efron's likelihood has a term for each, however few rows hold them."""


class LogHazard(Log):
    ratio = "hazard ratio"


@dataclass(frozen=True, eq=False)
class Cox(Bound):
    strata: Ints | None = None
    """None if there is only one."""
    risk_sets: RiskSets | None = None
    responses: Responses | None = None

    name = "cox"
    links = (LogHazard(),)
    support = "above zero"
    instead = POSITIVE_TIMES
    has_intercept = False
    has_strata = True
    recedes_by_row = False

    def suited_to(self, form: Form) -> Self:
        if form.side == "left":
            raise InputError(
                "The cox family takes only right-censored times. For these, use family="
                '"weibull" or "lognormal".'
            )
        return replace(self, strata=strata if (strata := form.strata()).any() else None)

    def given(self, responses: Responses) -> Self:
        _, w, seen = responses.complete()
        if (events := (w * seen).sum(axis=1).max()) > MAX_EVENTS:
            raise InputError(
                f"The weights add up to {events:,.0f} events, above the cox family's limit of "
                f'{MAX_EVENTS:,}. Use family="weibull", which has no such limit.'
            )
        return replace(self, risk_sets=RiskSets.of(responses, self.strata), responses=responses)

    def take(self, members: Ints | Mask) -> Self:
        return replace(self, risk_sets=self.sets.take(members), responses=None)

    @property
    def sets(self) -> RiskSets:
        assert self.risk_sets is not None
        return self.risk_sets

    @property
    def proportional_hazards(self) -> bool:
        return True

    def log_likelihood(self, y: Floats, w: Floats, eta: Floats, s: Floats) -> Floats:
        return Risks.of(self.sets, eta).log_likelihood()

    def derivatives(self, y: Floats, eta: Floats, s: Floats) -> Derivatives:
        """Those of Poisson counts at the best baseline. `couple` allows for its being estimated."""
        sets, expected = self.sets, Risks.of(self.sets, eta).expected()
        return Derivatives([sets.unsorted(sets.seen - expected)], {(0, 0): sets.unsorted(expected)})

    def scores(self, y: Floats, eta: Floats, s: Floats) -> list[Floats]:
        residuals = self.sets.seen - Risks.of(self.sets, eta).expected()
        return [self.sets.unsorted(residuals.astype(eta.dtype, copy=False))]

    def couple(self, information: Floats, t: Floats, eta: Floats, s: Floats) -> None:
        means = Risks.of(self.sets, eta).mean(t.take(self.sets.order, axis=1))
        information -= outer_sum(means * self.sets.used, means)

    def expected_information(self, eta: Floats, s: Floats) -> Floats:
        """A row's chance of an event, had all been followed as long. It only sizes the smooths."""
        sets, risk = self.sets, np.exp(eta - eta.mean(axis=-1, keepdims=True))
        w = sets.unsorted(sets.w)
        wanted = hazard = -np.log1p(-0.99 * weighted_mean(sets.seen * 1.0, sets.w))[:, None]
        for _ in range(3):  # towards the baseline that gives as many events as there were
            hazard = hazard * wanted / -np.log(weighted_mean(np.exp(-hazard * risk), w))[..., None]
        return -np.expm1(-hazard * risk)

    def replicator(self, eta: Floats, s: Floats, trials: Floats | None = None) -> Replicator:
        """From the baseline hazard that the data give at this predictor, and their censoring.

        Each event's hazard is spread evenly since the one before. A time that falls just before
        tied events is moved up to them, so coarse data give coarse replicates.
        """
        assert self.responses is not None
        sets, limits, y = self.sets, Limits.of(self.responses), self.responses.y[0]
        risks, order = Risks.of(sets, eta[None]), sets.order[0, ::-1]
        rows = np.arange(len(y))[::-1]
        strata = np.zeros(len(y), int) if self.strata is None else self.strata
        # From here on, rows run by stratum and rising time, and the strata's hazards end to end.
        steps = sets.placed(1 / risks.total, sets.last)[0, rows].astype(float)
        new = np.append(True, np.diff(strata[order]) != 0)
        heads, stratum = np.flatnonzero(new), np.cumsum(new) - 1
        sizes = np.add.reduceat(steps, heads)
        within = sets.running(steps[rows], -1)[rows] / np.where(sizes > 0, sizes, 1)[stratum]
        knots = np.flatnonzero(steps)
        levels, times = 2 * stratum[knots] + within[knots], y[order][knots]
        opens = np.append(True, np.diff(stratum[knots]) != 0)
        floors = np.where(opens, 2 * stratum[knots], np.roll(levels, 1))
        since = np.where(
            sets.ties[0, rows][knots] > 1, times, np.where(opens, 0, np.roll(times, 1))
        )
        whole = (risks.relative[0, rows] * sizes[stratum]).astype(float)
        end = np.maximum.reduceat(y[order], heads)[stratum]

        def replicate(rng: np.random.Generator) -> Draw:
            share, limit = rng.standard_exponential(len(y)) / whole, limits.draw(rng)[order]
            level = 2 * stratum + np.minimum(share, 1)
            k = np.minimum(np.searchsorted(levels, level), len(knots) - 1)
            part = np.clip((level - floors[k]) / (levels[k] - floors[k]), 1e-12, 1)
            time = np.where(share < 1, since[k] + part * (times[k] - since[k]), np.inf)
            out = Draw(np.empty(len(y)), seen := np.empty(len(y), bool))
            out.y[order], seen[order] = np.minimum(time, np.minimum(limit, end)), time <= limit
            seen[order] &= share < 1
            return out

        return replicate

    def outside(self, y: Floats, trials: Floats | None) -> Mask:
        return y <= 0

    @property
    def can_separate(self) -> bool:
        return True

    def first_predictor(self, y: Floats, w: Floats) -> Floats:
        return np.zeros_like(y)

    def events(self, y: Floats, w: Floats) -> float:
        return float(self.sets.used.sum())

    def arrays(self) -> dict[str, np.ndarray]:
        sets, n = self.sets, self.sets.order.shape[1]
        opens = np.concatenate(
            [np.arange(n)[rows][::size].repeat(size) for rows, size in sets.blocks]
        )
        used = sets.used[0]
        return {
            "order": sets.order[0],
            "events": sets.unsorted(sets.w * sets.seen)[0],
            "stratum_start": opens[sets.last[0, used]],
            "ties_start": sets.first[0, used],
            "ties_end": sets.last[0, used] + 1,
            "tie_fraction": sets.fraction[0, used],
        }

    def symbolic_log_likelihood(
        self, pt: Any, given: dict[str, Any], eta: Any, *values: Any
    ) -> Any:
        mass = (pt.exp(eta) * given.get("frequency", 1))[..., given["order"]]
        sums = pt.cumsum(pt.concatenate([pt.zeros_like(mass[..., :1]), mass], axis=-1), axis=-1)
        start, first, last = (
            sums[..., given[name]] for name in ("stratum_start", "ties_start", "ties_end")
        )
        totals = last - start - given["tie_fraction"] * (last - first)
        return (eta * given["events"]).sum(axis=-1) - pt.log(totals).sum(axis=-1)
