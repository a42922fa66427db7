"""The jackknife's sums when clusters are deleted, or the units come from a survey's design."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.intervals.linearised import CARRIED, SINGULAR, Linearised, Traces, Units

_JITTER = 1e-12
"""Added to I - H_gg, so that a singular one has a huge inverse instead of stopping the batch."""
_ENTRIES = 2**22
"""Targets are taken a few at a time, to hold arrays over units and coefficients to this size."""


@dataclass(frozen=True, eq=False)
class _Block:
    """Units of about one size, each padded with rows of zeros to the largest, m."""

    units: Ints
    rows: Ints
    """(units, m)."""
    real: Floats
    """(units, m): 0 for padding, else 1."""


@dataclass(frozen=True, eq=False)
class _Hat:
    """A block's part of the hat matrix, for a batch of fits."""

    z: Floats
    """(batch, units, m, p): H_gg is z z'."""
    inverse: Floats
    """The pseudo-inverse of I - z z' or of I - z' z, whichever is smaller."""
    null: Floats | None
    """The projection on its singular directions, if any unit has some."""

    @classmethod
    def of(cls, z: Floats) -> Self:
        m, p = z.shape[-2:]
        slack = (1 + _JITTER) * np.eye(min(m, p)) - (z @ z.mT if m <= p else z.mT @ z)
        inverse = 1 / slack if min(m, p) == 1 else np.linalg.inv(slack)
        suspect = ~(np.abs(np.trace(inverse, axis1=2, axis2=3)) < 1 / SINGULAR)
        if not suspect.any():
            return cls(z, inverse, None)
        values, vectors = np.linalg.eigh(slack[suspect])
        kept, null = values[:, None] > SINGULAR, np.zeros_like(inverse)
        inverse[suspect] = np.where(kept, vectors / values[:, None], 0) @ vectors.mT
        null[suspect] = (vectors * ~kept) @ vectors.mT
        return cls(z, inverse, null)

    def _within(self, targets: Floats) -> Floats:
        small = self.z.shape[-2] <= self.z.shape[-1]
        return self.z @ targets[:, None] if small else targets[:, None]

    def carried(self, targets: Floats) -> Mask:
        """Whether one of these units alone determines some part of each target."""
        if self.null is None:
            return np.zeros(1, bool)
        alone = np.square(self.null @ self._within(targets)).sum(axis=2).max(axis=1)
        return alone > CARRIED * np.square(targets).sum(axis=1)

    def inflated(self, targets: Floats) -> Floats:
        """(I - H_gg)^+ a_g, as (batch, units, m, q), for whitened `targets` (batch, p, q)."""
        solved = self.inverse @ self._within(targets)
        return solved if self.z.shape[-2] <= self.z.shape[-1] else self.z @ solved


