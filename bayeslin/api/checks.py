"""`check`: how far a posterior is from its Gaussian."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayeslin.api.fits import Fit, fitted_of
from bayeslin.api.models import Model
from bayeslin.api.problems import opened
from bayeslin.arguments import checked_seed, one_of
from bayeslin.diagnostics.assessment import Assessment
from bayeslin.errors import warn
from bayeslin.inference.fitting import Fits
from bayeslin.inference.waiting import waiting
from bayeslin.models.problem import Problem
from bayeslin.results.checks import Check


@waiting("Checking")
def check(
    fit: Fit | Model | Any,
    *,
    target: str | Sequence[str] | None = None,
    idata: Any = None,
    reference: str | None = None,
    seed: int | None = None,
) -> Check:
    """Measure the distance from a posterior to its Gaussian.

    Args:
        fit: A `Fit`, whose NUTS draws serve as an independent witness, just a `Model`, or any
            PyMC or Bambi model with continuous parameters.
        target: For a PyMC model, variables or elements, such as `"mu"` or `["beta[x]", "sigma"]`;
            by default its free variables. A constrained one is checked on its unconstrained scale.
        idata: For a PyMC model, its draws. Without them it is sampled here.
        reference: `"mle"` (the default) or `"laplace"` (the only one for a PyMC model).

    >>> import bayeslin as bl
    >>> model = bl.Model("damage ~ temperature", bl.datasets.load("challenger"), family="binomial")
    >>> bl.check(model, seed=1).summary().loc["temperature", "verdict"]
    'poor'
    """
    seed, problem = checked_seed(seed), opened("check", fit, target=target, idata=idata)
    reference = one_of("reference", reference or problem.references[0], problem.references)
    return Check(assessed(problem, witness(fit, problem, seed), reference, seed))


def witness(given: Any, problem: Problem[Any], seed: int) -> Fits | None:
    """The posterior that came with the model or, where a check needs one, a new one by NUTS."""
    if isinstance(given, Fit):
        return fitted_of(given).fits
    return problem.fit("nuts", np.random.default_rng(seed)) if problem.needs_nuts else None


def assessed(problem: Problem[Any], fits: Fits | None, reference: str, seed: int) -> Assessment:
    """With a warning for each doubt."""
    assessment = Assessment(
        problem.check_input(reference, fits.chains.get(0) if fits else None), seed
    )
    for doubt in Check(assessment).doubts:
        warn(doubt)
    return assessment
