"""The Gaussian that follows a posterior's bulk, which leaves the mode as the dimension grows."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from bayeslin.algebra.factors import inverse
from bayeslin.arrays import Floats, Ints, Mask, Precision
from bayeslin.families import Derivatives
from bayeslin.inference.gaussian import Gaussian, positive
from bayeslin.models.regression.density import Density

_SETTLED = 0.02
"""A step shorter than this, in squared sds, is not worth taking."""
_WIDE = 0.35
"""The typical variance of a predictor above which three quadrature nodes are too few."""
_SLIGHT = 0.15
"""The typical variance of a predictor below which a first-order step is as good as a sweep."""
_VAST = 5.0
"""With this variance in some row's predictor, its likelihood is more like a wall than a bump."""
_SWEEPS, _DAMPING, _MATCHED = 8, 0.7, 0.002
"""Expectation propagation: the most sweeps, the share of each that is taken, and the sum over rows
of their moments' squared mismatches, per coefficient, at which it stops."""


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

    def put(self, members: Ints, other: Self) -> None:
        self.gaussian.mean[members] = other.gaussian.mean
        self.gaussian.covariance[members] = other.gaussian.covariance
        for name in ("score", "information", "third", "fourth", "accurate"):
            getattr(self, name)[members] = getattr(other, name)


def variational_fit(density: Density, laplace: Gaussian, float32: bool) -> Variational:
    """Iterate towards a zero expected score, and a precision that is the expected information.

    The expectations are over each row's predictor, by Gauss-Hermite quadrature; scales are held
    at their means.
    """
    dtype = np.float32 if float32 else np.float64
    gaussian = Gaussian(laplace.mean.copy(), laplace.covariance.copy())
    variance = _variances(density, gaussian, dtype)
    if density.rounded and variance.mean() < _SLIGHT:
        gaussian.mean[:] += _towards_the_mean(density.at_precision(dtype), laplace, variance)
    variational = _averaged(density, gaussian, variance)
    walled = density.by_rows and density.family.can_separate and density.family.takes_groups
    vast = (variance.max(axis=1) > _VAST) & walled
    if vast.any():
        found = _propagated(density.take(vast), laplace.take(vast), variance[vast])
        variational.put(np.flatnonzero(vast), found)
    active, part = np.arange(len(laplace.mean)), variational
    limit = np.full(len(active), 4.0 * laplace.mean.shape[1] + 10)
    for _ in range(3):
        covariance = inverse(positive(part.information))
        step = np.matvec(covariance, part.score)
        gain = np.vecdot(step, part.score)
        going = (gain > _SETTLED) & (gain < limit)  # the iteration need not contract
        if not going.any():
            break
        if not going.all():
            density = density.take(going)
        active, limit = active[going], gain[going]
        moved = Gaussian(gaussian.mean[active] + step[going], covariance[going])
        part = _averaged(density, moved, _variances(density, moved, dtype))
        variational.put(active, part)
    return variational


def _towards_the_mean(density: Density, laplace: Gaussian, variance: Floats) -> Floats:
    """The first-order step from the mode, which often saves a sweep; none where it is long."""
    eta, family = density.predictor(laplace.mean), density.family
    lean = family.information_slopes(eta, family.expected_information(eta, eta[:, :0]))[0]
    pull = (lean * variance * density.w) @ density.columns.like(lean).T / -2
    step = np.matvec(laplace.covariance, pull)
    return np.where((variance.max(axis=1) < _VAST)[:, None], step, 0)


def _propagated(density: Density, gaussian: Gaussian, variance: Floats) -> Variational:
    """By expectation propagation (Minka), which matches each row's predictor's mean and variance.

    The variational Gaussian would shrink from the walls, and miss the long tails behind them.
    """
    family, theta, p, dtype = density.family, gaussian.mean, density.columns.p, variance.dtype
    nodes, weights = np.array(_quadrature(15), dtype).T
    powers = weights * nodes ** np.arange(4, dtype=dtype)[:, None]
    y, w, z = density.y.astype(dtype), density.w.astype(dtype), nodes[:, None, None]
    # Each row's likelihood is stood in for by a Gaussian one, with this slope and curvature.
    rows, eta = density.rows(theta), density.predictor(theta)
    slope, curvature, scales = rows.score[0], rows.information[0, 0], density.scales(theta)
    for _ in range(_SWEEPS):
        sd = np.sqrt(variance)
        centre, linear, square = (
            each.astype(dtype) for each in (eta, slope * sd, curvature * variance / 2)
        )
        log = family.kernel(y, centre + z * sd, scales) - z * (linear - z * square)
        log = w * np.fmax(log, -1e30)  # a mean can overflow in a row of no weight
        log -= log.max(axis=0)
        total, *raw = np.tensordot(powers, np.exp(log, out=log), 1)
        mean, second, third = (each / total for each in raw)
        spread = np.maximum(second - mean * mean, 0.1)
        share = np.where(density.w > 0, _DAMPING / density.w, 0)
        slope = slope + share * mean / (spread * sd)
        curvature = np.maximum(curvature + share * (1 / spread - 1) / variance, 0)
        moved = {**rows.information, (0, 0): curvature.astype(dtype)}
        score, information = density.derivatives(
            theta, Derivatives([slope.astype(dtype), *rows.score[1:]], moved)
        )
        broken = ~np.isfinite(information.sum(axis=(1, 2)) + score.sum(axis=1))
        score[broken], information[broken] = 0, inverse(gaussian.covariance[broken])
        score[:, p:], information[:, p:, :p], information[:, :p, p:] = 0, 0, 0  # scales are held
        covariance = inverse(information := positive(information))
        theta = theta + np.matvec(covariance, score)
        eta, before = density.predictor(theta), eta
        slope -= curvature * (eta - before)
        gaussian = Gaussian(theta, covariance)
        skew = (third - mean * (3 * second - 2 * mean * mean)) / (spread * sd) ** 3
        if (mean**2 + (spread - 1) ** 2 / 2).sum(axis=1).mean() < _MATCHED * p:
            break
        variance = _variances(density, gaussian, dtype.type)
    return Variational(gaussian, 0 * score, information, skew, 0 * skew, np.zeros(len(theta), bool))


def _variances(density: Density, gaussian: Gaussian, dtype: Precision) -> Floats:
    """Of each row's predictor."""
    p = density.columns.p
    variance = np.abs(density.columns.variances(gaussian.covariance[:, :p, :p].astype(dtype)))
    return variance + np.finfo(dtype).tiny


@cache
def _quadrature(nodes: int) -> list[tuple[float, float]]:
    points, weights = np.polynomial.hermite_e.hermegauss(nodes)
    return list(zip(points.tolist(), (weights / weights.sum()).tolist(), strict=True))


def _averaged(density: Density, gaussian: Gaussian, variance: Floats) -> Variational:
    family, theta, dtype = density.family, gaussian.mean, variance.dtype
    density = density.at_precision(dtype.type)
    eta, y = (each.astype(dtype, copy=False) for each in (density.predictor(theta), density.y))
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
