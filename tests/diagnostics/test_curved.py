"""The posterior of targets that are not linear, and its distance, against closed forms."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from targets.trials import trial

import bayeslin as bl
from bayeslin.api.models import problem_of
from bayeslin.arrays import numerical
from bayeslin.inference.effort import REPLICATE
from bayeslin.inference.lines import deposit

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")

U = (np.arange(4000) + 0.5) / 4000


def table_of(successes, trials, *scales):
    """Under a flat prior on the logits, the two risks have independent beta posteriors."""
    table = pd.DataFrame({"s": successes, "n": trials, "t": [0, 1]})
    targets = [bl.effect("t", scale=scale, name=scale) for scale in scales]
    model = bl.Model("s | trials(n) ~ t", table, family="binomial", target=targets)
    return model, [stats.beta(s, n - s) for s, n in zip(successes, trials, strict=True)]


def cdf_of(scale, laws, points):
    low = laws[0].ppf(U[::8] + 3.5 / 4000)[:, None]
    return laws[1].cdf(low + points if scale == "difference" else low * np.exp(points)).mean(axis=0)


def means(a, b, *expressions):
    """Two coefficients whose posteriors are independent, N(a, 1) and N(b, 1)."""
    table = {"y": [a, b] * 2, "a": [1, 0] * 2, "b": [0, 1] * 2}
    targets = list(map(bl.derived, expressions))
    return bl.Model("y ~ 0 + a + b", table, scale=2**0.5, target=targets)


def checked(model):
    return bl.check(model.fit("fast", seed=1), seed=1)


def assert_distance(found, cdf, slack=5e-4):
    points = found.center + found.se * np.linspace(-7, 7, 501)
    gaussian = np.diff(stats.norm.cdf(points, found.center, found.se))
    exact = (gaussian - np.diff(cdf(points))).clip(0).sum()
    assert abs(found.tv.value - exact) < 4 * found.tv.mcse + slack
    assert found.tv.mcse < 0.01


@pytest.mark.parametrize("scale", ["difference", "ratio"])
@pytest.mark.parametrize("successes", [(3, 9), (12, 18)])
def test_the_distance_of_an_effect(successes, scale):
    model, laws = table_of(successes, (30, 30), scale)
    assert_distance(checked(model).targets[scale], lambda at: cdf_of(scale, laws, at))


@pytest.mark.parametrize("denominator", [1.0, 2.5, 8.0])
def test_the_distance_of_a_ratio_with_its_pole(denominator):
    def cdf(points):
        b = stats.norm.ppf(U, denominator)[:, None]
        return stats.norm.cdf(np.sign(b) * (points * b - 2)).mean(axis=0)

    check = checked(means(2, denominator, "a / b"))
    assert_distance(check.targets["a / b"], cdf)
    assert np.isnan(check.moments.mean.value) == (denominator < 8)


def test_the_distance_of_a_target_that_is_not_monotone():
    found = checked(means(1.5, 0, "a**2")).targets["a**2"]
    assert_distance(found, stats.ncx2(1, 1.5**2).cdf)


def test_the_distance_of_two_targets_together():
    check = checked(means(8, 9, "a**3", "b + a"))
    a, b = np.random.default_rng(0).normal([8, 9], 1, (200_000, 2)).T
    gaussian = stats.multivariate_normal([512, 17], [[192**2, 192], [192, 2]])
    own = stats.norm.pdf(a - 8) * stats.norm.pdf(b - 9) / (3 * a**2)
    exact = (1 - gaussian.pdf(np.c_[a**3, a + b]) / own).clip(0).mean()
    assert abs(check.targets_joint.value - exact) < 4 * check.targets_joint.mcse + 0.001
    assert not check.targets_joint.reason
    assert "floor" in checked(means(1, 9, "a**2", "b")).targets_joint.reason


@pytest.mark.parametrize("scale", ["difference", "ratio"])
def test_the_expansion_has_the_cumulants_of_beta_variables(scale):
    model, laws = table_of((60, 150), (400, 300), scale)
    inputs = numerical(problem_of(model).check_input)("mle", None)
    transform = np.log if scale == "ratio" else np.asarray
    parts = []
    for law, sign in zip(laws, (-1, 1), strict=True):
        mean = law.expect(lambda p, sign=sign: sign * transform(p))
        m2, m3, m4 = (
            law.expect(lambda p, k=k, sign=sign, mean=mean: (sign * transform(p) - mean) ** k)
            for k in (2, 3, 4)
        )
        parts.append([mean, m2, m3, m4 - 3 * m2**2])
    k1, k2, k3, k4 = np.sum(parts, axis=0)
    found, centre, variance = inputs.expansion, inputs.marginal.mean, inputs.marginal.covariance[0]
    assert found.shift == pytest.approx((k1 - centre) / variance**0.5, rel=0.03, abs=1e-4)
    assert found.widening == pytest.approx(k2 / variance - 1, rel=0.05)
    assert found.skewness == pytest.approx(k3 / k2**1.5, rel=0.03)
    assert found.kurtosis == pytest.approx(k4 / k2**2, rel=0.05)


def test_a_plan_predicts_the_check_of_data_that_meet_their_expectation():
    model, _ = table_of((10, 25), (50, 50), "ratio")
    truth = {"Intercept": -np.log(4), "t": np.log(4)}
    options = {"truth": truth, "family": "binomial", "target": bl.effect("t", scale="ratio")}
    planned = bl.plan(model.formula, model.data, **options).summary()["tv_predicted"].iloc[0]
    assert planned == pytest.approx(checked(model).summary()["tv"].iloc[0], rel=0.05)
    assert model.panov_center(truth)["center"].iloc[0] == pytest.approx(np.log(2.5))


@pytest.mark.parametrize("scale", ["difference", "ratio"])
def test_the_quick_path_is_as_accurate_as_it_says(scale):
    model, laws = table_of((8, 15), (30, 30), scale)
    problem = problem_of(model)
    ((_, posteriors),) = problem.own.posteriors()
    found = [
        numerical(posteriors.quick)(problem.targets, [np.random.default_rng(seed)], REPLICATE)[0]
        for seed in range(60)
    ]
    ends = np.array([np.ravel(each.interval(0.95)) for each in found])
    errors = stats.norm.ppf(cdf_of(scale, laws, ends.ravel())).reshape(-1, 2) - [-1.96, 1.96]
    said = np.sqrt(np.mean([each.error**2 for each in found]))
    assert np.sqrt((errors**2).mean()) < 1.5 * said <= 1.5 * REPLICATE.tolerance


@pytest.mark.parametrize(
    ("formula", "family", "scale"),
    [
        ("v ~ t + x", "gaussian", "ratio"),
        ("v ~ t + s(x, prior='sobolev')", "gaussian", "ratio"),
        ("count ~ t + x", "negative_binomial", "difference"),
    ],
)
def test_the_quick_path_agrees_with_draws(formula, family, scale):
    model = bl.Model(formula, trial(), family=family, target=["t", bl.effect("t", scale=scale)])
    problem = problem_of(model)
    ((_, posteriors),) = problem.own.posteriors()
    found = numerical(posteriors.quick)(problem.targets, [np.random.default_rng(0)], REPLICATE)[0]
    posterior = model.fit("fast", seed=1, draws=5000).idata.posterior
    effect = posterior["target"].to_numpy().ravel()
    effect = np.log(effect) if scale == "ratio" else effect
    gaps = np.ravel(found.interval(0.95))[1::2] - np.quantile(effect, [0.025, 0.975])
    assert np.abs(gaps).max() < 0.15 * effect.std()
    correlation = np.corrcoef(effect, posterior["beta"].sel(coefficient="t").to_numpy().ravel())
    assert found.covariance[0, 0, 1] / found.sd.prod() == pytest.approx(correlation[0, 1], abs=0.02)


def test_a_segments_mass_is_spread_between_its_ends():
    positions, mass = np.array([[[0.5, 2.5, 1.5, 1.5, 9.0]]]), np.array([[[4.0, 2.0, 1.0, 0.0]]])
    assert deposit(positions, mass, 4)[0] == pytest.approx([1, 4, 2, 0], abs=0.01)
