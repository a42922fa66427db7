"""A graph's log density and its exact derivatives, as functions of arrays.

Compiling costs seconds, so only what is called by the hundred thousand is compiled: the value with
its gradient and, for a study that needs many draws, the value alone. PyTensor interprets the rest.
"""

import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any, Self

import cloudpickle
import numba
import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.pytensorf import rewrite_pregrad
from pytensor.gradient import NullTypeGradError, grad
from pytensor.graph import rewrite_graph, vectorize_graph
from pytensor.graph.rewriting.basic import in2out
from pytensor.graph.utils import MethodNotDefined
from pytensor.tensor.rewriting.basic import local_view_op

from bayeslin.arrays import Floats, Ints
from bayeslin.errors import InputError
from bayeslin.inference.waiting import compiling
from bayeslin.models.pymc.graph import Data, Graph

_NO_DERIVATIVE = (NotImplementedError, NullTypeGradError, MethodNotDefined)
DIFFERENCE = 1e-4
"""In standard deviations. Differences of gradients then give the Hessian to about eight digits."""
_DIRECTIONS = 64
"""Rows of the Hessian computed at once, which bounds the memory."""
_ENTRIES = 2**20
"""Points times the size of the data, in one call of an interpreted function."""
_INTERPRETER = threading.Lock()
"""An interpreted function keeps its intermediate values, so threads must take turns."""


def _interpreted(inputs: Sequence[Any], outputs: Any) -> Callable[..., Any]:
    with compiling():
        function = pm.compile(inputs, outputs, mode="FAST_COMPILE", on_unused_input="ignore")

    def call(*arguments: Any) -> Any:
        with _INTERPRETER, np.errstate(all="ignore"):
            return function(*arguments)

    return call


