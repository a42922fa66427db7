"""The checked arrays of a model, and what can be asked of them afterwards."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bayeslin.arrays import Floats, Ints
from bayeslin.data.columns import Labels, Values, label, read_column
from bayeslin.data.evaluation import Scope
from bayeslin.data.formula import Formula
from bayeslin.data.matrix import Layout, evaluate_variables
from bayeslin.data.quoting import loose
from bayeslin.data.response import check_counts, inverted, labelled
from bayeslin.data.tables import find_column, numeric_column, read_table
from bayeslin.errors import InputError, unknown

_BLOCK_ROWS = 2**13


@dataclass(frozen=True, eq=False)
class SmoothTerm:
    """One `s(...)`: its variable's values, and its options as they were written."""

    label: str
    variable: str
    values: Floats = field(repr=False)
    basis: str | None = None
    size: int | str | None = None
    prior: str | None = None


@dataclass(frozen=True, eq=False)
class Rows:
    """New rows, encoded as the fitted ones were. `z` has one array for each smooth."""

    x: Floats
    offset: Floats | None
    trials: Floats | None
    z: tuple[Floats, ...]
    index: pd.Index


@dataclass(frozen=True, eq=False, repr=False)
class Design:
    """A formula applied to the complete rows of a table.

    Attributes:
        formula: As given, but with a `.` spelled out.
        table: The used columns of the kept rows, cleaned. It gives this design again.
        rows: The kept rows' positions in the source, from 0.
        index: Their labels in the source.
        n_dropped: How many rows had a blank, zero weight or zero trials.
        dropped: For each column that cost rows, their positions in the source.
        event: The label counted as 1, if the response has labels.
        clusters: Codes 0, ..., G - 1.
        x: The (n, p) linear columns, of full rank, named by `names`.
        r: The upper-triangular (p, p) factor of the unweighted x = QR.
        levels: Each factor's levels, the reference first.
    """

    formula: str
    table: pd.DataFrame
    weights_column: str | None
    cluster_column: str | None
    rows: Ints
    index: pd.Index
    n_dropped: int
    dropped: Mapping[str, Ints]
    response: str
    event: str | None
    y: Floats
    trials: Floats | None
    offset: Floats | None
    weights: Floats | None
    clusters: Ints | None
    x: Floats
    r: Floats
    names: tuple[str, ...]
    intercept: bool
    levels: Mapping[str, tuple[Any, ...]]
    smooths: tuple[SmoothTerm, ...]
    _parts: Formula
    _layout: Layout
    _state: dict[str, Any]

    def __repr__(self) -> str:
        return f"Design({self.formula!r}, {len(self.y):,} rows, {len(self.names)} linear columns)"

    @property
    def baselines(self) -> tuple[str, ...]:
        """The coefficients that are levels, not differences: the intercept, or its stand-ins."""
        factors = self._layout.factors
        return tuple(
            name
            for block in self._layout.blocks
            if all(variable in factors and not reduced for variable, reduced in block.product)
            for name in block.names
        )

    def coefficients_of(self, name: str) -> tuple[str, ...]:
        """The coefficients that `name` stands for.

        It is a coefficient, a term ("arm", "a:b"), or a column, which stands for the main effects
        made from it alone: "health" for `C(health)`. A column that is itself a term stands for
        that term only, so in `x + I(x**2)`, "x" is one coefficient.
        """
        if not isinstance(name, str):
            raise InputError(f"A coefficient is named by text; got {name!r}.")
        if name in self.names:
            return (name,)
        key, blocks = loose(name), self._layout.blocks

        def crossed(text: str) -> list[str]:
            return sorted(loose(text).split(":"))

        terms = [(":".join(v.label for v in block.term), block.names) for block in blocks]
        mains = [(b.term[0].columns, b.names) for b in blocks if len(b.term) == 1]
        for found in (
            [c for term, names in terms if term and term == name for c in names],
            [c for c in self.names if crossed(c) == crossed(name)],
            [c for term, names in terms if term and crossed(term) == crossed(name) for c in names],
            [c for columns, names in mains if list(map(loose, columns)) == [key] for c in names],
        ):
            if found:
                return tuple(found)
        for smooth in self.smooths:
            if key in (loose(smooth.label), loose(smooth.variable)):
                raise InputError(
                    f"{name!r} enters as the smooth {smooth.label}, which has no single "
                    f"coefficient. Ask for its value at a point: at({smooth.label!r}, value)."
                )
        raise unknown("coefficient", name, self.names)

    def encode(self, new_data: Any, *, trials: bool = True) -> Rows:
        """New rows under the fitted levels, centres and knots. They need no response.

        Their trials are read if `trials` is true and the table has them.
        """
        table, counts = read_table(new_data), self._parts.trials
        trials = trials and counts is not None and set(counts.columns) <= set(table.columns)
        return self._encoded(self._read(table, trials), table.index, slice(None), trials)

    def encode_in_blocks(self, new_data: Any, *, trials: bool) -> tuple[pd.Index, Iterator[Rows]]:
        """The rows' labels, and the rows a few thousand at a time; for None, the fitted ones."""
        table = self.table.set_axis(self.index) if new_data is None else read_table(new_data)
        columns, starts = self._read(table, trials), range(0, len(table), _BLOCK_ROWS)
        blocks = (slice(first, first + _BLOCK_ROWS) for first in starts)
        return table.index, (self._encoded(columns, table.index, rows, trials) for rows in blocks)

    def _read(self, table: pd.DataFrame, trials: bool) -> dict[str, Values]:
        counts = self._parts.trials.columns if trials and self._parts.trials else ()
        return {name: self._like_fitted(table, name) for name in (*self._parts.predictors, *counts)}

    def _encoded(
        self, columns: Mapping[str, Values], index: pd.Index, rows: slice, trials: bool
    ) -> Rows:
        parts, positions = self._parts, np.arange(*rows.indices(len(index)))
        scope = Scope({k: v[rows] for k, v in columns.items()}, positions, state=self._state)
        return Rows(
            x=self._layout.fill(evaluate_variables(parts, scope), len(positions)),
            offset=total_offset(parts, scope),
            trials=read_trials(parts, scope) if trials else None,
            z=tuple(scope.numbers(smooth.variable).copy() for smooth in parts.smooths),
            index=index[rows],
        )

    def _like_fitted(self, table: pd.DataFrame, name: str) -> Values:
        fitted = self.table[name].dtype
        values: Values
        if isinstance(fitted, pd.CategoricalDtype):
            series = find_column(table, name)
            values, blank = read_column(series, name, as_factor=True, known=fitted.categories)
            if not isinstance(values, Labels):
                codes, distinct = pd.factorize(values)
                values = Labels(codes, tuple(map(label, distinct)))
        elif fitted.kind in "iu" and find_column(table, name).dtype.kind in "iu":
            values, blank = read_column(table[name], name)
        else:
            values = numeric_column(table, name)
            blank = np.isnan(values)
        if blank.any():
            raise InputError(
                f"Column {name!r} is blank in row {blank.argmax() + 1} of the new rows. "
                "Fill it in, or leave the row out."
            )
        if isinstance(values, Labels):
            return values.recoded(fitted.categories.tolist(), f"Column {name!r}")
        return values

    def with_response(self, y: Floats, rows: Ints | None = None) -> pd.DataFrame:
        """`table`, or those `rows` of it, changed so that the formula's response is `y`.

        Labels are restored, and logarithms, square roots and arithmetic are inverted. Any other
        response, such as `I(y > 3)`, gets a column with the expression as its name, which
        `build_design` reads in the expression's place. So do trials that depend on the response.
        """
        table = (self.table if rows is None else self.table.iloc[rows]).reset_index(drop=True)
        y = np.array(y, dtype=float)
        if y.shape != (len(table),):
            raise InputError(f"y must have one value for each of {len(table)} rows; got {y.shape}.")
        response, trials = self._parts.response, self._parts.trials
        columns = {name: read_column(table[name], name).values for name in response.columns}
        if response.is_column:
            name = response.columns[0]
            old = columns[name]
            if isinstance(old, Labels):
                table[name] = labelled(y, old, self.event).to_pandas()
            else:
                same_type = old.dtype.kind != "f" and np.abs(y).max(initial=0) < 2**53
                fits = same_type and np.array_equal(y.astype(old.dtype), y)
                table[name] = y.astype(old.dtype) if fits else y
        else:
            fixed = {*self._parts.predictors, self.weights_column, self.cluster_column}
            scope = Scope(columns, np.arange(len(table)))
            name, values = inverted(response, y, scope, set(columns) - fixed) or (response.label, y)
            table[name] = values
        if trials is not None and self.trials is not None and name in trials.columns:
            table[trials.label] = self.trials if rows is None else self.trials[rows]
        return table


def total_offset(parts: Formula, scope: Scope) -> Floats | None:
    offsets = [scope.numbers(offset.argument) for offset in parts.offsets]
    return np.sum(offsets, axis=0) if offsets else None


def read_trials(parts: Formula, scope: Scope) -> Floats | None:
    if parts.trials is None:
        return None
    trials = scope.numbers(parts.trials if parts.trials.is_column else parts.trials.argument)
    check_counts(trials, parts.trials.label, scope, "Give the number of attempts in each row.")
    return trials.copy()
