"""Linear terms as a matrix. formulaic builds it, from variables that are already evaluated."""

import itertools
import math
from collections import Counter, UserString
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic import ModelSpec, SimpleFormula
from formulaic.parser import types
from formulaic.transforms import contrasts

from bayeslin.arguments import one_of
from bayeslin.arrays import Floats
from bayeslin.data import limits
from bayeslin.data.columns import Labels, label
from bayeslin.data.evaluation import Scope
from bayeslin.data.expressions import Expression
from bayeslin.data.parts import Formula, Term
from bayeslin.errors import InputError, unknown

_CONTRASTS = {
    "treatment": contrasts.TreatmentContrasts,
    "sum": contrasts.SumContrasts,
    "helmert": contrasts.HelmertContrasts,
    "diff": contrasts.DiffContrasts,
    "poly": contrasts.PolyContrasts,
}
# formulaic holds a matrix three times over while it builds it, so it is given rows in blocks.
_CELLS_AT_ONCE = 2**21
_REMEMBERED_COLUMNS = 200
"""Main effects keep their coding for reuse if their factors have at most this many columns."""


class Coding(NamedTuple):
    """`levels` has the reference first."""

    levels: tuple[Any, ...]
    contrast: str


@dataclass(frozen=True, eq=False)
class TermColumns:
    """The names of each term's columns, and how each factor is coded."""

    columns: Mapping[Term, tuple[str, ...]]
    factors: Mapping[Expression, Coding]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(itertools.chain(*self.columns.values()))

    def matrix(self, values: Mapping[Expression, Any], n: int) -> Floats:
        """These columns for other rows."""
        x, _ = model_matrix(tuple(self.columns), values, n, self.factors)
        return np.ascontiguousarray(x[:, x.shape[1] - len(self.names) :])

    def without_intercept(self) -> "TermColumns":
        """The intercept's term stays, with no column, so that factors are coded as before."""
        return TermColumns({**self.columns, (): ()}, self.factors)


def evaluate_variables(formula: Formula, scope: Scope) -> dict[Expression, Any]:
    values, width = {}, 0
    for variable in formula.variables:
        values[variable] = value = scope.variable(variable)
        width += len(value) if isinstance(value, dict) else 1
        limits.check_matrix_size(len(scope.rows), width)
    for outer in formula.nesting:
        if not any(v.label in outer and isinstance(x, Labels) for v, x in values.items()):
            raise InputError(
                f"In a formula, / nests terms within a factor, and {' + '.join(outer)} is not one. "
                "For a ratio, write I(a / b); a name with a slash needs `backticks`."
            )
    return values


