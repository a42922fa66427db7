import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from pandas.testing import assert_frame_equal
from scipy import stats
from studies.fakes import normal_mean, z_interval

import bayeslin as bl
from bayeslin.cli.study_command import study as command

study = partial(bl.study, seed=1, n_jobs=1, replicates=5)


def test_measures_match_their_closed_forms():
    def z(table, level):
        return stats.norm.interval(level, table["y"].mean() + 0.1, len(table) ** -0.5)

    result = study(normal_mean, {"n": [4, 25]}, {"z": z}, replicates=500, level=0.8)
    for row in result.summary().itertuples():
        sd, quantile = row.n**-0.5, stats.norm.ppf(0.9)
        covers = stats.norm.cdf(quantile - 0.1 / sd) - stats.norm.cdf(-quantile - 0.1 / sd)
        assert abs(row.coverage - covers) < 4 * row.mcse
        assert abs(row.bias - 0.1) < 4 * row.bias_mcse
        assert abs(row.rmse - np.hypot(0.1, sd)) < 4 * row.rmse_mcse
        assert row.bias_mcse == pytest.approx(sd / 500**0.5, rel=0.15)
        assert row.width == pytest.approx(2 * quantile * sd)
    levels = result.by_level()
    assert levels["level"].tolist() == [0.8, 0.8]
    assert levels["coverage"].tolist() == result.summary()["coverage"].tolist()


def test_every_form_of_a_model_gives_students_interval_on_the_stated_data():
    methods = {
        "formula": "y ~ 1",
        "arguments": {"formula": "y ~ 1", "prior": "flat"},
        "function": lambda table: bl.Model("y ~ 1", table),
        "template": bl.Model("y ~ 1", {"y": [1.0, 2.0, 4.0]}),
        "fit": lambda table: bl.Model("y ~ 1", table).fit("fast"),
    }
    result = study(normal_mean, {"n": [6, 9], "mu": [0.0, 3.0]}, methods, tv=True)
    y = result.data(3, n=9, mu=3.0)["y"]
    rows = result.replicates.query("n == 9 and mu == 3 and replicate == 3")
    rows = rows[rows["interval"] != "recommended"].drop_duplicates("method")
    assert rows["method"].tolist() == list(methods)
    np.testing.assert_allclose(
        rows[["lower", "upper"]], [stats.t.interval(0.95, 8, y.mean(), y.sem())] * 5, atol=1e-3
    )
    grid = np.linspace(-60, 60, 120_001)
    tv = np.abs(stats.t.pdf(grid, 8) - stats.norm.pdf(grid)).sum() * 1e-3 / 2
    assert rows["tv"].iloc[0] == pytest.approx(tv, abs=1e-3)
    with pytest.raises(bl.InputError, match="2 cells match"):
        result.data(0, n=9)


def test_no_method_affects_another():
    def vandal(table, rng):
        table["y"] = 0
        return 0, rng.random()

    mine = {
        "logit": {"formula": "y ~ .", "family": "binomial"},
        "dice": lambda t, rng: (0, rng.random()),
    }
    scenario = partial(bl.scenarios.glm, family="binomial", p=2)
    alone, mixed = (
        study(scenario, methods=each).replicates for each in (mine, {"vandal": vandal} | mine)
    )
    np.testing.assert_array_equal(alone["upper"], mixed.query("method != 'vandal'")["upper"])


def test_selectors_and_sequence_posteriors():
    methods = {
        "dict": {"rule": "akaike", "sigma": 1.0},
        "function": lambda t, sigma: bl.cutoff.select(t["y"], sigma, rule="akaike"),
        "bayes": lambda t: bl.sequence.posterior(t["y"], 1.0),
    }
    result = study(bl.scenarios.sequence, {"length": 50, "sigma": 1.0}, methods, replicates=30)
    chosen = bl.cutoff.select(result.data(2)["y"], 1.0, rule="akaike")
    rows = result.replicates.query("replicate == 2 and interval == 'plug_in'")
    assert (
        rows[["lower", "upper", "sieve_size"]].to_numpy().tolist()
        == [[*chosen.interval(), chosen.cutoff]] * 2
    )
    assert result.by_level([0.95])["coverage"].tolist() == result.summary()["coverage"].tolist()


