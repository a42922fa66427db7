"""Several targets as one vector function, and their tangents."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayeslin.arrays import Floats, Mask
from bayeslin.errors import InputError
from bayeslin.targets.base import Curves, Target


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

    @cached_property
    def remarks(self) -> list[str]:
        return list(
            dict.fromkeys(line for each in self.members for line in each.remark.splitlines())
        )

    @cached_property
    def guards(self) -> Self | None:
        """Those of all the members, as functions of the same parameters."""
        members = tuple(guard for each in self.members for guard in each.guards)
        if not members:
            return None
        found = type(self)(members, np.array([each.weights for each in members]))
        return found if self.embedding is None else found.through(self.embedding)

    def unbounded(self, lower: Floats, upper: Floats) -> Mask:
        """(..., targets): which have a guard that may be zero, given the guards' intervals."""
        counts = [len(each.guards) for each in self.members]
        owners = np.repeat(np.eye(len(self), dtype=bool), counts, axis=0)
        return ((lower <= 0) & (upper >= 0)) @ owners

    def tangents(self, theta: Floats) -> Self:
        """The linear targets that touch these at one point, on the members' own parameters."""
        point = self._embedded(theta)

        def tangent(each: Target) -> Target:
            weights = each.gradient(point)[: len(each.weights)]
            constant = each.value(point) - weights @ point[: len(weights)]
            return _Tangent(each.name, weights, float(constant))

        return self.of(each if each.linear else tangent(each) for each in self.members)

    def touching(self, points: Floats, origins: Floats) -> Self:
        """Each data set's tangents at `points` (batch, targets, parameters), less their values at
        its origin. Like `tangents`, they take the members' own parameters. A point that is NaN
        gives a tangent of zero."""
        members = []
        for each, at in zip(self.members, self._embedded(points).swapaxes(0, 1), strict=True):
            slopes, wanted = np.zeros(at.shape), ~np.isnan(at).any(axis=1)
            slopes[wanted] = each.gradient(at[wanted])
            members.append(_Touching(each.name, each.weights, slopes, self._embedded(origins)))
        return type(self)(tuple(members), np.array([each.weights for each in members]))

    def split(self) -> tuple[Self, Self]:
        """A lone target as a function of the coefficients that it `reads`, and those as targets."""
        (member,) = self.members
        size = len(member.weights if self.embedding is None else self.embedding)
        rows = 1.0 * (np.arange(size) == np.array(member.reads)[:, None])
        parts = (Target(str(i), row[: len(member.weights)]) for i, row in enumerate(rows))
        return self.of([member]).through(rows.T), self.of(parts)

    def identity(self, columns: int) -> list[Any]:
        """What a checkpoint compares, with weights on the first `columns` parameters.

        A definition stands in for weights that were computed, which could vary by machine.
        """
        defined = [each.definition for each in self.members]
        weights = np.where(
            np.array(list(map(bool, defined)))[:, None], 0, self.weights[:, :columns]
        )
        return [list(self.names), weights, *filter(None, defined)]

    def take(self, which: Sequence[int]) -> Self:
        members = tuple(self.members[j] for j in which)
        return replace(self, members=members, weights=self.weights[list(which)])

    def through(self, embedding: Floats) -> Self:
        """As functions of u, where theta = embedding @ u."""
        weights = self.weights @ embedding[: self.weights.shape[1]]
        if self.embedding is not None:
            embedding = self.embedding @ embedding
        return replace(self, weights=weights, embedding=embedding)

    def value(self, theta: Floats, *, rough: bool = False) -> Floats:
        out = theta[..., : self.weights.shape[1]] @ self.weights.T + self.offsets
        for j, each in self._curved():
            out[..., j] = (each.rough_value if rough else each.value)(self._embedded(theta))
        return out

    def truth(self, theta: Floats, curves: Curves | None = None) -> Floats:
        """The true values for a study, at the members' own parameters and any true smooths."""
        values = np.array(
            [each.truth(theta, curves) if curves else each.value(theta) for each in self.members]
        )
        if (undefined := ~np.isfinite(values)).any():
            raise InputError(
                f"{self.names[undefined.argmax()]} is undefined or infinite at the true values, so "
                "no interval can cover it. Choose another target, or give other values as truth=."
            )
        return values

    def gradient(self, theta: Floats) -> Floats:
        """(..., targets, parameters)."""
        return self.with_gradient(theta)[1]

    def with_gradient(self, theta: Floats) -> tuple[Floats, Floats]:
        value = theta[..., : self.weights.shape[1]] @ self.weights.T + self.offsets
        gradient = np.zeros((*theta.shape[:-1], len(self), theta.shape[-1]))
        gradient[..., : self.weights.shape[1]] = self.weights
        for j, each in self._curved():
            value[..., j], own = each.with_gradient(self._embedded(theta))
            gradient[..., j, :] = own if self.embedding is None else own @ self.embedding
        return value, gradient

    def bend(self, theta: Floats, axes: Floats) -> Floats:
        """(batch, targets): see `Target.bend`."""
        theta, axes = self._embedded(theta), self._embedded(axes)
        return np.column_stack([each.bend(theta, axes) for each in self.members])

    def in_units(self, values: Floats) -> Floats:
        """(members, targets, ...) values, as they are reported."""
        if not self.scales:
            return values
        return np.stack([each.in_units(values[:, j]) for j, each in enumerate(self.members)], 1)

    def from_units(self, named: Mapping[str, Floats]) -> dict[str, Floats]:
        """Values by name, from the units in which they are reported to the targets' own scale."""
        own = {t.name: t.from_units(named[t.name]) for t in self.members if t.name in named}
        return {**named, **own}

    def _curved(self) -> list[tuple[int, Target]]:
        return [(j, each) for j, each in enumerate(self.members) if not each.linear]

    def _embedded(self, theta: Floats) -> Floats:
        return theta if self.embedding is None else theta @ self.embedding.T


@dataclass(frozen=True, eq=False)
class _Tangent(Target):
    constant: float

    @property
    def offset(self) -> float:
        return self.constant


@dataclass(frozen=True, eq=False)
class _Touching(Target):
    """A linear target of its own for each data set of a batch, which is theta's leading axis."""

    slopes: Floats
    origins: Floats

    linear = False

    def value(self, theta: Floats) -> Floats:
        return np.vecdot(theta - self.origins, self.slopes)

    def gradient(self, theta: Floats) -> Floats:
        return self.slopes
