"""The adjusted jackknife of a fit whose effects are estimated again whenever a unit is left out.

An effect that lies inside one cluster leaves with it, and needs nothing. The others add to each
unit's leverage. While they are few they become columns, which is exact. Otherwise let K be the
inverse of I less their part of a unit's hat matrix. Multiplying the unit's columns and residuals
by the root of K gives the same error and the same tr M, by Woodbury's identity. K is exact for one
factor, and is otherwise taken a factor at a time.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.families.records import take
from bayeslin.inference.interfaces import Jackknife
from bayeslin.inference.newton import invertible
from bayeslin.intervals.jackknife import jackknife
from bayeslin.intervals.linearised import CARRIED, SINGULAR, Linearised, Units
from bayeslin.models.regression.pooled import pooled_widening
from bayeslin.terms.absorbed import DENSE_LEVELS, Factor, Factors, reciprocal

_DENSE_WORK, _FEW_CLUSTERS, _WORK_FOR_FEW = 3e7, 100, 1e9
"""Rows times squared columns, up to which the effects become columns. With few clusters each has
a large leverage, so more is spent."""
_DENSE_ENTRIES, _LEVERAGE_WORK = 2**23, 2e7
_ENTRIES = 2**20
_SUSPECT, _SUSPECTS = 0.7, 8
"""Up to so many units with a leverage above this are really left out, to see what they carry."""


@dataclass(frozen=True, eq=False)
class WeightedRows:
    """A batch of fits as weighted least squares. A row's figures are those of all its copies."""

    t: Floats
    """(p, n)."""
    weight: Floats
    score: Floats
    ridge: Floats
    gradient: Floats
    covariance: Floats | None = None
    """Of the coefficients, if the weights give their information only roughly."""

    def take(self, members: Ints) -> "WeightedRows":
        names = ("weight", "score", "gradient", "covariance")
        parts = {name: getattr(self, name) for name in names}
        return replace(self, **{k: take(v, members) for k, v in parts.items() if v is not None})


