"""Rows, levels, responses, weights, and the ways back from a design to a table."""

import json
import pickle
import tracemalloc
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bayeslin import InputError, datasets
from bayeslin.data import build_design, limits

CASES = Path(__file__).parents[1] / "data" / "cases"


@pytest.fixture
def data():
    rng = np.random.default_rng(2)
    n = 60
    return pd.DataFrame(
        {
            "y": rng.uniform(1, 9, n),
            "x": rng.normal(size=n),
            "t": rng.uniform(1, 2, n),
            "k": rng.integers(1, 4, n),
            "f": rng.integers(1, 6, n),
            "g": np.resize(["low", "mid", "high"], n),
            "ok": np.resize(["yes", "no"], n),
        }
    )


def assert_same(a, b):
    assert (a.names, a.levels, a.event) == (b.names, b.levels, b.event)
    for field in ("x", "y", "trials", "offset", "weights", "clusters"):
        assert_array_equal(getattr(a, field), getattr(b, field), err_msg=field)


@pytest.mark.parametrize(
    "case",
    [
        case
        for case in json.loads((CASES / "cases.json").read_text())
        if case["family"] == "gaussian" and "mle" in case["expect"]
    ],
    ids=lambda case: case["name"],
)
def test_least_squares_on_the_design_gives_rs_answer(case):
    design = build_design(case["formula"], CASES / case["file"])
    j = design.names.index(*design.coefficients_of(case["target"]))
    estimate = np.linalg.solve(design.r, np.linalg.solve(design.r.T, design.x.T @ design.y))
    assert estimate[j] == pytest.approx(case["expect"]["mle"], rel=1e-7)
    assert len(design.y) == case["expect"]["rows_used"]


def test_levels_and_centres_are_learnt_after_blank_rows_go(data):
    data.loc[data["g"] == "high", "x"] = np.nan
    data["unused"] = np.nan
    data.index = ["same"] * len(data)
    before = data.copy()
    design = build_design("y ~ center(t) + x + g", data)
    assert design.levels == {"g": ("low", "mid")}
    assert design.x[:, 1].mean() == pytest.approx(0, abs=1e-14)
    assert (design.n_dropped, list(design.dropped)) == (20, ["x"])
    assert_array_equal(design.dropped["x"], np.arange(2, 60, 3))
    assert_array_equal(design.y, data["y"].iloc[design.rows])
    pd.testing.assert_frame_equal(data, before)


def test_later_edits_to_the_frame_do_not_reach_the_design(data):
    design = build_design("y ~ x", data)
    y = data["y"].to_list()
    data.loc[:, "y"] = 0.0
    assert design.y.tolist() == design.table["y"].tolist() == y


@pytest.mark.parametrize(
    "convert",
    [
        lambda d: d.convert_dtypes(),
        lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
        lambda d: d.astype(object),
        lambda d: d.astype({"g": "category", "ok": "category"}),
        lambda d: d.assign(x=[Decimal(x) for x in d["x"]], g=" " + d["g"]),
        lambda d: d.set_index(["t", "f"]),
        lambda d: d.to_dict("list"),
        pl.from_pandas,
        lambda d: pl.from_pandas(d).lazy().with_columns(pl.col("g").cast(pl.Categorical)),
    ],
)
def test_every_kind_of_frame_gives_the_same_design(data, convert):
    data["flag"] = (data["y"] > 5).astype(object)
    for row, column in enumerate(["x", "k", "g", "flag", "ok"]):
        data[column] = data[column].where(data.index != row, None)
    formula = "ok ~ x + C(k) + g + flag"
    design = build_design(formula, convert(data), binary=True)
    assert_same(design, build_design(formula, data, binary=True))
    assert design.names == (
        *("Intercept", "x", "C(k)[T.2]", "C(k)[T.3]", "g[T.low]", "g[T.mid]", "flag"),
    )
    assert design.n_dropped == 5


