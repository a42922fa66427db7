"""A PyMC model's posterior on the user's data, prepared for the check."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayeslin.arrays import Floats, numerical
from bayeslin.diagnostics.assessment import Subject
from bayeslin.diagnostics.mcmc import health
from bayeslin.errors import InputError
from bayeslin.inference.effort import FIT
from bayeslin.models.pymc.density import Density
from bayeslin.models.pymc.draws import chains_of
from bayeslin.models.pymc.engines import about, balanced, pieces_of, sample, weighty
from bayeslin.models.pymc.modes import Search
from bayeslin.models.pymc.targets import Targets
from bayeslin.theory.prediction import expand

_SCOUT = replace(FIT, chains=2, draws=50, tune=100)
_PATIENCE = 5
"""Starts tried before NUTS is asked for better ones."""


@numerical
def find_modes(density: Density, rng: np.random.Generator) -> Search:
    """At least one verified mode, or an InputError that says why there is none."""
    search, starts = Search(density), density.graph.starts
    search.climb(starts[:_PATIENCE])
    feasible = starts[np.isfinite(density.log(starts))]
    if not search.modes and not search.failure.improper and len(feasible):
        # A funnel draws most climbs into its neck, and may still have a mode in its bulk.
        scouts = sample(density, [about(feasible[0])], rng, _SCOUT, depth=6)
        search.climb(_spread(scouts.draws, 2))
    if not search.modes:
        raise InputError(f"{search.failure.reason}.")
    search.climb([*starts[_PATIENCE:], -search.modes[0].point])
    return search


def _spread(draws: Floats, count: int) -> Floats:
    """`count` draws from each chain."""
    picks = np.linspace(0, draws.shape[1] - 1, count).astype(int)
    return draws[:, picks].reshape(-1, draws.shape[-1])


@numerical
def examine(density: Density, targets: Targets, idata: Any, seed: int) -> Subject:
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(8,)))
    given = None if idata is None else chains_of(density, idata)
    search = find_modes(density, rng)
    chains = given or sample(density, [m.gaussian for m in weighty(search.modes)], rng, FIT)
    search.climb(_spread(chains.draws, 4))
    modes = weighty(search.modes)
    pieces, shares = pieces_of(density, modes)
    draws = balanced(density, search.modes, chains.draws, rng)

    laplace, functionals = modes[0].gaussian, targets.functionals
    marginal = laplace.project(functionals)
    return Subject(
        pieces=pieces,
        shares=shares,
        names=targets.names,
        functionals=functionals,
        gaussian=laplace,
        marginal=marginal,
        reference="laplace",
        expansion=expand(density.score, density.information, laplace, functionals, marginal),
        rows=0,  # the rows of an arbitrary model need not be exchangeable, so no n is predicted
        chains=draws @ functionals.T + targets.offsets,
        health=health(chains),
        offsets=targets.offsets,
        scales={each.name: each.scale for each in targets.chosen if each.scale},
        draws=draws,
        doubts=_doubts(search, shares, targets, unused=idata is not None and not given),
    )


def _doubts(search: Search, shares: Floats, targets: Targets, unused: bool) -> list[str]:
    doubts = []
    if unused:
        doubts.append(
            "The draws in idata are not those of the PyMC model's own variables, which Bambi "
            "rewrites after sampling, so the model was sampled afresh. Its Intercept is the one "
            "at the predictors' means, unless Bambi was given center_predictors=False."
        )
    if len(shares) > 1 and shares[0] < 0.99:
        doubts.append(
            f"The posterior has {len(shares)} modes, with about {1 - shares[0]:.0%} of its mass "
            "outside the highest. The Laplace Gaussian describes only that one."
        )
    if search.failures and search.failure.height > search.modes[0].height + 1e-3:
        doubts.append(
            "The Laplace Gaussian is taken at a local mode, and another climb went higher. "
            f"{search.failure.reason}."
        )
    if targets.left_out:
        doubts.append(
            f"{targets.left_out:,} more parameters are in the joint TV but have no row of their "
            "own. Name them in target= to see them."
        )
    return doubts