@dataclass(frozen=True, eq=False)
class Omission:
    """What is left out, one at a time: clusters or, without any, each copy of each row."""

    factors: Factors
    clusters: Ints | None
    copies: Floats

    @cached_property
    def nested(self) -> list[Factor]:
        codes = self.clusters
        return [
            each for each in self.factors.members if codes is not None and each.nested_in(codes)
        ]

    @cached_property
    def crossed(self) -> list[Factor]:
        return [each for each in self.factors.members if each not in self.nested]

    @cached_property
    def units(self) -> Factor:
        codes = np.arange(len(self.copies)) if self.clusters is None else self.clusters
        return Factor(codes, int(codes.max()) + 1)

    def __call__(self, rows: WeightedRows, adjust: bool = True) -> Jackknife:
        dense, pieces = self._pieces(rows)
        route = self._with_dummies if dense else self._with_leverages
        parts = [vars(route(some, adjust)).values() for some in pieces]
        return Jackknife(*map(np.concatenate, zip(*parts, strict=True)))

    def pooled(self, rows: WeightedRows, each: Floats, level: float) -> Floats:
        """The least widening that the dispersion of all the clusters calls for."""
        dense, pieces = self._pieces(rows)
        fits = map(self._dummied if dense else self._linearised, pieces)
        return np.concatenate([pooled_widening(fit, each, self.clusters, level) for fit in fits])

    def _pieces(self, rows: WeightedRows) -> tuple[bool, Iterator[WeightedRows]]:
        """Whether the effects can become columns, and the members a few at a time."""
        (p, n), batch = rows.t.shape, len(rows.score)
        width = p + sum(each.size for each in self.crossed)
        few = self.clusters is not None and self.units.size <= _FEW_CLUSTERS
        dense = n * width**2 <= (_WORK_FOR_FEW if few else _DENSE_WORK)
        dense = not self.crossed or (dense and n * width <= _DENSE_ENTRIES)
        count = batch if len(rows.weight) == 1 else max(_ENTRIES // (n * width), 1) if dense else 1
        starts = range(0, batch, count)
        return dense, (rows.take(np.arange(i, min(i + count, batch))) for i in starts)

    def _linearised(self, rows: WeightedRows) -> Linearised:
        x = self.factors.within(rows.t, rows.weight[:, None])
        covariance = np.linalg.inv(
            invertible((x * rows.weight[:, None]) @ x.mT + np.diag(rows.ridge))
        )
        direction = None if rows.covariance is None else rows.gradient @ rows.covariance
        each = 1 if self.clusters is not None else reciprocal(self.copies)
        copies = None if self.clusters is not None else self.copies[None]
        arrays = x, rows.weight * each, rows.score * each, covariance, rows.gradient
        return Linearised(*arrays, copies, direction)

    def _with_dummies(self, rows: WeightedRows, adjust: bool) -> Jackknife:
        return jackknife(self._dummied(rows), Units(self.clusters), adjust)

    def _dummied(self, rows: WeightedRows) -> Linearised:
        fit, w = self._linearised(rows), rows.weight[:, None]
        if self.crossed:
            dummies = np.vstack([each.indicator.toarray() for each in self.crossed])
            dummies = dummies * np.sqrt(reciprocal(np.vecdot(dummies, w)))[..., None]
            if self.nested:
                dummies = Factors.of(self.nested).within(dummies, w)
            values, vectors = np.linalg.eigh(np.nan_to_num((dummies * w) @ dummies.mT))
            vectors *= np.sqrt(reciprocal(values * (values > SINGULAR)))[:, None]
            p, more = len(rows.t), values.shape[1]
            covariance = np.tile(np.eye(p + more), (len(w), 1, 1))
            covariance[:, :p, :p] = fit.covariance
            padding = ((0, 0), (0, 0), (0, more))
            fit = replace(
                fit,
                t=np.concatenate([fit.t, vectors.mT @ dummies], axis=1),
                covariance=covariance,
                gradient=np.pad(fit.gradient, padding),
                direction=None if fit.direction is None else np.pad(fit.direction, padding),
            )
        return fit

    def _with_leverages(self, rows: WeightedRows, adjust: bool) -> Jackknife:
        """For members that share their weights."""
        fit, w = self._linearised(rows), rows.weight[0]
        x, residual = self._inflated([fit.t[0], rows.score * reciprocal(w)], w)
        inflated = replace(fit, t=x[None], score=residual * fit.weight)
        found = jackknife(inflated, Units(self.units.codes), adjust)
        before, after = (w * (fit.covariance[0] @ t * t).sum(axis=0) for t in (fit.t[0], x))
        # Shared effects tie the units' terms together. For rows, this bounds what that costs.
        df = np.maximum(found.df * before.sum() / after.sum(), 1)
        carried = self._carried(fit, w, self.units.total(after))
        return Jackknife(*(np.where(carried, np.nan, v) for v in (found.se, found.adjusted, df)))

    def _inflated(self, arrays: Sequence[Floats], w: Floats) -> Sequence[Floats]:
        """Each unit's part of them, times the root of K."""
        if self.clusters is None:
            scale = _root(self._row_slack(w))
            return [each * scale for each in arrays]
        for cells, share in self._cell_shares(w):
            growth = _root(1 - share) - 1
            arrays = [each + cells.by_row(growth * cells.mean(each, w)) for each in arrays]
        return arrays

    def _row_slack(self, w: Floats) -> Floats:
        """One less the leverage that the effects give one copy of each row."""
        factors, own = self.factors, w * reciprocal(self.copies)
        levels = factors.other_levels
        if levels <= DENSE_LEVELS and levels * max(len(w), levels**2 / 50) <= _LEVERAGE_WORK:
            return 1 - own * sum(factors.variances(w, [each.codes for each in factors.members]))
        first = factors.first
        slack = 1 - own * first.by_row(reciprocal(first.total(w)))
        for factor in factors.others:
            free = _unexplained(factor, first, w)
            share = free * reciprocal(self.copies) * factor.by_row(reciprocal(factor.total(free)))
            slack = slack * (1 - share)
        return slack

    def _cell_shares(self, w: Floats) -> Iterator[tuple[Factor, Floats]]:
        """For each factor, its levels within clusters, and their shares of what the rows say."""
        larger = self.nested[0] if self.nested else None
        for factor in self.crossed:
            cells, free = self.units.crossed(factor), w
            if larger:
                same = larger.size == self.units.size and larger in self.nested
                free = _unexplained(factor, larger, w, cells if same else None)
            yield cells, cells.total(free * factor.by_row(reciprocal(factor.total(free))))
            larger = larger or factor

    def _carried(self, fit: Linearised, w: Floats, leverage: Floats) -> Mask:
        """Which targets lose some direction altogether when one unit is left out."""
        carried, gradient = np.zeros(fit.gradient.shape[:2], bool), fit.gradient @ fit.root
        suspects = np.flatnonzero(leverage > _SUSPECT)
        for unit in suspects[np.argsort(-leverage[suspects])[:_SUSPECTS]]:
            gone = fit.weight[0] * (self.units.codes == unit)
            x = self.factors.within(fit.root[0].T @ fit.t[0], w - gone)
            whole = (fit.root[0].T @ fit.t[0] * w) @ fit.t[0].T @ fit.root[0]
            values, vectors = np.linalg.eigh(np.eye(len(x)) - whole + (x * (w - gone)) @ x.T)
            lost = np.square(gradient @ vectors[:, values < SINGULAR]).sum(axis=-1)
            carried |= lost > CARRIED * np.square(gradient).sum(axis=-1)
        return carried


def _unexplained(factor: Factor, larger: Factor, w: Floats, pairs: Factor | None = None) -> Floats:
    """What each row says about its level of `factor`, once `larger` has taken its means."""
    pairs = pairs or larger.crossed(factor)
    return w * (1 - pairs.by_row(pairs.total(w)) * larger.by_row(reciprocal(larger.total(w))))


def _root(slack: Floats) -> Floats:
    """One over the root, and zero where a unit has an effect to itself."""
    return np.sqrt(reciprocal(slack * (slack > SINGULAR)))
