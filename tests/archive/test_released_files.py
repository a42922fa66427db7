"""Files that a release wrote open, say what they said, and can be worked on."""

import json

import numpy as np
import pandas as pd
import pytest
from archive.stored.kinds import HERE, KINDS, REPORTED, answers
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import bayeslin as bl

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")

every_file = pytest.mark.parametrize(
    "path",
    [folder / f"{kind}.nc" for folder in sorted(HERE.glob("kinds_*")) for kind in KINDS],
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)


def said_of(path):
    return json.loads(path.with_suffix(".json").read_text())


def assert_says(table, rows, rtol=1e-5):
    """A table may have gained columns since."""
    then, now = pd.DataFrame(rows), table.reset_index()
    for name, column in then.items():
        if pd.api.types.is_float_dtype(column):
            assert_allclose(now[name].astype(float), column, rtol=rtol, atol=1e-6, err_msg=name)
        else:
            assert now[name].tolist() == column.tolist()


@every_file
def test_it_says_what_it_said(path):
    fit, said = bl.load(path), said_of(path)
    assert (fit.engine, fit.seed, fit.model.n_obs) == (said["engine"], 1, 89)
    assert (list(fit.model.targets), fit.model.sizes) == (said["targets"], said["sizes"])
    assert fit.idata["posterior"]["beta"].shape[:2] == (2, 50)
    for name, table in answers(fit).items():
        then = pd.DataFrame(said[name])
        if (path.parent.name, path.stem, name) == ("kinds_1", "clusters", "mle"):
            then = then.drop(columns="robust_se")  # It was CR1, and is never stored.
        # Under separation the covariance has entries of 1e11, whose rounding reaches the others.
        assert_says(table, then, 1e-4 if (path.stem, name) == ("separation", "mle") else 1e-5)


@every_file
def test_it_is_checked_as_it_was(path):
    then = pd.DataFrame(said_of(path)["check"]).set_index("target")
    now = bl.check(bl.load(path), seed=2).summary()
    assert_says(now, then[["center", "se"]].reset_index())
    error = np.hypot(now["tv_mcse"], then["tv_mcse"])
    assert np.all(np.abs(now["tv"] - then["tv"]) <= 5 * error + 1e-4)


@every_file
def test_its_model_can_be_studied(path):
    model = bl.load(path).model
    study = bl.coverage(model, replicates=20, seed=1, n_jobs=1).summary()
    credible = study[study["interval"] == "credible"]
    assert credible["target"].tolist() == list(model.targets)
    assert np.all(credible["failed"] == 0)
    # At 0.95, fewer than 14 of 20 has chance 3e-5. A point on a curve that is held to five terms is
    # biased, and covers 0.68, at which fewer than 6 has chance 9e-5.
    assert np.all(credible["coverage"] >= np.where(credible["target"] == "s(z) at 0.3", 0.3, 0.7))


@every_file
def test_it_can_be_saved_again(path, tmp_path):
    fit = bl.load(path)
    fit.add_log_likelihood()
    fit.save(tmp_path / "again.nc")
    again = bl.load(tmp_path / "again.nc")
    assert repr(again) == repr(fit)
    assert again.idata.identical(fit.idata)
    assert_frame_equal(again.predict(), fit.predict(), check_exact=True)


def keys_of(value, above=()):
    """Every path of keys, where a list's rows count as one."""
    if isinstance(value, list):
        return {path for each in value for path in keys_of(each, above)}
    if not isinstance(value, dict):
        return {above}
    return {above}.union(*(keys_of(each, (*above, key)) for key, each in value.items()))


def test_a_reader_of_the_first_reports_can_read_those_of_today():
    then = json.loads((HERE / "kinds_1/report.json").read_text())
    fit = bl.load(HERE / f"kinds_1/{REPORTED}.nc")
    now = bl.report(fit, replicates=200, seed=1, n_jobs=1).to_dict()
    # The version rose since `interval` names no choice any more. Every key is still there.
    assert (now["format"], now["format_version"]) == (then["format"], 2)
    assert keys_of(then) - keys_of(now) == set()
    assert now["model"].items() >= then["model"].items()
    before, after = (pd.DataFrame(each["intervals"]).set_index("interval") for each in (then, now))
    assert "debiased" in before.index
    kept, ends = ["credible", "wald"], ["estimate", "lower", "upper"]
    assert_allclose(after.loc[kept, ends], before.loc[kept, ends], rtol=1e-5)
