"""A formula's text as its parts. formulaic does the algebra of terms; its traps are refused."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver
from formulaic.parser.algos.tokenize import tokenize

from bayeslin.arguments import one_of
from bayeslin.data import limits
from bayeslin.data.bars import BarTerm, split_bars
from bayeslin.data.expressions import Expression, parse_expression
from bayeslin.data.parts import Formula, Random, SmoothCall, Term
from bayeslin.data.quoting import mask, quote, unmask
from bayeslin.errors import InputError

_MAX_PRODUCTS = 50_000
# What a first column without a name is called: R and pandas write their row numbers there.
_ROW_NUMBERS = ("", "Unnamed: 0")
_SPECIAL = ("s", "offset", "trials", "event")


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
        raise InputError(
            f"Cannot read the formula {formula[:200]!r}: {cause}. Write it like y ~ x + log(z), "
            "with arithmetic inside I() and `backticks` around a name that has spaces or signs."
        ) from error


def _without_dot(formula: str, columns: Iterable[str]) -> str:
    masked = mask(formula)
    dots, taken, on_left = [], set[str](), True
    _, bars, absorbed = split_bars(masked)
    for factors in filter(None, (*(bar.factors for bar in bars), absorbed)):
        taken.update(column for factor in _factors(factors) for column in factor)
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
    rest = [quote(column) for column in columns if column not in (*taken, *_ROW_NUMBERS)]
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
    parser = DefaultFormulaParser(operator_resolver=operators)
    rest, bars, absorbed = split_bars(mask(formula))
    sides = parser.get_terms(rest)
    if not hasattr(sides, "lhs"):
        raise InputError(f"The formula {formula!r} needs a response and a ~, as in 'y ~ x'.")
    seen: dict[str, Expression] = {}
    response, trials, event = _left_side(sides.lhs, seen)
    terms, offsets = [], []
    smooths: list[SmoothCall] = []
    for term in sorted(_terms(sides.rhs, seen), key=len):
        special = next((v for v in term if v.function in _SPECIAL), None)
        if special is None:
            terms.append(term)
        elif special.function in ("trials", "event"):
            raise InputError(f"{special.label} goes on the left: y | {special.label} ~ ...")
        elif len(term) > 1:
            raise InputError(f"{special.label} cannot be in an interaction; add it with + alone.")
        elif special.function == "offset":
            offsets.append(special)
        else:
            smooths.append(_smooth(special, smooths))
    random = tuple(term for bar in bars for term in _random(bar, parser, seen))
    _check_repeats(random)
    side = event.options.get("side", "right") if event else "right"
    return Formula(
        response=response,
        trials=trials,
        status=event and event.argument,
        side=one_of("side", side, ("right", "left")),
        terms=tuple(terms),
        offsets=tuple(offsets),
        smooths=tuple(smooths),
        random=random,
        absorbed=() if absorbed is None else _factors(absorbed),
        nesting=tuple(operators.nesting),
    )


def _factors(masked: str) -> tuple[tuple[str, ...], ...]:
    """The factors to the right of a bar, each as the columns that it crosses."""
    refusal = InputError(
        "After a bar come the columns that group the rows, as in (1 | g), (1 | a/b), (1 | a:b) "
        f"or y ~ x | firm + year; got {unmask(masked).strip()!r}. Other terms go before the bar."
    )
    if re.search(r"[|~[]", masked):
        raise refusal
    parser = DefaultFormulaParser(operator_resolver=_GuardedOperators(), include_intercept=False)
    # fixest crosses with ^.
    terms = _terms(parser.get_terms(masked.replace("^", ":")).root, {})
    factors = [[v.argument if v.function == "C" else v for v in term] for term in terms]
    if not (factors and all(factor and all(v.is_column for v in factor) for factor in factors)):
        raise refusal
    return tuple(dict.fromkeys(tuple(v.columns[0] for v in factor) for factor in factors))


def _random(bar: BarTerm, parser: Any, seen: dict[str, Expression]) -> list[Random]:
    terms = tuple(sorted(_terms(parser.get_terms(bar.effects).root, seen), key=len))
    if not terms or any(v.function in _SPECIAL for term in terms for v in term):
        raise InputError(
            "Before the bar of a random effect come linear terms, as in (1 | g) or (1 + x | g); "
            f"got {unmask(bar.effects).strip()!r}."
        )
    return [Random(terms, by, bar.correlated) for by in _factors(bar.factors)]


def _check_repeats(random: Iterable[Random]) -> None:
    owners: dict[tuple[frozenset[str], frozenset[Expression]], Random] = {}
    for each in random:
        for term in each.terms:
            first = owners.setdefault((frozenset(each.by), frozenset(term)), each)
            if first is not each:
                raise InputError(
                    f"{first.label} and {each.label} give the same effect twice. Keep one; "
                    "a slope without an intercept is (0 + x | g)."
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


def _left_side(parsed: Any, seen: dict[str, Expression]) -> tuple[Expression, Any, Any]:
    """The response, and the calls of trials() and event(), each None if it is not there."""
    parts = [list(_terms(p, seen)) for p in (parsed if isinstance(parsed, tuple) else [parsed])]
    match parts:
        case [[(response,)]] if response.columns:
            return response, None, None
        case [[(response,)], [(trials,)]] if response.columns and trials.function == "trials":
            return response, trials, None
        case [[(response,)], [(event,)]] if response.columns and event.function == "event":
            return response, None, event
    raise InputError(
        "The left of ~ must be one column or expression, such as y, log(y) or I(a / b), "
        "or successes | trials(n), or time | event(status). A name with spaces or signs needs "
        "`backticks`."
    )


def _smooth(call: Expression, earlier: list[SmoothCall]) -> SmoothCall:
    label = f"s({quote(call.argument.label) if call.argument.is_column else call.argument.label})"
    if any(label == smooth.label for smooth in earlier):
        raise InputError(f"{label} is in the formula twice. Keep one.")
    return SmoothCall(label, call.argument, call.options)
