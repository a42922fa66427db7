"""Total variation against quadrature and closed forms, and the prediction against both."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from simulated import (
    PLAIN,
    REFERENCE,
    Grid,
    binomial_likelihood,
    needs_reference,
    regression,
    two_groups,
)

import bayeslin as bl
from bayeslin.diagnostics.assessment import verdict_of
from bayeslin.diagnostics.marginal import marginal_curve
from bayeslin.diagnostics.measured import Measured

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")


def assert_exact(model, exact_distance, seeds=3):
    for seed in range(seeds):
        row = bl.check(model, seed=seed).summary().iloc[0]
        miss = abs(row["tv"] - exact_distance(row["center"], row["se"]))
        assert miss < 3 * row["tv_mcse"] + 2e-5 < 0.003  # 2e-5 for the reference's own quadrature


def challenger():
    data = bl.datasets.load("challenger")
    grid = Grid.of_glm(data["temperature"], binomial_likelihood(data["damage"]), -0.23, 0.11)
    return bl.Model("damage ~ temperature", data, family="binomial"), grid


def test_challenger():
    model, grid = challenger()
    assert_exact(model, grid.distance)
    assert bl.check(model, seed=1).summary()["verdict"].item() == "poor"


def test_challengers_joint_distance_and_moments():
    model, grid = challenger()
    mle = model.mle()
    shear = np.array([[1, model.data["temperature"].mean()], [0, 1]])
    centre, se = mle.summary().loc["temperature", ["estimate", "se"]]
    gaussian = stats.multivariate_normal(
        shear @ mle.summary()["estimate"], shear @ np.linalg.inv(mle.information) @ shear.T
    )
    excess = grid.joint - gaussian.pdf(np.dstack(np.meshgrid(grid.first, grid.second)))
    check = bl.check(model, seed=1)
    pairs = [
        (check.joint, np.trapezoid(np.trapezoid(excess.clip(0), grid.first), grid.second)),
        (check.moments.mean, ((grid.mean - centre) / se) ** 2),
        (check.moments.covariance, (grid.sd / se) ** 2 - 1),
    ]
    for measured, exact in pairs:
        assert abs(measured.value - exact) < 3.5 * measured.mcse < 0.02
    assert check.joint.mcse < 0.001


@needs_reference
def test_bioassay():
    data = pd.read_csv(REFERENCE / "bioassay.csv")
    grid = Grid.of_glm(
        data["log_dose"], binomial_likelihood(data["deaths"], data["n"]), 7.7, 4.9, 20
    )
    assert_exact(bl.Model("deaths | trials(n) ~ log_dose", data, family="binomial"), grid.distance)


@pytest.mark.parametrize(
    ("successes", "trials"), [([1, 6], [9, 8]), ([12, 25], [40, 40]), ([1, 1], [200, 2])]
)
def test_two_group_binomial_table(successes, trials):
    model = two_groups(successes, trials)
    centre, se = model.mle().summary().loc["g", ["estimate", "se"]]
    assert_exact(
        model, Grid.of_glm([0, 1], binomial_likelihood(successes, trials), centre, se).distance
    )


@pytest.mark.parametrize("counts", [(1, 4), (3, 30), (200, 150)])
def test_two_group_poisson_table(counts):
    """The rate ratio's posterior is the odds of a beta variable."""
    b = np.linspace(-30, 30, 200_001)
    density = np.exp(counts[1] * b - sum(counts) * np.logaddexp(0, b) - special.betaln(*counts))
    model = bl.Model("y ~ g", {"y": counts, "g": [0, 1]}, family="poisson")
    assert_exact(model, lambda *law: np.trapezoid((density - stats.norm.pdf(b, *law)).clip(0), b))


@pytest.mark.parametrize("n", [5, 9, 40])
def test_students_t_against_the_normal(n):
    t = np.linspace(-8, 8, 40_001)
    exact = np.trapezoid((stats.norm.pdf(t) - stats.t.pdf(t, n - 3)).clip(0), t)
    model, _ = regression("gaussian", n=n)
    assert_exact(model, lambda *_: exact, seeds=1)
    if n > 5:  # and by integrating the nuisance out, as for any other family
        subject, rng = bl.check(model, seed=1)._assessment.inputs, np.random.default_rng(0)
        centre, se = model.mle().summary().loc["x0", ["estimate", "se"]]
        curve = marginal_curve(
            [subject.pieces[0].tuned(rng)], subject.weights[0], rng, centre + se * t[::100]
        )
        found = curve.distance(stats.norm.pdf(curve.grid, centre, se))
        assert abs(found.value - exact) < 3 * found.mcse < 0.003


