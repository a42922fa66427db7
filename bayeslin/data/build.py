"""From a formula and a table to a `Design`."""

import ast
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayeslin.arrays import Floats, Ints
from bayeslin.data.coded import decoded, value_labels
from bayeslin.data.columns import Column, Labels, Values
from bayeslin.data.evaluation import Scope
from bayeslin.data.expressions import Expression
from bayeslin.data.formula import read_formula
from bayeslin.data.groups import Absorbed, Grouping, crossed
from bayeslin.data.matrix import TermColumns, evaluate_variables, model_matrix
from bayeslin.data.parts import Formula, Random, SmoothCall
from bayeslin.data.rank import full_rank_factor
from bayeslin.data.records import Design, SmoothTerm, read_trials, total_offset
from bayeslin.data.response import read_censoring, read_ordered, read_response
from bayeslin.data.roles import check_roles, check_sampling, read_columns, read_weights, with_column
from bayeslin.data.tables import read_table
from bayeslin.errors import InputError


def build_design(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    cluster: Any = None,
    sampling_weights: Any = None,
    strata: Any = None,
    binary: bool = False,
    ordered: bool = False,
    intercept: bool = True,
) -> Design:
    """Apply `formula` to the rows of `data` that have no blank in a column that it uses.

    Args:
        data: Anything that `read_table` takes.
        weights: How many times each row occurred: a column's name, or one number for each row.
        cluster: Each row's group: a column's name, or one label for each row.
        sampling_weights: How much of the population each row stands for, given like `weights`.
        strata: The strata that the rows were sampled within, given like `cluster`.
        binary: Whether the response may be two labels, or `successes | trials(n)`.
        ordered: Whether the response is ordered categories.
        intercept: If false, the terms are coded as if there were one, and it is then left out.

    Levels, centres and knots are learnt from the kept rows only.
    """
    if _like_formula(data) and not _like_formula(formula):
        raise InputError(
            f"The formula and the data seem to be swapped: the data is {data!r}. In Python the "
            "formula comes first; on the command line, the data."
        )
    table = read_table(data)
    table, weights_column = with_column(table, weights, "weights")
    table, cluster_column = with_column(table, cluster, "cluster")
    table, sampling_column = with_column(table, sampling_weights, "sampling_weights")
    table, strata_column = with_column(table, strata, "strata")
    check_sampling(weights_column, sampling_column, strata_column)
    weighting = [name for name in (weights_column, sampling_column) if name is not None]
    grouping = [name for name in (cluster_column, strata_column) if name is not None]
    others = (name for name in table.columns if name not in (*weighting, *grouping))
    formula, parts = read_formula(formula, others)
    implied = bool(parts.absorbed) or not intercept
    parts = replace(
        parts,
        response=_stored(parts.response, table),
        trials=parts.trials and _stored(parts.trials, table),
        status=parts.status and _stored(parts.status, table),
        terms=((), *filter(None, parts.terms)) if implied else parts.terms,
    )
    check_roles(parts, (*weighting, *grouping), binary=binary)

    table = decoded(table, parts, weighting, binary=binary, ordered=ordered)
    columns = read_columns(table, parts, weighting, grouping)
    dropped = {name: np.flatnonzero(c.blank) for name, c in columns.items() if c.blank.any()}
    weight = None
    for name in weighting:
        weight = read_weights(columns[name], name, frequencies=name == weights_column)
        if not weight.all():
            dropped[name] = np.flatnonzero(weight == 0)

    def kept() -> tuple[Scope, Floats, str | None, Floats | None]:
        scope = _kept_rows(columns, dropped, len(table), parts, weight if weights_column else None)
        if ordered:
            return scope, read_ordered(parts.response, scope).codes.astype(float), None, None
        y, event = read_response(parts.response, scope, binary=binary and parts.trials is None)
        if binary and parts.trials is None:
            event = event or value_labels(table, parts.response.label).get(1)
        return scope, y, event, read_trials(parts, scope)

    scope, y, event, trials = kept()
    if parts.trials is not None and (empty := (trials == 0) & (y == 0)).any():
        # No successes in no trials says nothing, and would hide collinearity among the rest.
        label = parts.trials.label
        dropped[label] = np.union1d(dropped.get(label, scope.rows[:0]), scope.rows[empty])
        scope, y, event, trials = kept()

    if parts.trials is not None and trials is not None and (y > trials).any():
        row = (y > trials).argmax()
        raise InputError(
            f"There are more successes than trials in row {scope.rows[row] + 1}: "
            f"{parts.response.label} is {y[row]:g}, and {parts.trials.label} is {trials[row]:g}. "
            "Give the number of attempts, not of failures, or correct the row."
        )

    n = len(y)
    values = evaluate_variables(parts, scope)
    x, layout = model_matrix(parts.terms, values, n)
    names = layout.names
    if n < len(names):
        raise InputError(
            f"The model has {len(names)} coefficients but only {n} complete row(s)"
            f"{_losses(dropped)}. Use fewer terms or levels, or more rows."
        )
    offset = total_offset(parts, scope)
    smooths = tuple(_smooth_term(smooth, scope) for smooth in parts.smooths)
    groups = [_grouping(random, values, scope) for random in parts.random]
    absorbed = {":".join(by): crossed(scope.columns, by) for by in parts.absorbed}
    r = full_rank_factor(x, names, _single_precision(table, names))
    if implied:
        layout = layout.without_intercept()
        x, r, names = np.ascontiguousarray(x[:, 1:]), np.linalg.qr(r[:, 1:], mode="r"), names[1:]
    return Design(
        formula=formula,
        table=pd.DataFrame(
            {k: v.to_pandas() if isinstance(v, Labels) else v for k, v in scope.columns.items()},
            copy=False,
        ),
        weights_column=weights_column,
        cluster_column=cluster_column,
        sampling_weights_column=sampling_column,
        strata_column=strata_column,
        rows=scope.rows,
        index=table.index if n == len(table) else table.index[scope.rows],
        n_dropped=len(table) - n,
        dropped=dropped,
        response=parts.response.label,
        event=event,
        categories=read_ordered(parts.response, scope).levels if ordered else (),
        y=y,
        censoring=read_censoring(parts.status, parts.side, scope) if parts.status else None,
        trials=trials,
        offset=offset,
        weights=scope.weights,
        sampling_weights=weight[scope.rows] if weight is not None and sampling_column else None,
        strata=crossed(scope.columns, [strata_column]).codes if strata_column else None,
        clusters=_clusters(scope, cluster_column, strata_column) if cluster_column else None,
        x=x,
        r=r,
        names=names,
        intercept=() in parts.terms and not implied,
        levels={variable.label: factor.levels for variable, factor in layout.factors.items()},
        smooths=smooths,
        groups=tuple(group for group, _ in groups),
        absorbed=tuple(Absorbed(name, f.levels, f.codes) for name, f in absorbed.items()),
        _group_layouts=tuple(each for _, each in groups),
        parts=parts,
        _layout=layout,
        _state=scope.state,
    )


