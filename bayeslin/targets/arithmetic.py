"""Arithmetic on a model's coefficients, with its derivatives and its poles.

An expression is parsed as a formula's are, and becomes a tree of the steps listed here. Nothing
is passed to `eval`.
"""

import ast
import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslin.arrays import Floats
from bayeslin.data import Design, limits
from bayeslin.data.expressions import column_of, function_name, parse_expression, text
from bayeslin.data.quoting import loose, mask, quote
from bayeslin.data.transforms import ELEMENTWISE
from bayeslin.errors import InputError
from bayeslin.targets.coefficient import single_coefficient

_OPERATORS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.Pow: "pow"}
# Each step's derivatives in its arguments, given its own value and theirs.
_SLOPES: dict[str, Callable[..., tuple[Any, ...]]] = {
    "neg": lambda f, x: (-1,),
    "add": lambda f, x, y: (1, 1),
    "sub": lambda f, x, y: (1, -1),
    "mul": lambda f, x, y: (y, x),
    "truediv": lambda f, x, y: (1 / y, -f / y),
    "pow": lambda f, x, y: (y * x ** (y - 1), f * np.log(x)),
    "log": lambda f, x: (1 / x,),
    "log2": lambda f, x: (1 / (x * np.log(2)),),
    "log10": lambda f, x: (1 / (x * np.log(10)),),
    "log1p": lambda f, x: (1 / (1 + x),),
    "exp": lambda f, x: (f,),
    "exp2": lambda f, x: (f * np.log(2),),
    "expm1": lambda f, x: (f + 1,),
    "sqrt": lambda f, x: (0.5 / f,),
    "square": lambda f, x: (2 * x,),
    "sin": lambda f, x: (np.cos(x),),
    "cos": lambda f, x: (-np.sin(x),),
    "tan": lambda f, x: (1 + f**2,),
    "tanh": lambda f, x: (1 - f**2,),
    "arcsin": lambda f, x: (1 / np.sqrt(1 - x**2),),
    "arctan": lambda f, x: (1 / (1 + x**2),),
    "arcsinh": lambda f, x: (1 / np.hypot(1, x),),
    "logit": lambda f, x: (1 / (x * (1 - x)),),
    "expit": lambda f, x: (f * (1 - f),),
}
# Where a function of one argument stops being finite.
_EDGES = {
    **dict.fromkeys(("log", "log2", "log10", "sqrt"), (0.0,)),
    "log1p": (-1.0,),
    "logit": (0.0, 1.0),
    "arcsin": (-1.0, 1.0),
}


@dataclass(frozen=True)
class Node:
    """A step of `_SLOPES` with its arguments; or a `coefficient` at a place, or a `number`."""

    step: str
    arguments: tuple["Node", ...] = ()
    number: float = 0.0
    label: str = ""

    @property
    def constant(self) -> bool:
        return self.step == "number"

    @property
    def linear(self) -> bool:
        """Whether it is a weighted sum of coefficients, with no constant."""
        if self.step == "mul":
            return any(a.constant and b.linear for a, b in (self.arguments, self.arguments[::-1]))
        if self.step == "truediv":
            return self.arguments[0].linear and self.arguments[1].constant
        sums = self.step in ("coefficient", "neg", "add", "sub")
        return sums and all(each.linear for each in self.arguments)

    @property
    def never_negative(self) -> bool:
        """Whether its form shows as much, as that of a sum of squares does."""
        if self.step == "pow" and self.arguments[1].constant and self.arguments[1].number % 2 == 0:
            return True
        if self.step == "mul" and self.arguments[0] == self.arguments[1]:
            return True
        if self.step in ("add", "mul"):
            return all(each.never_negative for each in self.arguments)
        return self.step in ("square", "sqrt") or (self.constant and self.number >= 0)

    def places(self) -> set[int]:
        """Of the coefficients in it."""
        own = {int(self.number)} if self.step == "coefficient" else set()
        return own.union(*(each.places() for each in self.arguments))

    def evaluate(self, theta: Any, pt: Any = None) -> Any:
        """At an array of points or, given `pytensor.tensor`, as a graph."""
        if not self.arguments:
            return np.float64(self.number) if self.constant else theta[..., int(self.number)]
        return _function(self.step, pt)(*(each.evaluate(theta, pt) for each in self.arguments))

    def with_gradient(self, theta: Floats) -> tuple[Any, Floats]:
        gradient = np.zeros(theta.shape)
        if not self.arguments:
            if not self.constant:
                gradient[..., int(self.number)] = 1
            return self.evaluate(theta), gradient
        values, gradients = zip(*(a.with_gradient(theta) for a in self.arguments), strict=True)
        value = _function(self.step)(*values)
        slopes = _SLOPES[self.step](value, *values)
        for each, slope, inner in zip(self.arguments, slopes, gradients, strict=True):
            if not each.constant:
                gradient += np.expand_dims(slope, -1) * inner
        return value, gradient

    def guards(self) -> Iterator[tuple[str, "Node"]]:
        """The parts at whose zero it is infinite or undefined, each in words."""
        for each in self.arguments:
            yield from each.guards()
        first, last = (self.arguments or (self,))[0], (self.arguments or (self,))[-1]
        rising = self.step == "sqrt" or (self.step == "pow" and last.constant and last.number >= 0)
        if rising and (first.never_negative or (self.step == "pow" and last.number % 1 == 0)):
            return
        if self.step == "truediv" and not last.constant:
            yield from ((f"{each.label}, in its denominator,", each) for each in last.factors())
        elif self.step == "pow" and not first.constant:
            yield from ((each.label, each) for each in first.factors())
        elif self.step == "tan":
            yield f"the cosine of {first.label}", Node("cos", (first,))
        for edge in _EDGES.get(self.step, ()):
            if edge:
                yield (
                    f"{first.label} {-edge:+g}",
                    Node("sub", (first, Node("number", number=edge))),
                )
            else:
                yield from ((each.label, each) for each in first.factors())

    def factors(self) -> Iterator["Node"]:
        """It is zero where one of these is. Unlike a square, each changes sign there."""
        if self.step in ("mul", "neg", "truediv", "pow", "square", "sqrt"):
            for each in self.arguments[: 2 if self.step == "mul" else 1]:
                yield from each.factors()
        elif self.step not in ("number", "exp", "exp2", "expit"):
            yield self


