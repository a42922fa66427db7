"""What may stand inside a formula's brackets.

Python's parser gives the syntax tree, and anything outside a short list is refused here. Nothing
is ever passed to `eval`: `evaluation` walks the tree itself.
"""

import ast
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslin.data import limits
from bayeslin.data.quoting import column_name, tidy, unmask
from bayeslin.data.transforms import ELEMENTWISE, EXPANSIONS, SCALINGS
from bayeslin.errors import InputError, unknown

ARITHMETIC: dict[type, Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
}
COMPARISONS: dict[type, Any] = {
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
# Functions of one variable that make a whole term, with their options in positional order.
TERMS: dict[str, tuple[str, ...]] = {
    "s": ("basis", "size", "prior"),
    "offset": (),
    "trials": (),
    "event": ("side",),
    "C": ("contrasts", "levels"),
    **EXPANSIONS,
}
_ONE_VARIABLE = {"I": (), **SCALINGS, **TERMS}
_ELSEWHERE = {
    "factor": "Write C(column).",
    "as.factor": "Write C(column).",
    "cbind": "Write successes | trials(n) ~ ...",
    "Surv": "Write time | event(status) ~ ...",
    "strata": "Put strata or matched sets after a bar: y ~ x | g. A survey's go in strata=.",
    "cluster": "Pass the column as cluster=.",
    "ordered": "Write C(column, levels=['low', 'high']), with family='ordinal'.",
    "ln": "Write log(column).",
    "ifelse": "Write where(condition, a, b).",
}


@dataclass(frozen=True, eq=False)
class Expression:
    """A checked expression, such as `x`, `log(x + 1)` or `s(z, size=8)`."""

    label: str
    node: ast.expr
    columns: tuple[str, ...]

    @property
    def function(self) -> str | None:
        """The outermost function, if there is one."""
        return function_name(self.node) if isinstance(self.node, ast.Call) else None

    @property
    def options(self) -> dict[str, Any]:
        """The options of the outermost function, if it makes a term."""
        node = self.node
        return options(node) if isinstance(node, ast.Call) and self.function in TERMS else {}

    @property
    def is_column(self) -> bool:
        return column_of(self.node) is not None

    @property
    def argument(self) -> "Expression":
        """The variable that the outermost function is applied to."""
        assert isinstance(self.node, ast.Call)
        return Expression(_label(self.node.args[0]), self.node.args[0], self.columns)


def parse_expression(masked: str) -> Expression:
    node = ast.parse(masked.strip(), mode="eval").body
    columns: list[str] = []
    _check(node, columns, depth=0)
    return Expression(_label(node), node, tuple(dict.fromkeys(columns)))


def text(node: ast.expr) -> str:
    return unmask(ast.unparse(node))


def _label(node: ast.expr) -> str:
    return column_name(_dotted(node) or "") or text(node)


def _dotted(node: ast.expr) -> str | None:
    """A name such as `Sepal.Length`: a dot is part of a name here, and looks nothing up."""
    if isinstance(node, ast.Attribute) and (owner := _dotted(node.value)):
        return f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def function_name(call: ast.Call) -> str:
    return column_name(_dotted(call.func) or text(call.func)).removeprefix("np.")


def column_of(node: ast.expr) -> str | None:
    """The column that `node` names, if it is no more than a name."""
    match node:
        case ast.Call(func=ast.Name("Q"), args=[ast.Constant(str(name))], keywords=[]):
            return tidy(name)
    dotted = _dotted(node)
    return None if dotted in (None, "np.pi") else column_name(dotted or "")


def options(call: ast.Call) -> dict[str, Any]:
    """A call's options by name, each a plain value. A contrast is (its name, its reference)."""
    function = function_name(call)
    names = _ONE_VARIABLE[function]
    positional = call.args[1:]
    if not call.args or len(positional) > (0 if function == "s" else len(names)):
        named = f", then options by name ({', '.join(names)})" if names else " and nothing else"
        raise InputError(f"{text(call)}: {function}() takes one variable{named}.")
    given = dict(zip(names, positional, strict=False))
    for keyword in call.keywords:
        if not names or keyword.arg in given:
            raise InputError(f"{text(call)}: remove the option {keyword.arg}.")
        if keyword.arg not in names:
            raise unknown(f"option of {function}()", keyword.arg, names)
        given[keyword.arg] = keyword.value
    return {
        name: _contrast(node) if name == "contrasts" else _literal(node)
        for name, node in given.items()
    }


def _literal(node: ast.expr) -> Any:
    match node:
        case ast.Constant(str() | int() | float() | None as value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as value)):
            return -value
        case ast.List(items) | ast.Tuple(items) if not any(hasattr(i, "elts") for i in items):
            return [_literal(item) for item in items]
    raise InputError(f"An option must be a number, or text in quotes; got {text(node)}.")


