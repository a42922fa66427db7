"""The log posterior of Poisson or binary responses, with the effects taken out inside it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np
from scipy.linalg import null_space

from bayeslin.algebra.factors import inverse
from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.families import Derivatives
from bayeslin.families.records import take
from bayeslin.inference.gaussian import cholesky, log_determinant
from bayeslin.inference.newton import invertible
from bayeslin.models.absorbed.counts import ProfiledCounts
from bayeslin.models.absorbed.likelihood import Likelihood, Local
from bayeslin.models.absorbed.merging import Merger
from bayeslin.models.absorbed.sets import Sets
from bayeslin.models.regression.columns import Columns
from bayeslin.models.regression.density import Density
from bayeslin.models.regression.guesses import first_guess
from bayeslin.models.regression.separation import undetermined
from bayeslin.terms.absorbed import Factors

_CERTAIN = 1e-7
"""A row whose fitted mean is this near to a response at the edge of its range informs no more."""
_RANK = 1e-9
"""A direction that moves the other rows by less than this share of all rows moves none of them."""
_FLOOR = 1e-12
"""Where the information is below this, per row, its determinant is rounding error."""
_EDGE = 1e-15
"""A chance is kept this far below one, so that its log odds are finite."""
_BLOCK = 2**18
"""Predictors evaluated at a time: enough to hide the calls' cost, few enough to stay in cache."""


class WithinColumns(Columns):
    """Columns whose products are taken within groups, under the weights of each product."""

    def __init__(
        self,
        t: Floats,
        factors: Factors,
        stretch: Callable[[Floats], Floats],
        merger: Merger | None,
    ) -> None:
        super().__init__(t)
        self._factors, self._stretch, self.merger = factors, stretch, merger

    def gram(self, w: Floats) -> Floats:
        out = np.empty((len(w), self.p, self.p))
        for total, weight in zip(out, self._stretch(w.astype(float)), strict=True):
            x = self._factors.within(self.t, weight)
            total[:] = (x * weight) @ x.T
        return out


class _Compact(NamedTuple):
    """The likelihood on as few rows as will give it, with their columns and offsets."""

    likelihood: Likelihood
    constant: Floats
    t: Floats
    base: Floats


