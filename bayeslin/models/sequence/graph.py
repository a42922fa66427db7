"""The sequence model in PyMC.

A hierarchy of terms under one scale is a funnel, and NUTS cannot move a discrete size. So the
joint law is factored the other way: the scale from the marginal likelihood, the size given the
scale, the terms given both. Every free variable is then continuous and well scaled.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from bayeslin.arrays import Floats
from bayeslin.models.sequence.priors import Prior, RandomTruncation, Sobolev, Truncated


def build(y: Floats, sigma: float, weights: Floats, prior: Prior) -> pm.Model:
    """A model with `theta` by `term` and `functional`; also `scale` and `size` where learnt."""
    size = prior.size if isinstance(prior, Truncated) else len(y)
    kept = y[:size]
    with pm.Model(coords={"term": np.arange(1, len(kept) + 1)}) as model:
        if isinstance(prior, Truncated):
            theta = pm.Flat("theta", dims="term", initval=kept)
            pm.Normal("y", theta, sigma, observed=kept, dims="term")
        else:
            theta = _shrunk_terms(y, sigma, prior)
        pm.Deterministic("functional", pt.sum(weights[:size] * theta))
    return model


def _shrunk_terms(y: Floats, sigma: float, prior: Sobolev | RandomTruncation) -> TensorVariable:
    scale = pm.HalfCauchy("scale", sigma) if prior.scale is None else np.float64(prior.scale)
    variances = (scale / sigma) ** 2 * prior.decay(len(y))
    marginal_sd = sigma * pt.sqrt(1 + variances)
    factors = variances / (1 + variances)
    innovations = pm.Normal("innovation", dims="term")
    theta = factors * y + sigma * pt.sqrt(factors) * innovations
    if isinstance(prior, Sobolev):
        pm.Normal("y", 0, marginal_sd, observed=y, dims="term")
        return pm.Deterministic("theta", theta, dims="term")

    inside = pm.logp(pm.Normal.dist(0, marginal_sd), y)
    outside = pm.logp(pm.Normal.dist(0, sigma), y)
    beyond = pt.concatenate([pt.cumsum(outside[:0:-1])[::-1], [0.0]])
    logs = prior.log_size_prior(len(y)) + pt.cumsum(inside) + beyond
    pm.Potential("y", pt.logsumexp(logs))
    below = pt.cumsum(pt.special.softmax(logs, axis=0))[:-1] < pm.Uniform("size_quantile")
    size = pm.Deterministic("size", 1 + below.sum())
    return pm.Deterministic("theta", theta * (pt.arange(len(y)) < size), dims="term")