def _contrast(node: ast.expr) -> tuple[str, Any]:
    given: list[ast.expr] = []
    if isinstance(node, ast.Call):
        given = node.args + [k.value for k in node.keywords]
        node = node.func
    name = text(node).removeprefix("contr.").lower()
    if len(given) > (name == "treatment"):
        raise InputError("The one option of a contrast is a reference, as in Treatment('placebo').")
    return name, _literal(given[0]) if given else None


def _check(node: ast.expr, columns: list[str], depth: int) -> None:
    """Refuse all but the listed syntax, and collect the columns."""
    limits.within(limits.MAX_NESTING, depth, "An expression nests {} steps", "Compute a column.")
    if (column := column_of(node)) is not None:
        columns.append(column)
        return
    for child in _operands(node, depth):
        _check(child, columns, depth + 1)


def _operands(node: ast.expr, depth: int) -> list[ast.expr]:
    match node:
        case ast.Constant(int() | float() | str()) | ast.Attribute(ast.Name("np"), "pi"):
            return []
        case ast.BinOp(op=ast.BitXor()):
            raise InputError(f"{text(node)}: write a power with **, as in I(x**2), not with ^.")
        case ast.BinOp(left, op, right) if type(op) in (*ARITHMETIC, ast.BitAnd, ast.BitOr):
            return [left, right]
        case ast.UnaryOp(operand=operand):
            return [operand]
        case ast.BoolOp(values=values):
            return values
        case ast.Compare(left, ops, rest) if all(type(op) in COMPARISONS for op in ops):
            for side in (left, *rest):
                if isinstance(side, ast.BinOp) and isinstance(side.op, ast.BitAnd | ast.BitOr):
                    raise InputError(
                        f"{text(node)}: put each comparison in brackets, as in (a > 0) & (b > 0)."
                    )
            return [left, *rest]
        case ast.Call():
            return _arguments(node, depth)
    raise InputError(
        f"{text(node)} is not allowed in a formula, which may hold only columns, numbers, "
        "arithmetic, comparisons and the listed functions. Compute it as a column of the table."
    )


def _arguments(call: ast.Call, depth: int) -> list[ast.expr]:
    function = function_name(call)
    if function in ELEMENTWISE:
        count = ELEMENTWISE[function][1]
        if len(call.args) != count or call.keywords:
            raise InputError(f"{text(call)}: {function}() takes {count} unnamed argument(s).")
        return call.args
    if function in _ELSEWHERE:
        raise InputError(
            f"{function}() is not a function of these formulas. {_ELSEWHERE[function]}"
        )
    if function not in _ONE_VARIABLE:
        error = unknown("function", function, [*_ONE_VARIABLE, *ELEMENTWISE])
        raise InputError(f"{error} A column name with brackets or spaces needs `backticks`.")
    if function in TERMS and depth:
        raise InputError(f"{text(call)} is a term of its own; it cannot be inside an expression.")
    options(call)
    return call.args[:1]
