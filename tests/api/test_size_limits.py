"""What is too large is refused before the work starts, and what is very small stays quiet."""

import numpy as np
import pandas as pd
import pytest

import bayeslin as bl
from bayeslin.terms.bases import Basis

X = np.linspace(-1, 1, 50)


@pytest.mark.parametrize(
    ("rows", "smooths", "size", "message"),
    [(600, 59, ", size=500", "add up to 29,500"), (150_000, 59, "", "cells")],
)
def test_too_many_smooth_columns(monkeypatch, rows, smooths, size, message):
    monkeypatch.setattr(Basis, "learn", None)
    z = np.arange(rows) % 600
    table = {"y": np.sin(z), "x": np.cos(z)} | {f"z{i}": z for i in range(smooths)}
    with pytest.raises(bl.InputError, match=message):
        bl.Model("y ~ x" + "".join(f" + s(z{i}{size})" for i in range(smooths)), table)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("many ~ x", {"family": "poisson"}),
        ("few | trials(many) ~ x", {"family": "binomial"}),
        ("few ~ x", {"family": "gamma", "weights": "many"}),
    ],
)
def test_totals_that_rounding_would_swamp(formula, options):
    with pytest.raises(bl.InputError, match=r"add up to 5e\+14"):
        bl.Model(formula, {"x": X, "few": np.arange(1, 51), "many": np.full(50, 1e13)}, **options)


def test_counts_just_within_the_limit_are_studied_and_a_truth_past_it_is_refused():
    y = np.random.default_rng(0).poisson(1.9e11 * np.exp(X / 10))
    model = bl.Model("y ~ x", {"x": X, "y": y}, family="poisson")
    rows = bl.coverage(model, replicates=40, seed=1, n_jobs=1).replicates
    assert "nuts" not in set(rows["engine"])
    assert rows.query("interval == 'credible'")["scale"].to_numpy() == pytest.approx(
        model.mle().summary().loc["x", "se"], rel=0.05
    )
    with pytest.raises(bl.InputError, match="cannot simulate"):
        bl.coverage(model, {"Intercept": 30, "x": 0})


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::bayeslin.BayeslinWarning")
@pytest.mark.parametrize(("rows", "predictors"), [(3, 1), (22, 20)])
def test_one_degree_of_freedom_raises_no_numpy_warning(rows, predictors):
    values = np.random.default_rng(0).normal(size=(rows, predictors + 1))
    model = bl.Model("x0 ~ .", pd.DataFrame(values).add_prefix("x"), target="x1")
    report = bl.report(model, method="fast", replicates=50, seed=1, n_jobs=1)
    results = model.mle(), report.fit, report.check, report
    assert all("x1" in str(each) for each in results)
    assert report.fit.mcse.eq(0).all()
    assert not bl.coverage(model, "resample", replicates=50, seed=1, n_jobs=1).summary().empty
