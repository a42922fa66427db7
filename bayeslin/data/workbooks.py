"""One sheet of a workbook as a table."""

import re
from pathlib import Path
from zipfile import ZipFile, is_zipfile

import pandas as pd
import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from bayeslin.data import limits
from bayeslin.data.columns import listed, plain
from bayeslin.data.sheets import SAMPLE_ROWS, find_header, to_table
from bayeslin.errors import InputError, unknown


def read_workbook(
    path: Path, sheet: str | int | None = None, skip: int | None = None, decimal: str = ""
) -> pd.DataFrame:
    merges = _lists_merges(path)
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        names = book.sheet_names
        if sheet is not None and sheet not in (*names, *range(len(names))):
            raise unknown("sheet", sheet, names)
        shown = [m.name for m in book.sheets_metadata if m.visible == SheetVisibleEnum.Visible]
        for name in shown if sheet is None else [names[sheet] if isinstance(sheet, int) else sheet]:
            found = book.get_sheet_by_name(name, load_merged_cells=merges)
            if found.height:
                break
    limits.check_sheet_size(found.total_height, found.total_width)
    grid = found.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in found.merged_cell_ranges if merges else ():
        for row in grid[top + 1 : bottom + 1]:
            row[left : left + 1] = grid[top][left : left + 1]
    rows = [[_text(cell, decimal or ".") for cell in row] for row in grid[skip:]]
    header = find_header(rows[:SAMPLE_ROWS], first=skip is not None)
    source = (
        f"The header was taken to be row {(skip or 0) + header + 1} of the sheet {name!r}, among "
        f"{listed(names, 30)}. Set sheet or skip, in bl.read or on the command line, for another."
    )
    columns = [pa.chunked_array([c[1:]], pa.string()) for c in zip(*rows[header:], strict=True)]
    return to_table(rows[header], columns, None, decimal, source)


def _text(cell: object, decimal: str) -> str:
    """str() of a float gives back that float exactly, so cells can take the same path as text."""
    return str(plain(cell)).replace(".", decimal) if isinstance(cell, float) else str(cell)


def _lists_merges(path: Path) -> bool:
    """calamine cannot list the merged cells of an OpenDocument file, so any there are refused."""
    content = b""
    if is_zipfile(path):
        with ZipFile(path) as archive:
            limits.check_file_size(sum(member.file_size for member in archive.infolist()))
            content = archive.read("content.xml") if "content.xml" in archive.namelist() else b""
    if re.search(rb'number-rows-spanned="(?!1")', content):
        raise InputError("it has cells merged across rows. Save it as .xlsx.")
    return not content
