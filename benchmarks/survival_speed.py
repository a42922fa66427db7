"""Censored and ordinal replicates against nutpie, and a large Cox fit against lifelines.

Run: python benchmarks/survival_speed.py [replicates | cox]   (`cox` needs `pip install lifelines`)

All times are CPU seconds on one core. A replicate gives every interval for every coefficient.
nutpie draws one chain of 1,000 after its default tuning, from `model.to_pymc()`, which is already
whitened. Its compilation is left out.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from designs import cpu_seconds
from threadpoolctl import threadpool_limits

import bayeslin as bl

FAMILIES = ("weibull", "lognormal", "exponential", "gaussian", "cox", "ordinal")
REPLICATES = 512


def table(n, p, tied=True):
    """About a third of the times are censored, and if `tied` they are recorded in whole days."""
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.normal(size=(n, p))).add_prefix("x")
    eta = data.sum(axis=1) * 0.7 / np.sqrt(p)
    time, limit = 365 * np.exp(eta) * rng.weibull(1.3, n), rng.uniform(0, 1200, n)
    if tied:
        time, limit = np.ceil(time), np.ceil(limit)
    rating = np.digitize(eta + rng.logistic(size=n), [-1.5, -0.5, 0.5, 1.5])
    outcomes = {"time": np.minimum(time, limit), "seen": time <= limit, "rating": rating}
    return data.assign(**outcomes), " + ".join(data.columns)


def replicate(family, n, p):
    import nutpie

    data, terms = table(n, p)
    response = {"ordinal": "rating", "gaussian": "log(time) | event(seen)"}.get(
        family, "time | event(seen)"
    )
    model = bl.Model(f"{response} ~ {terms}", data, family=family)
    options = {"replicates": REPLICATES, "seed": 1, "n_jobs": 1, "progress": False}
    ours = cpu_seconds(lambda: bl.coverage(model, **options), 2) / REPLICATES
    compiled = nutpie.compile_pymc_model(model.to_pymc())
    theirs = cpu_seconds(
        lambda: nutpie.sample(compiled, draws=1000, chains=1, seed=1, progress_bar=False), 3
    )
    print(
        f"{family} ({n}, {p}): {ours * 1e3:.2f} ms; nutpie {theirs * 1e3:.0f} ms; "
        f"{theirs / ours:.0f} times",
        flush=True,
    )


def large_cox(n, tied, p=10):
    from lifelines import CoxPHFitter

    data, terms = table(n, p, tied)

    def model():
        return bl.Model(f"time | event(seen) ~ {terms}", data, family="cox")

    def lifelines():
        return CoxPHFitter().fit(data.drop(columns="rating"), "time", "seen")

    seconds = {
        "mle": cpu_seconds(lambda: model().mle().summary(), 1),
        "posterior": cpu_seconds(lambda: model().fit("fast", seed=1).summary(), 1),
        "lifelines": cpu_seconds(lifelines, 1) if n == 100_000 else np.nan,
    }
    print(
        f"cox ({n:,}, {p}), {'whole days' if tied else 'no ties'}",
        *(f"{k} {v:.2f} s" for k, v in seconds.items()),
        sep="; ",
        flush=True,
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", bl.BayeslinWarning)
    with threadpool_limits(1):
        if "cox" not in sys.argv:
            for each in FAMILIES:
                replicate(each, 200, 4)
        if "replicates" not in sys.argv:
            for rows in (25_000, 100_000, 400_000):
                large_cox(rows, tied=False)
            large_cox(100_000, tied=True)
