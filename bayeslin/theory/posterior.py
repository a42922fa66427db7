"""Theorems 7 to 9: the target's posterior against N(Panov's centre, E^-1), under a flat prior."""

import math

from bayeslin.errors import InputError
from bayeslin.theory.conditions import Conditions, exp
from bayeslin.theory.gaussians import MAX_MISMATCH
from bayeslin.theory.records import Bound, conclude
from bayeslin.theory.tails import FLAT, target_mass

DISTANCE = "the TV between the posterior and its Gaussian"


def distance(c: Conditions) -> float:
    """The TV that Theorem 8's lower bound implies, with the tail's mass, which (1.41) omits."""
    return -math.expm1(-c.exponent) + math.exp(-c.x) + target_mass(c)


def _moments(c: Conditions) -> float:
    """Theorem 9's Delta, whose proof needs it to be at most 1."""
    value = 2 * c.exponent + 6 * (math.exp(-c.x) + target_mass(c))
    return value if value <= 1 else math.inf


def _growth(c: Conditions) -> float:
    """Theorem 7: the most that a posterior expectation can be, over the Gaussian's."""
    return exp(c.exponent + 2 * math.exp(-c.x))


def _mismatch(q: int, alpha: float, beta: float) -> float:
    """(1.27): the TV between Gaussians whose precisions differ by alpha and centres by beta."""
    if alpha > MAX_MISMATCH:
        return math.inf
    return math.sqrt(alpha**2 * q + (1 + alpha) ** 2 * beta**2) / 2


def tv_bound(conditions: Conditions) -> Bound:
    """Theorem 9: TV <= 1 - exp(-2 h0 spread) + (1 + rho0) exp(-x)."""
    return conclude(
        "Theorem 9", DISTANCE, conditions, lambda c: min(distance(c), 1.0), assumed=(FLAT,)
    )


def moment_bound(conditions: Conditions) -> Bound:
    """Theorem 9: Delta bounds both |E^1/2 (mean - centre)|^2 and |I - E^1/2 Cov E^1/2|."""
    quantity = "the error of the posterior's mean and covariance"
    return conclude("Theorem 9", quantity, conditions, _moments, assumed=(FLAT,))


def probability_bound(conditions: Conditions, chance: float) -> Bound:
    """Theorems 7 and 8 for an indicator: the posterior mass of a set of Gaussian mass `chance`."""
    if not 0 < chance < 1:
        raise InputError(f"chance must be above 0 and below 1; got {chance!r}.")
    return conclude(
        "Theorems 7 and 8",
        f"the posterior mass of a set of Gaussian mass {chance:g}",
        conditions,
        lambda c: min(_growth(c) * chance + target_mass(c), 1.0),
        lower=lambda c: exp(-c.exponent) * chance - math.exp(-c.x) - target_mass(c),
        assumed=(FLAT,),
    )


def second_moment_bound(conditions: Conditions) -> Bound:
    """Corollaries 6 and 8: the standardised second moment about the centre, in any direction.

    The Gaussian's is 1, so the bound is called vacuous once it allows everything from 0 to 2.
    """
    return conclude(
        "Corollaries 6 and 8",
        "the second moment about the centre",
        conditions,
        lambda c: _growth(c) + 3 * target_mass(c),
        lower=lambda c: exp(-c.exponent) - 3 * math.exp(-c.x) - target_mass(c),
        ceiling=2.0,
        assumed=(FLAT,),
    )


def recentred_bound(conditions: Conditions, alpha: float, beta: float) -> Bound:
    """Corollaries 7 and 8: the TV to a Gaussian with another centre and precision, as the MLE's.

    Args:
        alpha: |I - D1^-1 E D1^-1|, for the other precision D1^2.
        beta: |E^1/2 (Panov's centre - the other centre)|. Both are held fixed in `n_to_bite`.
    """
    if not (alpha >= 0 and beta >= 0):
        raise InputError(f"alpha and beta must be zero or more; got {alpha!r} and {beta!r}.")
    return conclude(
        "Corollaries 7 and 8",
        DISTANCE,
        conditions,
        lambda c: min(distance(c) + _mismatch(c.q, alpha, beta), 1.0),
        assumed=(FLAT, f"The scales differ by {alpha:.3g} and the centres by {beta:.3g} at most."),
    )


def ellipsoid_bound(conditions: Conditions) -> Bound:
    """Corollary 9: the TV to the Gaussian with the posterior's own mean and covariance.

    Delta bounds the square of the mean's error, so tau = sqrt(q Delta^2 + (1 + Delta)^2 Delta) / 2.
    """

    def upper(c: Conditions) -> float:
        error = _moments(c)
        return min(distance(c) + _mismatch(c.q, error, math.sqrt(error)), 1.0)

    return conclude("Corollary 9", DISTANCE, conditions, upper, assumed=(FLAT,))
