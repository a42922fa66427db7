"""A file as people save it gives the clean file's table, or a message that names the cause."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from bayeslin import InputError, datasets
from bayeslin.data import build_design, limits
from bayeslin.data.tables import numeric_column, read_table

CLEAN = pd.DataFrame(
    {
        "Größe": [0.1 + 0.2, 1234.5, -3.25, 4.0, 1e-9, np.nan],
        "n": [1, 20, 3000, 4, 5, 6],
        "pain": ["None", "légère", "a, b; c", "None", "légère", "None"],
    }
)
CSV = CLEAN.to_csv(index=False)


def read(tmp_path, content):
    path = tmp_path / "data.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path)


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        CSV.encode("utf-8-sig"),
        CSV.encode("utf-16"),
        CSV.replace("\n", "\r\n").encode("cp1252"),
        CSV.replace("\n", "\r"),
        CSV.replace("\n", "\n\n  \n") + ",,\n,\n",
        CSV.replace("\n", ",\n"),
        CSV.replace("1234.5", '"1,234.5"').replace(",3000", ',"3,000"'),
        CSV.replace("-3", "\u22123").replace(",None", " , None "),
        "Survey of 2024\n\n" + CSV,
        "Survey, wave 2,\n,,\n" + CSV,
        "Exported,today\nRows,6\n" + CSV,
        "Body,,\n" + CSV,
        "sep=;\n" + CLEAN.to_csv(index=False, sep=";"),
        CLEAN.to_csv(index=False, sep=";", decimal=",").replace(";3000", ";3.000"),
        CLEAN.to_csv(index=False, sep="\t", decimal=",").replace("1234", "1\xa0234"),
        CLEAN.to_csv(index=False, sep="|", na_rep="NA"),
        CLEAN.to_csv(index=False, sep=" ", na_rep="."),
        CLEAN.to_csv(index=False, quoting=1),
    ],
    ids=range(19),
)
def test_text_files_give_the_clean_table(tmp_path, content):
    pd.testing.assert_frame_equal(read(tmp_path, content), CLEAN, check_exact=True)


@pytest.mark.parametrize(
    ("suffix", "write"),
    [
        (".XLSX", lambda t, p: t.to_excel(p, index=False, startrow=2, startcol=1)),
        (".parquet", lambda t, p: t.to_parquet(p)),
        (".dta", lambda t, p: t.to_stata(p, write_index=False, version=118)),
    ],
)
def test_other_formats_give_the_clean_table(tmp_path, suffix, write):
    table = CLEAN.round(12)
    with (tmp_path / f"data{suffix}").open("wb") as file:
        write(table, file)
    found = read_table(tmp_path / f"data{suffix}")
    pd.testing.assert_frame_equal(found, table, check_dtype=False, check_exact=True)


@pytest.mark.parametrize("name", ["engel", "nhefs", "stackloss"])
def test_shipped_tables_survive_a_european_spreadsheet(tmp_path, name):
    table = datasets.load(name)
    text = "Export;\r\n\r\n" + table.to_csv(index=False, sep=";", decimal=",")
    pd.testing.assert_frame_equal(read(tmp_path, text), table, check_exact=True)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("y\n1,5\n2,25\n", [1.5, 2.25]),
        ("y\n1.125\n2.250\n", [1.125, 2.25]),
        ("x   y\n 1  2 \n10  3\n", [2, 3]),
        ("y value\n1\n2\n", [1, 2]),
        (",y\n0,1.5\n1,2.5\n", [1.5, 2.5]),
        ("a, kg;y\n1;1,5\n2;2,5\n", [1.5, 2.5]),
        ("id,2019,2020\na,1,2\nb,3,4\n", [2, 4]),
        ("x,y\n1,TRUE\n2,\n3,false\n", [1, np.nan, 0]),
        ("x,y\nNA,NA\n1,2\n3,4\n", [np.nan, 2, 4]),
    ],
)
def test_small_and_narrow_files(tmp_path, content, expected):
    table = read(tmp_path, content)
    assert_array_equal(numeric_column(table, table.columns[-1]), expected)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "empty"),
        ("x,y\n", "no rows"),
        ("1,2\n3,4\n5,7\n", "column names"),
        ("x,y\n1,2\n3,4\n5\n6,7\n", "row 3 has 1 cell"),
        ("x,y\n1,2\n3,4\n5,6,7\n", "row 3 has 3 cell"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "row 1 has 4 cell"),
        ("x,y\nkg,cm\n1,2\n3,4\n5,6\n", "two rows"),
        ("g,x,y\na,1,2\nb,3,4\nTotal,4,6\n", "totals"),
        ("x,y\n" + "1,2\n2,1\n" * 3 + "9,9\n", "totals"),
        ("x,y,x\n1,2,3\n4,5,6\n", "2 columns named 'x'"),
        ("x;y\n1.200;1\n2.300;2\n3.100;4\n", "'x' holds numbers as text"),
        ('x,y\n"1,200",1\n"2,300",2\n"3,100",4\n', "'x' holds numbers as text"),
        ("x,y\n1,1\n2,#DIV/0!\n3,4\n", "#DIV/0!"),
        ('x,y,note\n1,1,a\n2,3,b\n3,4,"c\n4,4,d\n5,7,e\n', "quote"),
        (bytes(range(256)) * 4, "not text"),
    ],
    ids=range(15),
)
def test_the_message_names_the_cause(tmp_path, content, words):
    with pytest.raises(InputError, match=words):
        build_design("y ~ x", read(tmp_path, content))


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.dta"])
def test_missing_and_damaged_files_are_named(tmp_path, name):
    with pytest.raises(InputError, match="no such file"):
        read_table(tmp_path / name)
    (tmp_path / name).write_text(CSV)
    with pytest.raises(InputError, match=name):
        read_table(tmp_path / name)


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_TABLE_COLUMNS", "MAX_FILE_BYTES"])
def test_files_past_a_limit_are_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(InputError, match="above the limit of 2"):
        read(tmp_path, CSV)


@pytest.mark.parametrize(
    "content",
    ["y\n1\n\n3\n\n\n", "y\r\n1\r\n\r\n3\r\n", 'y\n1\n""\n3', "y\n1\n \n3\n", "y,\n1,\n\n3,\n,\n"],
)
def test_a_lone_column_keeps_the_places_of_its_blanks(tmp_path, content):
    assert_array_equal(numeric_column(read(tmp_path, content), "y"), [1, np.nan, 3])


def test_a_lone_column_of_a_sheet_keeps_the_places_of_its_blanks(tmp_path):
    pd.DataFrame({"y": [np.nan, 1, np.nan, 3, np.nan]}).to_excel(tmp_path / "a.xlsx", index=False)
    found = numeric_column(read_table(tmp_path / "a.xlsx"), "y")
    assert_array_equal(found, [np.nan, 1, np.nan, 3])


def test_a_sheet_is_measured_before_it_is_loaded(tmp_path):
    path = tmp_path / "a.xlsx"
    with pd.ExcelWriter(path, engine="openpyxl") as writer:
        CLEAN.to_excel(writer, sheet_name="data", index=False)
        book = writer.book
        book["data"]["ZZ900000"].number_format = "0.00"
        book.create_sheet("notes")["ZZ900000"] = "unused"
    assert read_table(path).shape == CLEAN.shape
    book["data"]["ZZ900000"] = "stray"
    book.save(path)
    with pytest.raises(InputError, match=r"631800000 cells.*stray value"):
        read_table(path)
