"""A smooth's value at a point."""

from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Floats
from bayeslin.errors import InputError
from bayeslin.families import Family
from bayeslin.targets.base import Curves, Request, Target, is_finite
from bayeslin.targets.several import Targets
from bayeslin.terms.matrix import ModelMatrix
from bayeslin.terms.smooth import find_smooth


@dataclass(frozen=True, eq=False)
class SmoothValue(Target):
    smooth: str
    point: float

    def truth(self, theta: Floats, curves: Curves) -> float:
        return float(curves[self.smooth](np.array([self.point]))[0])


@dataclass(frozen=True)
class At(Request):
    smooth: str
    value: float

    kind = "at"

    @property
    def name(self) -> str:
        return f"{self.smooth} at {self.value:.10g}"

    def resolve(self, matrix: ModelMatrix, family: Family) -> list[Target]:
        smooth = find_smooth(self.smooth, matrix.smooths)
        low, high = smooth.basis.span
        if not low <= self.value <= high:
            raise InputError(
                f"The data say nothing of {self.name}: {smooth.variable} runs from {low:g} to "
                f"{high:g}. Choose a point in that range."
            )
        row = np.zeros(len(matrix.names))
        row[smooth.columns(smooth.basis.size)] = smooth.basis(np.array([self.value]))[0]
        return [SmoothValue(self.name, row, smooth.label, self.value)]


def at(smooth: str, value: float) -> At:
    """A target that is a smooth's value at a point. Smooths average zero over the sample.

    >>> at("s(age)", 50).name
    's(age) at 50'
    """
    if not is_finite(value):
        raise InputError(f"The point at which to read {smooth} must be a number; got {value!r}.")
    return At(str(smooth), float(value))


def points_on(label: str, targets: Targets) -> dict[int, float]:
    """Which targets read the smooth with this label, and where."""
    return {
        j: each.point
        for j, each in enumerate(targets.members)
        if isinstance(each, SmoothValue) and each.smooth == label
    }
