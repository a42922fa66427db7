"""Facts about normal vectors, on which every bound rests."""

import math

import numpy as np
from numpy.typing import ArrayLike

from bayeslin.arrays import Floats
from bayeslin.theory.efficiency import checked_array, checked_information, relative_eigenvalues

MAX_MISMATCH = 0.5
"""Lemma 3, and each theorem that uses it, needs two precisions to differ by at most this share."""


def norm_quantile(p: int, x: float) -> float:
    """z(p, x) of Lemma 2: a standard normal p-vector is longer with probability below exp(-x)."""
    return math.sqrt(p) + math.sqrt(2 * x)


def score_quantile(eigenvalues: Floats, x: float) -> float:
    """zB of Theorem 2, from B's eigenvalues.

    The printed tr B + 6 x lmax is too small once p is large: a chi-square's sd grows as sqrt(p).
    """
    largest, squares = float(np.max(eigenvalues)), float(np.dot(eigenvalues, eigenvalues))
    excess = max(6 * x * largest, 2 * math.sqrt(x * squares) + 2 * x * largest)
    return math.sqrt(float(np.sum(eigenvalues)) + excess)


def entropy_quantile(p: int, x: float, g: float = math.inf) -> float:
    """zH of equation (1.12), for exponential moments up to the order g."""
    return 2 * math.sqrt(p) + math.sqrt(2 * x) + 4 * p * (x / g**2 + 1) / g


def gaussian_distance(shift: ArrayLike, precision: ArrayLike, other: ArrayLike) -> float:
    """Lemma 3: a bound on the TV between N(0, precision^-1) and N(shift, other^-1).

    It is 1 unless the two precisions are within a half of each other, as the lemma requires.
    """
    first = checked_information("precision", precision)
    second = checked_information("other", checked_array("other", other, *first.shape))
    move = checked_array("shift", shift, len(first))
    excess = relative_eigenvalues(second, first) - 1
    if np.abs(excess).max() > MAX_MISMATCH:
        return 1.0
    return min(math.sqrt(excess @ excess + move @ second @ move) / 2, 1.0)
