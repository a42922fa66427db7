"""What a study's method returns, read as intervals for the scenario's targets."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayeslin.cutoff import Selection
from bayeslin.diagnostics.assessment import Assessment
from bayeslin.errors import InputError
from bayeslin.intervals.credible import CREDIBLE
from bayeslin.models.regression.problem import Regression
from bayeslin.models.sequence.posteriors import SequencePosterior
from bayeslin.studies.jobs import Columns, Trial
from bayeslin.studies.models import ModelMethod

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


def model_columns(problem: Regression, engine: str, trial: Trial, tv: bool) -> Columns:
    """The same intervals as in a coverage study, for the model's targets that have a true value."""
    names = problem.targets.names
    if trial.truth.keys().isdisjoint(names):
        raise _no_target(names, trial.truth)
    rngs, method = trial.rngs(), ModelMethod(problem, engine)
    truth = problem.targets.from_units(trial.truth)
    trial = replace(trial, data=problem.spec.sample, rngs=lambda: rngs, truth=truth)
    fits = method.fit(trial)
    columns = method.columns(fits, trial)
    if tv:
        columns["tv"] = np.nan
    if tv and fits.engine[0] != "none":
        inputs = problem.check_input(problem.references[0], None)
        checked = Assessment(inputs, int(rngs[0].integers(2**31))).targets
        distances = np.array([each.tv.value for each in checked])[columns["target"].codes]
        columns["tv"] = np.where(columns["interval"] == CREDIBLE.name, distances, np.nan)
    return {name: values for name, values in columns.items() if name in ("replicate", *Row._fields)}


def result_columns(result: Any, trial: Trial, tv: bool) -> Columns:
    """Of whatever else a method returned for one data set."""
    truth = {name: float(values[0]) for name, values in trial.truth.items()}
    rows = _result_rows(result, truth, trial.level, tv)
    columns = columns_of(rows)
    if not tv:
        del columns["tv"]
    return columns | {"replicate": [trial.replicates[0]] * len(rows)}


def columns_of(rows: Sequence[Row]) -> Columns:
    return dict(zip(Row._fields, map(list, zip(*rows, strict=True)), strict=True))


def selection_row(chosen: Selection, target: str, value: Any, level: float) -> Row:
    """For a batch of sequences, its figures are arrays."""
    estimate, sd = chosen.estimate, chosen.sd
    row = Row(target, "plug_in", *chosen.interval(level), value, "none", estimate, sd)
    return row._replace(score=(value - estimate) / sd, sieve_size=chosen.cutoff)


def _result_rows(result: Any, truth: TrueValues, level: float, tv: bool) -> list[Row]:
    """Of one interval, or of several: by target or, if there is only one target, by kind."""
    if isinstance(result, pd.DataFrame) and {"lower", "upper"} <= set(result):
        centre = [name for name in ("estimate", "mean") if name in result][:1]
        result = dict(
            zip(result.index, result[["lower", *centre, "upper"]].to_numpy(), strict=True)
        )
    several = isinstance(result, Mapping)
    if several and not truth.keys().isdisjoint(result):
        return [
            interval_row(result[name], name, truth[name], level, tv)
            for name in truth
            if name in result
        ]
    if len(truth) > 1 or (several and not result):
        raise _no_target(list(result) if several else ["no named target"], truth)
    ((name, value),) = truth.items()
    if not several:
        return [interval_row(result, name, value, level, tv)]
    return [
        interval_row(each, name, value, level, tv)._replace(interval=str(kind))
        for kind, each in result.items()
    ]


def interval_row(result: Any, target: str, value: float, level: float, tv: bool) -> Row:
    if isinstance(result, Selection) and np.ndim(result.estimate) == 0:
        return selection_row(result, target, value, level)
    if isinstance(result, SequencePosterior):
        lower, upper = result.interval(level)
        score = ndtri(result.cdf(value))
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


def _no_target(found: Any, truth: Mapping[str, Any]) -> InputError:
    return InputError(
        f"The method gives intervals for {', '.join(map(str, found[:10]))}, but the scenario's "
        f"true values are for {', '.join(list(truth)[:10])}. Use the same names."
    )
