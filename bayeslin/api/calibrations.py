"""`calibration`: whether an engine computes the posterior that it claims to."""

from typing import Any

import pandas as pd
from scipy.special import ndtr

from bayeslin.api.models import Model, problem_of
from bayeslin.arguments import checked_level, one_of
from bayeslin.errors import InputError, warn
from bayeslin.files import PathLike
from bayeslin.inference.fitting import METHODS
from bayeslin.intervals.credible import CREDIBLE
from bayeslin.results.calibrations import Calibration
from bayeslin.studies.executor import Runner
from bayeslin.studies.jobs import Job
from bayeslin.studies.models import ModelMethod
from bayeslin.studies.rows import check_size


def calibration(
    model: Model,
    *,
    replicates: int = 1000,
    level: float = 0.95,
    seed: int | None = None,
    method: str = "fast",
    n_jobs: int | None = None,
    checkpoint: PathLike | None = None,
    client: Any = None,
    progress: bool | None = None,
) -> Calibration:
    """Draw the parameters from the prior, simulate responses on the model's design, and fit.

    Averaged over the prior, a right posterior covers exactly, at every level and sample size. So
    this tests the computation, and says nothing of whether the model suits the data. Every
    parameter needs a proper prior. The options are those of `coverage`.

    >>> import bayeslin as bl
    >>> data, prior = bl.datasets.load("challenger"), bl.priors.Normal(1.0, intercept=True)
    >>> model = bl.Model("damage ~ scale(temperature)", data, family="binomial", prior=prior)
    >>> bl.calibration(model, seed=1).passed
    True
    """
    if not isinstance(model, Model):
        raise InputError(f"calibration needs a Model; got {type(model).__name__}.")
    runner = Runner.checked(replicates, seed, n_jobs, progress, checkpoint, client)
    level, method, problem = (
        checked_level(level),
        one_of("method", method, METHODS),
        problem_of(model),
    )
    check_size(runner.replicates * len(problem.targets))
    fitter, source, variances = problem.prior_simulation()
    analysis = ModelMethod(fitter, method, [CREDIBLE])
    job = Job(source, {"": analysis}, runner.seed, level, analysis.batch_size)
    settings = {"kind": "calibration", "level": level, "method": method, **problem.identity()}
    rows = runner.run([job], lambda: settings).drop(columns="cell")
    rows["rank"] = ndtr(rows["score"])
    result = Calibration(rows, job, method, pd.Series(variances, problem.targets.names))
    if wrong := result.summary().query("verdict == 'miscalibrated'").index.tolist():
        warn(f"The {method} engine is miscalibrated on this model, for {', '.join(wrong)}.")
    return result
