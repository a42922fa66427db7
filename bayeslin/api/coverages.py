"""`coverage`: how often a model's intervals hold the truth."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayeslin.api.fits import Fit
from bayeslin.api.models import Model
from bayeslin.api.problems import opened
from bayeslin.arguments import checked_level, one_of
from bayeslin.errors import warn
from bayeslin.files import PathLike
from bayeslin.inference.fitting import METHODS
from bayeslin.intervals import rules
from bayeslin.models.problem import Problem, Truth
from bayeslin.models.traits import Dependent
from bayeslin.results.coverages import Coverage
from bayeslin.studies.executor import Runner
from bayeslin.studies.jobs import Job
from bayeslin.studies.models import ModelMethod
from bayeslin.studies.rows import check_size
from bayeslin.terms.smooth import LEARNT, SELECTORS

if TYPE_CHECKING:
    import pymc

_SAME_TRUTH = 1e-3
"""In standard errors: more than rounding moves an estimate."""


def coverage(
    model: "Model | Fit | pymc.Model",
    truth: str | Mapping[str, Any] = "fitted",
    *,
    target: Any = None,
    replicates: int = 1000,
    level: float = 0.95,
    seed: int | None = None,
    method: str = "fast",
    compare: Sequence[str] = (),
    n_jobs: int | None = None,
    checkpoint: PathLike | None = None,
    client: Any = None,
    progress: bool | None = None,
) -> Coverage:
    """Repeat the whole analysis on data sets whose truth is known.

    Args:
        truth: `"fitted"` simulates from the model at its estimate, and is blind to a wrong model.
            With `cluster=`, it adds cluster effects as large as the data allow.
            `"resample"` draws rows or clusters with replacement. A mapping gives a value for each
            of `model.parameters`, and a function for each smooth.
        target: The variables of a PyMC model to study; for a `Model`, other targets than its own.
        method: `"fast"`, or `"nuts"` to sample the PyMC model for every replicate.
        compare: For a model with smooths, other size rules (as plug-in intervals) and learnt
            priors to try on the same replicates, such as `["golubev", "sobolev"]`.
        n_jobs: The most processes to use; by default all cores. It changes no result.
        checkpoint: A folder that keeps finished replicates, so that a rerun resumes or extends.
        client: A Dask client, to run on its cluster.
        progress: Whether to show a bar on stderr; by default, for a long study in a terminal.

    >>> import bayeslin as bl
    >>> model = bl.Model("foodexp ~ income", bl.datasets.load("engel"))
    >>> table = bl.coverage(model, "resample", seed=1).summary().set_index("interval")
    >>> bool(table.loc["credible", "coverage"] < 0.5)
    True
    """
    runner = Runner.checked(replicates, seed, n_jobs, progress, checkpoint, client)
    level, method = checked_level(level), one_of("method", method, METHODS)
    choices = tuple(
        dict.fromkeys(
            one_of("choice to compare", each, (*SELECTORS, *LEARNT))
            for each in ([compare] if isinstance(compare, str) else compare)
        )
    )
    model = model.model if isinstance(model, Fit) else model
    if isinstance(model, Model) and target is not None:
        model, target = model.with_data(model.data, target=target), None
    return studied(opened("coverage", model, target=target), truth, runner, level, method, choices)


def studied(
    problem: Problem[Any],
    truth: Truth,
    runner: Runner,
    level: float,
    method: str = "fast",
    choices: Sequence[str] = (),
    enough: Callable[[Coverage], bool] | None = None,
) -> Coverage:
    """With `enough`, the runner's replicates are a budget, and it stops once that is satisfied."""
    truth = truth.to_dict() if isinstance(truth, pd.Series) else truth
    kinds = len(rules(problem.has_rows)) + len(choices)
    check_size(runner.replicates * len(problem.targets) * kinds)
    fitter, source = problem.simulation(truth)
    if runner.checkpoint and runner.checkpoint.from_format_1:  # draw as its replicates were drawn
        source = source.independent if isinstance(source, Dependent) else source
        source = getattr(source, "stored", None) or source
    variants = {choice: fitter.variant(choice) for choice in choices}
    analysis = ModelMethod(fitter, method, variants=variants, joint=True)
    job = Job(source, {"": analysis}, runner.seed, level, analysis.batch_size)

    def settings() -> dict[str, Any]:
        own = problem.study_identity(source, truth, (runner.seed, level, method), choices)
        return {"kind": "coverage", "level": level, "method": method, **own}

    def result(rows: pd.DataFrame) -> Coverage:
        return Coverage(rows.drop(columns="cell"), job, problem.traits())

    rows = runner.run([job], settings, enough and (lambda rows: enough(result(rows))))
    if runner.checkpoint:
        _warn_of_another_truth(rows)
    return result(rows)


def _warn_of_another_truth(rows: pd.DataFrame) -> None:
    """An earlier release may have sized a smooth differently, and so have fitted another truth."""
    by_target = rows.groupby("target", observed=True)
    gaps = by_target["true_value"].agg(lambda values: values.max() - values.min())
    if (moved := gaps.index[gaps > _SAME_TRUTH * by_target["scale"].median()]).size:
        warn(
            f"The checkpoint's replicates were drawn at another true value of {moved[0]} than the "
            "new ones, by an earlier version of bayeslin. Each is judged by its own, but data() "
            "gives only the new ones' tables. For a study of one truth, give a new folder."
        )
