"""Families of the form y = eta + sigma * noise."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from bayeslin.arrays import Floats
from bayeslin.families.base import Derivatives, Family, Parameter, Simulator, weighted_mean
from bayeslin.families.links import Identity

SIGMA = Parameter("sigma", "scale")


class Location(Family):
    """A subclass describes its standard noise, with log density g, through four hooks."""

    links = (Identity(),)
    parameters: ClassVar[tuple[Parameter, ...]] = (SIGMA,)
    location = True

    # The hooks take the shape parameters' values last.
    _log_noise: ClassVar[Callable[..., Floats]]
    """(r, w): the weighted sum of g(r). It may overwrite r."""
    _influence: ClassVar[Callable[..., tuple[Floats, Floats]]]
    """(r): -g'(r) and -g''(r)."""
    _noise_information: ClassVar[Callable[..., Any]]
    """(): -E g''."""
    _noise: ClassVar[Callable[..., Floats]]
    """(rng, size): draws."""

    def _log_likelihood(
        self, y: Floats, w: Floats, eta: Floats, sigma: Floats, *shapes: Floats
    ) -> Floats:
        r = y - eta
        r *= (1 / sigma).astype(r.dtype)
        return self._log_noise(r, w, *shapes) - w.sum(axis=-1) * np.log(sigma[..., 0])

    def _score(self, y: Floats, eta: Floats, *values: Any) -> Floats:
        unit = 1 / values[0]
        return self._influence((y - eta) * unit, *values[1:])[0] * unit

    def _derivatives(self, y: Floats, eta: Floats, sigma: Floats, *shapes: Floats) -> Derivatives:
        unit = 1 / sigma
        r = (y - eta) * unit
        psi, curve = self._influence(r, *shapes)
        moment, lever = psi * r, curve * r
        return Derivatives(
            [psi * unit, (moment - 1) * unit],
            {
                (0, 0): curve * unit**2,
                (0, 1): (lever + psi) * unit**2,
                (1, 1): (lever * r + 2 * moment - 1) * unit**2,
            },
        )

    def _expected_information(self, eta: Floats, sigma: Floats, *shapes: Floats) -> Floats:
        return np.ones_like(eta) * (self._noise_information(*shapes) / sigma**2)

    def _simulator(self, mu: Floats, trials: None, sigma: Floats, *shapes: Floats) -> Simulator:
        return lambda rng: mu + sigma * self._noise(rng, mu.shape, *shapes)

    def _quadrature(self, mu: Floats, sigma: Floats, *shapes: Floats) -> tuple[Floats, Floats]:
        t = np.linspace(-9, 9, 61)[:, None]  # even steps in asinh r reach Student's tails
        log = self._log_noise(np.sinh(t), np.ones(1), *shapes)[:, None]
        return mu + sigma * np.sinh(t), log + np.log(np.cosh(t))

    def _guess(self, y: Floats, w: Floats, eta: Floats) -> Sequence[Any]:
        return (weighted_mean(np.abs(y - eta), w),)
