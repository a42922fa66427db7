"""The sparse structure of a mixed model's design.

The factor with the most effects leads. Given everything else its groups are independent, so they
are integrated out one by one, in time linear in the rows and the groups. The other factors'
effects and the coefficients, in that order, form the `dense` vector.

A case is one data set at one value of the parameters. Cases run along the last axis.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from bayeslin.arrays import Floats, Ints
from bayeslin.inference.gaussian import cholesky
from bayeslin.models.regression.columns import Columns
from bayeslin.models.regression.penalty import Penalty
from bayeslin.terms.grouped import Grouped, GroupingFactor

_CACHE = 2**17
"""How many numbers the largest array of a step may hold, so that it stays in the cache."""
_SPANNED = 1e-9
"""A direction this close to the effects' span lies in it."""


class Cases(NamedTuple):
    members: Ints
    s: Floats
    """The family's log scales."""
    entries: Floats
    """Of the root of the effects' covariance."""

    def take(self, some: slice | Ints) -> Self:
        return type(self)(self.members[some], self.s[:, some], self.entries[:, some])


class Conditional(NamedTuple):
    """The posterior of the dense vector in each case, with its effects in standard form."""

    log_mass: Floats
    """The log likelihood, with the effects and the coefficients integrated out."""
    mode: Floats
    root: Floats
    """The lower Cholesky factor of the precision."""
    s: Floats
    """The log scales: those given or, where they were integrated out too, their centre."""

    def take(self, some: slice | Ints) -> Self:
        return type(self)(*(part[..., some] for part in self))

    def onwards(self, first: int) -> Self:
        """The marginal of the vector from this entry on."""
        if not first:
            return self
        return self._replace(mode=self.mode[first:], root=self.root[first:, first:].copy())


class Ridge(NamedTuple):
    """A normal prior on the coefficients: its log is -|rows @ beta - centre|^2 / 2."""

    rows: Floats
    centre: Floats

    @classmethod
    def of(cls, penalty: Penalty, p: int) -> Self:
        """The part of a regression's prior that concerns its `p` coefficients."""
        ridge = np.sqrt(penalty.ridge[0, :p])
        rows = np.vstack([penalty.root[:, :p], np.diag(ridge)])
        used = rows.any(axis=1)
        return cls(rows[used], np.append(penalty.centre, np.zeros(p))[used])

    def misfit(self, beta: Floats) -> Floats:
        return self.rows @ beta - self.centre[:, None]

    def log(self, beta: Floats) -> Floats:
        return -(self.misfit(beta) ** 2).sum(axis=0) / 2


def in_blocks(work: Callable[[slice], Sequence[Floats]], cases: Cases, size: int) -> list[Floats]:
    """Apply `work` to runs of cases that take `size` numbers each, and join its results."""
    step = max(_CACHE // size, 1)
    parts = [work(slice(first, first + step)) for first in range(0, len(cases.members), step)]
    if len(parts) == 1:
        return list(parts[0])
    return [np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)]


def of_members(values: Floats, members: Ints) -> Floats:
    """Each case's values, from a last axis over the members, or of length one for them all."""
    return values if values.shape[-1] == 1 else values.take(members, axis=-1)


