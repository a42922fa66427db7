"""The report as a web page: what `report.html` is filled with."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayeslin.pages import answers, evidence
from bayeslin.pages.answers import Answer, Reply
from bayeslin.pages.document import Picture, render
from bayeslin.pages.evidence import drawn
from bayeslin.plots.coverages import coverage_curves
from bayeslin.plots.posteriors import density, qq
from bayeslin.results.display import distance

if TYPE_CHECKING:
    from bayeslin.api.findings import Report

MAX_PLOTTED = 6
_KINDS = {
    "credible": "the middle of the posterior",
    "wald": "the maximum-likelihood estimate, give or take its standard errors",
    "robust": "the same with sandwich errors, which allow for wrongly modelled noise",
    "debiased": "Wald's interval, moved by the estimate's predicted bias",
    "calibrated": "its quantiles are those seen in the simulations",
}


@dataclass(frozen=True)
class Row:
    """One kind of interval for one target."""

    kind: str
    span: str
    bar: list[float]
    """Its ends and its estimate, in percent of the range of all kinds; empty if it has none."""
    coverage: list[str]


@dataclass(frozen=True)
class Section:
    """One target's part of the page."""

    answer: Answer
    verdict: str
    tv: str
    coverage: list[str]
    """Of the recommended interval, by truth."""
    replies: list[Reply]
    rows: list[Row]
    pictures: dict[str, Picture]


def page(report: "Report") -> str:
    plotted, covered = _plotted(report), answers.coverages(report)
    levels = {truth: study.by_level() for truth, study in report.studies.items()}
    checks, fit = report.check.targets, report.fit
    sections = [
        Section(
            each,
            checks[each.target].verdict,
            distance(checks[each.target].tv.value, checks[each.target].tv.mcse),
            [covered.get((truth, each.target, each.interval), "-") for truth in report.studies],
            answers.replies(report, each.target),
            _rows(report, each.target, covered),
            _pictures(report, each.target, levels) if each.target in plotted else {},
        )
        for each in answers.answers(report)
    ]
    heading = fit.model.formula if fit else report.title
    shown = {row.kind for section in sections for row in section.rows}
    return render(
        "report.html",
        report=report,
        heading=heading,
        subheading=report.title.removeprefix(heading).strip(" ()"),
        headline=answers.headline(report),
        level=answers.level_of(report),
        sections=sections,
        plotted=plotted,
        kinds={kind: text for kind, text in _KINDS.items() if kind in shown},
        truths={truth: answers.TRUTHS[truth] for truth in report.studies},
        skipped=report.skipped and answers.skipped(report),
        doubts=answers.doubts(report),
        mcmc=evidence.mcmc(report, plotted),
        sieve=evidence.sieve(report, plotted),
        theory=evidence.theory(report),
        facts=evidence.facts(report),
        coefficients=evidence.coefficients(report),
    )


def _plotted(report: "Report") -> list[str]:
    """The targets that most need a look: an untrusted interval first, then a doubtful Gaussian."""
    checks, chosen = report.check.targets, report.recommendations

    def urgency(name: str) -> tuple[bool, float]:
        far = 0 if checks[name].verdict == "good" else np.nan_to_num(checks[name].tv.value, nan=1)
        return chosen[name].interval != "credible", far

    return sorted(chosen, key=urgency, reverse=True)[:MAX_PLOTTED]


def _pictures(
    report: "Report", target: str, levels: Mapping[str, pd.DataFrame]
) -> dict[str, Picture]:
    check = report.check
    return {
        "density": drawn(partial(density, check, target), margins=(0.2, 0.48, 0.2, 0.16)),
        "qq": drawn(partial(qq, check, target)),
    } | {truth: drawn(partial(coverage_curves, table, target)) for truth, table in levels.items()}


def _rows(report: "Report", target: str, covered: Mapping[tuple[str, str, str], str]) -> list[Row]:
    observed, chosen = report.intervals.loc[target], report.recommendations[target]
    points = dict(
        zip(observed.index, observed[["lower", "upper", "estimate"]].to_numpy(), strict=True)
    )
    if chosen.interval not in {*points, "none"}:
        points[chosen.interval] = np.array([chosen.lower, chosen.upper, chosen.mean])
    known = {kind: each for kind, each in points.items() if np.isfinite(each).all()}
    extent = np.concatenate([*known.values()]) if known else np.zeros(1)
    rounded = partial(answers.rounded, scale=observed.loc["credible", "scale"])
    return [
        Row(
            kind,
            f"{rounded(each[0])} to {rounded(each[1])}" if kind in known else "does not exist",
            list(np.round(100 * (each - extent.min()) / (np.ptp(extent) or 1), 1))
            if kind in known
            else [],
            [covered.get((truth, target, kind), "not measured") for truth in report.studies],
        )
        for kind, each in points.items()
    ]
