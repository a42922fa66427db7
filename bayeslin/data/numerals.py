"""A file's text cells as numbers, under either decimal mark.

"1,900" and "1.900" can each be read in two ways. The file's other numbers settle which; where they
do not, the column stays text, and is refused with that reason if a formula uses it.
"""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from bayeslin.data.columns import BLANKS

_BLANKS = pa.array(sorted({*BLANKS, "null", "na", "NAN"}))
_MINUS = "\u2212"
_SPACES = " '\u2019\xa0\u202f\u2009"


def _pattern(decimal: str, thousands: str) -> str:
    digits = rf"(\d+|[1-9]\d{{0,2}}([{thousands}{_SPACES}]\d{{3}})+)"
    return rf"^[-+{_MINUS}]?({digits}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?$"


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def typed_columns(columns: list[pa.ChunkedArray], separator: str | None) -> list[Any]:
    """Each column as numbers or booleans if all its cells are such, and otherwise as text."""
    cells = [pc.if_else(pc.is_in(column, _BLANKS), None, column) for column in columns]
    plain = [_cast(column, pa.float64()) for column in cells]
    marks = [_marks(column, read is not None) for column, read in zip(cells, plain, strict=True)]
    attested = {found for found in marks if len(found) == 1}
    points_usual = separator in (",", None) or (separator != ";" and "," not in attested)
    typed = []
    for text, column, numbers, found in zip(columns, cells, plain, marks, strict=True):
        if len(found) == 2 and _has(column, "[.,]"):
            settled = "".join(attested) if len(attested) == 1 else ""
            found = "." if numbers is not None and points_usual else settled
        elif found == "," and separator == "," and "." in attested:
            found = ""  # Beside decimal points, a quoted "1,2" is more likely a list.
        if not found:
            typed.append(_booleans_or_text(column, text))
            continue
        if numbers is None or found == ",":
            column = _normalised(column, found[0])
            numbers = pc.cast(column, pa.float64())
        whole = None if column.null_count else _cast(column, pa.int64())
        typed.append((numbers if whole is None else whole).to_numpy().copy())
    return typed


def _cast(column: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray | None:
    try:
        pc.cast(column[:100], kind)  # A cast that fails is slow, so let it fail on a few cells.
        return pc.cast(column, kind)
    except pa.ArrowInvalid:
        return None


def _has(column: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(column, pattern)).as_py())


def _marks(column: pa.ChunkedArray, is_plain: bool) -> str:
    """The decimal marks under which every cell is a number."""

    def reads(mark: str) -> bool:
        return all(
            pc.all(pc.match_substring_regex(part, _PATTERNS[mark]), min_count=0).as_py()
            for part in (column[:100], column)
        )

    return ("." if is_plain or reads(".") else "") + ("," if reads(",") else "")


def _normalised(column: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    thousands = "," if mark == "." else "."
    column = pc.replace_substring_regex(column, f"[{thousands}{_SPACES}]", "")
    return pc.replace_substring(pc.replace_substring(column, ",", "."), _MINUS, "-")


def _booleans_or_text(cells: pa.ChunkedArray, text: pa.ChunkedArray) -> Any:
    words = pc.unique(pc.utf8_lower(pc.unique(cells))).drop_null()
    if len(words) <= 2 and set(words.to_pylist()) <= {"true", "false"}:
        return pc.equal(pc.utf8_lower(cells), "true").to_pandas()
    return pc.if_else(pc.equal(text, ""), None, text).to_pandas()
