"""Each file format through its library."""

from collections.abc import Callable
from inspect import signature
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.parquet
import pyreadstat

from bayeslin.data import limits
from bayeslin.data.coded import with_value_labels
from bayeslin.data.columns import with_sorted_levels
from bayeslin.data.delimited import read_text
from bayeslin.data.workbooks import read_workbook
from bayeslin.errors import InputError

_MENDS = {"codec can't": " Set another encoding.", "Cell limit": " Delete any far stray value."}
_LABELLED = {"dta": "dta", "sav": "sav", "zsav": "sav", "sas7bdat": "sas7bdat", "xpt": "xport"}


def read_file(path: Path, options: dict[str, Any]) -> pd.DataFrame:
    reader = _READERS.get(path.suffix.lower()[1:], read_text)
    try:
        path = path.expanduser()
        if not path.exists():
            raise InputError("there is no such file. Check the path.")
        limits.check_file_size(path.stat().st_size)
        for name in options.keys() - signature(reader).parameters.keys():
            raise InputError(f"{name} does not apply to a file of this kind. Leave it out.")
        return reader(path, **options)
    # A damaged file makes each library fail in its own way, with no common class of error.
    except Exception as error:
        hint = "" if isinstance(error, InputError | OSError) else " Save it again, or as CSV."
        hint = next((mend for words, mend in _MENDS.items() if words in str(error)), hint)
        raise InputError(f"Cannot read {path}: {str(error).rstrip('.')}.{hint}") from error


def _read_parquet(path: Path) -> pd.DataFrame:
    with pyarrow.parquet.ParquetFile(path) as file:
        rows, columns = file.metadata.num_rows, file.metadata.num_columns
        limits.check_table_size(rows, columns)
        limits.within(limits.MAX_CELLS, rows * columns, "it has {} cells", "Keep fewer columns.")
        table = file.read().to_pandas()
        for field in file.schema_arrow:
            if any(key.startswith(b"_PL_CATEGORICAL") for key in field.metadata or ()):
                table[field.name] = with_sorted_levels(table[field.name])
    return table


def _read_labelled(path: Path, encoding: str | None = None) -> pd.DataFrame:
    reader = getattr(pyreadstat, f"read_{_LABELLED[path.suffix.lower()[1:]]}")
    table, meta = reader(path, encoding=encoding, row_limit=limits.MAX_ROWS + 1)
    # The test of collinearity has to know which columns hold only seven digits.
    short = [name for name, kind in meta.readstat_variable_types.items() if kind == "float"]
    table = table.astype(dict.fromkeys(table[short].select_dtypes("number"), "float32"))
    return with_value_labels(table, meta.variable_value_labels)


_READERS: dict[str, Callable[..., pd.DataFrame]] = {
    **dict.fromkeys(("parquet", "pq"), _read_parquet),
    **dict.fromkeys(_LABELLED, _read_labelled),
    **dict.fromkeys(("xlsx", "xlsm", "xlsb", "xls", "ods"), read_workbook),
}
