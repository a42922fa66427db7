"""Choosing an engine for each member: exact, importance sampling, or NUTS."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from bayeslin.arrays import Floats
from bayeslin.inference.effort import Effort
from bayeslin.inference.importance import by_weights
from bayeslin.inference.marginals import Marginals
from bayeslin.models.regression.exact import exact_marginals, is_exact
from bayeslin.models.regression.moments import by_moments
from bayeslin.models.regression.posterior import Posterior
from bayeslin.models.regression.sampling import Chains, sample_nuts
from bayeslin.models.regression.specification import Specification

METHODS = ("nuts", "fast")


@dataclass(frozen=True, eq=False)
class Answer:
    marginals: Marginals
    engine: np.ndarray
    """Which engine answered for each member."""
    chains: dict[int, Chains]
    """For the members that NUTS sampled."""


def answer(
    spec: Specification,
    posterior: Posterior,
    functionals: Floats,
    rngs: Sequence[np.random.Generator],
    method: str,
    effort: Effort,
) -> Answer:
    """The marginals of functionals of the model's coefficients. No member goes unanswered."""
    space = posterior.space
    weights = space.project(functionals)
    if method == "nuts":
        marginals, engine = Marginals.blank(posterior.size, len(weights)), "nuts"
    else:
        marginals, engine = _fast(posterior, weights, rngs, effort)
    out = Answer(marginals, np.full(posterior.size, engine, dtype=object), {})
    for member in np.flatnonzero(np.isnan(marginals.mean[:, 0])).tolist():
        found = None
        if method != "nuts":
            pieces, shares = posterior.pieces(member), posterior.shares(member)
            found = by_weights(pieces, shares, weights, rngs[member], effort)
        if found is None:
            chains = out.chains[member] = sample_nuts(spec, posterior, member, rngs[member], effort)
            found = chain_marginals(space.evaluate(functionals, chains.draws))
            out.engine[member] = "nuts"
        marginals.put(np.array([member]), found)
    return out


def chain_marginals(draws: Floats) -> Marginals:
    """Of (chain, draw, functional) draws."""
    from arviz_stats.base import array_stats

    ess = array_stats.ess(draws, chain_axis=0, draw_axis=1, method="tail", prob=(0.025, 0.975))
    return Marginals.of_draws(draws.reshape(-1, draws.shape[-1]), ess=ess)


def _fast(
    posterior: Posterior, weights: Floats, rngs: Sequence[np.random.Generator], effort: Effort
) -> tuple[Marginals, str]:
    """NaN for members that need the general path."""
    simple = len(posterior.owner) == posterior.size
    if is_exact(posterior):
        pieces, engine = exact_marginals(posterior, weights), "exact"
        log_mass = np.empty(0) if simple else posterior.log_mass
    else:
        rows = np.flatnonzero(~np.isin(posterior.owner, posterior.owner[posterior.shared]))
        (pieces, log_mass), engine = (
            by_moments(posterior, rows, weights, rngs, effort),
            "importance",
        )
    if simple:
        return pieces, engine
    out = Marginals.blank(posterior.size, len(weights))
    for member in range(posterior.size):
        own = posterior.rows_of(member)
        if np.isfinite(log_mass[own]).all():
            out.put(np.array([member]), pieces.take(own).mixed(softmax(log_mass[own])))
    return out, engine
