"""The log posterior under a `Bound` family, which must see all its rows at once."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayeslin.arrays import Floats, Ints, Mask, Precision
from bayeslin.families import Derivatives, Family
from bayeslin.families.bound import Bound
from bayeslin.models.regression.columns import Columns
from bayeslin.models.regression.density import CACHE, FLOAT32_ERROR, Density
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

    def derivatives(
        self, theta: Floats, rows: Derivatives | None = None, *, rough: bool = False
    ) -> tuple[Floats, Floats]:
        score, information = super().derivatives(theta, rows)
        self.family.couple(information, self.columns.t, self.predictor(theta), self.scales(theta))
        return score, information

    def log_pairs(self, members: Ints, centres: Floats, steps: Floats, float32: Mask) -> Floats:
        parts = zip(members, centres[:, None], steps, float32, strict=True)
        return np.concatenate([self.log_grid(*part) for part in parts])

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
        out, count = np.empty((len(bases), 2, len(steps))), max(CACHE // (2 * columns.n), 1)
        for j in range(0, len(steps), count):
            some = slice(j, j + count)
            shift = moves[some] @ t
            eta = np.empty((2, *shift.shape), dtype)
            for k, centre in enumerate(centres):
                np.add(centre, shift, out=eta[0])
                np.subtract(centre, shift, out=eta[1])
                out[k, :, some] = family.log_likelihood(y, w, eta, s[k, :, some])
        return out


def density_of(
    family: Family, columns: Columns, offset: Floats | None, sample: Sample, penalty: Penalty
) -> Density:
    """The log posterior of a batch, under any family."""
    responses = sample.responses
    kind = Density if family.plain else BoundDensity
    return kind(family.given(responses), columns, offset, responses.y, responses.w, penalty)
