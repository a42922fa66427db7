"""Draws as ArviZ expects them."""

from typing import Any

import numpy as np

from bayeslin.arrays import Floats
from bayeslin.errors import InputError
from bayeslin.families import Family
from bayeslin.families.bound import Bound
from bayeslin.families.records import Responses
from bayeslin.models.regression.solution import Solution

MAX_POINTWISE = 200_000_000
"""Draws times rows, for the groups that hold a value for each."""
MAX_DRAWN = 100_000_000
"""Draws, over all chains, times parameters."""


def check_draws(count: int, size: int) -> None:
    """Refuse `count` draws of `size` parameters, if they would not fit in memory."""
    if count * size > MAX_DRAWN:
        raise InputError(
            f"{count:,} draws of {size:,} parameters are {count * size:,} numbers, above the "
            f"limit of {MAX_DRAWN:,}. Use fewer draws or chains."
        )


def is_discrete(family: Family) -> bool:
    return bool(family.outside(np.array([0.5]), None)[0])


def to_datatree(solution: Solution, draws: Floats, stats: dict[str, np.ndarray] | None) -> Any:
    """`beta` by coefficient, each scale and shape under its name, and any derived `target`."""
    from arviz_base import from_dict

    spec, space = solution.spec, solution.posterior.space
    index = space.index
    beta = draws[..., : len(index)]
    posterior = {"beta": beta}
    for i, each in enumerate(spec.family.free, len(index)):
        posterior[each.name] = each.value(draws[..., i])
    coords: dict[str, Any] = {"coefficient": [spec.matrix.names[i] for i in index]}
    if spec.family.free:  # PyMC's predictive sampling looks for the model's free variables.
        posterior["log_scale"] = draws[..., len(index) :]
        coords["scale"] = [each.name for each in spec.family.free]
    if derived := spec.reported.take(range(spec.matrix.n_linear, len(spec.reported))):
        values = space.evaluate(derived, draws).swapaxes(1, 2)
        posterior["target"] = derived.in_units(values).swapaxes(1, 2)
        coords["target_name"] = list(derived.names)
    groups = {"posterior": posterior, "observed_data": {"y": _response(solution)}}
    if stats:
        groups["sample_stats"] = stats
    dims = {
        "beta": ["coefficient"],
        "log_scale": ["scale"],
        "target": ["target_name"],
        "y": ["row"],
    }
    return from_dict(groups, coords=coords, dims=dims)


def _response(solution: Solution) -> np.ndarray:
    """A weighted row is that many observations. Counts are integers, as ArviZ's plots expect."""
    spec = solution.spec
    y = spec.design.y.astype(np.int64) if is_discrete(spec.family) else spec.design.y
    return (
        y
        if spec.design.weights is None or spec.n_obs > MAX_POINTWISE // 100
        else y[_observations(solution)]
    )


def _observations(solution: Solution) -> np.ndarray:
    frequency = solution.spec.sample.frequency[0]
    return np.repeat(np.arange(len(frequency)), frequency.astype(np.intp))


def _family(solution: Solution) -> Family:
    """Given the data with a row for each observation."""
    own, rows = solution.spec.sample, _observations(solution)
    seen = None if own.seen is None else own.seen[:, rows]
    return solution.spec.family.given(Responses(own.y[:, rows], own.each[:, rows], seen))


def _pointwise(
    solution: Solution, draws: Floats, effects: Floats | None
) -> tuple[Floats, Floats, Floats | None]:
    """The predictor of every draw and observation, the log scales, and the trials.

    `effects` is what random effects add to the predictor of each draw and row.
    """
    spec, index = solution.spec, solution.posterior.space.index
    if (entries := draws[..., 0].size * spec.n_obs) > MAX_POINTWISE:
        raise InputError(
            f"A value for every draw and row would be {entries:,} numbers, above the limit of "
            f"{MAX_POINTWISE:,}. Fit with fewer draws."
        )
    rows, design = _observations(solution), spec.design
    eta = draws[..., : len(index)] @ spec.matrix.user_columns(index)[rows].T
    if design.offset is not None:
        eta += design.offset[rows]
    if effects is not None:
        eta += effects[..., rows]
    return eta, draws[..., len(index) :], None if design.trials is None else design.trials[rows]


def log_likelihood(solution: Solution, draws: Floats, effects: Floats | None = None) -> Any:
    """PyMC's own log density of each observation under each draw."""
    import pymc as pm
    import pytensor.tensor as pt

    eta, s, trials = _pointwise(solution, draws, effects)
    family = _family(solution)
    if isinstance(family, Bound):
        given = family.arrays() | {"response": _response(solution)}
        terms = family.symbolic_terms(pt, given, pt.as_tensor(eta), *family.values(s))
    else:
        kind, arguments = family.distribution(pm, pt.as_tensor(eta), trials, *family.values(s))
        terms = pm.logp(kind.dist(**arguments), _response(solution))
    return _dataset(terms.eval(mode="NUMBA"))


def posterior_predictive(
    solution: Solution, draws: Floats, rng: np.random.Generator, effects: Floats | None = None
) -> Any:
    """A new response for each observation under each draw, censored as the data were."""
    pointwise = _pointwise(solution, draws, effects)
    simulated = _family(solution).replicator(*pointwise)(rng).y
    return _dataset(simulated.astype(_response(solution).dtype))


def _dataset(values: np.ndarray) -> Any:
    from arviz_base import dict_to_dataset

    return dict_to_dataset({"y": values}, dims={"y": ["row"]})
