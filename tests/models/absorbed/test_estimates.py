"""Estimates and intervals against dummies, enumeration, closed forms and R."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from panels import RESPONSES, enumerated, pairs, panel, quantiles
from scipy import optimize, special, stats
from simulated import REFERENCE, needs_reference

import bayeslin as bl
from bayeslin.models.absorbed import jackknife
from bayeslin.models.absorbed.sets import Sets
from bayeslin.terms.absorbed import Factor, Factors

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")
ENDS = ["estimate", "lower", "upper"]


def twins(terms, factors, table, family="gaussian", **options):
    left, options = f"{RESPONSES[family]} ~ {terms}", {"target": ["x", "z"]} | options
    dummies = " + ".join(f"C({name})" for name in factors)
    formulas = f"{left} | {' + '.join(factors)}", f"{left} + {dummies}"
    return [bl.Model(each, table, family=family, **options) for each in formulas]


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("factors", [["firm"], ["year", "firm"], ["firm", "year", "shift"]])
@pytest.mark.parametrize(
    "options",
    [{}, {"cluster": "firm"}, {"weights": "copies"}, {"cluster": "region", "weights": "copies"}],
)
def test_absorbing_is_the_same_as_dummies(family, factors, options):
    table = panel(level=2.0)
    mine, dense = twins("x + z + offset(log(exposure))", factors, table, family, **options)
    expected = dense.mle().summary().loc[["x", "z"]]
    assert_allclose(mine.mle().summary(), expected, rtol=1e-6)
    assert mine.mle().dispersion == pytest.approx(dense.mle().dispersion)
    assert mine.mle().scales == pytest.approx(dense.mle().scales)
    if "cluster" not in options:  # the 14 firms then stand in for clusters
        dense = dense.with_data(table, cluster="firm")
    gaps = (mine.intervals()[ENDS] - dense.intervals()[ENDS]).div(expected["robust_se"], axis=0)
    assert np.abs(gaps.to_numpy()).max() < (1e-7 if family == "gaussian" else 0.05)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_few_levels_leave_the_rows_as_units(family):
    mine, dense = twins("x + z", ["year", "shift"], panel(level=2.0), family)
    close = 1e-8 if family == "gaussian" else 0.002
    assert_allclose(mine.intervals()[ENDS], dense.intervals()[ENDS], atol=close)


def test_redundant_effects_cost_no_degrees_of_freedom():
    table = panel().assign(year=lambda t: t["year"] + 10 * (t["firm"] > 6))  # two separate panels
    dummies = pd.get_dummies(table[["firm", "year", "region"]].astype(str)).to_numpy(float)
    x = np.c_[table["x"], dummies]
    beta, _, rank, _ = np.linalg.lstsq(x, table["y"])
    sigma = np.linalg.norm(table["y"] - x @ beta) / np.sqrt(len(x) - rank)
    for factors in ("firm + year", "region + year + firm"):
        found = bl.Model(f"y ~ x | {factors}", table).mle()
        assert found.scales["sigma"] == pytest.approx(sigma)
        assert found.summary().loc["x", "estimate"] == pytest.approx(beta[0])


def test_smooths_are_the_same_as_beside_dummies():
    for family in ("gaussian", "poisson"):
        targets = ["x", bl.at("s(z)", 1.0)]
        models = twins(
            "x + s(z, size=4)", ["firm", "year"], panel(level=2.0), family, target=targets
        )
        mine, dense = (each.mle().summary().loc[each.targets] for each in models)
        assert_allclose(mine, dense, rtol=1e-5)


def test_a_smooth_is_sized_by_the_noise_that_the_effects_leave():
    rng, n = np.random.default_rng(3), 1200
    table = pd.DataFrame({"firm": np.arange(n) // 2, "x": rng.normal(size=n), "z": rng.random(n)})
    noise = rng.normal(size=(8, n))
    sizes = [bl.Model("y ~ x + s(z) | firm", table.assign(y=y)).sizes["s(z)"] for y in noise]
    assert np.median(sizes) <= 16  # with every row counted as free, nearly all reach the cap of 60


@pytest.mark.parametrize("cluster", [None, "firm", "region", "year"])
@pytest.mark.parametrize("factors", ["firm", "firm + year"])
def test_leverages_stand_in_for_many_dummies(monkeypatch, factors, cluster):
    table = panel(40, 12)
    exact = bl.Model(
        f"y ~ x + z | {factors}", table.assign(y=table["y"] * table["x"]), cluster=cluster
    )
    se, ends = exact.mle().summary()["robust_se"], exact.intervals()
    monkeypatch.setattr(jackknife, "_DENSE_ENTRIES", 0)
    rough = exact.with_data(exact.data)
    close = 1e-8 if factors == "firm" or cluster is None else 0.02
    assert_allclose(rough.mle().summary()["robust_se"], se, rtol=close)
    assert_allclose(rough.intervals()["widened"], ends["widened"], rtol=0.04)


@pytest.mark.parametrize("entries", [0, 10**7])
def test_one_treated_firm_gets_no_interval(monkeypatch, entries):
    monkeypatch.setattr(jackknife, "_DENSE_ENTRIES", entries)
    table = panel(30).assign(law=lambda t: 1 * ((t["firm"] == 3) & (t["year"] > 2)))
    found = bl.Model("y ~ law + x | firm + year", table, cluster="firm").intervals()
    assert found["lower"].isna().tolist() == [True, False]
    assert "one cluster carries" in found.loc["law", "note"]


def test_the_conditional_likelihood_is_that_of_enumeration():
    table = panel(16, 8)
    best = optimize.minimize(lambda b: -enumerated(table, ["x", "z"], b), [0, 0], tol=1e-10).x
    steps = 1e-3 * np.eye(2)
    corners = [[a * u + b * v for a in (1, -1) for b in (1, -1)] for u in steps for v in steps]
    curvature = -(enumerated(table, ["x", "z"], best + np.array(corners)) @ [1, -1, -1, 1]) / 4e-6
    found = bl.Model("event ~ x + z | firm", table, family="binomial").mle()
    assert_allclose(found.summary()["estimate"], best, atol=1e-6)
    assert_allclose(found.information, curvature.reshape(2, 2), rtol=1e-5)


@pytest.mark.parametrize("log_odds", [-30.0, 0.0, 0.7, 9.0])
@pytest.mark.parametrize("counts", [(3, 5, 2), (40, 900, 25), (3000, 5000, 4100)])
def test_large_sets_follow_fishers_hypergeometric_law(counts, log_odds):
    exposed, others, events = counts
    k = np.arange(max(events - others, 0), min(exposed, events) + 1)
    log = stats.hypergeom.logpmf(k, exposed + others, exposed, events) + k * log_odds
    chance = special.softmax(log)
    mean, w = chance @ k, np.array([[exposed, others]], float)
    sets = Sets(Factors((Factor(np.zeros(2, int), 1),)), np.array([[k[1], events - k[1]]]) / w, w)
    with np.errstate(all="ignore"):
        found = sets.at(np.array([[log_odds, 0.0]]), np.array([[1.0, 0.0]]))
    ways = special.gammaln(w + 1) - special.gammaln(w * sets.y + 1)
    ways -= special.gammaln(w * (1 - sets.y) + 1)
    assert found.value[0] + ways.sum() == pytest.approx(special.log_softmax(log)[1], abs=1e-7)
    assert found.score[0, 0] == pytest.approx(k[1] - mean, abs=1e-7)
    assert found.information[0, 0, 0] == pytest.approx(chance @ (k - mean) ** 2, abs=1e-6)
    assert 2 * found.skew(np.ones((1, 1, 1))) == pytest.approx(chance @ (k - mean) ** 3, abs=1e-5)


def test_weights_and_trials_are_repeated_rows():
    table = panel()
    repeated = table.loc[table.index.repeat(table["copies"])]
    whole = bl.Model("event ~ x + z | firm", repeated, family="binomial")
    weighted = whole.with_data(table, weights="copies")
    counted = table.assign(events=table["event"] * table["copies"])
    trials = bl.Model("events | trials(copies) ~ x + z | firm", counted, family="binomial")
    assert_allclose(weighted.mle().summary(), whole.mle().summary(), rtol=1e-8)
    assert_allclose(weighted.intervals()[ENDS], whole.intervals()[ENDS], rtol=1e-6)
    assert_allclose(trials.mle().information, whole.mle().information, rtol=1e-8)


@pytest.mark.parametrize(("up", "down"), [(22, 3), (7, 0), (150, 110)])
def test_pairs_give_jeffreys_interval_for_the_discordant_ones(up, down):
    model = bl.Model("event ~ x | firm", pairs(up, down, 9, 5), family="binomial")
    found = model.intervals().loc["x"]
    median, *ends = special.logit(stats.beta.ppf([0.5, 0.025, 0.975], up + 0.5, down + 0.5))
    expected = [median, *(median + found["widened"] * (np.array(ends) - median))]
    assert_allclose(found[ENDS].astype(float), expected, atol=0.03 * np.ptp(ends) / 3.92)
    estimate = model.mle().summary().loc["x", "estimate"]
    assert estimate == pytest.approx(np.log(up / down)) if down else np.isnan(estimate)


def test_the_matched_posterior_of_sets_is_that_of_quadrature():
    table, grid = panel(9, 7, seed=2), np.linspace(-4, 7, 4001)
    log = enumerated(table, ["x"], grid[:, None])
    information = -np.gradient(np.gradient(log, grid), grid)
    median, *ends = quantiles(grid, log + np.log(information) / 2, (0.5, 0.025, 0.975))
    found = bl.Model("event ~ x | firm", table, family="binomial").intervals().loc["x"]
    expected = [median, *(median + found["widened"] * (np.array(ends) - median))]
    assert_allclose(found[ENDS].astype(float), expected, atol=0.03 * np.ptp(ends) / 3.92)


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_separation_costs_only_its_own_coefficient(family):
    table, response = panel(30, 8, level=-0.5), RESPONSES[family]
    table["never"] = 1.0 * ((table[response] == 0) & (table["shift"] == 0)) + table["firm"]
    factors = "firm + year" if family == "poisson" else "firm"
    model = bl.Model(f"{response} ~ x + never | {factors}", table, family=family)
    rest = bl.Model(
        f"{response} ~ x | {factors}", table[table["never"] == table["firm"]], family=family
    )
    found = model.mle().summary()
    assert found.loc["never"].isna().all()
    assert_allclose(found.iloc[0, :2], rest.mle().summary().iloc[0, :2], rtol=1e-5)
    assert model.intervals().loc["never", "upper"] < 0
    for prior in (None, {"x": bl.priors.Normal(1.0)}):
        fit = model.with_data(table, prior=prior).fit("fast", seed=1)
        assert -40 < fit.summary().loc["never", "lower"] < fit.summary().loc["never", "upper"] < 0
        assert any("weak normal" in doubt for doubt in fit.doubts)


def test_badly_linked_levels_and_far_origins_lose_no_digits():
    rng, n = np.random.default_rng(0), 900
    worker = np.arange(n) // 3
    table = pd.DataFrame({"firm": worker, "year": worker // 2 + (np.arange(n) % 6 == 5)})  # a chain
    table = table.assign(x=rng.normal(size=n).round(4), z=rng.normal(size=n), y=rng.normal(size=n))
    table["count"] = 1 + rng.poisson(np.exp(1 + 0.3 * table["x"] + np.sin(table["year"])))
    for family in ("gaussian", "poisson"):
        mine, dense = twins("x + z", ["firm", "year"], table, family)
        expected = dense.mle().summary().loc[["x", "z"]]
        moved = mine.with_data(table.assign(x=table["x"] + 1e6, z=table["z"] + 100 * table["year"]))
        assert_allclose(moved.mle().summary(), expected, rtol=1e-5)


@needs_reference
def test_the_answers_are_those_of_r():
    entries = json.loads((REFERENCE / "r_models/answers.json").read_text())["entries"]
    entries = [each for each in entries if each["kind"] == "fixed_effects"]
    assert len(entries) == 4
    for entry in entries:
        numbers, keywords = entry["numbers"], entry["keywords"]
        formula = entry["formula"].replace("+ C(state) + C(year)", "| state + year")
        formula += f" | {keywords['strata']}" if "strata" in keywords else ""
        options = {"family": entry["family"], "cluster": keywords.get("cluster")}
        model = bl.Model(formula, REFERENCE / "r_models" / entry["file"], **options)
        table = model.mle().summary()
        found = table.loc[entry["target"]]
        assert_allclose(table["estimate"], pd.Series(numbers["coefficients"])[table.index], 1e-7)
        assert found["se"] == pytest.approx(numbers.get("se") or numbers["model_se"], rel=1e-7)
        if "sets" in numbers:
            assert len(model.uninformative()) == numbers["sets"] - numbers["informative_sets"]
        else:  # R refits, which for counts differs a little from one step
            assert abs(found["robust_se"] - numbers["jackknife_se"]) < 0.01 * found["se"]
