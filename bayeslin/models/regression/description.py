"""The model in words, and the traits by which a report judges it."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from bayeslin.data import Design
from bayeslin.models.regression.events import FEWEST_ROWS
from bayeslin.models.regression.specification import Specification
from bayeslin.models.traits import Traits

_SMOOTH_PRIORS = {
    "flat": "flat on its terms",
    "normal": "Normal(0, 1) on each nonlinear term, scaled to unit mean square",
    "sobolev": "Sobolev decay with a learnt scale",
    "random_truncation": "random truncation",
}


def headline(spec: Specification) -> str:
    family = spec.family
    return f"{spec.design.formula}  ({family.name}, {family.link.name} link, {spec.n_obs:,} rows)"


def priors(spec: Specification, fallback: bool = False) -> dict[str, str]:
    """Every prior in force, defaults included, by what it applies to."""
    prior, out = spec.prior, {}
    groups: dict[str, list[str]] = {}
    for name in spec.design.names:
        groups.setdefault(str(prior.coefficients.get(name, "flat")), []).append(name)
    for text, names in groups.items():
        out[", ".join(names) if len(groups) > 1 else "coefficients"] = text
    if prior.jeffreys:
        out["coefficients"] = "Jeffreys"
    if prior.matching:
        out["coefficients"] = f"probability-matching for {spec.targets.names[0]}"
    if fallback:
        out["separated directions"] = "normal on the separated rows' predictor, with sd 2.5 to 5"
    for smooth in spec.smooths:
        spared = ", sparing the terms that the targets depend on"
        out[smooth.label] = _SMOOTH_PRIORS[smooth.prior.removesuffix("_all")] + spared * (
            smooth.learnt and not smooth.prior.endswith("_all")
        )
    free = dict(zip(spec.family.free, spec.scale_names, strict=True))
    for each in spec.family.parameters:
        if each in free:
            floor = f"{each.floor:g} + " if each.floor else ""
            term = prior.parameters.get(each)
            out[free[each]] = f"{floor}{term}" if term else "flat on its logarithm"
        elif each.role not in spec.family.fixed:
            out[each.name] = f"known, {spec.family.known[each.role]:g}"
    return out


def remarks(spec: Specification) -> list[str]:
    """What was done to the table that the formula does not show."""
    design, out = spec.design, list(spec.targets.remarks)
    if design.event is not None:
        out.append(f"The event is {design.response} = {design.event}.")
    if design.n_dropped:
        causes = ", ".join(f"{name} ({len(rows):,})" for name, rows in design.dropped.items())
        counted = design.weights_column or design.trials is not None
        why = "a blank or a count of zero" if counted else "a blank"
        out.append(f"Rows left out: {design.n_dropped:,}, for {why} in {causes}.")
    if design.weights_column:
        out.append(
            f"{len(design.y):,} table rows carry the frequencies in {design.weights_column}."
        )
    if ignores_clusters(design):
        out.append(
            f"The posterior and the model's standard errors ignore the {spec.n_clusters:,} "
            f"clusters in {design.cluster_column}. The recommended interval and robust_se allow "
            "for them."
        )
    elif design.clusters is not None:
        count = spec.n_clusters
        out.append(f"Robust errors allow for {count:,} clusters in {design.cluster_column}.")
    return out


def ignores_clusters(design: Design) -> bool:
    """Whether there are clusters, and no random effect is shared by all the rows of each."""
    if (clusters := design.clusters) is None:
        return False
    _, first = np.unique(clusters, return_index=True)
    return not any((each.codes == each.codes[first][clusters]).all() for each in design.groups)


def traits(spec: Specification, options: Mapping[str, Any]) -> Traits:
    design, family = spec.design, spec.family
    defaults = {"family": "gaussian", "link": family.links[0].name}
    quick = family.unimodal and family.plain
    bernoulli = family.binary and (design.trials is None or design.trials.max() <= 1)
    spare = spec.n_obs - spec.matrix.n_linear - sum(len(each.levels) for each in design.absorbed)
    alone = design.clusters is None and design.sampling_weights is None and not design.groups
    return Traits(
        formula=design.formula,
        family=family.name,
        keywords={
            name: value
            for name, value in options.items()
            if value is not None and not (isinstance(value, str) and value == defaults.get(name))
        },
        cells=len(design.y) * len(spec.matrix.names) if quick else math.inf,
        cluster=design.cluster_column or "",
        n_clusters=spec.n_clusters,
        ignores_clusters=ignores_clusters(design),
        sampling_weights=design.sampling_weights is not None,
        own_prior=bool(spec.prior.coefficients),
        smooths=bool(spec.smooths),
        fixed_variance=family.plain and not (family.free or bernoulli),
        assumes_trials=family.binary and not bernoulli and alone and spare < FEWEST_ROWS,
        absorbs=bool(design.absorbed),
        grouping=design.groups[0].factor if design.groups else "",
        takes_groups=family.takes_groups
        and not (design.absorbed or design.sampling_weights_column),
        slopes=_slopes(design),
    )


def _slopes(design: Design) -> dict[str, str]:
    """The random slope that each plain column could be given, on the first grouping factor."""
    if not design.groups:
        return {}
    group = design.groups[0]
    taken = {name for each in design.groups if each.factor == group.factor for name in each.names}
    _, first = np.unique(group.codes, return_index=True)
    return {
        name: f"(0 + {name} | {group.factor})"
        for name, column in zip(design.names, design.x.T, strict=True)
        if name in design.table and name not in taken and f"{name}{group.factor}".isidentifier()
        if (column != column[first][group.codes]).any()
    }
