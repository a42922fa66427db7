"""A snapshot of a PyMC model: symbolic functions of one unconstrained vector, theta.

The model is only read. Its `pm.Data` become constants, so a later `set_data` changes no result,
and its observations become inputs, so one compilation serves every simulated data set.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_fn
from pymc.logprob.basic import transformed_conditional_logp
from pymc.logprob.utils import replace_rvs_by_values
from pymc.pytensorf import find_rng_nodes
from pytensor.compile import SharedVariable
from pytensor.graph import ancestors, clone_replace
from pytensor.xtensor.type import XTensorType, as_xtensor

from bayeslin.arrays import Floats
from bayeslin.errors import InputError

MAX_PARAMETERS = 500
_STARTS = 12

type Data = tuple[np.ndarray, ...]
"""A value for each observed variable."""


@dataclass(frozen=True)
class Free:
    """A free variable, and its place in theta."""

    name: str
    shape: tuple[int, ...]
    transform: str
    """PyMC's name for the map to the unconstrained scale; empty if there is none."""
    value_name: str
    """PyMC's name for the unconstrained variable, such as `sigma_log__`."""
    value_shape: tuple[int, ...]
    start: int

    @property
    def place(self) -> range:
        return range(self.start, self.start + math.prod(self.value_shape))


@dataclass(frozen=True, eq=False)
class Graph:
    free: tuple[Free, ...]
    observed: dict[str, np.ndarray]
    potentials: tuple[str, ...]
    coords: dict[str, list[tuple[Any, ...] | None]]
    """For each named variable, the labels along each axis that has some."""
    starts: Floats
    """PyMC's initial point, then points scattered about it or drawn from the prior."""
    theta: Any
    data: list[Any]
    log_density: Any
    """Of `theta` and `data`, with the Jacobian."""
    variables: dict[str, Any]
    """Each free variable and Deterministic in its own units, and each unconstrained variable."""
    constrained: list[Any]
    unconstrained: Any
    """Theta, as a function of `constrained`: a value for each free variable."""
    rngs: list[Any]
    simulated: list[Any]
    """New observations, as a function of `constrained` and `rngs`."""
    unsimulable: str
    """Why `simulated` would not be draws from the model's likelihood; empty if it is."""

    @property
    def size(self) -> int:
        return self.starts.shape[1]

    def elements(self, name: str, shape: Sequence[int]) -> list[str]:
        """A name for each element of a variable, by coordinate where it has them."""
        axes = self.coords.get(name) or [None] * len(shape)
        labels = [
            axis if axis and len(set(map(str, axis))) == n else range(n)
            for axis, n in zip(axes, shape, strict=True)
        ]
        return [f"{name}[{', '.join(map(str, at))}]" if at else name for at in product(*labels)]

    def names(self, coordinates: Sequence[int] | np.ndarray) -> str:
        """These coordinates of theta, for a message."""
        every = [
            label
            for each in self.free
            for label in self.elements(
                each.name if each.shape == each.value_shape else each.value_name, each.value_shape
            )
        ]
        listed = [every[i] for i in coordinates]
        if len(listed) > 8:
            listed[7:] = [f"{len(listed) - 7} more"]
        return " and ".join(filter(None, [", ".join(listed[:-1]), listed[-1]]))


def graph_of(model: pm.Model) -> Graph:
    _refuse_unsuitable(model)
    free, start = _free_variables(model)
    theta = pt.tensor("theta", shape=start.shape, dtype="float64")
    observed = {rv.name: np.array(_value(model.rvs_to_values[rv])) for rv in model.observed_RVs}
    data = [pt.tensor(shape=y.shape, dtype=y.dtype) for y in observed.values()]

    values = model.rvs_to_values | {
        rv: _like(model.rvs_to_values[rv], y)
        for rv, y in zip(model.observed_RVs, data, strict=True)
    }
    conditions = {"rvs_to_values": values, "rvs_to_transforms": model.rvs_to_transforms}
    named = [*model.free_RVs, *model.deterministics]
    terms = transformed_conditional_logp(model.basic_RVs, jacobian=True, **conditions)
    terms += replace_rvs_by_values(model.potentials, **conditions)
    slices = {
        value: _like(value, theta[each.place.start : each.place.stop].reshape(each.value_shape))
        for each, value in zip(free, model.value_vars, strict=True)
    }
    total = pt.add(0.0, *(_plain(term).sum() for term in terms)).astype("float64")
    log_density, *expressions = _frozen(
        [total, *replace_rvs_by_values(named, **conditions), *model.value_vars], slices
    )
    if find_rng_nodes([log_density, *model.rvs_to_values.values()]):
        raise InputError(
            "This model's log density is itself random, as with pm.Minibatch or pm.Simulator, so "
            "it has no mode. Give the model its full data and an explicit likelihood."
        )
    variables = {
        variable.name: expression
        for variable, expression in zip([*named, *model.value_vars], expressions, strict=True)
        if not find_rng_nodes([expression])
    }

    constrained = [_plain(rv).type() for rv in model.free_RVs]
    given = {rv: _like(rv, each) for rv, each in zip(model.free_RVs, constrained, strict=True)}
    forward = [
        transform.forward(rv, *rv.owner.inputs)
        if (transform := model.rvs_to_transforms[rv])
        else rv
        for rv in model.free_RVs
    ]
    unconstrained, *simulated = _frozen(
        [pt.concatenate([_plain(each).ravel() for each in forward]), *model.observed_RVs], given
    )
    rngs = {rng: rng.type() for rng in find_rng_nodes(simulated)}
    return Graph(
        free=free,
        observed=observed,
        potentials=tuple(each.name for each in model.potentials),
        coords={
            name: [model.coords.get(dim) for dim in dims]
            for name, dims in model.named_vars_to_dims.items()
        },
        starts=_starts(model, start),
        theta=theta,
        data=data,
        log_density=log_density,
        variables=variables,
        constrained=constrained,
        unconstrained=unconstrained,
        rngs=list(rngs.values()),
        simulated=clone_replace(simulated, rngs),
        unsimulable=_unsimulable(model),
    )


