"""Average marginal effects against brute force."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import bayeslin as bl

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")


def fitted(formula, data, **options):
    return bl.Model(formula, data, **options).fit("fast", seed=1, draws=250)


def test_effects_are_those_of_a_model_written_out_by_hand(table):
    formula = "event ~ x + I(x**2) + log(t) + C(g, Treatment('b')) + b + x:b + offset(x / 3)"
    fit = fitted(formula, table, family="binomial", weights="w")
    beta = fit.idata.posterior["beta"].stack(sample=["chain", "draw"]).values

    def risk(**changed):
        x, t, g, b = (table.assign(**changed)[name].to_numpy() for name in "xtgb")
        columns = np.c_[np.ones(len(x)), x, x**2, np.log(t), g == "a", g == "c", b, x * b]
        return np.average(expit(columns @ beta + x[:, None] / 3), 0, table["w"])

    def slope(name):
        return (risk(**{name: table[name] + 1e-5}) - risk(**{name: table[name] - 1e-5})) / 2e-5

    truth = {
        ("x", "slope"): slope("x"),
        ("t", "slope"): slope("t"),
        ("g", "a - b"): risk(g="a") - risk(g="b"),
        ("g", "c - b"): risk(g="c") - risk(g="b"),
        ("b", "1 - 0"): risk(b=1) - risk(b=0),
        ("t", "2 - 1"): risk(t=2) - risk(t=1),
    }
    found = pd.concat([fit.effects(level=0.9), fit.effects({"t": (1, 2)}, 0.9)])
    assert found.index.tolist() == list(truth)
    expected = [[d.mean(), d.std(), *np.quantile(d, [0.05, 0.95])] for d in truth.values()]
    assert_allclose(found, expected, atol=1e-6)


def test_in_a_linear_model_effects_are_the_coefficients(table):
    fit = fitted("y ~ x + C(w) + event", table)
    assert_allclose(fit.effects(), fit.summary()[1:], 1e-6)


def test_a_difference_through_a_smooth_is_one_of_average_predictions(table):
    fit = fitted("count ~ x + s(z) + offset(log(t))", table, family="poisson")
    low, high = (fit.predict(table.assign(z=z))["mean"].mean() for z in (1, 2))
    assert fit.effects({"z": [1, 2]})["mean"].item() == pytest.approx(high - low, rel=1e-3)
    assert fit.effects().index.tolist() == [("x", "slope"), ("z", "slope")]


@pytest.mark.parametrize("term", ["s(z)", "s(log(z))", "s(z, basis='bspline')", "bs(z, df=8)"])
def test_the_slope_of_a_curve_is_the_true_average_slope(term):
    rng = np.random.default_rng(1)
    z = rng.uniform(1, 4, 2000)
    y = np.sin(z) + 0.3 * rng.normal(size=len(z))
    found = fitted(f"y ~ {term}", {"y": y, "z": z}).effects("z").iloc[0]
    assert abs(found["mean"] - np.cos(z).mean()) < 4 * found["sd"] < 0.15


def test_a_slope_through_a_logarithm_holds_over_many_decades(table):
    table["t"] **= 6
    fit = fitted("y ~ log(t)", table)
    truth = fit.summary().loc["log(t)"] * (1 / table["t"]).mean()
    assert_allclose(fit.effects("t").iloc[0], truth, 1e-3)


def test_trials_count_as_rows(table):
    fit = fitted("hits | trials(w) ~ x + b", table, family="binomial")
    risks = [fit.predict(table.assign(b=b))["mean"] for b in (0, 1)]
    truth = np.average(risks[1] - risks[0], weights=table["w"])
    assert fit.effects("b")["mean"].item() == pytest.approx(truth, rel=1e-3)


@pytest.mark.parametrize("term", ["I(z > 1)", "floor(z)", "C(z > 1)", "sqrt(z)"])
def test_a_step_has_no_slope(table, term):
    table.loc[0, "z"] = 0
    fit = fitted(f"y ~ x + {term}", table)
    with pytest.warns(bl.BayeslinWarning, match="z is left out"):
        assert fit.effects().index.tolist() == [("x", "slope")]
    with pytest.raises(bl.InputError, match="no average slope"):
        fit.effects("z")


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("t", "Unknown predictor 't'"),
        ({"g": ("a", "d")}, "level 'd'"),
        ({"z": 3}, "two or more values"),
        ({"z": (1, 30)}, "say nothing of s"),
    ],
)
def test_bad_requests_name_the_cause(table, columns, message):
    with pytest.raises(bl.InputError, match=message):
        fitted("y ~ g + s(z)", table).effects(columns)


def test_a_model_without_predictors_has_no_effects(table):
    assert fitted("y ~ 1", table).effects().shape == (0, 4)
