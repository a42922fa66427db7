"""Thresholds, probabilities and the test of proportional odds."""

import numpy as np
import pandas as pd
import pytest
from bound_data import model_of, quiet_coverage, trial
from scipy.special import expit

import bayeslin as bl
from bayeslin.api.models import problem_of
from bayeslin.inference.effort import FIT
from bayeslin.inference.fitting import fit_batch

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")
ENDS = ["estimate", "lower", "upper"]
TRUTH = {"arm": 1.0, "x": 0.5, "0|1": 0.5, "1|2": 1.5, "2|3": 2.0, "3|4": 3.5}


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_two_categories_are_a_binomial(link):
    table = trial(60).assign(y=lambda d: (d["y"] > 2).astype(int))
    ordinal, binomial = (
        model_of(link, table),
        bl.Model("y ~ arm + x", table, family="binomial", link=link),
    )
    estimates = binomial.mle().summary()["estimate"]
    np.testing.assert_allclose(ordinal.mle().summary()["estimate"], estimates[1:], rtol=1e-7)
    assert ordinal.mle().scales == pytest.approx({"0|1": -estimates["Intercept"]})
    order = ["arm", "x", "Intercept"]
    theirs = binomial.mle().information.loc[order, order] * np.outer(*[[1, 1, -1]] * 2)
    np.testing.assert_allclose(ordinal.mle().information, theirs, rtol=1e-5)
    np.testing.assert_allclose(ordinal.intervals()[ENDS], binomial.intervals()[ENDS], atol=0.03)


def test_the_columns_own_order_counts():
    table, levels = trial(), ["never", "rarely", "sometimes", "often", "always"]
    words = table.assign(y=pd.Categorical.from_codes(table["y"], levels, ordered=True))
    numbers, found = (model_of("logit", each).mle() for each in (table, words))
    pd.testing.assert_frame_equal(found.summary(), numbers.summary())
    assert next(iter(found.scales)) == "never|rarely"
    listed = bl.Model(
        f"C(y, levels={levels[::-1]}) ~ arm + x", words.astype({"y": str}), family="ordinal"
    )
    np.testing.assert_allclose(listed.mle().summary()["estimate"], -found.summary()["estimate"])


def test_probabilities_follow_from_the_thresholds_draws():
    fit, new = model_of("logit").fit("fast", seed=1), {"arm": [1], "x": [2.0]}
    draws = fit.idata["posterior"].to_dataset().stack(k=("chain", "draw"))
    eta, thresholds = [1, 2] @ draws["beta"].to_numpy(), draws["threshold"].to_numpy()
    chances = np.diff(expit(thresholds - eta), axis=0, prepend=0, append=1)
    np.testing.assert_allclose(fit.predict(new).loc[0, "mean"], chances.mean(axis=1))
    assert fit.predict(new, kind="link").loc[0, "mean"] == pytest.approx(eta.mean())
    table = fit.thresholds()
    assert ((table["mean"] - pd.Series(fit.model.mle().scales)).abs() < 0.3 * table["sd"]).all()
    assert set(fit.ratios()["kind"]) == {"odds ratio"}


def test_a_given_truth_names_the_thresholds():
    model = model_of("logit", trial(3000))
    assert model.parameters == list(TRUTH)
    mle = model.with_data(quiet_coverage(model, TRUTH, 1).data(0)).mle()
    gaps = np.r_[mle.summary()["estimate"], list(mle.scales.values())] - list(TRUTH.values())
    assert (np.abs(gaps) < 4 * np.sqrt(np.diag(np.linalg.inv(mle.information)))).all()
    with pytest.raises(bl.InputError, match="must rise"):
        quiet_coverage(model, TRUTH | {"2|3": 1.0})


def test_the_matched_median_is_unbiased_with_many_covariates():
    """Without the adjustment of the gaps, it is too large in 0.57 of these data sets."""
    rng, count = np.random.default_rng(1), 600
    noise = {f"z{j}": rng.normal(size=50) for j in range(6)}
    formula = " + ".join(["y ~ arm + x", *noise])
    model = bl.Model(formula, trial(50).assign(**noise), family="ordinal", target="arm")
    problem, source = problem_of(model).simulation(TRUTH | dict.fromkeys(noise, 0) | {"arm": 2.0})
    rngs = rng.spawn(count)
    fits = fit_batch(problem.estimates(source.draw(rngs)[0], FIT), problem.targets, rngs, None, FIT)
    medians = fits.gathered(lambda each: each.matched(problem.targets)).quantile(0.5)
    assert abs((medians > 2).mean() - 0.5) < 3 * 0.5 / np.sqrt(count)


def test_odds_that_are_not_proportional_are_warned_of():
    table = trial(400)
    assert not any("proportional" in each for each in model_of("logit", table).fit("fast").doubts)
    spread = table["y"].where(table["arm"] == 0, table["y"].replace({1: 0, 3: 4}))
    doubts = model_of("logit", table.assign(y=spread)).fit("fast", seed=1).doubts
    assert any("not proportional: the effect of arm" in each for each in doubts)


def test_a_derived_target_with_clusters():
    table = trial(200).assign(c=np.arange(200) // 4)
    own = model_of("logit", table, cluster="c", target="arm").intervals()[ENDS]
    ratio = model_of("logit", table, cluster="c", target=bl.derived("exp(arm)")).intervals()[ENDS]
    np.testing.assert_allclose(ratio, np.exp(own), rtol=0.01)
    quotient = model_of("logit", table, cluster="c", target=bl.derived("x / (2 + arm)")).intervals()
    assert np.isfinite(quotient[ENDS]).all(axis=None)


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_few_events_in_two_categories_are_widened_as_a_binomials_are(link):
    table = {"arm": np.arange(100) // 50, "y": np.isin(np.arange(100), [0, *range(50, 58)]) * 1}
    ordinal, binomial = (
        bl.Model("y ~ arm", table, family=family, link=link).intervals().loc["arm"]
        for family in ("ordinal", "binomial")
    )
    assert ordinal["widened"] == pytest.approx(binomial["widened"], abs=0.02)
    assert ordinal["widened"] > 1.05
