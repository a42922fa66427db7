"""Joining batches of rows into one table that does not show how, or where, they were computed."""

import traceback
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayeslin.errors import InputError
from bayeslin.studies.fingerprints import is_installed
from bayeslin.studies.format_1 import STORED, UNSHARED, reconciled

MAX_ROWS = 20_000_000
"""About 2 GB."""
_LEADING = (
    *("cell", "method", "replicate", "target", "interval", "lower", "upper", "true_value"),
    *("engine", "estimate", "scale", "score"),
)
_NUMBERS = ("lower", "upper", "true_value", "estimate", "scale", "score")
_BLANKS = {"engine": "none", "note": "", "error": ""}
_LABELS = ("method", "target", "interval", *_BLANKS)
_OPTIONAL = ("rhat", "ess", "divergences", "sieve_size")


def check_size(rows: float) -> None:
    if rows > MAX_ROWS:
        raise InputError(
            f"This study would have {rows:,.0f} rows, one for each replicate, target and interval; "
            f"the limit is {MAX_ROWS:,}. Use fewer replicates, targets or cells."
        )


def described(error: Exception) -> str:
    """What a row records of an exception, with the user's function that it came through."""
    own = [
        frame.f_code.co_name
        for frame, _ in traceback.walk_tb(error.__traceback__)
        if not is_installed(frame.f_globals.get("__name__"))
    ]
    return f"{type(error).__name__}{f' in {own[-1]}' if own else ''}: {error}"[:1000]


def stacked(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    rows = pd.concat(frames, ignore_index=True)
    for name in _LABELS:
        if name in rows and not isinstance(rows[name].dtype, pd.CategoricalDtype):
            rows[name] = rows[name].astype("category")
    return rows


def assembled(frames: Sequence[pd.DataFrame], replicates: int) -> pd.DataFrame:
    """The first `replicates` of every cell in order, each with all its targets and intervals."""
    rows = stacked(frames)
    numbers = rows["replicate"].to_numpy()
    order = np.lexsort((numbers, rows["cell"].to_numpy()))
    kept = order[numbers[order] < replicates]
    in_order = np.array_equal(kept, np.arange(len(kept)))
    rows = rows.iloc[: len(kept)] if in_order else rows.take(kept).reset_index(drop=True)
    if STORED in rows:
        rows = reconciled(rows)
    if "error" in rows:
        rows = _completed(rows, replicates)
    unused = [name for name in _OPTIONAL if name in rows and rows[name].isna().all()]
    rest = sorted(set(rows) - {*_LEADING, *_BLANKS, *unused, STORED})
    leading = [name for name in _LEADING if name in rows or name in _NUMBERS]
    rows = rows.reindex(columns=[*leading, *rest, "note", "error"])
    return rows.assign(
        **{name: _labels(rows[name], _BLANKS.get(name, "")) for name in _LABELS if name in rows}
    )


def _labels(column: pd.Series, blank: str) -> pd.Categorical:
    """Categories in order of first appearance, with `blank` for a missing value."""
    if len(column) and column.isna().all():
        return pd.Categorical.from_codes(np.zeros(len(column), np.int8), [blank])
    codes, found = pd.factorize(column, use_na_sentinel=False)
    merged, names = pd.factorize(np.array([blank if pd.isna(x) else x for x in found], object))
    return pd.Categorical.from_codes(merged[codes], list(names), validate=False)


def _completed(rows: pd.DataFrame, replicates: int) -> pd.DataFrame:
    """A replicate that raised has one row, with no target. Give it a miss for each interval that
    its method gave elsewhere, and likewise a replicate that left one out. Replicates from a
    checkpoint of format 1 had other kinds to give, so they are compared among themselves."""
    place = [name for name in ("cell", STORED) if name in rows]
    unit = [*place, "method"] if "method" in rows else place
    key = [*unit, "target", "interval"]
    raised = rows["target"].isna()
    given = rows[~raised]
    kinds = given[key].drop_duplicates()
    if not raised.any() and len(given) == len(kinds) * replicates:
        return rows
    units = rows[unit].drop_duplicates().assign(_order=lambda table: range(len(table)))
    idle = units[unit][
        ~pd.MultiIndex.from_frame(units[unit]).isin(pd.MultiIndex.from_frame(kinds[unit]))
    ]
    kinds = units.merge(pd.concat([kinds, _borrowed(idle, kinds)]), on=unit)
    kinds = kinds.sort_values("_order", kind="stable")
    full = rows[[*place, "replicate"]].drop_duplicates().merge(kinds[key], on=place)
    full = full.merge(given, "left", [*key, "replicate"], indicator=True)
    causes = full[[*unit, "replicate"]].merge(rows[raised], "left", [*unit, "replicate"])["error"]
    full["error"] = causes.astype(object).fillna("no interval was returned for this target")
    full["error"] = full["error"].where(full.pop("_merge") == "left_only", "")
    return full


def _borrowed(idle: pd.DataFrame, kinds: pd.DataFrame) -> pd.DataFrame:
    """Where a method never worked, it missed the intervals of the first cell in which it did."""
    lenders = [name for name in (STORED, "method") if name in kinds] or np.zeros(len(kinds))
    first = kinds.groupby(lenders, observed=True)["cell"].transform("min")
    lent = kinds[kinds["cell"] == first].drop(columns="cell").rename(columns={STORED: "_lender"})
    offers = idle.merge(lent, on="method") if "method" in idle else idle.merge(lent, how="cross")
    if STORED in idle:
        offers = offers[
            (offers.pop("_lender") == offers[STORED]) | ~offers["interval"].isin(UNSHARED)
        ]
    return offers.drop_duplicates()
