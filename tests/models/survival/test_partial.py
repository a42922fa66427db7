"""Cox's matched posterior and jackknife, against brute force."""

import warnings

import numpy as np
import pytest
from bound_data import RIGHT, density_of, model_of, trial
from scipy import stats
from scipy.special import expit

import bayeslin as bl
from bayeslin.api.models import problem_of
from bayeslin.families.records import Draw
from bayeslin.inference.effort import FIT
from bayeslin.inference.fitting import fit_batch
from bayeslin.models.survival.firth import Firth


@pytest.mark.parametrize("name", ["cox", "cox-strata"])
def test_firths_surface_has_the_determinant_and_its_gradient(name):
    density, _, mode = density_of(model_of(name, weights="w"))
    firth, point, steps = Firth(density), mode + 0.3, 1e-5 * np.eye(2)
    value, score, _ = firth.evaluate(point)
    half = np.linalg.slogdet(density.information(point))[1] / 2
    np.testing.assert_allclose(value, density.log(point) + half)
    slope = [(firth.evaluate(point + h)[0] - firth.evaluate(point - h)[0])[0] / 2e-5 for h in steps]
    np.testing.assert_allclose(score[0], slope, atol=1e-6)


@pytest.mark.parametrize("name", ["cox", "cox-strata"])
def test_the_robust_error_is_close_to_that_of_refitting_without_each_row(name):
    table = trial(100, tied=True)
    whole = model_of(name, table).mle().summary()
    refits = [model_of(name, table.drop(index=i)).mle().summary()["estimate"] for i in table.index]
    exact = np.sqrt(((np.array(refits) - whole["estimate"].to_numpy()) ** 2).sum(axis=0))
    np.testing.assert_allclose(whole["robust_se"], exact, rtol=0.1)


def test_the_shift_removes_the_bias_that_many_covariates_bring():
    """Firth's penalty alone leaves the estimate too large in 0.65 of these data sets."""
    rng, count = np.random.default_rng(1), 500
    noise = {f"z{j}": rng.normal(size=100) for j in range(8)}
    table = trial(100).assign(**noise, seen=True)
    model = bl.Model(" + ".join([RIGHT, *noise]), table, family="cox", target="x")
    problem, source = problem_of(model).simulation(
        dict.fromkeys(model.parameters, 0.0) | {"x": 1.0}
    )
    rngs = rng.spawn(count)
    fits = fit_batch(problem.estimates(source.draw(rngs)[0], FIT), problem.targets, rngs, None, FIT)
    medians = fits.gathered(lambda each: each.matched(problem.targets)).quantile(0.5)
    assert abs((medians > 1).mean() - 0.5) < 0.05 + 3 * 0.5 / np.sqrt(count)


def test_a_strong_effect_among_many_covariates_is_not_overstated_with_few_events():
    """With Firth's penalty alone the estimate is too large in 0.67 of these data sets."""
    rng, count = np.random.default_rng(1), 1000
    noise = {f"z{j}": rng.normal(size=25) for j in range(5)}
    treated = np.arange(25) % 2
    times = rng.exponential(size=(count, 25)) / 8.0**treated
    limit = np.quantile(times, 0.6)
    draws = [Draw(np.minimum(each, limit), each < limit) for each in times]
    table = {"treated": treated, "time": draws[0].y, "seen": draws[0].seen, **noise}
    formula = " + ".join(["time | event(seen) ~ treated", *noise])
    problem = problem_of(bl.Model(formula, table, family="cox", target="treated"))
    ((_, estimates),) = problem.estimates(problem.spec.sample.with_draws(draws), FIT)
    medians = estimates.matched(problem.targets).quantile(0.5)
    assert abs((medians > np.log(8)).mean() - 0.5) < 0.02 + 3 * 0.5 / np.sqrt(count)


def pairs(count=200):
    rng = np.random.default_rng(1)
    x = rng.normal(size=2 * count)
    table = {"x": x, "time": rng.exponential(np.exp(-x)), "pair": np.arange(2 * count) // 2}
    return bl.Model("time | event(seen) ~ x | pair", table | {"seen": x < np.inf}, family="cox")


def test_pairs_have_a_robust_error_as_large_as_the_models():
    found = pairs().mle().summary().loc["x"]
    assert found["robust_se"] == pytest.approx(found["se"], rel=0.15)


def test_pairs_need_no_shift():
    """Each has one risk set that matters, and it is not random."""
    estimate = problem_of(pairs(20)).solution.estimate
    assert Firth(estimate.density).shift(estimate.peak, np.ones((1, 1, 1))) == pytest.approx(0)


def test_pairs_cover_a_strong_effect():
    """The count of pairs that one arm wins is binomial. Unwidened, this covers 0.90."""
    count, effect, covered = 20, 2.0, []
    for wins in range(count + 1):
        first = np.arange(count) < wins
        table = {"arm": np.repeat([1, 0], count), "pair": np.tile(np.arange(count), 2)}
        table |= {"time": np.r_[2 - first, 1 + first], "seen": np.ones(2 * count, bool)}
        found = bl.Model("time | event(seen) ~ arm | pair", table, family="cox").intervals()
        covered.append(found["lower"].item() < effect < found["upper"].item())
    assert stats.binom.pmf(np.arange(count + 1), count, expit(effect)) @ covered > 0.935


def test_rows_that_share_noise_at_each_value_of_a_smooth_widen_the_interval():
    rng, subject = np.random.default_rng(1), np.arange(320) // 8
    z, x, frailty = rng.normal(size=(3, 40))[:, subject]
    x = x + 0.05 * rng.normal(size=320)
    table = {"z": z, "x": x, "time": rng.exponential(np.exp(frailty)), "seen": subject >= 0}
    model = bl.Model("time | event(seen) ~ x + s(z)", table, family="cox")
    with warnings.catch_warnings(action="ignore", category=bl.BayeslinWarning):
        assert model.intervals().loc["x", "widened"] > 1.3
