"""A smooth function of the coefficients, written in the formula language."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslin.arrays import Floats
from bayeslin.data import limits
from bayeslin.errors import InputError
from bayeslin.families import Family
from bayeslin.targets.arithmetic import Node, read_tree
from bayeslin.targets.base import Request, Target, checked_name
from bayeslin.targets.logarithmic import Logarithmic
from bayeslin.terms.matrix import ModelMatrix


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
    tree: Node
    parts: tuple[Target, ...]

    linear = False

    @property
    def guards(self) -> tuple[Target, ...]:
        return self.parts

    @property
    def reads(self) -> tuple[int, ...]:
        return tuple(sorted(self.tree.places()))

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
        with np.errstate(all="ignore"):
            tree = read_tree(self.expression, design)
            logged = tree.step == "exp"
            tree = tree.arguments[0] if logged else tree
            parts = dict(tree.guards()).items()
            guards = tuple(self._target(name, part, matrix) for name, part in parts)
            return [self._target(self.name, tree, matrix, logged, guards)]

    def _target(
        self,
        name: str,
        tree: Node,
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


def _direction(tree: Node, matrix: ModelMatrix) -> Floats:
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
