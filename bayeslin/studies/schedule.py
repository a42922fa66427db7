"""What is left of a study, what to do next, and how long it will take."""

import time
from collections import deque
from collections.abc import Sequence
from statistics import median

import numpy as np
import pandas as pd

from bayeslin.studies.tasks import Outcome, Task, batch_at

_TASK_SECONDS = 0.25
_PATIENCE = 2.0
"""Seconds after which an estimate no longer waits for every cell to be timed."""


class Schedule:
    """Cells take turns, so that each one's cost, and any mistake, shows early."""

    def __init__(self, batch_sizes: Sequence[int | None], replicates: int) -> None:
        self._sizes, self.replicates = batch_sizes, replicates
        self._steps = np.array([size or 1 for size in batch_sizes])
        cells = len(batch_sizes)
        self.done = np.zeros((cells, replicates + self._steps.max()), dtype=bool)
        self.left = np.full(cells, replicates)
        self.one_off = 0.0
        """Seconds that the first task spent on imports and compiling."""
        self._turns, self._cursors = deque(range(cells)), [0] * cells
        self._timings: list[list[tuple[float, int]]] = [[] for _ in range(cells)]
        self._costs, self._counts = np.full(cells, np.nan), np.zeros(cells, dtype=int)
        self._first_arrival = np.inf

    @property
    def batches_left(self) -> int:
        return int(np.ceil(self.left / self._steps).sum())

    def admit(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Mark these replicates as done, and return the rows of those that were not."""
        cell, replicate = rows["cell"].to_numpy(), rows["replicate"].to_numpy()
        new = replicate < self.done.shape[1]
        new[new] = ~self.done[cell[new], replicate[new]]
        self.done[cell[new], replicate[new]] = True
        for each in pd.unique(cell):
            self.left[each] = self.replicates - np.count_nonzero(self.done[each, : self.replicates])
        return rows if new.all() else rows[new]

    def next(self, workers: int) -> Task | None:
        """Tasks grow to a fraction of a second, and shrink again so that workers end together."""
        while self._turns:
            cell = self._turns.popleft()
            wanted = 1
            if timings := self._timings[cell]:
                share = self.left.sum() / (2 * workers) if workers > 1 else np.inf
                wanted = int(min(_TASK_SECONDS / self._costs[cell], 16 * timings[-1][1], share))
            if batches := self._take(cell, max(wanted, 1)):
                self._turns.append(cell)
                return Task(cell, batches)
        return None

    def _take(self, cell: int, wanted: int) -> list[range]:
        size, batches = self._sizes[cell], list[range]()
        done, position = self.done[cell, : self.replicates], self._cursors[cell]
        while wanted > 0 and position < self.replicates:
            position += int(done[position:].argmin())
            if done[position]:
                position = self.replicates
                break
            if size:
                batch = batch_at(position, size)
            else:
                run = np.append(done[position : position + wanted], True).argmax()
                batch = range(position, position + int(run))
            batches.append(batch)
            wanted, position = wanted - len(batch), batch.stop
        self._cursors[cell] = position
        return batches

    def record(self, outcome: Outcome) -> None:
        """A cell's first task may import or compile, so it counts only until there is another."""
        cell, count = outcome.task.cell, sum(map(len, outcome.task.batches))
        timings = self._timings[cell]
        timings.append((max(outcome.seconds, 1e-6), count))
        self._costs[cell] = median(s / n for s, n in (timings[1:] or timings)[-9:])
        self._counts[cell] += 1
        self._first_arrival = min(self._first_arrival, time.monotonic())
        if len(timings) == 2:
            self.one_off = max(self.one_off, timings[0][0] - timings[0][1] * self._costs[cell])

    def seconds_left(self) -> float:
        """On one core; NaN while it is too early to say."""
        waited = time.monotonic() - self._first_arrival > _PATIENCE and self._counts.sum() > 1
        if not self._counts.any() or not (waited or (self._counts[self.left > 0] > 1).all()):
            return np.nan
        return float(self.left @ np.nan_to_num(self._costs, nan=np.nanmedian(self._costs)))
