"""What every target provides, and several targets as one vector function."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import ClassVar, Self

import numpy as np

from bayeslin.arrays import Floats
from bayeslin.families import Family
from bayeslin.terms.matrix import ModelMatrix

REQUESTS: dict[str, type["Request"]] = {}
"""Every kind of request, by the name under which a saved fit holds it."""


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

    def value(self, theta: Floats) -> Floats:
        return theta[..., : len(self.weights)] @ self.weights + self.offset

    def gradient(self, theta: Floats) -> Floats:
        out = np.zeros(theta.shape)
        out[..., : len(self.weights)] = self.weights
        return out

    def in_units(self, values: Floats) -> Floats:
        """Values as they are reported: a monotone map that undoes `scale`."""
        return values


class Request(ABC):
    """What a user names as a target, before there is a model. Subclasses are frozen dataclasses."""

    kind: ClassVar[str]

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            REQUESTS[cls.kind] = cls

    @abstractmethod
    def resolve(self, matrix: ModelMatrix, family: Family) -> Sequence[Target]: ...


@dataclass(frozen=True, eq=False)
class Targets:
    """Several targets, along a last axis. Their linear part is one matrix, for the quick paths."""

    members: tuple[Target, ...]
    weights: Floats
    embedding: Floats | None = None
    """The matrix from theta to the parameters that the members take, if those differ."""

    @classmethod
    def of(cls, targets: Iterable[Target]) -> Self:
        """Of targets that share a name, the last counts, in the place of the first."""
        members = tuple({each.name: each for each in targets}.values())
        return cls(members, np.array([each.weights for each in members]))

    def __len__(self) -> int:
        return len(self.members)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.members)

    @cached_property
    def linear(self) -> bool:
        return all(each.linear for each in self.members)

    @cached_property
    def offsets(self) -> Floats:
        return np.array([each.offset for each in self.members])

    @cached_property
    def scales(self) -> dict[str, str]:
        """Of the targets that are not reported as they are."""
        return {each.name: each.scale for each in self.members if each.scale}

    def take(self, which: Sequence[int]) -> Self:
        members = tuple(self.members[j] for j in which)
        return replace(self, members=members, weights=self.weights[list(which)])

    def through(self, embedding: Floats) -> Self:
        """As functions of u, where theta = embedding @ u."""
        weights = self.weights @ embedding[: self.weights.shape[1]]
        if self.embedding is not None:
            embedding = self.embedding @ embedding
        return replace(self, weights=weights, embedding=embedding)

    def value(self, theta: Floats) -> Floats:
        out = theta[..., : self.weights.shape[1]] @ self.weights.T + self.offsets
        for j, each in self._curved():
            out[..., j] = each.value(self._embedded(theta))
        return out

    def gradient(self, theta: Floats) -> Floats:
        """(..., targets, parameters)."""
        out = np.zeros((*theta.shape[:-1], len(self), theta.shape[-1]))
        out[..., : self.weights.shape[1]] = self.weights
        for j, each in self._curved():
            own = each.gradient(self._embedded(theta))
            out[..., j, :] = own if self.embedding is None else own @ self.embedding
        return out

    def in_units(self, values: Floats) -> Floats:
        """(members, targets, ...) values, as they are reported."""
        if not self.scales:
            return values
        return np.stack([each.in_units(values[:, j]) for j, each in enumerate(self.members)], 1)

    def _curved(self) -> list[tuple[int, Target]]:
        return [(j, each) for j, each in enumerate(self.members) if not each.linear]

    def _embedded(self, theta: Floats) -> Floats:
        return theta if self.embedding is None else theta @ self.embedding.T


def is_finite(value: object) -> bool:
    return isinstance(value, Real) and math.isfinite(value)
