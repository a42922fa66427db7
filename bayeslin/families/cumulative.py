"""The links of an ordered response, each with the chance of lying between two thresholds."""

from abc import abstractmethod
from typing import Any

import numpy as np
from scipy.special import log_ndtr, ndtr

from bayeslin.arrays import Floats
from bayeslin.families.links import SHALLOW_TAIL, Cloglog, Link, Logit, Probit, softplus

OPEN = 1e4
"""Stands for infinity, as the threshold beyond the first or the last category."""


class Cumulative(Link):
    @abstractmethod
    def log_slope(self, eta: Floats) -> Floats:
        """The log density of the latent noise."""

    @abstractmethod
    def log_between(self, low: Floats, high: Floats) -> Floats:
        """log(F(high) - F(low)), accurate in both tails."""

    @abstractmethod
    def symbolic_between(self, low: Any, high: Any, pt: Any) -> Any: ...


class CumulativeLogit(Logit, Cumulative):
    def log_slope(self, eta: Floats) -> Floats:
        size = np.abs(eta)
        return -size - 2 * softplus(-size)

    def log_between(self, low: Floats, high: Floats) -> Floats:
        return np.log(-np.expm1(low - high)) - softplus(-high) - softplus(low)

    def symbolic_between(self, low: Any, high: Any, pt: Any) -> Any:
        return pt.log1mexp(low - high) - pt.softplus(-high) - pt.softplus(low)


class CumulativeProbit(Probit, Cumulative):
    def log_slope(self, eta: Floats) -> Floats:
        return -(eta**2 + float(np.log(2 * np.pi))) / 2

    def log_between(self, low: Floats, high: Floats) -> Floats:
        low, high = np.minimum(low, -high), np.minimum(high, -low)  # mirrored into the lower tail
        if high.min() > -SHALLOW_TAIL:
            return np.log(ndtr(high) - ndtr(low))
        upper = log_ndtr(high)
        return upper + np.log(-np.expm1(log_ndtr(low) - upper))

    def symbolic_between(self, low: Any, high: Any, pt: Any) -> Any:
        from pymc.distributions.dist_math import normal_lcdf

        low, high = pt.maximum(pt.minimum(low, -high), -35.0), pt.minimum(high, -low)
        upper = normal_lcdf(0, 1, pt.minimum(high, 35.0))
        return upper + pt.log1mexp(normal_lcdf(0, 1, low) - upper)


class CumulativeCloglog(Cloglog, Cumulative):
    ratio = "inverse hazard ratio"
    """A higher predictor means a lower hazard of stopping at each category."""

    def log_slope(self, eta: Floats) -> Floats:
        return eta - self.hazard(eta)

    def log_between(self, low: Floats, high: Floats) -> Floats:
        start = self.hazard(low)
        return np.log(-np.expm1(start - self.hazard(high))) - start

    def symbolic_between(self, low: Any, high: Any, pt: Any) -> Any:
        start = pt.exp(low)
        return pt.log1mexp(start - pt.exp(pt.minimum(high, 6.0 + pt.maximum(low, 0)))) - start