def model_matrix(
    terms: tuple[Term, ...],
    values: Mapping[Expression, Any],
    n: int,
    factors: Mapping[Expression, Coding] | None = None,
) -> tuple[Floats, TermColumns]:
    """The (n, p) matrix of `terms`, with the levels that occur unless `factors` are given."""
    used = {v: values[v] for term in terms for v in term}
    _check_distinct(v.label for v in used)
    if factors is None:
        factors = {v: _factor(v, x) for v, x in used.items() if isinstance(x, Labels)}
    used |= {v: used[v].recoded(f.levels, v.label) for v, f in factors.items()}
    widths = {v: len(x) for v, x in used.items() if isinstance(x, dict)}
    widths |= {v: len(f.levels) - 1 for v, f in factors.items()}
    least = sum(math.prod(widths.get(v, 1) for v in term) for term in terms)
    limits.check_matrix_size(n, least)
    simple = all(len(term) < 2 for term in terms) and widths.keys() == factors.keys()
    if simple and sum(widths.values()) <= _REMEMBERED_COLUMNS:
        x, names = _main_effects(terms, used, factors, n)
    else:
        x, names = _coded(terms, used, factors, n, _CELLS_AT_ONCE // least)
    layout = TermColumns(dict(zip(terms, names, strict=True)), factors)
    _check_distinct(layout.names)
    return x, layout


class _Main(NamedTuple):
    """All that decides how a main effect is coded."""

    label: str
    factor: Coding | None


def _main_effects(
    terms: tuple[Term, ...],
    values: Mapping[Expression, Any],
    factors: Mapping[Expression, Coding],
    n: int,
) -> tuple[Floats, list[tuple[str, ...]]]:
    """formulaic takes over a millisecond, and a grid's replicates ask it the same question."""
    spelt = {v: Coding(tuple(map(label, f.levels)), f.contrast) for v, f in factors.items()}
    mains = tuple(tuple(_Main(v.label, spelt.get(v)) for v in term) for term in terms)
    if factors:
        codings, names = _codings(mains)
    else:
        names = [(term[0].label if term else "Intercept",) for term in terms]
        codings = [np.ones((1, 1))] * len(terms)
    x, first = np.empty((n, sum(map(len, names)))), 0
    for term, coding in zip(terms, codings, strict=True):
        block = x[:, first : (first := first + coding.shape[1])]
        if term and term[0] in factors:
            block[:] = coding[values[term[0]].codes]
        else:
            block[:, 0] = values[term[0]] if term else 1
    return x, names


@lru_cache(maxsize=32)
def _codings(terms: tuple[Any, ...]) -> tuple[list[Floats], list[tuple[str, ...]]]:
    """Each term's columns, with a row for each of its levels; and their names."""
    factors = {v: v.factor for term in terms for v in term if v.factor}
    n = max(len(f.levels) for f in factors.values())
    values: dict[Any, Any] = {v: np.ones(n) for term in terms for v in term}
    values |= {v: Labels(np.arange(n) % len(f.levels), f.levels) for v, f in factors.items()}
    x, names = _coded(terms, values, factors, n, n)
    return np.split(x, np.cumsum(list(map(len, names)))[:-1], axis=1), names


def _coded(
    terms: tuple[Term, ...],
    values: Mapping[Expression, Any],
    factors: Mapping[Expression, Coding],
    n: int,
    step: int,
) -> tuple[Floats, list[tuple[str, ...]]]:
    # Variables are looked up by their labels, so formulaic evaluates no text. No label ends in a
    # space, which keeps the intercept apart from a column named 1.
    one = [types.Factor("1 ", eval_method="literal")]
    lookups = ([types.Factor(v.label, eval_method="lookup") for v in term] for term in terms)
    formula = SimpleFormula([types.Term(term or one) for term in lookups], _ordering="none")
    spec: Any = ModelSpec(formula, output="numpy", na_action="ignore")
    for first in range(0, n, step):
        rows = slice(first, min(first + step, n))
        context = {v.label: _part(value, rows, factors.get(v)) for v, value in values.items()}
        with np.errstate(all="ignore"):
            block = spec.get_model_matrix(pd.DataFrame(index=range(first, rows.stop)), context)
        spec, block = block.model_spec, block.__wrapped__
        if not -limits.MAX_MAGNITUDE < block.min() <= block.max() < limits.MAX_MAGNITUDE:
            raise InputError("An interaction is too large to compute with. Rescale its columns.")
        if not first:
            limits.check_matrix_size(n, block.shape[1])
            x = np.empty((n, block.shape[1]))
        x[rows] = block
    return x, [tuple(term.columns) for term in spec.structure]


def _part(value: Any, rows: slice, factor: Coding | None) -> Any:
    if factor is None:
        return {k: x[rows] for k, x in value.items()} if isinstance(value, dict) else value[rows]
    # formulaic silently leaves out a level that is a str and starts with two underscores.
    levels = pd.Index([UserString(label(level)) for level in factor.levels], dtype=object)
    column = pd.Categorical.from_codes(value.codes[rows], levels, validate=False)
    return contrasts.C(column, _CONTRASTS[factor.contrast]())


def _check_distinct(names: Iterable[str]) -> None:
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise InputError(f"Two coefficients would be named {name!r}. Rename that column.")


def _factor(expression: Expression, values: Labels) -> Coding:
    """The levels that occur, in the order and with the contrast that `C(...)` asks for."""
    name, given = expression.label, expression.options
    contrast, reference = given.get("contrasts", ("treatment", None))
    levels = {label(level): level for level in values.in_use().levels}
    way_out = "To adjust for it, absorb it, as in y ~ x | g, or give it random effects: + (1 | g)."
    limits.within(limits.MAX_LEVELS, len(levels), f"There are {{}} levels in {name}", way_out)
    if len(levels) < 2:
        raise InputError(
            f"{name} has only the level {next(iter(levels))!r} in the complete rows, so its effect "
            "cannot be estimated. Fill the blanks in the other levels' rows, or remove the term."
        )
    if "levels" in given:
        order = list(map(label, given["levels"])) if isinstance(given["levels"], list) else []
        if missing := [text for text in levels if text not in order]:
            raise InputError(f"{name}: levels= must list every level, and lacks {missing[0]!r}.")
        levels = {text: levels[text] for text in order if text in levels}
    if reference is not None:
        if label(reference) not in levels:
            raise unknown(f"reference level in {name}", reference, levels)
        levels = {label(reference): None} | levels
    if contrast == "poly":
        limits.within(20, len(levels), "Poly contrasts are asked of {} levels", "Use s().")
    return Coding(tuple(levels.values()), one_of("contrast", contrast, _CONTRASTS))
