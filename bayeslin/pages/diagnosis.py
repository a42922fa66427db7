"""One diagnosis for the whole model, and the next step as a line to paste."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from bayeslin.pages.lines import intervals_line, level_keyword, model_line
from bayeslin.pages.notes import unit
from bayeslin.pages.wording import bar, listed
from bayeslin.results.reports import Findings
from bayeslin.studies.verdicts import HARM

TONES = {"fails": "bad", "borderline": "warn", "unchecked": "plain", "covers": "good"}
"""Each verdict's colour, the gravest first."""
_RICHER = {"poisson": "negative_binomial", "exponential": "gamma"}
"""The family that frees each one's variance."""
_KEEP = "Keep the model, and report the recommended interval"
_PROMISE = re.compile(r" ?The recommended interval[^.]*\.")
"""A sentence on what that interval mends."""


@dataclass(frozen=True)
class Diagnosis:
    cause: str
    title: str
    text: str
    step: str
    """What to do next; it leads up to `line`, if there is one."""
    line: str
    tone: str


type _Told = tuple[str, str, str]
"""The text, the step and the line."""


@dataclass(frozen=True)
class Cause:
    title: str
    brief: str
    """Follows one target's coverage."""
    tell: Callable[[Findings, Sequence[str]], _Told]
    """Given the targets that it concerns."""


def diagnose(findings: Findings) -> Diagnosis:
    """It sends the reader to no interval that does not exist."""
    found = _gravest(findings)
    exist = [each.has_interval for each in findings.estimates.values()]
    if all(exist):
        return found
    if found.line == intervals_line(findings):
        if any(exist):
            return replace(found, step=found.step.replace(":", " where there is one:"))
        found = replace(found, step="There is no interval to report.", line="")
    if any(exist):
        return found
    return replace(
        found, text=_PROMISE.sub("", found.text), step=_PROMISE.sub("", found.step).strip()
    )


def _gravest(findings: Findings) -> Diagnosis:
    """Of the gravest verdict's causes, the first in `CAUSES`: mending it may cure the others."""
    verdicts = findings.verdicts

    def gravity(name: str) -> tuple[bool, int, int]:
        cause = verdicts[name].cause
        place = [*CAUSES, ""].index(cause)
        return cause in {"unsettled", ""}, list(TONES).index(verdicts[name].credible), place

    first = verdicts[min(verdicts, key=gravity)]
    if not first.cause:
        text = (
            "The credible interval covers in simulation, and the data rule out enough extra noise "
            f"to take it under {bar(findings.level, HARM)}. No report can check that the right "
            "predictors are in the formula."
        )
        return Diagnosis(
            "none", "Nothing to mend", text, f"{_KEEP}:", intervals_line(findings), "good"
        )
    names = [name for name, each in verdicts.items() if each.cause == first.cause]
    cause = CAUSES[first.cause]
    text, step, line = cause.tell(findings, names)
    step += ":" if line else "."
    return Diagnosis(first.cause, cause.title, text, step, line, TONES[first.credible])


def _clusters(findings: Findings, names: Sequence[str]) -> _Told:
    traits, dependence = findings.traits, findings.verdicts[names[0]].evidence.dependence
    assert dependence
    text = (
        f"Rows in the same {traits.cluster} are alike (a correlation of about "
        f"{dependence.correlation:.2g}), but the posterior takes them as independent, which makes "
        f"it too narrow{_for(findings, names)}. The recommended interval allows for that."
    )
    if not traits.takes_groups:
        return text, _KEEP, intervals_line(findings)
    group = traits.cluster if traits.cluster.isidentifier() else f"`{traits.cluster}`"
    # A prior that is named, such as Jeffreys', is not defined beside random effects.
    prior = traits.keywords["prior"] if traits.own_prior else None
    line = model_line(traits, f"{traits.formula} + (1 | {group})", cluster=None, prior=prior)
    return text, "To model the clusters, add a random effect", line


