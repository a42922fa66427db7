"""A formula's text as its parts. formulaic does the algebra of terms; its traps are refused."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver
from formulaic.parser.algos.tokenize import tokenize

from bayeslin.data import limits
from bayeslin.data.expressions import Expression, options, parse_expression
from bayeslin.data.quoting import mask, quote, unmask
from bayeslin.errors import InputError

type Term = tuple[Expression, ...]

_MAX_PRODUCTS = 50_000


@dataclass(frozen=True, eq=False)
class Smooth:
    label: str
    variable: Expression
    options: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Formula:
    """`terms` are the linear ones, main effects first; the intercept is the empty term."""

    response: Expression
    trials: Expression | None
    terms: tuple[Term, ...]
    offsets: tuple[Expression, ...]
    smooths: tuple[Smooth, ...]
    nesting: tuple[tuple[str, ...], ...]  # For each `/`, the labels on its left.

    @property
    def variables(self) -> tuple[Expression, ...]:
        """The distinct expressions in the linear terms."""
        return tuple(dict.fromkeys(variable for term in self.terms for variable in term))

    @property
    def predictors(self) -> tuple[str, ...]:
        """The columns that the right-hand side reads."""
        parts = (*self.variables, *self.offsets, *(smooth.variable for smooth in self.smooths))
        return tuple(dict.fromkeys(column for part in parts for column in part.columns))


def read_formula(formula: object, columns: Iterable[str]) -> tuple[str, Formula]:
    """The formula's text, with a `.` spelled out as the rest of `columns`, and its parts."""
    if not isinstance(formula, str):
        raise InputError(f"formula must be text such as 'y ~ x'; got {type(formula).__name__}.")
    limits.within(
        limits.MAX_FORMULA_LENGTH, len(formula), "The formula has {} characters", "Shorten it."
    )
    try:
        if re.search(r"(?<![\w.])\.(?![\w.])", formula):
            formula = _without_dot(formula, columns)
        return formula, _parse(formula)
    except InputError:
        raise
    # formulaic reports some malformed formulas by whichever built-in error they happen to cause.
    except (
        *(FormulaicError, SyntaxError, ValueError, TypeError, LookupError, AttributeError),
        *(StopIteration, RecursionError, MemoryError),
    ) as error:
        cause = unmask(str(getattr(error, "msg", error)).split("\n")[0]).rstrip(".")
        hint = (
            "There are no random effects such as (1 | g): use C(g), or cluster='g'."
            if "|" in formula.partition("~")[2]
            else "Write it like y ~ x + log(z), with arithmetic inside I() and `backticks` "
            "around a name that has spaces or signs."
        )
        raise InputError(f"Cannot read the formula {formula[:200]!r}: {cause}. {hint}") from error


def _without_dot(formula: str, columns: Iterable[str]) -> str:
    masked = mask(formula)
    dots, taken, on_left = [], set[str](), True
    for token in tokenize(masked):
        on_left = on_left and not token.token.startswith("~")
        if token.token == ".":
            dots.append(token.source_start)
        elif token.kind.value in ("name", "python"):
            expression = parse_expression(token.token)
            if on_left or expression.function in ("s", "offset"):
                taken.update(expression.columns)
    if not dots:
        return formula
    rest = [quote(column) for column in columns if column not in taken]
    if len(dots) > 1 or not rest:
        raise InputError(
            "A formula may have one '.', for the table's other columns, if it has any."
        )
    return f"{unmask(masked[: dots[0]])}({' + '.join(rest)}){unmask(masked[dots[0] + 1 :])}"


