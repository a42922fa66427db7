"""A user's own draws as values of theta, once they are shown to come from this model."""

from typing import Any

import numpy as np

from bayeslin.arrays import Floats, numerical
from bayeslin.errors import InputError
from bayeslin.inference.nuts import Chains
from bayeslin.models.pymc.density import Density
from bayeslin.models.pymc.graph import Graph

FEWEST_DRAWS, _MOST_DRAWS = 100, 20_000
_FOREIGN = 6.0
"""In MCSEs: how far the draws may miss an identity that the posterior obeys."""
_SAME_DENSITY = 1e-4
"""Recorded log densities that differ from this model's by a constant, with an sd below this, show
that the draws are its own."""
_WAY_OUT = "Leave idata out, and the model is sampled afresh."


@numerical
def chains_of(density: Density, idata: Any) -> Chains | None:
    """None for draws that Bambi has rewritten: it moves the intercept and drops offsets."""
    _compare_observations(density.graph, idata)
    try:
        return _chains(density, idata)
    except InputError:
        attributes = getattr(getattr(idata, "posterior", None), "attrs", {})
        if attributes.get("modeling_interface") != "bambi":
            raise
    return None


def _chains(density: Density, idata: Any) -> Chains:
    graph = density.graph
    values = _free_values(graph, idata)
    every = max(values[0].shape[0] * values[0].shape[1] // _MOST_DRAWS, 1)
    values = [each[:, ::every] for each in values]
    shape = values[0].shape[:2]
    unconstrain = density.functions.unconstrain
    points = np.array([unconstrain(*(each[at] for each in values)) for at in np.ndindex(shape)])
    heights = density.log(points)
    if (outside := np.isinf(heights)).any():
        raise InputError(
            f"{outside.sum():,} of the draws in idata have no density under this model, so they "
            f"come from another, or have been rounded to a bound. {_WAY_OUT}"
        )
    stats = {name: np.asarray(each) for name, each in _group(idata, "sample_stats").items()}
    stats = {name: each[:, ::every] for name, each in stats.items() if each.ndim == 2}
    draws = points.reshape(*shape, -1)
    recorded = stats.get("lp", stats.get("logp", np.empty(0)))
    if recorded.shape != shape or not np.std(recorded.ravel() - heights) < _SAME_DENSITY:
        _compare_scores(density, draws)
    return Chains(draws, {"diverging": stats.get("diverging", np.zeros(shape, bool))})


def _group(idata: Any, name: str) -> dict[str, Any]:
    group = getattr(idata, name, None)
    return dict(getattr(group, "data_vars", {}))


def _free_values(graph: Graph, idata: Any) -> list[Floats]:
    """(chain, draw, ...) for each free variable, in its own units."""
    if not (posterior := _group(idata, "posterior")):
        raise InputError(
            f"idata must hold a posterior group, as pm.sample returns; got {type(idata).__name__}."
        )
    if missing := [each.name for each in graph.free if each.name not in posterior]:
        raise InputError(
            f"idata has no draws of {', '.join(missing)}, and every free variable is needed. "
            f"{_WAY_OUT}"
        )
    values = []
    for each in graph.free:
        draws = posterior[each.name]
        if draws.dims[:2] != ("chain", "draw") or draws.shape[2:] != each.shape:
            raise InputError(
                f"{each.name} has shape {each.shape} in this model, after chain and draw, but its "
                f"draws in idata have {dict(draws.sizes)}. {_WAY_OUT}"
            )
        values.append(draws.to_numpy().astype(graph.variables[each.name].dtype))
    if values[0].shape[1] < FEWEST_DRAWS:
        raise InputError(
            f"idata has {values[0].shape[1]} draws a chain, and {FEWEST_DRAWS} are needed. "
            f"{_WAY_OUT}"
        )
    return values


def _compare_observations(graph: Graph, idata: Any) -> None:
    for name, theirs in _group(idata, "observed_data").items():
        if (ours := graph.observed.get(name)) is not None and not (
            ours.size == theirs.size and np.allclose(ours.ravel(), np.ravel(theirs), atol=0)
        ):
            raise InputError(
                f"idata was fitted to other values of {name} than this model observes. {_WAY_OUT}"
            )


def _compare_scores(density: Density, draws: Floats) -> None:
    """Stein's identities: E score = 0 and E score (theta - c) = -1, in each coordinate.

    They hold within any one mode, so chains that have not mixed between modes still pass.
    """
    from arviz_stats.base import array_stats

    scores = np.array([density.score(chain) for chain in draws])
    gaps, angles = draws - draws.mean(axis=1, keepdims=True), density.graph.angles
    slopes = np.ones(gaps.shape)
    # Round a circle, the second holds only of a function that comes back to its start.
    gaps[..., angles], slopes[..., angles] = np.sin(gaps[..., angles]), np.cos(gaps[..., angles])
    terms = np.concatenate([scores, scores * gaps + slopes], axis=-1)
    errors = array_stats.mcse(terms, chain_axis=0, draw_axis=1, method="mean")
    misses = np.abs(terms.mean(axis=(0, 1)) / errors).reshape(2, -1).max(axis=0)
    if len(wrong := np.flatnonzero(misses > _FOREIGN)):
        raise InputError(
            f"The draws of {density.graph.names(wrong)} in idata do not follow this model's "
            f"posterior (by {np.nanmax(misses):.0f} Monte Carlo errors). They come from another "
            f"model or other data, or were changed after sampling. {_WAY_OUT}"
        )
