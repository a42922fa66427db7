"""What was saved opens whole, and anything else is refused by name."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_index_equal

import bayeslin as bl
from bayeslin.archive import netcdf
from bayeslin.models.regression import sizes
from bayeslin.terms import bases, smooth

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")

STORED = Path(__file__).parent / "stored"


def reloaded(fit, folder):
    fit.save(folder / "fit.nc")
    return bl.load(folder / "fit.nc")


def assert_same(loaded, fit):
    assert (repr(loaded), repr(loaded.model)) == (repr(fit), repr(fit.model))
    assert loaded.idata.identical(fit.idata)
    for ask in (
        lambda each: each.model.data,
        lambda each: each.summary(0.8),
        lambda each: each.predict(kind="observation"),
        lambda each: each.effects(),
    ):
        assert_frame_equal(ask(loaded), ask(fit), check_exact=True)


@pytest.mark.parametrize("version", range(1, netcdf.FORMAT + 1))
def test_every_format_still_says_what_it_said(version):
    fit = bl.load(STORED / f"format_{version}.nc")
    said = pd.read_csv(STORED / f"format_{version}.csv", index_col=[0, 1])
    now = np.vstack([fit.summary(), fit.predict().iloc[:8, :4], fit.effects("g")])
    assert_allclose(now, said, atol=1e-5)
    assert fit.summary().index.tolist() == said.loc["summary"].index.tolist()
    assert (fit.engine, fit.health.chains, fit.model.n_obs) == ("nuts", 2, 119)
    assert "Rows left out: 1" in repr(fit)
    assert "LogNormal(median=0.5" in repr(fit.model)


def test_a_loaded_fit_checks_and_reports_as_before(table, tmp_path):
    table.loc[[2, 7], "x"] = np.nan
    model = bl.Model(
        "y ~ x + g + s(z, size=5) + offset(log(t))",
        table,
        scale=0.7,
        target=["x", bl.at("z", 1.5), bl.contrast({"g[T.b]": 1, "g[T.c]": -1})],
        prior={"x": bl.priors.Normal(2, 0.1)},
        weights=table["w"].to_numpy(),
        cluster=np.arange(len(table)) // 3,
    )
    fit = model.fit("fast", seed=2**70, draws=50, posterior_predictive=True)
    loaded = reloaded(fit, tmp_path)
    assert_same(loaded, fit)
    after, before = (bl.report(each, replicates=20, n_jobs=1) for each in (loaded, fit))
    assert_frame_equal(after.check.summary(), before.check.summary(), check_exact=True)
    for truth, study in before.studies.items():
        assert_frame_equal(after.studies[truth].replicates, study.replicates, check_exact=True)
    assert_frame_equal(after.summary(), before.summary(), check_exact=True)
    assert loaded.model.with_data(model.data).targets == model.targets
    assert_same(reloaded(loaded, tmp_path), fit)


def test_any_names_and_labels_are_kept(table, tmp_path):
    odd = pd.DataFrame(
        {
            "état/€": np.where(table["event"], "dead", "alive"),
            "chain": pd.Categorical(
                table["g"].map({"a": "NA", "b": "10", "c": "<b>"}), ["NA", "<b>", "10"]
            ),
            7: table["b"].astype("boolean"),
            "code": table["w"].astype("uint64") + 2**60,
            "a b": table["x"].astype("float32"),
        }
    )
    model = bl.Model("`état/€` ~ chain + `7` + C(code) + `a b`", odd, family="binomial")
    fit = model.fit("fast", seed=1, draws=50)
    assert_same(reloaded(fit, tmp_path), fit)


@pytest.mark.parametrize(
    "index",
    [
        pd.to_datetime(np.arange(150) ** 2, unit="D", utc=True).rename("day"),
        pd.MultiIndex.from_product([["u", "v", "w"], range(50)]),
        pd.Index(["first", *range(149)]),
    ],
)
def test_row_labels_are_kept(table, tmp_path, index):
    fit = bl.Model("y ~ x", table.set_axis(index), scale=np.float32(2)).fit("fast", draws=50)
    expected = index.astype(str) if index.inferred_type == "mixed-integer" else index
    assert_index_equal(reloaded(fit, tmp_path).predict().index, expected)


def test_a_release_with_other_choices_restores_the_stored_ones(table, tmp_path, monkeypatch):
    model = bl.Model("y ~ x + s(z)", table)
    fit = model.fit("fast", seed=1, draws=50)
    fit.save(tmp_path / "fit.nc")
    monkeypatch.setattr(sizes, "size_by", lambda *_: np.array([2]))
    monkeypatch.setattr(smooth, "CAP", 3)
    monkeypatch.setattr(bases, "_MAX_KNOTS", 5)
    assert model.with_data(table).sizes != model.sizes
    assert_same(bl.load(tmp_path / "fit.nc"), fit)
    monkeypatch.setitem(bases.BASES, "default", bases.BASES["legendre"])
    with pytest.raises(bl.InputError, match="do not give the columns"):
        bl.load(tmp_path / "fit.nc")


def newer(path):
    with h5py.File(path, "r+") as file:
        file["bayeslin"].attrs["format"] = netcdf.FORMAT + 1


def with_code(path):
    with h5py.File(path, "r+") as file:
        facts = json.loads(file["bayeslin"].attrs["facts"])
        file["bayeslin"].attrs["facts"] = json.dumps(facts | {"formula": "y ~ print(x)"})


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (Path.unlink, "no such file"),
        (lambda path: path.write_text("y,x\n1,2\n"), "not a whole file"),
        (lambda path: path.write_bytes(path.read_bytes()[:-100]), "not a whole file"),
        (lambda path: xr.DataTree().to_netcdf(path), "not written by fit.save"),
        (lambda path: path.write_bytes(b""), "not a whole file"),
        (newer, "Upgrade bayeslin"),
        (with_code, "print"),
    ],
)
def test_other_files_are_refused(tmp_path, spoil, message):
    path = shutil.copy(STORED / "format_1.nc", tmp_path / "fit.nc")
    spoil(path)
    with pytest.raises(bl.InputError, match=f"Cannot load .*fit.nc.*{message}"):
        bl.load(path)


def test_a_failed_save_leaves_the_earlier_file(table, tmp_path):
    fit, path = bl.Model("y ~ x", table).fit("fast", draws=50), tmp_path / "fit.nc"
    path.write_text("earlier")
    fit.idata["posterior"].attrs["note"] = {"not": "storable"}
    with pytest.raises(bl.InputError, match="Cannot write"):
        fit.save(path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["earlier"]
