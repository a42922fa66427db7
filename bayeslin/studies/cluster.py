"""The Dask worker's side of a study."""

from contextlib import suppress
from uuid import uuid4

from distributed import Client, WorkerPlugin, get_worker

from bayeslin.studies.tasks import Outcome, Task
from bayeslin.studies.worker import Parcel


class Delivery(WorkerPlugin):
    def __init__(self, parcel: Parcel) -> None:
        self.parcel, self.name = parcel, f"bayeslin-{uuid4().hex}"

    def withdraw(self, client: Client) -> None:
        """Free the workers' memory. One that has just died must not cost the study its result."""
        with suppress(Exception):
            client.unregister_worker_plugin(self.name)


def work(name: str, task: Task) -> Outcome:
    return get_worker().plugins[name].parcel.perform(task)  # type: ignore[attr-defined]
