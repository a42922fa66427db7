import shutil
import warnings

import numpy as np
import pandas as pd
import pytest

import bayeslin as bl

HOSTILE = (
    "<img src=x onerror=alert(1)>",
    "</style></title><script>alert(2)</script>",
    r"$\frac{a}{$ [bold red]{{ 7*7 }}[/]",
    "bell\x07\x1b[2J\u202e",
    "_年齢" + "W" * 120,
)


def reported(formula, data, *, replicates=100, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", bl.BayeslinWarning)
        model = bl.Model(formula, data, **options)
        return bl.report(model, method="fast", replicates=replicates, seed=1, n_jobs=1)


def normal_table(names, rows):
    values = np.random.default_rng(0).normal(size=(rows, len(names) + 1))
    return pd.DataFrame(values, columns=["y", *names])


@pytest.fixture(scope="session")
def challenger():
    data = bl.datasets.load("challenger")
    return reported("damage ~ temperature", data, family="binomial", replicates=300)


@pytest.fixture(scope="session")
def separated():
    data = pd.DataFrame({"x": np.arange(16) * 1e-7, "y": np.arange(16) > 7})
    return reported("y ~ x", data, family="binomial")


@pytest.fixture(scope="session")
def smooth():
    data = bl.datasets.load("nhefs").head(400)
    return reported("wt82_71 ~ qsmk + s(age)", data, replicates=40)


@pytest.fixture(scope="session")
def wide():
    names = [f"x{j}" for j in range(30)]
    return reported("y ~ " + " + ".join(names), normal_table(names, 100), replicates=40)


@pytest.fixture(scope="session")
def hostile():
    formula = "y ~ " + " + ".join(f"`{name}`" for name in HOSTILE)
    return reported(formula, normal_table(HOSTILE, 80), replicates=40)


@pytest.fixture(scope="session")
def own():
    """A user's PyMC model. Exact draws stand in for NUTS, which would need compiling."""
    import pymc as pm
    import xarray as xr

    rng = np.random.default_rng(0)
    counts = rng.poisson(2, 6)
    with pm.Model() as model:
        pm.Poisson("counts", pm.Gamma("rate", 2, 1), observed=counts)
    draws = rng.gamma(2 + counts.sum(), 1 / 7, (4, 500))
    idata = xr.DataTree.from_dict({"posterior": xr.Dataset({"rate": (("chain", "draw"), draws)})})
    options = {"truth": {"rate": 2.0}, "replicates": 40, "seed": 1, "n_jobs": 1}
    return bl.report(model, target="rate", idata=idata, **options)


@pytest.fixture(scope="session")
def clustered():
    """One cluster carries the last target."""
    table = normal_table(["x", "shock"], 240).assign(g=np.arange(240) // 10)
    table["y"] += table.groupby("g")["shock"].transform("first")
    table = table.assign(treated=table["g"] % 2, first=table["g"] == 0)
    return reported("y ~ x + treated + first", table, cluster="g")


@pytest.fixture(scope="session")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if found is None:
        pytest.skip("no Chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=found)
