"""All the columns that a model's terms offer."""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from bayeslin.arrays import Floats, Ints
from bayeslin.data import Design
from bayeslin.terms.smooth import Smooth


class Runs:
    """The rows, grouped by their value of one variable."""

    def __init__(self, values: Floats | Ints) -> None:
        self.codes: Ints = np.unique(values, return_inverse=True)[1]
        self._order = np.argsort(self.codes, kind="stable")
        self._starts = np.flatnonzero(np.diff(self.codes[self._order], prepend=-1))

    def __len__(self) -> int:
        return len(self._starts)

    def sums(self, values: Floats) -> Floats:
        """Over each group, along the last axis."""
        return np.add.reduceat(values.take(self._order, -1), self._starts, axis=-1)


@dataclass(frozen=True, eq=False)
class ModelMatrix:
    """The linear columns, then every smooth's whole basis. A fit uses some of them."""

    design: Design
    smooths: tuple[Smooth, ...]

    def __getstate__(self) -> dict[str, Any]:
        """Workers rebuild the working columns faster than they would receive them."""
        return {"design": self.design, "smooths": self.smooths}

    @property
    def n_linear(self) -> int:
        return len(self.design.names)

    @cached_property
    def names(self) -> tuple[str, ...]:
        terms = (f"{s.label}[{k + 1}]" for s in self.smooths for k in range(s.basis.size))
        return (*self.design.names, *terms)

    @cached_property
    def between(self) -> tuple[bool, ...]:
        """Whether each smooth's variable is the same throughout each named cluster."""
        if (clusters := self.design.clusters) is None:
            return (False,) * len(self.smooths)
        first = np.unique(clusters, return_index=True)[1][clusters]
        return tuple(bool((z.values == z.values[first]).all()) for z in self.design.smooths)

    @cached_property
    def runs(self) -> tuple[Runs, ...]:
        """Of each smooth's variable and then, if there are several, of all together.

        The clusters stand in for a variable that varies only `between` them.
        """
        clusters, pairs = self.design.clusters, zip(self.design.smooths, self.between, strict=True)
        single = [
            Runs(clusters if whole and clusters is not None else z.values) for z, whole in pairs
        ]
        if len(single) < 2:
            return tuple(single)
        return *single, reduce(lambda a, b: Runs(a.codes * len(b) + b.codes), single)

    def user_columns(
        self, index: Ints, x: Floats | None = None, z: tuple[Floats, ...] | None = None
    ) -> Floats:
        """Those columns in the data's units, for the model's own rows or for new ones."""
        x = self.design.x if x is None else x
        z = z or tuple(term.values for term in self.design.smooths)
        blocks = [x[:, index[index < self.n_linear]]]
        for smooth, values in zip(self.smooths, z, strict=True):
            terms = index[np.isin(index, smooth.columns(smooth.basis.size))] - smooth.start
            blocks.append(smooth.basis(values)[:, terms])
        return np.hstack(blocks)

    @cached_property
    def factor(self) -> Floats:
        """R with X = QR for the linear columns, where Q's columns have mean square one."""
        return self.design.r / np.sqrt(len(self.design.y))

    @cached_property
    def working(self) -> Floats:
        """Every column, one per row: Q, then the smooths' orthonormal bases."""
        out = np.empty((len(self.names), len(self.design.y)))
        out[: self.n_linear] = solve_triangular(
            self.factor, self.design.x.T, trans="T", check_finite=False
        )
        for smooth, term in zip(self.smooths, self.design.smooths, strict=True):
            out[smooth.start : smooth.start + smooth.basis.size] = smooth.basis(term.values).T
        return out

    @cached_property
    def gram(self) -> Floats:
        return self.working @ self.working.T

    def predictor(self, coefficients: Floats) -> Floats:
        """Each row's, offset included, given a value for every column."""
        linear, rest = np.split(coefficients, [self.n_linear])
        offset = 0 if self.design.offset is None else self.design.offset
        return np.append(self.factor @ linear, rest) @ self.working + offset
