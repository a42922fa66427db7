"""A floor on the widening of an interval for events, from their dispersion pooled over all units.

The jackknife judges each arm by its own units. An arm that happened to see few events shows little
variation, and one that saw none shows none, however much the other units vary. So one correlation
within units is also estimated from all their Pearson residuals, and turned into each target's
design effect (Moulton).
"""

import numpy as np
from scipy import sparse
from scipy.special import ndtri, stdtrit

from bayeslin.arrays import Floats, Ints
from bayeslin.intervals.linearised import Linearised

_SPARE = 0.5
"""With fewer degrees of freedom between units, the model has a term for each, and fits it."""


def pooled_widening(fit: Linearised, each: Floats, clusters: Ints | None, level: float) -> Floats:
    """By member and target; 1 where the units leave nothing to measure.

    `each` counts the trials in a row. Without `clusters`, a row is a unit.
    """
    n = fit.score.shape[1]
    indicator = sparse.csr_array(
        (np.ones(n), (np.arange(n), np.arange(n) if clusters is None else clusters))
    )

    def by_unit(values: Floats) -> Floats:
        return (values.reshape(-1, n) @ indicator).reshape(*values.shape[:-1], -1)

    copies = np.ones((1, 1)) if fit.copies is None else fit.copies
    exposure = np.sqrt(fit.weight * each)  # how far a shift that all its trials share moves a row
    variance = by_unit(fit.weight) + 1e-300
    means = by_unit(fit.weight[:, None] * fit.t)
    kept = (copies * (1 - (means * (fit.covariance @ means)).sum(axis=1) / variance)).sum(axis=1)
    freedom = np.maximum(kept, 1)[:, None]
    dispersion = (copies * by_unit(fit.score) ** 2 / variance).sum(axis=1, keepdims=True) / freedom
    sizes = by_unit(exposure) ** 2 / variance
    size = np.average(sizes, 1, copies * np.ones_like(sizes), keepdims=True)

    moves = fit.gradient @ fit.covariance @ fit.t
    shared = np.matvec(by_unit(moves * exposure[:, None]) ** 2, copies * np.ones_like(sizes))
    own = np.matvec(by_unit(moves**2 * fit.weight[:, None]), copies * np.ones_like(sizes))
    between = shared / own / size  # 1 if the target compares equal units, 0 if it lies within them
    # The dispersion is itself uncertain, which matters as far as the target depends on it.
    doubt = (stdtrit(freedom, (1 + level) / 2) / ndtri((1 + level) / 2)) ** 2 - 1
    square = 1 + (dispersion - 1) * between + doubt * dispersion * np.minimum(between, 1)
    return np.where(kept[:, None] > _SPARE, np.sqrt(np.fmax(square, 1)), 1)
