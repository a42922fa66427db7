"""A Bambi model, as it is."""

import bambi
import numpy as np
import pandas as pd
import pytest
from arviz_base import from_dict
from models.pymc import examples

import bayeslin as bl

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")

TABLE = pd.DataFrame({"x": examples.X[:, 1], "y": examples.Y, "w": 10})
FITTED = np.linalg.lstsq(examples.X, examples.Y)[0]
COVARIANCE = np.linalg.inv(examples.X.T @ examples.X)


def line(formula="y ~ x"):
    priors = {"x": bambi.Prior("Flat"), "Intercept": bambi.Prior("Flat"), "sigma": 1.0}
    return bambi.Model(formula, TABLE, priors=priors)


@pytest.fixture
def idata():
    draws = np.random.default_rng(0).multivariate_normal(FITTED, COVARIANCE, (2, 300))
    idata = from_dict({"posterior": {"Intercept": draws[..., 0], "x": draws[..., 1]}})
    idata.posterior.attrs["modeling_interface"] = "bambi"
    return idata


def test_its_draws_targets_and_truth_have_the_intercept_that_bambi_reports(idata):
    model = line()
    truth = {"Intercept": 50, "x": -3}
    report = bl.report(model, idata=idata, truth=truth, replicates=20, seed=1, n_jobs=1)
    assert not model.built
    table, study = report.check.summary(), report.studies["given"]
    assert table["center"].to_numpy() == pytest.approx(FITTED)
    assert table["se"].to_numpy() == pytest.approx(np.sqrt(np.diag(COVARIANCE)))
    assert (report.check.health.draws, report.check.doubts) == (300, [])
    assert study.replicates.groupby("target")["true_value"].mean().to_dict() == pytest.approx(truth)
    assert abs((study.data(0)["y"] - examples.X @ [50, -3]).mean()) < 4 / np.sqrt(20)


def test_its_inner_model_cannot_use_the_rewritten_draws(idata):
    model = line()
    model.build()
    with pytest.warns(bl.BayeslinWarning, match="sampled afresh"):
        row = bl.check(model.backend.model, idata=idata, seed=1).summary().loc["x"]
    assert (row["center"], row["se"]) == pytest.approx((FITTED[1], np.sqrt(COVARIANCE[1, 1])))
    assert row["tv"] < 1e-4


def test_a_weighted_response_is_refused():
    with pytest.raises(bl.InputError, match=r"(9\.\d|10|11) times the information. Weights"):
        bl.coverage(line("weighted(y, w) ~ x"))


def survival(ends):
    times = np.random.default_rng(0).exponential(1, 200)
    table = {"t": np.minimum(times, ends), "s": np.where(times > ends, "right", "none")}
    priors = {"Intercept": bambi.Prior("Flat")}
    return bambi.Model(
        "censored(t, s) ~ 1", pd.DataFrame(table), family="exponential", priors=priors, link="log"
    )


def test_simulated_times_are_censored_at_the_studys_end():
    study = bl.coverage(survival(0.9), {"Intercept": 0}, replicates=20, seed=1, n_jobs=1)
    times = np.array([study.data(i).squeeze() for i in range(20)])
    assert times.max() == 0.9
    assert abs((times == 0.9).mean() - np.exp(-0.9)) < 4 * 0.5 / np.sqrt(times.size)
    events, wald = (times < 0.9).sum(axis=1), study.replicates.query("interval == 'wald'")
    assert wald["estimate"].to_numpy() == pytest.approx(np.log(times.sum(axis=1) / events))
    assert wald["scale"].to_numpy() == pytest.approx(events**-0.5)


def test_censoring_at_times_that_are_unknown_for_the_other_rows_is_refused():
    with pytest.raises(bl.InputError, match=r"only the censored rows of .* have a limit"):
        bl.coverage(survival(np.linspace(0.5, 1.5, 200)))
