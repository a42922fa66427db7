"""Phrases that every part of a report shares, so that the parts agree."""

from collections.abc import Sequence

from bayeslin.pages.notes import unit
from bayeslin.results.display import percent
from bayeslin.results.reports import Findings
from bayeslin.studies.verdicts import Rate


def level_of(findings: Findings) -> str:
    return bar(findings.level)


def bar(level: float, times: float = 1) -> str:
    """The coverage of an interval that misses this many times as often as it should."""
    return f"{max(100 - 100 * times * (1 - level), 0):.8g}%"


def listed(names: Sequence[str], most: int = 3) -> str:
    """As in a sentence: `a, b and 4 more`."""
    shown = (
        [*names] if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1} more"]
    )
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def where(findings: Findings, truth: str) -> str:
    """What a study's data sets are."""
    if truth == "resample":
        return f"resamples of the {unit(findings.traits)}s"
    if truth == "given":
        return "data sets simulated at the given truth"
    if findings.studies[truth].dependence:
        return "data sets simulated from the model with cluster effects added"
    blind = findings.traits.ignores_clusters
    return f"data sets simulated {'with independent rows' if blind else 'from the model'}"


def condition(findings: Findings, truth: str) -> str:
    """The same, to follow "coverage" in a heading."""
    if truth != "fitted":
        return {"resample": "on resampled data", "given": "at the given truth"}[truth]
    if findings.studies[truth].dependence:
        return "with cluster effects"
    ignored = findings.traits.ignores_clusters
    return "if the rows were independent" if ignored else "if the model is right"


def measured(findings: Findings, rate: Rate) -> str:
    """To follow "covers"."""
    if rate.basis == "implied":
        return f"{implied(findings, rate)}, going by the size of the residuals"
    return f"{percent(rate.coverage, rate.mcse)} of {where(findings, rate.basis)}"


def implied(findings: Findings, rate: Rate) -> str:
    """A rough figure, with no more digits than tell it from the level."""
    rough = rate.miss > max(0.1, 2 * (1 - findings.level))
    return f"about {rate.coverage:.{0 if rough else 1 + (rate.miss < 0.01)}%}"
