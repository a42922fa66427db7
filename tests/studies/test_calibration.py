from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import bayeslin as bl
from bayeslin.models.regression.engines import RegressionPosteriors
from bayeslin.priors import LogNormal, Normal
from bayeslin.studies.ranks import uniformity

PRIOR = Normal(0.7, intercept=True)


def model(family, **options):
    table = bl.scenarios.glm(np.random.default_rng(0), 25, 2, family=family)[0]
    return bl.Model("y ~ .", table, family=family, **{"prior": PRIOR} | options)


@pytest.mark.parametrize(
    ("family", "prior"),
    [
        ("binomial", PRIOR),
        ("poisson", PRIOR),
        (
            "gaussian",
            dict.fromkeys(["Intercept", "x1", "x2"], PRIOR) | {"scale": LogNormal(2, 0.3)},
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:The prior moves")
def test_the_fast_engine_is_calibrated(family, prior):
    result = bl.calibration(model(family, prior=prior), replicates=300, seed=1, n_jobs=1)
    summary = result.summary()
    assert result.passed
    assert (abs(summary["coverage"] - 0.95) < 4 * summary["mcse"]).all()
    assert (summary["contraction"] > 0.4).all()
    row = result.replicates.query("replicate == 7").iloc[0]
    refit = (
        model(family, prior=prior).with_data(result.data(7)).fit("fast", seed=1)._fitted.table(0.95)
    )
    assert refit.loc["x1", "mean"] == pytest.approx(row["estimate"], abs=0.15 * row["scale"])


@pytest.mark.parametrize(("shift", "stretch"), [(0.3, 1.0), (0.0, 0.8), (0.0, 1.25)])
def test_a_wrong_engine_is_caught(shift, stretch, monkeypatch):
    right = RegressionPosteriors.quick

    def wrong(*args):
        found, engine = right(*args)
        mean, sd = found.mean[..., None], found.sd[..., None]
        table = mean + shift * sd + stretch * (found.table - mean)
        return replace(found, table=table), engine

    monkeypatch.setattr(RegressionPosteriors, "quick", wrong)
    with pytest.warns(bl.BayeslinWarning, match="miscalibrated"):
        result = bl.calibration(model("gaussian", scale=1.0), seed=1, n_jobs=1)
    assert not result.passed


def test_nuts_is_calibrated():
    result = bl.calibration(model("binomial"), method="nuts", replicates=52, seed=1, n_jobs=1)
    assert (result.replicates["engine"] == "nuts").all()
    assert result.passed


def test_p_values_are_uniform_under_a_right_engine():
    rng = np.random.default_rng(0)
    assert stats.kstest([uniformity(rng.random(200)) for _ in range(500)], "uniform").pvalue > 1e-3


def test_an_improper_prior_is_refused():
    with pytest.raises(bl.InputError, match="improper for Intercept, sigma"):
        bl.calibration(model("gaussian", prior=Normal(1.0)))
