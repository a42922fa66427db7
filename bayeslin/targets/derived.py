"""A smooth function of the coefficients, written in the formula language.

The expression is parsed as a formula's are, and becomes a tree of the steps listed here. Nothing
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
from bayeslin.families import Family
from bayeslin.targets.base import Logarithmic, Request, Target, checked_name
from bayeslin.targets.coefficient import single_coefficient
from bayeslin.terms.matrix import ModelMatrix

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
class _Node:
    """A step of `_SLOPES` with its arguments; or a `coefficient` at a place, or a `number`."""

    step: str
    arguments: tuple["_Node", ...] = ()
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

    def guards(self) -> Iterator[tuple[str, "_Node"]]:
        """The parts at whose zero it is infinite or undefined, each in words."""
        for each in self.arguments:
            yield from each.guards()
        first, last = (self.arguments or (self,))[0], (self.arguments or (self,))[-1]
        whole_power = last.constant and last.number >= 0 and last.number % 1 == 0
        if self.step == "truediv" and not last.constant:
            yield from ((f"{each.label}, in its denominator,", each) for each in last.factors())
        elif self.step == "pow" and not first.constant and not whole_power:
            yield from ((each.label, each) for each in first.factors())
        elif self.step == "tan":
            yield f"the cosine of {first.label}", _Node("cos", (first,))
        for edge in _EDGES.get(self.step, ()):
            if edge:
                yield (
                    f"{first.label} {-edge:+g}",
                    _Node("sub", (first, _Node("number", number=edge))),
                )
            else:
                yield from ((each.label, each) for each in first.factors())

    def factors(self) -> Iterator["_Node"]:
        """It is zero where one of these is. Unlike a square, each changes sign there."""
        if self.step in ("mul", "neg", "truediv", "pow", "square", "sqrt"):
            for each in self.arguments[: 2 if self.step == "mul" else 1]:
                yield from each.factors()
        elif self.step not in ("number", "exp", "exp2", "expit"):
            yield self


def _function(step: str, pt: Any = None) -> Callable[..., Any]:
    if step not in ELEMENTWISE:
        return getattr(operator, step)  # type: ignore[no-any-return]
    return ELEMENTWISE[step][0] if pt is None else getattr(pt, step)  # type: ignore[no-any-return]


def _tree(node: ast.expr, design: Design) -> _Node:
    if (name := column_of(node)) is not None:
        found = single_coefficient(design, name)
        # In a model of log(dose), the bare column could be read in two ways.
        if sorted(loose(found)) != sorted(loose(name)) and "[" not in found:
            raise InputError(f"{name!r} is not a coefficient of this model. Write {quote(found)}.")
        return _Node("coefficient", number=design.names.index(found), label=found)
    step, operands = "", []
    match node:
        case ast.Constant(int() | float() as value):
            return _Node("number", number=float(min(value, limits.MAX_MAGNITUDE)))
        case ast.Attribute():
            return _Node("number", number=np.pi)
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
    built = _Node(step, tuple(_tree(each, design) for each in operands), label=text(node))
    if not all(each.constant for each in built.arguments):
        return built
    if not abs(number := float(built.evaluate(None))) < limits.MAX_MAGNITUDE:
        raise InputError(f"{text(node)} is undefined or infinite. Change the expression.")
    return _Node("number", number=number)


def _quoted(expression: str, names: tuple[str, ...]) -> str:
    """With backticks about each coefficient, such as `log(dose)`, that is written without."""
    awkward = sorted((name for name in names if quote(name) != name), key=len, reverse=True)
    spelt = {loose(name): name for name in awkward}
    patterns = (r"\s*".join(map(re.escape, re.findall(r"\w+|\S", name))) for name in awkward)
    pattern = rf"""`[^`]*`|"[^"]*"|'[^']*'|(?<![\w.])({"|".join(patterns) or "(?!)"})(?![\w.])"""
    return re.sub(pattern, lambda at: quote(spelt[loose(at[1])]) if at[1] else at[0], expression)


@dataclass(frozen=True, eq=False)
class LinearFunction(Logarithmic):
    expression: str

    @property
    def definition(self) -> str:
        return self.expression

    @property
    def remark(self) -> str:
        return f"{self.name} is {self.expression}." * (self.name != self.expression)


@dataclass(frozen=True, eq=False)
class Function(LinearFunction):
    tree: _Node
    parts: tuple[Target, ...]

    linear = False

    @property
    def guards(self) -> tuple[Target, ...]:
        return self.parts

    def value(self, theta: Floats) -> Floats:
        return np.asarray(self.tree.evaluate(theta))

    def gradient(self, theta: Floats) -> Floats:
        value, gradient = self.tree.with_gradient(theta)
        return np.where(np.isnan(value)[..., None], np.nan, gradient)

    def _graph(self, theta: Any, pt: Any) -> Any:
        return self.tree.evaluate(theta, pt)


@dataclass(frozen=True)
class Derived(Request):
    expression: str
    name: str

    kind = "derived"

    def resolve(self, matrix: ModelMatrix, family: Family) -> list[Target]:
        design = matrix.design
        if self.name in design.names and self.name != self.expression:
            raise InputError(f"{self.name!r} is already a coefficient. Choose another name=.")
        try:
            node = parse_expression(mask(_quoted(self.expression, design.names))).node
        except InputError:
            raise
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise InputError(
                f"Cannot read {self.expression[:200]!r}. Write it like -Intercept / dose, with "
                "`backticks` around a coefficient whose name has spaces or signs."
            ) from error
        with np.errstate(all="ignore"):
            tree = _tree(node, design)
            logged = tree.step == "exp"
            tree = tree.arguments[0] if logged else tree
            parts = dict(tree.guards()).items()
            guards = tuple(self._target(name, part, matrix) for name, part in parts)
            return [self._target(self.name, tree, matrix, logged, guards)]

    def _target(
        self,
        name: str,
        tree: _Node,
        matrix: ModelMatrix,
        logged: bool = False,
        guards: tuple[Target, ...] = (),
    ) -> Target:
        weights = _direction(tree, matrix)
        if not weights.any():
            raise InputError(
                f"{tree.label or self.expression} is constant or undefined, whatever the "
                "coefficients are. Change the expression."
            )
        if tree.linear:
            return LinearFunction(name, weights, logged, self.expression)
        return Function(name, weights, logged, self.expression, tree, guards)


def _direction(tree: _Node, matrix: ModelMatrix) -> Floats:
    """The gradient at an arbitrary point where there is one. It shows what the target involves."""
    width, rng = len(matrix.names), np.random.default_rng(0)
    points = np.zeros((60, width))
    points[:, : matrix.n_linear] = rng.uniform(-1, 1, (60, matrix.n_linear))
    points[:20, : matrix.n_linear] /= np.sqrt((matrix.design.x**2).mean(axis=0))
    points[40:] *= np.geomspace(10, 1e8, 20)[:, None]
    values, gradients = tree.with_gradient(points)
    usable = np.isfinite(values + gradients.sum(axis=1)) & gradients.any(axis=1)
    return gradients[usable.argmax()] if usable.any() else np.zeros(width)


def derived(expression: str, name: str | None = None) -> Derived:
    """A target that is a smooth function of the coefficients, such as a dose that affects half.

    It takes a formula's arithmetic and smooth functions. Where the data allow a denominator to be
    zero, its interval is unbounded. An outermost `exp` puts its Gaussian on the log scale.

    >>> derived("-Intercept / dose", name="ED50").name
    'ED50'
    """
    if not isinstance(expression, str) or not expression.strip():
        raise InputError(f'derived takes text, such as "-Intercept / dose"; got {expression!r}.')
    limits.within(
        limits.MAX_FORMULA_LENGTH,
        len(expression),
        "The expression has {} characters",
        "Shorten it.",
    )
    return Derived(expression.strip(), checked_name(name) or expression.strip())
