"""Positive responses whose sd is proportional to their mean."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from scipy.special import digamma, gammaln, zeta

from bayeslin.arrays import Floats, Mask
from bayeslin.families.base import Derivatives, Family, Parameter, Simulator, weighted_mean
from bayeslin.families.links import Inverse, Log


class Gamma(Family):
    name = "gamma"
    links = (Log(), Inverse())
    parameters = (Parameter("shape", "shape", prior=(1.0, 5.0)),)
    support = "above zero"
    instead = 'For counts with zeros, use family="poisson" or "negative_binomial".'

    def _log_likelihood(self, y: Floats, w: Floats, eta: Floats, shape: Floats) -> Floats:
        ratio = y / self.link.inverse(eta)
        k = shape[..., 0]
        kernel = np.vecdot(np.log(ratio) - (ratio - 1), w)
        return k * kernel + w.sum(axis=-1) * (k * np.log(k) - k - gammaln(k))

    def _score(self, y: Floats, eta: Floats, *values: Any) -> Floats:
        return values[0] * self._excess(y, eta)[0]

    def _excess(self, y: Floats, eta: Floats) -> tuple[Floats, Floats, Floats | float]:
        """The score per unit of shape; the response over its mean; and d log mean / d eta."""
        mu = self.link.inverse(eta)
        ratio, growth = y / mu, 1.0 if self.flat_information else self.link.slope(eta) / mu
        return (ratio - 1) * growth, ratio, growth

    def _derivatives(self, y: Floats, eta: Floats, shape: Floats) -> Derivatives:
        excess, ratio, growth = self._excess(y, eta)
        curve = ratio * growth**2 - excess * (self.link.curvature(eta) - growth)
        return Derivatives(
            [shape * excess, np.log(ratio) - (ratio - 1) + (np.log(shape) - digamma(shape))],
            {(0, 0): shape * curve, (0, 1): -excess, (1, 1): zeta(2, shape) - 1 / shape},
        )

    def _expected_information(self, eta: Floats, shape: Floats) -> Floats:
        return shape * (self.link.slope(eta) / self.link.inverse(eta)) ** 2

    def _simulator(self, mu: Floats, trials: None, shape: Floats) -> Simulator:
        tiny = np.finfo(float).tiny  # a small shape can underflow to a zero, outside the support
        return lambda rng: np.maximum(rng.standard_gamma(shape, mu.shape) * (mu / shape), tiny)

    def _quadrature(self, mu: Floats, shape: Floats) -> tuple[Floats, Floats]:
        t = np.linspace(-6.4, 3.2, 49)[:, None]
        log_ratio = np.sinh(t) / np.sqrt(np.maximum(shape, 1))
        log = shape * (log_ratio - np.expm1(log_ratio))
        return mu * np.exp(log_ratio), log + np.log(np.cosh(t))

    def _guess(self, y: Floats, w: Floats, eta: Floats) -> Sequence[Any]:
        ratio = y / self.link.inverse(eta)
        gap = weighted_mean(ratio - 1 - np.log(ratio), w)
        return (0.5 / gap,)

    def outside(self, y: Floats, trials: Floats | None) -> Mask:
        return y <= 0

    @property
    def flat_information(self) -> bool:
        return isinstance(self.link, Log)

    def symbolic_information(self, eta: Any, pt: Any) -> Any:
        return 1 / eta**2

    def distribution(self, pm: Any, eta: Any, trials: Any, *values: Any) -> tuple[Any, dict]:
        return pm.Gamma, {"alpha": values[0], "beta": values[0] / self.link.symbolic(eta, pm.math)}


class Exponential(Gamma):
    name = "exponential"
    fixed: ClassVar[Mapping[str, float]] = {"shape": 1.0}

    def distribution(self, pm: Any, eta: Any, trials: Any, *values: Any) -> tuple[Any, dict]:
        return pm.Exponential, {"scale": self.link.symbolic(eta, pm.math)}
