"""A replicate's shortcuts, single precision and a factor's own coordinates, change no interval."""

import numpy as np
import pandas as pd
import pytest

import bayeslin as bl
from bayeslin.inference.effort import REPLICATE
from bayeslin.models.regression.engines import RegressionPosteriors
from bayeslin.models.regression.levels import LevelledColumns

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")


def table(family, rows=1500, mean=0.3):
    rng = np.random.default_rng(3)
    x, z, g = rng.normal(size=rows), rng.random(rows), np.arange(rows) % 45
    eta = mean + 0.4 * x + np.sin(g) / 3 + z
    y = rng.poisson(np.exp(eta)) if family == "poisson" else eta + rng.logistic(size=rows)
    return pd.DataFrame({"x": x, "z": z, "g": g, "y": 1 * (y > 1) if family == "binomial" else y})


def first_estimate(model, truth):
    problem, source = model._problem.simulation(truth)
    batch = source.draw(np.random.default_rng(0).spawn(4))[0]
    return next(iter(problem.estimates(batch, REPLICATE)))[1].estimate


def assert_as_refitted(model, truth):
    study = bl.coverage(model, truth, replicates=2, seed=1)
    rows = study.replicates.query("replicate == 1").set_index(["interval", "target"])
    again, ends = model.with_data(study.data(1)), ["lower", "upper"]
    scale = rows.loc["wald", ["scale"]].to_numpy()
    gap = rows.loc["recommended", ends].to_numpy() - again.intervals()[ends].to_numpy()
    assert np.abs(gap / scale).max() < 1e-3
    mle = again.mle().summary().loc[model.targets]
    np.testing.assert_allclose(rows.loc["wald", "estimate"], mle["estimate"], 1e-6)
    np.testing.assert_allclose(rows.loc["robust", "scale"], mle["robust_se"], 1e-4)
    full = again.fit("fast", seed=1).summary().loc[model.targets, ends].to_numpy()
    assert np.abs((rows.loc["credible", ends].to_numpy() - full) / scale).max() < 4 * 0.04


@pytest.mark.parametrize("truth", ["fitted", "resample"])
@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_single_precision(family, truth):
    model = bl.Model("y ~ x + z", table(family), family=family)
    assert first_estimate(model, truth).rows.score[0].dtype == np.float32
    assert_as_refitted(model, truth)


def test_huge_counts_keep_double_precision():
    model = bl.Model("y ~ x + z", table("poisson", mean=18), family="poisson")
    assert first_estimate(model, "fitted").rows.score[0].dtype == np.float64
    assert_as_refitted(model, "fitted")


@pytest.mark.parametrize(
    ("formula", "family", "truth"),
    [
        ("y ~ x + C(g) + z", "poisson", "fitted"),
        ("y ~ 0 + C(g) + x", "binomial", "fitted"),
        ("y ~ C(g) + x + s(z, size=3)", "gaussian", "fitted"),
        ("y ~ C(g) + x", "logistic", "resample"),
    ],
)
def test_many_levels(formula, family, truth):
    model = bl.Model(formula, table(family), family=family, target="x")
    assert isinstance(first_estimate(model, truth).space.columns, LevelledColumns)
    assert_as_refitted(model, truth)


def test_levels_with_no_events_leave_the_robust_error_alone():
    data = table("poisson", rows=450, mean=-1.5)
    data["y"] *= (data["g"] % 7 != 3) * (1 + 3 * (data["x"] > 1))
    informative = data[data.groupby("g")["y"].transform("sum") > 0]
    whole, part = (
        bl.Model("y ~ x + C(g)", each, family="poisson", target="x").mle().summary().loc["x"]
        for each in (data, informative)
    )
    assert part["robust_se"] > 1.2 * part["se"]
    np.testing.assert_allclose(whole, part, 1e-3)


def test_many_separated_levels_need_no_nuts(monkeypatch):
    monkeypatch.setattr(RegressionPosteriors, "sample", lambda *_: pytest.fail("ran NUTS"))
    rng, g = np.random.default_rng(120), np.arange(1200) // 10
    x, effects = rng.normal(size=1200), rng.normal(-1.6, 0.8, 120)
    data = {"x": x, "g": g, "y": rng.poisson(np.exp(effects[g] + 0.3 * x))}
    model = bl.Model("y ~ x + C(g)", data, family="poisson", target="x")
    rows = bl.coverage(model, replicates=32, seed=1, n_jobs=1).replicates
    credible, wald = (rows[rows["interval"] == kind] for kind in ("credible", "wald"))
    # Poisson levels integrate out almost exactly, and leave a slope with 300 events near Gaussian.
    gaps = (credible["lower"].to_numpy() - wald["lower"].to_numpy()) / wald["scale"].to_numpy()
    assert np.sqrt(np.mean(gaps**2)) < 0.15
