"""Theorems 4 to 6: how little of the posterior lies outside the local sets."""

import math

from scipy.special import chdtrc

from bayeslin.theory.conditions import Conditions, exp
from bayeslin.theory.records import Bound, conclude

FLAT = "The prior is flat."
_UNDERFLOW = 1e-300
"""A chi-square tail below this is about to round to zero, so Lemma 2's bound replaces it."""


def outer_mass(c: Conditions) -> float:
    """Equation (1.17), with (1.18). The radius r0 makes it no larger than Corollary 5's (1.19)."""
    lemma = -((math.sqrt(c.b) * c.r0 - math.sqrt(c.p)) ** 2) / 2
    tail = chdtrc(c.p, c.b * c.r0**2)
    log_tail = math.log(tail) if tail > _UNDERFLOW else lemma
    return exp(c.r0 * c.spread + 2 * math.exp(-c.x) - c.p / 2 * math.log(c.b) + log_tail)


def target_mass(c: Conditions) -> float:
    """rho0 exp(-x), equation (1.22)."""
    return c.rho0 * math.exp(-c.x)


def tail_bound(conditions: Conditions, *, target: bool = False) -> Bound:
    """Theorem 4: the posterior mass beyond r0. With `target`, Theorem 5: its mass beyond h0."""
    return conclude(
        "Theorem 5" if target else "Theorem 4",
        f"the posterior mass beyond {'h0' if target else 'r0'}",
        conditions,
        lambda c: min(target_mass(c) if target else outer_mass(c), 1.0),
        assumed=(FLAT,),
    )


def tail_moment_bound(conditions: Conditions) -> Bound:
    """Theorem 6: what lies outside the local set adds to the target's standardised second moment.

    It is called vacuous from 1, the whole of the Gaussian's second moment.
    """
    return conclude(
        "Theorem 6",
        "the tail's part of the second moment",
        conditions,
        lambda c: 3 * target_mass(c),
        assumed=(FLAT,),
    )
