"""Counts whose variance is their mean, and what all count families share."""

from typing import Any

import numpy as np

from bayeslin.arrays import Floats, Mask
from bayeslin.families.base import Derivatives, Family, Simulator
from bayeslin.families.links import Log


class Counts(Family):
    links = (Log(),)
    support = "a whole number, zero or more"
    instead = (
        "For a rate, model the count and add offset(log(exposure)); for a positive measurement, "
        'use family="gamma".'
    )

    def outside(self, y: Floats, trials: Floats | None) -> Mask:
        return (y < 0) | (y != np.round(y))

    def recession(self, y: Floats) -> Floats:
        return -(y == 0).astype(float)

    def first_predictor(self, y: Floats, w: Floats) -> Floats:
        return np.log(y + 0.5)


class Poisson(Counts):
    name = "poisson"

    def _log_likelihood(self, y: Floats, w: Floats, eta: Floats) -> Floats:
        return np.vecdot(eta, w * y) - np.vecdot(np.exp(eta), w)

    def _derivatives(self, y: Floats, eta: Floats) -> Derivatives:
        mu = np.exp(eta)
        return Derivatives([y - mu], {(0, 0): mu})

    def _expected_information(self, eta: Floats) -> Floats:
        return np.exp(eta)

    def _simulator(self, mu: Floats, trials: None) -> Simulator:
        return lambda rng: rng.poisson(mu)

    def symbolic_information(self, eta: Any, pt: Any) -> Any:
        return pt.exp(eta)

    def distribution(self, pm: Any, eta: Any, trials: Any, *values: Any) -> tuple[Any, dict]:
        return pm.Poisson, {"mu": pm.math.exp(eta)}
