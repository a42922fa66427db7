"""The linear terms as one matrix, written straight into its final memory."""

import itertools
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import formulaic
import numpy as np
import pandas as pd

from bayeslin.arrays import Floats
from bayeslin.data import limits
from bayeslin.data.columns import Labels
from bayeslin.data.evaluation import Scope
from bayeslin.data.expressions import Expression
from bayeslin.data.factors import Factor, coding, learn_factor
from bayeslin.data.formula import Formula, Term
from bayeslin.data.transforms import Expansion
from bayeslin.errors import InputError

# A product of variables, each marked true if it is a factor coded without its reference level.
type Product = tuple[tuple[Expression, bool], ...]

_CELLS_AT_ONCE = 2**18


class Block(NamedTuple):
    """Adjacent columns that come from one product of a term."""

    term: Term
    product: Product
    names: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Layout:
    """What each column of the matrix is."""

    blocks: tuple[Block, ...]
    factors: Mapping[Expression, Factor]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for block in self.blocks for name in block.names)

    def fill(self, values: Mapping[Expression, Any], n: int) -> Floats:
        """The (n, p) matrix, given each variable's values."""
        p = len(self.names)
        limits.check_matrix_size(n, p)
        codes = {v: values[v].recoded(f.levels, v.label).codes for v, f in self.factors.items()}
        codings = {
            (variable, reduced): coding(self.factors[variable], reduced=reduced)[0]
            for block in self.blocks
            for variable, reduced in block.product
            if variable in codes
        }

        def columns(variable: Expression, reduced: bool, rows: slice) -> Floats:
            if variable in codes:
                return codings[variable, reduced][codes[variable][rows]]
            value = values[variable]
            return value.values[rows] if isinstance(value, Expansion) else value[rows, None]

        x = np.empty((n, p))
        # A few rows at a time, so that writing down a column stays within the cache.
        step = _CELLS_AT_ONCE // max(p, 1)
        for first in range(0, n, step):
            rows, start = slice(first, first + step), 0
            for block in self.blocks:
                stop = start + len(block.names)
                x[rows, start:stop] = _crossed([columns(*part, rows) for part in block.product])
                start = stop
        return x


def _crossed(parts: list[Floats]) -> Floats | float:
    """Row by row, every product of one column from each part; the first part varies fastest."""
    if not parts:
        return 1.0
    product = parts[0]
    for part in parts[1:]:
        with np.errstate(all="ignore"):
            product = (part[:, :, None] * product[:, None, :]).reshape(len(part), -1)
        if not np.abs(product).max() < limits.MAX_MAGNITUDE:
            raise InputError("An interaction is too large to compute with. Rescale its columns.")
    return product


def evaluate_variables(formula: Formula, scope: Scope) -> dict[Expression, Any]:
    values, width = {}, 0
    for variable in formula.variables:
        values[variable] = value = scope.variable(variable)
        width += len(value.fields) if isinstance(value, Expansion) else 1
        limits.check_matrix_size(len(scope.rows), width)
    return values


def check_nesting(formula: Formula, values: Mapping[Expression, Any]) -> None:
    factors = [variable for variable, value in values.items() if isinstance(value, Labels)]
    for outer in formula.nesting:
        if not any(factor.label in outer for factor in factors):
            raise InputError(
                f"In a formula, / nests terms within a factor, and {' + '.join(outer)} is not one. "
                "For a ratio, write I(a / b); a name with a slash needs `backticks`."
            )


def learn_layout(terms: tuple[Term, ...], values: Mapping[Expression, Any]) -> Layout:
    used = dict.fromkeys(itertools.chain(*terms))
    factors = {v: learn_factor(v, values[v]) for v in used if isinstance(values[v], Labels)}

    def suffixes(variable: Expression, reduced: bool) -> tuple[str, ...]:
        if variable in factors:
            return coding(factors[variable], reduced=reduced)[1]
        value = values[variable]
        return tuple(f"[{f}]" for f in value.fields) if isinstance(value, Expansion) else ("",)

    blocks, p = [], 0
    for term, product in _products(terms, frozenset(factors)):
        parts = [[v.label + end for end in suffixes(v, reduced)] for v, reduced in product]
        p += math.prod(map(len, parts))
        limits.check_matrix_size(0, p)
        names = (":".join(reversed(names)) for names in itertools.product(*reversed(parts)))
        blocks.append(Block(term, product, tuple(name or "Intercept" for name in names)))
    layout = Layout(tuple(blocks), factors)
    name, count = Counter(layout.names).most_common(1)[0]
    if count > 1:
        raise InputError(f"Two coefficients would be named {name!r}. Rename that column.")
    return layout


@lru_cache(maxsize=256)
def _products(
    terms: tuple[Term, ...], factors: frozenset[Expression]
) -> tuple[tuple[Term, Product], ...]:
    """Which factors lose their reference level in which terms, so that no column is redundant.

    This depends only on which variables are factors, so formulaic decides it on two made-up rows.
    """
    if not factors:
        return tuple((term, tuple((variable, False) for variable in term)) for term in terms)
    alias = {v: f"v{k}" for k, v in enumerate(dict.fromkeys(itertools.chain(*terms)))}
    variable = {name: v for v, name in alias.items()}
    rows = pd.DataFrame(
        {name: pd.Categorical(["a", "b"]) if v in factors else [0, 1] for v, name in alias.items()}
    )
    spec = formulaic.Formula([":".join(map(alias.__getitem__, term)) or "1" for term in terms])
    structure = spec.get_model_matrix(rows, context={}, output="numpy").model_spec.structure
    return tuple(
        (term, tuple((variable[f.factor.expr], f.reduced) for f in scoped.factors))
        for term, encoded in zip(terms, structure, strict=True)
        for scoped in encoded.scoped_terms
    )
