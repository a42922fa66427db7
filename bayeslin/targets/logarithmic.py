"""Targets that may be ratios: inferred on the log scale, and reported as they are."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslin.arrays import Floats
from bayeslin.errors import InputError
from bayeslin.targets.base import Target


@dataclass(frozen=True, eq=False)
class Logarithmic(Target):
    """A target that is reported as its exponential if `logged`, as a ratio is."""

    logged: bool

    @property
    def scale(self) -> str:
        return "log" * self.logged

    def in_units(self, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(values) if self.logged else values

    def from_units(self, values: Floats) -> Floats:
        if self.logged and (values <= 0).any():
            raise InputError(
                f"{self.name} is a ratio, so its true value must be above zero; got "
                f"{values.min():g}. Give the ratio itself, not its logarithm."
            )
        return np.log(values) if self.logged else values

    def symbolic(self, theta: Any, pt: Any) -> Any:
        value = self._graph(theta, pt)
        return pt.exp(value) if self.logged else value

    def _graph(self, theta: Any, pt: Any) -> Any:
        return super().symbolic(theta, pt)
