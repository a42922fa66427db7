"""Simulation-based calibration: the truth's rank in the posterior, when the prior drew it."""

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.special import chdtrc

from bayeslin.arrays import Floats

_ORDER = 4


def uniformity(ranks: Floats) -> float:
    """The p-value of Neyman's smooth test that ranks are uniform on (0, 1).

    The means of the first four orthonormal Legendre polynomials are asymptotically independent
    normals. They respond to an error in location, width, skewness and tails.
    """
    if not len(ranks):
        return np.nan
    means = legvander(2 * ranks - 1, _ORDER)[:, 1:].mean(axis=0)
    return float(chdtrc(_ORDER, len(ranks) * (2 * np.arange(1, _ORDER + 1) + 1) @ means**2))
