"""From a grid of text cells, as a person laid it out, to its header and the rows that count."""

import re
from collections import Counter
from functools import reduce

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayeslin.data.columns import BLANKS, listed
from bayeslin.data.numerals import typed_columns
from bayeslin.errors import InputError

SAMPLE_ROWS = 200

_NUMBER = re.compile(r"[-+\u2212]?[.,]?\d[\d.,'\s]*([eE][-+]?\d+)?")
_TOTAL = re.compile(r"((grand|sub) ?)?(totals?|totale|sum|summe|gesamt|mean|average):?", re.I)


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def find_header(rows: list[list[str]]) -> int | None:
    """Which of a sheet's first rows holds the column names, below any title or export details.

    It is the fullest row in the last run of rows before the numbers start.
    """
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    widths = Counter(len(row) for row, count in zip(rows, filled, strict=True) if count)
    if not widths:
        return None
    width = max(widths, key=lambda width: (widths[width], width))
    wide = [k for k, row in enumerate(rows) if len(row) == width and filled[k]]
    numbers = np.array([[is_number(cell) for cell in rows[k]] for k in wide])
    numeric = 2 * numbers.sum(axis=0) >= len(wide)
    is_data = 2 * numbers[:, numeric].sum(axis=1) > numeric.sum()
    start = int(is_data.argmax())
    above = [k for k in wide[:start] if 2 * filled[k] >= filled[wide[start]]]
    if not numeric.any():
        return max(wide[:10], key=filled.__getitem__)
    if not above:
        # Names may be numbers too, such as years, but not all of them.
        return wide[start] if numbers[start].sum() < filled[wide[start]] else None
    wordy = [k for k in above if not {cell.strip() for cell in rows[k]} <= BLANKS] or above
    most = max(filled[k] for k in wordy)
    fullest = [k for k in wordy if filled[k] == most]
    header = fullest.pop()
    while fullest and fullest[-1] == header - 1:
        header = fullest.pop()
    return header


def to_table(
    names: list[str], columns: list[pa.ChunkedArray], *, separator: str | None
) -> pd.DataFrame:
    """The cells under the header as typed columns, without empty rows or empty nameless columns.

    A lone column keeps its blanks down to its last value: in a sequence, their places matter.
    """
    columns = [_trimmed(column) for column in columns]
    filled = [pc.not_equal(column, "") for column in columns]
    in_use = reduce(pc.or_, filled)
    used = [k for k, name in enumerate(names) if name.strip() or pc.any(filled[k]).as_py()]
    names = [names[k].strip() or f"column {k + 1}" for k in used]
    if len(used) == 1:
        in_use = np.logical_or.accumulate(in_use.to_numpy()[::-1])[::-1]
    columns = [columns[k].filter(in_use) for k in used]
    if not len(columns[0]):
        raise InputError("it has column names but no rows of data.")
    _refuse_second_header(columns)
    table = pd.DataFrame(dict(enumerate(typed_columns(columns, separator))), copy=False)
    _refuse_totals(table)
    return table.set_axis(names, axis=1)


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
    """A last row of totals would pass for one very large observation."""
    sums, named = [], False
    for _, column in table.items():
        last, rest = column.iloc[-1], column.iloc[:-1]
        if isinstance(last, str):
            named |= bool(_TOTAL.fullmatch(last)) and not (rest == last).any()
        elif column.dtype.kind in "if" and not np.isnan(last):
            with np.errstate(all="ignore"):
                total, several = rest.sum(), (rest.abs() > 0).sum() >= 5
            sums.append(several and last != 0 and np.isclose(last, total, rtol=1e-6, atol=0))
    if len(table) > 1 and (named or sum(sums) > max(1, len(sums) / 2)):
        raise InputError(
            f"its last row (row {len(table)}) holds totals, not data. Remove that row."
        )