def test_a_categorical_keeps_its_order_and_loses_unused_levels(data):
    data["g"] = pd.Categorical(data["g"], ["none", "mid", "low", "high"])
    assert build_design("y ~ g", data).levels == {"g": ("mid", "low", "high")}


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ([*map(str, range(59)), "<1"], "first '<1' in row 60"),
        ([*range(59), "refused"], "'refused'"),
        (pd.Categorical([*range(59), "refused"]), "'refused'"),
        (["1,900", "2,100"], "numbers as text"),
        (["1", "2"], "numbers as text"),
        (["$5", "$7"], "numbers as text"),
        ([f"{k} kg" for k in range(15)], "units"),
        ([f"id{k}" for k in range(60)], "identifier"),
        (["Treated", "treated", "control"], "Spell them alike"),
        (["<b>treated</b>", "treated", "control"], "Spell them alike"),
        (["EU", "NA", "APAC"], "code or a blank"),
        (["2020-01-01", "2021-01-01"], "dates"),
        (pd.date_range("2020", periods=60), "dates"),
        (pd.to_timedelta(np.arange(60), "D"), "dates or times"),
        ([1.0, np.inf], "infinite in row 2"),
        ([1e200, 1.0], "too large"),
        ([1e-200, 0.0], "too small"),
        ([[1], [2]], "lists"),
        ([None], "'v' has no value in 60"),
    ],
)
def test_a_column_that_would_be_misread_is_refused(data, cells, words):
    data["v"] = cells if len(cells) == 60 else cells * (60 // len(cells))
    with pytest.raises(InputError, match=words):
        build_design("y ~ v", data)


@pytest.mark.parametrize(
    ("term", "cells", "levels"),
    [
        ("v", ["None", "Mild", "NA"], ("Mild", "None")),
        ("v", ["10 mg", "20 mg", "placebo"], ("10 mg", "20 mg", "placebo")),
        ("v", ["caf\xe9", "cafe\u0301 ", "tea"], ("caf\xe9", "tea")),
        ("C(v)", ["AA", "Aa", "aa"], ("AA", "Aa", "aa")),
        ("C(v)", ["1", "2", "3+"], ("1", "2", "3+")),
    ],
)
def test_real_categories_are_kept(data, term, cells, levels):
    assert build_design(f"y ~ {term}", data.assign(v=cells * 20)).levels == {term: levels}


@pytest.mark.parametrize(
    ("event", "other"),
    [("Yes", "no"), ("case", "control"), ("cured", "not cured"), ("b", "a"), (True, False)],
)
def test_the_event_is_the_obvious_label(data, event, other):
    design = build_design("v ~ x", data.assign(v=[event, other] * 30), binary=True)
    assert design.event == str(event)
    assert_array_equal(design.y, [1, 0] * 30)


def test_trials_may_be_a_column_an_expression_or_a_number(data):
    data["n"] = data["k"] + data["f"]
    for trials, expected in [("n", data["n"]), ("k + f", data["n"]), ("9", np.full(60, 9))]:
        design = build_design(f"k | trials({trials}) ~ x", data, binary=True)
        assert_array_equal(design.trials, expected)
    data.loc[4, ["k", "n"]] = 0
    assert build_design("k | trials(n) ~ x", data, binary=True).n_dropped == 1
    with pytest.raises(InputError, match="whole"):
        build_design("k | trials(t) ~ x", data, binary=True)


def test_weights_learn_what_repeated_rows_would(data):
    weights = data["k"].to_numpy() - 1
    formula = "y ~ scale(x) + poly(t, 2) + bs(f, df=3, degree=2)"
    design = build_design(formula, data, weights=weights)
    repeated = build_design(formula, data.loc[data.index.repeat(weights)])
    assert_allclose(np.repeat(design.x, design.weights.astype(int), axis=0), repeated.x, atol=1e-13)
    assert design.n_dropped == (weights == 0).sum()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"weights": "t"}, "frequencies"),
        ({"weights": -np.ones(60)}, "zero or more"),
        ({"weights": "g"}, "numbers"),
        ({"weights": [1, 2]}, "60 rows"),
        ({"weights": pd.Series(1, index=np.arange(60)[::-1])}, "index"),
        ({"cluster": np.ones(60)}, "one group"),
        ({"cluster": 1e18 + np.arange(60)}, "too long"),
        ({"cluster": "nowhere"}, "Unknown column"),
    ],
)
def test_bad_weights_and_clusters_are_refused(data, options, words):
    with pytest.raises(InputError, match=words):
        build_design("y ~ x", data, **options)


def test_the_table_gives_the_design_again_even_through_parquet_or_pickle(data, tmp_path):
    data["f"] = pd.Categorical(data["f"], [5, 4, 3, 2, 1, 0])
    data.loc[3, "x"] = np.nan
    formula = "ok ~ poly(x, 2) + g + f + offset(log(t))"
    ids = [f"person {k // 2}" for k in range(60)]
    design = build_design(formula, data, weights=data["k"], cluster=ids, binary=True)
    assert_array_equal(np.unique(design.clusters), np.arange(30))
    design.table.to_parquet(tmp_path / "t.parquet")
    roles = {"weights": design.weights_column, "cluster": design.cluster_column, "binary": True}
    for table in (design.table, tmp_path / "t.parquet"):
        assert_same(build_design(design.formula, table, **roles), design)
    assert_allclose(pickle.loads(pickle.dumps(design)).encode(data[:3]).x, design.x[:3])


