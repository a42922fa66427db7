"""Binomial and count responses, against brute-force quadrature, R and NUTS."""

import json

import numpy as np
import pandas as pd
import pytest
from grouped_data import SD, ends_of, gap, quiet, table
from scipy import optimize, special, stats
from simulated import REFERENCE, needs_reference

import bayeslin as bl
from bayeslin.models.mixed import generalised
from bayeslin.models.mixed.generalised import GeneralisedLikelihood
from bayeslin.terms.grouped import LARGEST_SD

pytestmark = quiet
Z = np.linspace(-7, 7, 71)
LAWS = {
    ("binomial", "logit"): lambda y, eta: -np.logaddexp(0, (1 - 2 * y) * eta),
    ("binomial", "probit"): lambda y, eta: special.log_ndtr((2 * y - 1) * eta),
    ("poisson", "log"): lambda y, eta: y * eta - np.exp(eta),
    ("negative_binomial", "log"): lambda y, eta, k: stats.nbinom.logpmf(
        y, k, k / (k + np.exp(eta))
    ),
}


def integrated(data, law, eta, moves, log_weights):
    """The log likelihood, with `moves` (row, point) summed over in each group."""
    rows = law(data["y"].to_numpy()[:, None], eta[:, None] + moves)
    sums = np.add.reduceat(rows, np.unique(data["g"], return_index=True)[1])
    return special.logsumexp(sums + log_weights, axis=1).sum()


def check_peak(log, mle, rest):
    """That `log` has no slope at the estimate, and the curvature that its errors imply."""
    summary = mle.summary()
    point, p = np.append(summary["estimate"], rest), len(summary)
    steps = 1e-3 * np.eye(len(point))
    slope = np.array([log(point + a) - log(point - a) for a in steps]) / 2e-3
    hessian = optimize.approx_fprime(point, lambda at: optimize.approx_fprime(at, log, 1e-4), 1e-4)
    covariance = np.linalg.inv(-hessian)
    assert slope @ covariance @ slope < 0.01**2
    np.testing.assert_allclose(summary["se"], np.sqrt(np.diag(covariance))[:p], rtol=0.01)


@pytest.mark.parametrize(("family", "link"), LAWS)
def test_the_mle_is_the_peak_of_the_integrated_likelihood(family, link):
    data = table(family, groups=14, sd=0.5, seed=3)
    mle = bl.Model("y ~ t + x + offset(h / 9) + (1 | g)", data, family=family, link=link).mle()
    x, z = np.c_[np.ones(len(data)), data["t"], data["x"]], np.linspace(-7, 7, 281)

    def log(theta):
        eta = x @ theta[:3] + data["h"].to_numpy() / 9
        law = lambda y, eta: LAWS[family, link](y, eta, *theta[4:])  # noqa: E731
        return integrated(data, law, eta, theta[3] * z, -(z**2) / 2)

    check_peak(log, mle, [mle.groups()[SD], *mle.scales.values()])


def test_so_it_is_with_a_correlated_slope():
    data = table("binomial", groups=16, slope=1.0, sizes=(12, 20), seed=2)
    mle = bl.Model("y ~ x + (1 + x | g)", data, family="binomial").mle()
    x, (a, b) = data["x"].to_numpy(), (each.ravel() for each in np.meshgrid(Z[::2], Z[::2]))

    def log(theta):
        level, tilt, rho = theta[2:]
        moves = level * a + tilt * x[:, None] * (rho * a + np.sqrt(1 - rho**2) * b)
        law = LAWS["binomial", "logit"]
        return integrated(data, law, theta[0] + theta[1] * x, moves, -(a**2 + b**2) / 2)

    check_peak(log, mle, mle.groups().iloc[:3])


