"""Each kind of trouble gets its verdict and its diagnosis, and a sound model is left alone."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import stats
from simulated import regression, two_groups

import bayeslin as bl
from bayeslin.api import reports
from bayeslin.api.fits import fitted_of
from bayeslin.inference.nuts import Chains

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")
ENDS = ["estimate", "lower", "upper"]


def report_on(model, replicates=400, seed=1, **options):
    return bl.report(model, method="fast", replicates=replicates, seed=seed, n_jobs=1, **options)


def diagnosis(report):
    return report.to_dict()["diagnosis"]


def counts(report):
    return {truth: each.summary()["replicates"].max() for truth, each in report.studies.items()}


def clustered(sizes, sd, seed=0, name="g", **options):
    rng = np.random.default_rng(seed)
    group = np.repeat(np.arange(len(sizes)), sizes)
    x, shock = rng.normal(size=(2, len(sizes)))[:, group]
    table = {"x": x, "y": sd * shock + rng.normal(size=len(x)), name: group}
    return bl.Model("y ~ x", table, cluster=name, **options)


def test_rand_is_gaussian_and_far_too_narrow():
    formula = "mdvis ~ lncoins + idp + lpi + fmde + physlm + disea + C(health)"
    data = bl.datasets.load("randhie")
    report = report_on(bl.Model(formula, data, family="poisson", target="lncoins"), 200)
    assert report.check.summary()["verdict"].item() == "good"
    row = report.studies["resample"].summary().set_index("interval").loc["credible"]
    assert abs(row["coverage"] - (2 * stats.norm.cdf(1.96 / 2.498) - 1)) < 4 * row["mcse"]
    chosen = report.summary().loc["lncoins"]
    assert chosen[["interval", "credible"]].tolist() == ["recommended", "fails"]
    assert chosen["upper"] - chosen["lower"] == pytest.approx(2 * 1.96 * 0.00721227, rel=3e-3)
    assert report.recommendations["lncoins"].wrong_model
    mended = eval(diagnosis(report)["line"], {"bl": bl, "data": data})
    assert (mended.family, mended.targets) == ("negative_binomial", ["lncoins"])


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_sound_model_is_vouched_for_and_raises_no_warning(family):
    model, _ = regression(family, n=600, slopes=(0.5, 0.2))
    with warnings.catch_warnings(action="error"):
        report = report_on(model, None)
    assert set(report.summary()["credible"]) == {"covers"}
    assert diagnosis(report)["cause"] == "none"
    assert counts(report)["resample"] == 500


def test_the_interval_is_the_models_own_whatever_the_seed():
    model, _ = regression("binomial", n=80)
    for seed in (1, 2):
        summary = report_on(model, 20, seed, level=0.9).summary()
        assert_array_equal(summary[ENDS], model.intervals(0.9)[ENDS])


def test_replicates_are_added_only_while_the_verdict_is_open():
    engel = bl.Model("foodexp ~ income", bl.datasets.load("engel"))
    assert counts(report_on(engel, None)) == {"fitted": 500, "resample": 500}
    assert counts(report_on(engel, 700)) == {"fitted": 700, "resample": 700}
    # No budget can show that an interval misses under 1.3 times in 10,000.
    report = report_on(regression("gaussian", n=400)[0], None, level=0.9999)
    assert counts(report)["fitted"] == report.budget == reports.SMALL_BUDGET
    assert "covers" not in set(report.summary()["credible"])


def test_a_high_level_is_judged_by_its_own_miss_rate():
    model, _ = regression("gaussian", n=600, slopes=(1.0,), scale=1.5 / 1.4)
    report = report_on(model, 2000, level=0.999)
    assert report.verdicts["x0"].rate.coverage > 0.96
    assert report.summary()["credible"].item() == "fails"


def test_many_parameters_fail_the_credible_interval_alone():
    model, _ = regression("binomial", n=200, slopes=(1.5, *[0.15] * 20), target="x0")
    with pytest.warns(bl.BayeslinWarning, match="off centre"):
        model.fit("fast", seed=1).summary()
    report = report_on(model, 200)
    assert "rows per coefficient" in report.skipped
    row = report.summary().loc["x0"]
    assert (row["credible"], diagnosis(report)["cause"]) == ("fails", "sample")
    assert row["coverage"] > 0.95 - 3 * row["mcse"]


def test_few_rows_cannot_vouch_for_an_interval_that_covers_in_simulation():
    report = report_on(regression("gaussian", n=12, slopes=(1.0,), seed=1)[0], None)
    assert report.verdicts["x0"].rate.coverage > 0.935
    assert report.summary()["credible"].item() == "unchecked"


@pytest.mark.parametrize("sizes", [[8] * 60, [40] * 8, [400] + [5] * 29])
def test_clusters_that_matter_fail_it_and_call_for_a_random_effect(sizes):
    report = report_on(clustered(sizes, 1.0, name="my site"))
    assert report.summary().loc["x", ["interval", "credible"]].tolist() == ["recommended", "fails"]
    assert diagnosis(report)["line"] == 'bl.Model("y ~ x + (1 | `my site`)", data)'
    assert "measured low" not in report.to_dict()["headline"]


def test_a_few_clusters_that_seem_harmless_vouch_for_nothing():
    verdicts = {
        report_on(clustered([30] * 12, 0.23, seed), None).summary()["credible"].item()
        for seed in range(8)
    }
    assert verdicts == {"fails", "unchecked"}


def test_one_cluster_that_carries_a_target_leaves_no_interval():
    table = {"site": ["north", "south"] * 35, "y": np.random.default_rng(0).normal(size=70)}
    model = bl.Model("y ~ site", table, cluster="site")
    report, own = report_on(model, 100), model.intervals().iloc[0]
    assert report.summary().iloc[0][["interval", "credible"]].tolist() == ["none", "unchecked"]
    assert report.summary()[["lower", "upper", "coverage"]].isna().all(axis=None)
    assert "one cluster carries" in own["note"]
    assert own["note"] in report.recommendations["site[T.south]"].reason
    assert np.isfinite(own["estimate"])
    assert "No study here could measure" in report.to_html()


def test_every_table_that_ignores_the_clusters_says_so():
    table = clustered([6] * 30, 0.0).data.assign(y=lambda each: each["y"] > 0, z=np.arange(180))
    model = bl.Model("y ~ x + s(z, size=3)", table, family="binomial", cluster="g")
    fit = model.fit("fast", seed=1)
    for call in (fit.summary, fit.ratios, fit.effects, fit.predict, lambda: fit.smooth("z")):
        with pytest.warns(bl.BayeslinWarning, match="ignore the 30 clusters in g"):
            call()
    for result in (fit, model.mle()):
        assert "ignore the 30 clusters" in " ".join(repr(result).split())
    truth = {"Intercept": 0, "x": 0, "s(z)": lambda z: 0 * z}
    assert "rows are independent" in repr(bl.coverage(model, truth, replicates=5, n_jobs=1))


def test_separated_data_get_an_interval_and_no_verdict():
    model = two_groups([3, 8], [8, 8])
    report = report_on(model, 50)
    row = report.summary().iloc[0]
    assert row[["interval", "credible"]].tolist() == ["recommended", "unchecked"]
    assert 0 < row["lower"] < row["estimate"] < row["upper"] < np.inf
    assert "separated" in model.intervals()["note"].item()


def test_a_few_rows_of_trials_are_never_vouched_for():
    model = two_groups([300, 400], [800, 800])
    report = report_on(model, 2000)
    assert (report.verdicts["g"].credible, report.verdicts["g"].cause) == ("unchecked", "trials")
    assert "if trials are independent" in str(report)
    assert "too few to confirm" in model.intervals()["note"].item()


def test_five_replicates_vouch_for_nothing():
    table = {"x": [0, 1] * 80, "y": [0, 1, 1, 0, 0, 0, 1, 1] * 20}
    report = report_on(bl.Model("y ~ x", table, family="binomial"), 5)
    assert report.summary()["credible"].item() == "unchecked"
    assert "replicates=" in diagnosis(report)["line"]


def test_plain_overdispersion_fails_even_six_rows():
    table = pd.DataFrame({"x": range(6), "y": [1, 90, 4, 200, 9, 60]})
    report = report_on(bl.Model("y ~ x", table, family="poisson"), 200)
    assert report.summary()["credible"].item() == "fails"
    assert 'family="negative_binomial"' in diagnosis(report)["line"]


def test_a_strong_prior_is_named_as_the_cause():
    model, _ = regression("binomial", n=600, slopes=(1.0,), prior=bl.priors.Normal(0.1))
    report = report_on(model)
    assert (report.summary()["credible"].item(), diagnosis(report)["cause"]) == ("fails", "prior")
    assert "prior on the coefficients is set aside" in report.recommendations["x0"].reason


def test_a_tight_prior_that_agrees_with_the_estimate_is_not_vouched_for():
    model, _ = regression("gaussian", n=600, slopes=(1.0,))
    estimate, se = model.mle().summary().loc["x0", ["estimate", "se"]]
    prior = bl.priors.Normal(se / 2, mean=estimate)
    report = report_on(model.with_data(model.data, prior=prior))
    assert report.verdicts["x0"].rate.coverage > 0.99
    assert report.summary()["credible"].item() == "unchecked"


def test_no_report_is_made_from_draws_that_are_not_finite():
    fit = regression("gaussian")[0].fit("fast", seed=1)
    fitted = fitted_of(fit)
    draws = fitted.draws.copy()
    draws[1, -1, 0] = np.nan
    broken = replace(fitted, fits=replace(fitted.fits, chains={0: Chains(draws, {})}))
    with pytest.raises(bl.InputError, match="not finite"):
        bl.report(replace(fit, _fitted=broken))


def test_a_denominator_that_may_be_zero_bounds_nothing():
    model, _ = regression("gaussian", n=300, slopes=(0.0,), seed=2)
    report = report_on(model.with_data(model.data, target=bl.derived("1 / x0", name="r")), 40)
    row = report.summary().loc["r"]
    assert row[["lower", "upper", "credible"]].tolist() == [-np.inf, np.inf, "unchecked"]
    assert "no bounds on r" in report.to_html()


def test_a_target_that_is_a_ratio_is_not_exponentiated_again():
    model, _ = regression("poisson", slopes=(0.5,))
    table = model.data.assign(x0=lambda each: 1 * (each["x0"] > 0))
    report = report_on(model.with_data(table, target=["x0", bl.effect("x0", scale="ratio")]), 20)
    assert list(report.ratios().index) == ["x0"]
    ratios = report.summary()["estimate"].iloc[1], report.ratios()["ratio"].item()
    assert ratios[0] == pytest.approx(ratios[1], rel=0.02)


def test_slopes_that_differ_between_groups_call_for_a_random_slope():
    rng = np.random.default_rng(0)
    group, x = np.repeat(np.arange(25), 8), rng.normal(size=200)
    level, slope = rng.normal(size=(2, 25))[:, group]
    data = {"g": group, "x": x, "y": level + slope * x + rng.normal(size=200)}
    report = report_on(bl.Model("y ~ x + (1 | g)", data), 100)
    assert report.summary()["credible"].item() == "fails"
    assert eval(diagnosis(report)["line"], {"bl": bl, "data": data}).formula.endswith("(0 + x | g)")
    assert report.to_dict()["groups"][0]["median"] == report.fit.groups()["median"].iloc[0]
