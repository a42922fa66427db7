"""Coverage and the report for a PyMC model, against conjugate posteriors."""

import json
import pickle

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from models.pymc import examples
from scipy import stats

import bayeslin as bl
from bayeslin.models.pymc.problem import PymcProblem
from bayeslin.studies.jobs import Job
from bayeslin.studies.models import ModelMethod

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")


@pytest.mark.parametrize(
    ("method", "engine", "count"), [("fast", "importance", 30), ("nuts", "nuts", 3)]
)
def test_each_replicate_is_the_conjugate_posterior_in_the_users_units(method, engine, count):
    study = bl.coverage(
        examples.rare_counts(), {"rate": 3}, replicates=count, method=method, seed=1, n_jobs=1
    )
    credible, wald = (study.replicates.query("interval == @kind") for kind in ["credible", "wald"])
    shape = 1 + np.array([study.data(i)["y"].sum() for i in range(count)])
    assert abs(shape.mean() - 10) < 4 * np.sqrt(9 / count)
    assert set(credible["engine"]) == {engine}
    assert credible["true_value"].to_numpy() == pytest.approx(3)
    for end, tail, z in (("lower", 0.025, -1.959964), ("upper", 0.975, 1.959964)):
        exact = stats.gamma.ppf(tail, shape, scale=1 / 4)
        assert (np.abs(credible[end] - exact) < 5 * credible["endpoint_mcse"]).all()
        assert wald[end].to_numpy() == pytest.approx(shape / 4 * np.exp(z / np.sqrt(shape)))
    assert (np.abs(credible["estimate"] - shape / 4) < 4 * credible["endpoint_mcse"]).all()


def pymc_job(model, truth, target, seed, level, method):
    problem, source = PymcProblem.of(model, target).simulation(truth)
    return Job(source, {"": ModelMethod(problem, method)}, seed, level, problem.batch_size)


def identity(job):
    return job.methods[""].problem.study_identity(job.source, {}, (1, 0.9, "fast"), ())


def test_a_job_travels_and_a_replicate_does_not_depend_on_its_batch():
    def job(value):
        return pymc_job(examples.line(), {"beta": value}, "shifted", 1, 0.9, "fast")

    first = job({"x": 2, "one": 1})
    rows = first(range(3))
    assert rows["true_value"].to_numpy() == pytest.approx(105)
    copy = pickle.loads(pickle.dumps(first))
    pd.testing.assert_frame_equal(copy(range(2, 3)), rows.tail(2).reset_index(drop=True))
    assert pickle.loads(pickle.dumps(first)).source.functions is copy.source.functions
    assert identity(first) == identity(job([1, 2])) != identity(job([1, 3]))


def test_a_replicate_with_no_posterior_is_kept_as_a_miss():
    with pm.Model() as model:
        pm.Poisson("y", pm.math.exp(pm.Flat("a")), observed=[1, 1])
    study = bl.coverage(model, {"a": -1}, replicates=12, seed=1, n_jobs=1)
    empty = np.array([study.data(i)["y"].sum() == 0 for i in range(12)])
    rows = study.replicates.query("interval == 'credible'")
    assert 0 < empty.sum() < 12
    assert list(rows["lower"].isna()) == list(rows["engine"] == "none") == list(empty)


def test_a_replicate_with_no_mode_falls_back_to_nuts():
    truth = {"mu": 4, "tau": 3, "theta": 4}
    rows = pymc_job(examples.centred_schools(), truth, "mu", 1, 0.95, "fast")(range(1))
    assert list(rows["engine"]) == ["nuts"] * 2
    assert list(rows["lower"].isna()) == [False, True]


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        ({}, "lacks rate"),
        ({"rat": 1}, "Did you mean 'rate'"),
        ({"rate": -1}, "not strictly inside"),
        ({"rate": 0}, "not strictly inside"),
        ({"rate": [1, 2]}, "numbers of shape"),
        ({"rate": "high"}, "numbers of shape"),
        ("resample", "Choose from: fitted"),
    ],
)
def test_bad_truths(truth, message):
    with pytest.raises(bl.InputError, match=message):
        bl.coverage(examples.rare_counts(), truth)


def test_a_likelihood_that_cannot_be_simulated_is_refused():
    model = examples.normal_mean()
    with model:
        pm.Potential("tilt", (model["y"] * model["mu"]).sum())
    with pytest.raises(bl.InputError, match="Potential changes the likelihood"):
        bl.coverage(model, {"mu": 0})


def test_report():
    report = bl.report(examples.rare_counts(), replicates=40, seed=1, n_jobs=1)
    row, exact = report.summary().loc["rate"], stats.gamma(2, scale=1 / 4)
    assert report.fit is None
    assert row[["interval", "credible"]].tolist() == ["recommended", "unchecked"]
    ends = row[["mean", "lower", "upper"]].to_numpy(float)
    assert ends == pytest.approx([0.5, *exact.interval(0.95)], abs=0.05 * exact.std())
    assert report.studies["fitted"].replicates["true_value"].to_numpy() == pytest.approx(0.5)
    assert report.priors["rate"].startswith("Gamma")
    assert "unconstrained scale for rate (log)" in json.dumps(report.to_dict())
