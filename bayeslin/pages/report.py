"""The report as a web page: what `report.html` is filled with."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from bayeslin.pages import answers, evidence, reading, terminal
from bayeslin.pages.answers import Answer
from bayeslin.pages.diagnosis import TONES, diagnose
from bayeslin.pages.document import Picture, render
from bayeslin.pages.evidence import drawn
from bayeslin.pages.kinds import definitions
from bayeslin.pages.wording import condition, level_of
from bayeslin.plots.coverages import coverage_curves
from bayeslin.plots.posteriors import density, qq
from bayeslin.results.display import distance, percent
from bayeslin.results.reports import Appendix, Findings
from bayeslin.studies.performance import LEVELS

MIN_PLOTTED, MAX_PLOTTED = 3, 6
"""Past the first few, only a target in some doubt is worth the time that its plots take."""
_GAUSSIAN = {"good": "Yes", "rough": "Roughly", "poor": "No"}


@dataclass(frozen=True)
class Reply:
    """One of the questions that a report answers. `tone` is good, warn, bad or plain."""

    question: str
    tone: str
    answer: str
    detail: str


@dataclass(frozen=True)
class Row:
    """One kind of interval for one target."""

    kind: str
    span: str
    bar: list[float]
    """Its ends and its estimate, in percent of the range of all kinds; empty if it has none."""
    coverage: list[str]
    chosen: bool


@dataclass(frozen=True)
class Section:
    """One target's part of the page."""

    answer: Answer
    replies: list[Reply]
    rows: list[Row]
    pictures: dict[str, Picture]
    certain: bool
    """Whether the posterior's curve was measured well."""


def page(findings: Findings, appendix: Appendix) -> str:
    plotted, levels = _plotted(findings), sorted({*LEVELS, findings.level})
    curves = {truth: study.by_level(levels) for truth, study in findings.studies.items()}
    covered = {
        (row.truth, row.target, row.interval): percent(row.coverage, row.mcse)
        for row in findings.coverage().itertuples()
    }
    sections = [
        Section(
            each,
            _replies(findings, each),
            _rows(findings, each.target, covered),
            _pictures(findings, each.target, curves) if each.target in plotted else {},
            findings.check.targets[each.target].verdict != "unknown",
        )
        for each in answers.answers(findings)
    ]
    heading = findings.traits.formula or findings.title
    ratios = [findings.ratio_kinds[each.answer.target] for each in sections if each.answer.ratio]
    return render(
        "report.html",
        heading=heading,
        subheading=findings.title.removeprefix(heading).strip(" ()"),
        headline=answers.headline(findings),
        level=level_of(findings),
        sections=sections,
        ratio_kind=ratios[0] if ratios else "",
        key=reading.key(findings),
        diagnosis=diagnose(findings),
        methods=reading.methods(findings),
        doubts=[*terminal.notes(findings), *findings.doubts],
        remarks=[*findings.remarks, *reading.set_aside(findings)],
        plotted=plotted,
        kinds=definitions(findings.intervals.index.unique("interval")),
        truths={truth: condition(findings, truth) for truth in findings.studies},
        mcmc=evidence.mcmc(findings.check, plotted),
        sieve=evidence.sieve(appendix, plotted),
        groups=evidence.groups(appendix, findings.level),
        theory=evidence.theory(findings.check, appendix),
        facts=evidence.facts(findings, appendix),
        coefficients=evidence.coefficients(appendix),
        ignores_clusters=findings.traits.ignores_clusters,
    )


def _plotted(findings: Findings) -> list[str]:
    """The targets that most need a look: the gravest verdict first, then a doubtful Gaussian."""
    checks, verdicts = findings.check.targets, findings.verdicts

    def urgency(name: str) -> tuple[bool, int, float]:
        far = 0 if checks[name].verdict == "good" else np.nan_to_num(checks[name].tv.value, nan=1)
        return not verdicts[name].low, list(TONES).index(verdicts[name].credible), -far

    ranked, sound = sorted(verdicts, key=urgency), (True, list(TONES).index("covers"), 0)
    doubtful = sum(urgency(name) < sound for name in ranked)
    return ranked[: min(max(doubtful, MIN_PLOTTED), MAX_PLOTTED)]


def _replies(findings: Findings, answer: Answer) -> list[Reply]:
    target, tv = answer.target, findings.check.targets[answer.target].tv
    detail = f"The distance was {tv}."
    if not math.isnan(tv.value):
        detail = (
            f"The two overlap by {1 - tv.value:.1%}: a total variation (TV) of "
            f"{distance(tv.value, tv.mcse)}.{f' It is {tv.reason}.' * bool(tv.reason)}"
        )
    use = "bad" if answer.span == "none" or answer.low else "chosen"
    return [
        Reply("The interval to use", use, answer.span, answers.about_use(findings, target)),
        Reply(
            "The credible interval",
            TONES[answer.credible],
            answer.credible.capitalize(),
            answers.about_credible(findings, target),
        ),
        # Not coloured: a posterior can be far from Gaussian and cover, or Gaussian and fail.
        Reply(
            "Is the posterior Gaussian?",
            "plain",
            _GAUSSIAN.get(findings.check.targets[target].verdict, "Cannot tell"),
            detail,
        ),
    ]


def _pictures(
    findings: Findings, target: str, curves: Mapping[str, pd.DataFrame]
) -> dict[str, Picture]:
    check, draw = findings.check, partial(coverage_curves, target=target, level=findings.level)
    return {
        "density": drawn(partial(density, check, target), margins=(0.2, 0.48, 0.2, 0.16)),
        "qq": drawn(partial(qq, check, target)),
    } | {truth: drawn(partial(draw, table)) for truth, table in curves.items()}


def _rows(
    findings: Findings, target: str, covered: Mapping[tuple[str, str, str], str]
) -> list[Row]:
    observed, scale = findings.intervals.loc[target], answers.scale_of(findings, target)
    points = observed[["lower", "upper", "estimate"]].to_numpy()
    known = np.isfinite(points).all(axis=1)
    extent = points[known] if known.any() else np.zeros(1)
    places = np.round(100 * (points - extent.min()) / (np.ptp(extent) or 1), 1)
    exists = findings.estimates[target].has_interval
    return [
        Row(
            kind,
            answers.span(points[i, 0], points[i, 1], scale),
            list(places[i]) if known[i] else [],
            [covered[truth, target, kind] for truth in findings.studies],
            chosen=exists and i == 0,
        )
        for i, kind in enumerate(observed.index)
    ]
