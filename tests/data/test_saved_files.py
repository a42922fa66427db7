"""Files from other programs give R's estimates, and `read`'s options mend what is in doubt."""

import bz2
import datetime
import json
import lzma
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bayeslin as bl
from bayeslin.data import build_design, read

FOLDER = Path(__file__).parent / "files"
CASES = {case["name"]: case for case in json.loads((FOLDER / "cases.json").read_text())}
REFUSED = {
    "totals_not_last": "row 25 holds totals",
    "short_header": r"row 1 has 5 cell\(s\) where the header has 4",
    "footer": "remove notes below the table",
    "cover_sheet": "sheet 'About', among 'About', 'Data'. Set sheet",
}


def model_of(name, **options):
    case = CASES[name]
    data = read(FOLDER / case["file"], **options)
    keywords = {"family": case["family"], "target": case["target"], **case["keywords"]}
    return bl.Model(case["formula"], data, **keywords)


@pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")
@pytest.mark.parametrize("name", [*sorted(CASES.keys() - {*REFUSED, "bs_outside"}), "cover_sheet"])
def test_the_right_value(name):
    model = model_of(name, sheet="Data" if name == "cover_sheet" else None)
    expect = CASES[name]["expect"]
    found = model.mle().summary().loc[model.targets[0]]
    assert_allclose(found[["estimate", "se"]], [expect["mle"], expect["se"]], 2e-5)
    assert model.n_obs == expect["rows_used"]


@pytest.mark.parametrize("name", REFUSED)
def test_the_right_message(name):
    with pytest.raises(bl.InputError, match=REFUSED[name]):
        model_of(name)


@pytest.mark.parametrize(
    ("file", "column"), [("dotted_codes.csv", "class"), ("long_ids.csv", "user")]
)
def test_codes_that_are_equal_as_floats_stay_apart(file, column):
    design = build_design(f"y ~ (1 | {column})", FOLDER / file, cluster=column)
    written = pd.read_csv(FOLDER / file, dtype=str)[column]
    assert_array_equal(design.clusters, pd.factorize(written, sort=True)[0])
    assert_array_equal(design.encode(FOLDER / file).groups[0].codes, design.clusters)


def test_a_new_number_is_not_matched_to_one_of_two_codes():
    design = build_design("y ~ (1 | class)", FOLDER / "dotted_codes.csv")
    with pytest.raises(bl.InputError, match="as text"):
        design.encode({"class": [1.10]})
    (group,) = design.encode({"class": ["1.10"]}).groups
    assert group.levels[group.codes[0]] == "1.10"


def test_a_spline_states_its_range():
    with pytest.raises(bl.InputError, match=r"fitted from [\d.]+ to [\d.]+, .* 9\.2"):
        model_of("bs_outside").fit("fast", seed=1).predict({"arm": ["trt"], "dose": [9.2]})


def saved(tmp_path, content, name="a.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / name


def test_a_measurement_may_be_spelt_in_two_ways(tmp_path):
    path = saved(tmp_path, "y,x\n1,1.5\n2,1.50\n4,\n3,2\n")
    assert_array_equal(build_design("y ~ x", path).x[:, 1], [1.5, 1.5, 2])


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("x;y\n1.200;1\n2.300;2\n", {"decimal": ","}),
        ('x,y\n"1,200",1\n"2,300",2\n', {"decimal": "."}),
        ("x:y\n1200:1\n2300:2\n", {"sep": ":"}),
        ("a,b\r\n3,4\r\n\r\nx,y\r\n1200,1\r\n2300,2\r\n", {"skip": 2}),
        ("x,y\n1200,1\n2300,2\n".encode("utf-16-be"), {"encoding": "utf-16-be"}),
        ("x\t y\n1200 \t1 \n  2300\t2", {"sep": " "}),
        ('"x","y"\n"a",1200,1\n"b",2300,2\n', {}),
    ],
)
def test_options_settle_what_is_in_doubt(tmp_path, content, options):
    table = read(saved(tmp_path, content), **options)
    assert table[["x", "y"]].to_numpy().tolist() == [[1200, 1], [2300, 2]]


