"""Posteriors, predictions and files."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from panels import RESPONSES, enumerated, pairs, panel, quantiles
from scipy import stats

import bayeslin as bl
from bayeslin.api.models import problem_of

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")
FORMULAS = {
    "gaussian": "y ~ x + z + offset(exposure) | firm + year",
    "poisson": "count ~ x + z + offset(log(exposure)) | firm + year",
    "binomial": "event ~ x + z + offset(exposure) | firm",
}


def with_dummies(formula):
    terms, factors = formula.split(" | ")
    return " + ".join([terms, *(f"C({name})" for name in factors.split(" + "))])


def test_the_fast_posterior_of_sets_is_that_of_quadrature():
    table, grid = panel(12, 7, seed=2), np.linspace(-4, 7, 4001)
    found = bl.Model("event ~ x | firm", table, family="binomial").fit("fast", seed=1).summary()
    expected = quantiles(grid, enumerated(table, ["x"], grid[:, None]))
    assert_allclose(found.loc["x", ["lower", "upper"]], expected, atol=0.04 * found.loc["x", "sd"])


def test_pairs_have_the_odds_ratio_of_the_discordant_ones():
    fit = bl.Model("event ~ x | firm", pairs(22, 3, 10, 20), family="binomial").fit("fast", seed=1)
    odds = stats.betaprime.ppf([0.5, 0.025, 0.975], 22, 3)
    assert_allclose(fit.ratios().loc["x", ["ratio", "lower", "upper"]].astype(float), odds, 0.03)
    chance = fit.predict()["mean"]
    assert_allclose(chance.iloc[[0, 1, -1]], [22 / 25, 3 / 25, 0.5], atol=0.005)
    assert fit.predict({"x": [1]}, kind="link")["mean"][0] == pytest.approx(2.14, abs=0.04)
    with pytest.raises(bl.InputError, match="does not estimate the sets' effects"):
        fit.predict({"x": [1], "firm": [0]})


@pytest.mark.parametrize("family", FORMULAS)
def test_the_pymc_model_is_the_same_posterior(family):
    prior = {"x": bl.priors.Normal(0.5)}
    model = bl.Model(
        FORMULAS[family], panel(level=-1.0), family=family, weights="copies", prior=prior
    )
    graph, posterior = model.to_pymc(), problem_of(model).solution.posterior
    with graph:
        log = graph.compile_logp(mode="FAST_COMPILE")
    piece = posterior.pieces(0)[0].proposal
    points = np.random.default_rng(0).normal(0, 2, (3, 2))
    theta = piece.mean + np.pad(points @ piece.root[:2, :2].T, ((0, 0), (0, len(piece.mean) - 2)))
    start = graph.initial_point()
    values = [log(start | {"beta_whitened__": u}) for u in points]
    with np.errstate(all="ignore"):
        assert_allclose(np.diff(values), np.diff(posterior.density.log(theta)), atol=1e-5)


def test_nuts_agrees_with_the_fast_engine():
    model = bl.Model(FORMULAS["poisson"], panel(), family="poisson")
    sampled, fast = model.fit(seed=1, chains=2), model.fit("fast", seed=1).summary()
    assert sampled.engine == "nuts"
    assert not sampled.health.problems
    gaps = (sampled.summary() - fast).abs().max(axis=1)
    assert (gaps < 4 * sampled.mcse + 0.03 * fast["sd"]).all()


@pytest.mark.parametrize("kind", ["mean", "observation"])
@pytest.mark.parametrize("options", [{}, {"weights": "copies"}, {"scale": 1.3}])
def test_gaussian_predictions_are_those_of_dummies(kind, options):
    table, formula = panel(), FORMULAS["gaussian"]
    new = table.assign(year=table["year"].to_numpy()[::-1], x=table["x"] + 2)
    mine, dense = (
        bl.Model(each, table, **options).fit("fast", seed=1)
        for each in (formula, with_dummies(formula))
    )
    assert_allclose(mine.predict(new, kind=kind), dense.predict(new, kind=kind), atol=1e-8)
    assert_allclose(mine.predict(kind=kind), dense.predict(kind=kind), atol=1e-8)
    assert_allclose(mine.effects("x"), dense.effects("x"))
    assert_allclose(mine.summary(), dense.summary().loc[["x", "z"]])


@pytest.mark.parametrize("factors", ["firm", "firm + year"])
def test_poisson_predictions_are_those_of_dummies(factors):
    table, formula = panel(40, 5, level=2.5), f"count ~ x + offset(log(exposure)) | {factors}"
    new = table.assign(x=table["x"] + 1)
    mine, dense = (
        bl.Model(each, table, family="poisson").fit("fast", seed=1, draws=2000).predict(new)
        for each in (formula, with_dummies(formula))
    )
    # Each has a Monte Carlo error of 0.03 sd at its ends, or twice that in a skewed tail.
    gaps = (mine - dense).div(dense["sd"], axis=0)
    assert (np.sqrt((gaps**2).mean()) < 0.08).all()


def test_predictions_stop_where_the_effects_are_unknown():
    table = panel().assign(year=lambda t: t["year"] + 10 * (t["firm"] > 6))
    table.loc[table["firm"] == 2, "count"] = 0
    fit = bl.Model("count ~ x | firm + year", table, family="poisson").fit("fast", seed=1)
    with pytest.warns(bl.BayeslinWarning, match="no finite estimate in 2 row"):
        found = fit.predict({"x": [0, 0, 0], "firm": [1, 1, 2], "year": [1, 11, 1]})
    assert found["mean"].isna().tolist() == [False, True, True]
    with pytest.raises(bl.InputError, match="Row 2 of the new rows has no level of firm"):
        fit.predict({"x": [0, 0], "firm": [1, 99], "year": [1, 1]})
    for refused in (fit.effects, fit.add_log_likelihood, fit.add_posterior_predictive):
        with pytest.raises(bl.InputError, match="absorbed"):
            refused()


@pytest.mark.parametrize("family", FORMULAS)
def test_a_saved_fit_opens_as_it_was(family, tmp_path):
    formula = FORMULAS[family].replace("+ z", "+ s(z, size=3)")
    model = bl.Model(formula, panel(level=2.0), family=family, weights="copies", cluster="region")
    fit = model.fit("fast", seed=1, draws=100)
    fit.save(tmp_path / "fit.nc")
    loaded = bl.load(tmp_path / "fit.nc")
    assert loaded.summary().equals(fit.summary())
    assert_allclose(loaded.predict().astype(float), fit.predict().astype(float))
    assert_allclose(loaded.model.intervals()["upper"], model.intervals()["upper"])
    assert_allclose(loaded.idata["observed_data"]["y"], model.data[RESPONSES[family]])


def test_the_distance_of_pairs_is_that_of_the_beta_law():
    grid = np.linspace(-3, 12, 30001)
    posterior = stats.betaprime.pdf(np.exp(grid), 22, 3) * np.exp(grid)
    gaussian = stats.norm.pdf(grid, np.log(22 / 3), np.sqrt(1 / 22 + 1 / 3))
    model = bl.Model("event ~ x | firm", pairs(22, 3, 10, 20), family="binomial")
    expected = np.trapezoid(np.abs(posterior - gaussian), grid) / 2
    assert bl.check(model, seed=1).summary().loc["x", "tv"] == pytest.approx(expected, abs=0.002)
