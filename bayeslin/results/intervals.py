"""The recommended intervals on the user's own data."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Estimate:
    """One target's estimate and the interval to use. What does not exist is NaN."""

    estimate: float
    lower: float
    upper: float
    widened: float
    """The factor by which the jackknife stretched the interval."""
    carried: bool = False
    """Whether one row or cluster carries the target, so that it has no interval."""
    separated: bool = False
    """Whether the likelihood alone gives the target no finite estimate."""
    undefined: bool = False
    """Whether the target has no value at the estimate, though its parts have."""

    @property
    def has_interval(self) -> bool:
        return not math.isnan(self.lower)
