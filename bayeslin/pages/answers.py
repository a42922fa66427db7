"""A report's conclusions in words, for the terminal, the notebook and the page alike."""

import math
from collections import Counter
from dataclasses import dataclass

from bayeslin.pages import notes
from bayeslin.pages.diagnosis import CAUSES
from bayeslin.pages.wording import bar, implied, level_of, listed, measured
from bayeslin.results.display import number, percent
from bayeslin.results.reports import Findings
from bayeslin.studies.verdicts import HARM, Rate

_PREDICATES = {
    "covers": "covers",
    "fails": "fails",
    "borderline": "is borderline",
    "unchecked": "could not be checked",
}
UNMEASURED = "No study here could measure the recommended interval's coverage under clustering."
_TAGS = {"resample": "resampled", "implied": "implied"}


@dataclass(frozen=True)
class Recommendation:
    """One target's row of the summary, with the grounds for it."""

    target: str
    mean: float
    estimate: float
    lower: float
    upper: float
    interval: str
    credible: str
    coverage: float
    mcse: float
    widened: float
    reason: str
    wrong_model: bool
    """Whether the data vary more than the model allows, and by enough to matter."""


@dataclass(frozen=True)
class Figure:
    """A coverage as the opening table shows it."""

    text: str
    tag: str = ""
    """How it was found, if not by simulation from the model."""

    def __str__(self) -> str:
        return f"{self.text} ({self.tag})" if self.tag else self.text


@dataclass(frozen=True)
class Answer:
    """What to report for one target, with the digits that its error makes meaningful."""

    target: str
    estimate: str
    span: str
    coverage: Figure
    low: bool
    credible: str
    credible_coverage: Figure
    ratio: str = ""
    ratio_span: str = ""


def rounded(value: float, scale: float) -> str:
    """To two digits of the standard error `scale`, which is all that an interval can mean."""
    if 100 <= scale < math.inf and math.isfinite(value):
        value = round(value, 1 - math.floor(math.log10(scale)))
    return number(value, 10 * scale)


def span(lower: float, upper: float, scale: float) -> str:
    if math.isnan(lower) or math.isnan(upper):
        return "none"
    if math.isinf(lower) and math.isinf(upper):
        return "unbounded"
    return f"{rounded(lower, scale)} to {rounded(upper, scale)}".replace("inf", "∞")


def scale_of(findings: Findings, target: str) -> float:
    """The standard error that sets a target's digits. A heavy tail makes some kinds' too large."""
    scales = findings.intervals.loc[target, "scale"]
    first = scales.iloc[0]
    if math.isfinite(first):  # where a target is level, the delta method's error is next to nothing
        scales = scales[scales >= first / 1000]
    return float(min(first, 10 * scales.min()) if math.isfinite(first) else scales.min())


def answers(findings: Findings) -> list[Answer]:
    ratios, out = findings.ratios(), []
    for name, each in findings.estimates.items():
        verdict, scale, exists = (
            findings.verdicts[name],
            scale_of(findings, name),
            each.has_interval,
        )
        coverage, ratio = _figure(findings, verdict.recommended, "not measured"), ["", ""]
        if (
            verdict.wrong_model
            and verdict.cause != "clusters"
            and verdict.recommended.basis == "fitted"
        ):
            coverage = Figure(coverage.text, "if the model were right")
        elif findings.traits.assumes_trials:
            coverage = Figure(coverage.text, "if trials are independent")
        if name in ratios.index:
            values = ratios.loc[name, ["ratio", "lower", "upper"]].tolist()
            # There is none without an interval, or where the units overflow it.
            if all(0 < value < math.inf for value in values):
                units = [values[0] * scale] * 3 if scale < 1 else [end / 2 for end in values]
                middle, low, high = map(rounded, values, units)
                ratio = [middle, f"{low} to {high}"]
        out.append(
            Answer(
                name,
                rounded(each.estimate, scale),
                span(each.lower, each.upper, scale),
                coverage if exists else Figure("-"),
                verdict.low and exists,
                verdict.credible,
                _figure(findings, verdict.rate, ""),
                *ratio,
            )
        )
    return out


