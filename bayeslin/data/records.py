"""The checked arrays of a model, and what can be asked of them afterwards."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.data.coded import as_named, value_labels
from bayeslin.data.columns import Labels, Values, label, read_column
from bayeslin.data.evaluation import Scope
from bayeslin.data.expressions import Expression
from bayeslin.data.groups import Absorbed, Grouping, codes_in
from bayeslin.data.limits import MAX_WHOLE
from bayeslin.data.matrix import TermColumns, evaluate_variables
from bayeslin.data.parts import Formula
from bayeslin.data.quoting import loose
from bayeslin.data.response import Censoring, check_counts, event_label, inverted, labelled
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
    """New rows, encoded as the fitted ones were. `z` has one array for each smooth.

    In `groups` and `absorbed`, the code is -1 where a level is new, blank, or has no column.
    """

    x: Floats
    offset: Floats | None
    trials: Floats | None
    z: tuple[Floats, ...]
    index: pd.Index
    groups: tuple[Grouping, ...] = ()
    absorbed: tuple[Absorbed, ...] = ()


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
        categories: An ordered response's levels, lowest first; y is then 0, ..., K - 1.
        weights: Frequencies.
        sampling_weights: As given, all above zero.
        strata: Codes 0, ..., H - 1.
        clusters: Codes 0, ..., G - 1. The same label in two strata is two clusters.
        x: The (n, p) linear columns, of full rank, named by `names`.
        r: The upper-triangular (p, p) factor of the unweighted x = QR.
        levels: Each factor's levels, the reference first.
        groups: One for each random-effects term, with nesting spelt out.
        absorbed: With these, `x` has no intercept, and its factors are coded as if it had.
        parts: The formula, parsed.
    """

    formula: str
    table: pd.DataFrame
    weights_column: str | None
    cluster_column: str | None
    sampling_weights_column: str | None
    strata_column: str | None
    rows: Ints
    index: pd.Index
    n_dropped: int
    dropped: Mapping[str, Ints]
    response: str
    event: str | None
    categories: tuple[Any, ...]
    y: Floats
    censoring: Censoring | None
    trials: Floats | None
    offset: Floats | None
    weights: Floats | None
    sampling_weights: Floats | None
    strata: Ints | None
    clusters: Ints | None
    x: Floats
    r: Floats
    names: tuple[str, ...]
    intercept: bool
    levels: Mapping[str, tuple[Any, ...]]
    smooths: tuple[SmoothTerm, ...]
    groups: tuple[Grouping, ...]
    absorbed: tuple[Absorbed, ...]
    parts: Formula
    _layout: TermColumns
    _group_layouts: tuple[TermColumns, ...]
    _state: dict[str, Any]

    def __repr__(self) -> str:
        return f"Design({self.formula!r}, {len(self.y):,} rows, {len(self.names)} linear columns)"

    @property
    def baselines(self) -> tuple[str, ...]:
        """The coefficients that are levels, not differences: the intercept, or its stand-ins."""
        layout = self._layout
        return next((n for t, n in layout.columns.items() if set(t) <= set(layout.factors)), ())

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
        key, columns = loose(name), self._layout.columns.items()

        def crossed(text: str) -> list[str]:
            return sorted(loose(text).split(":"))

        terms = [(":".join(v.label for v in term), names) for term, names in columns]
        mains = [(term[0].columns, names) for term, names in columns if len(term) == 1]
        for found in (
            [c for term, names in terms if term and term == name for c in names],
            [c for c in self.names if crossed(c) == crossed(name)],
            [c for term, names in terms if term and crossed(term) == crossed(name) for c in names],
            [c for used, names in mains if list(map(loose, used)) == [key] for c in names],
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
        table, counts = read_table(new_data), self.parts.trials
        trials = trials and counts is not None and set(counts.columns) <= set(table.columns)
        return self._encoder(table, trials)(slice(None))

    def encode_in_blocks(self, new_data: Any, *, trials: bool) -> tuple[pd.Index, Iterator[Rows]]:
        """The rows' labels, and the rows a few thousand at a time; for None, the fitted ones."""
        table = self.table.set_axis(self.index) if new_data is None else read_table(new_data)
        blocks = (slice(first, first + _BLOCK_ROWS) for first in range(0, len(table), _BLOCK_ROWS))
        return table.index, map(self._encoder(table, trials), blocks)

    def _encoder(self, table: pd.DataFrame, trials: bool) -> Callable[[slice], Rows]:
        parts = self.parts
        counts = parts.trials.columns if trials and parts.trials else ()
        columns = {name: self._like_fitted(table, name) for name in (*parts.predictors, *counts)}
        groups = [
            (group, layout, codes_in(table, random.by, self.table, group.codes))
            for group, layout, random in zip(
                self.groups, self._group_layouts, parts.random, strict=True
            )
        ]
        absorbed = [
            (factor, codes_in(table, by, self.table, factor.codes))
            for factor, by in zip(self.absorbed, parts.absorbed, strict=True)
        ]

        def encoded(rows: slice) -> Rows:
            positions = np.arange(*rows.indices(len(table)))
            scope = Scope({k: v[rows] for k, v in columns.items()}, positions, state=self._state)
            values, n = evaluate_variables(parts, scope), len(positions)
            return Rows(
                x=self._layout.matrix(values, n),
                offset=total_offset(parts, scope),
                trials=read_trials(parts, scope) if trials else None,
                z=tuple(scope.numbers(smooth.variable).copy() for smooth in parts.smooths),
                index=table.index[rows],
                groups=tuple(
                    replace(group, codes=codes[rows], x=layout.matrix(values, n))
                    for group, layout, codes in groups
                ),
                absorbed=tuple(replace(factor, codes=codes[rows]) for factor, codes in absorbed),
            )

        return encoded

    def _like_fitted(self, table: pd.DataFrame, name: str) -> Values:
        fitted = self.table[name].dtype
        values: Values
        if isinstance(fitted, pd.CategoricalDtype):
            series = (
                as_named(table, name) if value_labels(table, name) else find_column(table, name)
            )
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

    def with_response(
        self, y: Floats, rows: Ints | None = None, seen: Mask | None = None
    ) -> pd.DataFrame:
        """`table`, or those `rows` of it, changed so that the formula's response is `y`.

        Labels are restored, and logarithms, square roots and arithmetic are inverted. Any other
        response, such as `I(y > 3)`, gets a column with the expression as its name, which
        `build_design` reads in the expression's place. So do trials that depend on the response.
        `seen` replaces a censored response's status in the same way.
        """
        table = (self.table if rows is None else self.table.iloc[rows]).reset_index(drop=True)
        y = np.array(y, dtype=float)
        if y.shape != (len(table),):
            raise InputError(f"y must have one value for each of {len(table)} rows; got {y.shape}.")
        parts, kept = self.parts, slice(None) if rows is None else rows
        response = parts.response.argument if parts.response.function == "C" else parts.response
        if not self.categories:
            name = self._write(table, response, y, self.event)
        elif not np.isin(y, np.arange(len(self.categories))).all():
            raise InputError(f"y must be 0 to {len(self.categories) - 1}, a category's position.")
        elif isinstance(self.categories[0], str):
            name = response.label
            table[name] = Labels(y.astype(np.intp), self.categories, ordered=True).to_pandas()
        else:
            name = self._write(table, response, np.array(self.categories, float)[y.astype(np.intp)])
        if parts.trials is not None and self.trials is not None and name in parts.trials.columns:
            table[parts.trials.label] = self.trials[kept]
        if parts.status is not None and self.censoring is not None:
            seen = self.censoring.seen[kept] if seen is None else np.asarray(seen, bool)
            if seen.shape != y.shape:
                raise InputError(f"seen must have the shape of y, {y.shape}; got {seen.shape}.")
            if parts.status.is_column:
                self._write(table, parts.status, seen.astype(float))
            else:
                table[parts.status.label] = seen
        return table

    def _write(
        self, table: pd.DataFrame, expression: Expression, y: Floats, event: str | None = None
    ) -> str:
        """Change one column of `table` so that the expression's value is `y`, and name it."""
        columns = {name: read_column(table[name], name).values for name in expression.columns}
        if expression.is_column:
            name = expression.columns[0]
            old = columns[name]
            if isinstance(old, Labels):
                table[name] = labelled(y, old, event or event_label(old)).to_pandas()
            else:
                same_type = old.dtype.kind != "f" and np.abs(y).max(initial=0) < MAX_WHOLE
                fits = same_type and np.array_equal(y.astype(old.dtype), y)
                table[name] = y.astype(old.dtype) if fits else y
            return name
        fixed = {*self.parts.predictors, *self.parts.grouping_columns, self.weights_column}
        fixed |= {self.cluster_column, self.sampling_weights_column, self.strata_column}
        scope = Scope(columns, np.arange(len(table)))
        name, values = inverted(expression, y, scope, set(columns) - fixed) or (expression.label, y)
        table[name] = values
        return name


def total_offset(parts: Formula, scope: Scope) -> Floats | None:
    offsets = [scope.numbers(offset.argument) for offset in parts.offsets]
    return np.sum(offsets, axis=0) if offsets else None


def read_trials(parts: Formula, scope: Scope) -> Floats | None:
    if parts.trials is None:
        return None
    trials = scope.numbers(parts.trials if parts.trials.is_column else parts.trials.argument)
    check_counts(trials, parts.trials.label, scope, "Give the number of attempts in each row.")
    return trials.copy()
