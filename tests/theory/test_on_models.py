"""Bounds, sieve diagnostics, plans and Panov's centre, through the public objects."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from simulated import PLAIN

import bayeslin as bl
from bayeslin.families import FAMILIES, make_family
from bayeslin.terms.smooth import RULES

PAIRS = [(name, link.name) for name in PLAIN for link in FAMILIES[name].links]
EVERY_FAMILY = pytest.mark.parametrize(("family", "link"), PAIRS)


def design(n):
    return pd.DataFrame({"x": np.resize([0, 0, 0, 1.0], n), "a": np.resize([-1, 0, 0.5], n)})


def truth_for(family, link):
    level = 2.0 if link == "inverse" else -0.5
    scales = {each.name: each.floor + 3.0 for each in make_family(family, link).free}
    return {"Intercept": level, "x": 1.5, "a": 0.5, **scales}


def simulated(family, link, table, seed=0):
    kind, truth = make_family(family, link), truth_for(family, link)
    eta = (truth["Intercept"] + truth["x"] * table["x"] + truth["a"] * table["a"]).to_numpy()
    y = kind.simulator(eta, np.log([3.0] * len(kind.free)))(np.random.default_rng(seed))
    return bl.Model("y ~ x + a", table.assign(y=y * 1.0), family=family, link=link, target="x")


@EVERY_FAMILY
def test_quadrature_satisfies_bartletts_identities(family, link):
    kind = make_family(family, link)
    eta, s = np.array([0.2, 1.0, 2.0]), np.full(len(kind.free), 0.5)
    y, chance = kind.quadrature(eta, s)
    score, information = kind.derivatives(y, eta, s)
    assert np.allclose((score[0] ** 2 * chance).sum(0), kind.expected_information(eta, s), 3e-3)
    for (i, j), entry in information.items():
        assert np.allclose((score[i] * chance).sum(0), 0, atol=1e-3)
        assert np.allclose(((score[i] * score[j] - entry) * chance).sum(0), 0, atol=1e-3)


@EVERY_FAMILY
def test_every_family_has_a_bound_that_would_bite(family, link):
    bounds = simulated(family, link, design(600)).bounds()
    row = bounds.summary().loc["x"]
    assert row["vacuous"] and row["tv_bound"] == 1 and "plug-in" in repr(bounds)
    constants = bounds.constants["x"]
    assert row["critical_dimension"] == constants.p**2 / 600
    assert bl.theory.tv_bound(constants.scaled(100 * row["n_to_bite"] / 600)).value < 0.5


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_computed_constants_agree_with_theorem_15(family):
    model = simulated(family, None, design(600))
    x = np.column_stack([np.ones(600), design(600)])
    eta = x @ model.mle().summary()["estimate"]
    slope = make_family(family).link.slope
    closed = bl.theory.glm_conditions(x, 1, curvature=slope(eta))
    reach = np.sqrt(np.vecdot(x @ np.linalg.inv((x.T * slope(eta)) @ x), x))
    computed = model.bounds().constants["x"]
    assert (computed.omega, computed.nu, computed.n1) == pytest.approx((0, closed.nu, closed.n1))
    for r in (0.01, 1, 5):
        every_row = np.abs(slope(eta + np.outer([-r, r], reach)) / slope(eta) - 1).max()
        assert computed.delta(r) == pytest.approx(every_row, rel=0.02)
        assert every_row <= closed.delta(r) * (1 + 1e-9)


def test_computed_constants_match_a_normal_sample_with_unknown_sigma():
    n = 400
    y = np.random.default_rng(0).standard_normal(n)
    constants = bl.Model("y ~ 1", pd.DataFrame({"y": y})).bounds().constants["Intercept"]
    # One row's standardised information, at a mean off by m sigma and a log sigma off by s.
    m, s = 2 / np.sqrt(n), -2 / np.sqrt(2 * n)
    moved = np.exp(-2 * s) * np.array([[1, np.sqrt(2) * m], [np.sqrt(2) * m, 1 + m**2]])
    assert constants.delta(2) == pytest.approx(np.linalg.eigvalsh(moved)[-1] - 1, rel=0.02)
    assert constants.omega == pytest.approx(np.sqrt(6) * 2 / np.sqrt(n))


def test_a_plug_in_bound_below_one_holds_for_a_beta_posterior():
    successes, trials = 300_004_000, 10**9
    table = pd.DataFrame({"s": [successes], "n": [trials]})
    model = bl.Model("s | trials(n) ~ 1", table, family="binomial")
    center, se = model.panov_center({"Intercept": np.log(3 / 7)}).loc["Intercept"]
    assert center == pytest.approx(np.log(3 / 7) + 4000 / (0.21 * trials), abs=1e-10)
    z = np.linspace(-6, 6, 601)
    cdf = stats.beta.cdf(stats.logistic.cdf(center + se * z), successes, trials - successes)
    exact = np.abs(np.diff(cdf - stats.norm.cdf(z))).sum() / 2
    assert exact < model.bounds().summary().loc["Intercept", "tv_bound"] < 0.5


def test_weights_are_repeated_rows():
    table = simulated("poisson", None, design(120)).data
    weighted = bl.Model("y ~ x + a", table.assign(k=3), family="poisson", weights="k")
    repeated = bl.Model("y ~ x + a", pd.concat([table] * 3), family="poisson")
    pd.testing.assert_frame_equal(weighted.bounds().summary(), repeated.bounds().summary())


def test_a_models_prior_enters_as_theorem_10_has_it():
    table = simulated("gaussian", None, design(120)).data
    model = bl.Model("y ~ x + a", table, scale=3, prior=bl.priors.Normal(sd=4, mean=1))
    x = np.column_stack([np.ones(120), design(120)])
    offset = model.mle().summary()["estimate"] - 1
    prior = bl.theory.flatness(x.T @ x / 9, np.diag([0, 1, 1]) / 16, offset)
    bounds = model.bounds()
    row = bounds.summary().loc["x"]
    assert row["tau"] == pytest.approx(prior.tau(bounds.constants["x"].z_b))
    assert bl.check(model, seed=1).targets["x"].tv.value < row["tv_bound"] < 1


@pytest.mark.parametrize(
    ("formula", "options", "reason"),
    [
        ("positive ~ x", {"family": "binomial"}, "separated"),
        ("I(y > 0) ~ z", {"family": "binomial", "prior": "jeffreys"}, "prior"),
        ("y ~ x + s(z, prior='sobolev')", {}, "prior"),
        ("I(3 + (y > 0)) ~ x", {"family": "negative_binomial"}, "edge"),
    ],
)
def test_a_model_outside_the_theorems_says_so(formula, options, reason):
    bounds = bl.Model(formula, confounded(200, 0), **options).bounds()
    assert not bounds.applies and reason in bounds.conditions[0] and reason in repr(bounds)
    assert bounds.summary()["tv_bound"].isna().all()


def confounded(n, seed, strength=1.0):
    rng = np.random.default_rng(seed)
    z = rng.random(n)
    wave = strength * np.cos(5 * np.pi * z)
    x = wave + rng.standard_normal(n)
    return pd.DataFrame({"x": x, "z": z, "y": x + wave + rng.standard_normal(n), "positive": x > 0})


def test_sieve_diagnostics_equal_the_block_formulas():
    table = confounded(300, 0)
    model = bl.Model("y ~ x + s(z, size=3)", table)
    diagnostics = model.sieve_diagnostics()
    top = int(diagnostics.paths["size"].max())
    large = bl.Model(f"y ~ x + s(z, size={top})", table).mle()
    information = large.information.to_numpy()[1:-1, 1:-1]
    level = large.information.to_numpy()[0, :-1]
    information = information - np.outer(level[1:], level[1:]) / level[0]
    index = np.arange(top + 2)
    x = model._problem.spec.matrix.user_columns(index)
    exact = bl.theory.truncation(information, 1, np.linalg.lstsq(x, table["y"])[0][5:])
    row = diagnostics.summary().iloc[0]
    assert (row["nu"], row["rho"], row["b"], row["bias_bound"]) == pytest.approx(
        (exact.nu, exact.rho, exact.b, exact.bias), rel=1e-6
    )
    assert row["beyond_noise"] and row["tv_sieve"] > 0.9
    estimates = diagnostics.paths.set_index("size")["estimate"]
    assert estimates[3] == pytest.approx(model.mle().summary().loc["x", "estimate"])
    assert estimates[top] == pytest.approx(large.summary().loc["x", "estimate"])


def test_the_noise_levels_are_what_chance_gives():
    models = (bl.Model("y ~ x + s(z, size=3)", confounded(200, k, strength=0)) for k in range(100))
    rows = pd.concat(model.sieve_diagnostics().summary() for model in models)
    assert ((rows["bias_bound"] / rows["bias_noise"]) ** 2).mean() == pytest.approx(1, abs=0.45)
    assert rows["b"].mean() == pytest.approx(rows["b_noise"].mean(), rel=0.1)
    assert rows["beyond_noise"].mean() < 0.12


def test_choices_are_the_sizes_that_each_rule_would_fit():
    table = confounded(400, 1)
    choices = bl.Model("y ~ x + s(z)", table).sieve_diagnostics().choices
    fitted = {r: bl.Model(f"y ~ x + s(z, size='{r}')", table).sizes["s(z)"] for r in RULES}
    assert dict(zip(choices["rule"], choices["size"], strict=True)) == fitted


def test_sieve_diagnostics_of_unusual_models():
    table = confounded(200, 0)
    none = bl.Model("y ~ x", table).sieve_diagnostics()
    assert none.summary().empty and none.paths.empty and "no smooth" in repr(none)
    targets = ["x", bl.at("s(z)", 0.5)]
    separated = bl.Model("positive ~ x + s(z, size=2)", table, family="binomial", target=targets)
    assert separated.sieve_diagnostics().summary()["nu"].isna().tolist() == [False, True]


@EVERY_FAMILY
def test_a_plan_agrees_with_the_tv_measured_at_its_n(family, link):
    options = {"truth": truth_for(family, link), "family": family, "link": link, "target": "x"}
    tolerance = float(bl.plan("y ~ x + a", design(600), **options).summary().iloc[0, 0])
    small = bl.plan("y ~ x + a", design(120), tolerance=tolerance, **options)
    assert small.summary().loc["x", "n_needed"] == pytest.approx(600, rel=0.15)
    models = (simulated(family, link, design(600), seed) for seed in range(3))
    measured = [bl.check(model, seed=1).targets["x"].tv.value for model in models]
    assert np.median(measured) == pytest.approx(tolerance, rel=0.15, abs=0.005)


def test_a_plan_for_gaussian_noise_is_students_distance():
    z = np.linspace(-10, 10, 2001)
    exact = np.trapezoid(np.abs(stats.t.pdf(z, 57) - stats.norm.pdf(z)), z) / 2
    planned = bl.plan("log(y) ~ x + a", design(60), truth=truth_for("gaussian", None)).summary()
    assert np.allclose(planned["tv_predicted"], exact, rtol=0.1)


def test_a_plan_ignores_a_response_and_counts_trials_and_weights():
    options = {"truth": truth_for("binomial", None), "family": "binomial"}
    plain = bl.plan("y ~ x + a", design(60), **options).summary()
    for formula, table, weights in [
        ("y ~ x + a", design(60).assign(y=np.nan), None),
        ("y ~ x + a", design(12).assign(k=5), "k"),
        ("y | trials(k) ~ x + a", design(12).assign(k=5), None),
    ]:
        other = bl.plan(formula, table, weights=weights, **options).summary()
        assert np.allclose(other["tv_predicted"], plain["tv_predicted"])


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x", {"truth": {"x": 1}}, "lacks Intercept"),
        ("y ~ x", {"truth": "fitted"}, "must map"),
        ("y ~ x", {"truth": {}, "tolerance": 2}, "tolerance"),
        ("y ~ 0 + x + s(a)", {"truth": {"x": 1, "s(a)": np.sin}}, "size=8"),
    ],
)
def test_a_bad_plan_is_refused(formula, options, message):
    with pytest.raises(bl.InputError, match=message):
        bl.plan(formula, design(60), family="poisson", **options)


def test_panovs_centre_is_least_squares_for_gaussian_noise():
    model = simulated("gaussian", None, design(60))
    centre = model.panov_center(truth_for("gaussian", None)).loc["x", "center"]
    assert centre == pytest.approx(model.mle().summary().loc["x", "estimate"])
