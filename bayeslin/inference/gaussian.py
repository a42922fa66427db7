"""A batch of Gaussians, and the positive-definite algebra that produces them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayeslin.algebra.factors import are_positive, roots
from bayeslin.arrays import Floats, Ints, Mask


@dataclass(frozen=True, eq=False)
class Gaussian:
    """Leading axes, if any, run over the members of a batch."""

    mean: Floats
    covariance: Floats

    def take(self, members: Ints | Mask | int) -> Self:
        return type(self)(self.mean[members], self.covariance[members])

    def project(self, functionals: Floats) -> Self:
        """The distribution of `functionals @ theta`."""
        return type(self)(self.mean @ functionals.T, functionals @ self.covariance @ functionals.T)

    def variances(self, functionals: Floats) -> Floats:
        """The variance of each functional, without forming their covariance."""
        return np.vecdot(functionals @ self.covariance, functionals)

    @property
    def root(self) -> Floats:
        """The lower Cholesky factor of the covariance."""
        return cholesky(self.covariance)

    def log_density(self, points: Floats) -> Floats:
        """Of a single Gaussian, at any array of points."""
        root = self.root
        z = (points - self.mean) @ np.linalg.inv(root).T
        return -(np.vecdot(z, z) + len(root) * np.log(2 * np.pi)) / 2 - log_determinant(root)


def log_determinant(root: Floats) -> Floats:
    """Of triangular matrices."""
    return np.log(np.diagonal(root, axis1=-2, axis2=-1)).sum(axis=-1)


def cholesky(matrices: Floats) -> Floats:
    """Lower factors, of the nearest positive-definite matrices if rounding has spoilt any."""
    root, found = roots(matrices)
    if not found.all():
        root[~found] = np.linalg.cholesky(_reflected(matrices[~found]))
    return root


def positive(matrices: Floats) -> Floats:
    """The matrices with any negative curvature reversed, so that a Newton step climbs."""
    if (found := are_positive(matrices)).all():
        return matrices
    out = matrices.copy()
    out[~found] = _reflected(matrices[~found])
    return out


def _reflected(matrices: Floats) -> Floats:
    scale = np.sqrt(np.abs(np.diagonal(matrices, axis1=-2, axis2=-1)) + 1e-300)
    outer = scale[..., :, None] * scale[..., None, :]
    values, vectors = np.linalg.eigh(np.nan_to_num(matrices / outer).clip(-1e13, 1e13))
    values = np.abs(values)
    values = np.maximum(values, 1e-13 * np.maximum(values.max(axis=-1, keepdims=True), 1))
    return (vectors * values[..., None, :]) @ vectors.mT * outer
