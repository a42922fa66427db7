"""Counts with variance mu + mu^2 / shape."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.special import digamma, gammaln, xlogy

from bayeslin.arrays import Floats
from bayeslin.families.base import Derivatives, Parameter, Simulator, weighted_mean
from bayeslin.families.links import expit, softplus
from bayeslin.families.poisson import Counts, mixed_counts


class NegativeBinomial(Counts):
    name = "negative_binomial"
    parameters = (Parameter("shape", "shape", prior=(1.0, 3.0), limits=("zero", "Poisson")),)

    def _log_likelihood(self, y: Floats, w: Floats, eta: Floats, shape: Floats) -> Floats:
        odds = eta - np.log(shape).astype(eta.dtype)
        soft = softplus(odds)
        kernel = np.vecdot(odds - soft, w * y) - shape[..., 0] * np.vecdot(soft, w)
        return kernel + _log_rising(y, w, shape)

    def _kernel(self, y: Floats, eta: Floats, shape: Floats) -> Floats:
        return y * eta - (y + shape) * softplus(eta - np.log(shape))

    def _score(self, y: Floats, eta: Floats, *values: Any) -> Floats:
        return y - (y + values[0]) * expit(eta - np.log(values[0]))

    def _derivatives(self, y: Floats, eta: Floats, shape: Floats) -> Derivatives:
        odds = eta - np.log(shape)
        share = expit(odds)
        score = y - (y + shape) * share
        information = {(0, 0): (y + shape) * share * (1 - share)}
        if not self.free:
            return Derivatives([score], information)
        pull = score / shape
        information[0, 1] = -pull * share
        information[1, 1] = -_rise(_trigamma, y, shape) - (share + pull * (1 - share)) / shape
        return Derivatives([score, _rise(digamma, y, shape) - softplus(odds) - pull], information)

    def _expected_information(self, eta: Floats, shape: Floats) -> Floats:
        return shape * expit(eta - np.log(shape))

    def _simulator(self, mu: Floats, trials: None, shape: Floats) -> Simulator:
        return lambda rng: rng.poisson(rng.standard_gamma(shape, mu.shape) * (mu / shape))

    def _quadrature(self, mu: Floats, shape: Floats) -> tuple[Floats, Floats]:
        y, log = self._counts(mu, mu + mu**2 / shape)
        return y, log + gammaln(y + shape) + xlogy(y, mu / (mu + shape))

    def _distribution(self, mu: Floats, shape: Floats) -> Any:
        return mixed_counts(mu, shape)

    def _guess(self, y: Floats, w: Floats, eta: Floats) -> Sequence[Any]:
        mu = np.exp(eta)
        excess = weighted_mean((y - mu) ** 2 - mu, w) / weighted_mean(mu**2, w)
        return (1 / np.clip(excess, 0.01 / weighted_mean(1 + mu, w), 20),)

    def distribution(self, pm: Any, eta: Any, trials: Any, *values: Any) -> tuple[Any, dict]:
        return pm.NegativeBinomial, {"mu": pm.math.exp(eta), "alpha": values[0]}


def _trigamma(x: Floats) -> Floats:
    """SciPy's takes 20 times as long. The series is good to 1e-11 once x is moved up by 8."""
    u = 1 / (x + 8)
    v = u * u
    tail = u + v * (1 / 2 + u * (1 / 6 + v * (-1 / 30 + v * (1 / 42 - v / 30))))
    return tail + sum(1 / (x + k) ** 2 for k in range(8))


def _log_gamma(x: Floats) -> Floats:
    """By Stirling's series, good to 1e-12 from 10 on, and four times as fast as SciPy's."""
    u = 1 / x
    v = u * u
    tail = u * (1 / 12 + v * (-1 / 360 + v * (1 / 1260 - v / 1680)))
    out = (x - 0.5) * np.log(x) - x + (tail + np.log(2 * np.pi) / 2)
    small = x < 10
    out[small] = gammaln(x[small])
    return out


_STEPS: dict[Any, Callable[[Floats], Floats]] = {
    _log_gamma: np.log,
    digamma: np.reciprocal,
    _trigamma: lambda x: -1 / (x * x),
}
"""How much each function rises from x to x + 1."""
_STEPS_PER_CALL = 5
"""About how many such steps cost as much as the function itself."""


def _log_rising(y: Floats, w: Floats, shape: Floats) -> Floats:
    """The weighted sum over rows of log Gamma(y + shape) - log Gamma(shape) - log y!.

    Without that last constant, huge counts would make a sum so large that rounding hid its slope.
    """
    size = int(y.max()) + 1
    if size >= _STEPS_PER_CALL * y.shape[-1]:
        return np.vecdot(_rise(_log_gamma, y, shape) - _log_gamma(y.astype(float) + 1), w)
    # Many draws share each response, so its rows are first summed by count.
    y, w = np.broadcast_arrays(y, w)
    starts = np.arange(0, y.size // y.shape[-1] * size, size).reshape(*y.shape[:-1], 1)
    totals = np.bincount((starts + y.astype(np.intp)).ravel(), w.ravel(), starts.size * size)
    above = totals.reshape(*y.shape[:-1], size)[..., :0:-1].cumsum(axis=-1)[..., ::-1]
    return np.vecdot(np.log((np.arange(size - 1) + shape) / np.arange(1, size)), above)


def _rise(function: Callable[[Floats], Floats], y: Floats, shape: Floats) -> Floats:
    """function(y + shape) - function(shape), looked up by count where counts repeat."""
    shape = shape.astype(float, copy=False)
    size = int(y.max()) + 1
    if size >= _STEPS_PER_CALL * y.shape[-1]:
        return function(y + shape) - function(shape)
    table = np.zeros((*shape.shape[:-1], size))
    np.cumsum(_STEPS[function](np.arange(size - 1) + shape), axis=-1, out=table[..., 1:])
    starts = np.arange(0, table.size, size).reshape(shape.shape)
    return table.take(starts + y.astype(np.intp))
