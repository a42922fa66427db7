"""Section 1.3: what a prior that is not flat adds to Theorem 9."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigh

from bayeslin.arrays import Floats
from bayeslin.errors import InputError
from bayeslin.theory.conditions import Conditions, exp
from bayeslin.theory.efficiency import checked_array, checked_information
from bayeslin.theory.gaussians import MAX_MISMATCH
from bayeslin.theory.posterior import DISTANCE, distance
from bayeslin.theory.records import Bound, conclude
from bayeslin.theory.tails import outer_mass

_ROUNDING = 1e-8
"""An eigenvalue this far below zero, as a share of the largest, is taken for rounding error."""


@dataclass(frozen=True, eq=False)
class Flatness:
    """A Gaussian prior with precision G2, measured against the information F."""

    eigenvalues: Floats
    """Of F^-1/2 G2 F^-1/2."""
    offsets: Floats
    """The truth less the prior's mean, in standard errors along each eigenvector."""

    @property
    def eps(self) -> float:
        return float(self.eigenvalues.max())

    @property
    def d(self) -> float:
        return float(np.linalg.norm(self.eigenvalues))

    @property
    def beta(self) -> float:
        """|(F + G2)^-1/2 G2 (truth - prior mean)|: the prior's pull."""
        pull = self.eigenvalues * self.offsets / np.sqrt(1 + self.eigenvalues)
        return float(np.linalg.norm(pull))

    def tau(self, z_b: float) -> float:
        """Theorem 10's addition to the TV; infinite unless eps <= 1/2."""
        eps = self.eps
        if eps > MAX_MISMATCH:
            return math.inf
        return math.sqrt((1 + eps) * (3 * self.beta + eps * z_b) ** 2 + self.d**2) / 2

    def scaled(self, factor: float) -> Self:
        """The same prior against `factor` times as many rows."""
        return type(self)(self.eigenvalues / factor, self.offsets * math.sqrt(factor))


def flatness(information: ArrayLike, precision: ArrayLike, offset: ArrayLike) -> Flatness:
    """Theorem 10's measures of a Gaussian prior.

    In section 4.1's regression, F = I / sigma^2 and G2 = I / tau^2, so d^2 = (sigma / tau)^4 p and
    beta is about sigma |truth| / tau^2.

    Args:
        precision: The prior's, G2. It may be singular, where the prior is flat.
        offset: The truth less the prior's mean.
    """
    full = checked_information("information", information)
    values, vectors = eigh(checked_array("precision", precision, *full.shape), full)
    if values[0] < -_ROUNDING * np.abs(values).max():
        raise InputError(f"precision has a negative eigenvalue ({values[0]:.3g}); it must not.")
    offsets = vectors.T @ full @ checked_array("offset", offset, len(full))
    return Flatness(np.maximum(values, 0), offsets)


def gaussian_prior_bound(conditions: Conditions, prior: Flatness) -> Bound:
    """Theorem 10: Theorem 9's bound on the TV, plus tau."""
    note = (
        f"The prior is Gaussian, with eps = {prior.eps:.3g} (which must be at most 0.5), "
        f"d = {prior.d:.3g} and beta = {prior.beta:.3g}."
    )
    return conclude(
        "Theorem 10",
        DISTANCE,
        conditions,
        lambda c: min(distance(c) + prior.scaled(c.n / conditions.n).tau(c.z_b), 1.0),
        assumed=(note,),
    )


def smooth_prior_bound(
    conditions: Conditions, alpha: Callable[[float], float], peak: float
) -> Bound:
    """Section 1.3: Theorem 9's bound on the TV, for any prior that varies slowly.

    With t the tail of Theorem 4, the posterior is at least exp(-alpha) / (exp(alpha) + peak t)
    times the flat prior's on the local set, and the shortfall adds to the TV.

    Args:
        alpha: The most that the log prior changes within r standard errors of the truth.
        peak: The prior's greatest density over its density at the truth.
    """
    if not 1 <= peak < math.inf:
        raise InputError(f"peak is a ratio of densities, finite and at least 1; got {peak!r}.")

    def upper(c: Conditions) -> float:
        change, tail = alpha(c.r0 * math.sqrt(conditions.n / c.n)), min(outer_mass(c), 1.0)
        return min(distance(c) + 1 - exp(-change) * (1 - tail) / (exp(change) + peak * tail), 1.0)

    note = (
        f"The log prior changes by at most {alpha(conditions.r0):.3g} within r0 of the truth, and "
        f"the prior is nowhere over {peak:.3g} times its value there."
    )
    return conclude("Section 1.3", DISTANCE, conditions, upper, assumed=(note,))