def headline(findings: Findings) -> str:
    """The whole report in two or three sentences."""
    level, verdicts = level_of(findings), findings.verdicts
    given = [name for name, each in findings.estimates.items() if each.has_interval]
    missing = [name for name in verdicts if name not in given]
    low = [name for name in given if verdicts[name].low]
    intervals = f"{level} interval{'s' * (len(given) > 1)}"
    if not given:
        parts = ["No interval can be trusted here."]
    elif low:
        worst = min(verdicts[name].recommended.coverage for name in low)
        which = f" for {listed(low)}" * (len(verdicts) > 1)
        parts = [
            f"Take care: the recommended {level} interval measured low{which}, covering "
            f"{'only' if len(low) == 1 else 'as little as'} {percent(worst)}."
        ]
    elif findings.assumes_model:
        parts = [f"Use the {intervals} below, if your model and prior are right."]
    elif findings.traits.assumes_trials:
        parts = [f"Use the {intervals} below, if the trials within a row are independent."]
    else:
        parts = [f"Use the {intervals} below."]
    if given and missing:
        parts.append(f"There is none for {listed(missing)}.")
    if endless := [name for name in given if verdicts[name].evidence.unbounded]:
        parts.append(f"The data put no bounds on {listed(endless)}.")
    counts = Counter(each.credible for each in verdicts.values())
    if findings.assumes_model:
        if failed := counts["fails"]:
            which = f" for {failed} of {len(verdicts)} targets" * (len(verdicts) > 1)
            parts.append(f"The credible interval fails{which}.")
        return " ".join(parts)
    if len(counts) == 1:
        (word,) = counts
        ending = {"covers": " too" * (not low), "fails": " for every target" * (len(verdicts) > 1)}
        said = _PREDICATES[word] + ending.get(word, "")
    else:
        clauses = [
            f"{text} for {counts[word]}" for word, text in _PREDICATES.items() if counts[word]
        ]
        said = listed([f"{clauses[0]} of {len(verdicts)} targets", *clauses[1:]], most=4)
    return " ".join([*parts, f"The ordinary credible interval {said}."])


def recommendations(findings: Findings) -> dict[str, Recommendation]:
    return {
        name: Recommendation(
            target=name,
            **row,
            widened=findings.estimates[name].widened,
            reason=" ".join(
                filter(None, [about_use(findings, name), about_credible(findings, name)])
            ),
            wrong_model=findings.verdicts[name].wrong_model,
        )
        for name, row in findings.summary().to_dict("index").items()
    }


def note(findings: Findings, target: str) -> str:
    """Why a target has no interval, or what is unusual about it."""
    found, verdict = findings.estimates[target], findings.verdicts[target]
    if findings.assumes_model:
        return "No interval: its own study does not support it." * (not found.has_interval)
    return notes.note(found, findings.traits, prior=verdict.evidence.pull.matters)


def about_use(findings: Findings, target: str) -> str:
    """The grounds for the interval to use."""
    found, rate = findings.estimates[target], findings.verdicts[target].recommended
    if not found.has_interval:
        return note(findings, target)
    if findings.assumes_model:
        return "The interval to use is the credible one, which assumes your model and its prior."
    said = [UNMEASURED]
    if rate.basis:
        said = [f"The recommended interval covers {measured(findings, rate)}."]
    if round(found.widened, 2) > 1:
        unit = notes.unit(findings.traits)
        said.append(f"Leaving out each {unit} in turn widened it {found.widened:.2f} times.")
    return " ".join([*said, note(findings, target)]).strip()


def about_credible(findings: Findings, target: str) -> str:
    """The grounds for the verdict."""
    verdict = findings.verdicts[target]
    said = "No study here could measure the credible interval's coverage."
    if verdict.rate.basis:
        said = f"The credible interval covers {measured(findings, verdict.rate)}."
    if verdict.cause:
        return f"{said} {CAUSES[verdict.cause].brief}"
    floor = bar(findings.level, HARM)
    return f"{said} The data rule out enough extra noise to take it under {floor}."


def _figure(findings: Findings, rate: Rate, otherwise: str) -> Figure:
    if not rate.basis:
        return Figure(otherwise)
    text = implied(findings, rate) if rate.basis == "implied" else percent(rate.coverage, rate.mcse)
    return Figure(text, _TAGS.get(rate.basis, ""))
