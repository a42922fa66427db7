"""From a formula and a table to a `Design`."""

import ast
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayeslin.arrays import Floats, Ints
from bayeslin.data.columns import Column, Labels, Values, as_labels, read_column
from bayeslin.data.evaluation import Scope
from bayeslin.data.expressions import Expression
from bayeslin.data.formula import Formula, Smooth, read_formula
from bayeslin.data.matrix import evaluate_variables, learn_layout
from bayeslin.data.quoting import tidy
from bayeslin.data.rank import full_rank_factor
from bayeslin.data.records import Design, SmoothTerm, read_trials, total_offset
from bayeslin.data.response import check_counts, read_response
from bayeslin.data.tables import find_column, read_table
from bayeslin.errors import InputError


def build_design(
    formula: str, data: Any, *, weights: Any = None, cluster: Any = None, binary: bool = False
) -> Design:
    """Apply `formula` to the rows of `data` that have no blank in a column that it uses.

    Args:
        data: Anything that `read_table` takes.
        weights: How many times each row occurred: a column's name, or one number for each row.
        cluster: Each row's group: a column's name, or one label for each row.
        binary: Whether the response may be two labels, or `successes | trials(n)`.

    Levels, centres and knots are learnt from the kept rows only.
    """
    if _like_formula(data) and not _like_formula(formula):
        raise InputError(
            f"The formula and the data seem to be swapped: the data is {data!r}. In Python the "
            "formula comes first; on the command line, the data."
        )
    table = read_table(data)
    table, weights_column = _with_column(table, weights, "weights")
    table, cluster_column = _with_column(table, cluster, "cluster")
    others = (name for name in table.columns if name not in (weights_column, cluster_column))
    formula, parts = read_formula(formula, others)
    parts = replace(
        parts,
        response=_stored(parts.response, table),
        trials=parts.trials and _stored(parts.trials, table),
    )
    _check_roles(parts, weights_column, cluster_column, binary=binary)

    columns = _read_columns(table, parts, weights_column, cluster_column)
    dropped = {name: np.flatnonzero(c.blank) for name, c in columns.items() if c.blank.any()}
    frequencies = None
    if weights_column is not None:
        frequencies = _frequencies(columns[weights_column], weights_column)
        if not frequencies.all():
            dropped[weights_column] = np.flatnonzero(frequencies == 0)

    def kept() -> tuple[Scope, Floats, str | None, Floats | None]:
        scope = _kept_rows(columns, dropped, len(table), parts.response, frequencies)
        y, event = read_response(parts.response, scope, binary=binary and parts.trials is None)
        return scope, y, event, read_trials(parts, scope)

    scope, y, event, trials = kept()
    if parts.trials is not None and (empty := (trials == 0) & (y == 0)).any():
        # No successes in no trials says nothing, and would hide collinearity among the rest.
        label = parts.trials.label
        dropped[label] = np.union1d(dropped.get(label, scope.rows[:0]), scope.rows[empty])
        scope, y, event, trials = kept()

    n = len(y)
    values = evaluate_variables(parts, scope)
    layout = learn_layout(parts, values)
    names = layout.names
    if n < len(names):
        raise InputError(
            f"The model has {len(names)} coefficients but only {n} complete row(s)"
            f"{_losses(dropped)}. Use fewer terms or levels, or more rows."
        )
    offset = total_offset(parts, scope)
    smooths = tuple(_smooth_term(smooth, scope) for smooth in parts.smooths)
    clusters = None if cluster_column is None else _clusters(scope, cluster_column)
    x = layout.fill(values, n)
    return Design(
        formula=formula,
        table=pd.DataFrame(
            {k: v.to_pandas() if isinstance(v, Labels) else v for k, v in scope.columns.items()},
            copy=False,
        ),
        weights_column=weights_column,
        cluster_column=cluster_column,
        rows=scope.rows,
        index=table.index if n == len(table) else table.index[scope.rows],
        n_dropped=len(table) - n,
        dropped=dropped,
        response=parts.response.label,
        event=event,
        y=y,
        trials=trials,
        offset=offset,
        weights=scope.weights,
        clusters=clusters,
        x=x,
        r=full_rank_factor(x, names, _single_precision(table, names)),
        names=names,
        intercept=() in parts.terms,
        levels={variable.label: factor.levels for variable, factor in layout.factors.items()},
        smooths=smooths,
        _parts=parts,
        _layout=layout,
        _state=scope.state,
    )


def _like_formula(value: object) -> bool:
    """A tilde at the start is a path's home folder."""
    return isinstance(value, str) and "~" in value[1:]


