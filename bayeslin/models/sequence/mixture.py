"""A mixture of Gaussians on the line: the form that every sequence posterior takes."""

from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

from bayeslin.arrays import Floats

_QUANTILE_TOLERANCE = 1e-9
"""In sds of the mixture: far below the error of the quadrature that made it."""
_SEARCHED = np.linspace(-8, 8, 321)
"""Where to look for crossings of two densities, in sds. A Gaussian has 1e-15 of its mass beyond."""
_CROSSING_TOLERANCE = 1e-6
"""In sds of the narrowest component. The distance's error is of the order of its square."""


class Mixture(NamedTuple):
    """Components' probabilities, means and positive sds."""

    shares: Floats
    means: Floats
    sds: Floats

    @classmethod
    def gaussian(cls, mean: float, sd: float) -> Self:
        return cls(np.ones(1), np.array([mean]), np.array([sd]))

    @property
    def mean(self) -> float:
        return float(self.means[0] + self.shares @ (self.means - self.means[0]))

    @property
    def sd(self) -> float:
        return float(np.sqrt(self.shares @ (self.sds**2 + (self.means - self.mean) ** 2)))

    def density(self, point: float) -> float:
        heights = np.exp(-0.5 * ((point - self.means) / self.sds) ** 2) / self.sds
        return float(self.shares @ heights / np.sqrt(2 * np.pi))

    def cdf(self, point: float) -> float:
        return float(self.shares @ ndtr((point - self.means) / self.sds))

    def quantile(self, probability: float) -> float:
        """Found between the least and the greatest of the components' own quantiles."""
        own = self.means + self.sds * ndtri(probability)
        low, high = float(own.min()), float(own.max())
        if self.cdf(low) >= probability:
            return low
        if self.cdf(high) <= probability:
            return high
        tolerance = _QUANTILE_TOLERANCE * self.sd
        return brentq(lambda x: self.cdf(x) - probability, low, high, xtol=tolerance)

    def distance(self, other: Self) -> float:
        """Total variation, from the distribution functions at the points where densities cross."""

        def gap(point: float) -> float:
            return self.density(point) - other.density(point)

        spike = self.sds.argmin()
        spans = (self.mean, self.sd), (other.mean, other.sd), (self.means[spike], self.sds[spike])
        points = np.unique([mean + sd * _SEARCHED for mean, sd in spans])
        above = [gap(point) > 0 for point in points]
        brackets = [points[i : i + 2] for i in np.flatnonzero(np.diff(above))]
        tolerance = _CROSSING_TOLERANCE * self.sds[spike]
        crossings = [brentq(gap, *ends, xtol=tolerance, disp=False) for ends in brackets]
        excess = [self.cdf(point) - other.cdf(point) for point in crossings]
        return sum(abs(after - before) for before, after in pairwise([0, *excess, 0])) / 2