def test_targets_are_the_scenarios_and_one_left_out_is_a_miss():
    def scenario(rng):
        return bl.scenarios.glm(rng, 30, 2)[0], {"Intercept": 0, "x1": 0.7, "x2": 0.7}

    def partial_answer(table):
        return {"x1": (0, 1)} | ({"x2": (0, 0.5, 1)} if table["y"][0] > 0 else {})

    result = study(scenario, methods={"short": "y ~ x1", "own": partial_answer}, replicates=20)
    summary = result.summary().drop_duplicates(["method", "target"]).set_index(["method", "target"])
    assert sorted(summary.index) == [
        ("own", "x1"),
        ("own", "x2"),
        ("short", "Intercept"),
        ("short", "x1"),
    ]
    absent = sum(result.data(each)["y"][0] <= 0 for each in range(20))
    assert summary.loc["own", "x2"][["failed", "coverage"]].tolist() == [absent, (20 - absent) / 20]


def test_a_method_that_fails_in_one_cell_is_counted_there():
    methods = {"full": "y ~ .", "short": "y ~ x1"}
    with pytest.warns(bl.BayeslinWarning, match="25 of 50"):
        result = study(bl.scenarios.glm, {"n": [5, 30], "p": 8}, methods, replicates=25)
    failed = result.summary().query("interval == 'credible'").set_index(["n", "method"])["failed"]
    assert failed.to_dict() == {(5, "full"): 25, (5, "short"): 0, (30, "full"): 0, (30, "short"): 0}
    assert "25 replicates: InputError" in repr(result)


def test_warnings_become_notes():
    def noisy(table):
        warnings.warn("look out", stacklevel=1)
        return z_interval(table)

    with warnings.catch_warnings(action="error"):
        rows = study(normal_mean, methods={"noisy": noisy, "quiet": z_interval}).replicates
    assert rows["note"].tolist() == ["look out", ""] * 5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"methods": {"fine": z_interval, "typo": "why ~ 1"}}, "method 'typo'.*why"),
        ({"methods": {"a": {"formula": "y ~ 1", "famly": "poisson"}}}, "Did you mean 'family'"),
        ({"methods": {"a": "golubev"}}, "must be a formula"),
        ({"methods": {"a": lambda t: None}}, "must return"),
        ({"methods": {"a": lambda t: (1, 0)}}, "must return"),
        ({"methods": {"a": lambda t, u, v: (0, 1)}}, "must take the table"),
        ({"methods": None}, "methods must map"),
        ({"grid": {"size": [3]}}, "size"),
        ({"grid": {"n": []}}, "no values for n"),
        ({"grid": [{"n": 3}, {"mu": 1}]}, "same parameters"),
        ({"scenario": lambda rng: normal_mean(rng)[0]}, "must return a table and its true values"),
        ({"scenario": lambda rng: (normal_mean(rng)[0], {"mu": 0})}, "Use the same names"),
        ({"scenario": lambda rng: normal_mean(np.random.default_rng())}, "two different tables"),
        ({"scenario": "glm"}, "scenario must be a function"),
    ],
)
def test_mistakes_are_named(change, message):
    with pytest.raises(bl.InputError, match=message):
        study(
            **{"scenario": normal_mean, "methods": {"a": "y ~ 1"}, "replicates": 100_000} | change
        )


@pytest.fixture(scope="module")
def labelled():
    def scenario(rng, scale, law):
        return normal_mean(rng, 8, scale)

    methods = {"=1+1": "y ~ 1", "<b>$é": z_interval}
    return study(scenario, {"scale": [-1.0, 2.0], "law": "@home"}, methods)


def test_tables_keep_labels_as_text(labelled, tmp_path):
    labelled.save(tmp_path / "a.csv")
    table = pd.read_csv(tmp_path / "a.csv")
    assert set(table["method"]) == {"'=1+1", "<b>$é"}
    assert set(table["law"]) == {"'@home"}
    assert set(table["scale_"]) == {-1.0, 2.0}
    labelled.save(tmp_path / "a.parquet", "replicates")
    assert_frame_equal(pd.read_parquet(tmp_path / "a.parquet"), labelled.replicates)
    labelled.save(tmp_path / "b.csv", "replicates")
    assert ",=1+1" not in (tmp_path / "b.csv").read_text("utf-8")
    with pytest.raises(bl.InputError, match="file format"):
        labelled.save(tmp_path / "a.xls")


def test_page_and_plot(labelled, tmp_path):
    labelled.save(tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text("utf-8")
    assert "&lt;b&gt;$é" in page and "<b>$" not in page
    assert page.count("<img") == 6
    ax = labelled.plot("width", ax=Figure().subplots())
    widths = labelled.summary().query("interval == 'credible'")["width"]
    assert ax.containers[0].lines[0].get_ydata().tolist() == widths.tolist()


@pytest.mark.parametrize(
    ("text", "message"), [("x = 1", "must define scenario and methods"), ("\n1 / 0", "line 2")]
)
def test_a_bad_study_file(text, message, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "s.py").write_text(text)
    with pytest.raises(bl.InputError, match=message):
        command(tmp_path / "s.py")