@pytest.mark.parametrize(("groups", "sd"), [(8, 0.0), (10, 0.8)])
def test_the_posterior_agrees_with_quadrature(groups, sd):
    data = table("binomial", groups=groups, sd=sd, sizes=(8, 25), seed=1)
    counts = data.groupby("g").agg(y=("y", "sum"), n=("y", "size"), t=("t", "first")).reset_index()
    fit = bl.Model("y | trials(n) ~ t + (1 | g)", counts, family="binomial").fit("fast", seed=1)
    share = (counts["y"].sum() + 0.5) / (len(data) + 1)
    m, v = len(data) / groups * share * (1 - share), np.arange(0.04, 4.5, 0.08)
    sds, grid = np.sinh(v) / np.sqrt(m), np.linspace(-10, 10, 501)
    rows = stats.binom.pmf(counts[["y"]].to_numpy(), counts[["n"]].to_numpy(), special.expit(grid))
    density, mass = np.zeros(2 * len(grid) - 1), []
    for each in sds:  # each arm has a level of its own, and t is their difference
        kernel = stats.norm.pdf(grid[:, None] - grid, scale=each)
        smoothed = rows @ kernel / stats.norm.pdf(np.arange(-2000, 2001) * 0.04, scale=each).sum()
        arms = [smoothed[counts["t"] == arm].prod(axis=0) for arm in (0, 1)]
        own = np.correlate(arms[1], arms[0], "full") * np.exp(-((each / 10) ** 4))
        density, mass = density + own, [*mass, own.sum()]
    assert gap(fit, "t", ends_of(np.linspace(-20, 20, len(density)), density)) < 0.03
    drawn = np.arcsinh(fit.groups().loc[SD, "upper"] * np.sqrt(m))
    assert drawn == pytest.approx(ends_of(v, np.array(mass))[1], abs=0.04)


def test_a_groups_effect_agrees_with_quadrature_when_all_else_is_known():
    data = table("binomial", sd=1.5, seed=1)
    prior = {SD: bl.priors.LogNormal(2.0, 0.005), "Intercept": bl.priors.Normal(0.002, 0.3)}
    fit = bl.Model("y ~ 1 + (1 | g)", data, family="binomial", prior=prior, target="Intercept").fit(
        "fast", seed=1
    )
    found, rows = (
        fit.group_effects(),
        LAWS["binomial", "logit"](data[["y"]].to_numpy(), 0.3 + 2 * Z),
    )
    weights = special.softmax(pd.DataFrame(rows).groupby(data["g"]).sum() - Z**2 / 2, axis=1)
    mean = weights @ (2 * Z)
    assert np.abs((found["mean"] - mean) / found["sd"]).max() < 4 / np.sqrt(4000)
    np.testing.assert_allclose(found["sd"], np.sqrt(weights @ (2 * Z) ** 2 - mean**2), rtol=0.06)


