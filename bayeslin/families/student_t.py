"""Student's t noise, whose likelihood can have several modes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import betaln, digamma, zeta

from bayeslin.arrays import Floats
from bayeslin.families.base import Derivatives, Parameter
from bayeslin.families.location import SIGMA, Location

# With nu free to reach 0, a plane through any p rows has infinite likelihood; hence the floor.
NU = Parameter("nu", "shape", floor=1.0, prior=(2.0, 1.5), limits=("Cauchy", "Gaussian"))


class StudentT(Location):
    name = "student_t"
    parameters = (SIGMA, NU)
    unimodal = False

    def _log_noise(self, r: Floats, w: Floats, nu: Floats) -> Floats:
        np.square(r, out=r)
        r *= (1 / nu).astype(r.dtype)
        df = nu[..., 0]
        constant = betaln(df / 2, 0.5) + np.log(df) / 2
        return -(df + 1) / 2 * np.vecdot(np.log1p(r, out=r), w) - w.sum(axis=-1) * constant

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
