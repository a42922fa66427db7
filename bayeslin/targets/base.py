"""What every target provides, and what every request for one does."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from bayeslin.arrays import Floats
from bayeslin.errors import InputError
from bayeslin.families import Family
from bayeslin.terms.matrix import ModelMatrix

REQUESTS: dict[str, type["Request"]] = {}
"""Every kind of request, by the name under which a saved fit holds it."""

_STEP = 0.01
"""For second differences, in standard errors."""

type Curves = Mapping[str, Callable[[Floats], Floats]]
"""For each smooth, by its label, a function of its variable that averages zero over the sample."""


@dataclass(frozen=True, eq=False)
class Target:
    """A smooth function of a model's parameters, on the scale where it is nearest to Gaussian.

    This class is the linear one. For a regression, the parameters are all its coefficients in the
    data's units, then its log scales. Leading axes of `theta` broadcast.
    """

    name: str
    weights: Floats
    """On the leading parameters. For a target that is not linear, only its rough direction."""

    linear: ClassVar[bool] = True

    @property
    def scale(self) -> str:
        """Such as `log`; empty if the target is reported as it is."""
        return ""

    @property
    def offset(self) -> float:
        """The constant that a linear target adds to its weighted sum."""
        return 0.0

    @property
    def definition(self) -> str:
        """What the user asked for, if the name and the weights do not say it all."""
        return ""

    @property
    def remark(self) -> str:
        """What a reader must know in order to interpret it, a point to a line."""
        return ""

    @property
    def guards(self) -> tuple["Target", ...]:
        """Quantities at whose zero it is infinite or undefined, such as a denominator."""
        return ()

    @property
    def reads(self) -> tuple[int, ...]:
        """The places of the coefficients, if it is a function of a few that is not linear."""
        return ()

    def value(self, theta: Floats) -> Floats:
        return theta[..., : len(self.weights)] @ self.weights + self.offset

    def rough_value(self, theta: Floats) -> Floats:
        """Where it is quicker, in single precision: enough for draws, but not for differences."""
        return self.value(theta)

    def gradient(self, theta: Floats) -> Floats:
        out = np.zeros(theta.shape)
        out[..., : len(self.weights)] = self.weights
        return out

    def with_gradient(self, theta: Floats) -> tuple[Floats, Floats]:
        """The value and the gradient, for a target that finds both at the price of one."""
        return self.value(theta), self.gradient(theta)

    def bend(self, theta: Floats, axes: Floats) -> Floats:
        """The sum of its second derivatives along `axes`, (batch, k, parameters), none of which is
        much longer than a standard error."""
        ends = self.value(theta[:, None] + _STEP * np.array([axes, -axes]))
        return np.asarray((ends - self.value(theta)[:, None]).sum(axis=(0, 2)) / _STEP**2)

    def in_units(self, values: Floats) -> Floats:
        """Values as they are reported: a monotone map that undoes `scale`."""
        return values

    def from_units(self, values: Floats) -> Floats:
        """The inverse of `in_units`, for true values that a user gives as they are reported."""
        if self.scale:
            raise NotImplementedError
        return values

    def symbolic(self, theta: Any, pt: Any) -> Any:
        """The reported value at one point, as a PyTensor graph; `pt` is `pytensor.tensor`."""
        return theta[: len(self.weights)] @ self.weights + self.offset

    def truth(self, theta: Floats, curves: Curves) -> float:
        """The value when the smooths are these curves. Their terms in `theta` are zero."""
        return float(self.value(theta))


class Request(ABC):
    """What a user names as a target, before there is a model. Subclasses are frozen dataclasses."""

    kind: ClassVar[str]

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            REQUESTS[cls.kind] = cls

    @abstractmethod
    def resolve(self, matrix: ModelMatrix, family: Family) -> Sequence[Target]: ...


def where_defined(draws: Floats) -> Floats:
    """Draws of targets, along a last axis, with other draws in the place of any that are NaN."""
    for j in np.flatnonzero(np.isnan(draws).reshape(-1, draws.shape[-1]).any(axis=0)):
        if not (undefined := np.isnan(draws[..., j])).all():
            draws = draws.copy()
            draws[undefined, j] = np.resize(draws[~undefined, j], undefined.sum())
    return draws


def is_finite(value: object) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


def checked_name(name: object) -> str | None:
    if name is None or (isinstance(name, str) and name.strip()):
        return name
    raise InputError(f"A target's name must be text that is not blank; got {name!r}.")
