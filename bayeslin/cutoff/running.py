"""Running a plan's kernel: on a batch over the cores, or on one row to show its criterion."""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np

from bayeslin.arguments import whole
from bayeslin.arrays import Floats, Ints
from bayeslin.cutoff.inputs import not_finite
from bayeslin.cutoff.result import Trace
from bayeslin.cutoff.rules import Plan

TERMS_PER_THREAD = 1_000_000
"""About half a millisecond of work; less would not repay starting a thread."""


def run(
    plan: Plan, y: Floats, sigmas: Floats, *, name: str, n_jobs: int | None = None
) -> tuple[Ints, Floats]:
    """The cutoff of each row of `y`, and the sum up to it with the clock's weights.

    Args:
        sigmas: One noise level, or one for each row.
        name: What an error calls `y`.
    """
    rows = y if y.ndim == 2 else y[None]
    cutoffs, sums = np.empty(len(rows), np.intp), np.empty(len(rows))
    threads = _threads(rows, n_jobs)
    if threads == 1:
        finite = plan.kernel.run(rows, sigmas, cutoffs, sums)
    else:
        each = np.broadcast_to(sigmas, len(rows)).copy()

        def run_part(ends: tuple[int, int]) -> bool:
            part = slice(*ends)
            return plan.kernel.run(rows[part], each[part], cutoffs[part], sums[part])

        ends = (len(rows) * thread // threads for thread in range(threads + 1))
        with ThreadPoolExecutor(threads) as pool:
            finite = all(pool.map(run_part, pairwise(ends)))
    if not finite:
        raise not_finite(name, y)
    return cutoffs, sums


def _threads(rows: Floats, n_jobs: int | None) -> int:
    if n_jobs is not None and not (isinstance(n_jobs, int) and n_jobs == -1):
        return min(whole("n_jobs", n_jobs), _threads(rows, None))
    if rows.size < 2 * TERMS_PER_THREAD:
        return 1
    from joblib import cpu_count

    return min(cpu_count(), rows.size // TERMS_PER_THREAD, len(rows))


def trace(plan: Plan, y: Floats, sigmas: Floats, row: int) -> Trace:
    """What the rule saw in one row of `y`."""
    terms, sigma = np.atleast_2d(y)[row], sigmas[row % len(sigmas)]
    clock, sizes = plan.clock, np.arange(1, len(terms) + 1)
    path = clock.unit * np.cumsum(terms if clock.weights is None else clock.weights * terms)
    sd = sigma * clock.unit * np.sqrt(clock.at(sizes))
    if plan.grid is None:
        # Summed from the end, so that huge leading terms do not swamp the minimum.
        with np.errstate(over="ignore"):
            onward = np.append(((terms[:0:-1] / sigma) ** 2 - 2).cumsum()[::-1], 0)
        return Trace(path, sd, sizes, onward - onward.min())
    criteria = np.empty((1, len(plan.grid)))
    plan.kernel.run(terms[None], np.array([sigma]), np.empty(1, np.intp), np.empty(1), criteria)
    return Trace(path, sd, plan.grid.copy(), sigma * clock.unit * criteria[0])
