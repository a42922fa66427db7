"""`report`: the interval to use, its measured coverage, and the verdict on the credible one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayeslin.api.checks import assessed, witness
from bayeslin.api.coverages import studied
from bayeslin.api.findings import Report, offered
from bayeslin.api.fits import Fit, fitted_of
from bayeslin.api.intervals import estimates_of, without_gaussian
from bayeslin.api.models import Model, problem_of
from bayeslin.api.problems import opened, refuse_pymc_options
from bayeslin.arguments import checked_level, one_of
from bayeslin.arrays import numerical
from bayeslin.errors import InputError
from bayeslin.inference.effort import FIT
from bayeslin.inference.fitting import METHODS, Fits
from bayeslin.inference.waiting import unannounced, waiting
from bayeslin.intervals import rules
from bayeslin.intervals.credible import CREDIBLE
from bayeslin.models.problem import Problem, Truth
from bayeslin.models.regression.problem import Regression
from bayeslin.results.checks import Check
from bayeslin.results.coverages import Coverage
from bayeslin.results.intervals import Estimate
from bayeslin.studies.evidence import Observed
from bayeslin.studies.executor import Runner
from bayeslin.studies.rows import MAX_ROWS
from bayeslin.studies.verdicts import Verdict, judge

BUDGET = 2000
"""Replicates that settle the verdict on an exact 95% interval six times in seven."""
SMALL_BUDGET, SMALL = 4000, 5000
"""These settle it 99 times in 100, and a table with so few rows times coefficients affords them."""
_PATIENCE = 5
"""Seconds of NUTS that a report waits for unasked. Its intervals and verdicts need no draws."""


def report(
    model: Model | Fit | Any,
    *,
    target: str | Sequence[str] | None = None,
    idata: Any = None,
    truth: Truth | None = None,
    method: str | None = None,
    replicates: int | None = None,
    level: float = 0.95,
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Report:
    """Give each target's interval, measure its coverage, and judge the credible interval.

    Args:
        model: A `Model`, a `Fit` to report on as it stands, or a PyMC model.
        target, idata: For a PyMC model, as in `check`.
        truth: For a PyMC model, where to study coverage: `"fitted"` (its mode, the default), or
            a value for each free variable.
        method: For the fit: by default NUTS, if that takes under about five seconds. The coverage
            studies always use the fast engine.
        replicates: Of each truth. By default 500, doubled until the verdicts are settled, up to
            2,000, or 4,000 for a small table.

    >>> import bayeslin as bl
    >>> model = bl.Model("foodexp ~ income", bl.datasets.load("engel"))
    >>> bl.report(model, method="fast", seed=1).summary().loc["income", "credible"]
    'fails'
    """
    level = checked_level(level)
    seed = model.seed if seed is None and isinstance(model, Fit) else seed
    count = BUDGET if replicates is None else replicates
    runner = Runner.checked(count, seed, n_jobs, progress, None, None)
    seed, method = runner.seed, None if method is None else one_of("method", method, METHODS)
    problem = opened("report", model, target=target, idata=idata)
    if problem.has_rows:
        refuse_pymc_options(truth=truth)
    with unannounced() if runner.progress is False else waiting("Checking"):
        if isinstance(model, Model):
            method = method or problem_of(model).default_method(FIT, _PATIENCE)
            model = model.fit(method, seed=seed)
        fit, fits = model if isinstance(model, Fit) else None, witness(model, problem, seed)
        assert fits is not None
        _refuse_broken_draws(fits)
        problem, omitted = _studiable(problem)
        assessment = assessed(problem, fits, problem.references[0], seed)
        if problem.needs_nuts and not assessment.doubt:  # NUTS has confirmed the precise route
            fits.refine(np.ones(1, bool), FIT.tolerance, [np.random.default_rng([seed, 1])])

    observed, skipped = _observed(problem, fits, level), problem.resample_obstacle()
    budget = _budget(problem) if replicates is None else None
    truths = ["fitted" if truth is None else truth, *["resample"] * (not skipped)]
    runner = replace(runner, replicates=budget or runner.replicates)
    studies = _studies(problem, truths, runner, observed, adaptive=bool(budget))
    verdicts = _verdicts(observed, studies)
    if problem.has_rows:
        estimates = estimates_of(problem, level)
    else:
        estimates, verdicts = _on_the_models_word(fits, observed, verdicts)

    check, said = Check(assessment), problem.description()
    unhealthy = check.health.problems if check.health else ()
    return Report(
        check=check,
        studies={each.truth: each for each in studies},
        skipped=skipped,
        intervals=observed.intervals,
        estimates=estimates,
        verdicts=verdicts,
        ratio_kinds=_ratio_kinds(fit, level),
        traits=observed.traits,
        budget=budget,
        level=level,
        seed=seed,
        title=said.title,
        priors=said.priors,
        remarks=said.remarks,
        doubts=[
            *omitted,
            *(problem_of(fit.model).doubts() if fit else ()),
            *check.doubts,
            *[f"NUTS may not have converged: {'; '.join(unhealthy)}."] * bool(unhealthy),
        ],
        fit=fit,
    )


def _studiable(problem: Problem[Any]) -> tuple[Problem[Any], list[str]]:
    """Without the targets that have no Gaussian, and a sentence on each. If none has one, the
    check refuses them."""
    if not isinstance(problem, Regression):
        return problem, []
    if len(names := without_gaussian(problem)) in (0, len(problem.targets)):
        return problem, []
    return problem.without(names), [
        f"{name} is left out of this report: at the estimate it is undefined or level, as a ratio "
        "is undefined when one of its means is not above zero. See model.intervals()."
        for name in names
    ]


def _refuse_broken_draws(fits: Fits) -> None:
    if not all(np.isfinite(each.draws).all() for each in fits.chains.values()):
        raise InputError(
            "Some of the posterior's draws are not finite, as when sampling is cut short, so no "
            "report can be made from them. Sample the model again."
        )


def _budget(problem: Problem[Any]) -> int:
    """It depends on the problem's size and not on a clock, so a seed repeats on any machine."""
    room = MAX_ROWS // (len(problem.targets) * len(rules(problem.has_rows)))
    return min(SMALL_BUDGET if problem.traits().cells <= SMALL else BUDGET, room)


