"""The first step: the posterior under a probability-matching prior."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats
from simulated import LAWS, MEANS, REFERENCE, Grid, needs_reference, regression

import bayeslin as bl
from bayeslin.arrays import numerical
from bayeslin.inference.effort import REPLICATE
from bayeslin.inference.marginals import PROBABILITIES
from bayeslin.intervals.expansion import expanded_table
from bayeslin.models.regression.matching import NEAR_GAUSSIAN
from bayeslin.models.regression.matching_series import series

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")

POINTS = (0.025, 0.5, 0.975)


def quantiles(model):
    """(targets, 3), before any widening."""
    matched = model._problem.own.matched(model._problem.targets)
    return np.column_stack([matched.quantile(each)[0] for each in POINTS])


def errors_in_sds(found, exact):
    return np.abs(found - exact) / (np.ptp(exact, axis=-1, keepdims=True) / 3.92)


@pytest.mark.parametrize("count", [0, 1, 3, 40])
def test_a_poisson_mean_has_jeffreys_gamma(count):
    model = bl.Model("y ~ 1", {"y": [count, 0, 0]}, family="poisson")
    exact = np.log(stats.gamma.ppf(POINTS, count + 0.5) / 3)
    assert errors_in_sds(quantiles(model)[0], exact).max() < 0.005


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("successes", [0, 2, 11, 20])
def test_a_proportion_has_jeffreys_beta(successes, link):
    model = bl.Model(
        "s | trials(n) ~ 1", {"s": [successes], "n": [20]}, family="binomial", link=link
    )
    found = stats.beta.cdf(MEANS[link](quantiles(model)[0]), successes + 0.5, 20.5 - successes)
    np.testing.assert_allclose(stats.norm.ppf(found), stats.norm.ppf(POINTS), atol=0.02)


@pytest.mark.parametrize(
    ("family", "link"),
    [("binomial", "logit"), ("binomial", "probit"), ("binomial", "cloglog"), ("poisson", "log")],
)
def test_against_quadrature_under_the_prior_itself(family, link):
    """Laplace's method errs by about 1 / n. The flat posterior is several times further off."""
    model, _ = regression(family, link, n=40, slopes=(0.8,), seed=3)
    x, y = model.data["x0"].to_numpy() - model.data["x0"].mean(), model.data["y"].to_numpy()

    def mean(eta):
        return np.clip(MEANS[link](eta), 1e-300, 1 - 1e-15 if family == "binomial" else 1e15)

    def log_prior(a, b):
        eta = a[:, None] + b * x
        slope = (mean(eta + 1e-4) - mean(eta - 1e-4)) / 2e-4
        w = slope**2 / (mean(eta) * (1 - mean(eta) * (family == "binomial")))
        determinant = np.maximum(w.sum(1) * (w @ x**2) - (w @ x) ** 2, 1e-300)
        return (np.log(determinant) + np.log(w.sum(1) + 1e-300)) / 2

    def log_likelihood(eta):
        mu = mean(eta)
        return y * np.log(mu) + ((1 - y) * np.log1p(-mu) if family == "binomial" else -mu)

    centre, se = model.mle().summary().loc["x0", ["estimate", "se"]]
    with np.errstate(all="ignore"):
        exact = Grid.of_glm(x, log_likelihood, centre, se, log_prior=log_prior).quantiles(POINTS)
    assert errors_in_sds(quantiles(model)[0], exact).max() < 0.04


@pytest.mark.parametrize("family", ["student_t", "logistic", "gamma", "exponential"])
def test_with_constant_weights_it_is_the_flat_posterior(family):
    """Laplace's method errs by 0.09 sd with Student noise here; the fit's own error is 0.012."""
    model, _ = regression(family, n=60, slopes=(0.6, 0.0, 0.2, 0.1), seed=1)
    flat = model.fit("fast", seed=1).summary().loc[model.targets, ["lower", "upper"]].to_numpy()
    assert errors_in_sds(quantiles(model)[:, ::2], flat).max() < 0.14


def test_gaussian_noise_gives_students_interval_by_either_route():
    """A very weak prior on the noise sends it through the constrained fits."""
    model, _ = regression("gaussian", n=8)
    mle = model.mle().summary().loc[model.targets]
    exact = stats.t.ppf(POINTS, 5, mle[["estimate"]], mle[["se"]])
    assert errors_in_sds(quantiles(model), exact).max() < 1e-5
    weak = model.with_data(model.data, prior={"sigma": bl.priors.LogNormal(1, 1e3)})
    assert errors_in_sds(quantiles(weak), exact).max() < 0.01


DEATHS, VISITS = "death ~ qsmk + age + wt71 + sex", "mdvis ~ lncoins + idp + disea"
# glm(formula, family, data, method = "brglmFit", type = "AS_median"), with brglm2 0.9.
BRGLM2 = {
    "logit": ("nhefs", DEATHS, [-0.00170177, 0.0961826, 0.0240172, -0.972939]),
    "probit": ("nhefs", DEATHS, [-0.00643243, 0.0555928, 0.0140835, -0.551098]),
    "cloglog": ("nhefs", DEATHS, [0.125405, 0.0765754, 0.0218741, -0.64663]),
    "log": ("randhie", VISITS, [-0.166059, -0.235367, 0.00603114]),
}


@pytest.mark.parametrize("link", BRGLM2)
def test_the_median_is_brglm2s_median_reduced_estimate(link):
    """They agree to first order. The MLE is up to 0.25 standard errors from both."""
    name, formula, expected = BRGLM2[link]
    table, counts = bl.datasets.load(name), name == "randhie"
    family, rows = ("poisson", table[::500][:30]) if counts else ("binomial", table[:80])
    model = bl.Model(formula, rows, family=family, link=link)
    gap = (model.intervals()["estimate"] - expected) / model.mle().summary()["se"]
    assert gap.abs().max() < (0.07 if link == "cloglog" else 0.03)


