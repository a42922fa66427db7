"""The maximum of a Gaussian likelihood, which needs no search."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.inference.gaussian import Gaussian
from bayeslin.inference.newton import Mode
from bayeslin.models.regression.density import Density
from bayeslin.models.regression.guesses import regress


def least_squares(density: Density) -> Mode:
    """With the unbiased variance, RSS / (n - p)."""
    family, y, w, p = density.family, density.y, density.w, density.columns.p
    theta = regress(density, y, w)
    theta += regress(density, y - theta @ density.columns.t, w)  # undoes the rounding of the first
    batch, size = len(theta), p + len(family.free)
    information, found = np.zeros((batch, size, size)), np.ones(batch, bool)
    if family.free:
        freedom = w.sum(axis=1) - p
        residual = y - density.predictor(theta)
        variance = np.vecdot(residual * residual, w) / np.maximum(freedom, 1)
        theta = np.column_stack([theta, np.log(np.maximum(variance, 1e-280)) / 2])
        information[:, p, p] = 2 * np.maximum(freedom, 1)
        found &= freedom > 0
    sigma = family.values(density.scales(theta))[0]
    normal, covariance = density.columns.normal(w), np.zeros_like(information)
    np.divide(normal.gram, sigma[..., None] ** 2, out=information[:, :p, :p])
    np.multiply(normal.inverse, sigma[..., None] ** 2, out=covariance[:, :p, :p])
    covariance[:, p:, p:] = 1 / information[:, p:, p:]
    return Solved(theta, information, np.zeros_like(theta), found, covariance)


@dataclass(frozen=True, eq=False)
class Solved(Mode):
    """Its information is inverted already: once for all the members that share their weights."""

    covariance: Floats

    def take(self, members: Ints | Mask) -> Self:
        return type(self)(*(part[members] for part in vars(self).values()))

    def gaussian(self) -> Gaussian:
        return Gaussian(self.point, self.covariance)
