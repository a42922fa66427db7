"""The rows that a model used, and the record of those that it did not."""

from collections.abc import Callable
from dataclasses import replace
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bayeslin.archive.netcdf import Contents
from bayeslin.data import Design


def store(design: Design, into: Contents) -> None:
    columns: dict[str, list[str] | None] = {}
    for k, (name, column) in enumerate(design.table.items()):
        labelled = isinstance(column.dtype, pd.CategoricalDtype)
        columns[name] = column.cat.categories.tolist() if labelled else None
        into.arrays[f"column_{k}"] = (column.cat.codes if labelled else column).to_numpy()
    into.arrays.update({f"dropped_{k}": rows for k, rows in enumerate(design.dropped.values())})
    into.arrays.update(rows=design.rows, row_labels=_as_parquet(design.index), y=design.y)
    into.facts.update(
        formula=design.formula,
        columns=columns,
        ordered=[name for name, kind in design.table.dtypes.items() if getattr(kind, "ordered", 0)],
        event=design.event,
        dropped=list(design.dropped),
        n_dropped=design.n_dropped,
    )


def restore(stored: Contents, build: Callable[[str, Any], Design]) -> Design:
    """The response is the stored one, whichever label this release would take for the event."""
    facts, arrays = stored.facts, stored.arrays
    table: dict[str, Any] = {}
    for k, (name, levels) in enumerate(facts["columns"].items()):
        values = arrays[f"column_{k}"]
        ordered = name in facts.get("ordered", ())
        table[name] = (
            values if levels is None else pd.Categorical.from_codes(values, levels, ordered)
        )
    return replace(
        build(facts["formula"], table),
        y=arrays["y"],
        event=facts["event"],
        rows=arrays["rows"],
        index=pd.read_parquet(BytesIO(arrays["row_labels"].tobytes())).index,
        dropped={name: arrays[f"dropped_{k}"] for k, name in enumerate(facts["dropped"])},
        n_dropped=facts["n_dropped"],
    )


def _as_parquet(index: pd.Index) -> np.ndarray:
    """NetCDF has no time zones or levels. Labels that mix types become text."""
    try:
        raw = pd.DataFrame(index=index).to_parquet(index=True)
    except (pa.ArrowException, ValueError, OverflowError):
        raw = pd.DataFrame(index=pd.Index(map(str, index))).to_parquet(index=True)
    return np.frombuffer(raw, np.uint8)
