"""The model's mean, averaged over rows that are held fixed, as a function of its parameters."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import softmax

from bayeslin.algebra.sums import forms
from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.families.links import Identity, Inverse, Link, Log, Logit, Probit
from bayeslin.targets.base import Curves
from bayeslin.terms.grouped import Grouped, averaged

_CACHED, _ROW_BLOCK = 2**15, 2048
"""Predictors worked on at a time, and the most rows among them."""
_NUDGE = 1e-5
"""For central differences in the parameters of the groups' covariance, which have no units."""
_WIDEST = 50.0
"""A cap on an sd, far beyond any that the groups' prior allows, which bounds the nodes."""
_GRAPH_NODES = 100
"""A graph's quadrature cannot adapt. This many nodes give four digits up to an sd of 5."""


class RandomEffects(NamedTuple):
    """A mixed model's random effects, and where in theta their parameters begin."""

    grouped: Grouped
    start: int

    def covariance(self, theta: Floats) -> Floats:
        """Of one row's effects on the working columns, flattened along a last axis."""
        phi = np.moveaxis(theta[..., self.start + np.arange(self.grouped.size)], -1, 0)
        root = np.moveaxis(self.grouped.root(self.grouped.entries(phi)), (0, 1), (-2, -1))
        return (root @ root.mT).reshape(*theta.shape[:-1], len(self.grouped.columns) ** 2)


