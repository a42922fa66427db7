"""Factors with a free effect for each level, and least squares on them without their dummies.

Arrays have rows along their last axis, and leading axes broadcast. The factor with the most levels
is taken out by its means. The others' equations, with that one eliminated, are solved by conjugate
gradients, so that a step costs a few passes over the rows however many levels there are.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.errors import InputError

DENSE_LEVELS = 2_000
"""The most levels, outside the largest factor, whose equations are ever held as a square matrix."""
_TOLERANCE = 1e-22
"""On the squared residual of the equations, relative to its first value."""
_ROUNDING = 1e-27
"""Relative to the squared values, a residual this small is rounding error."""
_STEPS = 20_000
_NULL = 1e-10
"""An eigenvalue below this, with each level scaled by its weight, is a redundant effect."""
SAFE_EXPONENT = 300.0
"""Exponentials of less than this can be multiplied in pairs, and summed, without overflow."""
_CELLS_A_ROW = 3
"""A pass over a two-way table with up to this many cells for each row beats one over the rows."""
_ENTRIES = 2**22
_FEW = 4
"""Up to this many arrays are summed in turn, which saves a sparse product's set-up and copy."""


@dataclass(frozen=True, eq=False)
class Factor:
    codes: Ints
    size: int

    @classmethod
    def of(cls, labels: Ints) -> Self:
        codes, levels = pd.factorize(labels)
        return cls(codes, len(levels))

    def crossed(self, other: "Factor") -> "Factor":
        """The pairs of levels that occur."""
        return Factor.of(self.codes.astype(np.int64) * other.size + other.codes)

    def nested_in(self, codes: Ints) -> bool:
        """Whether all the rows of each level share one of these codes."""
        example = np.empty(self.size, codes.dtype)
        example[self.codes] = codes
        return bool((example[self.codes] == codes).all())

    @cached_property
    def indicator(self) -> sparse.csc_array:
        """(levels, rows). In single precision, so that a product keeps that of its values."""
        n = len(self.codes)
        ones = np.ones(n, np.float32)
        return sparse.csc_array((ones, self.codes, np.arange(n + 1)), (self.size, n))

    @cached_property
    def runs(self) -> tuple[Ints, Ints]:
        """The rows in order of level, and where each level starts. No level may be empty."""
        counts = np.bincount(self.codes, minlength=self.size)
        return np.argsort(self.codes, kind="stable"), np.cumsum(counts) - counts

    def total(self, values: Floats) -> Floats:
        flat = values.reshape(-1, values.shape[-1])
        if len(flat) <= _FEW and flat.dtype == float:
            sums = np.array([np.bincount(self.codes, each, self.size) for each in flat])
        else:
            sums = (self.indicator @ flat.T).T
        return sums.reshape(*values.shape[:-1], self.size)

    def by_row(self, by_level: np.ndarray) -> np.ndarray:
        return by_level.take(self.codes, axis=-1)

    def mean(self, values: Floats, w: Floats) -> Floats:
        """By level; zero for one that has no weight."""
        return self.total(values * w) * reciprocal(self.total(w))

    def log_total(self, eta: Floats, w: Floats) -> Floats:
        """The log of each level's sum of w exp(eta)."""
        if eta.max() < SAFE_EXPONENT > -eta.min():
            return np.log(self.total(w * np.exp(eta)))
        (order, starts), terms = self.runs, eta + np.log(w)
        top = np.nan_to_num(np.maximum.reduceat(terms[..., order], starts, axis=-1), neginf=0)
        return top + np.log(self.total(np.exp(terms - self.by_row(top))))


