"""A text file as a table. Arrow splits the cells, as pandas would pad a short row in silence."""

import csv
import io
import re
from functools import partial
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from bs4 import UnicodeDammit
from pandas.io.common import get_handle

from bayeslin.data import limits
from bayeslin.data.sheets import SAMPLE_ROWS, find_header, is_number, to_table, usual_width
from bayeslin.errors import InputError

# In order of preference: a comma also occurs in numbers, and a space in anything.
_SEPARATORS = "\t;|, "
_SAMPLE_CHARACTERS = 2_000_000
_DECODE = partial(UnicodeDammit, user_encodings=["utf-8", "cp1252"])
_ADVICE = "Set skip, sep or encoding, in bl.read or on the command line, if it was misread."


def read_text(
    path: Path, skip: int | None = None, sep: str = "", decimal: str = "", encoding: str = ""
) -> pd.DataFrame:
    with get_handle(path, "rb", compression="infer", is_text=False) as file:
        raw = file.handle.read(limits.MAX_FILE_BYTES + 1) or b"\n"
    limits.check_file_size(len(raw))
    text = raw.decode(encoding).lstrip("\ufeff") if encoding else str(_DECODE(raw).unicode_markup)
    if re.search(r"[\0-\x08]", text[:8]):
        raise InputError("it is not text. Give it the ending of its format, or set encoding.")
    text = "".join(re.split(r"\r\n?|\n", text, maxsplit=skip)[skip:]) if skip else text
    sep = sep or max(_SEPARATORS, key=partial(_agreement, text[:_SAMPLE_CHARACTERS]))
    text = _single_spaced(text, sep)
    rows, ends = _sample(text, sep)
    header = find_header(rows, first=skip is not None)
    names, text = rows[header], text[ends[header] :] + "\n"
    source = f"The header was taken to be {sep.join(names)[:200]!r}, split at {sep!r}. {_ADVICE}"
    if text[0] == '"' and len(rows[header + 1]) == len(names) + 1:
        names = ["", *names]  # R writes quoted row names, and no name for their column.
    limits.check_table_size(0, len(names))
    sep = sep if len(names) > 1 else "\t"
    cells = _cells(text, sep, len(names), lone=sum(map(bool, names)) == 1)
    if '"' in text:
        _refuse_swallowed_rows(cells, sep)
    del raw, text
    return to_table(names, cells, sep, decimal, source)


def _single_spaced(text: str, sep: str) -> str:
    return re.sub(r"(?m)^ +| +(?=\s|\Z)", "", text.replace("\t", " ")) if sep == " " else text


def _sample(text: str, sep: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and where each ends."""
    lines = io.StringIO(text[:_SAMPLE_CHARACTERS], newline="")
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
    found = [(row, lines.tell()) for row in islice(reader, SAMPLE_ROWS)]
    return [row for row, _ in found], [end for _, end in found]


def _agreement(text: str, sep: str) -> tuple[bool, int]:
    """Whether all rows split alike, and how many rows and numbers there are in those that do."""
    rows = [row for row in _sample(_single_spaced(text, sep), sep)[0] if any(row)]
    width = usual_width(rows)
    alike = [row for row in rows if len(row) == width > 1]
    return len(alike) == len(rows), sum(1 + sum(map(is_number, row)) for row in alike)


def _cells(body: str, sep: str, width: int, lone: bool) -> list[pa.ChunkedArray]:
    """Every cell as text. In a `lone` column, an empty line is a blank cell."""
    ragged: list[pyarrow.csv.InvalidRow] = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if not ragged and row.text.strip(f' \t\x1a`"{sep}'):
            ragged.append(row)
        return "skip"

    names = [str(k) for k in range(width)]
    reading = pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**22)
    parsing = pyarrow.csv.ParseOptions(delimiter=sep, newlines_in_values=True)
    parsing.ignore_empty_lines, parsing.invalid_row_handler = not lone, on_ragged
    as_text = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    table = pyarrow.csv.read_csv(pa.py_buffer(body.encode()), reading, parsing, as_text)
    for row in ragged:
        raise InputError(
            f"row {row.number} has {row.actual_columns} cell(s) where the header has {width}: "
            f"{row.text[:80]!r}. Name every column, remove notes below the table, and put quotes "
            f"around any cell that holds a {sep!r}. {_ADVICE}"
        )
    return table.columns


def _refuse_swallowed_rows(cells: list[pa.ChunkedArray], sep: str) -> None:
    """A quote that opens a cell by accident takes the following rows into that cell."""
    for column in cells:
        for cell in column.filter(pc.match_substring_regex(column, r"[\r\n]")).to_pylist():
            first, *rows = (line.split(sep) for line in cell.splitlines())
            if any(len(row) == len(cells) and any(map(is_number, row)) for row in rows):
                raise InputError(f"the quote before {first[0][:40]!r} hides later rows. Close it.")
