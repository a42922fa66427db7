"""Counts whose variance is their mean, and what all count families share."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from scipy.special import gammaln, xlogy

from bayeslin.arrays import Floats, Mask
from bayeslin.families.base import Derivatives, Family, Simulator, natural_log_likelihood
from bayeslin.families.links import Log

_NEVER = 1e-13
"""The chance of the counts that a table of outcomes leaves out, at either end."""
_POISSON = 1e8
"""A shape of this many times the mean makes a negative binomial count a Poisson one."""
_WELL_KNOWN = 0.3, 0.5
"""A mean whose posterior sd is below these shares of itself, and of a count's sd, may be taken for
a gamma variable. That moves a new count's endpoints by about 0.02 of its sd at most."""


def mixed_counts(mu: Floats, shape: Floats) -> Any:
    """SciPy's negative binomial: Poisson counts whose mean has a gamma distribution."""
    from scipy import stats

    return stats.nbinom(shape, shape / (shape + mu))


class Counts(Family):
    links = (Log(),)
    support = "a whole number, zero or more"
    instead = (
        "For a rate, model the count and add offset(log(exposure)); for a positive measurement, "
        'use family="gamma".'
    )

    def outside(self, y: Floats, trials: Floats | None) -> Mask:
        return (y < 0) | (y != np.round(y))

    def total(self, y: Floats, w: Floats) -> float:
        return float(w @ np.maximum(y, 1))

    def recession(self, y: Floats) -> Floats:
        return -(y == 0).astype(float)

    def first_predictor(self, y: Floats, w: Floats) -> Floats:
        return np.log(y + 0.5)

    def outcomes(self, eta: Floats, s: Floats, most: int) -> tuple[Floats, Floats] | None:
        counts = self._distribution(np.exp(eta)[:, None], *self.values(s))
        low, high = counts.ppf(_NEVER), counts.isf(_NEVER)
        if not (width := (high - low).max() + 1) <= most:
            return None
        y = low + np.arange(width)
        chance = np.where(y <= high, counts.pmf(y), 0)
        return y, chance / chance.sum(axis=1, keepdims=True)

    _distribution: ClassVar[Callable[..., Any]]
    """(mu): SciPy's."""

    @staticmethod
    def _counts(mu: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """Counts that thin out towards the upper tail, and the log of their spacing over y!."""
        sd, k = np.sqrt(variance), np.arange(64.0)[:, None]
        low = np.floor(np.maximum(mu - 8 * sd, 0))
        span = mu + 8 * sd + 20 * variance / np.maximum(mu, 1e-300) - low
        crowding = 3 + 4 * np.maximum(1 - mu / (sd + 1e-300), 0)  # a skewed law piles up at zero
        y = low + k + np.round(np.maximum(span - 63, 0) * (k / 63) ** crowding)
        return y, np.log(np.gradient(y, axis=0)) - gammaln(y + 1)


class Poisson(Counts):
    name = "poisson"

    def _log_likelihood(self, y: Floats, w: Floats, eta: Floats) -> Floats:
        return natural_log_likelihood(y, w, eta, np.exp(eta))

    def sloped(self, y: Floats, w: Floats, eta: Floats, s: Floats) -> tuple[Floats, Floats]:
        mu = np.exp(eta)
        return natural_log_likelihood(y, w, eta, mu), np.subtract(y, mu, out=mu)

    def _kernel(self, y: Floats, eta: Floats) -> Floats:
        return y * eta - np.exp(eta)

    def _derivatives(self, y: Floats, eta: Floats) -> Derivatives:
        mu = np.exp(eta)
        return Derivatives([y - mu], {(0, 0): mu})

    def _expected_information(self, eta: Floats) -> Floats:
        return np.exp(eta)

    @property
    def canonical(self) -> bool:
        return True

    def information_slopes(self, eta: Floats, information: Floats) -> tuple[Floats, Floats]:
        return information, information

    def _simulator(self, mu: Floats, trials: None) -> Simulator:
        return lambda rng: rng.poisson(mu)

    def _quadrature(self, mu: Floats) -> tuple[Floats, Floats]:
        y, log = self._counts(mu, mu)
        return y, log + xlogy(y, mu)

    def _distribution(self, mu: Floats) -> Any:
        from scipy import stats

        return stats.poisson(mu)

    def predictive(self, mean: Floats, sd: Floats, level: float) -> Floats:
        out = super().predictive(mean, sd, level)
        known = sd < np.minimum(_WELL_KNOWN[0] * mean, _WELL_KNOWN[1] * np.sqrt(mean))
        mean, sd = mean[known, None], sd[known, None]
        counts = mixed_counts(mean, np.minimum((mean / sd) ** 2, _POISSON * (1 + mean)))
        ends = counts.ppf([(1 - level) / 2, (1 + level) / 2])
        out[known] = np.hstack([np.sqrt(mean + sd**2), ends])
        return out

    def symbolic_information(self, eta: Any, pt: Any) -> Any:
        return pt.exp(eta)

    def distribution(self, pm: Any, eta: Any, trials: Any, *values: Any) -> tuple[Any, dict]:
        return pm.Poisson, {"mu": pm.math.exp(eta)}
