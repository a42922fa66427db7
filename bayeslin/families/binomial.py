"""Successes out of trials, with a logit, probit or complementary log-log link."""

from typing import Any

import numpy as np
from scipy.special import log_ndtr, ndtr

from bayeslin.arrays import Floats, Mask
from bayeslin.families.base import (
    Derivatives,
    Family,
    Simulator,
    natural_log_likelihood,
    weighted_sum,
)
from bayeslin.families.links import Cloglog, Logit, Probit, expit, softplus

_THINNEST = 1e-30
"""A thinner normal tail could underflow, and needs `log_ndtr`, which takes twice as long."""


class Binomial(Family):
    name = "binomial"
    links = (Logit(), Probit(), Cloglog())
    binary = True
    support = "0 or 1, or a whole number of successes up to its trials"
    instead = (
        'For successes out of n, write "successes | trials(n) ~ ..."; for counts, use '
        'family="poisson".'
    )

    def _log_likelihood(self, y: Floats, w: Floats, eta: Floats) -> Floats:
        if self.canonical:
            return natural_log_likelihood(y, w, eta, softplus(eta))
        return _outcomes(y, w, *self._logs(eta)[:2])

    def _kernel(self, y: Floats, eta: Floats) -> Floats:
        if self.canonical:
            return y * eta - softplus(eta)
        success, failure, _ = self._logs(eta)
        return y * success + (1 - y) * failure

    def _score(self, y: Floats, eta: Floats, *values: Any) -> Floats:
        if self.canonical:
            return y - expit(eta)
        up, down = _hazards(*self._logs(eta))
        return y * up - (1 - y) * down

    def sloped(self, y: Floats, w: Floats, eta: Floats, s: Floats) -> tuple[Floats, Floats]:
        if not self.canonical:
            logs = self._logs(eta)
            up, down = _hazards(*logs)
            return _outcomes(y, w, *logs[:2]), y * up - (1 - y) * down
        soft = softplus(eta)
        log = natural_log_likelihood(y, w, eta, soft)
        mu = np.exp(np.subtract(eta, soft, out=soft), out=soft)
        return log, np.subtract(y, mu, out=mu)

    def _derivatives(self, y: Floats, eta: Floats) -> Derivatives:
        if self.canonical:
            mu = expit(eta)
            return Derivatives([y - mu], {(0, 0): mu * (1 - mu)})
        up, down = _hazards(*self._logs(eta))
        bend = self.link.curvature(eta)
        information = y * up * (up - bend) + (1 - y) * down * (down + bend)
        return Derivatives([y * up - (1 - y) * down], {(0, 0): information})

    def _expected_information(self, eta: Floats) -> Floats:
        if self.canonical:
            return self.link.slope(eta)
        up, down = _hazards(*self._logs(eta))
        return up * down

    @property
    def canonical(self) -> bool:
        return isinstance(self.link, Logit)

    def information_slopes(self, eta: Floats, information: Floats) -> tuple[Floats, Floats]:
        return information * self.link.curvature(eta), information * (1 - 6 * information)

    def _logs(self, eta: Floats) -> tuple[Floats, Floats, Floats]:
        """log mu, log(1 - mu) and log(d mu / d eta), accurate in both tails."""
        if isinstance(self.link, Cloglog):
            hazard = self.link.hazard(eta)
            return np.log(-np.expm1(-hazard)), -hazard, np.log(hazard) - hazard
        slope = -(eta**2 + float(np.log(2 * np.pi))) / 2
        tail, negative = ndtr(-np.abs(eta)), eta < 0
        small, large = np.log(np.maximum(tail, _THINNEST)), np.log1p(-tail)
        if (far := tail < _THINNEST).any():
            small[far] = log_ndtr(-np.abs(eta[far]))
        return np.where(negative, small, large), np.where(negative, large, small), slope

    def _simulator(self, mu: Floats, trials: Floats | None) -> Simulator:
        if trials is None:
            return lambda rng: rng.random(mu.shape) < mu
        counts = trials.astype(np.int64)
        return lambda rng: rng.binomial(counts, mu)

    def _quadrature(self, mu: Floats) -> tuple[Floats, Floats]:
        return np.array([[0.0], [1.0]]), np.log(np.maximum([1 - mu, mu], 1e-300))

    def outcomes(self, eta: Floats, s: Floats, most: int) -> tuple[Floats, Floats]:
        mu = self.link.inverse(eta)
        return np.tile([0.0, 1.0], (len(mu), 1)), np.column_stack([1 - mu, mu])

    def outside(self, y: Floats, trials: Floats | None) -> Mask:
        return (y < 0) | (y > (1 if trials is None else trials)) | (y != np.round(y))

    def recession(self, y: Floats) -> Floats:
        return (y == 1).astype(float) - (y == 0)

    def first_predictor(self, y: Floats, w: Floats) -> Floats:
        return self.link((w * y + 0.5) / (w + 1))

    def events(self, y: Floats, w: Floats) -> float:
        return float(min(w @ y, w @ (1 - y)))

    def symbolic_information(self, eta: Any, pt: Any) -> Any:
        mu = self.link.symbolic(eta, pt)
        return pt.grad(mu.sum(), eta) ** 2 / (mu * (1 - mu) + 1e-30)

    def distribution(self, pm: Any, eta: Any, trials: Any, *values: Any) -> tuple[Any, dict]:
        if self.canonical:
            chance = {"logit_p": eta}
        else:
            import pytensor.tensor as pt

            chance = {"p": pt.clip(self.link.symbolic(eta, pt), 1e-300, 1 - 1e-16)}
        return (pm.Bernoulli, chance) if trials is None else (pm.Binomial, {"n": trials, **chance})


def _outcomes(y: Floats, w: Floats, success: Floats, failure: Floats) -> Floats:
    return weighted_sum(success, w * y) + weighted_sum(failure, w * (1 - y))


def _hazards(success: Floats, failure: Floats, slope: Floats) -> tuple[Floats, Floats]:
    return np.exp(slope - success), np.exp(slope - failure)