def _function(step: str, pt: Any = None) -> Callable[..., Any]:
    if step not in ELEMENTWISE:
        return getattr(operator, step)
    return ELEMENTWISE[step][0] if pt is None else getattr(pt, step)


def _tree(node: ast.expr, design: Design) -> Node:
    if (name := column_of(node)) is not None:
        found = single_coefficient(design, name)
        # In a model of log(dose), the bare column could be read in two ways.
        if sorted(loose(found)) != sorted(loose(name)) and "[" not in found:
            raise InputError(f"{name!r} is not a coefficient of this model. Write {quote(found)}.")
        return Node("coefficient", number=design.names.index(found), label=found)
    step, operands = "", list[ast.expr]()
    match node:
        case ast.Constant(int() | float() as value):
            return Node("number", number=float(min(value, limits.MAX_MAGNITUDE)))
        case ast.Attribute():
            return Node("number", number=np.pi)
        case ast.UnaryOp(ast.UAdd(), inner) | ast.Call(ast.Name("I"), [inner]):
            return _tree(inner, design)
        case ast.UnaryOp(ast.USub(), inner):
            step, operands = "neg", [inner]
        case ast.BinOp(left, op, right):
            step, operands = _OPERATORS.get(type(op), ""), [left, right]
        case ast.Call(args=operands):
            step = function_name(node).replace("power", "pow")
    if step not in _SLOPES:
        functions = ", ".join(each for each in _SLOPES if each in ELEMENTWISE)
        raise InputError(
            f"{text(node)} is not a smooth function of the coefficients. Use numbers, + - * / ** "
            f"and these functions: {functions}."
        )
    built = Node(step, tuple(_tree(each, design) for each in operands), label=text(node))
    if not all(each.constant for each in built.arguments):
        return built
    if not abs(number := float(built.evaluate(None))) < limits.MAX_MAGNITUDE:
        raise InputError(f"{text(node)} is undefined or infinite. Change the expression.")
    return Node("number", number=number)


def _quoted(expression: str, names: tuple[str, ...]) -> str:
    """With backticks about each coefficient, such as `log(dose)`, that is written without."""
    awkward = sorted((name for name in names if quote(name) != name), key=len, reverse=True)
    spelt = {loose(name): name for name in awkward}
    patterns = (r"\s*".join(map(re.escape, re.findall(r"\w+|\S", name))) for name in awkward)
    pattern = rf"""`[^`]*`|"[^"]*"|'[^']*'|(?<![\w.])({"|".join(patterns) or "(?!)"})(?![\w.])"""
    return re.sub(pattern, lambda at: quote(spelt[loose(at[1])]) if at[1] else at[0], expression)


def read_tree(expression: str, design: Design) -> Node:
    try:
        node = parse_expression(mask(_quoted(expression, design.names))).node
    except InputError:
        raise
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise InputError(
            f"Cannot read {expression[:200]!r}. Write it like -Intercept / dose, with "
            "`backticks` around a coefficient whose name has spaces or signs."
        ) from error
    with np.errstate(all="ignore"):
        return _tree(node, design)
