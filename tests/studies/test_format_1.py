"""Checkpoints that bayeslin 0.1.0 wrote open whole, and extend without pooling unlike things."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from studies.fakes import FakeJob, run
from studies.format_1.calls import CALLS, SEED, STORED

import bayeslin as bl
from bayeslin.studies import executor
from bayeslin.studies.checkpoints import MANIFEST
from bayeslin.studies.performance import summarise

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")
HERE = Path(__file__).with_name("format_1")
BYTECODE = pytest.mark.skipif(sys.version_info[:2] != (3, 12), reason="stored under Python 3.12")
NAMES = [pytest.param(name, marks=[BYTECODE] * (name in ("grid", "functions"))) for name in CALLS]
LONGER = 40


def copied(name, tmp_path):
    return shutil.copytree(HERE / name, tmp_path / name)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def keyed(rows):
    keys = [name for name in ("cell", "method", "replicate", "target", "interval") if name in rows]
    labels = dict.fromkeys(rows.select_dtypes("category"), str)
    return rows.astype(labels).set_index(keys).sort_index()


@pytest.mark.parametrize("name", NAMES)
def test_it_opens_whole_and_unchanged(name, tmp_path, monkeypatch):
    folder = copied(name, tmp_path)
    monkeypatch.setattr(executor, "perform", lambda *_: pytest.fail("computed again"))
    result = CALLS[name](replicates=STORED, checkpoint=folder)
    assert result.seed == SEED
    released = pd.read_csv(HERE / f"{name}.csv")
    summary = result.summary().reset_index()[list(released)]
    assert_frame_equal(summary, released, check_dtype=False, rtol=1e-6)
    assert contents(folder) == contents(HERE / name)


@pytest.mark.parametrize("name", NAMES)
def test_it_extends(name, tmp_path):
    folder, call = copied(name, tmp_path), CALLS[name]
    stored = pd.concat(map(pd.read_parquet, folder.glob("*.parquet")))
    first_new = stored["replicate"].max() + 1
    before = keyed(call(replicates=first_new, checkpoint=folder).replicates)
    longer = call(replicates=LONGER, checkpoint=folder, n_jobs=1).replicates
    emptied = None
    if name == "smooth":  # its truth has changed since, and only a checkpoint keeps the old one
        emptied = shutil.copytree(
            HERE / name, tmp_path / "e", ignore=shutil.ignore_patterns("part*")
        )
    fresh = keyed(call(replicates=LONGER, seed=SEED, n_jobs=1, checkpoint=emptied).replicates)

    old = keyed(longer[longer["replicate"] < first_new])
    restored = old.rename(
        {"robust_cr1": "robust", "robust_hc3": "robust"}, level="interval"
    ).sort_index()
    assert_frame_equal(restored[list(before)], before, check_dtype=False)
    new = keyed(longer[longer["replicate"] >= first_new])
    assert_frame_equal(new[list(fresh)], fresh.query("replicate >= @first_new"), check_dtype=False)

    # What is pooled under one name is one thing: today's code gives the stored intervals again.
    pooled = old.index.intersection(fresh.index)
    gap = (old.loc[pooled, "upper"] - fresh.loc[pooled, "upper"]).abs() / old.loc[pooled, "scale"]
    exact = gap.index.get_level_values("interval").isin(["wald", "robust", "plug_in"])
    assert not (gap[exact] > 0.01).any()
    assert gap.median() < 0.1

    assert_frame_equal(call(replicates=LONGER, checkpoint=folder).replicates, longer)
    assert json.loads((folder / MANIFEST).read_text())["format"] == 2
    for path in (HERE / name).glob("*.parquet"):
        assert (folder / path.name).read_bytes() == path.read_bytes()


def test_the_old_robust_interval_for_clusters_is_named_and_kept_apart(tmp_path):
    folder = copied("clusters", tmp_path)
    with pytest.warns(bl.BayeslinWarning, match="CR1"):
        CALLS["clusters"](replicates=STORED, checkpoint=folder)
    with pytest.warns(bl.BayeslinWarning, match="robust_cr1 on the stored ones only"):
        result = CALLS["clusters"](replicates=LONGER, checkpoint=folder)
    counts = result.summary().set_index("interval")["replicates"]
    assert counts[["credible", "robust_cr1", "robust"]].tolist() == [LONGER, 32, LONGER - 32]


@BYTECODE
@pytest.mark.parametrize(("name", "methods"), [("functions", {"refitted"}), ("grid", set())])
def test_a_grids_clustered_methods_are_told_from_the_rest(name, methods, tmp_path):
    table = CALLS[name](replicates=STORED + 2, checkpoint=copied(name, tmp_path)).summary()
    assert set(table.loc[table["interval"] == "robust_cr1", "method"]) == methods


@pytest.mark.parametrize("change", [{"truth": {"rate": 2.51}}, {"sd": 1.9}])
def test_another_pymc_model_or_truth_is_refused(change, tmp_path):
    folder = copied("pymc_given", tmp_path)
    options = {"truth": {"rate": 2.5}, "replicates": STORED, "checkpoint": folder} | change
    with pytest.raises(bl.InputError, match="different model, data or truth"):
        CALLS["pymc_given"].func(**options)
    assert contents(folder) == contents(HERE / "pymc_given")


def test_a_pymc_model_whose_last_digits_differ_is_known_by_its_replicates(tmp_path):
    folder = copied("pymc_fitted", tmp_path)
    relabel(folder, {"model, data or truth": "from another machine"})
    for _ in range(2):
        result = CALLS["pymc_fitted"](replicates=STORED + 1, checkpoint=folder)
        assert result.replicates["replicate"].nunique() == STORED + 1


def relabel(folder, settings):
    """Make a checkpoint one of format 1, with these settings changed."""
    study = json.loads((folder / MANIFEST).read_text())["study"] | settings
    (folder / MANIFEST).write_text(json.dumps({"format": 1, "study": study}))
    for path in folder.glob("*.parquet"):
        rows = pd.read_parquet(path)
        rows.attrs = {"study": study}
        rows.to_parquet(path)


def giving(kind, broken):
    class TwoKinds(FakeJob):
        def __call__(self, replicates):
            rows = super().__call__(replicates).assign(scale=1.0, score=np.nan)
            both = pd.concat([rows, rows.assign(interval=kind, lower=-9.0, upper=9.0)])
            return both.sort_values("replicate", kind="stable")

    return TwoKinds(broken=broken)


@pytest.mark.parametrize(
    ("count", "broken", "expected"),
    [
        (40, (), {"credible": [40, 0], "debiased": [16, 0], "recommended": [24, 0]}),
        (40, (3, 20, 21), {"credible": [40, 3], "debiased": [16, 1], "recommended": [24, 2]}),
        (17, (16,), {"credible": [17, 1], "debiased": [16, 0]}),
    ],
)
def test_a_kind_is_measured_on_the_replicates_that_had_it(count, broken, expected, tmp_path):
    run(giving("debiased", broken), 16, checkpoint=tmp_path)
    relabel(tmp_path, {})
    rows = run(giving("recommended", broken), count, checkpoint=tmp_path)
    table = summarise(rows, ["interval"]).set_index("interval")
    assert table[["replicates", "failed"]].T.to_dict("list") == expected
    wide = table.drop("credible")
    np.testing.assert_allclose(wide["coverage"], 1 - wide["failed"] / wide["replicates"])
