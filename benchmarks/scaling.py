"""What ten times the rows, levels, smooths or total weight costs a `fitted` replicate, on one core.

Run: python benchmarks/scaling.py

Each model has one target. Work that is done once for a study is left out, by timing two lengths.
"""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
from designs import cpu_seconds

import bayeslin as bl


def model(family, rows=1000, levels=0, smooths=0, weight=0):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((rows, smooths))).add_prefix("z")
    eta = np.sin(4 * table).sum(axis=1) / np.sqrt(max(smooths, 1))
    terms = ["x", *(f"s({name})" for name in table), *["C(g)"] * bool(levels)]
    table = table.assign(x=rng.normal(size=rows), g=np.arange(rows) % max(levels, 1), w=weight)
    eta += 1 + 0.3 * table["x"]
    table["y"] = rng.poisson(np.exp(eta)) if family == "poisson" else rng.normal(eta)
    weights = "w" if weight else None
    return bl.Model("y ~ " + " + ".join(terms), table, family=family, target="x", weights=weights)


CASES = {
    "rows": ({}, (10_000, 100_000)),
    "levels": ({"rows": 6000}, (30, 300)),
    "smooths": ({"rows": 2000}, (2, 20)),
    "weight": ({"rows": 100}, (100, 1000)),
}


def replicate_seconds(built):
    def seconds(count):
        study = partial(bl.coverage, built, replicates=count, seed=1, n_jobs=1, progress=False)
        return cpu_seconds(study, 1)

    count = 32  # a study always finishes its last batch, so shorter ones cost the same
    seconds(1)
    while (short := seconds(count)) < 0.15:
        count *= 2
    return (seconds(4 * count) - short) / (3 * count)


if __name__ == "__main__":
    warnings.simplefilter("ignore", bl.BayeslinWarning)
    for name in sys.argv[1:] or CASES:
        fixed, sizes = CASES[name]
        for family in ("gaussian", "poisson"):
            few, many = (replicate_seconds(model(family, **fixed, **{name: k})) for k in sizes)
            print(
                f"{family}, {name} {sizes[0]:,} and {sizes[1]:,}: {1e3 * few:.3g} and "
                f"{1e3 * many:.3g} ms, {many / few:.3g} times",
                flush=True,
            )
