"""`report`: the fit, the check, the coverage studies and the interval to use."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayeslin.api.checks import assessed, witness
from bayeslin.api.coverages import studied
from bayeslin.api.findings import Report
from bayeslin.api.fits import Fit, fitted_of
from bayeslin.api.models import Model
from bayeslin.api.problems import opened, refuse_pymc_options
from bayeslin.arguments import checked_level, one_of
from bayeslin.inference.effort import FIT
from bayeslin.inference.fitting import METHODS, Fits
from bayeslin.intervals import rules
from bayeslin.models.problem import Problem, Truth
from bayeslin.models.regression.doubts import prior_moves, sandwich_usable
from bayeslin.models.regression.solution import Solution
from bayeslin.results.checks import Check
from bayeslin.results.coverages import Coverage
from bayeslin.studies.executor import Runner
from bayeslin.studies.recommendation import Evidence, Recommendation, recommend


def report(
    model: Model | Fit | Any,
    *,
    target: str | Sequence[str] | None = None,
    idata: Any = None,
    truth: Truth | None = None,
    method: str = "nuts",
    replicates: int = 1000,
    level: float = 0.95,
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Report:
    """Fit, check, study coverage under both truths, and recommend an interval for each target.

    Args:
        model: A `Model`, a `Fit` to report on as it stands, or a PyMC model.
        target, idata: For a PyMC model, as in `check`.
        truth: For a PyMC model, where to study coverage: `"fitted"` (its mode, the default), or
            a value for each free variable.
        method: For the fit. The coverage studies always use the fast engine.
        replicates: Of each truth.

    >>> import bayeslin as bl
    >>> model = bl.Model("foodexp ~ income", bl.datasets.load("engel"))
    >>> bl.report(model, method="fast", seed=1).summary().loc["income", "interval"] == "credible"
    False
    """
    level = checked_level(level)
    seed = model.seed if seed is None and isinstance(model, Fit) else seed
    runner = Runner.checked(replicates, seed, n_jobs, progress, None, None)
    seed, method = runner.seed, one_of("method", method, METHODS)
    problem = opened("report", model, target=target, idata=idata)
    if problem.has_rows:
        refuse_pymc_options(truth=truth)
    model = model.fit(method, seed=seed) if isinstance(model, Model) else model
    fit, fits = model if isinstance(model, Fit) else None, witness(model, problem, seed)
    assert fits is not None
    assessment = assessed(problem, fits, problem.references[0], seed)
    if problem.needs_nuts and not assessment.doubt:  # NUTS has confirmed the more precise route
        fits.refine(np.ones(1, bool), FIT.tolerance, [np.random.default_rng([seed, 1])])
    skipped, distances = problem.resample_obstacle(), Check(assessment)
    truths = ["fitted" if truth is None else truth, *["resample"] * (not skipped)]
    studies = {each.truth: each for each in (studied(problem, t, runner, level) for t in truths)}
    observed, said = _observed(problem, fits, level), problem.description()
    solution = fitted_of(fit).solution if fit else None
    if fit:
        observed["dispersion"] = fitted_of(fit).solution.estimate.dispersion()[0]
    judged = dict(zip(("fitted", "resample"), studies.values(), strict=False))
    unhealthy = distances.health.problems if distances.health and not fit else ()
    return Report(
        fit,
        distances,
        studies,
        skipped,
        observed,
        _recommendations(observed, judged, level, solution),
        level,
        seed,
        title=said.title,
        priors=said.priors,
        remarks=said.remarks,
        doubts=[
            *(fit.doubts if fit else ()),
            *distances.doubts,
            *(f"NUTS: {each}." for each in unhealthy),
        ],
    )


def _recommendations(
    observed: pd.DataFrame, studies: Mapping[str, Coverage], level: float, solution: Solution | None
) -> dict[str, Recommendation]:
    groups = {
        truth: each.replicates.groupby("target", observed=True) for truth, each in studies.items()
    }
    sandwich = solution is not None and sandwich_usable(solution)
    moved = prior_moves(solution) if solution else {}
    recommendations = {}
    for target in observed.index.unique("target"):
        rows = {truth: grouped.get_group(target) for truth, grouped in groups.items()}
        evidence = Evidence(observed.loc[target], rows, level, sandwich, target in moved)
        recommendations[target] = recommend(target, evidence)
    return recommendations


def _observed(problem: Problem[Any], fits: Fits, level: float) -> pd.DataFrame:
    """The study's kinds of interval, on the user's own data."""
    names, parts = fits.targets.names, ("estimate", "scale", "lower", "upper")
    kinds = {rule.name: rule(fits, level, np.zeros(len(names))) for rule in rules(problem.has_rows)}
    tables = {
        kind: pd.DataFrame({part: getattr(each, part)[0] for part in parts}, names)
        for kind, each in kinds.items()
    }
    table = pd.concat(tables, names=["interval", "target"]).swaplevel()
    return table.loc[list(problem.targets.names)]