def test_a_posterior_with_a_hard_edge():
    """An exponential's rate is gamma distributed, and cannot be negative."""
    y = np.array([0.5, 2.0])
    rate = np.linspace(0, 20, 200_001)
    density = stats.gamma.pdf(rate, 3, scale=1 / y.sum())
    model = bl.Model("y ~ 1", {"y": y}, family="exponential", link="inverse")
    assert_exact(
        model, lambda *law: np.trapezoid((density - stats.norm.pdf(rate, *law)).clip(0), rate)
    )


def test_a_prior_shifts_the_mles_gaussian_but_not_laplaces():
    prior = bl.priors.Normal(sd=1e3, mean=2e5)  # tilts the density without narrowing it
    model = bl.Model("y ~ x", {"x": [-1, 1, -1, 1], "y": [0, 1, 2, 2]}, scale=4, prior=prior)
    check = bl.check(model, seed=1)
    exact = 2 * stats.norm.cdf(0.2 * 2 / 2) - 1
    assert check.summary()["tv"].item() == pytest.approx(exact, abs=1e-4)
    assert check.summary()["tv_predicted"].item() == pytest.approx(exact, abs=1e-3)
    assert check.causes()["tv_prior"].item() == pytest.approx(exact, abs=1e-3)
    assert abs(check.joint.value - exact) < 4 * check.joint.mcse
    laplace = bl.check(model, reference="laplace", seed=1)
    assert max(laplace.summary()["tv"].item(), laplace.joint.value) < 1e-4


@pytest.mark.parametrize("family", PLAIN)
@pytest.mark.parametrize(("n", "nulls"), [(100, 1), (400, 12)])
def test_prediction_is_within_fifteen_percent(family, n, nulls):
    model, _ = regression(family, n=n, slopes=(0.9, *[0.0] * nulls), target=["x0", "x1"])
    table = bl.check(model, seed=1).summary()
    assert (table["tv"] < 0.2).all()
    assert (table["tv_predicted"] > 0).all()
    assert (
        (table["tv_predicted"] - table["tv"]).abs() < np.maximum(0.15 * table["tv"], 0.005)
    ).all()


def test_predicted_cumulants_are_those_of_students_t():
    df = 400
    check = bl.check(regression("gaussian", n=df + 3)[0], seed=1)
    expansion = check._assessment.inputs.expansion
    variance, kurtosis = stats.t.stats(df, moments="vk")
    np.testing.assert_allclose(expansion.widening, variance - 1, rtol=0.03)  # to order 1 / df
    np.testing.assert_allclose(expansion.kurtosis, kurtosis, rtol=0.03)


def test_n_needed_brings_the_distance_to_its_tolerance():
    model, _ = challenger()
    copies = round(bl.check(model, seed=1).n_needed(0.03).item() / 23)
    larger = model.with_data(model.data.assign(w=copies), weights="w")
    assert bl.check(larger, seed=1).summary()["tv"].item() == pytest.approx(0.03, rel=0.1)


def test_the_skew_correction_removes_most_of_the_distance():
    check = bl.check(challenger()[0], seed=1)
    causes = check.causes().iloc[0]
    assert causes["tv_corrected"] < check.summary()["tv"].item() / 5
    assert causes["tv_skewness"] > causes["tv_nuisance"] > causes["tv_prior"]


@pytest.mark.parametrize(
    ("value", "mcse", "verdict"),
    [
        (0.049, 0.001, "good"),
        (0.1, 0.001, "rough"),
        (0.4, 0.05, "poor"),
        (0.06, 0.02, "unknown"),
        (np.nan, np.nan, "unknown"),
    ],
)
def test_verdicts(value, mcse, verdict):
    assert verdict_of(Measured(value, mcse)) == verdict
