"""The Gaussian that follows a posterior's bulk, which leaves the mode as the dimension grows."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from bayeslin.arrays import Floats, Mask, Precision
from bayeslin.families import Derivatives
from bayeslin.inference.gaussian import Gaussian, positive
from bayeslin.models.regression.density import Density

_SETTLED = 0.02
"""A step shorter than this, in squared sds, is not worth taking."""
_WIDE = 0.35
"""The typical variance of a predictor above which three quadrature nodes are too few."""


@dataclass(frozen=True, eq=False)
class Variational:
    """A batch of Gaussians, with the log posterior's derivatives averaged over each."""

    gaussian: Gaussian
    score: Floats
    information: Floats
    third: Floats
    """(batch, rows): each row's weighted third derivative in its predictor."""
    fourth: Floats
    accurate: Mask
    """Whether the averages are good enough to serve as control variates."""


def variational_fit(density: Density, laplace: Gaussian, float32: bool) -> Variational:
    """Iterate towards a zero expected score, and a precision that is the expected information.

    The expectations are over each row's predictor, by Gauss-Hermite quadrature; scales are held
    at their means.
    """
    dtype = np.float32 if float32 else np.float64
    gaussian = Gaussian(laplace.mean.copy(), laplace.covariance.copy())
    variational = _averaged(density, gaussian, dtype)
    active, part = np.arange(len(laplace.mean)), variational
    limit = np.full(len(active), 4.0 * laplace.mean.shape[1] + 10)
    for _ in range(3):
        covariance = np.linalg.inv(positive(part.information))
        step = np.matvec(covariance, part.score)
        gain = np.vecdot(step, part.score)
        going = (gain > _SETTLED) & (gain < limit)  # the iteration need not contract
        if not going.any():
            break
        if not going.all():
            density = density.take(going)
        active, limit = active[going], gain[going]
        moved = Gaussian(gaussian.mean[active] + step[going], covariance[going])
        part = _averaged(density, moved, dtype)
        gaussian.mean[active], gaussian.covariance[active] = moved.mean, moved.covariance
        for name in ("score", "information", "third", "fourth", "accurate"):
            getattr(variational, name)[active] = getattr(part, name)
    return variational


@cache
def _quadrature(nodes: int) -> list[tuple[float, float]]:
    points, weights = np.polynomial.hermite_e.hermegauss(nodes)
    return list(zip(points.tolist(), (weights / weights.sum()).tolist(), strict=True))


def _averaged(density: Density, gaussian: Gaussian, dtype: Precision) -> Variational:
    family, theta, p = density.family, gaussian.mean, density.columns.p
    eta, y = density.predictor(theta).astype(dtype), density.y.astype(dtype)
    variance = np.abs(density.columns.variances(gaussian.covariance[:, :p, :p].astype(dtype)))
    variance += np.finfo(dtype).tiny
    sd, typical = np.sqrt(variance), variance.mean(axis=1)
    rule = _quadrature(3 if family.location or np.median(typical) < _WIDE else 5)
    nodes = np.array([point for point, _ in rule], dtype)
    weights = np.array([weight for _, weight in rule], dtype)
    rows = family.derivatives(y, eta + nodes[:, None, None] * sd, density.scales(theta))

    def average(values: Floats, by: Floats = weights) -> Floats:
        if values.ndim < 3:  # the same at every node
            return values
        return (by @ values.reshape(len(nodes), -1)).reshape(values.shape[1:])

    means = Derivatives(
        [average(values) for values in rows.score],
        {key: average(values) for key, values in rows.information.items()},
    )
    score, information = density.derivatives(theta, means)
    broken = ~np.isfinite(information.sum(axis=(1, 2)) + score.sum(axis=1))
    score[broken], information[broken] = 0, np.eye(theta.shape[1])
    # Stein's identity gives the higher derivatives from the second.
    curvature, w = rows.information[0, 0], density.w.astype(dtype)
    third = average(curvature, -weights * nodes) * (w / sd)
    fourth = average(curvature, weights * (1 - nodes**2)) * (w / variance)
    exact = not family.free and not density.penalty.jeffreys
    accurate = ~broken & (typical < (2 if len(rule) == 3 else 5) * _WIDE) & exact
    return Variational(gaussian, score, information, third, fourth, accurate)
