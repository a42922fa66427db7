"""The PyMC model of Poisson or binary responses, which finds the effects inside its graph."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor import scan
from pytensor.gradient import disconnected_grad
from pytensor.scan.utils import until

from bayeslin.models.regression.whitening import WhitenedFlat

_MISFIT = 1e-8
"""Pearson's statistic for the levels' totals, at which the sweeps end."""
_HALVINGS = 16
"""Of the bracket on a set's effect, which need only be roughly right."""


def build_graph(data: Mapping[str, np.ndarray], coefficients: Sequence[str]) -> pm.Model:
    """Every number is `pm.Data`. Only the rows that inform the likelihood are in it.

    `level_k` holds the rows' levels of factor k, and `total_k` each level's counts or events.
    `sweeps` is the most that the search for several factors' effects may take.
    """
    with pm.Model(coords={"coefficient": list(coefficients)}) as model:
        given = {name: pm.Data(name, value) for name, value in data.items()}
        beta = WhitenedFlat("beta", given["centre"], given["root"], dims="coefficient")
        eta = given["design"] @ beta + given["offset"]
        (_sets if "angle" in given else _counts)(given, eta)
        if "prior_root" in given:
            pm.Potential(
                "prior", -((given["prior_root"] @ beta - given["prior_centre"]) ** 2).sum() / 2
            )
    return model


def _total(values: Any, level: Any, like: Any) -> Any:
    return pt.zeros_like(like)[level].inc(values)


def _counts(given: Mapping[str, Any], eta: Any) -> None:
    """Poisson counts, whose means are scaled until every level has its observed total."""
    count = sum(name.startswith("level_") for name in given)
    factors = [(given[f"level_{k}"], given[f"total_{k}"]) for k in reversed(range(count))]

    def swept(mu: Any) -> tuple[Any, Any]:
        misfit = 0.0
        for level, total in factors:
            ratio = total / _total(mu, level, total)
            mu, misfit = mu * ratio[level], misfit + (total * (ratio - 1) ** 2).sum()
        return mu, misfit

    def sweep(mu: Any) -> tuple[Any, Any]:
        mu, misfit = swept(mu)
        return mu, until(pt.invert(misfit > _MISFIT))

    mu = given["exposure"] * pt.exp(eta)
    if count == 1:
        mu = swept(mu)[0]
    else:  # at their best values, the effects add nothing to the gradient
        fitted = scan(sweep, outputs_info=[mu], n_steps=given["sweeps"], return_updates=False)[-1]
        mu = mu * disconnected_grad(fitted / mu)
    pm.Poisson("y", mu, observed=given["response"], shape=eta.shape)


def _sets(given: Mapping[str, Any], eta: Any) -> None:
    """Binomial responses over the chance of each set's total, as `sets.py` explains."""
    level, events, trials = given["level_0"], given["total_0"], given["exposure"]
    effect = pt.log(events / (_total(trials, level, events) - events))

    def halved(effect: Any, width: Any, eta: Any) -> tuple[Any, Any]:
        expected = _total(trials * pt.sigmoid(eta + effect[level]), level, events)
        return effect + pt.sign(events - expected) * width / 2, width / 2

    states, fixed = [effect, pt.abs(eta).max()], [disconnected_grad(eta)]
    found = scan(halved, None, states, fixed, n_steps=_HALVINGS, return_updates=False)[0]
    eta = eta + disconnected_grad(found[-1])[level]
    pm.Binomial("y", n=trials, logit_p=eta, observed=given["response"], shape=eta.shape)
    p, angle = pt.sigmoid(eta)[:, None], given["angle"]
    real, imaginary = 1 - p + p * pt.cos(angle), p * pt.sin(angle)
    turned = events[:, None] * angle
    modulus = _total(trials[:, None] * pt.log(real**2 + imaginary**2) / 2, level, turned)
    phase = _total(trials[:, None] * pt.arctan2(imaginary, real), level, turned) - turned
    chance = (pt.exp(modulus) * pt.cos(phase)) @ given["angle_weight"]
    pm.Potential("given_totals", -pt.log(chance).sum())
