"""What the data say of the model's standard error, which no simulation from the model can test.

The witness is the jackknife's error over the model's. Its spread under a right model gives a test
both ways: whether the ratio is above one, and whether it is too small to matter.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import chdtri, ndtri

from bayeslin.arrays import Floats

RISK = 0.05
"""The chance of ruling out an excess that is there. Noise that is wrongly modelled also spreads
the ratio more widely than the model does, so this is half of the tenth that is promised."""
FALSE_ALARM = 0.025
"""The chance that a right model is called wrong, over all its targets together."""
FEWEST = 20
"""Replicates, below which the ratio's spread is not known."""
_BEYOND = 10
"""A quantile with fewer replicates above it is too noisy, and is extrapolated as a normal's."""

type Quantiles = Callable[[float], float]
"""Of the logarithm of a ratio, under a right model."""


@dataclass(frozen=True)
class Noise:
    """The factor by which a target's true standard error exceeds the model's."""

    factor: float
    most: float
    """An upper confidence bound."""
    excess: bool
    """Whether the data vary more than chance explains."""
    dispersion: float = np.nan
    """The variance over the family's, if that too is more than chance explains."""

    @classmethod
    def judged(cls, ratio: float, null: Quantiles, targets: int) -> Self:
        factor, most, least = (
            float(ratio / np.exp(null(each))) for each in (0.5, RISK, 1 - FALSE_ALARM / targets)
        )
        return cls(factor, most, least > 1)

    def with_dispersion(self, dispersion: float, null: Quantiles) -> Self:
        """Every row bears on the dispersion, so it shows an excess that the ratio is too noisy to.
        The ratio still caps what that does to this target."""
        if not np.log(dispersion) > null(1 - FALSE_ALARM / 5):
            return self
        factor = min(float(np.sqrt(dispersion / np.exp(null(0.5)))), self.most)
        return type(self)(max(factor, self.factor), self.most, True, dispersion)


def simulated(ratios: Floats) -> Quantiles | None:
    """From replicates of the model; None if too few have a ratio."""
    logs = np.log(ratios[np.isfinite(ratios) & (ratios > 0)])
    if len(logs) < FEWEST:
        return None
    anchor = max(1 - _BEYOND / len(logs), 0.9)
    middle, high = np.quantile(logs, [0.5, anchor])

    def quantile(share: float) -> float:
        if share <= anchor:
            return float(np.quantile(logs, share))
        return float(middle + (high - middle) * ndtri(share) / ndtri(anchor))

    return quantile


def chi(df: float) -> Quantiles:
    """For the adjusted jackknife, whose square is about chi-square over its degrees of freedom."""
    return lambda share: float(np.log(chdtri(df, 1 - share) / df) / 2)
