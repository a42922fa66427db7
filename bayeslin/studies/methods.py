"""What a study's method returns, read as intervals for the scenario's targets."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayeslin.cutoff import Selection
from bayeslin.diagnostics.assessment import Assessment
from bayeslin.errors import InputError
from bayeslin.models.regression.checking import subject_of
from bayeslin.models.regression.solution import Solution
from bayeslin.sequence import SequencePosterior
from bayeslin.studies.intervals import fit_batch, intervals

type TrueValues = Mapping[str, float]


class Row(NamedTuple):
    """One interval. The fields are a coverage study's columns."""

    target: str | None = None
    interval: str | None = None
    lower: float = np.nan
    upper: float = np.nan
    true_value: float = np.nan
    engine: str = "none"
    estimate: float = np.nan
    scale: float = np.nan
    score: float = np.nan
    endpoint_mcse: float = np.nan
    rhat: float = np.nan
    ess: float = np.nan
    divergences: float = np.nan
    sieve_size: float = np.nan
    """How many terms a sieve or a cutoff kept."""
    tv: float = np.nan
    note: str = ""
    error: str = ""


def model_rows(
    solution: Solution,
    engine: str,
    truth: TrueValues,
    level: float,
    rng: np.random.Generator,
    tv: bool,
) -> list[Row]:
    """The same intervals as in a coverage study, for the model's targets that have a true value."""
    spec, names = solution.spec, solution.spec.targets.names
    if truth.keys().isdisjoint(names):
        raise _no_target(names, truth)
    values = np.array([truth.get(name, np.nan) for name in names])
    fits = fit_batch(spec, spec.sample, [rng], engine)
    kinds = intervals(spec, fits.errors, fits.marginals, level, values)
    distances = np.full(len(names), np.nan)
    if tv and fits.engine[0] != "none":
        assessment = Assessment(subject_of(solution, "mle", None), int(rng.integers(2**31)))
        distances[:] = [each.tv.value for each in assessment.targets]
    details = {name: fits.details[name][0] for name in Row._fields if name in fits.details}
    return [
        Row(
            name,
            kind,
            true_value=values[j],
            engine=fits.engine[0],
            endpoint_mcse=fits.marginals.error[0, j] * fits.marginals.sd[0, j],
            tv=distances[j] if kind == "credible" else np.nan,
            note=fits.note[0],
            **{part: column[0, j] for part, column in vars(each).items()},
            **details,
        )
        for j, name in enumerate(names)
        if name in truth
        for kind, each in kinds.items()
    ]


def result_rows(result: Any, truth: TrueValues, level: float, tv: bool) -> list[Row]:
    """Of one interval, or of several: by target or, if there is only one target, by kind."""
    if isinstance(result, pd.DataFrame) and {"lower", "upper"} <= set(result):
        centre = [name for name in ("estimate", "mean") if name in result][:1]
        result = dict(
            zip(result.index, result[["lower", *centre, "upper"]].to_numpy(), strict=True)
        )
    several = isinstance(result, Mapping)
    if several and not truth.keys().isdisjoint(result):
        return [
            _row(result[name], name, truth[name], level, tv) for name in truth if name in result
        ]
    if len(truth) > 1 or (several and not result):
        raise _no_target(list(result) if several else ["no named target"], truth)
    ((name, value),) = truth.items()
    if not several:
        return [_row(result, name, value, level, tv)]
    return [
        _row(each, name, value, level, tv)._replace(interval=str(kind))
        for kind, each in result.items()
    ]


def _row(result: Any, target: str, value: float, level: float, tv: bool) -> Row:
    if isinstance(result, Selection) and np.ndim(result.estimate) == 0:
        lower, upper = result.interval(level)
        score = (value - result.estimate) / result.sd
        row = Row(target, "plug_in", lower, upper, value, "none", result.estimate, result.sd, score)
        return row._replace(sieve_size=result.cutoff)
    if isinstance(result, SequencePosterior):
        lower, upper = result.interval(level)
        score = ndtri(np.clip(result._mixture.cdf(value / result._unit), 0, 1))
        row = Row(target, "credible", lower, upper, value, "exact", result.mean, result.sd, score)
        return row._replace(sieve_size=result.size, tv=result.tv if tv else np.nan)
    try:
        ends = np.asarray(result, dtype=float).ravel().tolist()
    except (TypeError, ValueError):
        ends = []
    if len(ends) not in (2, 3) or ends[0] > ends[-1]:
        raise InputError(
            "A method must return a Model, a selection, (lower, upper), (lower, estimate, upper) "
            f"or a mapping of intervals; got {result!r:.80}."
        )
    estimate = ends[1] if len(ends) == 3 else (ends[0] + ends[1]) / 2
    return Row(target, "custom", ends[0], ends[-1], value, estimate=estimate)


def _no_target(found: Any, truth: TrueValues) -> InputError:
    return InputError(
        f"The method gives intervals for {', '.join(map(str, found[:10]))}, but the scenario's "
        f"true values are for {', '.join(list(truth)[:10])}. Use the same names."
    )