def test_new_rows_bring_their_own_offset_trials_and_index(data):
    design = build_design("I(0 * k) | trials(f) ~ g + s(x) + offset(log(t))", data, binary=True)
    new = pd.DataFrame({"g": ["mid"], "x": [9.0], "t": [np.e]}, index=["Ann"])
    rows = design.encode(new)
    assert (rows.x.tolist(), rows.offset.tolist(), rows.trials) == ([[1, 0, 1]], [1], None)
    assert (rows.z[0].tolist(), rows.index.tolist()) == ([9], ["Ann"])
    assert design.encode({"g": "mid", "x": 0, "t": 1, "f": 7}).trials.tolist() == [7]


def test_new_rows_may_spell_fitted_levels_as_plain_text_or_numbers(data):
    data = data.assign(g=pd.Categorical(["EU", "NA"] * 30), k=data["k"].astype("category"))
    assert build_design("y ~ g + k", data).encode({"g": "NA", "k": 3.0}).x.tolist() == [
        [1, 1, 0, 1]
    ]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"g": "top"}, "level 'top'"),
        ({"k": 4}, "level 4"),
        ({"ok": "Yes"}, "level 'Yes'"),
        ({"x": np.nan}, "'x' is blank"),
        ({"g": None}, "'g' is blank"),
        ({"x": "high"}, "must hold numbers"),
        ({"t": 50}, r"bs\(t"),
    ],
)
def test_new_rows_outside_the_model_are_refused(data, change, words):
    design = build_design("y ~ x + g + C(k) + I(ok == 'yes') + bs(t, df=4)", data)
    with pytest.raises(InputError, match=words):
        design.encode(data[:2].assign(**change))


@pytest.mark.parametrize(
    ("left", "new", "added"),
    [
        ("y", [-1.5, 2], []),
        ("k", [0.5, 7], []),
        ("ok", [0, 0], []),
        ("log(y + 1)", [-1.5, 2], []),
        ("I(x - y/1000)", [-1.5, 2], []),
        ("sqrt(y)", [-1.5, 2], ["sqrt(y)"]),
        ("scale(y)", [-1.5, 2], ["scale(y)"]),
        ("I(y > 3)", [1, 0], ["I(y > 3)"]),
        ("k | trials(k + f)", [1, 0], ["trials(k + f)"]),
    ],
)
def test_a_simulated_response_comes_back(data, left, new, added):
    design = build_design(f"{left} ~ x", data, binary=True)
    rows, y = np.arange(40) // 2, np.resize(np.array(new, float), 40)
    table = design.with_response(y, rows)
    again = build_design(design.formula, table, binary=True)
    assert list(table) == [*design.table, *added]
    assert_allclose(again.y, y, rtol=1e-12)
    assert_array_equal(again.x, design.x[rows])
    assert_array_equal(again.trials, None if design.trials is None else design.trials[rows])


@pytest.mark.parametrize(
    ("right", "rows"),
    [
        ("x", limits.MAX_ROWS + 1),
        ("C(id)", 3000),
        ("C(id % 900):C(id % 800)", 3000),
        ("poly(x, 1000000000)", 10),
        ("bs(x, df=1000000000)", 10),
        ("(a + b + c + d + e + f + g + h)**30", 10),
        ("*".join(f"x{k}" for k in range(40)), 10),
        ("x + " * 30_000 + "x", 10),
    ],
    ids=range(8),
)
def test_limits_are_refused_before_allocating(right, rows):
    column = np.arange(rows) if rows < limits.MAX_ROWS else np.broadcast_to(0, rows)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="above the limit"):
            build_design(f"y ~ {right}", {"y": column, "x": column, "id": column})
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


def test_five_hundred_columns_work():
    values = np.random.default_rng(3).normal(size=(1200, 501))
    design = build_design("x0 ~ .", pd.DataFrame(values).add_prefix("x"))
    assert_array_equal(design.x[:, 1:], values[:, 1:])


def test_shipped_data_load_with_their_credit():
    rows = {name: len(datasets.load(name)) for name in datasets.names()}
    assert rows == {
        "challenger": 23,
        "engel": 235,
        "nhefs": 1629,
        "randhie": 20190,
        "stackloss": 21,
    }
    assert "Hernán and Robins" in datasets.describe("nhefs")
    with pytest.raises(InputError, match="Did you mean 'nhefs'"):
        datasets.load("nhef")
