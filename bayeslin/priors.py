"""Priors that a user can put on coefficients, a scale or a shape."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real

from bayeslin.arguments import positive
from bayeslin.errors import InputError

__all__ = ["LKJ", "HalfNormal", "LogNormal", "Normal"]


@dataclass(frozen=True)
class Normal:
    """Independent normal priors on linear coefficients, in the units of the data.

    Given as a model's whole prior, it leaves the intercept flat unless `intercept` is true.
    """

    sd: float = 5.0
    mean: float = 0.0
    intercept: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "sd", positive("A normal prior's sd", self.sd))
        if not isinstance(self.mean, Real) or not math.isfinite(self.mean):
            raise InputError(f"A normal prior's mean must be a finite number; got {self.mean!r}.")
        object.__setattr__(self, "mean", float(self.mean))

    def __str__(self) -> str:
        return f"Normal(mean={self.mean:g}, sd={self.sd:g})"


@dataclass(frozen=True)
class LogNormal:
    """A prior for a scale or a shape: its logarithm is normal, with this `sd`, about log(median).

    Student's `nu` stays above 1, so there it is `nu - 1` that is log-normal.
    """

    median: float
    sd: float = 1.0

    def __post_init__(self) -> None:
        for name in ("median", "sd"):
            value = positive(f"A log-normal prior's {name}", getattr(self, name))
            object.__setattr__(self, name, value)

    def __str__(self) -> str:
        return f"LogNormal(median={self.median:.3g}, sd={self.sd:g})"


@dataclass(frozen=True)
class HalfNormal:
    """A prior for the sd of random effects: the positive half of a normal with this `sd`."""

    sd: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "sd", positive("A half-normal prior's sd", self.sd))

    def __str__(self) -> str:
        return f"HalfNormal(sd={self.sd:g})"


@dataclass(frozen=True)
class LKJ:
    """A prior for the correlations of one random-effects term, with density det^(eta - 1).

    It is uniform at `eta=1`, and a larger `eta` favours weak correlations.
    """

    eta: float = 2.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "eta", positive("An LKJ prior's eta", self.eta))

    def __str__(self) -> str:
        return f"LKJ(eta={self.eta:g})"


type PriorLike = str | Normal | Mapping[str, Normal | LogNormal | HalfNormal | LKJ | str] | None


def names_groups(name: object) -> bool:
    """Whether a key of `prior` has the form of a random effect's sd or correlation."""
    return isinstance(name, str) and name.startswith(("sd(", "cor(")) and "|" in name
