"""From a grid of text cells, as a person laid it out, to its header and the rows that count."""

import re
from functools import reduce
from statistics import multimode

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.data import limits
from bayeslin.data.columns import BLANKS, listed
from bayeslin.data.numerals import typed_columns
from bayeslin.errors import InputError

SAMPLE_ROWS = 200

_MISSING = BLANKS - {""}
_NUMBER = re.compile(r"[-+\u2212]?[.,]?\d([\d.,'\s]*[\d.])?([eE][-+]?\d+)?")
_TOTAL = r"(?i)^((grand|sub)[ -]?)?(totals?|totale|sum|summe|gesamt|mean|average):?$"


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def usual_width(rows: list[list[str]]) -> int:
    return max(multimode(map(len, rows)), default=0)


def find_header(rows: list[list[str]], *, first: bool) -> int:
    """Which of a sheet's top rows holds the column names, below any title or export details.

    It is the `first` one with a cell, or else the fullest in the last run before the numbers.
    """
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not (used := [k for k, count in enumerate(filled) if count]):
        raise InputError("it is empty, or all its rows are skipped.")
    width = usual_width([rows[k] for k in used])
    wide = [k for k in used if len(rows[k]) == width]
    numbers = np.array([[is_number(c) or c in _MISSING for c in rows[k]] for k in wide])
    numeric = 2 * numbers.sum(axis=0) >= len(wide)
    if first or not numeric.any():
        return used[0] if first else max(wide[:10], key=filled.__getitem__)
    start = int((2 * numbers[:, numeric].sum(axis=1) > numeric.sum()).argmax())
    top, named = wide[start], not numbers[start].all()
    most = max((filled[k] for k in wide[:start]), default=0)
    if 2 * most >= filled[top]:
        fullest = {k for k in wide[:start] if filled[k] == most}
        return max(k for k in fullest if k - 1 not in fullest)
    # Names may be numbers too, such as years, unless all are or a shorter header stands above.
    if top - 1 in used and len(rows[top - 1]) < width and (filled[top - 1] > 1 or not named):
        return top - 1
    if not named:
        raise InputError("no row of column names stands above the data. Add one, or set skip.")
    return top


def to_table(
    names: list[str], columns: list[pa.ChunkedArray], sep: str | None, decimal: str, source: str
) -> pd.DataFrame:
    """The cells under the header as typed columns, without empty rows or empty nameless columns.

    A lone column keeps its blanks down to its last value: in a sequence, their places matter.
    """
    limits.check_table_size(len(columns[0]), len(columns))
    columns = [_trimmed(column) for column in columns]
    filled = [pc.not_equal(column, "") for column in columns]
    in_use = reduce(pc.or_, filled)
    used = [k for k, name in enumerate(names) if name.strip() or pc.any(filled[k]).as_py()]
    if len(used) == 1:
        in_use = np.logical_or.accumulate(in_use.to_numpy()[::-1])[::-1]
    columns = [columns[k].filter(in_use) for k in used]
    if not len(columns[0]):
        raise InputError(f"it has column names but no rows of data. {source}")
    _refuse_second_header(columns)
    table = pd.DataFrame(dict(enumerate(typed_columns(columns, sep, decimal))), copy=False)
    _refuse_totals(table)
    table.attrs["source"] = source
    return table.set_axis([names[k].strip() or f"Unnamed: {j}" for j, k in enumerate(used)], axis=1)


def _trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    trimmed = pc.utf8_trim_whitespace(column)
    # The reader leaves the quotes on a cell that has a space between the separator and the quote.
    if pc.any(pc.starts_with(column, ' "')).as_py():
        return pc.replace_substring_regex(trimmed, '^"(.*)"$', r"\1")
    return trimmed


def _refuse_second_header(columns: list[pa.ChunkedArray]) -> None:
    tops = [column[:20].to_pylist() for column in columns]
    numeric = [top[0] for top in tops if len(top) > 2 and all(map(is_number, top[1:]))]
    words = [cell for cell in numeric if cell not in BLANKS and not re.search(r"\d", cell)]
    if len(words) > 1 and not any(map(is_number, numeric)):
        raise InputError(
            f"the header seems to take two rows, the second with {listed(words, 4)}. "
            "Keep one row of column names, without a row of units or group names."
        )


def _refuse_totals(table: pd.DataFrame) -> None:
    """A row of totals would pass for one very large observation."""
    numbers = table.select_dtypes("number").fillna(0).to_numpy(float).T
    last = max((np.flatnonzero(x).max(initial=0) for x in numbers), default=0)
    with np.errstate(all="ignore"):
        sums = (_is_sum(x, np.zeros(len(x), int), 5) for x in numbers)
        votes = sum((hits for hits in sums if hits.sum() == 1), np.zeros(len(table)))
        found = votes > max(1, len(numbers) / 2)
        for _, column in table.select_dtypes(exclude=["number", "bool"]).items():
            named = column.isin([c for c in column.unique() if re.match(_TOTAL, str(c))]).to_numpy()
            # "Total" is also a kind of surgery, so a name needs sums, or to be the last row alone.
            found[last] |= last > 0 and named[last] and (column == column[last]).sum() == 1
            for blocks in (named.cumsum(), named[::-1].cumsum()[::-1]) if named.any() else ():
                if any(2 * (_is_sum(x, blocks, 2) & named).sum() > named.sum() for x in numbers):
                    found |= named
    if found.any():
        raise InputError(f"row {found.argmax() + 1} holds totals, not data. Remove all such rows.")


def _is_sum(x: Floats, blocks: Ints, least: int) -> Mask:
    """Whether each number is the sum of the others in its block, `least` of which are not zero."""
    total, count = np.bincount(blocks, x)[blocks], np.bincount(blocks, x != 0)[blocks]
    return (np.abs(2 * x - total) < 1e-6 * np.abs(x)) & (count > least)
