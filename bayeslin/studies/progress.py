"""Telling the user how a study is going."""

import sys

from bayeslin.inference.waiting import Bar

LONG = 10.0
"""Seconds from which a study states its expected time."""


def duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} seconds"


class Meter(Bar):
    """A bar of replicates. With `wanted` None, a long study also states its time on stderr."""

    def __init__(self, wanted: bool | None) -> None:
        super().__init__("Replicates", wanted)
        self._announced = wanted is False

    def update(self, total: int, left: int, seconds: float, workers: int) -> None:
        """`seconds` is what the replicates `left` would take on one core."""
        self.state = ("Replicates", total - left, total)
        if not self._announced and (seconds := seconds / workers) >= LONG:
            self._announced = True
            where = f"{workers} processes" if workers > 1 else "one process"
            message = f"{left:,} replicates left to run on {where}: about {duration(seconds)}."
            print(message, file=sys.stderr, flush=True)
