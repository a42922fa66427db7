"""The calls whose checkpoints bayeslin 0.1.0 wrote into the folders beside this file.

Each was made under Python 3.12, with `replicates=STORED, seed=SEED`. A checkpoint compares the
functions here by their compiled code, so they must stay as they are.
"""

from functools import partial

import numpy as np
import pandas as pd

import bayeslin as bl

STORED, SEED = 20, 7
ROW = np.arange(48)
TABLE = pd.DataFrame(
    {
        "x": (ROW * 7 % 16 - 8) / 4,
        "z": ROW / 64,
        "y": (ROW * 7 % 16 - 8) / 8 + ROW * 11 % 13 / 4 + (ROW - 24) ** 2 / 256,
        "event": (ROW * 7 % 16 + ROW * 5 % 23 > 18).astype(int),
        "arm": np.array(["a", "b", "c"])[ROW % 3],
        "site": ROW // 6,
        "count": 1 + ROW % 2,
    }
)
COUNTS = pd.DataFrame({"x": np.arange(12.0), "y": [0, 1, 0, 2, 1, 3, 2, 2, 5, 4, 7, 6]})
BINOMIAL = bl.Model("event ~ x + arm", TABLE, family="binomial", target="x")
CONTRAST = bl.Model(
    "y ~ x + z", TABLE, target=bl.contrast({"x": 1, "z": -1}, name="gap"), prior=bl.priors.Normal(4)
)


def scenario(rng, n):
    x, z, noise = rng.normal(size=(3, n))
    table = pd.DataFrame({"x": x, "z": z, "y": x + noise, "site": np.arange(n) % 6})
    return table.assign(count=rng.poisson(np.exp(x))), {"x": 1.0, "gap": 1.0}


def refitted(table):
    """It refers to a `Model`, which the checkpoint therefore compares too."""
    return CONTRAST.with_data(table, cluster="site")


def flaky(table):
    if table["x"][0] > 1:
        raise ValueError("too far out")
    return {"x": (table["x"][0], 2.0)}


def pymc_coverage(truth, sd=2.0, **options):
    import pymc as pm

    with pm.Model() as model:
        rate = pm.Gamma("rate", mu=3.0, sigma=sd)
        pm.Poisson("y", rate, observed=COUNTS["y"].to_numpy())
    return bl.coverage(model, truth, target="rate", **options)


METHODS = {
    "formula": "y ~ x",
    "dict": {"formula": "count ~ x", "family": "poisson", "prior": {"x": bl.priors.Normal(3)}},
    "model": CONTRAST,
}
CALLS = {
    "given": partial(
        bl.coverage, bl.Model("y ~ x", COUNTS, family="poisson"), {"Intercept": 0.0, "x": 0.1}
    ),
    "fitted": partial(bl.coverage, BINOMIAL),
    "resample": partial(bl.coverage, BINOMIAL, "resample", level=0.9),
    "weights": partial(bl.coverage, BINOMIAL.with_data(TABLE, weights="count", prior="jeffreys")),
    "clusters": partial(bl.coverage, BINOMIAL.with_data(TABLE, cluster="site"), "resample"),
    "smooth": partial(bl.coverage, bl.Model("y ~ x + s(z)", TABLE), compare=["golubev", "sobolev"]),
    "calibration": partial(
        bl.calibration, BINOMIAL.with_data(TABLE, prior=bl.priors.Normal(1.0, intercept=True))
    ),
    "ready": partial(
        bl.study,
        bl.scenarios.sequence,
        {"length": [30]},
        {"rule": {"rule": "golubev", "sigma": 1.0}},
    ),
    "grid": partial(bl.study, scenario, {"n": [24, 36]}, METHODS),
    "functions": partial(bl.study, scenario, {"n": [24]}, {"refitted": refitted, "flaky": flaky}),
    "pymc_fitted": partial(pymc_coverage, "fitted"),
    "pymc_given": partial(pymc_coverage, {"rate": 2.5}),
}
