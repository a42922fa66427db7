"""Reading a PyMC model into a `Graph`.

The model is only read. Its `pm.Data` become constants, so a later `set_data` changes no result,
and its observations become inputs, so one compilation serves every simulated data set.
"""

from collections.abc import Mapping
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
from bayeslin.models.pymc.censoring import as_censored
from bayeslin.models.pymc.graph import Free, Graph

MAX_PARAMETERS = 500
_STARTS = 12


def graph_of(model: pm.Model, shifts: Mapping[Any, Any]) -> Graph:
    """A free variable that has a shift is reported, and given, as its value less that shift."""
    _refuse_unsuitable(model)
    free, start = _free_variables(model)
    theta = pt.tensor("theta", shape=start.shape, dtype="float64")
    observed = {rv.name: np.array(_value(model.rvs_to_values[rv])) for rv in model.observed_RVs}
    data = [pt.tensor(shape=y.shape, dtype=y.dtype) for y in observed.values()]

    drawn = [as_censored(model, rv, observed[rv.name]) for rv in model.observed_RVs]
    values = model.rvs_to_values | {
        rv: _like(model.rvs_to_values[original], y)
        for original, each, y in zip(model.observed_RVs, drawn, data, strict=True)
        for rv in (original, each.variable)
    }
    rvs = [*model.free_RVs, *(each.variable for each in drawn)]
    transforms = dict.fromkeys(values) | model.rvs_to_transforms
    conditions = {"rvs_to_values": values, "rvs_to_transforms": transforms}
    named = [*model.free_RVs, *model.deterministics]
    reported = [each - shifts[each] if each in shifts else each for each in named]
    terms = transformed_conditional_logp(
        rvs,
        jacobian=True,
        rvs_to_values={rv: values[rv] for rv in rvs},
        rvs_to_transforms=transforms,
    )
    potentials = replace_rvs_by_values(model.potentials, **conditions)
    unexplained = {
        each.name: term
        for each, term in zip(model.potentials, potentials, strict=True)
        if "prior" not in each.name.lower()
    }
    slices = {
        value: _like(value, theta[each.place.start : each.place.stop].reshape(each.value_shape))
        for each, value in zip(free, model.value_vars, strict=True)
    }
    sums = [
        pt.add(0.0, *(_plain(term).sum() for term in some)).astype("float64")
        for some in (terms + potentials, terms[: len(free)] + potentials, unexplained.values())
    ]
    log_density, log_prior, log_unexplained, *expressions = _frozen(
        [*sums, *model.value_vars, *replace_rvs_by_values(reported, **conditions)], slices
    )
    if find_rng_nodes([log_density, *model.rvs_to_values.values()]):
        raise InputError(
            "This model's log density is itself random, as with pm.Minibatch or pm.Simulator, so "
            "it has no mode. Give the model its full data and an explicit likelihood."
        )
    variables = {
        variable.name: expression
        for variable, expression in zip([*model.value_vars, *named], expressions, strict=True)
        if not find_rng_nodes([expression])
    }

    constrained = [_plain(rv).type() for rv in model.free_RVs]
    given = {rv: _like(rv, each) for rv, each in zip(model.free_RVs, constrained, strict=True)}
    given |= {rv: given[rv] + clone_replace(shift, given) for rv, shift in shifts.items()}
    forward = [
        transform.forward(rv, *rv.owner.inputs)
        if (transform := model.rvs_to_transforms[rv])
        else rv
        for rv in model.free_RVs
    ]
    unconstrained, *simulated = _frozen(
        [pt.concatenate([_plain(each).ravel() for each in forward]), *rvs[len(free) :]], given
    )
    rngs = {rng: rng.type() for rng in find_rng_nodes(simulated)}
    return Graph(
        free=free,
        observed=observed,
        potentials=tuple(each.name for each in model.potentials),
        unexplained=tuple(unexplained),
        coords={
            name: [model.coords.get(dim) for dim in dims]
            for name, dims in model.named_vars_to_dims.items()
        },
        starts=_starts(model, start),
        theta=theta,
        data=data,
        log_density=log_density,
        log_prior=log_prior,
        log_unexplained=log_unexplained,
        variables=variables,
        constrained=constrained,
        unconstrained=unconstrained,
        rngs=list(rngs.values()),
        simulated=clone_replace(simulated, rngs),
        unsimulable=_unsimulable(model) or next((o.obstacle for o in drawn if o.obstacle), ""),
        remarks=(*(each.remark for each in drawn if each.remark), *map(_about_shift, shifts)),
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


def _about_shift(rv: Any) -> str:
    return f"The prior of {rv.name} is for its value at the predictors' means, as in Bambi."


def _unsimulable(model: pm.Model) -> str:
    way_out = "Write the likelihood as a distribution with observed="
    if not model.observed_RVs:
        return f"it has no observed variable. {way_out}"
    if set(ancestors(model.potentials)) & set(model.observed_RVs):
        return f"a pm.Potential changes the likelihood of its observed variables. {way_out}"
    return ""