@numerical
def _observed(problem: Problem[Any], fits: Fits, level: float) -> Observed:
    """The studies' kinds of interval, on the user's own data."""
    own, targets, tables = problem.own, problem.targets, {}
    # A fit holds every coefficient. The other kinds need no posterior, and only the targets.
    bare = problem.fit(None, np.random.default_rng(0))
    for rule in rules(problem.has_rows):
        given = fits if rule.name == CREDIBLE.name else bare
        found = rule(given, level, np.zeros(len(given.targets)))
        parts = {name: getattr(found, name)[0] for name in ("estimate", "scale", "lower", "upper")}
        tables[rule.name] = pd.DataFrame(parts, given.targets.names)
    table = pd.concat(tables, names=["interval", "target"]).swaplevel().loc[list(targets.names)]
    table["dispersion"] = np.ravel(own.details.get("dispersion", np.nan))[0]
    jackknife = own.jackknife(targets) if problem.has_rows else None
    return Observed(level, problem.traits(), table, jackknife)


def _studies(
    problem: Problem[Any],
    truths: Sequence[Truth],
    runner: Runner,
    observed: Observed,
    adaptive: bool,
) -> list[Coverage]:
    done: list[Coverage] = []

    def enough(study: Coverage) -> bool:
        verdicts = _verdicts(observed, [*done, study]).values()
        return not any(study.truth in each.undecided for each in verdicts)

    for truth in truths:
        stop = enough if adaptive else None
        done.append(studied(problem, truth, runner, observed.level, enough=stop))
    return done


def _verdicts(observed: Observed, studies: Sequence[Coverage]) -> dict[str, Verdict]:
    first, *resampled = studies
    rest = (each.replicates for each in resampled)
    evidence = observed.evidence(first.replicates, first.truth, first.dependence, *rest)
    return {target: judge(each) for target, each in evidence.items()}


@numerical
def _on_the_models_word(
    fits: Fits, observed: Observed, verdicts: dict[str, Verdict]
) -> tuple[dict[str, Estimate], dict[str, Verdict]]:
    """With no rows to leave out, the credible interval is all there is, unless its study fails."""
    medians = fits.targets.in_units(fits.marginals.quantile(0.5))[0]
    estimates = {}
    for name, median in zip(fits.targets.names, medians.tolist(), strict=True):
        ends = observed.intervals.loc[(name, CREDIBLE.name), ["lower", "upper"]].tolist()
        withheld = verdicts[name].credible == "fails" or verdicts[name].cause == "unfitted"
        lower, upper = (np.nan, np.nan) if withheld else ends
        estimates[name] = Estimate(median, lower, upper, np.nan if withheld else 1.0)
    return estimates, {
        name: replace(each, recommended=each.rate, low=each.credible == "borderline")
        for name, each in verdicts.items()
    }


def _ratio_kinds(fit: Fit | None, level: float) -> dict[str, str]:
    table = offered(lambda: fitted_of(fit).ratios(level)) if fit else None
    if fit is None or table is None:
        return {}
    targets = problem_of(fit.model).targets
    logs = (name for name in targets.names if name not in targets.scales)  # others are ratios now
    return {name: table.loc[name, "kind"] for name in logs if name in table.index}
