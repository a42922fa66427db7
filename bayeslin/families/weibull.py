"""Weibull times, whose logarithm has extreme-value noise. The Weibull shape is 1 / sigma."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from scipy.special import gammaln

from bayeslin.arrays import Floats
from bayeslin.families.censored import Lifetime
from bayeslin.families.links import Cloglog


class Weibull(Lifetime):
    name = "weibull"
    noise = Cloglog()

    @property
    def proportional_hazards(self) -> bool:
        return self.side > 0

    def mean(self, eta: Floats, s: Floats) -> Floats:
        return np.exp(eta + gammaln(1 + self.values(s)[0]))

    def _log_noise(self, z: Floats, w: Floats) -> Floats:
        if self.side > 0:
            return np.vecdot(z, w * self.seen) - np.vecdot(np.exp(z), w)
        hazard = Cloglog.hazard(z)
        return np.vecdot(np.where(self.seen, z - hazard, np.log(-np.expm1(-hazard))), w)

    def _influence(self, z: Floats) -> tuple[Floats, Floats]:
        hazard = Cloglog.hazard(z)
        if self.side > 0:
            return hazard - self.seen, hazard
        pull = hazard / np.expm1(hazard)
        return (
            np.where(self.seen, hazard - 1, -pull),
            np.where(self.seen, hazard, pull * (pull - 1 + hazard)),
        )

    def _expected_information(self, eta: Floats, sigma: Floats) -> Floats:
        if self.side < 0:
            return super()._expected_information(eta, sigma)
        # This tail is too slow to cut at `FAR`: Firth's penalty would level off while it matters.
        return self.noise.inverse((self.limits - eta) / sigma) / sigma**2

    def _noise_information(self, z: Floats) -> Floats:
        """Under left censoring."""
        hazard = np.exp(z)
        return np.exp(-hazard) * (1 - hazard**2 / np.expm1(-hazard))

    def _noise(self, rng: np.random.Generator, size: tuple[int, ...]) -> Floats:
        return -rng.gumbel(size=size)

    def _symbolic_noise(self, pt: Any, z: Any) -> tuple[Any, Any]:
        hazard = pt.exp(z)
        return z - hazard, -hazard if self.side > 0 else pt.log1mexp(-hazard)


class CensoredExponential(Weibull, censored_form=True):
    name = "exponential"
    fixed: ClassVar[Mapping[str, float]] = {"scale": 1.0}