@dataclass(frozen=True, eq=False)
class Factors:
    members: tuple[Factor, ...]
    """The one with the most levels is first."""

    @classmethod
    def of(cls, factors: Iterable[Factor]) -> Self:
        return cls(tuple(sorted(factors, key=lambda each: -each.size)))

    @property
    def first(self) -> Factor:
        return self.members[0]

    @property
    def others(self) -> tuple[Factor, ...]:
        return self.members[1:]

    @property
    def other_levels(self) -> int:
        return sum(each.size for each in self.others)

    @cached_property
    def tabled(self) -> bool:
        """Whether there are two factors, and rows for a fair share of their pairs of levels."""
        cells = self.first.size * self.other_levels
        return len(self.others) == 1 and cells <= _CELLS_A_ROW * len(self.first.codes)

    def table(self, values: Floats) -> Floats:
        """Their totals by the first factor's levels and the second's, on two last axes."""
        return self._cells.total(values).reshape(*values.shape[:-1], self.first.size, -1)

    @cached_property
    def _cells(self) -> Factor:
        first, second = self.members
        return Factor(
            first.codes.astype(np.intp) * second.size + second.codes, first.size * second.size
        )

    def within(self, values: Floats, w: Floats) -> Floats:
        """The residuals of `values` from their weighted least-squares fit on all the effects."""
        values = self._centred(self._centred(values, w), w)  # the second undoes the rounding
        if not self.others:
            return values
        return values - self._centred(self._spread(self._solved(values, w, _TOLERANCE)), w)

    def effects(self, values: Floats, w: Floats, tolerance: float = _TOLERANCE) -> list[Floats]:
        """That fit, by factor and level. Where effects are redundant, it is one solution."""
        if not self.others:
            return [self.first.mean(values, w)]
        solved = self._solved(self._centred(self._centred(values, w), w), w, tolerance)
        return [self.first.mean(values - self._spread(solved), w), *self._split(solved)]

    def rank(self, used: Mask) -> int:
        """How many of the effects these rows determine.

        With three or more factors and over `DENSE_LEVELS` levels outside the largest, it is an
        upper bound, which counts only what is redundant between pairs of factors.
        """
        present = [np.count_nonzero(each.total(1.0 * used)) for each in self.members]
        if len(present) > 2 and self.other_levels <= DENSE_LEVELS:
            return present[0] + self._reduced_root(1.0 * used).shape[1]
        redundant = [0] * len(present)
        for (i, one), (j, other) in combinations(enumerate(self.members), 2):
            pieces = linked(one, other, used).max() + 1
            absent = one.size - present[i] + other.size - present[j]
            redundant[j] = max(redundant[j], pieces - absent)
        return int(sum(present) - sum(redundant))

    def variances(self, w: Floats, codes: Sequence[Ints]) -> tuple[Floats, Floats]:
        """The variance of the summed effects of rows with these codes, if rows have precisions `w`.

        It comes in two independent parts: the first factor's, and what the others add.
        """
        own, added = reciprocal(self.first.total(w))[codes[0]], np.zeros(len(codes[0]))
        if self.others:
            root = self._reduced_root(w)
            shares, pieces = self._shares(w), self._split(root.T)
            step = max(_ENTRIES // self.other_levels, 1)
            for rows in (slice(i, i + step) for i in range(0, len(added), step)):
                levels, place = np.unique(codes[0][rows], return_inverse=True)
                gap = -(shares[levels] @ root)[place]
                for piece, each in zip(pieces, codes[1:], strict=True):
                    gap += piece.T[each[rows]]
                added[rows] = np.vecdot(gap, gap)
        return own, added

    def _centred(self, values: Floats, w: Floats) -> Floats:
        return values - self.first.by_row(self.first.mean(values, w))

    def _split(self, joined: Floats) -> list[Floats]:
        return np.split(joined, np.cumsum([each.size for each in self.others[:-1]], dtype=int), -1)

    def _spread(self, joined: Floats) -> Floats:
        pairs = zip(self.others, self._split(joined), strict=True)
        first, *rest = (each.by_row(effects) for each, effects in pairs)
        return sum(rest, first)

    def _totals(self, values: Floats) -> Floats:
        return np.concatenate([each.total(values) for each in self.others], axis=-1)

    def _solved(self, centred: Floats, w: Floats, tolerance: float) -> Floats:
        """The other factors' effects, joined, for values that the first has been taken from."""
        weighted, totals = centred * w, self._totals(w)
        scale, equations = reciprocal(totals), self._equations(w, totals)
        residual = self._totals(weighted)
        solution, direction = np.zeros_like(residual), residual * scale
        size = np.vecdot(residual, direction)
        goal = np.maximum(tolerance * size, _ROUNDING * np.vecdot(weighted, centred))
        for _ in range(_STEPS):
            if not (going := size > goal).any():
                return solution
            image = equations(direction)
            curvature = np.vecdot(image, direction)
            going &= curvature > _ROUNDING * size
            length = (going * size * reciprocal(curvature))[..., None]
            solution += length * direction
            residual -= length * image
            previous, size = size, going * np.vecdot(residual, residual * scale)
            direction = residual * scale + (size * reciprocal(previous))[..., None] * direction
        raise InputError(
            f"The absorbed effects are not found in {_STEPS:,} steps, because few rows link their "
            "levels. Absorb fewer factors, or merge their levels."
        )

    def _equations(self, w: Floats, totals: Floats) -> Callable[[Floats], Floats]:
        """From the other factors' effects to their levels' totals, as the first's follow them."""
        first, own = self.first, reciprocal(self.first.total(w))
        if self.tabled:
            table = self.table(w)
            return lambda each: totals * each - np.vecmat(np.matvec(table, each) * own, table)

        def by_rows(effects: Floats) -> Floats:
            moved = self._spread(effects) * w
            moved -= w * first.by_row(first.total(moved) * own)
            return self._totals(moved)

        return by_rows

    @cached_property
    def _indicator(self) -> sparse.csr_array:
        return sparse.vstack([each.indicator for each in self.others], format="csr")

    def _shares(self, w: Floats) -> sparse.csr_array:
        """What share of each level of the first factor has each level of the others."""
        share = w * self.first.by_row(reciprocal(self.first.total(w)))
        return sparse.csr_array(self.first.indicator @ (self._indicator * share).T)

    def _reduced_root(self, w: Floats) -> Floats:
        """R, such that R R' is a generalised inverse of the other factors' equations."""
        weighted = self._indicator * w
        equations = weighted @ self._indicator.T
        equations -= (weighted @ self.first.indicator.T) @ self._shares(w)
        scale = np.sqrt(reciprocal(self._totals(w)))
        values, vectors = np.linalg.eigh(equations.toarray() * np.outer(scale, scale))
        return scale[:, None] * vectors[:, values > _NULL] / np.sqrt(values[values > _NULL])


def linked(one: Factor, other: Factor, both_ways: Mask, one_way: Mask | None = None) -> Ints:
    """Labels for the levels of `one`, then of `other`, alike where each can be reached from each.

    A row links its two levels both ways, or only from the first to the second.
    """
    from scipy.sparse.csgraph import connected_components

    left, right, size = one.codes, one.size + other.codes, one.size + other.size
    starts, ends = left[both_ways], right[both_ways]
    if one_way is not None:
        starts, ends = np.r_[starts, ends, left[one_way]], np.r_[ends, starts, right[one_way]]
    graph = sparse.coo_array((np.ones(len(starts)), (starts, ends)), (size, size))
    return connected_components(graph, directed=one_way is not None, connection="strong")[1]


def reciprocal(values: Floats) -> Floats:
    """One over the values, and zero for those that are not positive."""
    return np.divide(1, values, out=np.zeros(np.shape(values)), where=values > 1e-300)
