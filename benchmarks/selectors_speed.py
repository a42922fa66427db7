"""The cutoff selectors' speed, against NumPy's plainest pass over the same memory.

Run: python benchmarks/selectors_speed.py
"""

import time
import timeit
from collections.abc import Callable
from functools import partial

import numpy as np

from bayeslin.cutoff import select, select_path

ROWS, LENGTH, ROUNDS = 30_000, 1000, 25
RULES = {
    "Golubev, depth 2": {"depth": 2},
    "Golubev, depth 3": {"depth": 3},
    "Golubev, unlimited": {"depth": None},
    "Goldenshluger-Lepski": {"rule": "goldenshluger_lepski"},
    "Akaike": {"rule": "akaike"},
}


def race(
    title: str,
    calls: dict[str, Callable[[], object]],
    number: int,
    timer: Callable[[], float] = time.thread_time,
) -> None:
    """Print each call's least time over interleaved rounds, and its ratio to the first call's."""
    rounds = [
        [timeit.timeit(call, number=number, timer=timer) / number for call in calls.values()]
        for _ in range(ROUNDS)
    ]
    least = np.min(rounds, axis=0)
    print(title)
    for name, seconds in zip(calls, least, strict=True):
        print(f"  {name:24}{seconds * 1e6:12,.1f} us{seconds / least[0]:8.2f}")


def main() -> None:
    y = np.random.default_rng(1).standard_normal((ROWS, LENGTH))
    y += 100 * np.arange(1, LENGTH + 1) ** -1.1
    one = y[0]

    def selectors(terms: np.ndarray, **options: int) -> dict[str, Callable[[], object]]:
        return {name: partial(select, terms, 1.0, **RULES[name], **options) for name in RULES}

    batch = {"y.sum(axis=1)": lambda: y.sum(axis=1)} | selectors(y, n_jobs=1)
    race(f"{ROWS:,} sequences of {LENGTH}, one thread, CPU time", batch, 1)

    single = {"np.cumsum, np.argmin": lambda: np.argmin(np.cumsum(one))} | selectors(one)
    single["select_path, 60 sizes"] = partial(select_path, one[:60].cumsum(), np.arange(200, 260))
    race(f"One sequence of {LENGTH}, CPU time", single, 500)

    threads = {
        "one thread": partial(select, y, 1.0, depth=3, n_jobs=1),
        "all cores": partial(select, y, 1.0, depth=3),
    }
    race("The batch at depth 3, wall-clock time", threads, 1, time.perf_counter)


if __name__ == "__main__":
    main()
