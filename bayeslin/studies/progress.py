"""Telling the user how a study is going."""

import sys
import threading
from typing import Any, Self

LONG = 10.0
"""Seconds from which a study states its expected time."""
QUIET = 1.5
"""Seconds of waiting before a bar appears unasked."""
_REDRAW = 0.25


def duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} seconds"


class Meter:
    """With `wanted` None, a long study states its time on stderr, and any wait gets a bar in a
    terminal or a notebook. A thread draws it, so it also shows while one batch compiles."""

    def __init__(self, wanted: bool | None) -> None:
        self._wanted, self._announced = wanted, wanted is False
        self._counts: dict[str, Any] = {"total": None}
        self._closed = threading.Event()
        self._artist = threading.Thread(target=self._draw, daemon=True)

    def __enter__(self) -> Self:
        self._artist.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._artist.join()

    def update(self, total: int, left: int, seconds: float, workers: int) -> None:
        """`seconds` is what the replicates `left` would take on one core."""
        self._counts = {"total": total, "completed": total - left}
        if not self._announced and (seconds := seconds / workers) >= LONG:
            self._announced = True
            where = f"{workers} processes" if workers > 1 else "one process"
            message = f"{left:,} replicates left to run on {where}: about {duration(seconds)}."
            print(message, file=sys.stderr, flush=True)

    def _draw(self) -> None:
        if self._wanted is False or (not self._wanted and self._closed.wait(QUIET)):
            return
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress, SpinnerColumn

        console = Console(stderr=True)
        bar = Progress(
            SpinnerColumn(),
            *Progress.get_default_columns(),
            MofNCompleteColumn(),
            console=console,
            auto_refresh=False,
            transient=not self._wanted,
            redirect_stdout=False,
        )
        task = bar.add_task("Replicates", **self._counts)

        def advanced() -> bool:
            closed = self._closed.wait(_REDRAW)
            bar.update(task, **self._counts)
            return not closed

        if console.is_jupyter:  # There Rich's own display shows nothing without ipywidgets.
            from IPython.display import Pretty, display

            output = display(bar.make_tasks_table(bar.tasks), display_id=True)
            while advanced():
                output.update(bar.make_tasks_table(bar.tasks))
            output.update(bar.make_tasks_table(bar.tasks) if self._wanted else Pretty(""))
        elif self._wanted or console.is_terminal:
            with bar:
                while advanced():
                    bar.refresh()
