"""Noise from the logistic distribution: log-concave, with exponential tails."""

from typing import Any

import numpy as np

from bayeslin.arrays import Floats
from bayeslin.families.links import softplus
from bayeslin.families.location import Location


class Logistic(Location):
    name = "logistic"

    def objection(self, y: Floats) -> str:
        if not (np.isin(y, (0, 1)).all() and np.ptp(y)):
            return ""
        return (
            'is 0 or 1. For logistic regression use family="binomial": "logistic" is a linear '
            "model whose noise has the logistic distribution."
        )

    def _log_noise(self, r: Floats, w: Floats) -> Floats:
        return np.vecdot(r, w) - 2 * np.vecdot(softplus(r), w)

    def _influence(self, r: Floats) -> tuple[Floats, Floats]:
        psi = np.tanh(r / 2)
        return psi, (1 - psi**2) / 2

    def _noise_information(self) -> float:
        return 1 / 3

    def _noise(self, rng: np.random.Generator, size: tuple[int, ...]) -> Floats:
        return rng.logistic(size=size)

    def distribution(self, pm: Any, eta: Any, trials: Any, *values: Any) -> tuple[Any, dict]:
        return pm.Logistic, {"mu": eta, "s": values[0]}
