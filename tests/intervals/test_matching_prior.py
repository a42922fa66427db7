"""`prior="matching"`: the first step's posterior as a model, for other engines to bear witness."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from simulated import regression, two_groups

import bayeslin as bl

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")

ENDS = ["lower", "upper"]


def unwidened(model):
    row = model.intervals().iloc[0]
    return row["estimate"] + (row[ENDS].to_numpy(float) - row["estimate"]) / row["widened"]


@pytest.mark.parametrize(
    ("family", "link"),
    [("binomial", "logit"), ("binomial", "cloglog"), ("poisson", "log"), ("gamma", "inverse")],
)
def test_a_fast_fit_gives_the_unwidened_interval(family, link):
    model, _ = regression(family, link, 70, (0.8, 0.3, 0, 0), target="x0", prior="matching")
    row = model.fit("fast", seed=1).summary().loc["x0"]
    assert np.abs(row[ENDS].to_numpy(float) - unwidened(model)).max() < 0.1 * row["sd"]


def test_the_pymc_model_has_the_prior_of_the_definition():
    """det F / sqrt(E), in the data's own units."""
    target = bl.contrast({"x0": 1, "x1": -2})
    model, _ = regression("poisson", n=30, target=target, prior="matching")
    x, y = np.column_stack([np.ones(30), model.data[["x0", "x1"]]]), model.data["y"]
    graph = model.to_pymc()
    logp = graph.compile_logp(mode="FAST_COMPILE")
    (name,), gaps = graph.initial_point(), []
    for u in np.random.default_rng(0).normal(size=(4, 3)):
        beta = graph["centre"].get_value() + graph["root"].get_value() @ u
        mean, c = np.exp(x @ beta), np.array([0, 1, -2])
        fisher = (x.T * mean) @ x
        prior = np.linalg.slogdet(fisher)[1] + np.log(c @ np.linalg.solve(fisher, c)) / 2
        gaps.append(logp({name: u}) - stats.poisson.logpmf(y, mean).sum() - prior)
    assert np.ptp(gaps) < 1e-8


def test_it_is_proper_under_separation():
    model = two_groups([0, 6], [15, 15], prior="matching")
    fit = model.fit("fast", seed=1)
    assert 0 < fit.summary().loc["g", "lower"] < fit.summary().loc["g", "upper"] < 20


def test_with_one_coefficient_it_is_jeffreys_prior():
    table = pd.DataFrame({"y": [0, 2, 1]})
    model = bl.Model("y ~ 1", table, family="poisson", prior="matching")
    row = model.fit("fast", seed=1).summary().iloc[0]
    exact = np.log(stats.gamma.ppf([0.025, 0.975], 3.5) / 3)
    np.testing.assert_allclose(row[ENDS].to_numpy(float), exact, atol=0.03)


@pytest.mark.parametrize(
    ("family", "options", "message"),
    [("binomial", {}, "Name one"), ("negative_binomial", {"target": "x0"}, "model.intervals")],
)
def test_refusals(family, options, message):
    with pytest.raises(bl.InputError, match=message):
        regression(family, prior="matching", **options)