class Functions:
    """Each is built on first use. A process that unpickles many copies builds them only once."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._batched: dict[Hashable, Callable[..., Any]] = {}

    def __reduce__(self) -> tuple[Callable[[bytes], "Functions"], tuple[bytes]]:
        return _restored, (self._pickled,)

    @cached_property
    def _pickled(self) -> bytes:
        return cloudpickle.dumps(self.graph)

    @cached_property
    def _value_and_gradient(self) -> tuple[Any, Any]:
        value = rewrite_pregrad(self.graph.log_density)
        try:
            return value, grad(value, self.graph.theta, disconnected_inputs="ignore")
        except _NO_DERIVATIVE as error:
            raise InputError(
                f"PyTensor cannot differentiate this model's log density: {error}"
            ) from error

    @cached_property
    def value_and_gradient(self) -> Callable[..., tuple[Floats, Floats]]:
        return self._compiled(*self._value_and_gradient)

    def _compiled(self, value: Any, gradient: Any) -> Callable[..., tuple[Floats, Floats]]:
        """Numba's own function: PyTensor's wrapper would cost more than most models do."""
        inputs, outputs = [self.graph.theta, *self.graph.data], [value, gradient]
        with compiling():
            jitted = pm.compile(inputs, outputs, mode="NUMBA", on_unused_input="ignore").vm.jit_fn
            jitted(self.graph.starts[0], *self._observed)  # Numba compiles at the first call
        return jitted

    @property
    def _observed(self) -> Data:
        return tuple(self.graph.observed.values())

    @cached_property
    def _sloped_loop(self) -> Callable[..., None]:
        return self._looped(self.value_and_gradient)

    @cached_property
    def _value_loop(self) -> Callable[..., None]:
        return self._looped(self._compiled(self._value_and_gradient[0], pt.zeros(0)))

    def _looped(self, function: Callable[..., tuple[Floats, Floats]]) -> Callable[..., None]:
        @numba.njit
        def loop(
            points: Floats, start: int, stop: int, values: Floats, gradients: Floats, data: Data
        ) -> None:
            for i in range(start, stop):
                value, gradient = function(points[i], *data)
                values[i] = value.item()
                for j in range(len(gradient)):  # a slice would take seconds to compile
                    gradients[i, j] = gradient[j]

        with compiling():
            loop(self.graph.starts, 0, 0, np.empty(0), np.empty((0, 0)), self._observed)
        return loop

    def evaluate(
        self, points: Floats, data: Sequence[Data], owner: Ints, sloped: bool = True
    ) -> tuple[Floats, Floats]:
        """The log density and, if `sloped`, its gradient at each point, given its `owner`'s data.

        Where either fails, the density counts as zero.
        """
        points = np.array(points, float, order="C")
        loop = self._sloped_loop if sloped else self._value_loop
        values, gradients = np.empty(len(points)), np.empty((len(points), sloped * points.shape[1]))
        firsts = np.flatnonzero(np.diff(owner, prepend=-1))
        edges = pairwise([*firsts.tolist(), len(points)])
        for (start, stop), member in zip(edges, owner[firsts].tolist(), strict=True):
            loop(points, start, stop, values, gradients, data[member])
        values[~np.isfinite(values + gradients.sum(axis=1))] = -np.inf
        return values, gradients

    @cached_property
    def hessian_times(self) -> Callable[..., Floats] | None:
        """(directions, theta, *data) -> directions @ Hessian; None if an Op has no such rule."""
        theta, directions = self.graph.theta, pt.dmatrix()
        direction = theta.type()
        try:
            slope = (self._value_and_gradient[1] * direction).sum()
            product: Any = grad(slope, theta, disconnected_inputs="ignore")
        except _NO_DERIVATIVE:
            return None
        products = vectorize_graph(product, {direction: directions}) + pt.zeros_like(directions)
        return _interpreted([directions, theta, *self.graph.data], products)

    def variable(self, name: str, theta: Floats) -> Floats:
        """A named variable's value. Here and below, leading axes of `theta` broadcast."""
        return self._at(("value", name), lambda: self.graph.variables[name], theta)

    def variable_gradient(self, name: str, index: int, theta: Floats) -> Floats:
        """Of one element of the flattened variable."""

        def gradient() -> Any:
            element = self.graph.variables[name].ravel()[index].astype("float64")
            try:
                return grad(element, self.graph.theta, disconnected_inputs="ignore")
            except _NO_DERIVATIVE as error:
                raise InputError(f"PyTensor cannot differentiate {name}: {error}") from error

        return self._at(("gradient", name, index), gradient, theta)

    def log_prior(self, theta: Floats) -> Floats:
        return self._at("prior", lambda: self.graph.log_prior, theta)

    def log_unexplained(self, theta: Floats) -> Floats:
        return self._at("unexplained", lambda: self.graph.log_unexplained, theta)

    def _at(self, key: Hashable, expression: Callable[[], Any], theta: Floats) -> Floats:
        graph, points = self.graph, theta.reshape(-1, theta.shape[-1])
        if key not in self._batched:
            rows = pt.tensor(shape=(None, graph.size), dtype="float64")
            # Named axes cannot be given a further one, so they are turned into plain ones. And a
            # Deterministic's view would be taken of one point at a time.
            one: Any = rewrite_graph(
                expression(), ["lower_xtensor"], in2out(local_view_op), clone=True
            )
            many: Any = vectorize_graph(one, {graph.theta: rows})
            if many.ndim == one.ndim:  # it does not depend on theta
                many = pt.repeat(many[None], rows.shape[0], axis=0)
            self._batched[key] = _interpreted([rows, *graph.data], many)
        count = max(_ENTRIES // (graph.size + sum(y.size for y in self._observed)), 1)
        blocks = np.split(points, range(count, len(points), count))
        values = np.concatenate([self._batched[key](each, *self._observed) for each in blocks])
        return values.astype(float).reshape(theta.shape[:-1] + values.shape[1:])

    @cached_property
    def unconstrain(self) -> Callable[..., Floats]:
        """A value for each free variable -> theta."""
        return _interpreted(self.graph.constrained, self.graph.unconstrained)

    @cached_property
    def _simulator(self) -> Callable[..., list[np.ndarray]]:
        return _interpreted([*self.graph.constrained, *self.graph.rngs], self.graph.simulated)

    def simulate(self, values: Sequence[Floats], rng: np.random.Generator) -> Data:
        """New observations, given a value for each free variable."""
        graph = self.graph
        seeds = rng.integers(2**63, size=len(graph.rngs))
        drawn = self._simulator(*values, *map(np.random.default_rng, seeds))
        return tuple(
            np.array(new, dtype=old.dtype, order="C")
            for new, old in zip(drawn, graph.observed.values(), strict=True)
        )


@lru_cache(maxsize=8)
def _restored(pickled: bytes) -> Functions:
    return Functions(cloudpickle.loads(pickled))


@dataclass(frozen=True, eq=False)
class Density:
    """The unnormalised log posterior of theta, given one data set."""

    functions: Functions
    data: Data

    @classmethod
    def observed(cls, functions: Functions) -> Self:
        return cls(functions, tuple(functions.graph.observed.values()))

    @property
    def graph(self) -> Graph:
        return self.functions.graph

    @property
    def cost(self) -> int:
        """Roughly the nanoseconds of one evaluation; counted, since a timing would not repeat."""
        rows, size = sum(y.size for y in self.data) or 200, self.graph.size
        return 2500 + 30 * size + rows * (15 + size // 3)

    def at(self, theta: Floats) -> tuple[float, Floats]:
        """The value and the gradient. Where either fails, the density counts as zero."""
        value, gradient = self.functions.value_and_gradient(np.ascontiguousarray(theta), *self.data)
        return (float(value) if np.isfinite(value + gradient.sum()) else -np.inf), gradient

    def log(self, points: Floats) -> Floats:
        return self._evaluate(points)[0]

    def score(self, points: Floats) -> Floats:
        return self._evaluate(points)[1]

    def _evaluate(self, points: Floats) -> tuple[Floats, Floats]:
        return self.functions.evaluate(points, [self.data], np.zeros(len(points), int))

    def information(self, points: Floats) -> Floats:
        """Minus the Hessian at each point."""
        hessians = np.array([self._hessian(point) for point in points])
        return -(hessians + hessians.mT) / 2

    def _hessian(self, theta: Floats) -> Floats:
        """Exact, unless PyTensor lacks a second derivative: then from differences of gradients."""
        unit = np.eye(len(theta))
        if (times := self.functions.hessian_times) is not None:
            blocks = np.split(unit, range(_DIRECTIONS, len(unit), _DIRECTIONS))
            exact = np.vstack([times(block, theta, *self.data) for block in blocks])
            if np.isfinite(exact).all():
                return exact
        return self.differenced_hessian(theta)

    def differenced_hessian(self, theta: Floats) -> Floats:
        """To about eight digits, and many times sooner than the exact one is interpreted."""
        unit, steps = np.eye(len(theta)), 1e-2 * DIFFERENCE * (1 + np.abs(theta))
        for _ in range(2):  # the first pass finds each coordinate's scale
            rough = (
                (self.score(theta + steps * unit) - self.score(theta - steps * unit))
                / 2
                / steps[:, None]
            )
            curvature = np.abs(np.diag(rough))
            steps = np.where(curvature > 0, DIFFERENCE / np.sqrt(curvature), steps)
        return rough
