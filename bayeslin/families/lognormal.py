"""Times whose logarithm has normal noise."""

import numpy as np

from bayeslin.arrays import Floats
from bayeslin.families.censored import Lifetime
from bayeslin.families.tobit import NormalNoise


class LogNormal(Lifetime, NormalNoise):
    name = "lognormal"

    def mean(self, eta: Floats, s: Floats) -> Floats:
        return np.exp(eta + self.values(s)[0] ** 2 / 2)