def _dispersion(findings: Findings, names: Sequence[str]) -> _Told:
    traits, noise = findings.traits, findings.verdicts[names[0]].evidence.noise
    assert noise
    text = (
        f"The response varies {noise.dispersion:.2g} times as much as this model "
        f"allows, which makes the posterior too narrow{_for(findings, names)}. The recommended "
        "interval is widened for that."
    )
    if known := [name for name in ("scale", "shape") if name in traits.keywords]:
        line = model_line(traits, traits.formula, **dict.fromkeys(known))
        return text, f"Let the data set the {known[0]}", line
    if traits.family in _RICHER and not traits.absorbs:
        line = model_line(traits, traits.formula, family=_RICHER[traits.family])
        return text, "Use a family that estimates the variance", line
    return text, _KEEP, intervals_line(findings)


def _noise(findings: Findings, names: Sequence[str]) -> _Told:
    traits = findings.traits
    usual = "Noise of unequal size" + f", or correlated within {traits.cluster}," * bool(
        traits.cluster
    )
    noises = [findings.verdicts[name].evidence.noise for name in names]
    factor = max(each.factor for each in noises if each)
    text = (
        f"Leaving out each {unit(traits)} in turn shows an error "
        f"{'up to ' * (len(names) > 1)}{factor:.2f} times the model's{_for(findings, names)}. "
        f"{usual} does that, and so do outliers and a missing term. The recommended interval is "
        "widened for it."
    )
    if slopes := [traits.slopes[name] for name in names if name in traits.slopes]:
        line = model_line(traits, " + ".join([traits.formula, *slopes]))
        return text, "If the effect differs between groups, add a random slope", line
    return text, _KEEP, intervals_line(findings)


def _weights(findings: Findings, names: Sequence[str]) -> _Told:
    text = (
        "With sampling weights the posterior's width does not measure the sampling error, so its "
        "interval is never vouched for. The recommended interval follows the design."
    )
    return text, _KEEP, intervals_line(findings)


def _separated(findings: Findings, names: Sequence[str]) -> _Told:
    text = (
        f"The predictors tell some outcomes apart perfectly, so the likelihood has no peak for "
        f"{listed(names)}. The posterior there depends on the prior, and so does any simulation "
        "from it. More data, or a merged or dropped predictor, would mend that."
    )
    return text, f"Until then, {_KEEP.lower()}", intervals_line(findings)


def _unbounded(findings: Findings, names: Sequence[str]) -> _Told:
    text = (
        f"The data do not rule out a denominator of zero in {listed(names)}, so no bounded "
        "interval for it can be trusted, however short the credible or Wald one looks."
    )
    return text, "Report the numerator and the denominator apart, or collect more data", ""


def _prior(findings: Findings, names: Sequence[str]) -> _Told:
    text = (
        f"Your prior pulls or narrows the posterior{_for(findings, names)}, so the credible "
        "interval covers only if the truth is where the prior expects it. The recommended "
        "interval sets the prior aside."
    )
    traits = findings.traits
    return text, "To see the posterior without it", model_line(traits, traits.formula, prior=None)


def _sample(findings: Findings, names: Sequence[str]) -> _Told:
    text = (
        "Even on data simulated from the model itself, the posterior is off centre or too "
        f"narrow{_for(findings, names)}."
    )
    if findings.assumes_model:
        text += " The prior may be pulling it, or the data may be too few for the model."
        return text, "Try a weaker prior or a simpler model", ""
    text += " The terms cut from a smooth may be to blame." * findings.traits.smooths
    text += " The recommended interval's prior is chosen to correct for a small sample."
    return text, _KEEP, intervals_line(findings)


def _unfitted(findings: Findings, names: Sequence[str]) -> _Told:
    share = max(findings.verdicts[name].evidence.simulated["credible"].failed for name in names)
    text = f"{share:.0%} of the simulated data sets had no posterior, and count as misses."
    return text, "Give the model a proper prior, or fewer parameters", ""


def _carried(findings: Findings, names: Sequence[str]) -> _Told:
    one = unit(findings.traits)
    text = (
        f"Without a single {one}, {listed(names)} could not be estimated at all. So the data "
        f"cannot tell an effect from that {one}'s own noise."
    )
    return text, f"Collect more {one}s like it, or merge its level with another", ""


