"""Monte Carlo figures with their errors."""

from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Floats

GROUPS = 16


@dataclass(frozen=True)
class Measured:
    """A Monte Carlo figure. `value` is NaN when the run cannot tell, and `reason` says why."""

    value: float
    mcse: float
    draws: int = 0
    reason: str = ""

    def __str__(self) -> str:
        if np.isnan(self.value):
            return f"not estimated: {self.reason}"
        return f"{self.value:.4f} (MCSE {self.mcse:.4f})"

    @classmethod
    def unknown(cls, reason: str) -> "Measured":
        return cls(np.nan, np.nan, reason=reason)


def by_group(values: Floats) -> Floats:
    """Sum the last axis into GROUPS interleaved groups."""
    padding = [(0, 0)] * (values.ndim - 1) + [(0, -values.shape[-1] % GROUPS)]
    return np.pad(values, padding).reshape(*values.shape[:-1], -1, GROUPS).sum(axis=-2)


def leave_one_out(sums: Floats) -> Floats:
    """The total of the last axis, then the total rescaled without each group in turn."""
    total = sums.sum(axis=-1, keepdims=True)
    return np.concatenate([total, (total - sums) * (GROUPS / (GROUPS - 1))], axis=-1)


def error_of(changes: Floats) -> Floats:
    """The standard error, from how far a figure moves as each group (axis 0) is left out."""
    return np.sqrt((len(changes) - 1) * (changes**2).mean(axis=0))
