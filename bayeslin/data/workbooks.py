"""How far a sheet reaches, found without loading it.

The reader allocates the whole rectangle up to the last value, so one stray cell in a far corner
of a tiny file would exhaust the memory.
"""

import re
from pathlib import Path
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile, is_zipfile

from bayeslin.data import limits

# A cell that only carries a format closes itself, and the reader skips it.
_FILLED = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>(?!</)')
_CHUNK = 2**22


def check_extent(path: Path, sheet: str) -> None:
    """Refuse a sheet of an `.xlsx` or `.xlsm` file whose values span too many cells."""
    if not is_zipfile(path):
        return
    with ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return
        rows, columns, rest = 0, 0, b""
        with archive.open(_member(archive, sheet)) as stream:
            while chunk := stream.read(_CHUNK):
                if cells := _FILLED.findall(rest + chunk):
                    letters, numbers = map(set, zip(*cells, strict=True))
                    rows = max(rows, *map(int, numbers))
                    columns = max(columns, *map(_column_number, letters))
                    limits.check_sheet_size(rows, columns)
                rest = chunk[-200:]


def _member(archive: ZipFile, sheet: str) -> str:
    sheets = fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    entry = next(each.attrib for each in sheets if each.get("name") == sheet)
    key = next(value for name, value in entry.items() if name.endswith("}id"))
    links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(link.attrib["Target"] for link in links if link.get("Id") == key)
    return "xl/" + target.removeprefix("/").removeprefix("xl/")


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