def test_matching_removes_the_shift_that_many_coefficients_cause():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(160, 12))).add_prefix("x")
    formula = f"y ~ {' + '.join(data)} + (1 | g)"
    model = bl.Model(
        formula,
        data.assign(g=np.arange(160) // 10, y=rng.integers(2, size=160)),
        family="binomial",
        target="x0",
    )
    truth = dict.fromkeys(model.parameters, 0.0) | {"x0": 1.2, SD: 0.5}
    found = (
        bl.coverage(model, truth, replicates=96, seed=1, n_jobs=1).summary().set_index("interval")
    )
    assert found.loc["credible", "bias"] > 0.25
    assert found.loc["recommended", "bias"] < 0.5 * found.loc["credible", "bias"]


def test_crossed_effects_agree_with_nuts():
    data = table("poisson", groups=12, sd=0.4)
    model = bl.Model(
        "y ~ t + x + (1 | g) + (1 | h)",
        data,
        family="poisson",
        prior={"sd(Intercept | h)": bl.priors.HalfNormal(0.7)},
    )
    fast, sampled = model.fit("fast", seed=1), model.fit("nuts", seed=1, draws=2000)
    assert (fast.engine, sampled.engine) == ("importance", "nuts")
    gaps = (fast.summary() - sampled.summary())[["lower", "upper"]].abs().max(axis=1)
    assert (gaps < 4 * np.hypot(sampled.mcse, fast.mcse)).all()
    np.testing.assert_allclose(fast.groups()["median"], sampled.groups()["median"], rtol=0.08)
    ours, theirs = fast.group_effects(), sampled.group_effects()
    assert ((ours["mean"] - theirs["mean"]).abs() < 0.12 * theirs["sd"]).all()


def test_a_large_model_states_the_time_before_nuts_starts(monkeypatch):
    def stopped(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("bayeslin.models.mixed.density.FAST_EFFECTS", 3)
    monkeypatch.setattr("bayeslin.models.mixed.sampling.Sampler.sample", stopped)
    model = bl.Model("y ~ x + (1 | g) + (1 | h)", table("poisson", sd=0.4), family="poisson")
    with (
        pytest.warns(bl.BayeslinWarning, match=r"NUTS will fit it, in about \d+ seconds"),
        pytest.raises(KeyboardInterrupt),
    ):
        model.fit("fast", seed=1)
    assert np.isfinite(model.intervals()["upper"]).all()


def test_past_the_fast_engine_the_interval_is_not_attenuated(monkeypatch):
    rng = np.random.default_rng(0)
    g, h, x = rng.integers(70, size=600), rng.integers(60, size=600), rng.normal(size=600)
    eta = x + rng.normal(size=70)[g] + rng.normal(size=60)[h]
    data = pd.DataFrame({"y": 1 * (eta > rng.logistic(size=600)), "x": x, "g": g, "h": h})
    model = bl.Model("y ~ x + (1 | g) + (1 | h)", data, family="binomial")
    weighed = model.intervals().loc["x"]
    monkeypatch.setattr("bayeslin.models.mixed.density.FAST_EFFECTS", 3)
    found = model.with_data(data).intervals().loc["x", "estimate"]
    assert abs(found - weighed["estimate"]) < 0.3 * (weighed["upper"] - weighed["lower"]) / 3.92


@needs_reference
def test_rs_answers():
    folder = REFERENCE / "r_models"
    entries = json.loads((folder / "answers.json").read_text())["entries"]
    entries = [each for each in entries if each["kind"] == "mixed"]
    assert len(entries) == 13
    for entry in entries:
        mle = bl.Model(entry["formula"], folder / entry["file"], family=entry["family"]).mle()
        found, expected = mle.summary().loc[entry["target"]], entry["numbers"]
        expected, room = expected.get("reml", expected), 0.25 if entry["approximate"] else 0.01
        for name in ("estimate", "se"):
            assert abs(found[name] - expected[name]) < room * expected["se"], entry["id"]
        sds = sorted(each["sd"] for each in expected["variance_components"] if "sd" in each)
        ours = mle.groups().filter(regex=r"^(sd|sigma)").sort_values()
        np.testing.assert_allclose(ours, sds, rtol=room / 5)


def test_climbs_settle_where_groups_vary_far_more_than_their_rows_can_show(monkeypatch):
    climb, unsettled = GeneralisedLikelihood._climb, []

    def watched(self, cases, dense, ridge, tolerance, *steps):
        found, going = climb(self, cases, dense, ridge, tolerance, *steps)
        if steps and steps[0] > generalised._USUAL_STEPS:
            unsettled.extend(going & (cases.entries.max(axis=0) < LARGEST_SD))
        return found, going

    monkeypatch.setattr(GeneralisedLikelihood, "_climb", watched)
    rng, pair = np.random.default_rng(0), np.arange(80) // 2
    x = rng.normal(size=80)
    eta = x / 2 + rng.normal(0, 2, 10)[pair // 4] + rng.normal(0, 3, 40)[pair]
    data = {"site": pair // 4, "pair": pair, "x": x, "y": rng.binomial(1, special.expit(eta))}
    bl.Model("y ~ x + (1 | site / pair)", data, family="binomial", target="x").intervals()
    assert unsettled and np.mean(unsettled) < 0.02


def test_a_second_factor_with_no_spread_leaves_the_matched_estimate_alone():
    rng, (person, item) = np.random.default_rng(1), np.divmod(np.arange(60), 4)
    x = rng.normal(size=60)
    y = rng.binomial(1, special.expit(1.5 * x + rng.normal(size=15)[person]))
    data, options = {"p": person, "i": item, "x": x, "y": y}, {"family": "binomial", "target": "x"}
    one = bl.Model("y ~ x + (1 | p)", data, **options)
    still = {"sd(Intercept | i)": bl.priors.HalfNormal(0.05)}
    two = bl.Model("y ~ x + (1 | p) + (1 | i)", data, prior=still, **options)
    matched, flat = one.intervals().loc["x", "estimate"], one.fit("fast", seed=1).summary().loc["x"]
    assert flat["mean"] - matched > 0.2 * flat["sd"]
    assert two.intervals().loc["x", "estimate"] == pytest.approx(matched, abs=0.05 * flat["sd"])
