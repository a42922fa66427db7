"""A report's conclusions in words, for the terminal, the notebook and the page alike."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from bayeslin.results.display import Card, distance, number, percent
from bayeslin.studies.recommendation import SLACK

if TYPE_CHECKING:
    from bayeslin.api.findings import Report

TRUTHS = {
    "fitted": "if the model is right",
    "resample": "on resampled data",
    "given": "at the given truth",
}
_FEW = 3
"""Up to this many targets, the terminal also explains those whose credible interval is sound."""


@dataclass(frozen=True)
class Reply:
    """One of the questions that a report answers. `tone` is good, warn, bad or plain."""

    question: str
    tone: str
    answer: str
    detail: str


@dataclass(frozen=True)
class Answer:
    """What to report for one target, with the digits that its error makes meaningful."""

    target: str
    interval: str
    reason: str
    mean: str
    lower: str
    upper: str
    debiased: str
    """The centre of the debiased interval, where that is the one to use."""
    ratio_kind: str = ""
    ratio: str = ""
    ratio_span: str = ""

    @property
    def span(self) -> str:
        return "-" if self.interval == "none" else f"{self.lower} to {self.upper}"


def level_of(report: "Report") -> str:
    return f"{100 * report.level:g}%"


def rounded(value: float, scale: float) -> str:
    """To two digits of the standard error `scale`, which is all that an interval can mean."""
    if 100 <= scale < math.inf:
        value = round(value, 1 - math.floor(math.log10(scale)))
    return number(value, 10 * scale)


def answers(report: "Report") -> list[Answer]:
    ratios, out = report.ratios(), []
    for name, each in report.recommendations.items():
        scale = report.intervals.loc[(name, "credible"), "scale"]
        figures = [rounded(value, scale) for value in (each.mean, each.lower, each.upper)]
        debiased = ""
        if each.interval == "debiased":
            debiased = rounded(report.intervals.loc[(name, "debiased"), "estimate"], scale)
        figures.append(debiased)
        if name in ratios.index:
            *values, kind = ratios.loc[name, ["ratio", "lower", "upper", "kind"]]
            # There is none without an interval, or where the units overflow it.
            if all(0 < value < math.inf for value in values):
                units = [values[0] * scale] * 3 if scale < 1 else [end / 2 for end in values]
                ratio, low, high = map(rounded, values, units)
                figures += [kind, ratio, f"{low} to {high}"]
        out.append(Answer(name, each.interval, each.reason, *figures))
    return out


def headline(report: "Report") -> str:
    """The whole report in a sentence or two."""
    kinds = Counter(each.interval for each in report.recommendations.values())
    total, sound, lost = kinds.total(), kinds.pop("credible", 0), kinds.pop("none", 0)
    if lost == total:
        if not report.studies:
            return "Coverage was not measured, so no interval is vouched for."
        return "No interval can be trusted here."
    if sound == total:
        subject = {1: "interval", 2: "intervals of both targets"}.get(
            total, f"intervals of all {total} targets"
        )
        proviso = "" if report.fit else ", if the model is right"
        return f"The {level_of(report)} credible {subject} can be trusted{proviso}."
    instead = " or ".join(kinds).replace("wald", "Wald")
    if total == 1:
        return f"Use the {instead} interval: the credible interval cannot be trusted."
    if sound:
        parts = [f"The credible interval can be trusted for {sound} of {total} targets."]
    else:
        anyone = "either" if total == 2 else "any"
        parts = [f"The credible interval cannot be trusted for {anyone} target."]
    if kinds:
        which = "instead" if kinds.total() == total else f"for {kinds.total()}"
        parts.append(f"Use the {instead} interval {which}.")
    if lost:
        parts.append(f"For {lost}, no interval can be trusted.")
    return " ".join(parts)


def coverages(report: "Report") -> dict[tuple[str, str, str], str]:
    """By truth, target and kind of interval."""
    return {
        (row.truth, row.target, row.interval): percent(row.coverage, row.mcse)
        for row in report.coverage().itertuples()
    }


def replies(report: "Report", target: str) -> list[Reply]:
    checked, chosen = report.check.targets[target], report.recommendations[target]
    tone, word = {
        "good": ("good", "Yes"),
        "rough": ("warn", "Roughly"),
        "poor": ("bad", "No"),
    }.get(checked.verdict, ("plain", "Cannot tell"))
    detail = (
        f"The distance was {checked.tv}."
        if math.isnan(checked.tv.value)
        else f"The two overlap by {1 - checked.tv.value:.1%}: a total variation (TV) of "
        f"{distance(checked.tv.value, checked.tv.mcse)}."
    )
    if checked.tv.reason and not math.isnan(checked.tv.value):
        detail += f" It is {checked.tv.reason}."
    out = [Reply("Is the posterior Gaussian?", tone, word, detail)]

    tone, word = {"credible": ("good", "Yes"), "none": ("plain", "Cannot tell")}.get(
        chosen.interval, ("bad", "No")
    )
    table = report.coverage()
    rows = table[(table["target"] == target) & (table["interval"] == "credible")]
    found = [f"{percent(row.coverage)} {TRUTHS[row.truth]}" for row in rows.itertuples()]
    detail = f"It covers {', and '.join(found)}." if found else "No coverage study was run."
    if chosen.wrong_model and report.skipped and tone == "bad":
        word, detail = "Probably not", f"{detail} But the model looks wrong."
    out.append(Reply(f"Does the credible interval cover {level_of(report)}?", tone, word, detail))

    question = "Is the noise as the model says?"
    if chosen.wrong_model and chosen.interval == "credible":
        detail = "The data vary more than it allows, but too little to fail the interval."
        out.append(Reply(question, "warn", "Not quite", detail))
    elif chosen.wrong_model:
        out.append(Reply(question, "bad", "No", "The data vary more than the model allows."))
    elif report.fit and chosen.interval != "none":
        detail = "The data vary no more than simulations from the model do."
        if report.skipped:
            out.append(Reply(question, "warn", "Probably", f"{detail} But they are few."))
        else:
            out.append(Reply(question, "good", "No sign against it", detail))
    return out


def doubts(report: "Report") -> list[str]:
    """What the reader should know beyond the recommendations."""
    # A fit's guesses about coverage only ask for the studies that a report has now run.
    settled = report.fit._fitted.coverage_doubts if report.fit else []
    out = [each for each in report.doubts if each not in settled]
    if report.fit and (health := report.fit.health) and health.problems:
        out.append(f"NUTS may not have converged: {'; '.join(health.problems)}.")
    if unsure := _barely_passed(report):
        out.append(
            f"For {', '.join(unsure)}, the recommended interval covered less than "
            f"{100 * (report.level - SLACK):g}% in simulation, and passed only because "
            "the Monte Carlo error leaves room. More replicates would settle it."
        )
    return list(dict.fromkeys(out))


def _barely_passed(report: "Report") -> list[str]:
    return [
        row.target
        for row in report.coverage().itertuples()
        if row.truth != "resample"
        and row.interval == report.recommendations[row.target].interval
        and row.coverage < report.level - SLACK - 1e-9
    ]


def card(report: "Report") -> Card:
    """The summary for a terminal or a notebook."""
    found, covered, checks = answers(report), coverages(report), report.check.targets
    rows = {
        each.target: {
            "mean": each.mean,
            "lower": each.lower,
            "upper": each.upper,
            "interval": each.interval,
            **{t: covered.get((t, each.target, each.interval), "-") for t in report.studies},
            "tv": distance(checks[each.target].tv.value, checks[each.target].tv.mcse),
            "Gaussian": checks[each.target].verdict,
        }
        for each in found
    }
    reasons: dict[str, list[str]] = {}
    for each in found:
        if len(found) <= _FEW or each.interval != "credible":
            reasons.setdefault(each.reason, []).append(each.target)
    remarks = [f"{', '.join(names)}: {reason}" for reason, names in reasons.items()]
    if ratios := [each for each in found if each.ratio_kind]:
        listed = "; ".join(f"{each.target} {each.ratio} ({each.ratio_span})" for each in ratios)
        remarks.append(f"{ratios[0].ratio_kind.capitalize()}: {listed}.")
    remarks += [*doubts(report), *report.remarks]
    if report.skipped:
        remarks.append(skipped(report))
    key = "; ".join(f"{truth}: its coverage {TRUTHS[truth]}" for truth in report.studies)
    remarks.append(
        f"The interval is at {level_of(report)}{'; ' * bool(key)}{key}; tv: the posterior's "
        f"distance to its Gaussian; ± one MCSE. Seed {report.seed}."
    )
    table = pd.DataFrame.from_dict(rows, orient="index")
    return Card(report.title, table, remarks, lead=headline(report))


def skipped(report: "Report") -> str:
    return f"The data were not resampled: {report.skipped.rstrip('.')}."
