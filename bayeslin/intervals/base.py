"""What every kind of interval provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy.special import ndtri

from bayeslin.arrays import Floats, numerical
from bayeslin.inference.fitting import Fits
from bayeslin.intervals import student
from bayeslin.targets import Targets

RULES: dict[str, "IntervalRule"] = {}


@dataclass(frozen=True, eq=False)
class Interval:
    """One kind of interval, for each member and target; NaN where it could not be formed."""

    estimate: Floats
    scale: Floats
    lower: Floats
    upper: Floats
    score: Floats
    """The true value's normal score: the interval at level L covers if |score| <= z_L."""

    @numerical
    def in_units(self, targets: Targets) -> Self:
        """As the targets are reported. A monotone map carries the ends, and so the coverage."""
        if not targets.scales:
            return self
        points = [self.estimate + k * self.scale for k in (-1, 0, 1)] + [self.lower, self.upper]
        below, middle, above, *ends = np.moveaxis(targets.in_units(np.stack(points, -1)), -1, 0)
        score = np.where(above < below, -self.score, self.score)
        lower, upper = np.sort(ends, axis=0)
        return type(self)(middle, np.abs(above - below) / 2, lower, upper, score)


class IntervalRule(ABC):
    """A way from fits to intervals."""

    name: ClassVar[str]
    order: ClassVar[int]
    """Its place in tables and legends."""
    definition: ClassVar[str]
    """For a reader who knows only what an interval is."""
    needs_rows: ClassVar[bool] = False
    """Whether it serves only a problem that has exchangeable rows or clusters."""

    def __init_subclass__(cls) -> None:
        RULES[cls.name] = cls()

    @abstractmethod
    def __call__(self, fits: Fits, level: float, truth: Floats) -> Interval:
        """In the targets' reported units. `truth` is on their own scale, and sets only `score`."""


@numerical
def symmetric(
    centre: Floats, se: Floats, level: float, truth: Floats, df: Floats | None = None
) -> Interval:
    """The centre plus or minus a normal quantile, or Student's if `df` is given, times `se`."""
    half = se * (ndtri((1 + level) / 2) if df is None else student.quantile(df, (1 + level) / 2))
    ratio = (truth - centre) / se
    score = ratio if df is None else student.normal_score(df, ratio)
    return Interval(centre, se, centre - half, centre + half, score)
