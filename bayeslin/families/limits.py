"""The limits at which rows were censored, or would have been."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayeslin.arrays import Floats, Mask
from bayeslin.families.records import Responses

_ROUNDING = 1e-9
"""In a cumulative hazard."""
_CERTAIN = 50.0
"""A cumulative hazard that no exponential draw exceeds."""


@dataclass(frozen=True, eq=False)
class Limits:
    """The Kaplan-Meier estimate of the limits' distribution, for a batch of right-censored rows.

    A censored row shows its limit. Any other shows only that its limit is no lower than its value.
    """

    y: Floats
    seen: Mask
    ladder: Floats
    """The values in rising order, then infinity for a limit past them all."""
    hazard: Floats
    """The cumulative hazard of censoring, along the ladder."""
    reached: Floats
    """That hazard at each row's own value."""

    @classmethod
    def of(cls, responses: Responses) -> Self:
        y, w, seen = np.broadcast_arrays(*responses.complete())
        order = np.lexsort((~seen, y))  # an event at the limit itself is still seen
        ladder, weight, hidden = (np.take_along_axis(each, order, 1) for each in (y, w, ~seen))
        at_risk = np.cumsum(weight[:, ::-1], axis=1)[:, ::-1]
        escaped = 1 - np.divide(weight * hidden, at_risk, np.zeros(y.shape), where=at_risk > 0)
        hazard = -np.log(np.maximum(escaped, np.exp(-_CERTAIN))).cumsum(axis=1)
        hazard, reached = np.minimum(hazard, 2 * _CERTAIN), np.empty(y.shape)
        np.put_along_axis(reached, order, hazard, 1)
        ladder = np.pad(ladder, ((0, 0), (0, 1)), constant_values=np.inf)
        return cls(y, seen, ladder, hazard, reached)

    def after(self, further: Floats | float) -> Floats:
        """Each row's limit: its own or, for an event, the one that much hazard further on."""
        size, n = self.y.shape
        members = np.arange(size)[:, None]
        lift = 4 * _CERTAIN * members  # so that one search serves the whole batch
        place = np.searchsorted((self.hazard + lift).ravel(), self.reached + further + lift)
        found = np.take_along_axis(self.ladder, place - n * members, 1)
        return np.where(self.seen, found, self.y)

    def median(self) -> Floats:
        """A chance of exactly a half counts as reached, however it was rounded."""
        return self.after(float(np.log(2)) - _ROUNDING)

    def draw(self, rng: np.random.Generator) -> Floats:
        """For a batch of one: the conditional bootstrap of Hjort, and of Davison and Hinkley."""
        return self.after(rng.standard_exponential(self.y.shape[1]))[0]
