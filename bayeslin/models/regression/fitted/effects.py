"""Average marginal effects: the posterior of `effect`'s differences, for many columns at once."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayeslin.arrays import Floats, numerical
from bayeslin.data import changes
from bayeslin.errors import InputError, warn
from bayeslin.families.links import Identity
from bayeslin.models.regression.fitted.coefficients import COLUMNS, Coefficients, Drawn, as_table
from bayeslin.models.regression.solution import Solution
from bayeslin.models.regression.specification import Specification
from bayeslin.targets.effect import check_absorbed, check_mean, checked_values
from bayeslin.targets.standardised import Terms, compared, effect_of


@numerical
def effect_table(
    solution: Solution, coefficients: Coefficients, columns: Any, level: float
) -> pd.DataFrame:
    """A row for each numeric column, and for each level of a factor but its reference.

    For a mixed model, the `scales` of drawn coefficients must go on with the groups' parameters.
    """
    spec, names, rows = solution.spec, [], []
    check_mean(spec.design, spec.family, "difference")
    for column, values in _requests(spec, columns):
        try:
            every = compared(spec.matrix, spec.family, column, values)
            rows += [_summary(solution, coefficients, column, each, level) for each in every]
        except InputError as error:
            if columns is not None or (spec.design.absorbed and not spec.family.location):
                raise
            warn(f"{column} is left out. {error}")
            continue
        labels = [f"{each} - {values[0]}" for each in values[1:]] or ["slope"]
        names += [(column, label) for label in labels]
    index = pd.MultiIndex.from_tuples(names, names=["column", "change"])
    return as_table(np.reshape(rows, (-1, len(COLUMNS))), index, coefficients)


def _requests(spec: Specification, columns: Any) -> Iterator[tuple[str, tuple[Any, ...]]]:
    """Each column with the values to compare, the reference first; with none for a slope."""
    design = spec.design
    if columns is None:
        columns = changes.explanatory(design)
    if not isinstance(columns, Mapping):
        columns = dict.fromkeys(
            map(str, columns if isinstance(columns, list | tuple) else [columns])
        )
    for name, given in columns.items():
        column = changes.find_predictor(design, name)
        if given is None:
            yield column, changes.levels(design, column)
        else:
            yield column, checked_values(column, given)


def _summary(
    solution: Solution, coefficients: Coefficients, column: str, terms: Terms, level: float
) -> Floats:
    spec, index = solution.spec, solution.posterior.space.index
    target = effect_of(f"The effect of {column}", terms, Identity())
    origin = np.zeros(len(spec.matrix.names))
    if spec.family.location:  # a weighted sum and a constant, which keeps a closed form exact
        weights = target.gradient(origin)[None, index]
        return coefficients.summary(weights, level, target.value(origin))[0]
    assert isinstance(coefficients, Drawn)
    check_absorbed(target, spec.design)
    theta = np.hstack([np.tile(origin, (len(coefficients.beta), 1)), coefficients.scales])
    theta[:, index] = coefficients.beta
    if not np.isfinite(draws := target.rough_value(theta)).all():
        raise InputError(
            f"Changing {column!r} takes some rows to where the {spec.family.link.name} "
            "link gives no finite mean. Use fit.predict on rows that can occur."
        )
    ends = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2])
    return np.array([draws.mean(), draws.std(), *ends])