class Deletions:
    """Deletes each unit in turn, from any batch of fits on the same rows."""

    def __init__(self, units: Units, n: int, p: int) -> None:
        codes = units.codes(n)
        sizes, order = np.bincount(codes), np.argsort(codes, kind="stable")
        starts = np.cumsum(sizes) - sizes
        kinds = np.ceil(np.log2(np.maximum(sizes, 1)))
        self.blocks = []
        for kind in np.unique(kinds):
            some = np.flatnonzero(kinds == kind)
            places = np.arange(sizes[some].max())
            real = places < sizes[some, None]
            self.blocks.append(
                _Block(some, order[(starts[some, None] + places) * real], 1.0 * real)
            )
        self.order = np.concatenate([block.units for block in self.blocks])
        self.strata = None if units.strata is None else units.strata[order[starts]][self.order]
        self.codes, self.sampling = codes, units.sampling
        self.width = max(_ENTRIES // (len(sizes) * p), 1)

    def __call__(self, fit: Linearised, adjust: bool) -> tuple[Floats, Traces | None]:
        """The jackknife's variance, NaN for a target that one unit carries, and its traces."""
        copies = np.ones((1, len(self.order))) if fit.copies is None else fit.copies
        scale = np.sqrt(fit.weight * (copies > 0)[:, self.codes])
        z = (fit.t.mT @ fit.root) * np.where(np.isfinite(scale), scale, 0)[..., None]
        hats = [_Hat.of(z[:, block.rows] * block.real[..., None]) for block in self.blocks]
        residual = np.where(scale > 0, fit.score / scale, 0)
        noise = None
        if self.sampling is not None:  # a weighted score varies more than its information says
            excess = copies[:, self.codes] * (self.sampling - 1)
            noise = np.eye(z.shape[-1]) + (z.mT * excess[:, None]) @ z
        strata = _Strata(self.strata, copies[:, self.order])
        gradient = (fit.gradient @ fit.root).mT
        targets = gradient if fit.direction is None else np.linalg.solve(fit.root, fit.response.mT)
        guarded = (fit.guarded @ fit.root).mT
        further, parts = fit.further(), []
        for start in range(0, targets.shape[-1], self.width):
            some = slice(start, start + self.width)
            inflated = [hat.inflated(targets[..., some]) for hat in hats]
            changes = []
            for block, each in zip(self.blocks, inflated, strict=True):
                changes.append(np.vecmat(residual[:, block.rows], each))
                if further is not None:
                    changes[-1] += np.vecdot(further[:, some, block.rows], block.real).mT
            variance = strata.total(strata.centred(np.concatenate(changes, axis=1)) ** 2)
            for hat in hats:
                variance = np.where(hat.carried(guarded[..., some]), np.nan, variance)
            traces = (
                self._traces(hats, inflated, targets[..., some], noise, strata) if adjust else ()
            )
            parts.append((variance, *traces))
        variance, *joined = (np.concatenate(each, axis=1) for each in zip(*parts, strict=True))
        return variance, Traces(*joined) if adjust else None

    def _traces(
        self,
        hats: list[_Hat],
        inflated: list[Floats],
        targets: Floats,
        noise: Floats | None,
        strata: "_Strata",
    ) -> Traces:
        """Before strata are centred, M = diag(own) - u v' - v u', with a row of each per unit."""

        def by_unit(left: list[Floats], right: list[Floats]) -> Floats:
            products = [a.mT @ b for a, b in zip(left, right, strict=True)]
            return np.concatenate(products, axis=1)

        z, weighted = [hat.z for hat in hats], inflated
        v = by_unit(inflated, z)
        if noise is None or self.sampling is None:
            variance, u = np.square(targets).sum(axis=1), None
        else:
            pairs = zip(self.blocks, inflated, strict=True)
            weighted = [each * self.sampling[block.rows, None] for block, each in pairs]
            variance = (noise @ targets * targets).sum(axis=1)
            u = strata.centred(by_unit(weighted, z) - v @ noise[:, None] / 2)
        v = strata.centred(v)
        squares = [np.vecdot(a.mT, b.mT) for a, b in zip(inflated, weighted, strict=True)]
        own = np.concatenate(squares, axis=1) * strata.stretch[..., None] ** 2
        shared = np.vecdot(v, v) if u is None else 2 * np.vecdot(u, v)
        share = strata.share[..., None]
        first = strata.total(own * (1 - share) - shared)
        second = strata.total(own * (own * (1 - 2 * share) + share * strata.mean(own) - 2 * shared))
        root = np.sqrt(strata.copies)[..., None, None]
        v = (v * root).swapaxes(1, 2)
        if u is None:
            gram = v.mT @ v if v.shape[-2] > v.shape[-1] else v @ v.mT
            return Traces(variance, first, second + np.square(gram).sum(axis=(2, 3)))
        u = (u * root).swapaxes(1, 2)
        cross = u.mT @ v
        pairs_sum = (cross * cross.mT + (u.mT @ u) * (v.mT @ v)).sum(axis=(2, 3))
        return Traces(variance, first, second + 2 * pairs_sum)


class _Strata:
    """Sums over units, which lie along the second axis, and their centring within strata.

    A stratum of one unit has no spread of its own. That unit is not centred, which errs wide.
    """

    def __init__(self, codes: Ints | None, copies: Floats) -> None:
        self.codes, self.copies = codes, copies
        self.share = np.zeros((1, 1))
        """One over the number of units in each unit's stratum, or 0 where none is centred."""
        if codes is not None:
            self._members = sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
            count = self._sum(np.ones_like(copies))
            self.share = np.where(count > 1, 1 / np.maximum(count, 1), 0)
        self.stretch = 1 / np.sqrt(1 - self.share)

    def total(self, values: Floats) -> Floats:
        return np.vecmat(self.copies, values)

    def mean(self, values: Floats) -> Floats:
        if self.codes is None:
            return np.zeros(1)
        return self._sum(values) * _trailing(self.share, values)

    def centred(self, values: Floats) -> Floats:
        """Less their stratum's mean, and stretched to make up for the spread which that costs."""
        if self.codes is None:
            return values
        return (values - self.mean(values)) * _trailing(self.stretch, values)

    def _sum(self, values: Floats) -> Floats:
        counted = (values * _trailing(self.copies, values)).swapaxes(0, 1)
        sums = self._members @ counted.reshape(len(counted), -1)
        return sums[self.codes].reshape(counted.shape).swapaxes(0, 1)


def _trailing(by_unit: Floats, like: Floats) -> Floats:
    return by_unit.reshape(by_unit.shape + (1,) * (like.ndim - 2))