def _refuse_unsuitable(model: pm.Model) -> None:
    if not model.free_RVs:
        raise InputError("This PyMC model has no free variables, so it has no posterior.")
    if discrete := [model.values_to_rvs[value].name for value in model.discrete_value_vars]:
        raise InputError(
            f"This model has discrete parameters ({', '.join(discrete)}), and a Gaussian cannot "
            "approximate them. Sum them out, with pm.Mixture or pymc_extras.marginalize."
        )


def _free_variables(model: pm.Model) -> tuple[tuple[Free, ...], Floats]:
    point = model.initial_point(random_seed=0)
    start = _flat(model, point)
    if len(start) > MAX_PARAMETERS:
        raise InputError(
            f"This model has {len(start):,} parameters, above the limit of {MAX_PARAMETERS}."
        )
    shapes = model.eval_rv_shapes()
    free, at = [], 0
    for rv, value in zip(model.free_RVs, model.value_vars, strict=True):
        transform = model.rvs_to_transforms[rv]
        shape = tuple(map(int, shapes[rv.name]))
        kind = transform.name if transform else ""
        free.append(Free(rv.name, shape, kind, value.name, point[value.name].shape, at))
        at = free[-1].place.stop
    return tuple(free), start


def _flat(model: pm.Model, point: dict[str, np.ndarray]) -> Floats:
    return np.concatenate([np.ravel(point[value.name]) for value in model.value_vars], dtype=float)


def _starts(model: pm.Model, start: Floats) -> Floats:
    """They depend on no seed, so neither do the modes that they lead to."""
    noise = np.random.default_rng(0).uniform(-2, 2, (_STARTS // 2, len(start)))
    noise *= np.geomspace(0.5, 5, len(noise))[:, None]
    starts = start + np.stack([noise, -noise], axis=1).reshape(_STARTS, -1)
    draw = make_initial_point_fn(model=model, default_strategy="prior", return_transformed=True)
    try:
        prior = np.array([_flat(model, draw(seed)) for seed in range(_STARTS)])
    except (NotImplementedError, ValueError):  # a flat prior, or draws too extreme to go on from
        return np.vstack([start, starts])
    return np.vstack([start, np.stack([starts, prior], axis=1).reshape(2 * _STARTS, -1)])


def _plain(variable: Any) -> Any:
    """Without the named axes that `pymc.dims` gives its variables."""
    return pt.as_tensor(variable, allow_xtensor_conversion=True)


def _like(variable: Any, tensor: Any) -> Any:
    """The tensor, fit to stand in for the variable."""
    tensor = tensor.astype(variable.dtype)
    return as_xtensor(tensor, variable.dims) if isinstance(variable.type, XTensorType) else tensor


def _value(variable: Any) -> np.ndarray:
    return pm.pytensorf.compile([], variable, mode="FAST_COMPILE")()


def _frozen(outputs: list[Any], replacements: dict[Any, Any]) -> list[Any]:
    """Copies of the outputs, with the replacements made and every `pm.Data` a constant."""
    constants = {
        each: _like(each, pt.constant(each.get_value()))
        for each in ancestors(outputs)
        if isinstance(each, SharedVariable) and isinstance(each.type, pt.TensorType | XTensorType)
    }
    return clone_replace(list(map(_plain, outputs)), constants | replacements)


def _unsimulable(model: pm.Model) -> str:
    if not model.observed_RVs:
        return "it has no observed variable"
    if set(ancestors(model.potentials)) & set(model.observed_RVs):
        return "a pm.Potential changes the likelihood of its observed variables"
    return ""
