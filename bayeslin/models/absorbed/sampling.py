"""Sampling the PyMC model of Poisson or binary responses."""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from bayeslin.arrays import numerical
from bayeslin.inference.effort import Effort
from bayeslin.inference.nuts import Chains, run_nuts
from bayeslin.inference.waiting import waiting
from bayeslin.models.absorbed.counts import ProfiledCounts
from bayeslin.models.absorbed.density import ProfiledDensity
from bayeslin.models.absorbed.sets import angle_counts, angles
from bayeslin.models.regression.posterior import Posterior
from bayeslin.models.regression.sampling import compiled, graph_data, through_python
from bayeslin.models.regression.specification import Specification
from bayeslin.terms.absorbed import Factor

_KEPT = ("centre", "root", "prior_root", "prior_centre")
_FAR, _SPARE = 6.0, 5
"""The graph may sweep this many times as often as a point that many sds out needs. PyTensor sets
memory aside for every sweep that is allowed, so no one bound suits all data."""


@numerical
def profiled_data(spec: Specification, posterior: Posterior, member: int) -> dict[str, np.ndarray]:
    """One member's arrays, as `graph.build_graph` expects them."""
    plain = graph_data(spec, posterior, member)
    data = {name: plain[name] for name in _KEPT if name in plain}
    density = cast(ProfiledDensity, posterior.density.take(posterior.rows_of(member)))
    likelihood, t, offset = density.likelihood, plain["design"].T, density.base
    w = likelihood.live[0] if isinstance(likelihood, ProfiledCounts) else density.w[0]
    if isinstance(likelihood, ProfiledCounts) and density.factors.others:
        # With the effects of the centre, and their slopes, few sweeps remain to be made.
        eta = likelihood.predictor((data["centre"] @ t + offset)[None])
        t = density.factors.within(t, likelihood.weight(likelihood.mean(eta)))
        offset = eta[0] - data["centre"] @ t
        far = _FAR * data["root"].sum(axis=1) / np.sqrt(len(t)) @ t
        data["sweeps"] = np.array(_SPARE * likelihood.sweeps(eta + np.array([far, -far])))
    live = w > 0
    counts, exposure = np.round(w * density.y[0])[live], w[live]
    data |= {"design": t.T[live], "offset": offset[live], "exposure": exposure}
    data["response"] = counts.astype(np.int64)
    for k, factor in enumerate(density.factors.members):
        used = Factor.of(factor.codes[live])
        data[f"level_{k}"], data[f"total_{k}"] = used.codes, used.total(counts)
    if not isinstance(likelihood, ProfiledCounts):
        needed = angle_counts(data["total_0"], used.total(exposure))
        data["angle"], data["angle_weight"] = np.transpose(list(angles(np.asarray(needed.max()))))
    return {name: np.array(value, order="C") for name, value in data.items()}


def profiled_model(spec: Specification, posterior: Posterior, data: dict[str, np.ndarray]) -> Any:
    from bayeslin.models.absorbed.graph import build_graph

    return build_graph(data, [spec.matrix.names[i] for i in posterior.space.index])


@waiting("Sampling with NUTS")
def sample_profiled(
    spec: Specification, posterior: Posterior, member: int, rng: np.random.Generator, effort: Effort
) -> Chains:
    """Draws of the user's coefficients."""
    data = profiled_data(spec, posterior, member)
    shapes = tuple((name, tuple(n == 1 for n in value.shape)) for name, value in data.items())
    form = posterior.space.size, shapes
    model = compiled(
        (__name__, form), lambda: through_python(profiled_model(spec, posterior, data)), data
    )
    return run_nuts(model, rng, replace(effort, cores=1))
