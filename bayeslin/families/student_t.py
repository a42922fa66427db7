"""Student's t noise, whose likelihood can have several modes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import digamma, zeta

from bayeslin.arrays import Floats
from bayeslin.families.base import Derivatives, Parameter, weighted_sum
from bayeslin.families.location import SIGMA, Location

# With nu free to reach 0, a plane through any p rows has infinite likelihood; hence the floor.
NU = Parameter("nu", "shape", floor=1.0, prior=(2.0, 1.5), limits=("Cauchy", "Gaussian"))
_SHIFT = 8


def _log_height(df: Floats) -> Floats:
    """The log density at zero, to 1e-11. On few rows, SciPy's `betaln` costs more than the rest.

    Gamma(x + 1/2) / Gamma(x) is taken from its series at a larger x, then by the recurrence.
    """
    ratio = (1 - 1 / np.add.outer(1.0 + 2 * np.arange(_SHIFT), df)).prod(axis=0)
    u = 1 / (df / 2 + _SHIFT)
    series = u * np.polyval([17 / 14336, -1 / 640, 1 / 192, -1 / 8], u * u)
    return series + np.log(ratio * np.sqrt((0.5 + _SHIFT / df) / np.pi))


class StudentT(Location):
    name = "student_t"
    parameters = (SIGMA, NU)
    unimodal = False

    def _log_noise(self, r: Floats, w: Floats, nu: Floats) -> Floats:
        np.square(r, out=r)
        r *= (1 / nu).astype(r.dtype)
        df = nu[..., 0]
        spread = weighted_sum(np.log1p(r, out=r), w)
        return w.sum(axis=-1) * _log_height(df) - (df + 1) / 2 * spread

    def _influence(self, r: Floats, nu: Floats) -> tuple[Floats, Floats]:
        damp = 1 / (nu + r * r)
        weight = (nu + 1) * damp
        return weight * r, weight * (2 * nu * damp - 1)

    def _derivatives(self, y: Floats, eta: Floats, sigma: Floats, *shapes: Floats) -> Derivatives:
        score, information = super()._derivatives(y, eta, sigma, *shapes)
        if NU not in self.free:
            return Derivatives(score, information)
        (nu,) = shapes
        r = (y - eta) / sigma
        square = r * r
        damp = 1 / (nu + square)
        share = square * damp
        slope = (digamma((nu + 1) / 2) - digamma(nu / 2) - 1 / nu) / 2
        curve = (zeta(2, nu / 2) - zeta(2, (nu + 1) / 2)) / 4 - 1 / (2 * nu**2)
        cross = (damp - share) * damp * r / sigma
        return Derivatives(
            [*score, slope + (share * (1 + 1 / nu) - np.log1p(square / nu)) / 2],
            {
                **information,
                (0, 2): cross,
                (1, 2): cross * r,
                (2, 2): curve + share * (2 * damp - (nu - 1) / nu * share) / (2 * nu),
            },
        )

    def _noise_information(self, nu: Floats) -> Floats:
        return (nu + 1) / (nu + 3)

    def _noise(self, rng: np.random.Generator, size: tuple[int, ...], nu: Floats) -> Floats:
        return rng.standard_t(nu, size)

    def _guess(self, y: Floats, w: Floats, eta: Floats) -> Sequence[Any]:
        return (*super()._guess(y, w, eta), 4.0)

    def distribution(self, pm: Any, eta: Any, trials: Any, *values: Any) -> tuple[Any, dict]:
        return pm.StudentT, {"mu": eta, "sigma": values[0], "nu": values[1]}