@dataclass(frozen=True, eq=False)
class Average:
    """The sum over rows of `weights` times the mean, and over the groups' distribution if any."""

    link: Link
    x: Floats
    """(rows, columns): every column of the model, in the data's units."""
    offset: Floats
    weights: Floats
    z: Mapping[str, Floats]
    """Each smooth's variable, by its label."""
    grouped: Floats
    """(rows, k): the working columns that have random effects."""
    groups: RandomEffects | None

    def __getstate__(self) -> dict[str, Any]:
        """Workers rebuild the caches faster than they would receive them."""
        return {name: vars(self)[name] for name in self.__dataclass_fields__}

    def take(self, rows: Ints | Mask) -> Self:
        """Over those rows alone."""
        weights, z = self.weights[rows], {label: each[rows] for label, each in self.z.items()}
        parts = {name: getattr(self, name)[rows] for name in ("x", "offset", "grouped")}
        return replace(self, weights=weights / weights.sum(), z=z, **parts)

    def merged(self) -> Self:
        """With equal rows as one, so that a table of counts costs only its distinct rows."""
        columns = np.column_stack([self.x, self.offset, self.grouped, *self.z.values()])
        # Rows that differ have different random projections, and these sort quickly.
        mixture = np.random.default_rng(0).uniform(1, 2, columns.shape[1])
        keys = columns @ (mixture / (np.abs(columns).max(axis=0) + 1e-300))
        _, first, which = np.unique(keys, return_index=True, return_inverse=True)
        if (columns[first[which]] != columns).any():
            return self
        return replace(self.take(first), weights=np.bincount(which, self.weights))

    def under(self, curves: Curves) -> Self:
        """With these curves added to the predictor."""
        return replace(self, offset=sum((curves[k](z) for k, z in self.z.items()), self.offset))

    def value(self, theta: Floats) -> Floats:
        if isinstance(self.link, Identity):
            return theta[..., : self.x.shape[1]] @ self.mean_row + self.weights @ self.offset
        return self._summed(theta, lambda eta, variance: self._expected(eta, variance)[0])

    def _summed(self, theta: Floats, mean: Callable[[Floats, Any], Floats]) -> Floats:
        flat = theta.reshape(-1, theta.shape[-1])
        out = np.zeros(len(flat))
        for points, rows, eta, variance in self._blocks(flat):
            out[points] += mean(eta, variance) @ self.weights[rows]
        return out.reshape(theta.shape[:-1])

    def rough_value(self, theta: Floats) -> Floats:
        """In single precision, on orthonormal columns so that no digits cancel."""
        if self.groups and isinstance(self.link, Logit):
            return self._summed(theta, _logistic_normal)
        if self.groups or isinstance(self.link, Identity | Inverse):
            return self.value(theta)
        columns, factor, weights = self._single
        flat = theta.reshape(-1, theta.shape[-1])[:, : self.x.shape[1]]
        flat, out = (
            (flat @ factor[:, :-1].T + factor[:, -1]).astype(np.float32),
            np.zeros(len(flat)),
        )
        for points, rows in self._tiles(len(flat), 2 * _CACHED):
            out[points] += self.link.inverse(flat[points] @ columns[:, rows]) @ weights[rows]
        return out.reshape(theta.shape[:-1])

    def with_gradient(self, theta: Floats) -> tuple[Floats, Floats]:
        flat, p = theta.reshape(-1, theta.shape[-1]), self.x.shape[1]
        value, gradient = np.zeros(len(flat)), np.zeros(flat.shape)
        if isinstance(self.link, Identity):
            gradient[:, :p] = self.mean_row
            return self.value(theta), gradient.reshape(theta.shape)
        by_covariance = np.zeros((len(flat), self._products.shape[1]))
        for points, rows, eta, variance in self._blocks(flat):
            mean, slope, *bend = self._expected(eta, variance, derivatives=True)
            weights = self.weights[rows]
            value[points] += mean @ weights
            gradient[points, :p] += (slope * weights) @ self.x[rows]
            if bend:  # a Gaussian average changes with the variance as half its second derivative
                by_covariance[points] += (bend[0] * weights / 2) @ self._products[rows]
        if self.groups:
            steps = _NUDGE * np.eye(flat.shape[1])[p:]
            up, down = (self.groups.covariance(flat[:, None] + side * steps) for side in (1, -1))
            gradient[:, p:] = np.matvec(up - down, by_covariance) / (2 * _NUDGE)
        return value.reshape(theta.shape[:-1]), gradient.reshape(theta.shape)

    def bend(self, theta: Floats, axes: Floats) -> Floats:
        """As `Target.bend`, for an average without groups."""
        out, axes = np.zeros(len(theta)), axes[..., : self.x.shape[1]]
        if isinstance(self.link, Identity):
            return out
        # On orthonormal columns, no digits cancel in a row's variance.
        basis, factor, _ = self._single
        axes = axes @ factor[:, :-1].T
        covariance = axes.mT @ axes
        for points, rows, eta, _ in self._blocks(theta):
            second = self.link.slope(eta) * self.link.curvature(eta)
            out[points] += (second * forms(basis[:, rows], covariance[points])) @ self.weights[rows]
        return out

    def symbolic(self, theta: Any, pt: Any) -> Any:
        eta = pt.dot(self.x, theta[: self.x.shape[1]]) + self.offset
        if not self.groups or isinstance(self.link, Identity):
            return pt.dot(self.link.symbolic(eta, pt), self.weights)
        grouped, start = self.groups
        root = pt.zeros((len(grouped.columns),) * 2)[
            tuple(map(list, zip(*grouped.pairs, strict=True)))
        ]
        root = pt.set_subtensor(root, grouped.entries(theta[start:], pt))
        variance = (pt.dot(self.grouped, root) ** 2).sum(axis=1)
        if isinstance(self.link, Log):
            return pt.dot(pt.exp(eta + variance / 2), self.weights)
        nodes, chances = np.polynomial.hermite_e.hermegauss(_GRAPH_NODES)
        means = self.link.symbolic(eta + pt.sqrt(variance) * nodes[:, None], pt)
        return pt.dot(pt.dot(chances / chances.sum(), means), self.weights)

    @cached_property
    def mean_row(self) -> Floats:
        return self.weights @ self.x

    @cached_property
    def _single(self) -> tuple[Floats, Floats, Floats]:
        basis, factor = np.linalg.qr(np.column_stack([self.x, self.offset]))
        return np.ascontiguousarray(basis.T, np.float32), factor, self.weights.astype(np.float32)

    @cached_property
    def _transposed(self) -> Floats:
        return np.ascontiguousarray(self.x.T)

    @cached_property
    def _products(self) -> Floats:
        """Times the flattened covariance, each row's variance."""
        return (self.grouped[:, :, None] * self.grouped[:, None]).reshape(len(self.x), -1)

    def _tiles(self, count: int, size: int = _CACHED) -> Iterator[tuple[slice, slice]]:
        """Some of `count` points, and some rows."""
        step = size // min(len(self.x), _ROW_BLOCK)
        for first in range(0, len(self.x), _ROW_BLOCK):
            for i in range(0, count, step):
                yield slice(i, i + step), slice(first, first + _ROW_BLOCK)

    def _blocks(self, flat: Floats) -> Iterator[tuple[Ints, slice, Floats, Floats | None]]:
        """Each tile, with its predictors and the variances of its random effects."""
        order, covariance, shifted = np.arange(len(flat)), None, self.offset.any()
        if self.groups:  # a tile's widest variance sets its number of nodes, so like goes with like
            covariance = self.groups.covariance(flat)
            order = np.argsort(covariance @ self._products.mean(axis=0))
        for some, rows in self._tiles(len(flat)):
            points = order[some]
            eta = flat[points, : self.x.shape[1]] @ self._transposed[:, rows]
            if shifted:
                eta += self.offset[rows]
            if covariance is None:
                yield points, rows, eta, None
            else:
                yield points, rows, eta, np.abs(covariance[points] @ self._products[rows].T)

    def _expected(
        self, eta: Floats, variance: Floats | None, derivatives: bool = False
    ) -> list[Floats]:
        """The mean and, if asked, its slope in eta; with random effects, also its curvature."""
        link = self.link
        if variance is None:
            if isinstance(link, Inverse):  # past its pole there is no mean
                eta = np.where(eta > 0, eta, np.nan)
            mean = link.inverse(eta)
            if not derivatives:
                return [mean]
            return [mean, mean * (1 - mean) if isinstance(link, Logit) else link.slope(eta)]
        if isinstance(link, Log):
            return [np.exp(eta + variance / 2)] * 3
        if isinstance(link, Probit) and not derivatives:
            return [link.inverse(eta / np.sqrt(1 + variance))]
        parts = (link.inverse, link.slope, lambda at: link.slope(at) * link.curvature(at))
        return [averaged(each, eta, variance) for each in parts[: 3 if derivatives else 1]]


def _logistic_normal(eta: Floats, variance: Floats) -> Floats:
    """`averaged` for the logit, to about five digits: with fewer nodes, and in single precision.

    The trapezoid rule errs by about exp(-2 pi^2 / (step * sd)), from the link's nearest pole.
    """
    sd = np.minimum(np.sqrt(variance), _WIDEST).astype(np.float32)
    widest = float(np.fmax.reduce(sd, axis=None, initial=0))
    step = 1 / np.hypot(0.8, 0.6 * widest)
    half = int((4.5 + min(widest, 1)) / step) + 1
    nodes = step * np.arange(-half, half + 1)
    eta, total = -eta.astype(np.float32), np.zeros(eta.shape, np.float32)
    for node, weight in zip(nodes.tolist(), softmax(-(nodes**2) / 2).tolist(), strict=True):
        terms = np.exp(eta - node * sd)
        terms += 1
        total += np.divide(weight, terms, out=terms)
    return total
