"""`report`: the fit, the check, the coverage studies and the interval to use."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayeslin.api.checks import check, checked
from bayeslin.api.coverages import Coverage, coverage
from bayeslin.api.findings import Report
from bayeslin.api.fits import Fit
from bayeslin.api.models import Model
from bayeslin.api.pymc_models import (
    TargetNames,
    TrueValues,
    is_pymc_model,
    prepared,
    refuse_pymc_options,
    truth_of,
)
from bayeslin.arguments import checked_level, one_of
from bayeslin.errors import InputError
from bayeslin.models.regression import description
from bayeslin.models.regression.doubts import prior_moves, sandwich_usable
from bayeslin.models.regression.engines import METHODS
from bayeslin.models.regression.solution import Solution
from bayeslin.studies.executor import Runner
from bayeslin.studies.intervals import intervals
from bayeslin.studies.recommendation import Evidence, Recommendation, recommend, resample_obstacle


def report(
    model: Model | Fit | Any,
    *,
    target: TargetNames = None,
    idata: Any = None,
    truth: TrueValues | None = None,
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
    seed = runner.seed
    if is_pymc_model(model):
        one_of("method", method, METHODS)
        return _of_pymc_model(model, target, idata, truth, level, runner)
    if not isinstance(model, Model | Fit):
        raise InputError(
            f"report needs a Model, a Fit or a PyMC model; got {type(model).__name__}."
        )
    refuse_pymc_options(target=target, idata=idata, truth=truth)
    fit = model if isinstance(model, Fit) else model.fit(method, seed=seed)
    distances = check(fit, seed=seed)
    solution = fit.model._solution
    skipped = resample_obstacle(solution.spec, solution.estimate.space.columns.p)
    studies = {
        name: coverage(
            fit.model,
            name,
            replicates=replicates,
            level=level,
            seed=seed,
            n_jobs=n_jobs,
            progress=progress,
        )
        for name in (["fitted"] if skipped else ["fitted", "resample"])
    }
    observed = _observed(fit, level)
    return Report(
        fit,
        distances,
        studies,
        skipped,
        observed,
        _recommendations(observed, studies, level, solution),
        level,
        seed,
        title=description.headline(solution.spec),
        priors=description.priors(solution.spec, solution.posterior.fallback),
        remarks=description.remarks(solution.spec),
        doubts=[*fit.doubts, *distances.doubts],
    )


def _of_pymc_model(
    model: Any,
    target: TargetNames,
    idata: Any,
    truth: TrueValues | None,
    level: float,
    runner: Runner,
) -> Report:
    """The check and the study share one snapshot of the model, and so one compilation."""
    from bayeslin.models.pymc import description
    from bayeslin.models.pymc.intervals import observed_intervals
    from bayeslin.models.pymc.replicates import PymcJob
    from bayeslin.models.pymc.subject import examine

    seed = runner.seed
    density, targets = prepared(model, target)
    source: Any = truth_of(density, "fitted" if truth is None else truth, seed)
    distances = checked(examine(density, targets, idata, seed), seed)
    rows = runner.run([PymcJob(source, targets, seed, level, "fast")], dict)
    study = Coverage(rows.drop(columns="cell"), level, seed, source)
    observed = observed_intervals(density.functions, targets, distances._assessment, level)
    health = distances.health
    return Report(
        None,
        distances,
        {source.name: study},
        "a PyMC model does not say which of its rows are exchangeable",
        observed,
        _recommendations(observed, {"fitted": study}, level, None),
        level,
        seed,
        title=description.headline(density.graph),
        priors=description.priors(model),
        remarks=description.remarks(density.graph, targets, source.name),
        doubts=[
            *distances.doubts,
            *(f"NUTS: {each}." for each in (health.problems if health else ())),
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


def _observed(fit: Fit, level: float) -> pd.DataFrame:
    """The study's kinds of interval, on the user's own data."""
    solution = fit.model._solution
    reported = solution.spec.reported.names
    kinds = intervals(
        solution.spec, solution.errors, fit._marginals, level, np.zeros(len(reported))
    )
    parts = ("estimate", "scale", "lower", "upper")
    tables = {
        kind: pd.DataFrame({part: getattr(each, part)[0] for part in parts}, reported)
        for kind, each in kinds.items()
    }
    tables["credible"] = fit._table(level).set_axis(parts, axis="columns")
    table = pd.concat(tables, names=["interval", "target"]).swaplevel().loc[fit.model.targets]
    return table.assign(dispersion=solution.estimate.dispersion()[0])
