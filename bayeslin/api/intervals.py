"""The recommended interval of a problem's own data."""

from typing import Any

import numpy as np
import pandas as pd

from bayeslin.arrays import numerical
from bayeslin.intervals.recommended import recommend
from bayeslin.models.problem import Problem
from bayeslin.pages.notes import note
from bayeslin.results.intervals import Estimate


@numerical
def estimates_of(problem: Problem[Any], level: float) -> dict[str, Estimate]:
    """By target. It uses no random numbers."""
    targets = problem.targets
    found = recommend(problem.own, targets, level)
    ends = found.interval(targets)
    no_mle = np.isnan(problem.own.errors(targets).estimate)
    separated, lost = no_mle & np.isfinite(ends.estimate), no_mle & np.isnan(ends.estimate)
    undefined = np.array([[gone and _has_parts(problem, j) for j, gone in enumerate(lost[0])]])
    parts = (ends.estimate, ends.lower, ends.upper, found.widened, found.carried, separated)
    return {
        name: Estimate(*(part[0, j].item() for part in (*parts, undefined)))
        for j, name in enumerate(targets.names)
    }


@numerical
def without_gaussian(problem: Problem[Any]) -> tuple[str, ...]:
    """The targets that are undefined at the MLE, though their parts are not, or are level there."""
    targets = problem.targets
    errors = problem.own.errors(targets)
    return tuple(
        each.name
        for j, each in enumerate(targets.members)
        if not each.linear
        and (errors.se[0, j] == 0 or (np.isnan(errors.se[0, j]) and _has_parts(problem, j)))
    )


def _has_parts(problem: Problem[Any], target: int) -> bool:
    """Whether it is made of quantities, such as two means, that all have estimates."""
    guards = problem.targets.take([target]).guards
    return guards is not None and bool(np.isfinite(problem.own.errors(guards).estimate).all())


def interval_table(problem: Problem[Any], level: float) -> pd.DataFrame:
    found, traits = estimates_of(problem, level), problem.traits()
    table = pd.DataFrame(found.values(), pd.Index(found, name="target"))
    notes = [note(each, traits, prior=traits.own_prior) for each in found.values()]
    return table[["estimate", "lower", "upper", "widened"]].assign(note=notes)
