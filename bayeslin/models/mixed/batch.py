"""A batch of grouped data sets that share a structure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bayeslin.arrays import Floats, Ints
from bayeslin.families import Family
from bayeslin.models.mixed.linear import LinearLikelihood
from bayeslin.models.mixed.quadrature import Block, Tangent
from bayeslin.models.mixed.structure import Cases, Structure, of_members
from bayeslin.models.regression.columns import Columns
from bayeslin.models.regression.sample import Sample


@dataclass(frozen=True, eq=False)
class Batch:
    """Members run along the last axis, whose length is one where they share the values."""

    structure: Structure
    family: Family
    size: int
    y: Floats
    partitions: tuple[Ints, ...]
    """Each row's unit, in each of the coarsest ways that groups or clusters divide the rows. There
    is one, whose units are independent, unless factors are crossed."""
    repeats: Floats | None = None
    """(unit, member): how often a resample drew each."""

    @classmethod
    def of(
        cls, structure: Structure, family: Family, partitions: tuple[Ints, ...], sample: Sample
    ) -> Iterator[tuple[Ints, Self]]:
        """With one factor, a group drawn twice counts twice. With several, each resample is spelt
        out, since the copies of an outer group need effects of their own."""
        repeats = None if sample.repeats is None else np.ascontiguousarray(sample.repeats.T)
        y = np.ascontiguousarray(sample.y.T)
        whole = cls(structure, family, sample.size, y, partitions, repeats)
        if repeats is None or not structure.effects:
            yield sample.members, whole
        else:
            yield from ((np.array([each]), whole.alone(each)) for each in range(sample.size))

    def alone(self, member: int) -> Self:
        """One member, with each copy of a unit on rows of its own."""
        y = of_members(self.y, np.array([member]))
        if self.repeats is None:
            return replace(self, size=1, y=y)
        (units,) = self.partitions
        rows, copies = spelt_out(self.repeats[units, member])
        structure, units = _on_rows(self.structure, rows, copies), relabelled(units[rows], copies)
        return type(self)(structure, self.family, 1, y[rows], (units,))

    @property
    def members(self) -> Ints:
        return np.arange(self.size)

    @cached_property
    def counts(self) -> Floats | None:
        """(leading group, member): how often each counts."""
        if self.repeats is None:
            return None
        return self.repeats[holders(self.structure.leading.codes, self.partitions[0])]

    @cached_property
    def information(self) -> Floats:
        """(parameter, member): a group's average information about the effect in each one's row."""
        structure, grouped = self.structure, self.structure.grouped
        w = structure.w[:, None]
        if self.counts is not None:
            w = w * self.counts[structure.leading.codes]
        per_group = np.vstack([each.x**2 @ w / each.count for each in grouped.factors])
        if not self.family.least_squares:
            total = w.sum(axis=0)
            level = self.family.first_predictor((w * self.y).sum(axis=0) / total, total)
            shapes = np.array([each.prior[0] if each.prior else 0 for each in self.family.free])
            per_group = per_group * self.family.expected_information(level, shapes)
        return per_group[grouped.rows] * np.ones(self.size)

    @cached_property
    def linear(self) -> LinearLikelihood:
        """Of a Gaussian response."""
        return LinearLikelihood(self.structure, self.y, self.counts, self.family.known.get("scale"))

    def sigma(self, s: Floats) -> Floats:
        """The unit of the effects' sds, given (scale, ...) log scales."""
        if not self.family.least_squares:
            return np.ones(s.shape[1:])
        return np.exp(s[0]) if len(s) else np.full(s.shape[1:], self.family.known["scale"])

    def block(self, cases: Cases, dense: Floats) -> Block:
        """For any family, at a dense vector whose effects are standard over sigma."""
        sigma, r = self.sigma(cases.s), self.structure.effects
        cases = cases._replace(entries=cases.entries * sigma)
        dense = np.vstack([dense[:r] / sigma, dense[r:]])
        return Block.of(self.structure, self.family, self.y, self.counts, cases, dense)

    def tangent(self, block: Block) -> tuple[Tangent, Floats]:
        """About the leading groups' modes in a block of one data set, and the predictor there."""
        rough = block.tangent(self.family.first_predictor(self.y, self.structure.w[:, None]))
        eta = block.predictor(block.modes(rough, 0.1)[0])
        return block.tangent(eta), eta


def holders(inner: Ints, outer: Ints) -> Ints | None:
    """For each level of the rows' `inner` codes, the outer level that holds it, if all have one."""
    holder = np.zeros(inner.max() + 1, np.intp)
    holder[inner] = outer
    return holder if (holder[inner] == outer).all() else None


def coarsest(partitions: Sequence[Ints]) -> tuple[Ints, ...]:
    """Those that lie within no other. Of two that are the same, the first."""
    kept: list[Ints] = []
    for codes in sorted(partitions, key=np.max):
        if all(holders(codes, outer) is None for outer in kept):
            kept.append(codes)
    return tuple(kept)


def spelt_out(counts: Floats) -> tuple[Ints, Ints]:
    """Each row as often as it counts, and which copy that is."""
    whole = counts.astype(np.intp)
    rows = np.repeat(np.arange(len(whole)), whole)
    return rows, np.arange(len(rows)) - (np.cumsum(whole) - whole)[rows]


def relabelled(codes: Ints, copies: Ints) -> Ints:
    """So that each copy of a group is a group of its own."""
    return np.unique(codes * (copies.max() + 1) + copies, return_inverse=True)[1]


def _on_rows(structure: Structure, rows: Ints, copies: Ints) -> Structure:
    factors = []
    for factor in structure.grouped.factors:
        codes = relabelled(factor.codes[rows], copies)
        levels = tuple(range(codes.max() + 1))
        factors.append(replace(factor, levels=levels, codes=codes, x=factor.x[:, rows]))
    grouped = replace(structure.grouped, factors=tuple(factors))
    columns = Columns(structure.columns.t[:, rows])
    return Structure(grouped, columns, structure.w[rows], structure.offset[rows], rows)
