"""Selecting the cutoff of a sequence observed in white noise."""

import math
from functools import lru_cache, partial

import numpy as np
from numpy.typing import ArrayLike

from bayeslin.cutoff.clock import Clock
from bayeslin.cutoff.inputs import not_finite, numbers
from bayeslin.cutoff.noise import sequence_sigma
from bayeslin.cutoff.result import SequenceSelection
from bayeslin.cutoff.rules import Depth, Plan, Rule
from bayeslin.cutoff.running import run, trace


def select(
    y: ArrayLike,
    sigma: float | str,
    *,
    rule: str = "golubev",
    depth: Depth = 2,
    h: float = 0.1,
    weights: ArrayLike | None = None,
    power: float = 1,
    n_jobs: int | None = None,
) -> SequenceSelection:
    """Choose how many terms of `y_k = theta_k + sigma xi_k` to add, to estimate `sum l_k theta_k`.

    With `L(w) = l_1 y_1 + ... + l_w y_w` and the noise envelope V, the cutoff is the first w to
    minimise:

    - "golubev": `sigma V(w)` plus the largest sum of `[|L(b) - L(a)| - sigma V(b - a)]+` over the
      links (a, b) of a chain `w = w_1 <= ... <= w_depth` on the grid;
    - "goldenshluger_lepski": `sigma V(w) + max over b > w of [|L(b) - L(w)| - sigma V(b)]+`;
    - "akaike": `2 sigma^2 w - (y_1^2 + ... + y_w^2)`, over every w.

    The rules aim at a small error, not at coverage, and see nothing beyond the last term.
    Source: Golubev (2020), Problems of Information Transmission, formulas (16) and (6).

    Args:
        y: One sequence, or one to a row.
        sigma: The noise sd, or "estimate" for the root mean square of each sequence's second half.
        depth: The points in a chain, at least 2; None or `math.inf` for no limit.
        h: Each grid point has at least 1 + h times the variance of the one before.
        weights: The l_k; ones by default. V then reads the sum of their squares in place of w.
        power: The p, at least 1, of the loss `|error|^p`.
        n_jobs: The most threads to use; by default a large batch takes every core.

    >>> chosen = select([9.0, 6.0, 4.0, 0.3, -0.2, 0.1], sigma=1.0)
    >>> chosen.cutoff, chosen.estimate
    (3, 19.0)
    """
    terms = numbers("y", y)
    length = terms.shape[-1]
    if weights is None:
        plan = _unweighted_plan(length, rule, depth, h, power)
    else:
        plan = Plan(Rule.checked(rule, depth, h, power), Clock.of(length, weights))
    sigmas = sequence_sigma(terms, sigma)
    cutoffs, sums = run(plan, terms, sigmas, name="y", n_jobs=n_jobs)

    clock, tracer = plan.clock, partial(trace, plan, terms, sigmas)
    if weights is not None:
        with np.errstate(over="ignore"):
            sums *= clock.unit
        if not np.isfinite(sums).all():
            raise not_finite("y", terms)
    if terms.ndim == 1:
        cutoff, noise = cutoffs.item(), sigmas.item()
        sd = noise * clock.unit * math.sqrt(clock.ticks[cutoff - 1])
        return SequenceSelection(cutoff, sums.item(), sd, plan.rule, tracer, noise)
    sds = sigmas * clock.unit * np.sqrt(clock.at(cutoffs))
    noises = sigmas if isinstance(sigma, str) else sigmas.item()
    return SequenceSelection(cutoffs, sums, sds, plan.rule, tracer, noises)


def _unweighted_plan(length: int, rule: str, depth: Depth, h: float, power: float) -> Plan:
    try:
        return _cached_plan(length, rule, depth, h, power)
    except TypeError:  # An option cannot be hashed: let the checks name it.
        return _cached_plan.__wrapped__(length, rule, depth, h, power)


@lru_cache(maxsize=16, typed=True)
def _cached_plan(length: int, rule: str, depth: Depth, h: float, power: float) -> Plan:
    return Plan(Rule.checked(rule, depth, h, power), Clock.of(length))
