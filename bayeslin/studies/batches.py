"""Cutting a study's missing replicates into tasks, and timing them."""

from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from bayeslin.arrays import Ints, Mask
from bayeslin.studies.tasks import Outcome, Task

_FIRST_BATCH = 32
_TASK_SECONDS = 0.25
"""Long enough to hide the cost of sending a task, and short enough for workers to end together."""
_GROWTH = 8
"""The most by which a cell's tasks grow at a step, since its first replicates may fail fast."""
_PATIENCE = 2.0
"""Seconds of work after which an estimate no longer waits for every cell to be timed twice."""


def batch_at(replicate: int, size: int) -> range:
    """The batch that holds a replicate. Rounding depends on the rest of the batch, so that is
    fixed, even past a study's end. The first batches are small: a short study wastes little."""
    start = 0
    while (length := max(3 * start, _FIRST_BATCH)) < size:
        if replicate < start + length:
            return range(start, start + length)
        start += length
    start += (replicate - start) // size * size
    return range(start, start + size)


class Pace:
    """What a replicate costs in each cell.

    joblib's `batch_size="auto"` cannot stand in: it still makes one call, and so one table, for
    each replicate of a grid (3 ms, where a cheap one takes 0.04), and Dask has no such option.
    """

    def __init__(self, batch_sizes: Sequence[int | None]) -> None:
        self._sizes = batch_sizes
        self._costs, self._latest = np.full((2, len(batch_sizes)), np.nan)
        self._timed = np.zeros(len(batch_sizes), dtype=int)
        self._first, self._since_first = (0, 0, 0.0), 0.0

    def tasks(self, missing: Mask) -> Iterator[Task]:
        """Cells take turns, so that each one's cost, and any mistake, shows early."""
        turns = deque((cell, np.flatnonzero(row), 1) for cell, row in enumerate(missing))
        while turns:
            cell, left, most = turns.popleft()
            if len(left):
                wanted = np.nan_to_num(_TASK_SECONDS / self._costs[cell])
                batches = _batches(left[: int(np.clip(wanted, 1, most))], self._sizes[cell])
                taken = int(left.searchsorted(batches[-1].stop))
                turns.append((cell, left[taken:], _GROWTH * taken))
                yield Task(cell, batches)

    def record(self, outcome: Outcome) -> None:
        """The lower of a cell's last two costs, since any process's first task may import or
        compile. The cell's own first task counts only until there is another."""
        cell, count = outcome.task.cell, sum(map(len, outcome.task.batches))
        cost = max(outcome.seconds, 1e-6) / count
        if self._timed.any():
            self._since_first += outcome.seconds
        else:
            self._first = cell, count, outcome.seconds
        self._costs[cell] = np.fmin(cost, self._latest[cell])
        self._latest[cell] = cost if self._timed[cell] else np.nan
        self._timed[cell] += 1

    def seconds(self, left: Ints) -> float:
        """For so many more replicates of each cell, on one core; NaN while it is too early."""
        if not self._since_first or (
            self._since_first < _PATIENCE and (self._timed[left > 0] < 2).any()
        ):
            return np.nan
        return float(left @ np.nan_to_num(self._costs, nan=np.nanmedian(self._costs)))

    def warm_up(self) -> float:
        """Seconds that the first task spent on imports and compiling."""
        cell, count, seconds = self._first
        return seconds - count * self._costs[cell]


def _batches(replicates: Ints, size: int | None) -> list[range]:
    """The fixed batches that hold these replicates or, with no size, their unbroken runs."""
    if size is None:
        runs = np.split(replicates, np.flatnonzero(np.diff(replicates) > 1) + 1)
        return [range(run[0], run[-1] + 1) for run in runs]
    batches = []
    while len(replicates):
        batches.append(batch_at(int(replicates[0]), size))
        replicates = replicates[replicates.searchsorted(batches[-1].stop) :]
    return batches
