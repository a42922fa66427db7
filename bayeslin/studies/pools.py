"""Other processes to give tasks to: joblib's on this machine, or a Dask cluster's."""

import io
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from itertools import islice
from multiprocessing import current_process
from types import FunctionType
from typing import Any, NamedTuple
from uuid import uuid4

import cloudpickle

from bayeslin.errors import InputError, warn
from bayeslin.studies import worker
from bayeslin.studies.fingerprints import is_installed
from bayeslin.studies.tasks import Job, Outcome, Task

type Receiver = Callable[[Outcome], None]


class Pool(NamedTuple):
    run: Callable[[Iterator[Task], Receiver], None]
    size: Callable[[], int]


def local_pool(jobs: Sequence[Job], n_jobs: int, most: int, stack: ExitStack) -> Pool | None:
    """Workers that end with `stack`; None if this process must do the work alone."""
    from joblib import Parallel, ParallelBackendBase, cpu_count, delayed
    from joblib.externals.loky import ProcessPoolExecutor

    processes = min(n_jobs if n_jobs > 0 else cpu_count() + 1 + n_jobs, most)
    if processes < 2 or current_process().daemon:  # A daemon may not have children.
        return None
    try:
        start = {"initializer": worker.start, "initargs": (_packed(jobs), os.getpid())}
    except InputError as error:
        warn(f"{error} It is running on one core.")
        return None
    one_thread = dict.fromkeys(ParallelBackendBase.MAX_NUM_THREADS_VARS, "1")
    executor = ProcessPoolExecutor(processes, env=one_thread, **start)
    stack.callback(executor.shutdown, kill_workers=True)
    # loky replaces a worker whose memory has grown, as it does on loading PyMC. No work is lost.
    stack.enter_context(warnings.catch_warnings())
    warnings.filterwarnings("ignore", "A worker stopped while some jobs", UserWarning)

    class OwnWorkers(ParallelBackendBase):
        """joblib's usual workers are shared: giving them the jobs, or ending them, breaks a
        `Parallel` that the caller has open."""

        supports_retrieve_callback = True

        def effective_n_jobs(self, n_jobs: int) -> int:
            return n_jobs

        def submit(self, call: Callable[[], Any], callback: Callable[[Future], None]) -> Future:
            future = executor.submit(call)
            future.add_done_callback(callback)
            return future

        def retrieve_result_callback(self, future: Future) -> Any:
            return future.result()

    def run(tasks: Iterator[Task], receive: Receiver) -> None:
        parallel = Parallel(processes, OwnWorkers(), return_as="generator_unordered", batch_size=1)
        outcomes = parallel(map(delayed(worker.work), tasks))
        try:
            for outcome in outcomes:
                receive(outcome)
        finally:
            with warnings.catch_warnings(action="ignore"):  # joblib would count the tasks dropped.
                outcomes.close()

    return Pool(run, lambda: processes)


def check_client(client: Any) -> None:
    """Whoever holds a client has imported `distributed` already."""
    distributed = sys.modules.get("distributed")
    if distributed is None or not isinstance(client, distributed.Client):
        raise InputError(f"client must be a distributed.Client; got {type(client).__name__}.")
    if client.status != "running":
        raise InputError(f"The Dask client is {client.status}. Connect a new one.")


def cluster_pool(jobs: Sequence[Job], client: Any, stack: ExitStack) -> Pool:
    """Not through joblib, whose Dask backend computes in the caller if the cluster has one worker.
    A plugin carries the jobs, so a worker that joins or restarts gets them too."""
    from distributed import WorkerPlugin, as_completed

    class Delivery(WorkerPlugin):
        def __init__(self, packed: worker.PackedJobs) -> None:
            self.packed = packed

    def size() -> int:
        return max(len(client.nthreads()), 1)

    def run(tasks: Iterator[Task], receive: Receiver) -> None:
        while True:  # Tasks are cut as they are needed, by the latest timings: two to a worker.
            for task in islice(tasks, max(2 * size() - running.count(), 0)):
                running.add(client.submit(worker.work_on_cluster, name, task, pure=False))
            if running.is_empty():
                return
            for future in running.next_batch():
                receive(future.result())

    def withdraw() -> None:
        with suppress(Exception):  # A worker that has just died must not cost the study its result.
            client.cancel(list(running.futures))
            client.unregister_worker_plugin(name)

    name, running = f"bayeslin-{uuid4().hex}", as_completed(loop=client.loop)
    client.register_plugin(Delivery(_packed(jobs)), name)
    stack.callback(withdraw)
    return Pool(run, size)


class _Pickler(cloudpickle.Pickler):
    """Sends code from the user's loose files by value, since a worker may not have them."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, FunctionType | type) and not is_installed(name := value.__module__):
            module, top = sys.modules.get(name), sys.modules.get(str(name).partition(".")[0])
            packaged = hasattr(top, "__path__") and getattr(top, "__file__", None)
            if module and not packaged and name not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                try:
                    return super().reducer_override(value)
                finally:
                    cloudpickle.unregister_pickle_by_value(module)
        return super().reducer_override(value)


def _packed(jobs: Sequence[Job]) -> worker.PackedJobs:
    buffer = io.BytesIO()
    try:
        _Pickler(buffer).dump(list(jobs))
    except Exception as error:
        raise InputError(
            f"This study cannot be sent to other processes ({error}). Open files and connections "
            "inside the function that uses them."
        ) from error
    return worker.PackedJobs(buffer.getvalue())