def _with_column(table: pd.DataFrame, given: Any, role: str) -> tuple[pd.DataFrame, str | None]:
    """The table and the name of the column that plays `role`, which is added if it is an array."""
    if given is None or isinstance(given, str):
        return table, given and tidy(given)
    if isinstance(given, pd.Series):
        if not given.index.equals(table.index) and not set(given.index).isdisjoint(table.index):
            raise InputError(
                f"{role} has another index than the table, so its rows could be paired by label "
                "or by position. Put it in the table, and give the column's name."
            )
        given = given.array
    try:
        shape = np.shape(given)
    except ValueError:
        shape = ()
    if shape != (len(table),):
        raise InputError(
            f"{role} must be a column's name, or one value for each of the {len(table):,} rows; "
            f"got {type(given).__name__} of shape {shape}."
        )
    name = f"({role})"
    while name in table.columns:
        name = f"({name})"
    return table.assign(**{name: pd.Series(given).array}), name


def _stored(expression: Expression, table: pd.DataFrame) -> Expression:
    """The column that `Design.with_response` stored in the expression's place, if there is one."""
    name = expression.label
    if expression.is_column or name not in table.columns:
        return expression
    return Expression(name, ast.Call(ast.Name("Q"), [ast.Constant(name)], []), (name,))


def _check_roles(parts: Formula, weights: str | None, cluster: str | None, *, binary: bool) -> None:
    if parts.trials is not None and not binary:
        raise InputError(
            f"{parts.trials.label} needs family='binomial'. For counts with an exposure, "
            "add offset(log(exposure)) on the right instead."
        )
    name, *others = parts.response.columns
    if not others and name in (*parts.predictors, weights, cluster):
        raise InputError(
            f"{name!r} is the response, so it cannot also be a predictor, weight or cluster."
        )


def _read_columns(
    table: pd.DataFrame, parts: Formula, weights: str | None, cluster: str | None
) -> dict[str, Column]:
    trials = parts.trials.columns if parts.trials else ()
    measured = [*parts.response.columns, *trials, *parts.predictors]
    factors = {v.columns[0] for v in parts.variables if v.function == "C" and v.argument.is_column}
    if cluster is not None and cluster not in measured:
        factors.add(cluster)
    names = dict.fromkeys(name for name in (*measured, weights, cluster) if name is not None)
    return {
        name: read_column(find_column(table, name), name, as_factor=name in factors)
        for name in names
    }


def _frequencies(column: Column, name: str) -> Floats:
    """The weights, with 0 for a blank."""
    if isinstance(column.values, Labels):
        raise InputError(f"The weights {name!r} must be numbers, not labels. Convert the column.")
    weights = np.where(column.blank, 0.0, column.values)
    check_counts(
        weights,
        f"The weights {name!r}",
        Scope({}, np.arange(len(weights))),
        "They are frequencies, the times that each row occurred. Survey or precision weights "
        "taken as such would give wrong error bars.",
    )
    return weights


def _kept_rows(
    columns: Mapping[str, Column],
    dropped: Mapping[str, Ints],
    n: int,
    response: Expression,
    weights: Floats | None,
) -> Scope:
    """Copies of the columns, so that later changes to the user's table do not reach the model."""
    keep = np.ones(n, bool)
    for rows in dropped.values():
        keep[rows] = False
    if not keep.any():
        raise InputError(
            f"No row is complete{_losses(dropped)}. Fill the blanks, or leave those columns out."
        )
    kept: dict[str, Values] = {}
    for name, column in columns.items():
        values = column.values[keep]
        # A two-label response keeps both labels, even in a sample where one never occurs.
        if isinstance(values, Labels) and not (name == response.label and len(values.levels) == 2):
            values = values.in_use()
        kept[name] = values
    return Scope(kept, np.flatnonzero(keep), None if weights is None else weights[keep])


def _single_precision(table: pd.DataFrame, names: tuple[str, ...]) -> list[int]:
    """Which coefficients are plain columns stored as float32, as Stata does by default."""
    short = {k for k, t in table.dtypes.items() if t.kind == "f" and t.itemsize < 8}
    return [j for j, name in enumerate(names) if name in short]


def _losses(dropped: Mapping[str, Ints]) -> str:
    worst = sorted(dropped, key=lambda name: -len(dropped[name]))[:5]
    losses = ", ".join(f"{name!r} has no value in {len(dropped[name]):,}" for name in worst)
    return f" ({losses})" if losses else ""


def _smooth_term(smooth: Smooth, scope: Scope) -> SmoothTerm:
    name = smooth.variable.label
    if scope.labels(smooth.variable) is not None:
        raise InputError(f"{smooth.label} needs numbers, and {name!r} is a factor. Drop the s().")
    values = scope.numbers(smooth.variable).copy()
    if values.min() == values.max():
        raise InputError(f"{name!r} is constant in the rows used. Remove {smooth.label}.")
    for option, value in smooth.options.items():
        if isinstance(value, list):
            raise InputError(f"{smooth.label}: {option} takes one value; got {value}.")
    return SmoothTerm(smooth.label, name, values, **smooth.options)


def _clusters(scope: Scope, name: str) -> Ints:
    groups = as_labels(scope.columns[name], f"Column {name!r}")
    if len(groups.levels) < 2:
        raise InputError(f"cluster {name!r} has one group in the rows used; it needs several.")
    return groups.codes
