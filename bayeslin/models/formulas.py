"""From a formula, a table and `Model`'s keywords to the kind of problem that they describe."""

from collections.abc import Mapping
from typing import Any

from bayeslin.data import Design
from bayeslin.families import Family, make_family
from bayeslin.models.absorbed.problem import AbsorbedRegression
from bayeslin.models.mixed.problem import Mixed
from bayeslin.models.ordinal.problem import OrdinalRegression
from bayeslin.models.regression.problem import Options, Regression, design_of
from bayeslin.models.regression.specification import Specification
from bayeslin.models.survival.problem import CensoredRegression, CoxRegression


def family_of(options: Options) -> Family:
    return make_family(
        options["family"], options["link"], scale=options["scale"], shape=options["shape"]
    )


def kind_of(design: Design, family: Family) -> type[Regression]:
    if family.ordered:
        return OrdinalRegression
    if design.censoring or not family.plain:
        return CoxRegression if family.has_strata else CensoredRegression
    if design.absorbed:
        return AbsorbedRegression
    if design.groups:
        return Mixed
    return Regression


def formula_problem(formula: str, data: Any, options: Options) -> Regression:
    """It keeps the keywords in a form that suits any table, and that the user cannot change."""
    family, target, prior = family_of(options), options["target"], options["prior"]
    design = design_of(formula, data, family, options)
    kept = {
        **options,
        "link": family.link.name,
        "target": list(target) if isinstance(target, list | tuple) else target,
        "prior": dict(prior) if isinstance(prior, Mapping) else prior,
        "weights": design.weights_column,
        "cluster": design.cluster_column,
        "sampling_weights": design.sampling_weights_column,
        "strata": design.strata_column,
    }
    return kind_of(design, family).of(Specification.build(design, family, target, prior), kept)
