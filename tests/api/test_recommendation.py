"""Each failure gets the interval that mends it, and a sound model is left alone."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from simulated import regression, two_groups

import bayeslin as bl

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")


def report_on(model, replicates=400):
    return bl.report(model, method="fast", replicates=replicates, seed=1, n_jobs=1)


def test_rand_is_gaussian_and_far_too_narrow():
    formula = "mdvis ~ lncoins + idp + lpi + fmde + physlm + disea + C(health)"
    report = report_on(
        bl.Model(formula, bl.datasets.load("randhie"), family="poisson", target="lncoins"), 200
    )
    assert report.check.summary()["verdict"].item() == "good"
    row = report.studies["resample"].summary().set_index("interval").loc["credible"]
    assert abs(row["coverage"] - (2 * stats.norm.cdf(1.96 / 2.498) - 1)) < 4 * row["mcse"]
    chosen = report.summary().loc["lncoins"]
    assert chosen["interval"] == "robust"
    assert chosen["upper"] - chosen["lower"] == pytest.approx(2 * 1.959964 * 0.00721227, rel=1e-5)


def test_a_sound_model_keeps_its_credible_interval_and_raises_no_warning():
    for family in ("gaussian", "binomial", "poisson", "gamma"):
        model, _ = regression(family, n=600, slopes=(0.5, 0.2, 0))
        with warnings.catch_warnings(action="error"):
            report = report_on(model)
            ends = report.fit.summary().loc[model.targets, ["lower", "upper"]]
        assert set(report.summary()["interval"]) == {"credible"}
        np.testing.assert_array_equal(report.summary()[["lower", "upper"]], ends)


def test_many_parameters_call_for_the_debiased_interval():
    model, _ = regression("binomial", n=200, slopes=(1.5, *[0.15] * 20), target="x0")
    with pytest.warns(bl.BayeslinWarning, match="off centre"):
        model.fit("fast", seed=1).summary()
    report = report_on(model, 200)
    assert "rows per coefficient" in report.skipped
    assert report.summary()["interval"].item() == "debiased"


def test_clusters_call_for_the_robust_interval():
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(60), 8)
    x, shock = rng.normal(size=(2, 60))[:, group]
    model = bl.Model("y ~ x", {"x": x, "y": shock + rng.normal(size=480), "g": group}, cluster="g")
    with pytest.warns(bl.BayeslinWarning, match="sandwich"):
        model.fit("fast").summary()
    recommendation = report_on(model).recommendations["x"]
    assert recommendation.wrong_model
    assert recommendation.interval in {"robust", "calibrated"}


def test_the_calibrated_interval_is_the_bootstrap_t():
    data = bl.datasets.load("engel")
    report = report_on(bl.Model("foodexp ~ income", data), 1000)
    chosen = report.summary().loc["income"]
    assert chosen["interval"] == "calibrated"

    def fit(table):
        x = np.column_stack([np.ones(len(table)), table["income"]])
        solver = np.linalg.pinv(x)
        residual = table["foodexp"] - x @ solver @ table["foodexp"]
        return solver[1] @ table["foodexp"], np.linalg.norm(
            solver[1] * residual / (1 - np.vecdot(x, solver.T))
        )

    estimate, se = fit(data)
    again = np.array([fit(report.studies["resample"].data(i)) for i in range(1000)])
    quantiles = np.quantile(
        (estimate - again[:, 0]) / again[:, 1], [0.025, 0.975], method="weibull"
    )
    np.testing.assert_allclose(
        chosen[["lower", "upper"]].astype(float), estimate + se * quantiles, rtol=1e-6
    )


@pytest.mark.parametrize(
    ("model", "replicates", "words"),
    [
        (two_groups([3, 8], [8, 8]), 50, "separated"),
        (two_groups([30, 40], [80, 80]), 5, "Run more"),
        (
            bl.Model(
                "y ~ x",
                pd.DataFrame({"x": range(6), "y": [1, 90, 4, 200, 9, 60]}),
                family="poisson",
            ),
            200,
            "looks wrong",
        ),
    ],
)
def test_nothing_is_recommended_without_grounds(model, replicates, words):
    report = report_on(model, replicates)
    (recommendation,) = report.recommendations.values()
    assert recommendation.interval == "none"
    assert words in recommendation.reason
    assert report.summary()[["lower", "upper"]].isna().all(axis=None)


def test_a_few_clusters_that_plainly_matter_leave_nothing_to_recommend():
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(8), 40)
    x, shock = rng.normal(size=(2, 8))[:, group]
    model = bl.Model(
        "y ~ x", {"x": x, "y": 2 * shock + rng.normal(size=320), "g": group}, cluster="g"
    )
    with pytest.warns(bl.BayeslinWarning, match="sandwich"):
        model.fit("fast").summary()
    assert report_on(model).summary()["interval"].item() == "none"


def test_a_strong_prior_is_named_as_the_cause():
    model, _ = regression("binomial", n=600, slopes=(1.0,), prior=bl.priors.Normal(0.1))
    recommendation = report_on(model).recommendations["x0"]
    assert recommendation.reason.startswith("The prior pulls")
    assert recommendation.interval != "credible"
