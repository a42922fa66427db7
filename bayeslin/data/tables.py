"""Whatever the user gives as data, as a pandas frame with tidy column names."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from bayeslin.arrays import Floats
from bayeslin.data import limits
from bayeslin.data.columns import Labels, listed, read_column
from bayeslin.data.quoting import quote, tidy
from bayeslin.errors import InputError, unknown


def read_table(source: Any) -> pd.DataFrame:
    """A pandas or Polars frame, a mapping of columns, or a file's path, as a pandas frame.

    Files may be delimited text, Excel, Parquet or Stata. The user's own frame is never changed.
    """
    if isinstance(source, pd.DataFrame):
        table = source
    elif isinstance(source, str | os.PathLike):
        from bayeslin.data.readers import read_file  # Frames need none of the file readers.

        table = read_file(Path(source))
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
    table = frame.to_pandas()
    for name, dtype in frame.schema.items():
        # Unlike an Enum's, these levels come in the order of the rows, which must not matter.
        if dtype == nw.Categorical:
            table[name] = table[name].cat.reorder_categories(sorted(table[name].cat.categories))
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
        raise InputError(f"{unknown('column', name, names)}{hint}")
    column = table[name]
    if isinstance(column, pd.DataFrame):
        raise InputError(f"The table has {column.shape[1]} columns named {name!r}. Rename them.")
    return column


def numeric_column(table: pd.DataFrame, name: str) -> Floats:
    """A copy of the column as float64, with NaN for blanks."""
    series = find_column(table, name)
    if isinstance(series.dtype, pd.CategoricalDtype):
        series = series.astype(object)
    values, blank = read_column(series, name)
    if isinstance(values, Labels):
        raise InputError(
            f"Column {name!r} must hold numbers, not text: {listed(values.levels, 3)}."
        )
    return np.where(blank, np.nan, values.astype(float, copy=False))