def _like_formula(value: object) -> bool:
    """A tilde at the start is a path's home folder."""
    return isinstance(value, str) and "~" in value[1:]


def _stored(expression: Expression, table: pd.DataFrame) -> Expression:
    """The column that `Design.with_response` stored in the expression's place, if there is one."""
    name = expression.label
    if expression.is_column or name not in table.columns:
        return expression
    return Expression(name, ast.Call(ast.Name("Q"), [ast.Constant(name)], []), (name,))


def _kept_rows(
    columns: Mapping[str, Column],
    dropped: Mapping[str, Ints],
    n: int,
    parts: Formula,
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
    outcomes = (parts.response.label, parts.status and parts.status.label)
    for name, column in columns.items():
        values = column.values[keep]
        # A two-label response keeps both labels, even in a sample where one never occurs.
        if isinstance(values, Labels) and not (name in outcomes and len(values.levels) == 2):
            values = values.in_use()
        kept[name] = values
    return Scope(kept, np.flatnonzero(keep), None if weights is None else weights[keep])


def _single_precision(table: pd.DataFrame, names: tuple[str, ...]) -> list[int]:
    """Which coefficients are plain columns stored as float32, as Stata does by default."""
    short = {k for k, t in table.dtypes.items() if t.kind == "f" and getattr(t, "itemsize", 8) < 8}
    return [j for j, name in enumerate(names) if name in short]


def _losses(dropped: Mapping[str, Ints]) -> str:
    worst = sorted(dropped, key=lambda name: -len(dropped[name]))[:5]
    losses = ", ".join(f"{name!r} has no value in {len(dropped[name]):,}" for name in worst)
    return f" ({losses})" if losses else ""


def _smooth_term(smooth: SmoothCall, scope: Scope) -> SmoothTerm:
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


def _grouping(
    random: Random, values: Mapping[Expression, Any], scope: Scope
) -> tuple[Grouping, TermColumns]:
    factor, groups = ":".join(random.by), crossed(scope.columns, random.by)
    if len(groups.levels) < 2:
        raise InputError(f"{factor!r} has one group in the rows used. Remove {random.label}.")
    x, layout = model_matrix(random.terms, values, len(scope.rows))
    try:
        full_rank_factor(x, layout.names, [])
    except InputError as error:
        raise InputError(f"In {random.label}: {error}") from error
    levels, codes = groups.levels, groups.codes
    return Grouping(random.label, factor, levels, codes, x, layout.names, random.correlated), layout


def _clusters(scope: Scope, name: str, strata: str | None) -> Ints:
    groups = crossed(scope.columns, [name] if strata is None else [strata, name])
    if len(groups.levels) < 2:
        raise InputError(f"cluster {name!r} has one group in the rows used; it needs several.")
    return groups.codes
