"""From the names in a PyMC model to functions of theta."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import expit, logit

from bayeslin.arrays import Floats, numerical
from bayeslin.errors import InputError, unknown
from bayeslin.models.pymc.density import Functions
from bayeslin.targets import Target, Targets

DEFAULT_TARGETS, MAX_TARGETS = 12, 100
_SCALES = {"logodds": "logit", "log_exp_m1": "inverse softplus", "cholesky-cov-packed": "log"}
_LINKS = {"log": (np.log, np.exp), "logit": (logit, expit)}
"""Scales on which a Deterministic may be linear, each with its inverse."""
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
        if not self.transform:
            return values
        out, known = values.copy(), np.isfinite(values)
        if known.any():
            theta = values[known, None] * self.weights
            out[known] = _flat(self.functions, self.variable, theta)[:, self.index]
        return out


@dataclass(frozen=True, eq=False)
class Linked(Target):
    """A Deterministic that is linear on the scale of a link, as an odds ratio is in logs."""

    constant: float
    link: str

    @property
    def scale(self) -> str:
        return self.link

    @property
    def offset(self) -> float:
        return self.constant

    def in_units(self, values: Floats) -> Floats:
        return _LINKS[self.link][1](values)


@dataclass(frozen=True, eq=False)
class Curved(Target):
    """Any other smooth function of theta, in its own units."""

    functions: Functions
    variable: str
    index: int

    linear: ClassVar[bool] = False

    def value(self, theta: Floats) -> Floats:
        return _flat(self.functions, self.variable, theta)[..., self.index]

    def gradient(self, theta: Floats) -> Floats:
        return self.functions.variable_gradient(self.variable, self.index, theta)


def _flat(functions: Functions, name: str, theta: Floats) -> Floats:
    return functions.variable(name, theta).reshape(*theta.shape[:-1], -1)


@numerical
def targets_of(functions: Functions, target: str | Sequence[str] | None) -> tuple[Targets, int]:
    """By default the free variables' elements, those of the smallest variables first.

    Imputed values are left out. The number says how many of those lay past the limit.
    """
    if target is None:
        free = [each for each in functions.graph.free if each not in functions.graph.imputed]
        free = sorted(free or functions.graph.free, key=lambda each: len(each.place))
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
        raise _too_many(len(chosen), next(iter(chosen)))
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
            index = squeezed.index(wanted)
            found = _elements(functions, variable)[index]
            return [found or _curved(functions, variable, index, labels[index])]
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
    graph = functions.graph
    labels = graph.elements(name, functions.variable(name, graph.starts[0]).shape)
    if len(labels) > MAX_TARGETS:
        raise _too_many(len(labels), labels[0])
    return [each or _curved(functions, name, i, labels[i]) for i, each in enumerate(found)]


def _too_many(count: int, example: str) -> InputError:
    return InputError(
        f"That is {count:,} targets, above the limit of {MAX_TARGETS}. Name single elements, such "
        f"as {example!r}."
    )


def _curved(functions: Functions, name: str, index: int, label: str) -> Target:
    # The first start is PyMC's own, where symmetry can make a gradient vanish.
    slopes = functions.variable_gradient(name, index, functions.graph.starts[1:])
    usable = np.isfinite(slopes).all(axis=1) & slopes.any(axis=1)
    if not usable.any():
        raise InputError(
            f"{label!r} cannot be a target: it does not vary smoothly with the parameters, so the "
            f"Laplace approximation gives it no Gaussian. Choose from: "
            f"{', '.join(each for each in _possible(functions) if each != name)}."
        )
    return Curved(label, slopes[usable][0], functions, name, index)


def _elements(functions: Functions, name: str) -> list[Target | None]:
    """Each element as a target, if some monotone map makes it affine in theta."""
    graph, unit = functions.graph, np.eye(functions.graph.size)
    origin = functions.variable(name, np.zeros(graph.size))
    offset, ahead = origin.ravel(), _flat(functions, name, unit)
    slopes = ahead - offset
    probes = np.random.default_rng(0).standard_normal((len(_PROBES), graph.size))
    probes *= np.array(_PROBES)[:, None]
    probes = np.vstack([probes, -probes])
    actual = _flat(functions, name, probes)
    rounding = 1e-13 * np.outer(
        1 + np.abs(probes).sum(axis=1), np.abs(offset) + np.abs(slopes).sum(axis=0)
    )
    affine = (np.abs(actual - offset - probes @ slopes) <= rounding).all(axis=0)
    affine &= np.isfinite(slopes).all(axis=0) & slopes.any(axis=0)
    free = next((f for f in graph.free if f.name == name), None)

    def element(i: int, label: str) -> Target | None:
        if affine[i]:
            return Element(label, slopes[:, i], functions, name, i, float(offset[i]))
        if free is None:
            return linked(i, label)
        if free.shape != free.value_shape:
            return None
        own = unit[free.place[i]]
        if free.place[i] in graph.angles:  # reported unwrapped, so an interval may pass pi
            return Element(label, own, functions, name, i)
        alone = _flat(functions, name, probes[1:3] * own)[:, i]
        if not np.allclose(alone, actual[1:3, i], rtol=1e-12, atol=0):
            return None
        return Element(label, own, functions, name, i, transform=free.transform)

    def linked(i: int, label: str) -> Target | None:
        for link, (forward, back) in _LINKS.items():
            constant = float(forward(offset[i]))
            weights = forward(ahead[:, i]) - constant
            fits = np.allclose(back(constant + probes @ weights), actual[:, i], 1e-8, 1e-300)
            if fits and np.isfinite(weights).all() and weights.any():
                return Linked(label, weights, constant, link)
        return None

    return [element(i, label) for i, label in enumerate(graph.elements(name, origin.shape))]


def _possible(functions: Functions) -> list[str]:
    graph = functions.graph
    free = [each.name for each in graph.free]
    return free + sorted(graph.variables.keys() - {*free, *(f.value_name for f in graph.free)})