@dataclass(frozen=True, eq=False)
class ProfiledDensity(Density):
    """`predictor` gives the fitted means, effects included. `offset` is None; `base` holds it."""

    kind: type[Likelihood]
    factors: Factors
    base: Floats

    @property
    def allows_rough(self) -> bool:
        return False

    @cached_property
    def likelihood(self) -> Likelihood:
        return self.kind(self.factors, self.y, self.w)

    def index(self, theta: Floats) -> Floats:
        """The predictor, give or take any effects."""
        return theta @ self.columns.t + self.base

    @cached_property
    def _compact(self) -> _Compact:
        if merger := cast(WithinColumns, self.columns).merger:
            return _Compact(
                *merger.merged(cast(ProfiledCounts, self.likelihood)), merger.t, merger.base
            )
        return _Compact(self.likelihood, np.zeros(1), self.columns.t, self.base)

    def local(self, theta: Floats) -> Local:
        likelihood, constant, t, base = self._compact
        found = likelihood.at(theta @ t + base, t)
        return replace(found, value=found.value + constant)

    def predictor(self, theta: Floats) -> Floats:
        mean = self.likelihood.mean(self.index(theta))
        return self.family.link(np.clip(mean, 1e-250, 1 - _EDGE if self.family.binary else None))

    def log(self, theta: Floats) -> Floats:
        likelihood, constant, t, base = self._compact
        value = likelihood.log(theta @ t + base) + constant + self.penalty.log(theta)
        return np.where(np.isfinite(value), value, -np.inf)

    def derivatives(self, theta: Floats, rows: Derivatives | None = None) -> tuple[Floats, Floats]:
        """At theta. They are no sums over rows, so `rows` is of no use."""
        local = self.local(theta)
        self.penalty.add_information(theta, local.information)
        return local.score + self.penalty.score(theta), local.information

    def score(self, theta: Floats) -> Floats:
        residual = self.w * (self.y - self.likelihood.mean(self.index(theta)))
        return residual @ self.columns.t.T + self.penalty.score(theta)

    def evaluate(self, theta: Floats) -> tuple[Floats, Floats, Floats]:
        """With half the log determinant of the information, whose profile is a matched marginal.

        The value, its gradient, and the curvature of the rest.
        """
        local = self.local(theta)
        self.penalty.add_information(theta, local.information)
        information = invertible(local.information)
        root = cholesky(information)
        sound = np.diagonal(root, axis1=1, axis2=2).min(axis=1) ** 2 > _FLOOR
        value = local.value + self.penalty.log(theta) + log_determinant(root)
        score = local.score + self.penalty.score(theta) + local.skew(inverse(information))
        return np.where(sound, value, -np.inf), score, information

    def log_pairs(self, members: Ints, centres: Floats, steps: Floats, float32: Mask) -> Floats:
        return self._mirrored(members, centres, steps, sloped=False)[0]

    def sloped_pairs(
        self, members: Ints, centres: Floats, steps: Floats, float32: Mask
    ) -> tuple[Floats, Floats]:
        return self._mirrored(members, centres, steps, sloped=True)

    def log_grid(self, member: int, bases: Floats, steps: Floats, float32: bool = False) -> Floats:
        each = np.broadcast_to(steps, (len(bases), *steps.shape))
        return self._mirrored(np.full(len(bases), member), bases, each, sloped=False)[0]

    def float32_is_safe(self, theta: Floats, step: Floats) -> Mask:
        return np.zeros(len(theta), bool)

    def _mirrored(
        self, members: Ints, centres: Floats, steps: Floats, sloped: bool
    ) -> tuple[Floats, Floats]:
        """Members go several to a call, since a small problem's cost is mostly the calls'."""
        (batch, pairs, p), (whole, constant, t, base) = steps.shape, self._compact
        both = np.concatenate([steps, -steps], axis=1)
        log, gradient = np.empty((batch, 2 * pairs)), np.empty((batch, 2 * pairs, p * sloped))
        length = max(_BLOCK // len(base), 1)
        depth = max(length // max(2 * pairs, 1), 1)
        for who in (slice(i, i + depth) for i in range(0, batch, depth)):
            likelihood, eta = whole.take(members[who]), centres[who] @ t + base
            for which in (slice(j, j + length) for j in range(0, 2 * pairs, length)):
                found = likelihood.moved(eta, t, both[who, which], sloped)
                log[who, which], gradient[who, which] = found
        log += take(constant, members)[:, None]
        if not self.penalty.flat:
            penalty, points = self.penalty.take(members), centres + both.swapaxes(0, 1)
            log += penalty.log(points).T
            if sloped:
                gradient += penalty.score(points).swapaxes(0, 1)
        log[~np.isfinite(log)] = -np.inf
        return log.reshape(batch, 2, pairs), gradient.reshape(batch, 2, pairs, p * sloped)


def likelihood_of(binary: bool, factors: Factors, y: Floats, w: Floats) -> type[Likelihood]:
    """One event in each set is one count in each, whose likelihood is much cheaper."""
    return Sets if binary and (factors.first.total(y * w).round() > 1).any() else ProfiledCounts


@first_guess.register
def _zero(density: ProfiledDensity, size: int, hint: Floats | None = None) -> Floats:
    return np.zeros((size, density.columns.p))


@undetermined.register
def _undetermined(density: ProfiledDensity, point: Floats) -> Floats:
    """The directions that move, within their groups, only rows that are fitted with certainty."""
    y, t, penalty = density.y[0], density.columns.t, density.penalty
    mean = density.likelihood.mean(density.index(point[None]))[0]
    certain = (density.family.recession(y) != 0) & (np.abs(y - mean) < _CERTAIN)
    open_ = (density.w[0] > 0) & ~certain
    held = np.vstack([penalty.root, np.eye(len(t))[penalty.ridge[0] > 0]])
    held = held / np.maximum(np.linalg.norm(held, axis=1, keepdims=True), 1e-300)
    moved = density.factors.within(t, 1.0 * open_).T[open_] / np.sqrt(len(y))
    _, lengths, directions = np.linalg.svd(np.linalg.qr(np.vstack([moved, held]), mode="r"))
    return null_space(directions[: len(lengths)][lengths > _RANK])
