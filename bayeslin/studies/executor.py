"""Running a study's jobs: here, on all cores, or on a cluster, with the same rows from each."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from bayeslin.arguments import checked_seed, whole
from bayeslin.arrays import ONE_THREAD
from bayeslin.errors import InputError
from bayeslin.files import PathLike
from bayeslin.studies.batches import Pace
from bayeslin.studies.checkpoints import Checkpoint
from bayeslin.studies.ledger import Ledger
from bayeslin.studies.pools import check_client, cluster_pool, local_pool
from bayeslin.studies.progress import Meter
from bayeslin.studies.tasks import INSIDE_TASK, Job, Outcome, perform

MAX_REPLICATES = 1_000_000
MAX_PROCESSES = 1024
FIRST_LOOK = 500
"""Replicates after which `enough` is first asked: a coverage of 0.95 is then known to 0.01."""
START_SECONDS = 2.0
"""Two new processes halve the work left, which must pay for the second that they take to start."""
_LIKELY = 0.25
"""The share of a budget, beyond the present look, that counts as work left."""


@dataclass(frozen=True)
class Runner:
    """How many replicates to run, from which seed, and where."""

    replicates: int
    seed: int
    n_jobs: int
    progress: bool | None
    checkpoint: Checkpoint | None
    client: Any

    @classmethod
    def checked(
        cls,
        replicates: int,
        seed: int | None = None,
        n_jobs: int | None = None,
        progress: bool | None = None,
        checkpoint: PathLike | None = None,
        client: Any = None,
    ) -> Self:
        count = whole("replicates", replicates, most=MAX_REPLICATES)
        if n_jobs is not None and (
            isinstance(n_jobs, bool)
            or not isinstance(n_jobs, Integral)
            or not 0 < abs(n_jobs) <= MAX_PROCESSES
        ):
            raise InputError(
                f"n_jobs must be a number of processes from 1 to {MAX_PROCESSES}, or -1 for all "
                f"cores (-2 for all but one); got {n_jobs!r}."
            )
        if progress not in (None, True, False):
            raise InputError(f"progress must be True, False or None; got {progress!r}.")
        if client is not None:
            check_client(client)
        store = None if checkpoint is None else Checkpoint(checkpoint)
        seed = store.seed(seed) if store else checked_seed(seed)
        if INSIDE_TASK.get():  # A study within a replicate: the cores and the bar are taken.
            n_jobs, progress = 1, False
        return cls(
            count,
            seed,
            int(n_jobs or -1),
            None if progress is None else bool(progress),
            store,
            client,
        )

    def run(
        self,
        jobs: Sequence[Job],
        settings: Callable[[], Mapping[str, Any]],
        enough: Callable[[pd.DataFrame], bool] | None = None,
    ) -> pd.DataFrame:
        """The rows of each `cell`'s job. `settings` gives all that a checkpoint must match.

        With `enough`, `replicates` is a budget. It is shown the rows of the first 500 replicates,
        then 1000, 2000 and so on, and the first that it accepts are the result.
        """
        ledger = Ledger(len(jobs), self.replicates, self.checkpoint)
        if self.checkpoint:
            ledger.restore(self.checkpoint.resume({**settings(), "seed": self.seed}, jobs[0]))
        with ExitStack() as stack:
            work = _Work(self, jobs, ledger, stack)
            count = min(FIRST_LOOK, self.replicates) if enough else self.replicates
            work.reach(count)
            while enough and count < self.replicates and not enough(ledger.rows(count)):
                count = min(2 * count, self.replicates)
                work.reach(count)
        return ledger.table(count)


class _Work:
    """A run starts in this process, and moves to a pool once that is worth starting."""

    def __init__(
        self, runner: Runner, jobs: Sequence[Job], ledger: Ledger, stack: ExitStack
    ) -> None:
        self._jobs, self._ledger, self._stack, self._n_jobs = jobs, ledger, stack, runner.n_jobs
        self._budget = runner.replicates
        self._pace = Pace([job.batch_size for job in jobs])
        ours = all(job.batch_size for job in jobs)  # the user's code may have threads of any kind
        stack.enter_context(ONE_THREAD if ours else threadpool_limits(1))
        self._meter = stack.enter_context(Meter(runner.progress))
        stack.callback(ledger.save)  # Also after Ctrl-C.
        self._pool = cluster_pool(jobs, runner.client, stack) if runner.client else None
        self._undecided = runner.n_jobs != 1 and not runner.client

    def reach(self, count: int) -> None:
        """Compute what is missing of each cell's first `count` replicates."""
        tasks = self._pace.tasks(self._ledger.aim(count))
        self._show()
        while not self._pool and (task := next(tasks, None)):
            self._receive(perform(self._jobs, task))
        if self._pool and self._ledger.left.any():
            if count < self._budget:  # Workers that this look would leave idle start on the next.
                ahead = (self._pool.size() - 1) * (self._jobs[0].batch_size or 1)
                tasks = self._pace.tasks(self._ledger.aim(min(count + ahead, self._budget)))
            self._pool.run(tasks, self._receive)
        if self._ledger.left.any():
            raise RuntimeError("A job returned no rows for some of its replicates.")

    def _receive(self, outcome: Outcome) -> None:
        self._pace.record(outcome)
        self._ledger.add(outcome.rows)
        left = self._ledger.left + int(
            _LIKELY * (self._budget - self._ledger.total / len(self._jobs))
        )
        # Each new process repeats the first task's compiling, while this one waits.
        long = self._pace.seconds(left) > START_SECONDS + 2 * self._pace.warm_up()
        if long and self._undecided and self._ledger.sound:
            self._undecided = False
            batches = int(np.ceil(left / [job.batch_size or 1 for job in self._jobs]).sum())
            self._pool = local_pool(self._jobs, self._n_jobs, batches, self._stack)
        self._show()

    def _show(self) -> None:
        left, workers = self._ledger.left, self._pool.size() if self._pool else 1
        self._meter.update(self._ledger.total, int(left.sum()), self._pace.seconds(left), workers)