def test_an_encoding_is_used_or_refused(tmp_path):
    path = saved(tmp_path, "доза,y\n1,2\n".encode("cp1251"))
    assert list(read(path, encoding="cp1251")) == ["доза", "y"]
    with pytest.raises(bl.InputError, match="encoding"):
        read(path, encoding="utf-8")
    with pytest.raises(bl.InputError, match=r"header was taken to be .*,y'.*encoding"):
        build_design("y ~ доза", path)


@pytest.mark.parametrize(
    "options",
    [{"sheet": 0}, {"skip": -1}, {"skip": 9}, {"sep": ";;"}, {"decimal": ";"}, {"encoding": "x"}],
)
def test_a_bad_option_is_named(tmp_path, options):
    with pytest.raises(bl.InputError, match=next(iter(options))):
        read(saved(tmp_path, "x,y\n1,2\n"), **options)


def test_compressed_files(tmp_path):
    text = b"x;y\n1,5;2\n"
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", text)
    saved(tmp_path, bz2.compress(text), "a.csv.bz2")
    saved(tmp_path, lzma.compress(text), "a.csv.xz")
    assert [read(path)["x"][0] for path in tmp_path.iterdir()] == [1.5] * 3


ROWS = ["a,3,10", "b,5,20", "c,9,41", "d,2,7", "e,4,15", "f,8,2"]


@pytest.mark.parametrize(
    "rows",
    [
        ["Total,31,95", *ROWS],
        [*ROWS[:3], "Subtotal,17,71", *ROWS[3:], "Subtotal,14,24"],
        [*ROWS[:3], "All,31,95", *ROWS[3:]],
        [*ROWS, "Mean,5.2,15.8", "Source: a survey,,"],
    ],
)
def test_totals_are_refused_wherever_they_stand(tmp_path, rows):
    with pytest.raises(bl.InputError, match="holds totals"):
        read(saved(tmp_path, "\n".join(["g,x,y", *rows])))


def test_total_may_be_a_level(tmp_path):
    rng = np.random.default_rng(0)
    for _ in range(30):
        hip = ["Total", *rng.choice(["Total", "Partial"], 29)]
        table = pd.DataFrame({"hip": hip, "k": rng.poisson(2, 30), "y": rng.integers(0, 2, 30)})
        assert len(read(saved(tmp_path, table.to_csv(index=False)))) == 30


def test_columns_coded_minus_one_and_one_hold_no_totals(tmp_path):
    assert len(read(saved(tmp_path, "a,b\n" + "1,-1\n-1,1\n" * 4 + "1,1\n" * 2))) == 10


def test_sheets_are_chosen_among_the_visible_and_times_are_no_factor(tmp_path):
    book = openpyxl.Workbook()
    old, new = book.active, book.create_sheet("new")
    for row in (["x", "y"], [0, 0]):
        old.append(row)
    old.sheet_state, book.active = "hidden", 1
    new.append(["A title"])
    new.merge_cells("A1:D1")
    new.append(["x", "y", "at", "took"])
    for k in range(6):
        new.append([1.125 + k, k, datetime.time(8 + k % 2), datetime.timedelta(hours=k % 2 * 30)])
    book.save(path := tmp_path / "a.xlsx")
    assert read(path)["x"][0] == read(path, sheet=1, skip=1, decimal=",")["x"][0] == 1.125
    assert len(read(path, sheet="Sheet")) == 1
    with pytest.raises(bl.InputError, match="Did you mean 'new'"):
        read(path, sheet="now")
    for column in ("at", "took"):
        with pytest.raises(bl.InputError, match="dates or times"):
            build_design(f"y ~ {column}", path)


