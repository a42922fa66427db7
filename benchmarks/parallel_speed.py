"""A study's wall time on one core and on several, starting the processes included.

Run on an idle machine: python benchmarks/parallel_speed.py [--cores 2] [--seconds 15]
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from pandas.testing import assert_frame_equal

import bayeslin as bl

ROUNDS = 2


def studies() -> dict[str, Callable[..., Any]]:
    table = bl.scenarios.glm(np.random.default_rng(1), n=500, p=9, family="binomial")[0]
    model = bl.Model("y ~ .", table, family="binomial", target="x1")
    methods = {"sieve": "y ~ x + s(z)", "linear": "y ~ x + z"}
    return {
        "coverage, logistic (500, 10)": partial(bl.coverage, model),
        "grid, confounded design": partial(
            bl.study, bl.scenarios.confounded, {"n": [200, 1000]}, methods
        ),
    }


def timed(study: Callable[..., Any], replicates: int, cores: int) -> tuple[float, Any]:
    start = time.perf_counter()
    result = study(replicates=replicates, seed=1, n_jobs=cores, progress=False)
    return time.perf_counter() - start, result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=15, help="of each study on one core")
    options = parser.parse_args()
    print(
        f"{'study':30} {'replicates':>10} {'1 core':>8} {f'{options.cores} cores':>8} {'gain':>6}"
    )
    for name, study in studies().items():
        count = 8
        while (seconds := timed(study, count, 1)[0]) < 1 or count == 8:
            count *= 4
        count = round(count * options.seconds / seconds)
        best, rows = dict.fromkeys((1, options.cores), np.inf), {}
        for cores in list(best) * ROUNDS:
            seconds, result = timed(study, count, cores)
            best[cores], rows[cores] = min(best[cores], seconds), result.replicates
        assert_frame_equal(rows[1], rows[options.cores], check_exact=True)
        one, many = best[1], best[options.cores]
        print(f"{name:30} {count:10,} {one:7.1f}s {many:7.1f}s {one / many:6.2f}")


if __name__ == "__main__":
    main()
