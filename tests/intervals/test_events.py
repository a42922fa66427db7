"""Few events, and few rows of trials, against exact sums and the beta-binomial."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import bayeslin as bl
from bayeslin.inference.effort import REPLICATE
from bayeslin.intervals.recommended import recommend

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")


def recommended(successes, sizes, target="t"):
    """For each row of `successes`, in one batch. The table's rows alternate between two arms."""
    table = {"y": np.ones(len(sizes)), "n": sizes, "t": np.arange(len(sizes)) % 2}
    problem = bl.Model("y | trials(n) ~ t", table, family="binomial", target=target)._problem
    batch = replace(problem.spec.sample, size=len(successes), y=successes / np.array(sizes))
    ((_, estimates),) = problem.estimates(batch, REPLICATE)
    return recommend(estimates, problem.targets, 0.95)


@pytest.mark.parametrize("sizes", [(30, 30), (300, 30)])
@pytest.mark.parametrize("scale", ["ratio", "difference"])
def test_two_arms_with_few_events_cover_at_every_risk(scale, sizes):
    counts, expected = np.indices((16, 16)).reshape(2, -1).T, np.arange(0.5, 5.1, 0.25)
    lower, _, upper = recommended(counts, sizes, bl.effect("t", scale=scale)).points[:, 0].T
    risks = np.stack(np.meshgrid(expected, expected), axis=-1)[:, :, None] / sizes
    truth = np.diff(np.log(risks) if scale == "ratio" else risks)[..., 0]
    chances = stats.binom.pmf(counts, sizes, risks).prod(axis=-1)
    coverage = (chances * ((lower <= truth) & (truth <= upper))).sum(axis=-1)
    assert coverage.min() > 0.935 and coverage.mean() < 0.98


def test_no_events_in_either_arm_rule_out_a_large_difference():
    """By the rule of three, neither risk is much over a tenth."""
    lower, _, upper = recommended(np.zeros((1, 2)), (30, 30), bl.effect("t")).points[0, 0]
    assert lower == pytest.approx(-upper, rel=0.01) and 0.06 < upper < 0.13


def test_only_a_comparison_of_groups_pays_for_steps():
    x = np.linspace(-1, 1, 200)
    table = {"y": np.isin(np.arange(200), [99, 100]), "t": np.arange(200) % 2, "x": x}
    found = bl.Model("y ~ t + x", table, family="binomial").intervals()["widened"]
    assert found["t"] > 1.02 and found["x"] == 1


@pytest.mark.parametrize("dispersion", [1.0001, 2, 3, 6])
def test_six_rows_of_trials_cover_whatever_their_dispersion(dispersion):
    rng, count, precision = np.random.default_rng(1), 3000, 29 / (dispersion - 1) - 1
    successes = rng.binomial(30, rng.beta(0.3 * precision, 0.7 * precision, (count, 6)))
    found = recommended(successes, [30] * 6)
    covered = (found.points[:, 0, ::2].prod(axis=1) <= 0).mean()
    error = 2 * np.sqrt(0.95 * 0.05 / count)
    assert 0.935 - error < covered < 0.975 + error
    assert dispersion > 1.5 or np.median(found.widened) < 1.15


@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ t"])
def test_one_count_among_zeros_is_estimated_as_a_poissons_is(formula):
    table = {"y": np.eye(12)[5], "t": np.arange(12) % 2}
    found, poisson = (
        bl.Model(formula, table, family=family).intervals().iloc[0]
        for family in ("negative_binomial", "poisson")
    )
    assert found["estimate"] == pytest.approx(poisson["estimate"], abs=0.2)
    assert poisson["upper"] - 0.1 < found["upper"] < poisson["upper"] + 4