@needs_reference
def test_separated_data_against_brglm2():
    model = bl.Model("HG ~ NV + PI + EH", REFERENCE / "endometrial.csv", family="binomial")
    gap = (model.intervals()["estimate"] - [3.86921, -0.038678, -2.70793]) / [2.298, 0.0419, 0.803]
    assert np.all(gap.abs() < [0.12, 0.01, 0.01])


@pytest.mark.parametrize(
    ("y", "size", "x", "w"),
    [
        (
            [12, 0, 3, 0, 0, 0],
            [23, 21, 12, 11, 29, 5],
            [-1.48, -1.0, -0.42, -2.28, -1.31, 0.53],
            [-0.69, 1.75, -1.57, 0.0, -0.33, 0.09],
        ),
        (
            [0, 24, 0, 0, 18, 0],
            [22, 24, 14, 29, 22, 16],
            [0.19, -1.36, -1.87, -0.13, 2.12, 0.64],
            [0.86, 1.09, -0.34, -0.21, 0.61, -0.84],
        ),
    ],
)
def test_a_profile_with_a_far_higher_peak_is_followed(y, size, x, w):
    """The rows are nearly separated. Cauchy and Binet's sum gives det F without rounding error."""
    table = pd.DataFrame({"y": y, "size": size, "x": x, "w": w})
    design, y, size = np.column_stack([x, np.ones(6), w]), np.array(y), np.array(size)
    triples = np.array(list(combinations(range(6), 3)))
    minors = 2 * np.linalg.slogdet(design[triples])[1]

    def fall(others, slope):
        eta = design @ [slope, *others]
        up, down = special.log_expit(eta), special.log_expit(-eta)
        volume = special.logsumexp(minors + (np.log(size) + up + down)[triples].sum(axis=1))
        return -(y @ up + (size - y) @ down + volume / 2)

    model = bl.Model("y | trials(size) ~ x + w", table, family="binomial", target="x")
    found = quantiles(model)[0]
    slopes = np.linspace(found[0] - np.ptp(found) / 2, found[2] + np.ptp(found), 60)
    start, falls = np.zeros(2), []
    for slope in slopes:
        best = optimize.minimize(fall, start, args=(slope,))
        start, falls = best.x, [*falls, best.fun]
    mass = special.softmax(-np.array(falls))
    exact = np.interp(POINTS, mass.cumsum() - mass / 2, slopes)
    assert errors_in_sds(found, exact).max() < 0.1


@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ x"])
@pytest.mark.parametrize("rows", [3, 12])
def test_counts_of_unknown_shape_that_are_all_zero_give_no_estimate(formula, rows):
    """Any mean explains them, and the posterior's median would be a mean of millions."""
    table = {"y": np.zeros(rows), "x": np.arange(rows)}
    found = bl.Model(formula, table, family="negative_binomial").intervals()
    assert found[["estimate", "lower", "upper"]].isna().all(axis=None)
    assert found["note"].str.startswith("No interval").all()


def test_the_series_of_a_log_gamma():
    shape = np.array([20.0])
    table = expanded_table(-1 / np.sqrt(shape), -1 / shape, np.zeros(1))[0]
    exact = np.sqrt(shape) * np.log(stats.gamma.ppf(PROBABILITIES, shape) / shape)
    np.testing.assert_allclose(table[8:25], exact[8:25], atol=4e-3)


@pytest.mark.parametrize(
    ("family", "link", "n"),
    [
        ("binomial", "logit", 60),
        ("binomial", "cloglog", 70),
        ("poisson", "log", 22),
        ("negative_binomial", "log", 50),
        ("gamma", "inverse", 110),
        ("student_t", "identity", 45),
    ],
)
@numerical
def test_the_series_and_the_constrained_fits_agree_where_they_meet(family, link, n):
    model, truth = regression(family, link, n=n, slopes=(0.6, 0.0, -0.4))
    problem, source = model._problem.simulation(truth)
    sample = source.draw([np.random.default_rng(seed) for seed in range(30)])[0]
    ((_, estimates),) = problem.estimates(sample, REPLICATE)
    matched = estimates.estimate.penalised
    gradient = estimates.estimate.space.locate(problem.targets).weights[None]
    followed, chosen = (
        matched.table(gradient, -1)[..., 8:25:8],
        matched.table(gradient)[..., 8:25:8],
    )
    direction = gradient @ matched.at.covariance
    direction /= np.sqrt(np.vecdot(direction, gradient))[..., None]
    near = series(matched.at, matched.step, direction).error <= NEAR_GAUSSIAN
    assert 0 < near.mean() < 1
    gaps = errors_in_sds(chosen, followed).max(axis=-1)[near]
    assert gaps.max() < 0.07 and np.median(gaps) < 0.03


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_complete_separation_gives_a_finite_interval_on_the_right_side(link):
    table = pd.DataFrame({"x": np.arange(12.0), "y": np.arange(12) > 4})
    lower, median, upper = quantiles(bl.Model("y ~ x", table, family="binomial", link=link))[0]
    assert 0 < lower < median < upper < 100


@pytest.mark.parametrize("family", LAWS)
def test_a_prior_on_the_coefficients_is_set_aside(family):
    model, _ = regression(family, n=30)
    strong = model.with_data(model.data, prior=bl.priors.Normal(0.01))
    pd.testing.assert_frame_equal(
        *(each.intervals().drop(columns="note") for each in (strong, model))
    )
