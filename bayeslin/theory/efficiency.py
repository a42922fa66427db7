"""What is left of the score and the information for a target, once the nuisance is estimated."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigh

from bayeslin.arrays import Floats
from bayeslin.errors import InputError

_ASYMMETRY = 1e-6
"""Allowed in a matrix scaled to a unit diagonal: enough for one printed to seven digits."""


def checked_array(name: str, value: ArrayLike, *shape: int | None) -> Floats:
    """`value` as finite floats of this shape, in which None stands for any length."""
    try:
        array = np.asarray(value, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers; {error}.") from error
    if array.ndim != len(shape) or any(
        length == 0 or wanted not in (None, length)
        for wanted, length in zip(shape, array.shape, strict=True)
    ):
        wanted = ", ".join("any" if each is None else str(each) for each in shape)
        raise InputError(f"{name} must have shape ({wanted}); got {array.shape}.")
    if not np.isfinite(array).all():
        raise InputError(f"{name} must be finite; it holds a NaN or an infinity.")
    return array


def checked_information(name: str, value: ArrayLike) -> Floats:
    """`value`, if it is a symmetric positive-definite matrix."""
    matrix = checked_array(name, value, None, None)
    matrix = checked_array(name, matrix, len(matrix), len(matrix))
    try:
        np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError as error:
        raise InputError(f"{name} must be positive definite. Drop aliased parameters.") from error
    scale = np.sqrt(np.diag(matrix))
    if (np.abs(matrix - matrix.T) > _ASYMMETRY * np.outer(scale, scale)).any():
        raise InputError(f"{name} must be symmetric.")
    return matrix


def functionals_of(target: ArrayLike, p: int) -> Floats:
    """A (q, p) matrix of weights, from one position, several, or such a matrix."""
    if np.ndim(target) == 2:
        weights = checked_array("target", target, None, p)
    else:
        index = np.atleast_1d(target)
        if index.dtype.kind not in "iu" or not ((index >= 0) & (index < p)).all():
            raise InputError(
                f"target must be positions from 0 to {p - 1}, or a matrix with a row of weights "
                f"for each target; got {target!r}."
            )
        weights = np.eye(p)[index]
    if np.linalg.matrix_rank(weights) < len(weights):
        raise InputError("The targets are linearly dependent. Remove those that others determine.")
    return weights


def relative_eigenvalues(matrix: Floats, information: Floats) -> Floats:
    """The eigenvalues of F^-1/2 M F^-1/2, in increasing order."""
    return eigh(matrix, information, eigvals_only=True)


@dataclass(frozen=True, eq=False)
class Efficient:
    """With the information in blocks [[D2, A], [A', H2]], the target's first."""

    functionals: Floats
    information: Floats
    """E = D2 - A H2^-1 A', equation (1.2)."""
    projection: Floats
    """P = [I, -A H2^-1]."""
    nu: float
    """|D2^-1/2 A H2^-1 A' D2^-1/2|, equation (1.9): the share of information lost."""

    def score(self, score: ArrayLike) -> Floats:
        """The efficient score, from the full one. Leading axes run over data sets."""
        return np.asarray(score, dtype=float) @ self.projection.T

    def variance(self, variance: ArrayLike) -> Floats:
        """P V P': the efficient score's variance. Corollary 4's formula holds only if V = F."""
        p = self.projection.shape[1]
        return self.projection @ checked_array("variance", variance, p, p) @ self.projection.T

    def centre(self, truth: ArrayLike, score: ArrayLike) -> Floats:
        """Panov's centre (1.24), from the whole true parameter and the full score there."""
        truth = checked_array("truth", truth, self.projection.shape[1])
        return self.functionals @ truth + self.score(score) @ np.linalg.inv(self.information)


def efficient(information: ArrayLike, target: ArrayLike) -> Efficient:
    """Split the full information between a target and its nuisance.

    Args:
        target: A position in the parameter, several, or a matrix with a row of weights for each.

    >>> split = efficient([[2.0, 1.0], [1.0, 1.0]], 0)
    >>> split.information.item(), split.nu
    (1.0, 0.5)
    """
    full = checked_information("information", information)
    weights = functionals_of(target, len(full))
    response = np.linalg.solve(full, weights.T).T
    left = np.linalg.inv(response @ weights.T)
    directions = np.linalg.pinv(weights)
    kept = relative_eigenvalues(left, directions.T @ full @ directions)[0]
    nu = round(max(1 - float(kept), 0.0), 15)  # The 16th decimal is rounding error.
    return Efficient(weights, left, left @ response, nu)