def _few(findings: Findings, names: Sequence[str]) -> _Told:
    traits = findings.traits
    text = (
        f"Nothing shows the model to be wrong, but too few {unit(traits)}s bear on {listed(names)} "
        "to rule out noise that would take the credible interval under "
        f"{bar(findings.level, HARM)}."
    )
    relief = "The recommended interval does not rest on that."
    if findings.traits.ignores_clusters:
        relief = "The recommended interval allows for the clusters."
        text = (
            f"The posterior takes rows in the same {traits.cluster} as independent, and the data "
            f"are too few to show that this is harmless{_for(findings, names)}."
        )
    return f"{text} {relief}", _KEEP, intervals_line(findings)


def _trials(findings: Findings, names: Sequence[str]) -> _Told:
    text = (
        "Every interval here takes the trials within a row as independent, and the rows are too "
        "few to check that. If they share a litter, a batch or a site, each may be too narrow."
    )
    step = "If so, collect more rows. If not, report the recommended interval"
    return text, step, intervals_line(findings)


def _untested(findings: Findings, names: Sequence[str]) -> _Told:
    text = (
        "The credible interval does not fail on data simulated from your model, at one set of "
        "true values. That study cannot see a wrong model, or a prior that is far from the truth."
    )
    step = "Check the model against the data, and try other true values"
    return text, step, "bl.report(model, truth={...})"


def _unsettled(findings: Findings, names: Sequence[str]) -> _Told:
    count = next(iter(findings.studies.values())).replicates["replicate"].nunique()
    text = (
        f"Nothing shows the model to be wrong, but {count:,} replicates leave too much Monte Carlo "
        f"error to vouch for the credible interval{_for(findings, names)}."
    )
    # Five times what settles an exact interval half the time, in round thousands.
    wanted = max(round(250 / (1 - findings.level), -3), 2 * count)
    line = f"bl.report(model, replicates={min(wanted, 1e6):.0f}{level_keyword(findings, ', ')})"
    return text, "The recommended interval does not depend on that. To settle it", line


CAUSES = {
    "weights": Cause("The rows have sampling weights", "It ignores the design.", _weights),
    "unbounded": Cause("A denominator may be zero", "Its denominator may be zero.", _unbounded),
    "clusters": Cause("The clusters matter", "It ignores the clusters, which matter.", _clusters),
    "dispersion": Cause(
        "The response is overdispersed", "The response varies more than it allows.", _dispersion
    ),
    "noise": Cause(
        "The noise is not as the model says", "The data vary more than the model allows.", _noise
    ),
    "separated": Cause(
        "The data are separated", "The data are separated, so it rests on the prior.", _separated
    ),
    "prior": Cause("The prior shapes the answer", "The prior pulls or narrows it.", _prior),
    "sample": Cause(
        "The sample is small for this model", "It is off centre or too narrow.", _sample
    ),
    "unfitted": Cause(
        "The simulation often had no answer", "Many of those had no posterior.", _unfitted
    ),
    "carried": Cause(
        "A target rests on one row or cluster", "The data cannot test its width.", _carried
    ),
    "few_clusters": Cause(
        "Too few clusters to tell", "The data cannot show if the clusters matter.", _few
    ),
    "few_groups": Cause(
        "Too few groups to check the noise", "The groups are too few to check it.", _few
    ),
    "few_rows": Cause(
        "Too few rows to check the noise", "The rows are too few to check its noise.", _few
    ),
    "trials": Cause(
        "Too few rows to check the trials", "It takes the trials as independent.", _trials
    ),
    "untested": Cause("The model itself is untested", "Nothing tests the model itself.", _untested),
    "unsettled": Cause(
        "The simulation is too short to settle it", "More replicates would settle it.", _unsettled
    ),
}


def _for(findings: Findings, names: Sequence[str]) -> str:
    return f" for {listed(names)}" * (len(names) < len(findings.verdicts))
