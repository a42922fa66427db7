"""Theorems 1 to 3: how close the log likelihood L is to a quadratic, and how fast it falls."""

import math

from bayeslin.arguments import positive
from bayeslin.theory.conditions import Conditions
from bayeslin.theory.records import Bound, conclude


def gradient_bound(conditions: Conditions) -> Bound:
    """Theorem 1 and Corollary 2: |F^-1/2 (grad L(v) - grad L(v*)) + F^1/2 (v - v*)| within r0.

    The bound is the spread, which also bounds the efficient score's error. It is vacuous once it
    reaches r0, the size of the linear term itself.
    """
    return conclude(
        "Theorem 1",
        "the error of the linearised score",
        conditions,
        lambda c: c.spread if c.spread < c.r0 else math.inf,
        ceiling=math.inf,
    )


def quadratic_bound(conditions: Conditions, *, target: bool = False) -> Bound:
    """Corollary 1: the log likelihood's distance from its quadratic, within r0.

    With `target`, Corollary 3: the same along the target alone, within h0.
    """
    return conclude(
        "Corollary 3" if target else "Corollary 1",
        "the error of the quadratic log likelihood",
        conditions,
        lambda c: (c.h0 if target else c.r0) * c.spread,
        ceiling=math.inf,
    )


def score_bound(conditions: Conditions, *, target: bool = False) -> Bound:
    """Theorem 2: |F^-1/2 grad L(v*)| <= zB. With `target`, Corollary 4: the efficient score."""
    return conclude(
        "Corollary 4" if target else "Theorem 2",
        "the length of the standardised score",
        conditions,
        lambda c: c.z_target if target else c.z_b,
        ceiling=math.inf,
    )


def likelihood_ratio_bound(conditions: Conditions, r: float) -> Bound:
    """Theorem 3: exp(L(v) - L(v*)) <= exp(-b r^2 / 2) at a distance r, which must reach r0."""
    r = positive("r", r)
    return conclude(
        "Theorem 3",
        f"the likelihood ratio {r:g} standard errors from the truth",
        conditions,
        lambda c: math.exp(-c.b * r**2 / 2) if r >= c.r0 else math.inf,
    )
