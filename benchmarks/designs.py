"""The simulated regressions and the clock that the benchmarks share."""

import time
from collections.abc import Callable

import numpy as np
import pandas as pd

import bayeslin as bl

SHAPES = {"negative_binomial": {"shape": 3.0}, "student_t": {"sigma": 1.0, "nu": 4.0}}


def regression(family: str, n: int, p: int) -> tuple[bl.Model, dict[str, float]]:
    """An intercept and p - 1 normal covariates, with unit signal variance; and the truth."""
    rng = np.random.default_rng([n, p])
    table = pd.DataFrame(rng.normal(size=(n, p - 1))).add_prefix("x")
    slopes = pd.Series(rng.choice([-1, 1], p - 1) / np.sqrt(p - 1), table.columns)
    eta = 0.2 + table @ slopes
    responses = {
        "binomial": lambda: rng.binomial(1, 1 / (1 + np.exp(-eta))),
        "poisson": lambda: rng.poisson(np.exp(eta)),
        "negative_binomial": lambda: rng.poisson(np.exp(eta) * rng.gamma(3, 1 / 3, n)),
        "student_t": lambda: eta + rng.standard_t(4, n),
    }
    formula = "y ~ " + " + ".join(table.columns)
    model = bl.Model(formula, table.assign(y=responses[family]()), family=family)
    return model, {"Intercept": 0.2, **slopes, **SHAPES.get(family, {})}


def cpu_seconds(task: Callable[[], object], repeats: int = 3) -> float:
    """The least CPU time of several runs, summed over all threads."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        task()
        times.append(time.process_time() - start)
    return min(times)
