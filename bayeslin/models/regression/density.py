"""The log posterior of a batch of data sets, with its derivatives."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from typing import Self

import numpy as np

from bayeslin.arrays import Floats, Ints, Mask, Precision
from bayeslin.families import Derivatives, Family
from bayeslin.inference.newton import LogDensity
from bayeslin.models.regression.columns import Columns
from bayeslin.models.regression.penalty import Penalty
from bayeslin.models.regression.sample import take

CACHE = 65_536
"""Predictors evaluated at a time, so that they and their temporaries stay in cache."""
_ROW_BLOCK = 2048
_RUN = 256
"""Members with few rows are laid end to end, so that NumPy's inner loops are at least this long."""
FLOAT32_ERROR = 2e-3
"""The largest rounding error in a log density for which single precision is used."""
_PROBES = 8
"""If so many members with the largest predictors are well within that, the rest go untested."""


@dataclass(frozen=True, eq=False)
class Density(LogDensity):
    """theta holds the p coefficients of `columns`, then the family's free parameters."""

    family: Family
    columns: Columns
    offset: Floats | None
    y: Floats
    w: Floats
    penalty: Penalty

    def take(self, members: Ints | Mask) -> Self:
        y, w = take(self.y, members), take(self.w, members)
        return replace(self, y=y, w=w, penalty=self.penalty.take(members))

    @property
    def allows_rough(self) -> bool:
        """Such families have weights that carry no units, so single precision cannot overflow."""
        return self.family.can_separate

    @cached_property
    def rounded(self) -> Self | None:
        if not (self.allows_rough and self.family.canonical) or self.penalty.jeffreys:
            return None
        y, w = self.y.astype(np.float32), self.w.astype(np.float32)
        offset = None if self.offset is None else self.offset.astype(np.float32)
        return replace(self, y=y, w=w, offset=offset)

    def predictor(self, theta: Floats) -> Floats:
        t = self.columns.like(self.w)
        coefficients = theta[..., : len(t)].astype(t.dtype).reshape(-1, len(t))  # for one product
        eta = (coefficients @ t).reshape(*theta.shape[:-1], self.columns.n)
        return eta if self.offset is None else eta + self.offset

    def at_precision(self, dtype: Precision) -> Self:
        """No more precise than results of this type need, where that is on offer."""
        return (self.rounded or self) if dtype is np.float32 else self

    def scales(self, theta: Floats) -> Floats:
        return theta[..., self.columns.p :]

    def log(self, theta: Floats) -> Floats:
        """At one point per member; -inf where the density is zero or overflows."""
        value = self.family.log_likelihood(
            self.y, self.w, self.predictor(theta), self.scales(theta)
        )
        if not self.penalty.flat:
            value = value + self.penalty.log(theta)
        if self.penalty.jeffreys:
            value = value + self.log_jeffreys(theta, self.w)
        return np.where(np.isfinite(value), value, -np.inf)

    def rows(self, theta: Floats) -> Derivatives:
        """Each row's derivatives, unweighted."""
        return self.family.derivatives(self.y, self.predictor(theta), self.scales(theta))

    def derivatives(self, theta: Floats, rows: Derivatives | None = None) -> tuple[Floats, Floats]:
        """The gradient and minus the Hessian, from `rows` (by default, those at theta)."""
        score, information = self.summed(rows or self.rows(theta), self.w)
        if not self.penalty.flat:
            score += self.penalty.score(theta)
            self.penalty.add_information(theta, information)
        if self.penalty.jeffreys:
            self._add_jeffreys(theta, score, information)
        return score, information

    def summed(self, rows: Derivatives, w: Floats) -> tuple[Floats, Floats]:
        """Weighted sums of rows' vectors and matrices in (eta, s), carried over to theta."""
        (first, second), p = rows, self.columns.p
        batch, size = len(first[0]), p + len(first) - 1
        given, w = w, w.astype(first[0].dtype, copy=False)
        x = self.columns.like(w).T
        score = np.empty((batch, size))
        score[:, :p] = (first[0] * w) @ x
        gram: Floats
        if self.family.least_squares and self.family.plain and len(w) == 1:  # rows curve alike
            gram = self.columns.normal(given).gram * second[0, 0][:, :1, None]
        else:
            gram = self.columns.gram(second[0, 0] * w)
        if gram.shape == (batch, size, size):
            return score, gram
        information = np.zeros((batch, size, size))
        information[:, :p, :p] = gram
        for j in range(1, len(first)):
            at = p + j - 1
            score[:, at] = np.vecdot(first[j], w)
            information[:, at, :p] = information[:, :p, at] = (second[0, j] * w) @ x
        for (i, j), values in second.items():
            if i:
                total = (values * w).sum(axis=-1)
                information[:, p + j - 1, p + i - 1] = information[:, p + i - 1, p + j - 1] = total
        return score, information

    def score(self, theta: Floats) -> Floats:
        """The gradient alone, which costs p times less."""
        if self.penalty.jeffreys:
            return self.derivatives(theta)[0]
        first = self.rows(theta).score
        scales = [np.vecdot(each, self.w) for each in first[1:]]
        return np.column_stack(
            [(first[0] * self.w) @ self.columns.like(self.w).T, *scales]
        ) + self.penalty.score(theta)

    def log_grid(self, member: int, bases: Floats, steps: Floats, float32: bool = False) -> Floats:
        """One member's log density at bases[k] + steps[h] and bases[k] - steps[h], as (K, 2, H).

        A step's effect on the predictor is computed once for both signs and all bases.
        """
        value = self._likelihood_grid(member, bases, steps, np.float32 if float32 else np.float64)
        if not self.penalty.flat:
            points = bases[:, None, None] + np.array([steps, -steps])
            value += self.penalty.log(points, member)
            if self.penalty.jeffreys:
                w = self.w[member % len(self.w)]
                flat = points.reshape(-1, points.shape[-1])
                parts = np.array_split(flat, 1 + len(flat) * len(w) // CACHE // 4)
                terms = [self.log_jeffreys(part, w) for part in parts if len(part)]
                value += np.concatenate(terms).reshape(value.shape)
        if not np.isfinite(value.sum()):
            value[~np.isfinite(value)] = -np.inf
        return value

    def log_pairs(self, members: Ints, centres: Floats, steps: Floats, float32: Mask) -> Floats:
        """`log_grid` for several members, each with its own centre and steps: (members, 2, H)."""
        return self._pairs(members, centres, steps, float32, sloped=False)[0]

    def sloped_pairs(
        self, members: Ints, centres: Floats, steps: Floats, float32: Mask
    ) -> tuple[Floats, Floats]:
        """`log_pairs`, and along a new last axis its gradient in the first `sloped` coordinates."""
        if self.by_rows:
            return self._pairs(members, centres, steps, float32, sloped=True)
        points = centres[:, None, None] + np.stack([steps, -steps], axis=1)
        gradient = np.empty(points.shape)
        flat, out = (each.reshape(len(members), -1, steps.shape[-1]) for each in (points, gradient))
        count = max(CACHE // self.columns.n, 1)
        for i, one in enumerate(map(self.take, members[:, None])):
            for j in range(0, flat.shape[1], count):
                out[i, j : j + count] = one.score(flat[i, j : j + count])
        return self.log_pairs(members, centres, steps, float32), gradient

    @property
    def sloped(self) -> int:
        """A plain family's scales are all but independent of its coefficients, and are left out."""
        return self.columns.p if self.by_rows else self.penalty.ridge.shape[1]

    @property
    def by_rows(self) -> bool:
        """Whether the gradient is the rows' scores, summed, plus that of a normal prior."""
        return type(self) is Density and not self.penalty.jeffreys

    def _pairs(
        self, members: Ints, centres: Floats, steps: Floats, float32: Mask, sloped: bool
    ) -> tuple[Floats, Floats]:
        """Members go several to a call, since a small problem's cost is mostly the calls'."""
        (count, pairs, _), columns, family = steps.shape, self.columns, self.family
        t: Floats = columns.t32 if float32.all() else columns.t
        some, p, dtype = self.at_precision(t.dtype.type).take(members), columns.p, t.dtype
        arrays = some.predictor(centres), some.y, some.w
        middle, y, w = (each.astype(dtype, copy=False) for each in arrays)
        moves = np.ascontiguousarray(steps[..., :p].swapaxes(0, 1), dtype)
        kept = slice(p * (self.penalty.flat), None)  # a flat prior asks only for the scales
        ahead = steps[..., kept].swapaxes(0, 1)
        points = centres[:, kept] + np.array([ahead, -ahead])
        s = points[..., points.shape[-1] - len(family.free) :]
        log, gradient = np.zeros((2, pairs, count)), np.zeros((2, pairs, count, p * sloped), dtype)
        width = min(columns.n, _ROW_BLOCK)
        length = min(pairs, max(CACHE // (2 * width * min(count, 1 + _RUN // width)), 1))
        depth = max(CACHE // (2 * width * length), 1)
        for rows, who, which in product(
            _slices(columns.n, width), _slices(count, depth), _slices(pairs, length)
        ):
            ys, ws = (each[who if len(each) > 1 else slice(None), rows] for each in (y, w))
            x, block, scales = t[:, rows], moves[which, who], s[:, which, who]
            eta = np.empty((2, *block.shape[:2], x.shape[1]), dtype)
            np.matmul(block.reshape(-1, p), x, out=eta[1].reshape(-1, x.shape[1]))
            np.add(middle[who, rows], eta[1], out=eta[0])
            np.subtract(middle[who, rows], eta[1], out=eta[1])
            if not sloped:
                log[:, which, who] += family.log_likelihood(ys, ws, eta, scales)
            else:
                value, score = family.sloped(ys, ws, eta, scales)
                log[:, which, who] += value
                if not self._unweighted:
                    score *= ws
                summed = score.reshape(-1, x.shape[1]) @ x.T
                gradient[:, which, who] += summed.reshape(*eta.shape[:-1], p)
        if not self.penalty.flat:
            log += some.penalty.log(points)
            if sloped:
                gradient += some.penalty.score(points)[..., :p]
            if self.penalty.jeffreys:
                length = max(CACHE // (count * columns.n), 1)
                for which in _slices(pairs, length):
                    log[:, which] += some.log_jeffreys(points[:, which], w)
        log = np.where(np.isfinite(log), log, -np.inf)
        return log.transpose(2, 0, 1), gradient.transpose(2, 0, 1, 3)

    @cached_property
    def _unweighted(self) -> bool:
        return bool((self.w == 1).all())

    def float32_is_safe(self, theta: Floats, step: Floats) -> Mask:
        """Whether single precision reproduces each member's log likelihood at theta +- step."""
        if len(theta) > 2 * _PROBES and self.rounded:
            furthest = np.argpartition(-np.vecdot(theta, theta), _PROBES)[:_PROBES]
            error = self.take(furthest)._rounding(theta[furthest], step[furthest])
            if error.max() < FLOAT32_ERROR / 3:
                return np.ones(len(theta), bool)
        return self._rounding(theta, step) < FLOAT32_ERROR

    def _rounding(self, theta: Floats, step: Floats) -> Floats:
        points = np.array([theta + step, theta - step])
        eta, s = self.predictor(points), self.scales(points)
        error = np.zeros(points.shape[:2])
        for i in range(0, self.columns.n, _ROW_BLOCK):
            block = [each[..., i : i + _ROW_BLOCK] for each in (self.y, self.w, eta)]
            y, w, rounded = (each.astype(np.float32) for each in block)
            rough = self.family.log_likelihood(y, w, rounded, s)
            error += (rough - self.family.log_likelihood(block[0], block[1], block[2], s)) ** 2
        return np.sqrt(error.max(axis=0))

    def _likelihood_grid(
        self, member: int, bases: Floats, steps: Floats, dtype: Precision
    ) -> Floats:
        columns, family, p = self.columns, self.family, self.columns.p
        t = columns.t32 if dtype is np.float32 else columns.t
        y, w = self.y[member % len(self.y)], self.w[member % len(self.w)]
        moves = steps[:, :p].astype(dtype)
        s = bases[:, None, None, p:] + np.array([steps[:, p:], -steps[:, p:]])
        out = np.zeros((len(bases), 2, len(steps)))
        for i in range(0, columns.n, _ROW_BLOCK):
            rows = slice(i, i + _ROW_BLOCK)
            centres = bases[:, :p] @ columns.t[:, rows]
            if self.offset is not None:
                centres += self.offset[rows]
            x, ys, ws = t[:, rows], y[rows], w[rows]
            if len(self.w) > 1 and not ws.all():  # a resample leaves out a third of the rows
                used = np.flatnonzero(ws)
                if not len(used):
                    continue
                x, ys, ws, centres = x.take(used, 1), ys[used], ws[used], centres.take(used, 1)
            ys, ws, centres = ys.astype(dtype), ws.astype(dtype), centres.astype(dtype)
            count = max(CACHE // (2 * len(ys)), p)
            add_mirrored(out, partial(family.log_likelihood, ys, ws), centres, moves, x, s, count)
        return out

    def log_jeffreys(self, theta: Floats, w: Floats) -> Floats:
        """In the precision of `w`."""
        eta = self.predictor(theta).astype(w.dtype, copy=False)
        weights = self.family.expected_information(eta, self.scales(theta) * 0)
        fisher = self.columns.gram((weights * w).reshape(-1, self.columns.n))
        return self.penalty.log_volume(fisher).reshape(weights.shape[:-1])

    def _add_jeffreys(self, theta: Floats, score: Floats, information: Floats) -> None:
        """The exact gradient, and the curvature of Firth's pseudo-observations."""
        eta, s, p = self.predictor(theta), self.scales(theta) * 0, self.columns.p
        step = 1e-5 * max(np.abs(eta).mean(), self.family.can_separate)  # eta may have units
        low, weights, high = (
            self.family.expected_information(eta + shift, s) for shift in (-step, 0, step)
        )
        covariance = self.penalty.volume_slope(self.columns.gram(weights * self.w))
        spread = self.columns.variances(covariance) * self.w
        score[:, :p] += (spread * (high - low) / (4 * step)) @ self.columns.t.T
        information[:, :p, :p] += self.columns.gram(spread * weights**2)


def _slices(total: int, length: int) -> list[slice]:
    return [slice(i, i + length) for i in range(0, total, length)]


def add_mirrored(
    out: Floats,
    log_likelihood: Callable[[Floats, Floats], Floats],
    centres: Floats,
    moves: Floats,
    t: Floats,
    s: Floats,
    count: int,
) -> None:
    """Add to (K, 2, H) `out` the values at centres[k] +- moves[h] @ t, `count` moves at a time."""
    for j in range(0, len(moves), count):
        some = slice(j, j + count)
        shift = moves[some] @ t
        eta = np.empty((2, *shift.shape), moves.dtype)
        for k, centre in enumerate(centres):
            np.add(centre, shift, out=eta[0])
            np.subtract(centre, shift, out=eta[1])
            out[k, :, some] += log_likelihood(eta, s[k, :, some])
