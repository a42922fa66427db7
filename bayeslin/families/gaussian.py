"""Normal noise."""

from typing import Any

import numpy as np

from bayeslin.arrays import Floats
from bayeslin.families.location import Location


class Gaussian(Location):
    name = "gaussian"
    least_squares = True

    def _log_noise(self, r: Floats, w: Floats) -> Floats:
        return -np.vecdot(np.square(r, out=r), w) / 2

    def _influence(self, r: Floats) -> tuple[Floats, Floats]:
        return r, np.ones_like(r)

    def _noise_information(self) -> float:
        return 1.0

    def _noise(self, rng: np.random.Generator, size: tuple[int, ...]) -> Floats:
        return rng.standard_normal(size)

    def distribution(self, pm: Any, eta: Any, trials: Any, *values: Any) -> tuple[Any, dict]:
        return pm.Normal, {"mu": eta, "sigma": values[0]}
