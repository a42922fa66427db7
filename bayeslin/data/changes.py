"""A design's own rows with one column changed: set to a value, or nudged."""

import ast
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayeslin.arrays import Floats
from bayeslin.data.expressions import Expression, column_of, function_name
from bayeslin.data.quoting import tidy
from bayeslin.data.records import Design, Rows
from bayeslin.errors import InputError, unknown

_STEPS = ("C", "floor", "ceil", "round", "sign")
_NUDGE = 1e-6
_UNSETTLED = 0.01
"""A slope that changes by this share with the step, as for sqrt(x) at 0, does not exist."""


def explanatory(design: Design) -> list[str]:
    """The columns that the right-hand side reads, other than in an offset alone."""
    parts = (*design.parts.variables, *(smooth.variable for smooth in design.parts.smooths))
    return list(dict.fromkeys(column for part in parts for column in part.columns))


def find_predictor(design: Design, name: Any) -> str:
    if (column := tidy(str(name))) not in design.parts.predictors:
        raise unknown("predictor", name, design.parts.predictors)
    return column


def levels(design: Design, column: str) -> tuple[Any, ...]:
    """The values of a factor or a 0/1 column, the reference first; none for a measurement."""
    for variable in design.parts.variables:
        is_factor = variable.label in design.levels and variable.columns == (column,)
        if is_factor and (variable.is_column or variable.argument.is_column):
            return design.levels[variable.label]
    values = design.table[column]
    if isinstance(values.dtype, pd.CategoricalDtype):
        return tuple(values.cat.categories)
    if values.dtype.kind == "b":
        return False, True
    return (0, 1) if set(values.unique()[:3]) == {0, 1} else ()


def set_to(design: Design, column: str, value: Any) -> Rows:
    """The rows, had they all this value."""
    if not pd.api.types.is_scalar(value):
        raise InputError(f"{column!r} can only be set to a single value; got {value!r}.")
    return design.encode(design.table.assign(**{column: value}), trials=False)


def derivative(design: Design, column: str) -> tuple[Rows, Rows]:
    """The rows, and the derivative of each of their arrays in a numeric column."""
    parts = design.parts
    refusal = InputError(
        f"The mean jumps or is infinitely steep in {column!r}, so it has no average slope. "
        f"Compare two values, as in effects({{{column!r}: (low, high)}})."
    )
    expressions = (*parts.variables, *parts.offsets, *(each.variable for each in parts.smooths))
    if any(_jumps(each, column) for each in expressions):
        raise refusal
    rates, coarse = (_differences(design, column, nudge) for nudge in (_NUDGE, 4 * _NUDGE))
    fine, rough = (np.column_stack([r.x, *r.z]) for r in (rates, coarse))
    if (np.abs((fine - rough).sum(axis=0)) > _UNSETTLED * np.abs(fine).sum(axis=0)).any():
        raise refusal
    return design.encode(design.table, trials=False), rates


def _differences(design: Design, column: str, nudge: float) -> Rows:
    """Central differences, one-sided at the ends of the range, where a spline may stop."""
    x = design.table[column].to_numpy(float)
    least, most = x.min(), x.max()
    if least == most:
        raise InputError(f"{column!r} is constant in the rows used, so it has no slope.")
    # Near zero a logarithm bends on the scale of x itself.
    scale = np.clip(100 * x, 1e-6 * x.std(), x.std()) if least > 0 else x.std()
    step = np.maximum(nudge * scale, 4 * np.spacing(np.abs(x)))
    low, high = np.maximum(x - step, least), np.minimum(x + step, most)
    a, b = (design.encode(design.table.assign(**{column: v}), trials=False) for v in (low, high))

    def rate(before: Floats, after: Floats) -> Floats:
        return ((after - before).T / (high - low)).T

    offset = None if a.offset is None or b.offset is None else rate(a.offset, b.offset)
    groups = tuple(replace(g, x=rate(g.x, h.x)) for g, h in zip(a.groups, b.groups, strict=True))
    return replace(a, x=rate(a.x, b.x), offset=offset, z=tuple(map(rate, a.z, b.z)), groups=groups)


def _jumps(expression: Expression, column: str) -> bool:
    """Whether the column passes through a comparison, a rounding or a factor."""
    return any(
        column in map(column_of, ast.walk(node))  # type: ignore[arg-type]
        for node in ast.walk(expression.node)
        if isinstance(node, ast.Compare)
        or (isinstance(node, ast.BinOp) and isinstance(node.op, ast.FloorDiv | ast.Mod))
        or (isinstance(node, ast.Call) and function_name(node) in _STEPS)
    )
