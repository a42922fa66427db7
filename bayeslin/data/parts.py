"""The parts of a parsed formula."""

from dataclasses import dataclass
from typing import Any

from bayeslin.data.expressions import Expression

type Term = tuple[Expression, ...]


@dataclass(frozen=True, eq=False)
class SmoothCall:
    label: str
    variable: Expression
    options: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Random:
    """A random-effects term: the coefficients of `terms` vary with the crossed columns `by`."""

    terms: tuple[Term, ...]
    by: tuple[str, ...]
    correlated: bool

    @property
    def label(self) -> str:
        slopes = [":".join(variable.label for variable in term) for term in self.terms if term]
        effects = " + ".join(["1" if () in self.terms else "0", *slopes])
        return f"({effects} {'|' if self.correlated else '||'} {':'.join(self.by)})"


@dataclass(frozen=True, eq=False)
class Formula:
    """`terms` are the linear ones, main effects first; the intercept is the empty term."""

    response: Expression
    trials: Expression | None
    status: Expression | None  # What stands inside event().
    side: str
    terms: tuple[Term, ...]
    offsets: tuple[Expression, ...]
    smooths: tuple[SmoothCall, ...]
    random: tuple[Random, ...]
    absorbed: tuple[tuple[str, ...], ...]
    nesting: tuple[tuple[str, ...], ...]  # For each `/`, the labels on its left.

    @property
    def variables(self) -> tuple[Expression, ...]:
        """The distinct expressions in the linear terms and the random slopes."""
        terms = (*self.terms, *(term for random in self.random for term in random.terms))
        return tuple(dict.fromkeys(variable for term in terms for variable in term))

    @property
    def predictors(self) -> tuple[str, ...]:
        """The columns that the right-hand side reads, other than to group the rows."""
        parts = (*self.variables, *self.offsets, *(smooth.variable for smooth in self.smooths))
        return tuple(dict.fromkeys(column for part in parts for column in part.columns))

    @property
    def grouping_columns(self) -> tuple[str, ...]:
        factors = (*(random.by for random in self.random), *self.absorbed)
        return tuple(dict.fromkeys(column for factor in factors for column in factor))
