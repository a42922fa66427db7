"""Censored normal noise."""

from typing import Any

import numpy as np
from scipy.special import erfcx, log_ndtr, ndtr

from bayeslin.arrays import Floats
from bayeslin.families.censored import Censored
from bayeslin.families.links import SHALLOW_TAIL, Identity, Probit
from bayeslin.families.location import SIGMA

_LOG_ROOT_2PI = float(np.log(2 * np.pi)) / 2


def _hazard(z: Floats) -> Floats:
    """The normal density over the upper tail."""
    return (2 / np.pi) ** 0.5 / erfcx(z * 0.5**0.5)


class NormalNoise(Censored):
    noise = Probit()

    def _hidden(self, z: Floats) -> tuple[Any, Floats]:
        """The censored rows, whose tails are most of the cost, and how far out each limit is."""
        seen = self.seen if len(self.seen) > 1 else self.seen[0]
        index = (..., *np.nonzero(~seen))
        return index, self.side * z[index]

    def _log_noise(self, z: Floats, w: Floats) -> Floats:
        (index, beyond), terms = self._hidden(z), z * z / -2
        shallow = beyond.max(initial=0) < SHALLOW_TAIL
        terms[index] = np.log(ndtr(-beyond)) if shallow else log_ndtr(-beyond)
        return np.vecdot(terms, w)

    def _influence(self, z: Floats) -> tuple[Floats, Floats]:
        (index, beyond), psi, curve = self._hidden(z), z.copy(), np.ones_like(z)
        hazard = _hazard(beyond)
        psi[index], curve[index] = self.side * hazard, np.clip(hazard * (hazard - beyond), 0, 1)
        return psi, curve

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
