"""Which columns a model uses, and whether each can play its role."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayeslin.arrays import Floats
from bayeslin.data import limits
from bayeslin.data.columns import Column, Labels, read_column
from bayeslin.data.evaluation import Scope
from bayeslin.data.parts import Formula
from bayeslin.data.quoting import tidy
from bayeslin.data.response import check_counts
from bayeslin.data.tables import find_column
from bayeslin.errors import InputError


def with_column(table: pd.DataFrame, given: Any, role: str) -> tuple[pd.DataFrame, str | None]:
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


def check_sampling(weights: str | None, sampling: str | None, strata: str | None) -> None:
    if weights is not None and sampling is not None:
        raise InputError(
            "Give weights= or sampling_weights=, not both. Repeat each row by its frequency, and "
            "keep sampling_weights=."
        )
    if strata is not None and sampling is None:
        raise InputError(
            "strata= describes how a survey was sampled, and needs sampling_weights= (all 1, if "
            "they are equal). The strata of a Cox model or of matched sets go after a bar: ~ x | g."
        )


def check_roles(parts: Formula, roles: Sequence[str], *, binary: bool) -> None:
    if not parts.terms:
        raise InputError("The formula has no linear term. Keep the intercept, or add a column.")
    if parts.absorbed and parts.terms == ((),) and not parts.smooths:
        raise InputError("The absorbed effects leave nothing to estimate. Add a term before the |.")
    if parts.trials is not None and not binary:
        raise InputError(
            f"{parts.trials.label} needs family='binomial'. For counts with an exposure, "
            "add offset(log(exposure)) on the right instead."
        )
    taken = (*parts.predictors, *parts.grouping_columns, *roles)
    for side in filter(None, (parts.response, parts.status)):
        if len(side.columns) == 1 and side.columns[0] in taken:
            raise InputError(
                f"{side.columns[0]!r} is the response, so it cannot also be a predictor, weight, "
                "group or cluster."
            )


def read_columns(
    table: pd.DataFrame, parts: Formula, weighting: Sequence[str], grouping: Sequence[str]
) -> dict[str, Column]:
    left = [side for side in (parts.response, parts.trials, parts.status) if side is not None]
    measured = [*(column for side in left for column in side.columns), *parts.predictors]
    grouping = [*parts.grouping_columns, *grouping]
    declared = [v.argument for v in (*left, *parts.variables) if v.function == "C"]
    factors = {variable.columns[0] for variable in declared if variable.is_column}
    factors.update(name for name in grouping if name not in measured)
    return {
        name: read_column(find_column(table, name), name, as_factor=name in factors)
        for name in dict.fromkeys((*measured, *weighting, *grouping))
    }


def read_weights(column: Column, name: str, *, frequencies: bool) -> Floats:
    """The weights, with 0 for a blank."""
    if isinstance(column.values, Labels):
        raise InputError(f"The weights {name!r} must be numbers, not labels. Convert the column.")
    weights = np.where(column.blank, 0.0, column.values)
    if frequencies:
        check_counts(
            weights,
            f"The weights {name!r}",
            Scope({}, np.arange(len(weights))),
            "They are frequencies, the times that each row occurred. For survey or "
            "inverse-probability weights, use sampling_weights=.",
        )
    elif (bad := (weights < 0) | (weights > limits.MAX_MAGNITUDE)).any():
        raise InputError(
            f"The sampling weights {name!r} must be from 0 to {limits.MAX_MAGNITUDE:g}; row "
            f"{bad.argmax() + 1} has {weights[bad.argmax()]:g}. Correct it, or leave it blank."
        )
    return weights