class _GuardedOperators(DefaultOperatorResolver):
    """formulaic's operators, refusing those that were meant as arithmetic or would explode."""

    def __init__(self) -> None:
        super().__init__()
        self.nesting: list[tuple[str, ...]] = []

    @property
    def operators(self) -> list[Any]:
        operators = super().operators
        for operator in operators:
            if operator.arity == 2 and not operator.structural:
                operator._to_terms = partial(self._guarded, operator.symbol, operator._to_terms)
        return operators

    def _guarded(self, symbol: str, apply: Callable[..., Any], left: Any, right: Any) -> Any:
        count = len(left) * len(right) if symbol not in "+-" else 0
        if symbol in ("**", "^"):
            power = _shown(right)
            if len(left) < 2 or not power.isdecimal() or int(power) < 2:
                raise InputError(
                    f"In a formula, {symbol} crosses terms and takes no power. "
                    f"For a power, write I({_shown(left, brackets=True)}**{power})."
                )
            count = len(left) ** min(int(power), 64)
        elif symbol in "*:" and len(left) == 1 and set(left) == set(right):
            name = _shown(left)
            raise InputError(f"{name}{symbol}{name} is just {name}. For a square: I({name}**2).")
        elif symbol == "-" and _shown(right) != "1" and not set(left) & set(right):
            name = _shown(right, brackets=True)
            raise InputError(
                f"In a formula, - removes a term, and {name} is not among those before it. "
                f"For a difference, write I(a - {name}); a name with a hyphen needs `backticks`."
            )
        elif symbol == "+" and (name := _shown(right)).startswith("s(") and right <= left:
            raise InputError(f"{name} is in the formula twice. Keep one.")
        elif symbol == "/":
            factors = [f.expr for term in left for f in term.factors]
            self.nesting.append(tuple(parse_expression(factor).label for factor in factors))
        limits.within(_MAX_PRODUCTS, count, "The formula crosses {} terms", "Use fewer.")
        terms = apply(left, right)
        limits.check_matrix_size(0, len(terms))
        return terms


def _shown(terms: Sequence[Any], *, brackets: bool = False) -> str:
    shown = unmask(" + ".join(":".join(f.expr for f in term.factors) for term in terms))
    return f"({shown})" if brackets and len(terms) > 1 else shown


@lru_cache(maxsize=256)
def _parse(formula: str) -> Formula:
    operators = _GuardedOperators()
    sides = DefaultFormulaParser(operator_resolver=operators).get_terms(mask(formula))
    if not hasattr(sides, "lhs"):
        raise InputError(f"The formula {formula!r} needs a response and a ~, as in 'y ~ x'.")
    if isinstance(sides.rhs, tuple):
        raise ValueError("| may stand only before trials(n), on the left of ~")
    seen: dict[str, Expression] = {}
    response, trials = _left_side(sides.lhs, seen)
    terms, offsets = [], []
    smooths: list[Smooth] = []
    for term in sorted(_terms(sides.rhs, seen), key=len):
        special = next((v for v in term if v.function in ("s", "offset", "trials")), None)
        if special is None:
            terms.append(term)
        elif special.function == "trials":
            raise InputError(f"{special.label} goes on the left: y | {special.label} ~ ...")
        elif len(term) > 1:
            raise InputError(f"{special.label} cannot be in an interaction; add it with + alone.")
        elif special.function == "offset":
            offsets.append(special)
        else:
            smooths.append(_smooth(special, smooths))
    if not terms:
        raise InputError("The formula has no linear term. Keep the intercept, or add a column.")
    return Formula(
        response, trials, tuple(terms), tuple(offsets), tuple(smooths), tuple(operators.nesting)
    )


def _terms(parsed: Iterable[Any], seen: dict[str, Expression]) -> Iterator[Term]:
    for term in parsed:
        factors = [factor for factor in term.factors if factor.expr != "1"]
        limits.within(
            limits.MAX_INTERACTION_ORDER, len(factors), "A term crosses {} variables", "Use fewer."
        )
        for factor in factors:
            if factor.eval_method.value == "literal":
                raise InputError("To multiply by a number in a formula, write I(2 * x).")
            if factor.expr not in seen:
                seen[factor.expr] = parse_expression(factor.expr)
        yield tuple(seen[factor.expr] for factor in factors)


def _left_side(parsed: Any, seen: dict[str, Expression]) -> tuple[Expression, Expression | None]:
    parts = [list(_terms(p, seen)) for p in (parsed if isinstance(parsed, tuple) else [parsed])]
    match parts:
        case [[(response,)]] if response.columns:
            return response, None
        case [[(response,)], [(trials,)]] if response.columns and trials.function == "trials":
            return response, trials
    raise InputError(
        "The left of ~ must be one column or expression, such as y, log(y) or I(a / b), "
        "or successes | trials(n). A name with spaces or signs needs `backticks`."
    )


def _smooth(call: Expression, earlier: list[Smooth]) -> Smooth:
    assert isinstance(call.node, ast.Call)
    label = f"s({quote(call.argument.label) if call.argument.is_column else call.argument.label})"
    if any(label == smooth.label for smooth in earlier):
        raise InputError(f"{label} is in the formula twice. Keep one.")
    return Smooth(label, call.argument, options(call.node))
