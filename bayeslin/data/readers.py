"""Each file format through its reader."""

import csv
import io
import re
import zipfile
from collections import Counter
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from bs4 import UnicodeDammit

from bayeslin.data import limits
from bayeslin.data.sheets import SAMPLE_ROWS, find_header, is_number, to_table
from bayeslin.data.workbooks import check_extent
from bayeslin.errors import InputError

# In order of preference: a comma also occurs in numbers, and a space in anything.
_SEPARATORS = "\t;|,"
_SAMPLE_CHARACTERS = 2_000_000
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_file(path: Path) -> pd.DataFrame:
    suffix = path.suffix.lower()
    try:
        path = path.expanduser()
        if not path.exists():
            raise InputError("there is no such file. Check the path.")
        _check_bytes(path.stat().st_size)
        if suffix in (".parquet", ".pq"):
            return _read_parquet(path)
        if suffix == ".dta":
            with pd.read_stata(path, iterator=True) as reader:
                return reader.read(limits.MAX_ROWS + 1)
        return _read_workbook(path) if suffix in _WORKBOOKS else _read_text(path)
    # A damaged file makes each reader fail in its own way, with no common class of error.
    except Exception as error:
        hint = (
            "" if isinstance(error, InputError | OSError) else " Save it again, as CSV if need be."
        )
        raise InputError(f"Cannot read {path}: {str(error).rstrip('.')}.{hint}") from error


def _check_bytes(size: int) -> None:
    limits.within(limits.MAX_FILE_BYTES, size, "it holds {} bytes", "Keep the columns you need.")


def _read_parquet(path: Path) -> pd.DataFrame:
    with pyarrow.parquet.ParquetFile(path) as file:
        rows, columns = file.metadata.num_rows, file.metadata.num_columns
        limits.check_table_size(rows, columns)
        limits.within(limits.MAX_CELLS, rows * columns, "it has {} cells", "Keep fewer columns.")
        return file.read().to_pandas()


def _read_workbook(path: Path) -> pd.DataFrame:
    """The first sheet that is not empty."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            _check_bytes(sum(member.file_size for member in archive.infolist()))
    with pd.ExcelFile(path, engine="calamine") as book:
        for name in book.sheet_names:
            check_extent(path, name)
            sheet = pd.read_excel(book, name, header=None, dtype=object, na_filter=False)
            if sheet.size:
                break
        else:
            raise InputError("it is empty.")
    limits.check_sheet_size(*sheet.shape)
    # str() of a float gives back that float exactly, so cells can take the same path as text.
    cells = [[str(cell) for cell in sheet[column]] for column in sheet]
    sample = [list(row) for row in islice(zip(*cells, strict=True), SAMPLE_ROWS)]
    header = find_header(sample)
    if header is None:
        raise _no_header()
    columns = [pa.chunked_array([column[header + 1 :]], pa.string()) for column in cells]
    return to_table(sample[header], columns, separator=None)


def _read_text(path: Path) -> pd.DataFrame:
    with path.open("rb") as file:
        raw = file.read(path.stat().st_size if path.is_file() else limits.MAX_FILE_BYTES)
    text = UnicodeDammit(raw, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    if re.search(r"[\0-\x08]", text[:8]):
        raise InputError("it is not text. Give it the ending of its format, or save it as CSV.")
    if not text.strip():
        raise InputError("it is empty.")
    separator, names, start = _layout(text[:_SAMPLE_CHARACTERS])
    limits.check_table_size(0, len(names))
    text = text[start:] + "\n"
    if separator == " ":
        text = re.sub(r"(?m)^ +| +(?=\s)", "", text)  # Columns aligned by runs of spaces.
    body, quoted = pa.py_buffer(text.encode()), '"' in text
    del raw, text
    cells = _cells(body, separator, len(names), sum(map(bool, names)) == 1)
    if quoted:
        _refuse_swallowed_rows(cells, separator)
    return to_table(names, cells, separator=separator)


def _layout(sample: str) -> tuple[str, list[str], int]:
    """The separator under which most rows agree with a header, that header, and where it ends."""
    found = []
    for separator in _SEPARATORS + " ":
        lines = io.StringIO(sample, newline="")
        rows, ends = [], []
        for row in islice(
            csv.reader(lines, delimiter=separator, skipinitialspace=True), SAMPLE_ROWS
        ):
            rows.append(row[:-1] if separator == " " and row[-1:] == [""] else row)
            ends.append(lines.tell())
        header = find_header(rows)
        if header is not None:
            width = len(rows[header])
            agree = Counter(len(row) == width for row in rows[header:] if any(row))
            # Spaces separate only if they do so from the first line on, as in no ordinary text.
            if separator != " " or not (header or agree[False]):
                score = (width > 1 and separator != " ", width > 1, agree[True] - agree[False])
                found.append((score, (separator, rows[header], ends[header])))
    if not found:
        raise _no_header()
    separator, names, start = max(found, key=lambda candidate: candidate[0])[1]
    if len(names) == 1 and separator != "," and "," in names[0]:
        # No row agrees with the header, as with unquoted decimal commas; `_cells` will say so.
        return ",", names[0].split(","), start
    return separator, names, start


def _cells(body: pa.Buffer, separator: str, width: int, lone: bool) -> list[pa.ChunkedArray]:
    """Every cell as text. A row of another width is refused, as its cells may have shifted.

    In a `lone` column, an empty line is a blank cell.
    """
    ragged = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if re.fullmatch(rf"[\s\x1a`\"{separator}]*", row.text):
            return "skip"
        ragged.append(row)
        return "error"

    names = [str(k) for k in range(width)]
    batches, rows = [], 0
    try:
        reader = pyarrow.csv.open_csv(
            body,
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**22),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=not lone,
                invalid_row_handler=on_ragged,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
        for batch in reader:
            rows += len(batch)
            limits.check_table_size(rows, width)
            batches.append(batch)
    except pa.ArrowInvalid as error:
        if not ragged:
            raise
        row = ragged[0]
        raise InputError(
            f"row {row.number} has {row.actual_columns} cell(s) where the header has {width}: "
            f"{row.text[:80]!r}. Remove notes below the table, and put quotes around any cell "
            f"that holds a {separator!r}."
        ) from error
    return pa.Table.from_batches(batches, reader.schema).columns


def _refuse_swallowed_rows(cells: list[pa.ChunkedArray], separator: str) -> None:
    """A quote that opens a cell by accident takes the following rows into that cell."""
    for column in cells:
        for cell in column.filter(pc.match_substring_regex(column, r"[\r\n]")).to_pylist():
            first, *lines = cell.splitlines()
            for row in (line.split(separator) for line in lines):
                if len(row) == len(cells) and any(map(is_number, row)):
                    raise InputError(
                        f"the quote before {first[:40]!r} is not closed on its line, and hides the "
                        "rows after it. Close or remove that quote."
                    )


def _no_header() -> InputError:
    return InputError("no row of column names stands above the data. Add one.")
