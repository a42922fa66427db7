"""Average marginal effects: what changing one column does to the mean, over the fitted rows."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayeslin.arrays import Floats, Ints, numerical
from bayeslin.data import Rows, changes
from bayeslin.errors import InputError, warn
from bayeslin.models.regression.fitted.coefficients import COLUMNS, Coefficients, Drawn, as_table
from bayeslin.models.regression.fitted.predictions import mean_of
from bayeslin.models.regression.solution import Solution
from bayeslin.models.regression.specification import Specification
from bayeslin.terms.smooth import Smooth


@numerical
def effect_table(
    solution: Solution, coefficients: Coefficients, columns: Any, level: float
) -> pd.DataFrame:
    """A row for each numeric column, and for each level of a factor but its reference."""
    spec = solution.spec
    weights = spec.sample.w[0]
    average = _Average(spec, solution.posterior.space.index, coefficients, weights / weights.sum())
    names, rows = [], []
    for column, values in _requests(spec, columns):
        try:
            found = average.effects(column, values)
        except InputError as error:
            if columns is not None:
                raise
            warn(f"{column} is left out. {error}")
            continue
        names += [(column, change) for change in found]
        rows += [average.summary(each, level) for each in found.values()]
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
        elif pd.api.types.is_list_like(given, allow_sets=False) and len(given) > 1:
            yield column, tuple(given)
        else:
            raise InputError(
                f"Give {column!r} two or more values, the reference first; got {given!r}."
            )


@dataclass(frozen=True, eq=False)
class _Average:
    """Averages over the rows, each as a vector that `summary` reads.

    Under the identity link that is its weights on the coefficients, then a constant, which keeps
    a closed form exact. Under any other it is its value in each draw.
    """

    spec: Specification
    index: Ints
    coefficients: Coefficients
    weights: Floats

    def effects(self, column: str, values: tuple[Any, ...]) -> dict[str, Floats]:
        """Each later value against the first or, with no values, the slope."""
        found: dict[str, Floats]
        if values:
            base = self.mean(column, values[0])
            found = {f"{each} - {values[0]}": self.mean(column, each) - base for each in values[1:]}
        else:
            found = {"slope": self.slope(column)}
        if not np.isfinite(list(found.values())).all():
            raise InputError(
                f"Changing {column!r} takes some rows to where the {self.spec.family.link.name} "
                "link gives no finite mean. Use fit.predict on rows that can occur."
            )
        return found

    def mean(self, column: str, value: Any) -> Floats:
        """The average mean, had every row this value in the column."""
        rows = changes.set_to(self.spec.design, column, value)
        for smooth, z in zip(self.spec.smooths, rows.z, strict=True):
            low, high = smooth.basis.span
            if z.min() < low or z.max() > high:
                raise InputError(
                    f"The data say nothing of {smooth.label} at {column} = {value}: "
                    f"{smooth.variable} runs from {low:g} to {high:g}. Choose values in that range."
                )
        x = self._columns(rows)
        if self.spec.family.location:
            return self.weights @ x
        family, beta = self.spec.family, self._beta()
        return self._over_rows(lambda at: mean_of(family, x[at] @ beta))

    def slope(self, column: str) -> Floats:
        """The average derivative of the mean."""
        spec = self.spec
        rows, rates = changes.derivative(spec.design, column)
        every = [rates.x]
        for smooth, z, rate in zip(spec.smooths, rows.z, rates.z, strict=True):
            every.append(_chords(smooth, z, spec.n_obs) * rate[:, None])
        change = self._with_offset(np.hstack(every)[:, self.index], rates)
        if spec.family.location:
            return self.weights @ change
        x, link, beta = self._columns(rows), spec.family.link, self._beta()
        return self._over_rows(lambda at: link.slope(x[at] @ beta) * (change[at] @ beta))

    def summary(self, effect: Floats, level: float) -> Floats:
        if self.spec.family.location:
            return self.coefficients.summary(effect[None, :-1], level, effect[-1])[0]
        ends = np.quantile(effect, [(1 - level) / 2, (1 + level) / 2])
        return np.array([effect.mean(), effect.std(), *ends])

    def _columns(self, rows: Rows) -> Floats:
        return self._with_offset(self.spec.matrix.user_columns(self.index, rows.x, rows.z), rows)

    def _with_offset(self, x: Floats, rows: Rows) -> Floats:
        return np.c_[x, np.zeros(len(x)) if rows.offset is None else rows.offset]

    def _beta(self) -> Floats:
        """One draw per column, with the offset's coefficient of one."""
        assert isinstance(self.coefficients, Drawn)
        return np.vstack([self.coefficients.beta.T, np.ones(len(self.coefficients.beta))])

    def _over_rows(self, values: Callable[[slice], Floats]) -> Floats:
        assert isinstance(self.coefficients, Drawn)
        blocks = self.coefficients.blocks(len(self.weights))
        return np.asarray(sum(self.weights[rows] @ values(rows) for rows in blocks))


def _chords(smooth: Smooth, z: Floats, n: int) -> Floats:
    """The slope of each basis function, across the sqrt(n) observations on either side of z.

    A basis follows the ranks of z, so its derivative at an observation varies as one over the gap
    to the next. An average of those would be ruled by the closest pair.
    """
    basis = smooth.basis
    rank = np.interp(z, basis.knots, basis.ranks)
    low, high = (np.interp(rank + side / np.sqrt(n), basis.ranks, basis.knots) for side in (-1, 1))
    return (basis(high) - basis(low)) / (high - low)[:, None]
