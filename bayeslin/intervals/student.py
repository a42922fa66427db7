"""Student's distribution, where every estimate has its own degrees of freedom.

SciPy takes longer over each than the rest of a small replicate's interval, so it is left only the
few degrees of freedom at which a series will not do.
"""

from functools import lru_cache

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import ndtri, stdtr, stdtrit

from bayeslin.arrays import Floats

_MANY = 12.0
"""From this many degrees of freedom, both series are right to six places or more."""


def quantile(df: Floats, probability: float) -> Floats:
    out = np.asarray(np.polyval(_in_reciprocal(probability), 1 / df))
    few = df < _MANY
    out[few] = stdtrit(df[few], probability)
    return out


def normal_score(df: Floats, t: Floats) -> Floats:
    """The normal quantile with the same probability as `t`, by Hill's series (1970)."""
    df, t = np.broadcast_arrays(np.minimum(df, 1e15), t)
    b, y = 48 * (df - 0.5) ** 2, (df - 0.5) * np.log1p(t * t / df)
    rest = (((-0.4 * y - 3.3) * y - 24) * y - 85.5) / (0.8 * y * y + 100 + b)
    out = np.copysign(((rest + y + 3) / b + 1) * np.sqrt(y), t)
    left = (df < _MANY) | (y > 2 * df)
    out[left] = -np.sign(t[left]) * ndtri(stdtr(df[left], -np.abs(t[left])))
    return out


@lru_cache(maxsize=16)
def _in_reciprocal(probability: float) -> Floats:
    """The quantile as a polynomial in 1 / df, highest power first."""
    fitted = Chebyshev.interpolate(lambda x: stdtrit(1 / x, probability), 9, [0, 1 / _MANY])
    return fitted.convert(kind=Polynomial).coef[::-1].astype(float)
