"""The unit of work: some batches of one cell's job."""

import threading
import time
from collections.abc import Sequence
from contextvars import ContextVar
from typing import NamedTuple, Protocol

import pandas as pd

from bayeslin.inference.waiting import interruptible, unannounced
from bayeslin.studies.rows import described, stacked

ALONE = threading.RLock()
"""Warning filters, BLAS limits and a model's caches are shared by all of a process's threads."""
INSIDE_TASK = ContextVar("inside_task", default=False)


class Job(Protocol):
    @property
    def batch_size(self) -> int | None:
        """The most replicates to fit together. None if any range gives the same rows."""

    def __call__(self, replicates: range, /) -> pd.DataFrame:
        """These replicates' rows, which depend on nothing else."""


class Task(NamedTuple):
    cell: int
    batches: list[range]


class Outcome(NamedTuple):
    task: Task
    rows: pd.DataFrame
    seconds: float


def perform(jobs: Sequence[Job], task: Task) -> Outcome:
    with ALONE, unannounced():
        token, start = INSIDE_TASK.set(True), time.perf_counter()
        try:
            frames = [rows for batch in task.batches for rows in _guarded(jobs[task.cell], batch)]
        finally:
            INSIDE_TASK.reset(token)
        seconds = time.perf_counter() - start
    return Outcome(task, stacked(frames).assign(cell=task.cell), seconds)


def _guarded(job: Job, batch: range) -> list[pd.DataFrame]:
    """If a batch raises, its replicates are tried one by one, and only the guilty are lost."""
    try:
        with interruptible():
            return [job(batch)]
    except MemoryError:
        raise  # It is the machine's failure, and must not be stored as the replicate's.
    except Exception as error:
        if len(batch) == 1:
            return [pd.DataFrame({"replicate": batch, "error": described(error)})]
    return [rows for each in batch for rows in _guarded(job, range(each, each + 1))]
