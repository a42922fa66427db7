"""`plan`: how Gaussian a posterior will be, before there is any response."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from bayeslin.data import Design, build_design
from bayeslin.data.formula import read_formula
from bayeslin.data.tables import read_table
from bayeslin.errors import InputError
from bayeslin.families import Family, make_family
from bayeslin.models.problem import checked_truth
from bayeslin.models.regression.panov.expectation import check_plain
from bayeslin.models.regression.panov.planning import planned_expansion
from bayeslin.models.regression.sources import given_truth
from bayeslin.models.regression.specification import Specification
from bayeslin.priors import PriorLike
from bayeslin.results.plans import Plan
from bayeslin.targets import TargetLike
from bayeslin.theory.prediction import GOOD


def plan(
    formula: str,
    design: Any,
    *,
    truth: Mapping[str, Any],
    family: str = "gaussian",
    link: str | None = None,
    target: TargetLike = None,
    tolerance: float = GOOD,
    prior: PriorLike = None,
    scale: float | None = None,
    shape: float | None = None,
    weights: Any = None,
    cluster: Any = None,
    sampling_weights: Any = None,
    strata: Any = None,
) -> Plan:
    """Predict each target's TV from its Gaussian, and the sample size that would make it small.

    The log likelihood is replaced by its expectation under `truth`, so nothing is random.

    Args:
        design: A table of the predictors. It needs no response, and any that it has is ignored.
        truth: A value for every coefficient, scale and shape, and a function for each smooth.
        tolerance: The TV to reach.
        cluster, sampling_weights, strata: Refused, since a plan is for independent rows.

    The other arguments are those of `Model`. A smooth needs a fixed size.

    >>> import pandas as pd
    >>> doses = pd.DataFrame({"dose": [0, 1, 2, 3] * 10})
    >>> planned = plan("dead ~ dose", doses, truth={"Intercept": -2, "dose": 1}, family="binomial")
    >>> bool(planned.summary().loc["dose", "n_needed"] > 40)
    True
    """
    if not isinstance(tolerance, Real) or not 0 < float(tolerance) < 1:
        raise InputError(f"tolerance is a TV, above 0 and below 1; got {tolerance!r}.")
    dependent = {"cluster": cluster, "sampling_weights": sampling_weights, "strata": strata}
    if given := [name for name, column in dependent.items() if column is not None]:
        raise InputError(
            f"plan takes no {given[0]}=: it predicts the posterior's shape for independent rows, "
            "and its n_needed would be too small for your design. To plan that design, simulate "
            f"it with bl.study and give the model {given[0]}=."
        )
    chosen = make_family(family, link, scale=scale, shape=shape)
    spec = Specification.build(_blind(formula, design, chosen, weights), chosen, target, prior)
    assumed = given_truth(spec, checked_truth(truth))
    return Plan(spec, planned_expansion(spec, assumed.predictor, assumed.scales), float(tolerance))


def _blind(formula: str, data: Any, family: Family, weights: Any) -> Design:
    """The design, with a placeholder that every family accepts in place of the response."""
    table = read_table(data)
    _, parts = read_formula(formula, table.columns)
    if parts.absorbed or parts.random:
        raise InputError(
            "plan takes no absorbed or random effects. Write + C(g) for the groups, or simulate a "
            "response and use bl.coverage."
        )
    check_plain(family.plain and parts.status is None)
    known = {*parts.predictors, *(parts.trials.columns if parts.trials else ())}
    unseen = [name for name in parts.response.columns if name not in known]
    # A half lies in the domain of log, sqrt and logit; zero successes suit any number of trials.
    table = table.assign(**dict.fromkeys(unseen, 0.0 if family.binary else 0.5))
    design = build_design(formula, table, weights=weights, binary=family.binary)
    return replace(design, y=np.ones_like(design.y), event=None)