@dataclass(frozen=True, eq=False)
class Structure:
    grouped: Grouped
    columns: Columns
    w: Floats
    """Each row's trials times its frequency. Every sum over rows is weighted by it."""
    offset: Floats
    rows: Ints
    """Which of the design's rows these are."""

    @property
    def leading(self) -> GroupingFactor:
        return self.grouped.factors[0]

    @cached_property
    def others(self) -> list[tuple[GroupingFactor, slice]]:
        """Each further factor, and where its effects lie in the dense vector, column by column."""
        factors = self.grouped.factors[1:]
        ends = np.cumsum([each.size for each in factors]).tolist()
        return [(f, slice(end - f.size, end)) for f, end in zip(factors, ends, strict=True)]

    @cached_property
    def effects(self) -> int:
        """How many effects the dense vector holds."""
        return sum(factor.size for factor, _ in self.others)

    @property
    def size(self) -> int:
        return self.effects + self.columns.p

    @cached_property
    def design(self) -> sparse.csr_array:
        """The dense vector's columns."""
        n, parts = self.columns.n, []
        for factor, _ in self.others:
            places = np.arange(n), factor.codes
            parts += [sparse.coo_array((x, places), (n, factor.count)) for x in factor.x]
        return sparse.hstack([*parts, sparse.coo_array(self.columns.t.T)], format="csr")

    def predictor(self, dense: Floats) -> Floats:
        """Without the leading effects."""
        return self.times(dense) + self.offset[:, None]

    def times(self, dense: Floats) -> Floats:
        """From (dense, ...) to (row, ...)."""
        return _applied(self.design if self.effects else self.columns.t.T, dense, (self.columns.n,))

    def leading_predictor(self, effects: Floats) -> Floats:
        """From (column, group, ...) effects to (row, ...)."""
        codes, out = self.leading.codes, None
        for column, each in enumerate(effects):
            part = self.times_column(column, each.take(codes, axis=0))
            out = part if out is None else np.add(out, part, out=out)
        assert out is not None
        return out

    def times_column(self, column: int, values: Floats) -> Floats:
        """(row, ...) values times a column of the leading factor."""
        if self._constant[column]:
            return values
        return values * self.leading.x[column].reshape(-1, *(1,) * (values.ndim - 1))

    def totals(self, values: Floats) -> Floats:
        """From (row, case) to (dense, case)."""
        return (self.design.T if self.effects else self.columns.t) @ (values * self.w[:, None])

    def sums(self, values: Floats) -> Floats:
        """From (row, ...) to (leading group, ...)."""
        return _applied(self._sums, values, (self.leading.count,))

    def column_sums(self, values: Floats) -> Floats:
        """Times each column of the leading factor: (column, group, ...)."""
        return _applied(self._column_sums, values, (len(self.leading.x), self.leading.count))

    def dense_sums(self, values: Floats) -> Floats:
        """Times each dense column: (dense, group, ...)."""
        return _applied(self._dense_sums, values, (self.size, self.leading.count))

    def own_gram(self, weights: Floats) -> Floats:
        """Z'WZ for each leading group: (column, column, group, case)."""
        columns = range(len(self.leading.x))
        return np.array([self.column_sums(self.times_column(a, weights)) for a in columns])

    def cross_gram(self, weights: Floats) -> Floats:
        """Z'WX likewise: (column, dense, group, case)."""
        columns = range(len(self.leading.x))
        return np.array([self.dense_sums(self.times_column(a, weights)) for a in columns])

    def gram(self, weights: Floats) -> Floats:
        """X'WX of the dense columns."""
        r = self.effects
        out = np.empty((self.size, self.size, weights.shape[1]))
        out[r:, r:] = self.columns.gram(weights.T * self.w).transpose(1, 2, 0)
        if r:
            out[:r] = _applied(self._effect_sums, weights, (r, self.size))
            out[r:, :r] = out[:r, r:].swapaxes(0, 1)
        return out

    def scaled(self, root: Floats, values: Floats, transpose: bool = False) -> Floats:
        """L, or L', times the effects of dense vectors. L takes standard effects to real ones."""
        out = values.copy() if self.others else values
        for factor, at in self.others:
            own = root[factor.span, factor.span]
            part = values[at].reshape(len(own), factor.count, *values.shape[1:])
            rule = "bam,b...m->a...m" if transpose else "abm,b...m->a...m"
            out[at] = np.einsum(rule, own, part).reshape(out[at].shape)
        return out

    def standardised(self, root: Floats, gram: Floats) -> Floats:
        """A Gram matrix as the precision of standard effects, their prior included."""
        if not self.effects:
            return gram
        gram = np.broadcast_to(gram, (*gram.shape[:2], root.shape[-1]))
        out = self.scaled(root, self.scaled(root, gram, True).swapaxes(0, 1), True)
        out[(np.arange(self.effects),) * 2] += 1
        return out

    @cached_property
    def freedom(self) -> Floats:
        """For each column of effects, its groups less the coefficients that only they inform."""
        t, out = self.columns.t, []
        whitened = np.linalg.solve(cholesky(t @ t.T), t)
        for factor in self.grouped.factors:
            for x in factor.x:
                lengths = np.sqrt(np.bincount(factor.codes, x * x))
                sums = np.array([np.bincount(factor.codes, x * row) for row in whitened])
                cosines = np.linalg.svdvals(sums[:, lengths > 0] / lengths[lengths > 0])
                out.append((lengths > 0).sum() - (cosines > 1 - _SPANNED).sum())
        return np.array(out, float)

    @cached_property
    def reach(self) -> Floats:
        """(column, group): the most that a unit of a leading effect moves any predictor."""
        out = np.zeros((len(self.leading.x), self.leading.count))
        for largest, x in zip(out, self.leading.x, strict=True):
            np.maximum.at(largest, self.leading.codes, np.abs(x))
        return out

    @cached_property
    def _constant(self) -> list[bool]:
        return [bool((x == 1).all()) for x in self.leading.x]

    @cached_property
    def _sums(self) -> sparse.csc_array:
        return self._by_level(self.leading, np.ones((self.columns.n, 1)), self.w)

    @cached_property
    def _column_sums(self) -> sparse.csc_array:
        return self._by_level(self.leading, self.leading.x.T, self.w)

    @cached_property
    def _dense_sums(self) -> sparse.csc_array:
        return self._by_level(self.leading, self.design, self.w)

    @cached_property
    def _effect_sums(self) -> sparse.csc_array:
        parts = [
            self._by_level(factor, self.design, self.w * x, levels_first=True)
            for factor, _ in self.others
            for x in factor.x
        ]
        return sparse.vstack(parts, format="csc")

    @staticmethod
    def _by_level(
        factor: GroupingFactor,
        matrix: Floats | sparse.csr_array,
        w: Floats,
        levels_first: bool = False,
    ) -> sparse.csc_array:
        """The operator that sums a vector times each column of `matrix`, level by level."""
        rows = sparse.csr_array(matrix)
        n, width = rows.shape
        row = np.repeat(np.arange(n), np.diff(rows.indptr))
        level, column = factor.codes[row].astype(np.intp), rows.indices.astype(np.intp)
        place = level * width + column if levels_first else column * factor.count + level
        return sparse.csc_array((rows.data * w[row], place, rows.indptr), (width * factor.count, n))


def _applied(operator: sparse.sparray | Floats, values: Floats, shape: tuple[int, ...]) -> Floats:
    return (operator @ values.reshape(len(values), -1)).reshape(*shape, *values.shape[1:])
