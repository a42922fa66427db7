"""A floor on the widening of an interval for events, from their dispersion pooled over all units.

The jackknife judges each arm by its own units. An arm that happened to see few events shows little
variation, and one that saw none shows none, however much the other units vary. So one correlation
within units is also estimated from all their Pearson residuals, and turned into each target's
design effect (Moulton).
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.special import chdtrc, ndtri

from bayeslin.algebra.sums import power_sums
from bayeslin.arrays import Floats, Ints
from bayeslin.intervals import student
from bayeslin.intervals.linearised import Linearised

_SPARE = 0.5
"""With fewer degrees of freedom between units, the model has a term for each, and fits it."""
_UNREMARKABLE, _SUSPECT = 0.5, 0.2
"""Rows get none of the floor at the first of these p-values, and all of it at the second. A few
rows often hide a tripled variance from a stricter test. This ramp is close to the rule that widens
sound data least while covering 94% at every dispersion."""


def pooled_widening(fit: Linearised, each: Floats, clusters: Ints | None, level: float) -> Floats:
    """By member and target; 1 where the units leave nothing to measure.

    `each` counts the trials in a row. Without `clusters`, a row is a unit.
    """
    by_unit = _summing(clusters)
    exposure = np.sqrt(fit.weight * each)  # how far a shift that all its trials share moves a row
    variance = by_unit(fit.weight) + np.finfo(fit.weight.dtype).tiny
    sizes = by_unit(exposure) ** 2 / variance
    copies = np.ones_like(sizes) * (1 if fit.copies is None else fit.copies)
    if clusters is None and fit.spread is not None:
        leverage = fit.weight * fit.spread
    else:
        means = by_unit(fit.weight[:, None] * fit.t)
        leverage = (means * (fit.covariance @ means)).sum(axis=1) / variance
    spare = copies * (1 - leverage)

    # A correlation shows most in the rows that have most trials, so these count for more (Tarone).
    counts = sizes if clusters is None else np.ones(1)
    kept = _total(counts * spare)
    freedom = np.maximum(kept**2 / _total(counts**2 * spare), 1)
    dispersion = _total(copies * counts * by_unit(fit.score) ** 2 / variance) / np.maximum(kept, 1)
    shares = counts * spare if clusters is None else copies
    size = _total(shares * sizes) / _total(shares)

    response = fit.gradient @ fit.covariance
    if clusters is None:
        terms = [(2, copies * exposure**2), (2, copies * fit.weight)]
        shared, own = power_sums(fit.t, response, terms).sums
    else:
        moves = response @ fit.t
        shared = np.matvec(by_unit(moves * exposure[:, None]) ** 2, copies)
        own = np.matvec(by_unit(moves**2 * fit.weight[:, None]), copies)
    between = shared / own / size  # 1 if the target compares equal units, 0 if it lies within them
    # The dispersion is itself uncertain, which matters as far as the target depends on it.
    doubt = (student.quantile(freedom, (1 + level) / 2) / ndtri((1 + level) / 2)) ** 2 - 1
    square = 1 + (dispersion - 1) * between + doubt * dispersion * np.minimum(between, 1)
    floor = np.where(_total(spare) > _SPARE, np.sqrt(np.fmax(square, 1)), 1)
    if clusters is not None:
        return floor
    belief = (_UNREMARKABLE - chdtrc(freedom, dispersion * freedom)) / (_UNREMARKABLE - _SUSPECT)
    return np.fmax(1 + belief.clip(0, 1) * (floor - 1), 1)


def _summing(clusters: Ints | None) -> Callable[[Floats], Floats]:
    """Within each unit, over a last axis of rows."""
    if clusters is None:
        return lambda values: values
    n = len(clusters)
    indicator = sparse.csr_array((np.ones(n), (np.arange(n), clusters)))
    return lambda values: (values.reshape(-1, n) @ indicator).reshape(*values.shape[:-1], -1)


def _total(values: Floats) -> Floats:
    return values.sum(axis=1, keepdims=True)
