"""Telling the user, on stderr, how a study is going."""

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

LONG = 10.0
"""Seconds from which a study states its expected time."""
_WORTH_BAR = 2.0


def duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} seconds"


class Meter:
    """With `wanted` None, a long study states its time anywhere, and has a bar in a terminal."""

    def __init__(self, total: int, wanted: bool | None) -> None:
        self._total, self._wanted = total, wanted
        self._bar: Progress | None = None
        self._announced = self._considered = wanted is False

    def update(self, left: int, seconds: float, workers: int) -> None:
        if not self._announced and seconds >= LONG:
            self._announced = True
            where = f"{workers} processes" if workers > 1 else "one process"
            message = f"{left:,} replicates left to run on {where}: about {duration(seconds)}."
            print(message, file=sys.stderr, flush=True)
        if not self._considered and (self._wanted or seconds >= _WORTH_BAR):
            self._considered = True
            self._start(self._total - left)
        if self._bar is not None:
            self._bar.update(self._bar.task_ids[0], completed=self._total - left)

    def _start(self, completed: int) -> None:
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        console = Console(stderr=True)
        if self._wanted or console.is_terminal or console.is_jupyter:
            columns = (*Progress.get_default_columns(), MofNCompleteColumn())
            self._bar = Progress(
                *columns,
                console=console,
                transient=not self._wanted,
                redirect_stdout=False,
                refresh_per_second=4,
            )
            self._bar.add_task("Replicates", total=self._total, completed=completed)
            self._bar.start()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()
