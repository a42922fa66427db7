"""The log posterior under a `Bound` family, which must see all its rows at once."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from bayeslin.arrays import Floats, Ints, Mask, Precision
from bayeslin.families import Derivatives, Family
from bayeslin.families.bound import Bound
from bayeslin.models.regression.columns import Columns
from bayeslin.models.regression.density import CACHE, FLOAT32_ERROR, Density, add_mirrored
from bayeslin.models.regression.penalty import Penalty
from bayeslin.models.regression.sample import Sample, take


@dataclass(frozen=True, eq=False)
class BoundDensity(Density):
    family: Bound

    def take(self, members: Ints | Mask) -> Self:
        return replace(super().take(members), family=self.family.take(members))

    @property
    def allows_rough(self) -> bool:
        """The coupling is a difference of sums, which single precision would spoil."""
        return False

    def derivatives(self, theta: Floats, rows: Derivatives | None = None) -> tuple[Floats, Floats]:
        score, information = super().derivatives(theta, rows)
        self.family.couple(information, self.columns.t, self.predictor(theta), self.scales(theta))
        return score, information

    def log_pairs(self, members: Ints, centres: Floats, steps: Floats, float32: Mask) -> Floats:
        return self._whole_pairs(members, centres, steps, float32, sloped=False)[0]

    def sloped_pairs(
        self, members: Ints, centres: Floats, steps: Floats, float32: Mask
    ) -> tuple[Floats, Floats]:
        return self._whole_pairs(members, centres, steps, float32, sloped=True)

    def _whole_pairs(
        self, members: Ints, centres: Floats, steps: Floats, float32: Mask, sloped: bool
    ) -> tuple[Floats, Floats]:
        """Members go several to a call, as (sign, pair, member, row)."""
        (count, pairs, _), columns, p = steps.shape, self.columns, self.columns.p
        t, some = columns.t32 if float32.all() else columns.t, self.take(members)
        middle, ahead = some.predictor(centres).astype(t.dtype), steps.swapaxes(0, 1)
        points = centres + np.array([ahead, -ahead])
        log, gradient = some.penalty.log(points), some.penalty.score(points) if sloped else points
        length = min(pairs, max(CACHE // (2 * columns.n), 1))
        depth = max(CACHE // (2 * columns.n * length), 1)
        for i in range(0, count, depth):
            who = slice(i, i + depth)
            part = some.take(np.arange(count)[who])
            y, w = part.y.astype(t.dtype), part.w.astype(t.dtype)
            for which in (slice(j, j + length) for j in range(0, pairs, length)):
                moves = ahead[which, who, :p].astype(t.dtype)
                shift = (moves.reshape(-1, p) @ t).reshape(*moves.shape[:2], -1)
                eta, s = middle[who] + np.array([shift, -shift]), points[:, which, who, p:]
                log[:, which, who] += part.family.log_likelihood(y, w, eta, s)
                if sloped:
                    first, *others = part.family.scores(y, eta, s)
                    summed = (first * w).reshape(-1, columns.n) @ t.T
                    gradient[:, which, who, :p] += summed.reshape(*eta.shape[:-1], p)
                    for k, each in enumerate(others, p):
                        gradient[:, which, who, k] += np.vecdot(each, w)
        log = np.where(np.isfinite(log), log, -np.inf)
        return log.transpose(2, 0, 1), gradient.transpose(2, 0, 1, 3)

    def float32_is_safe(self, theta: Floats, step: Floats) -> Mask:
        points = np.array([theta + step, theta - step])
        arrays, s = (self.y, self.w, self.predictor(points)), self.scales(points)
        y, w, eta = (each.astype(np.float32) for each in arrays)
        error = self.family.log_likelihood(y, w, eta, s) - self.family.log_likelihood(*arrays, s)
        return (np.abs(error) < FLOAT32_ERROR).all(axis=0)

    def _likelihood_grid(
        self, member: int, bases: Floats, steps: Floats, dtype: Precision
    ) -> Floats:
        one, columns, p = np.array([member]), self.columns, self.columns.p
        family = self.family.take(one)
        y, w = (take(each, one).astype(dtype) for each in (self.y, self.w))
        t = columns.t32 if dtype is np.float32 else columns.t
        centres, moves = self.predictor(bases).astype(dtype), steps[:, :p].astype(dtype)
        s = bases[:, None, None, p:] + np.array([steps[:, p:], -steps[:, p:]])
        out, count = np.zeros((len(bases), 2, len(steps))), max(CACHE // (2 * columns.n), 1)
        add_mirrored(out, partial(family.log_likelihood, y, w), centres, moves, t, s, count)
        return out


class OrdinalDensity(BoundDensity):
    """Its separation is found in a way of its own."""


def density_of(
    family: Family, columns: Columns, offset: Floats | None, sample: Sample, penalty: Penalty
) -> Density:
    """The log posterior of a batch, under any family."""
    responses = sample.responses
    bound = OrdinalDensity if family.ordered else BoundDensity
    kind: type[Density] = Density if family.plain else bound
    return kind(family.given(responses), columns, offset, responses.y, responses.w, penalty)
