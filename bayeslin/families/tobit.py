"""Censored normal noise."""

from typing import Any

import numpy as np
from scipy.special import erfcx, log_ndtr, ndtr

from bayeslin.arrays import Floats
from bayeslin.families.censored import Censored
from bayeslin.families.links import Identity, Probit
from bayeslin.families.location import SIGMA

_LOG_ROOT_2PI = float(np.log(2 * np.pi)) / 2


def _hazard(z: Floats) -> Floats:
    """The normal density over the upper tail."""
    return (2 / np.pi) ** 0.5 / erfcx(z * 0.5**0.5)


class NormalNoise(Censored):
    noise = Probit()

    def _log_noise(self, z: Floats, w: Floats) -> Floats:
        total = -np.vecdot(z * z, w * self.seen) / 2
        if len(self.seen) > 1:
            return total + np.vecdot(log_ndtr(-self.side * z), w * ~self.seen)
        hidden = np.flatnonzero(~self.seen[0] & w.any(axis=0))  # the tail is most of the cost
        return total + np.vecdot(log_ndtr(-self.side * z.take(hidden, -1)), w.take(hidden, -1))

    def _influence(self, z: Floats) -> tuple[Floats, Floats]:
        beyond = self.side * z
        hazard = _hazard(beyond)
        curve = np.clip(hazard * (hazard - beyond), 0, 1)
        return np.where(self.seen, z, self.side * hazard), np.where(self.seen, 1, curve)

    def _noise_information(self, z: Floats) -> Floats:
        z = self.side * z
        return ndtr(z) + self.noise.slope(z) * (_hazard(z) - z)

    def _noise(self, rng: np.random.Generator, size: tuple[int, ...]) -> Floats:
        return rng.standard_normal(size)

    def _symbolic_noise(self, pt: Any, z: Any) -> tuple[Any, Any]:
        from pymc.distributions.dist_math import normal_lcdf

        return -(z**2) / 2 - _LOG_ROOT_2PI, normal_lcdf(0, 1, -self.side * z)


class Tobit(NormalNoise, censored_form=True):
    name = "gaussian"
    links = (Identity(),)
    parameters = (SIGMA,)
    location = True

    def mean(self, eta: Floats, s: Floats) -> Floats:
        return eta

    @property
    def can_separate(self) -> bool:
        """It `recedes`, but its predictor has the response's units."""
        return False
