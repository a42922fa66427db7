"""Running a job's batches, here or on all cores."""

import time
from collections.abc import Callable

import pandas as pd
from joblib import Parallel, delayed, effective_n_jobs
from threadpoolctl import threadpool_limits

type Job = Callable[[range], pd.DataFrame]

_WORTH_WORKERS = 3.0
"""Seconds of work left, below which starting processes costs more than it saves."""


def run_batches(
    job: Job, replicates: int, batch_size: int, *, n_jobs: int | None, progress: bool | None
) -> pd.DataFrame:
    """Batches are fixed by replicate number, so the number of workers changes nothing."""
    batches = [range(i, min(i + batch_size, replicates)) for i in range(0, replicates, batch_size)]
    with threadpool_limits(1):
        start = time.perf_counter()
        frames = [job(batches[0])]
        left = (time.perf_counter() - start) * (len(batches) - 1)
        if effective_n_jobs(n_jobs or -1) == 1 or left < _WORTH_WORKERS:
            frames += map(job, batches[1:])
        else:
            frames += Parallel(n_jobs or -1)(delayed(job)(batch) for batch in batches[1:])
    return pd.concat(frames, ignore_index=True)
