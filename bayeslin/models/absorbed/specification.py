"""A regression's specification, restated within the groups so that its engines serve unchanged.

For a Gaussian response, integrating out r effects leaves the likelihood of the residuals from
their fit, with n - r rows' worth of information about the noise. Giving each row the weight
(n - r) / n, and stretching it by the root of the reverse, makes that an ordinary regression's.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.linalg import solve_triangular

from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.data import Design
from bayeslin.data.rank import triangular_factor
from bayeslin.families import Family
from bayeslin.models.absorbed.counts import ProfiledCounts
from bayeslin.models.absorbed.density import ProfiledDensity, WithinColumns, likelihood_of
from bayeslin.models.absorbed.groups import factors_of, finite_rows
from bayeslin.models.absorbed.likelihood import Likelihood
from bayeslin.models.absorbed.merging import Merger
from bayeslin.models.absorbed.sets import Sets
from bayeslin.models.regression.density import Density
from bayeslin.models.regression.penalty import Penalty
from bayeslin.models.regression.sample import Sample
from bayeslin.models.regression.space import ColumnSpace, Spaces
from bayeslin.models.regression.specification import Specification
from bayeslin.terms.absorbed import Factors, reciprocal
from bayeslin.terms.matrix import ModelMatrix

MANY_LEVELS, _SMALL_SET = 10, 10
"""With fewer levels, leaving each out costs much width. Sets this small are left out anyway."""
_ENTRIES = 2**21
"""Columns are taken out of the effects a few at a time, to hold temporaries to this size."""


@dataclass(frozen=True, eq=False)
class WithinSample(Sample):
    """Its frequencies add up to the rows less the effects, whatever its weights."""

    unit: float = 1.0

    @property
    def each(self) -> Floats:
        return super().each * self.unit


@dataclass(frozen=True, eq=False)
class Absorption:
    """What the effects take from one data set."""

    family: Family
    factors: Factors
    plain: Sample
    """The data set as it was given."""
    live: Mask
    rank: int

    @classmethod
    def of(cls, design: Design, family: Family) -> Self:
        factors, plain = Factors.of(factors_of(design)), Sample.of(design)
        live = finite_rows(family, factors, plain.y[0], plain.w[0])
        return cls(family, factors, plain, live, factors.rank(live))

    @cached_property
    def frequency(self) -> Floats:
        return self.plain.frequency[0] * self.live

    @cached_property
    def w(self) -> Floats:
        return self.plain.w[0] * self.live

    @cached_property
    def kept(self) -> float:
        """The share of the rows' degrees of freedom that the effects leave."""
        lost: float = self.rank
        if self.family.binary:  # a residual of one trial keeps its whole variance
            sets = self.factors.first
            lost = float(sets.total(self.w - self.frequency) @ reciprocal(sets.total(self.w) - 1))
        return 1 - lost / max(float(self.frequency.sum()), 1.0)

    @property
    def stretch(self) -> float:
        return self.kept**-0.5 if self.family.least_squares and self.kept > 0 else 1.0

    @cached_property
    def kind(self) -> type[Likelihood]:
        return likelihood_of(self.family.binary, self.factors, self.plain.y[0], self.w)

    def within(self, t: Floats) -> Floats:
        """Of columns, one per row of `t`. They are zero in the rows that are not live."""
        out, count = np.empty(t.shape), max(_ENTRIES // t.shape[1], 1)
        for some in (slice(i, i + count) for i in range(0, len(t), count)):
            out[some] = self.factors.within(np.ascontiguousarray(t[some]), self.w)
        out *= self.live * self.stretch
        return out

    def sample(self, y: Floats, offset: Floats | None) -> WithinSample:
        """A batch of responses on these rows, as the engines take it."""
        frequency = self.frequency[None] * self.kept
        if not self.family.least_squares:
            unit = 1 / self.kept if self.kept > 0 else 0.0
            return WithinSample(len(y), y, frequency, self.plain.trials, unit=unit)
        known = 0 if offset is None else offset
        return WithinSample(len(y), self.within(y - known) + known, frequency)


@dataclass(frozen=True, eq=False)
class WithinMatrix(ModelMatrix):
    """The model's own rows are taken within their groups. New rows stay as they are."""

    absorption: Absorption
    borrowed: Floats | None = None
    """A resample takes its parent's `factor`, so that a column which it loses stays near zero."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in self.__dataclass_fields__}

    @cached_property
    def linear(self) -> Floats:
        """The linear columns, one per row."""
        return self.absorption.within(self.design.x.T)

    @cached_property
    def factor(self) -> Floats:
        if self.borrowed is not None or not self.n_linear:
            return np.empty((0, 0)) if self.borrowed is None else self.borrowed
        return triangular_factor(self.linear.T) / np.sqrt(len(self.design.y))

    @cached_property
    def working(self) -> Floats:
        linear = solve_triangular(self.factor, self.linear, trans="T", check_finite=False)
        terms = zip(self.smooths, self.design.smooths, strict=True)
        curves = [self.absorption.within(smooth.basis(term.values).T) for smooth, term in terms]
        return np.vstack([linear, *curves])

    def user_columns(
        self, index: Ints, x: Floats | None = None, z: tuple[Floats, ...] | None = None
    ) -> Floats:
        if x is not None:
            return super().user_columns(index, x, z)
        split = np.searchsorted(index, self.n_linear)
        return np.vstack([self.linear[index[:split]], self.working[index[split:]]]).T

    def predictor(self, coefficients: Floats) -> Floats:
        """Give or take any effects."""
        offset = 0 if self.design.offset is None else self.design.offset
        return offset + (super().predictor(coefficients) - offset) / self.absorption.stretch


class WithinSpaces(Spaces):
    def __init__(self, matrix: WithinMatrix, base: Floats) -> None:
        super().__init__(matrix, 0)
        self._absorption, self._base = matrix.absorption, base

    def _new(self, index: Ints) -> ColumnSpace:
        space, taken = super()._new(index), self._absorption
        sets = Sets(taken.factors, taken.plain.y, taken.w[None])
        stretch = sets.stretched if taken.family.binary else np.asarray
        t, merger = space.columns.t, None
        if taken.kind is ProfiledCounts and not taken.factors.others:
            merger = Merger.of(taken.factors.first, t, self._base, taken.w)
        return replace(space, columns=WithinColumns(t, taken.factors, stretch, merger))


@dataclass(frozen=True, eq=False)
class WithinSpecification(Specification):
    matrix: WithinMatrix

    @classmethod
    def of(cls, spec: Specification, design: Design, borrowed: Floats | None = None) -> Self:
        """The model that `spec` describes, on these rows."""
        taken = Absorption.of(design, spec.family)
        matrix = WithinMatrix(design, spec.smooths, taken, borrowed)
        sample = taken.sample(taken.plain.y, design.offset)
        return cls(matrix, spec.family, spec.budget, spec.targets, spec.prior, sample)

    @property
    def absorption(self) -> Absorption:
        return self.matrix.absorption

    @property
    def n_obs(self) -> int:
        return int(self.absorption.plain.frequency.sum())

    @cached_property
    def by_levels(self) -> bool:
        """Whether, with no clusters given, the largest factor's levels stand in for them.

        An effect takes out what its rows share, but not a drift, nor a slope of their own.
        """
        taken = self.absorption
        count = np.count_nonzero(taken.factors.first.total(taken.w))
        small = self.family.binary and taken.w.sum() <= _SMALL_SET * count
        return self.design.clusters is None and bool(count >= MANY_LEVELS or small)

    @property
    def units(self) -> Ints | None:
        """What the jackknife leaves out and a resample draws, if not rows."""
        return self.absorption.factors.first.codes if self.by_levels else self.design.clusters

    @cached_property
    def space(self) -> Spaces:
        if self.family.least_squares:
            return Spaces(self.matrix, len(self.family.free))
        return WithinSpaces(self.matrix, self.base)

    @cached_property
    def base(self) -> Floats:
        """The offset, without the part that the effects would take anyway."""
        offset, taken = self.design.offset, self.absorption
        return np.zeros(len(taken.w)) if offset is None else taken.within(offset[None])[0]

    def _density(self, space: ColumnSpace, sample: Sample, penalty: Penalty) -> Density:
        if self.family.least_squares:
            return super()._density(space, sample, penalty)
        taken = self.absorption
        arrays = space.columns, None, sample.y, taken.w[None], penalty
        return ProfiledDensity(self.family, *arrays, taken.kind, taken.factors, self.base)
