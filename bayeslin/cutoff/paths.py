"""Selecting along any path of nested estimates whose variances are known."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from bayeslin.arrays import Floats
from bayeslin.cutoff.clock import MAX_TICK, UNIT_TERMS, Clock
from bayeslin.cutoff.inputs import finite_numbers
from bayeslin.cutoff.noise import SMALLEST_SIGMA
from bayeslin.cutoff.result import Selection, Trace
from bayeslin.cutoff.rules import Depth, Plan, Rule
from bayeslin.cutoff.running import run, trace
from bayeslin.errors import InputError

_ALLOWED_FALL = 1e-8
"""A variance may fall by this share of itself: inverting a matrix can lose half the digits."""
_ZERO_STEP = 1e-13
"""A variance that rises by no more than this share of itself has risen only by rounding."""


def select_path(
    estimates: ArrayLike,
    variances: ArrayLike,
    *,
    rule: str = "golubev",
    depth: Depth = 2,
    h: float = 0.1,
    power: float = 1,
) -> Selection:
    """Choose among nested estimates of one quantity, ordered from the most biased to the noisiest.

    Nested means that the steps are uncorrelated, so a pair's difference has the difference of their
    variances: a regression coefficient as columns are added, for example. The rules and options are
    those of `select`, applied to the steps. The first estimate's noise is common to the whole path
    and says nothing about where to stop, so however large it is, the clock counts it as one
    ordinary step: the mean of the first ten non-zero steps in variance. Rescaling the path, or
    adding a constant to its estimates or to its variances, changes no cutoff.

    Args:
        estimates: One path, or one to a row.
        variances: Each estimate's, never falling; one row for all paths, or one for each.

    >>> chosen = select_path([2.0, 1.2, 1.01, 1.0, 1.02], [0.040, 0.041, 0.042, 0.043, 0.044])
    >>> chosen.cutoff, chosen.estimate
    (3, 1.01)
    """
    checked = Rule.checked(rule, depth, h, power)
    values = finite_numbers("estimates", estimates)
    spreads = finite_numbers("variances", variances)
    if spreads.shape not in (values.shape, values.shape[-1:]):
        raise InputError(
            f"variances has shape {spreads.shape}, but estimates has shape {values.shape}. "
            "Give one variance for each estimate."
        )
    paths, spreads = np.atleast_2d(values, spreads)
    groups = zip(paths[:, None], spreads, strict=True) if len(spreads) > 1 else [(paths, *spreads)]
    cutoffs = np.concatenate(
        [run(*_as_sequences(checked, *group), name="estimates")[0] for group in groups]
    )
    rows = np.arange(len(paths))
    chosen, sds = paths[rows, cutoffs - 1], np.sqrt(spreads[rows % len(spreads), cutoffs - 1])
    tracer = partial(_trace, checked, paths, spreads)
    if values.ndim == 1:
        return Selection(cutoffs.item(), chosen.item(), sds.item(), checked, tracer)
    return Selection(cutoffs, chosen, sds, checked, tracer)


def steps_of(paths: Floats) -> Floats:
    """The terms whose partial sums are the rows of `paths`."""
    steps = paths.copy()
    with np.errstate(over="ignore"):  # The kernel refuses a step that has overflowed.
        steps[..., 1:] -= paths[..., :-1]
    return steps


def _as_sequences(rule: Rule, paths: Floats, variances: Floats) -> tuple[Plan, Floats, Floats]:
    """The plan, the terms and the sigma with which the kernel selects along `paths`."""
    gains = _variance_steps(variances)
    ordinary = gains[1:][gains[1:] > 0][:UNIT_TERMS]
    gains[0] = unit = ordinary.sum() / len(ordinary) if len(ordinary) else variances[-1]
    if unit < max(SMALLEST_SIGMA, variances[-1] / MAX_TICK):
        raise InputError("variances are zero, or their first steps too near it to divide by.")
    plan = Plan(rule, Clock((gains / unit).cumsum()))
    steps = steps_of(paths)
    if rule.name != "akaike":
        return plan, steps, np.sqrt([unit])
    # A step that adds no variance adds no parameter. Akaike's rule charges every step 2, less its
    # square, so such a step is given the size sqrt(2).
    level = np.full_like(steps, np.sqrt(2))
    return plan, np.divide(steps, np.sqrt(gains), out=level, where=gains > 0), np.ones(1)


def _variance_steps(variances: Floats) -> Floats:
    """The variances' increments, with those that are only rounding set to zero."""
    gains = steps_of(variances)
    falls = gains < -_ALLOWED_FALL * variances
    if falls.any():
        place = int(falls.argmax())
        raise InputError(
            f"variances must start at zero or above and never fall; entry {place} is "
            f"{variances[place]:g}. Order the path from the smallest model to the largest, and "
            "use one noise level for all of it."
        )
    gains[gains <= _ZERO_STEP * variances] = 0
    return gains


def _trace(rule: Rule, paths: Floats, variances: Floats, row: int) -> Trace:
    own = variances[row % len(variances)]
    seen = trace(*_as_sequences(rule, paths[row], own), 0)
    return seen._replace(path=paths[row].copy(), sd=np.sqrt(own))
