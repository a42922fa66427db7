"""What stands under a report's table: how to read it, and how to cite it."""

from collections.abc import Sequence

from bayeslin import __version__
from bayeslin.pages import notes
from bayeslin.pages.wording import bar, level_of, listed, where
from bayeslin.results.display import percent
from bayeslin.results.reports import Findings
from bayeslin.studies.verdicts import COVERS, FAILS, HARM, Rate


def set_aside(findings: Findings) -> list[str]:
    """Where resampling was not run, or gave a low figure that did not count."""
    if findings.skipped:
        return [f"The data were not resampled: {findings.skipped.rstrip('.')}."]
    reasons = {
        "unconfirmed": "resampling is pessimistic with few rows for each coefficient, and the "
        "residuals do not confirm it",
        "sparse": f"resamples often lose the few {notes.unit(findings.traits)}s that bear on it",
    }
    return [
        f"A low coverage on resampled data was set aside for {listed(names)}: {reason}."
        for key, reason in reasons.items()
        if (names := [name for name, each in findings.verdicts.items() if each.set_aside == key])
    ]


def key(findings: Findings) -> list[str]:
    """How to read the opening table."""
    shown, level = _bases(findings), findings.level
    first, *others = [truth for truth in findings.studies if truth in shown] or ["implied"]
    sets = "repeated data sets" if first == "implied" else where(findings, first)
    said = [
        f"Coverage is the share of {sets} in which an interval held the true value, ± its Monte "
        "Carlo error (MCSE).",
        *(f'"Resampled" figures are of {where(findings, truth)} instead.' for truth in others),
    ]
    if "resample" in shown:
        said.append(
            "Resampling errs low, so there the interval to use is flagged only under "
            f"{bar(level, HARM)}."
        )
    if "implied" in shown:
        said.append('"Implied" figures follow from the size of the residuals.')
    return [
        *said,
        f"The credible interval is the posterior's own. It covers at {bar(level, COVERS)} or more, "
        f"fails at {bar(level, FAILS)} or less, is borderline between them or within two MCSE, and "
        "is unchecked if the data cannot test what it assumes.",
    ]


def methods(findings: Findings) -> str:
    """A sentence for a paper; empty if there is no interval to report."""
    given = [name for name, each in findings.estimates.items() if each.has_interval]
    if not given:
        return ""
    how, traits = "", findings.traits
    if not findings.assumes_model:
        count = f"of the {traits.n_clusters:,} " * bool(traits.cluster)
        unit = f"each {count}{notes.unit(traits)}{'s' * bool(count)}"
        jackknife = f"a jackknife that leaves out {unit}"
        how = (
            f" under a probability-matching prior, widened where {jackknife} gave a wider interval"
        )
        if traits.sampling_weights:
            within = " within strata" * ("strata" in traits.keywords)
            how = (
                " under a probability-matching prior, using the sampling weights, with widths "
                f"from {jackknife}{within}"
            )
    rates = [findings.verdicts[name].recommended for name in given]
    found = [
        f"{_range([each for each in rates if each.basis == truth])} of "
        f"{study.replicates['replicate'].nunique():,} {where(findings, truth)}"
        for truth, study in findings.studies.items()
        if any(each.basis == truth for each in rates)
    ]
    measured = [name for name, each in zip(given, rates, strict=True) if each.basis]
    which = f"for {listed(measured)}, " if 0 < len(measured) < len(given) else ""
    covered = f"; {which}such intervals covered {', and '.join(found)}" * bool(found)
    return (
        f"We report posterior medians and {level_of(findings)} equal-tailed intervals{how}"
        f"{covered} (bayeslin {__version__})."
    )


def _range(rates: Sequence[Rate]) -> str:
    error = max(each.mcse for each in rates)
    ends = (min(each.coverage for each in rates), max(each.coverage for each in rates))
    figures = dict.fromkeys(percent(end, error).partition(" ")[0] for end in ends)
    return f"{' to '.join(figures)} (Monte Carlo error {percent(0, error).rpartition(' ')[2]}%)"


def _bases(findings: Findings) -> set[str]:
    return {
        rate.basis for each in findings.verdicts.values() for rate in (each.rate, each.recommended)
    }
