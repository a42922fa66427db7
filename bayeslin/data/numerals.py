"""A file's text cells as numbers, under either decimal mark.

"1,900" and "1.900" can each be read in two ways. The file's other numbers settle which; where they
do not, the column stays text, and is refused with that reason if a formula uses it.
"""

from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from bayeslin.data.columns import BLANKS

_BLANKS = pa.array(sorted({*BLANKS, "null", "na", "NAN"}))
_MINUS = "\u2212"
_SPACES = " '\u2019\xa0\u202f\u2009"
_THOUSANDS = {".": f"[,{_SPACES}]", ",": f"[.{_SPACES}]"}


def typed_columns(columns: list[pa.ChunkedArray], sep: str | None, decimal: str) -> list[Any]:
    """Each column as numbers or booleans if all its cells are such, and otherwise as text."""
    cells = [pc.if_else(pc.is_in(column, _BLANKS), None, column) for column in columns]
    plain = [None if decimal == "," else _cast(column, pa.float64()) for column in cells]
    marks = [
        "".join(m for m in decimal or ".," if (m == "." and read is not None) or _reads(column, m))
        for column, read in zip(cells, plain, strict=True)
    ]
    attested = {found for found in marks if len(found) == 1}
    points_usual = sep in (",", None) or (sep != ";" and "," not in attested)
    typed = []
    for text, column, numbers, found in zip(columns, cells, plain, marks, strict=True):
        if len(found) == 2 and _has(column, "[.,]"):
            settled = "".join(attested) if len(attested) == 1 else ""
            found = "." if numbers is not None and points_usual else settled
        elif found == "," and sep == "," and "." in attested:
            found = ""  # Beside decimal points, a quoted "1,2" is more likely a list.
        if found and (numbers is None or found == ","):
            for old, new in ((_THOUSANDS[found[0]], ""), (",", "."), (_MINUS, "-")):
                column = pc.replace_substring_regex(column, old, new)
            numbers = pc.cast(column, pa.float64())
        typed.append(_numbers(column, numbers) if found else _booleans_or_text(column, text))
    return typed


def _numbers(cells: pa.ChunkedArray, floats: pa.ChunkedArray) -> Any:
    if not cells.null_count and (whole := _cast(cells, pa.int64())) is not None:
        return whole.to_numpy().copy()
    # Floats would merge the codes 1.1 and 1.10, or long ones. Decimals serve as codes or numbers.
    dotted = pc.unique(cells.filter(pc.match_substring_regex(cells, r"^\d+\.\d?[1-9]0{0,2}$")))
    if _has(cells, r"^\d{16,}$") or len(dotted) > len(pc.unique(pc.cast(dotted, pa.float64()))):
        return cells.to_pandas().map(Decimal, na_action="ignore")
    return floats.to_numpy().copy()


def _cast(column: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray | None:
    try:
        pc.cast(column[:100], kind)  # A cast that fails is slow, so let it fail on a few cells.
        return pc.cast(column, kind)
    except pa.ArrowInvalid:
        return None


def _has(column: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(column, pattern)).as_py())


def _reads(column: pa.ChunkedArray, mark: str) -> bool:
    """Whether every cell is a number with this decimal mark."""
    digits = rf"(\d+|[1-9]\d{{0,2}}({_THOUSANDS[mark]}\d{{3}})+)"
    pattern = rf"^[-+{_MINUS}]?({digits}([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$"
    matches = (pc.match_substring_regex(part, pattern) for part in (column[:100], column))
    return all(pc.all(found, min_count=0).as_py() for found in matches)


def _booleans_or_text(cells: pa.ChunkedArray, text: pa.ChunkedArray) -> Any:
    words = pc.unique(pc.utf8_lower(pc.unique(cells))).drop_null()
    if len(words) <= 2 and set(words.to_pylist()) <= {"true", "false"}:
        return pc.equal(pc.utf8_lower(cells), "true").to_pandas()
    return pc.if_else(pc.equal(text, ""), None, text).to_pandas()
