"""Running a study's jobs: here, on all cores, or on a cluster, with the same rows from each."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack
from dataclasses import dataclass
from multiprocessing import current_process
from numbers import Integral
from typing import Any, Self

import pandas as pd
from threadpoolctl import threadpool_limits

from bayeslin.arguments import checked_seed, whole
from bayeslin.errors import InputError, warn
from bayeslin.files import PathLike
from bayeslin.studies.checkpoints import Checkpoint
from bayeslin.studies.ledger import Ledger
from bayeslin.studies.pools import Pool, check_client, cluster_pool, local_pool
from bayeslin.studies.progress import Meter
from bayeslin.studies.rows import check_size
from bayeslin.studies.schedule import Schedule
from bayeslin.studies.tasks import INSIDE_TASK, Job, Outcome, perform

MAX_REPLICATES = 1_000_000
MAX_PROCESSES = 1024
START_SECONDS = 2.5
"""The work left must outlast a new process's imports by enough to be worth sharing."""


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

    def run(self, jobs: Sequence[Job], settings: Callable[[], Mapping[str, Any]]) -> pd.DataFrame:
        """The rows of each `cell`'s job. `settings` gives all that a checkpoint must match."""
        check_size(len(jobs) * self.replicates)
        schedule = Schedule([job.batch_size for job in jobs], self.replicates)
        ledger = Ledger(len(jobs), self.replicates, self.checkpoint)
        if self.checkpoint:
            for rows in self.checkpoint.resume({**settings(), "seed": self.seed}):
                ledger.restore(schedule.admit(rows))
        if schedule.left.any():
            with ExitStack() as stack:
                stack.enter_context(threadpool_limits(1))
                self._drive(jobs, schedule, ledger, stack)
        return ledger.table()

    def _drive(
        self, jobs: Sequence[Job], schedule: Schedule, ledger: Ledger, stack: ExitStack
    ) -> None:
        meter = Meter(len(jobs) * self.replicates, self.progress)
        stack.callback(meter.close)
        stack.callback(ledger.save)  # Also after Ctrl-C.
        pool = stack.enter_context(cluster_pool(jobs, self.client)) if self.client else None
        undecided = pool is None and self.n_jobs != 1
        pending: set[Future[Outcome]] = set()
        while schedule.left.any():
            seconds = schedule.seconds_left()
            # A new process would repeat the first task's compiling, so that counts against it.
            if undecided and ledger.sound and seconds > START_SECONDS + schedule.one_off:
                undecided, pool = False, self._local_pool(jobs, schedule, stack)
            workers = pool.size() + pool.helped if pool else 1
            meter.update(int(schedule.left.sum()), seconds / workers, workers)
            for outcome in _step(jobs, schedule, pool, workers, pending):
                schedule.record(outcome)
                ledger.add(schedule.admit(outcome.rows))
        meter.update(0, 0, 1)

    def _local_pool(self, jobs: Sequence[Job], schedule: Schedule, stack: ExitStack) -> Pool | None:
        from joblib import cpu_count

        processes = self.n_jobs if self.n_jobs > 0 else cpu_count() + 1 + self.n_jobs
        processes = min(processes, schedule.batches_left)
        if processes < 2 or current_process().daemon:  # A daemon may not have children.
            return None
        try:
            return stack.enter_context(local_pool(jobs, processes))
        except InputError as error:
            warn(f"{error} It is running on one core.")
            return None


def _step(
    jobs: Sequence[Job],
    schedule: Schedule,
    pool: Pool | None,
    workers: int,
    pending: set[Future[Outcome]],
) -> list[Outcome]:
    """Top the pool up, do a task here if that is allowed, and collect whatever has finished."""
    own = schedule.next(workers) if pool is None or pool.helped else None
    if pool:
        # A second task in hand keeps a worker busy, but near the end it would keep others idle.
        depth = 2 if schedule.batches_left > 3 * workers else 1
        while len(pending) < depth * (workers - pool.helped) and (task := schedule.next(workers)):
            pending.add(pool.submit(task))
    outcomes = [perform(jobs, own)] if own else []
    if not own and not pending:
        raise RuntimeError("A job returned no rows for some of its replicates.")
    finished = wait(pending, 0 if own else 1, FIRST_COMPLETED).done
    pending -= finished
    return outcomes + [future.result() for future in finished]
