"""Marginal posteriors as tables of quantiles: the one result type of every engine."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri, softmax

from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.targets import Targets
from bayeslin.targets.base import where_defined

SCORES = np.linspace(-4, 4, 33)
"""The table holds the quantiles at Phi(SCORES). In these terms a Gaussian is a straight line."""
PROBABILITIES = ndtr(SCORES)


@dataclass(frozen=True, eq=False)
class Marginals:
    """For each member of a batch and each of q targets."""

    mean: Floats
    sd: Floats
    table: Floats
    error: Floats
    """The Monte Carlo error of the 95% endpoints, in sds."""
    covariance: Floats

    @classmethod
    def blank(cls, batch: int, q: int) -> Self:
        shapes = [(), (), (len(SCORES),), (), (q,)]
        return cls(*(np.full((batch, q, *shape), np.nan) for shape in shapes))

    @classmethod
    def of_draws(
        cls, draws: Floats, weights: Floats | None = None, ess: Floats | None = None
    ) -> Self:
        """A batch of one. Give normalised importance `weights`, or a chain's tail `ess`."""
        if weights is None:
            weights = np.full(len(draws), 1 / len(draws))
        draws = where_defined(draws)
        mean = weights @ draws
        centred = (draws - mean).T
        covariance = (centred * weights) @ centred.T
        sd = np.sqrt(np.diag(covariance))
        table = np.empty((len(mean), len(SCORES)))
        variance: Floats = np.zeros(len(mean))
        for j, values in enumerate(np.ascontiguousarray(centred)):
            order = np.argsort(values)
            mass = weights[order]
            cdf = np.cumsum(mass) - mass / 2
            table[j] = mean[j] + np.interp(PROBABILITIES, cdf, values[order])
            for tail in (cdf < 0.025, cdf > 0.975):
                variance[j] += mass**2 @ (tail - 0.025) ** 2 / 2
        if ess is not None:
            variance = 0.025 * 0.975 / ess
        slope = np.diff(table[:, [6, 10, 22, 26]])[:, ::2]  # per unit of score, about +-2
        error = np.sqrt(variance * (slope**2).mean(axis=1)) / 0.05844 / sd  # phi(1.96)
        return cls(mean[None], sd[None], table[None], error[None], covariance[None])

    @classmethod
    def of_chains(cls, draws: Floats) -> Self:
        """A batch of one, from (chain, draw, target) draws."""
        from arviz_stats.base import array_stats

        ess = array_stats.ess(draws, chain_axis=0, draw_axis=1, method="tail", prob=(0.025, 0.975))
        return cls.of_draws(draws.reshape(-1, draws.shape[-1]), ess=ess)

    def moments_in_units(self, targets: Targets) -> tuple[Floats, Floats]:
        """The mean and sd as the targets are reported, by the trapezoid rule on the table."""
        if not targets.scales:
            return self.mean, self.sd
        table, weights = targets.in_units(self.table), softmax(-(SCORES**2) / 2)
        mean = table @ weights
        sd = np.sqrt((table - mean[..., None]) ** 2 @ weights)
        scaled = [bool(each.scale) for each in targets.members]
        return np.where(scaled, mean, self.mean), np.where(scaled, sd, self.sd)

    def take(self, members: Ints | Mask) -> Self:
        return type(self)(*(part[members] for part in vars(self).values()))

    def put(self, members: Ints, other: Self) -> None:
        for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True):
            mine[members] = theirs

    def quantile(self, probability: float) -> Floats:
        weights, above = _interpolator(probability)
        found = self.table @ weights
        if 0 < above < len(SCORES):  # the polynomial rings beside a jump between two modes
            return np.clip(found, self.table[..., above - 1], self.table[..., above])
        return found

    def interval(self, level: float) -> tuple[Floats, Floats]:
        """The equal-tailed credible interval."""
        return self.quantile((1 - level) / 2), self.quantile((1 + level) / 2)

    def score_of(self, values: Floats) -> Floats:
        """Phi^-1 of the posterior probability below `values`, continued linearly past +-4."""
        below = (self.table <= values[..., None]).sum(axis=-1)
        left = np.clip(below - 1, 0, len(SCORES) - 2)
        ends = np.take_along_axis(self.table, left[..., None] + np.arange(2), axis=-1)
        width = np.maximum(
            ends[..., 1] - ends[..., 0], 1e-6 * (self.table[..., 17] - self.table[..., 15])
        )
        return SCORES[left] + (SCORES[1] - SCORES[0]) * (values - ends[..., 0]) / width

    def mixed(self, shares: Floats) -> Self:
        """The mixture of this batch's members, as a batch of one."""
        mean = shares @ self.mean
        gaps = self.mean - mean
        covariance = np.tensordot(shares, self.covariance, 1) + (gaps.T * shares) @ gaps
        table = np.empty(self.table.shape[1:])
        for j, tables in enumerate(self.table.swapaxes(0, 1)):
            points = np.sort(tables, axis=None)
            cdf = shares @ ndtr([np.interp(points, row, SCORES, -6, 6) for row in tables])
            table[j] = np.interp(SCORES, ndtri(cdf), points)
        sd, error = np.sqrt(np.diag(covariance)), np.sqrt(shares**2 @ self.error**2)
        return type(self)(mean[None], sd[None], table[None], error[None], covariance[None])


def cornish_fisher(skewness: Floats, kurtosis: Floats, z: Floats) -> Floats:
    """Standardised quantiles at Phi(z), along a new last axis, from two standardised cumulants."""
    terms = np.array([z, (z**2 - 1) / 6, (z**3 - 3 * z) / 24, (5 * z - 2 * z**3) / 36])
    weights = np.stack([np.ones_like(skewness), skewness, kurtosis, skewness**2], axis=-1)
    table = (weights.reshape(-1, 4) @ terms).reshape(*weights.shape[:-1], len(z))
    # Far out, the cubic can fold back. Unless it is wild, that shows at an end.
    folded = (table[..., 1] < table[..., 0]) | (table[..., -1] < table[..., -2])
    if (folded := folded | (np.abs(skewness) + np.abs(kurtosis) > 2)).any():
        middle, some = len(z) // 2, table[folded]
        np.maximum.accumulate(some[:, middle:], axis=1, out=some[:, middle:])
        np.minimum.accumulate(some[:, middle::-1], axis=1, out=some[:, middle::-1])
        table[folded] = some
    return table


@cache
def _interpolator(probability: float) -> tuple[Floats, int]:
    """Lagrange weights on the six nearest entries of a table, and the first entry above."""
    score = ndtri(probability)
    above = int(np.searchsorted(SCORES, score))
    first = int(np.clip(above - 3, 0, len(SCORES) - 6))
    weights = np.zeros(len(SCORES))
    for i in range(first, first + 6):
        others = np.delete(SCORES[first : first + 6], i - first)
        weights[i] = np.prod((score - others) / (SCORES[i] - others))
    return weights, above