def test_levels_have_one_order_however_they_arrive(tmp_path):
    g, y = ["mid", "low", "high"] * 2, np.arange(6.0)
    for dtype, levels in [
        (pl.Categorical, ("high", "low", "mid")),
        (pl.Enum(["low", "mid", "high"]), ("low", "mid", "high")),
    ]:
        frame = pl.DataFrame({"y": y, "g": pl.Series(g, dtype=dtype)})
        frame.write_parquet(tmp_path / "a.parquet")
        for data in (frame, tmp_path / "a.parquet"):
            assert build_design("y ~ g", data).levels["g"] == levels
    table = pa.table({"y": y, "g": pa.array(pd.Categorical(g, levels, ordered=True))})
    for data in (table, table.to_pandas(types_mapper=pd.ArrowDtype)):
        assert build_design("y ~ g", data).levels["g"] == levels


def test_sparse_and_very_wide_integer_columns():
    y, x = [1.0, 3, 2, 5], [0, 0, 1, 2]
    sparse = pd.DataFrame({"y": y, "x": x}).astype(pd.SparseDtype(float, 0))
    wide = pl.DataFrame({"y": y, "x": pl.Series(x, dtype=pl.Int128)})
    for data in (sparse, wide):
        assert_array_equal(build_design("y ~ x", data).x[:, 1], x)


def test_too_many_successes_name_both_columns():
    with pytest.raises(bl.InputError, match=r"row 2: k is 5, and trials\(n\) is 4"):
        build_design("k | trials(n) ~ 1", {"k": [1, 5], "n": [4, 4]}, binary=True)


@pytest.fixture(params=["dta", "sav"])
def survey(request, tmp_path):
    k = np.arange(30)
    table = pd.DataFrame({"y": np.sin(k), "job": k % 2, "ok": k % 2 + 1, "trust": k % 5 + 1})
    table = table.assign(age=np.where(k, 20 + k, 99), kind=k % 3)
    labels = {
        "job": {0: "Employed", 1: "Unemployed"},
        "ok": {1: "Yes", 2: "No"},
        "trust": {1: "low", 5: "high"},
        "age": {99: "refused"},
        "kind": {0: "z", 1: "other", 2: "other"},
    }
    path = tmp_path / f"a.{request.param}"
    getattr(pyreadstat, f"write_{request.param}")(table, path, variable_value_labels=labels)
    return table, read(path)


def test_codes_give_the_event_and_the_order(survey):
    codes, table = survey
    design = build_design("job ~ C(trust) + kind", table, binary=True)
    assert_array_equal(design.y, codes.job)
    assert design.event == "Unemployed"
    assert design.levels == {
        "C(trust)": ("low", "2", "3", "4", "high"),
        "kind": ("z", "other (1)", "other (2)"),
    }
    for again in (design.encode(table), build_design(design.formula, design.table, binary=True)):
        assert_array_equal(again.x, design.x)
    assert build_design("ok ~ y", table, binary=True).event == "Yes"
    assert_array_equal(build_design("y | event(job) ~ 1", table).censoring.seen, codes.job)
    assert build_design("trust ~ y", table, ordered=True).categories == design.levels["C(trust)"]


def test_codes_are_numbers_where_numbers_are_needed(survey):
    codes, table = survey
    design = build_design("job ~ I(kind) + I(age) + I(trust == 'high')", table)
    assert_array_equal(design.x.T[1:], [codes.kind, codes.age, codes.trust == 5])
    assert_array_equal(design.encode(table).x, design.x)
    with pytest.warns(bl.BayeslinWarning, match=r"1 \(low\), 5 \(high\)"):
        assert_array_equal(build_design("y ~ trust", table).x[:, 1], codes.trust)
    with pytest.raises(bl.InputError, match=r"99 \(refused\).*I\(age\)"):
        build_design("y ~ log(age)", table)
    assert len(build_design("y ~ age", table[table.age < 99]).y) == 29


def test_a_sas_transport_file(tmp_path):
    pyreadstat.write_xport(pd.DataFrame({"x": [1.5, np.nan]}), tmp_path / "a.xpt")
    assert_array_equal(read(tmp_path / "a.xpt")["x"], [1.5, np.nan])
