"""What runs in a worker process. It imports little, because the parent waits for each to start."""

import os
import pickle
import signal
import threading
import time
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bayeslin.studies.tasks import Job, Outcome, Task


class PackedJobs:
    """A study's jobs, sent to a worker once and unpacked once, so that their caches last."""

    def __init__(self, payload: bytes) -> None:
        self._payload = payload

    @cached_property
    def _jobs(self) -> "list[Job]":
        return pickle.loads(self._payload)

    def perform(self, task: "Task") -> "Outcome":
        from threadpoolctl import threadpool_limits

        from bayeslin.studies.tasks import ALONE, perform

        with ALONE:
            jobs = self._jobs  # First, as this may load a BLAS.
            with threadpool_limits(1):
                return perform(jobs, task)


_packed: PackedJobs


def start(packed: PackedJobs, parent: int) -> None:
    global _packed
    _packed = packed
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl-C the parent ends the workers.
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def work(task: "Task") -> "Outcome":
    return _packed.perform(task)


def work_on_cluster(plugin: str, task: "Task") -> "Outcome":
    from distributed import get_worker

    return get_worker().plugins[plugin].packed.perform(task)  # type: ignore[attr-defined]


def _end_with(parent: int) -> None:
    """A parent that is killed outright cannot stop its workers, and joblib's would wait on."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
