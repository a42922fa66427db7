"""Whatever the user gives as data, as a pandas frame with tidy column names."""

import codecs
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from bayeslin.arguments import one_of, whole
from bayeslin.arrays import Floats
from bayeslin.data import limits
from bayeslin.data.coded import as_codes, value_labels
from bayeslin.data.columns import Labels, listed, read_column, with_sorted_levels
from bayeslin.data.quoting import quote, tidy
from bayeslin.errors import InputError, unknown


def read(
    path: str | os.PathLike[str],
    *,
    sheet: str | int | None = None,
    skip: int | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """A file's table, as a `Model` would see it. An option left out is settled from the file.

    Args:
        path: Delimited text, which may be compressed; a workbook; Parquet; Stata, SPSS or SAS.
        sheet: A workbook's sheet, by name or by position from 0. Default: the first visible one
            that is not empty.
        skip: How many rows stand above the header.
        sep: The character between cells. A space stands for any run of spaces and tabs.
        decimal: The decimal mark, "." or ",". The other then separates thousands.
        encoding: A text file's encoding, such as "cp1251" or "shift_jis".
    """
    from bayeslin.data.readers import read_file  # Frames need none of the file readers.

    if not isinstance(path, str | os.PathLike):
        raise InputError(f"read takes a file's path; got {type(path).__name__}.")
    if sep is not None and not (
        isinstance(sep, str) and len(sep) == 1 and sep.isascii() and sep not in '"\r\n\0'
    ):
        raise InputError(f"sep must be one character, such as ';', a tab or a space; got {sep!r}.")
    try:
        codecs.lookup("utf-8" if encoding is None else encoding)
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"Unknown encoding {encoding!r}. Use a name such as 'cp1251'.") from error
    options = {
        "sheet": sheet
        if sheet is None or isinstance(sheet, str)
        else whole("sheet", sheet, least=0),
        "skip": None if skip is None else whole("skip", skip, least=0, most=limits.MAX_ROWS),
        "sep": sep,
        "decimal": None if decimal is None else one_of("decimal mark", decimal, (".", ",")),
        "encoding": encoding,
    }
    return read_table(read_file(Path(path), {k: v for k, v in options.items() if v is not None}))


def read_table(source: Any) -> pd.DataFrame:
    """A pandas or Polars frame, a mapping of columns, or a file's path, as a pandas frame.

    The user's own frame is never changed.
    """
    if isinstance(source, pd.DataFrame):
        table = source
    elif isinstance(source, str | os.PathLike):
        return read(source)
    elif isinstance(source, Mapping):
        table = _from_mapping(source)
    else:
        table = _from_other_frame(source)
    limits.check_table_size(*table.shape)
    if not len(table):
        raise InputError("The table has no rows of data.")
    if table.columns.nlevels > 1:
        raise InputError("The table has several rows of column names. Give each column one name.")
    given = table.columns.tolist()
    names = [tidy(str(name)) for name in given]
    return table.copy(deep=False) if names == given else table.set_axis(names, axis=1)


def _from_mapping(columns: Mapping[Any, Any]) -> pd.DataFrame:
    try:
        lengths = [len(column) for column in columns.values() if pd.api.types.is_list_like(column)]
        limits.check_table_size(max(lengths, default=1), len(columns))
        return pd.DataFrame(dict(columns), index=None if lengths else [0], copy=False)
    except InputError:
        raise
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(f"The mapping is not a table of equally long columns: {error}.") from error


def _from_other_frame(source: Any) -> pd.DataFrame:
    frame = nw.from_native(source, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.head(limits.MAX_ROWS + 1).collect()
    if not isinstance(frame, nw.DataFrame):
        raise InputError(
            "data must be a pandas or Polars frame, a mapping of columns, or a file's path; "
            f"got {type(source).__name__}."
        )
    limits.check_table_size(*frame.shape)
    # pandas has no such integers.
    wide = nw.selectors.by_dtype(nw.Int128, nw.UInt128)
    table = frame.with_columns(wide.cast(nw.Float64)).to_pandas()
    for name, dtype in frame.schema.items():
        if dtype == nw.Categorical and not table[name].cat.ordered:
            table[name] = with_sorted_levels(table[name])
    return table


def find_column(table: pd.DataFrame, name: str) -> pd.Series:
    """The one column called `name`."""
    if name not in table.columns:
        names = [str(column) for column in table.columns]
        for other in names:
            if other.casefold() == name.casefold():
                raise InputError(f"Unknown column {name!r}. Case matters: the table has {other!r}.")
        odd = [other for other in names if name in other and quote(other) != other]
        hint = f" In a formula, write {quote(odd[0])} with its backticks." if odd else ""
        source = table.attrs.get("source", "")
        raise InputError(f"{unknown('column', name, names)}{hint} {source}".strip())
    column = table[name]
    if isinstance(column, pd.DataFrame):
        raise InputError(f"The table has {column.shape[1]} columns named {name!r}. Rename them.")
    return column


def numeric_column(table: pd.DataFrame, name: str) -> Floats:
    """A copy of the column as float64, with NaN for blanks."""
    series = find_column(table, name)
    if value_labels(table, name):
        series = as_codes(table, name)
    if isinstance(series.dtype, pd.CategoricalDtype):
        series = series.astype(object)
    values, blank = read_column(series, name)
    if isinstance(values, Labels):
        raise InputError(
            f"Column {name!r} must hold numbers, not text: {listed(values.levels, 3)}."
        )
    return np.where(blank, np.nan, values.astype(float, copy=False))
