"""Time and peak memory of a fast fit and its check on large inputs, each in a fresh process.

Run: python benchmarks/large_inputs.py   (Linux, where peak memory is reported in kilobytes)
"""

import resource
import time
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from designs import regression

import bayeslin as bl


def smooths(family: str, n: int, count: int) -> bl.Model:
    rng = np.random.default_rng(1)
    z = rng.uniform(0.1, 10, size=(count, n))
    x = np.sin(z).sum(axis=0) + rng.normal(size=n)
    eta = x / 2 + np.log(z).sum(axis=0) / 2
    y = eta + rng.normal(size=n) if family == "gaussian" else eta > rng.logistic(size=n)
    table = {"y": y, "x": x} | {f"z{i}": values for i, values in enumerate(z)}
    return bl.Model("y ~ x + " + " + ".join(f"s(z{i})" for i in range(count)), table, family=family)


def linear(family: str, n: int, p: int) -> bl.Model:
    return regression(family, n, p)[0]


CASES = [
    (linear, "binomial", 10_000, 20),
    (linear, "binomial", 100_000, 20),
    (linear, "binomial", 1_000_000, 20),
    (linear, "binomial", 5000, 500),
    (smooths, "gaussian", 100_000, 3),
    (smooths, "binomial", 100_000, 3),
]


def measure(build, *arguments) -> str:
    warnings.simplefilter("ignore", bl.BayeslinWarning)
    start = time.perf_counter()
    fit = build(*arguments).fit("fast", seed=1)
    fit.summary()
    middle = time.perf_counter()
    check = bl.check(fit, seed=1)
    error, joint = check.summary()["tv_mcse"].max(), check.joint
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return (
        f"{build.__name__} {arguments}: fit {middle - start:.1f} s ({fit.engine}), check "
        f"{time.perf_counter() - middle:.1f} s, {peak:.2f} GB; "
        f"worst MCSE {error:.4f}, joint {joint}"
    )


if __name__ == "__main__":
    for case in CASES:
        with ProcessPoolExecutor(1) as pool:
            print(pool.submit(measure, *case).result(), flush=True)
