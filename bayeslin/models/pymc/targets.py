"""From the names in a PyMC model to linear functions of theta."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Floats, numerical
from bayeslin.errors import InputError, unknown
from bayeslin.models.pymc.density import Functions
from bayeslin.targets import Target, Targets

DEFAULT_TARGETS, MAX_TARGETS = 12, 100
_SCALES = {"logodds": "logit", "log_exp_m1": "inverse softplus", "cholesky-cov-packed": "log"}
_PROBES = (1e-3, 0.3, 3.0, 30.0, 1e4)


@dataclass(frozen=True, eq=False)
class Element(Target):
    """`weights @ theta + constant`: an element of a variable, or its unconstrained form."""

    functions: Functions
    variable: str
    index: int
    """In the flattened variable."""
    constant: float = 0.0
    transform: str = ""

    @property
    def scale(self) -> str:
        return _SCALES.get(self.transform, self.transform)

    @property
    def offset(self) -> float:
        return self.constant

    def in_units(self, values: Floats) -> Floats:
        out = values.copy()
        for at in np.argwhere(np.isfinite(values)) if self.transform else ():
            theta = values[*at] * self.weights
            out[*at] = self.functions.variable(self.variable, theta).flat[self.index]
        return out


@numerical
def targets_of(functions: Functions, target: str | Sequence[str] | None) -> tuple[Targets, int]:
    """By default the free variables' elements, those of the smallest variables first.

    The number says how many of those lay past the limit.
    """
    if target is None:
        free = sorted(functions.graph.free, key=lambda each: len(each.place))
        every = [found for each in free for found in _whole(functions, each.name)]
        return Targets.of(every[:DEFAULT_TARGETS]), max(len(every) - DEFAULT_TARGETS, 0)
    names = (
        list(target) if isinstance(target, Sequence) and not isinstance(target, str) else [target]
    )
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError(
            f'target must be a name, such as "mu", or a list of names; got {target!r}.'
        )
    chosen = {found.name: found for name in names for found in _named(functions, str(name))}
    if len(chosen) > MAX_TARGETS:
        raise InputError(
            f"That is {len(chosen):,} targets, above the limit of {MAX_TARGETS}. Name single "
            f"elements, such as {next(iter(chosen))!r}."
        )
    return Targets.of(chosen.values()), 0


def _named(functions: Functions, name: str) -> list[Target]:
    graph = functions.graph
    if name in graph.variables:
        return _whole(functions, name)
    owners = [each for each in graph.variables if name.startswith(f"{each}[")]
    if not owners:
        raise unknown("target", name, _possible(functions))
    variable = max(owners, key=len)
    shape = functions.variable(variable, graph.starts[0]).shape
    labels = graph.elements(variable, shape)
    positions = [f"{variable}{list(at)}" for at in np.ndindex(shape)]
    for spellings in (labels, positions):  # a coordinate that is a number wins over a position
        squeezed = [each.replace(", ", ",") for each in spellings]
        if (wanted := name.replace(", ", ",")) in squeezed:
            if found := _elements(functions, variable)[squeezed.index(wanted)]:
                return [found]
            raise _not_linear(functions, name)
    raise unknown("target", name, labels)


def _whole(functions: Functions, name: str) -> list[Target]:
    """A simplex, an ordered vector and the like stand for their unconstrained coordinates."""
    found = _elements(functions, name)
    usable = [each for each in found if each]
    if len(usable) == len(found):
        return usable
    for each in functions.graph.free:
        if each.name == name:
            return _whole(functions, each.value_name)
    raise _not_linear(functions, name)


def _elements(functions: Functions, name: str) -> list[Target | None]:
    """Each element as a target, if it is affine in theta or a transform of one coordinate."""
    graph, unit = functions.graph, np.eye(functions.graph.size)

    def values(points: Floats) -> Floats:
        return np.array([functions.variable(name, at).ravel() for at in points])

    origin = functions.variable(name, np.zeros(graph.size))
    offset = origin.ravel()
    slopes = values(unit) - offset
    probes = np.random.default_rng(0).standard_normal((len(_PROBES), graph.size))
    probes *= np.array(_PROBES)[:, None]
    probes = np.vstack([probes, -probes])
    actual = values(probes)
    rounding = 1e-13 * np.outer(
        1 + np.abs(probes).sum(axis=1), np.abs(offset) + np.abs(slopes).sum(axis=0)
    )
    affine = (np.abs(actual - offset - probes @ slopes) <= rounding).all(axis=0)
    affine &= np.isfinite(slopes).all(axis=0) & slopes.any(axis=0)
    free = next((f for f in graph.free if f.name == name and f.shape == f.value_shape), None)

    def element(i: int, label: str) -> Target | None:
        if affine[i]:
            return Element(label, slopes[:, i], functions, name, i, float(offset[i]))
        if free is None:
            return None
        own = unit[free.place[i]]
        if not np.allclose(values(probes[1:3] * own)[:, i], actual[1:3, i], rtol=1e-12, atol=0):
            return None
        return Element(label, own, functions, name, i, transform=free.transform)

    return [element(i, label) for i, label in enumerate(graph.elements(name, origin.shape))]


def _possible(functions: Functions) -> list[str]:
    graph = functions.graph
    free = [each.name for each in graph.free]
    others = graph.variables.keys() - {*free, *(each.value_name for each in graph.free)}
    return free + [name for name in sorted(others) if all(_elements(functions, name))]


def _not_linear(functions: Functions, name: str) -> InputError:
    return InputError(
        f"{name!r} cannot be a target: it is not a linear function of the unconstrained "
        "parameters that varies with them, so the Laplace approximation gives it no Gaussian. "
        f"These can be: {', '.join(_possible(functions))}."
    )
