"""Other processes to give tasks to: joblib's on this machine, or a Dask cluster's."""

import io
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from types import FunctionType
from typing import Any

import cloudpickle

from bayeslin.errors import InputError
from bayeslin.studies import worker
from bayeslin.studies.fingerprints import is_installed
from bayeslin.studies.tasks import Job, Outcome, Task

_THREADS = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA")
_MOST_HELPED = 4
"""With more processes than this, handing out tasks promptly is worth a core."""


@dataclass(frozen=True)
class Pool:
    submit: Callable[[Task], Future[Outcome]]
    size: Callable[[], int]
    """How many workers it has now."""
    helped: bool
    """Whether the calling process takes tasks too."""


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


def packed(jobs: Sequence[Job]) -> worker.Parcel:
    buffer = io.BytesIO()
    try:
        _Pickler(buffer).dump(list(jobs))
    except Exception as error:
        raise InputError(
            f"This study cannot be sent to other processes ({error}). Open files and connections "
            "inside the function that uses them."
        ) from error
    return worker.Parcel(buffer.getvalue())


@contextmanager
def local_pool(jobs: Sequence[Job], processes: int) -> Iterator[Pool]:
    """The caller is one of a few `processes`: it is warm, and works while the others start."""
    from joblib.externals.loky import ProcessPoolExecutor

    helped = processes <= _MOST_HELPED
    executor = ProcessPoolExecutor(
        processes - helped,
        initializer=worker.start,
        initargs=(packed(jobs), os.getpid()),
        env={f"{library}_NUM_THREADS": "1" for library in _THREADS},
    )
    try:
        yield Pool(partial(executor.submit, worker.work), lambda: processes - helped, helped)
    finally:
        executor.shutdown(kill_workers=True)


def check_client(client: Any) -> None:
    """Whoever holds a client has imported `distributed` already."""
    distributed = sys.modules.get("distributed")
    if distributed is None or not isinstance(client, distributed.Client):
        raise InputError(f"client must be a distributed.Client; got {type(client).__name__}.")
    if client.status != "running":
        raise InputError(f"The Dask client is {client.status}. Connect a new one.")


@contextmanager
def cluster_pool(jobs: Sequence[Job], client: Any) -> Iterator[Pool]:
    """A plugin carries the jobs, so a worker that joins or restarts gets them too."""
    from bayeslin.studies.cluster import Delivery, work

    delivery, executor = Delivery(packed(jobs)), client.get_executor(pure=False)
    client.register_plugin(delivery)
    try:
        yield Pool(
            partial(executor.submit, work, delivery.name),
            lambda: max(len(client.nthreads()), 1),
            False,
        )
    finally:
        executor.shutdown(wait=False)
        delivery.withdraw(client)
