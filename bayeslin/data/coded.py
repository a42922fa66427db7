"""Numbers with value labels, as Stata and SPSS store them. The codes are the data.

A column with a label on every value is a categorical in the codes' order, and any other is numeric.
The (code, label) pairs travel in the frame's `attrs`, so that a formula can use either form.
"""

import ast
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayeslin.data.columns import label
from bayeslin.data.expressions import Expression, column_of, function_name
from bayeslin.data.parts import Formula
from bayeslin.data.quoting import quote
from bayeslin.errors import InputError, warn

_KEY = "value_labels"


def with_value_labels(table: pd.DataFrame, given: Mapping[str, Mapping[Any, str]]) -> pd.DataFrame:
    pairs = {}
    for name, labels in given.items():
        # Text keys are the labels of missing codes, such as Stata's .a, or of a text column.
        texts = {k: label(text) or label(k) for k, text in labels.items() if not isinstance(k, str)}
        uses = Counter(texts.values())
        pairs[name] = [(k, t if uses[t] == 1 else f"{t} ({label(k)})") for k, t in texts.items()]
    table.attrs[_KEY] = pairs
    for name in pairs:
        if pairs[name] and table[name].dropna().isin(list(value_labels(table, name))).all():
            table[name] = as_named(table, name)
    return table


def value_labels(table: pd.DataFrame, name: str) -> dict[Any, str]:
    return dict(table.attrs.get(_KEY, {}).get(name, ()))


def as_named(table: pd.DataFrame, name: str) -> pd.Series:
    """The column as a factor in the codes' order. A code without a label is its own name."""
    column, labels = table[name], value_labels(table, name)
    if not labels or isinstance(column.dtype, pd.CategoricalDtype):
        return column
    codes = column.astype("category").cat.as_ordered()
    texts = [labels.get(code, label(code)) for code in codes.cat.categories]
    return codes.cat.rename_categories(texts) if len(set(texts)) == len(texts) else codes


def as_codes(table: pd.DataFrame, name: str) -> pd.Series:
    """The column as numbers, unless it has been given other labels since it was read."""
    column, codes = table[name], {text: code for code, text in value_labels(table, name).items()}
    if isinstance(column.dtype, pd.CategoricalDtype) and set(column.cat.categories) <= set(codes):
        return column.map(codes).astype(float)
    return column


def decoded(
    table: pd.DataFrame, parts: Formula, weights: Sequence[str], *, binary: bool, ordered: bool
) -> pd.DataFrame:
    """The table with each labelled column in the form that the formula asks of it."""
    if _KEY not in table.attrs:
        return table
    left = [side for side in (parts.response, parts.status) if side is not None]
    numeric = [*filter(None, [parts.trials]), *parts.offsets, *(s.variable for s in parts.smooths)]
    # Labels settle an event only where the codes are not 0 and 1.
    outcomes = [parts.status, parts.response if binary and parts.trials is None else None]
    changed = {}
    for name in filter(partial(value_labels, table), table.columns.drop_duplicates(keep=False)):
        uses = [use for use in (*left, *parts.variables, *numeric) if name in use.columns]
        full, codes = table[name].dtype == "category", as_codes(table, name)
        two_way = set(codes.dropna().unique()) <= {0, 1}
        named = [
            _reads_labels(use, name)
            or (use.is_column and full and use in parts.variables)
            or (use.is_column and ordered and use is parts.response)
            or (use.is_column and full and not two_way and use in outcomes)
            for use in uses
        ]
        if any(named):
            changed[name] = as_named(table, name) if all(named) else table[name]
        elif uses or name in weights:
            changed[name] = codes
            if not two_way and not all(_said_to_be_numbers(use, name) for use in uses):
                _check_measurement(codes, value_labels(table, name), name)
    return table.assign(**changed)


def _reads_labels(use: Expression, name: str) -> bool:
    """Whether the column is made a factor, or compared with text."""
    return (use.function == "C" and use.argument.is_column) or any(
        name in map(column_of, sides := [node.left, *node.comparators])
        and any(isinstance(getattr(side, "value", None), str) for side in sides)
        for node in ast.walk(use.node)
        if isinstance(node, ast.Compare)
    )


def _said_to_be_numbers(use: Expression, name: str) -> bool:
    return any(
        name in map(column_of, ast.walk(node))  # type: ignore[arg-type]
        for node in ast.walk(use.node)
        if isinstance(node, ast.Compare)
        or (isinstance(node, ast.Call) and function_name(node) == "I")
    )


def _check_measurement(column: pd.Series, labels: Mapping[Any, str], name: str) -> None:
    """A labelled code may be a value (75, "or older") or stand for none (99, "refused")."""
    values = np.unique(pd.to_numeric(column, errors="coerce").dropna())
    marked = np.isin(values, list(labels))
    if not marked.any():
        return
    codes, plain = values[marked], values[~marked]
    if len(plain):
        step = np.diff(plain).max(initial=1)
        apart = (
            (codes < plain[0] - step) | (codes > plain[-1] + step) | ((codes < 0) & (plain[0] >= 0))
        )
    else:
        apart = np.full(len(codes), len(np.unique(np.diff(codes))) > 1)
    shown = [f"{label(k)} ({labels[k]})" for k in (codes[apart] if apart.any() else codes)]
    advice = (
        f"{', '.join(shown[:12])}. Blank any that is no measurement. Write I({quote(name)}) to say "
        f"that all are, or C({quote(name)}) for a factor."
    )
    if apart.any():
        raise InputError(f"Column {name!r} has labelled codes that stand apart: {advice}")
    warn(f"Column {name!r} has labelled codes, which are fitted as numbers: {advice}")
