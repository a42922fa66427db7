"""Link functions, and the two elementary functions that several likelihoods share."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from bayeslin.arrays import Floats

SHALLOW_TAIL = 8.0
"""Within this many sds a normal tail cannot underflow, even in single precision."""
_SAFE_EXPONENT = 80.0
"""Below this an exponential cannot overflow, even in single precision."""


def softplus(x: Floats) -> Floats:
    """log(1 + exp(x)), twenty times faster than `logaddexp`."""
    if x.max() < _SAFE_EXPONENT:
        out = np.exp(x)
        return np.log1p(out, out=out)
    return np.log1p(np.exp(-np.abs(x))) + np.clip(x, 0, np.inf)


def expit(x: Floats) -> Floats:
    """1 / (1 + exp(-x)), on NumPy's vectorised exponential."""
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-x))


class Link(ABC):
    """The map from the mean `mu` to the linear predictor `eta`."""

    name: str
    ratio: str | None = None
    """What the exponential of a coefficient is, where it is a ratio of something."""

    @abstractmethod
    def __call__(self, mu: Floats) -> Floats: ...

    @abstractmethod
    def inverse(self, eta: Floats) -> Floats:
        """The mean."""

    @abstractmethod
    def slope(self, eta: Floats) -> Floats:
        """d mu / d eta."""

    @abstractmethod
    def curvature(self, eta: Floats) -> Floats:
        """The second derivative of the mean over its first."""

    @abstractmethod
    def symbolic(self, eta: Any, pt: Any) -> Any:
        """The mean as a PyTensor graph; `pt` is `pytensor.tensor`."""


class Identity(Link):
    name = "identity"

    def __call__(self, mu: Floats) -> Floats:
        return mu

    def inverse(self, eta: Floats) -> Floats:
        return eta

    def slope(self, eta: Floats) -> Floats:
        return np.ones_like(eta)

    def curvature(self, eta: Floats) -> Floats:
        return np.zeros_like(eta)

    def symbolic(self, eta: Any, pt: Any) -> Any:
        return eta


class Log(Link):
    name = "log"
    ratio = "rate ratio"

    def __call__(self, mu: Floats) -> Floats:
        return np.log(mu)

    def inverse(self, eta: Floats) -> Floats:
        return np.exp(eta)

    slope = inverse

    def curvature(self, eta: Floats) -> Floats:
        return np.ones_like(eta)

    def symbolic(self, eta: Any, pt: Any) -> Any:
        return pt.exp(eta)


class Inverse(Link):
    name = "inverse"

    def __call__(self, mu: Floats) -> Floats:
        return 1 / mu

    def inverse(self, eta: Floats) -> Floats:
        return 1 / eta

    def slope(self, eta: Floats) -> Floats:
        return -1 / eta**2

    def curvature(self, eta: Floats) -> Floats:
        return -2 / eta

    def symbolic(self, eta: Any, pt: Any) -> Any:
        return 1 / eta


class Logit(Link):
    name = "logit"
    ratio = "odds ratio"

    def __call__(self, mu: Floats) -> Floats:
        return np.log(mu / (1 - mu))

    def inverse(self, eta: Floats) -> Floats:
        return expit(eta)

    def slope(self, eta: Floats) -> Floats:
        rarer = expit(-np.abs(eta))  # the other chance may round to one
        return rarer * (1 - rarer)

    def curvature(self, eta: Floats) -> Floats:
        return -np.tanh(eta / 2)

    def symbolic(self, eta: Any, pt: Any) -> Any:
        return pt.sigmoid(eta)


class Probit(Link):
    name = "probit"

    def __call__(self, mu: Floats) -> Floats:
        return ndtri(mu)

    def inverse(self, eta: Floats) -> Floats:
        return ndtr(eta)

    def slope(self, eta: Floats) -> Floats:
        return np.exp(-(eta**2) / 2) / np.sqrt(2 * np.pi)

    def curvature(self, eta: Floats) -> Floats:
        return -eta

    def symbolic(self, eta: Any, pt: Any) -> Any:
        return pt.erfc(-eta / np.sqrt(2)) / 2


class Cloglog(Link):
    name = "cloglog"
    ratio = "hazard ratio"

    def __call__(self, mu: Floats) -> Floats:
        return np.log(-np.log1p(-mu))

    def inverse(self, eta: Floats) -> Floats:
        return -np.expm1(-self.hazard(eta))

    def slope(self, eta: Floats) -> Floats:
        hazard = self.hazard(eta)
        return hazard * np.exp(-hazard)

    def curvature(self, eta: Floats) -> Floats:
        return 1 - self.hazard(eta)

    def symbolic(self, eta: Any, pt: Any) -> Any:
        return -pt.expm1(-pt.exp(eta))

    @staticmethod
    def hazard(eta: Floats) -> Floats:
        """exp(eta), kept finite and above zero so that both tails have a logarithm."""
        return np.exp(np.clip(eta, np.log(np.finfo(eta.dtype).tiny), 25))
