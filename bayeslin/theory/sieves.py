"""Theorems 12 and 14: what truncating a basis does to the target's Gaussian."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve_triangular
from scipy.special import erf

from bayeslin.arguments import positive, whole
from bayeslin.arrays import Floats
from bayeslin.errors import InputError
from bayeslin.theory.conditions import deviation_level
from bayeslin.theory.efficiency import checked_array, checked_information, relative_eigenvalues

_MAX_OMITTED = 0.5
"""Condition (B), on rho and b."""
_MAX_DELTA = 0.5
"""Theorem 12's condition on delta at three times |kappa|."""


def shift_distance(shift: ArrayLike) -> Floats:
    """The TV between two Gaussians that differ only by `shift` standard errors."""
    return erf(np.abs(shift) / math.sqrt(8))


@dataclass(frozen=True)
class Truncation:
    """Theorem 12. More rows make a bias worse, so only more terms can mend a vacuous one."""

    q: int
    nu: float
    """The share of the target's information that all the terms take."""
    rho: float
    """|D2^-1/2 C kappa|: what the omitted terms pass on to the target."""
    b: float
    """|D2^-1/2 C C' D2^-1/2|: the share that the omitted terms take."""
    curvature: float
    """The delta terms of (3.8); 0 for a quadratic likelihood, infinite if delta exceeds 1/2."""
    assumed: tuple[str, ...]

    @property
    def information_error(self) -> float:
        """(3.6), with b for the printed rho: the relative error of the efficient information."""
        return self.b / (1 - self.nu)

    @property
    def trace_error(self) -> float:
        """(3.7): the sum of that error's squared eigenvalues."""
        return self.q * self.information_error**2

    @property
    def bias(self) -> float:
        """(3.8): the target's bias, in standard errors."""
        return self.rho / math.sqrt(1 - self.nu) + self.curvature

    @property
    def vacuous(self) -> bool:
        """Whether condition (B), that rho and b are at most 1/2, or the one on delta fails."""
        return not (max(self.rho, self.b) <= _MAX_OMITTED and math.isfinite(self.curvature))

    def centre_error(self, confidence: float = 0.95, a: float = 1.0) -> float:
        """(3.10): the distance between the two centres, if the score's variance is below a^2 F."""
        error = self.information_error
        length = positive("a", a) * (math.sqrt(self.q) + 2 * deviation_level(confidence))
        return self.bias + (error + math.sqrt(error)) * length


def truncation(
    information: ArrayLike,
    q: int,
    omitted: ArrayLike,
    *,
    delta: Callable[[float], float] | None = None,
) -> Truncation:
    """Theorem 12, with a large basis standing for the infinite one. It need not be orthonormal.

    Args:
        information: Of the q targets, then the kept terms, then the omitted ones.
        omitted: The omitted terms' true coefficients.
        delta: (L0)'s function for the large model; None if the likelihood is quadratic.
    """
    full = checked_information("information", information)
    coefficients = checked_array("omitted", omitted, None)
    q, last = whole("q", q, most=max(len(full) - len(coefficients), 0)), -len(coefficients)
    root = np.linalg.cholesky(full[q:, q:])
    cross = solve_triangular(root, full[q:, :q], lower=True)
    c, kappa, own = cross[last:], coefficients @ root[last:, last:], full[:q, :q]
    nu = float(relative_eigenvalues(cross.T @ cross, own)[-1])
    rho = math.sqrt(kappa @ c @ np.linalg.solve(own, kappa @ c))
    b = float(relative_eigenvalues(c.T @ c, own)[-1])
    large = "(If) The basis is large enough to hold the truth."
    if delta is None:
        return Truncation(q, nu, rho, b, 0.0, (large, "The log likelihood is quadratic."))
    r = float(np.linalg.norm(kappa))
    terms = 2 * delta(r) * r / math.sqrt(1 - nu) + 3 * delta(3 * r) * r
    smooth = f"(Lf) delta is {delta(3 * r):.3g} at three times |kappa|, and must be at most 0.5."
    curvature = terms if delta(3 * r) <= _MAX_DELTA else math.inf
    return Truncation(q, nu, rho, b, curvature, (large, smooth))


def smooth_truncation(size: int, smoothness: float, nu: float, q: int = 1) -> Truncation:
    """Theorem 14 and Remark 3: rho = b = sqrt(q) (size + 1)^(-2 smoothness) / (1 - nu).

    Both the smooth and each target's column lie in the unit Sobolev ball, in a basis that is
    orthonormal in the information. So the smooth is in standard errors: its norm grows as sqrt(n).
    """
    if not 0 <= nu < 1:
        raise InputError(f"nu must be at least 0 and below 1; got {nu!r}.")
    gamma2 = (whole("size", size, least=0) + 1) ** (-2 * positive("smoothness", smoothness))
    rho = math.sqrt(whole("q", q)) * gamma2 / (1 - nu)
    note = f"(4.8, 4.9) The smooth and the targets' columns have Sobolev smoothness {smoothness:g}."
    # b is at most the trace of C C', which is q gamma^2: above the printed value for a large q.
    return Truncation(q, nu, rho, max(rho, q * gamma2), 0.0, (note,))
