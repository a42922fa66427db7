"""`report`: the fit, the check, the coverage studies and the interval to use."""

import numpy as np
import pandas as pd

from bayeslin.api.checks import check
from bayeslin.api.coverages import MAX_REPLICATES, coverage
from bayeslin.api.findings import Report
from bayeslin.api.fits import Fit
from bayeslin.api.models import Model
from bayeslin.arguments import checked_level, checked_seed, whole
from bayeslin.diagnostics.doubts import sandwich_usable
from bayeslin.errors import InputError
from bayeslin.model import description
from bayeslin.studies.intervals import intervals
from bayeslin.studies.recommendation import Evidence, recommend, resample_obstacle


def report(
    model: Model | Fit,
    *,
    method: str = "nuts",
    replicates: int = 1000,
    level: float = 0.95,
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Report:
    """Fit, check, study coverage under both truths, and recommend an interval for each target.

    Args:
        model: A `Model`, or a `Fit` to report on as it stands.
        method: For the fit. The coverage studies always use the fast engine.
        replicates: Of each truth.

    >>> import bayeslin as bl
    >>> model = bl.Model("foodexp ~ income", bl.datasets.load("engel"))
    >>> bl.report(model, method="fast", seed=1).summary().loc["income", "interval"] == "credible"
    False
    """
    if not isinstance(model, Model | Fit):
        raise InputError(
            f"report needs a Model, a Fit or a PyMC model; got {type(model).__name__}."
        )
    level = checked_level(level)
    seed = checked_seed(model.seed if seed is None and isinstance(model, Fit) else seed)
    whole("replicates", replicates, most=MAX_REPLICATES)
    fit = model if isinstance(model, Fit) else model.fit(method, seed=seed)
    checked = check(fit, seed=seed)
    solution = fit.model._solution
    skipped = resample_obstacle(solution.spec, solution.estimate.frame.columns.p)
    studies = {
        truth: coverage(
            fit.model,
            truth,
            replicates=replicates,
            level=level,
            seed=seed,
            n_jobs=n_jobs,
            progress=progress,
        )
        for truth in (["fitted"] if skipped else ["fitted", "resample"])
    }
    observed = _observed(fit, level)
    groups = {
        truth: each.replicates.groupby("target", observed=True) for truth, each in studies.items()
    }
    recommendations = {}
    for target in fit.model.targets:
        rows = {truth: grouped.get_group(target) for truth, grouped in groups.items()}
        evidence = Evidence(observed.loc[target], rows, level, sandwich_usable(solution))
        recommendations[target] = recommend(target, evidence)
    return Report(
        fit,
        checked,
        studies,
        skipped,
        observed,
        recommendations,
        level,
        seed,
        title=description.headline(solution.spec),
        priors=description.priors(solution.spec, solution.posterior.fallback),
        remarks=description.remarks(solution.spec),
        doubts=[*fit.doubts, *checked.doubts],
    )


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
