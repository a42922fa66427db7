"""Coefficients as ratios of odds, rates, hazards or means."""

from collections.abc import Sequence

import pandas as pd

from bayeslin.arrays import Floats, numerical
from bayeslin.errors import InputError
from bayeslin.models.regression.fitted.idata import is_discrete
from bayeslin.models.regression.fitted.poles import Pole
from bayeslin.models.regression.specification import Specification
from bayeslin.targets.logarithmic import Logarithmic


@numerical
def ratio_table(
    spec: Specification, quantiles: Floats, poles: Sequence[Pole] = (), level: float = 0.95
) -> pd.DataFrame:
    """From the median and the two ends of all that is reported, which exp preserves.

    A target that is a ratio already stays as it is, and any other that is not linear is left out.
    """
    family, rows = spec.family, {}
    kind = family.link.ratio
    if kind and family.plain and not is_discrete(family):
        kind = "ratio of means"
    for target, points in zip(spec.reported.members, quantiles.T, strict=True):
        if target.scale:
            rows[target.name] = (*points, "ratio")
        elif kind and target.linear and target.name not in spec.design.baselines:
            ratio = Logarithmic(target.name, target.weights, logged=True)
            rows[target.name] = (*ratio.in_units(points), kind)
    if not (kind or rows):
        others = " or ".join(f'link="{link.name}"' for link in family.links if link.ratio)
        raise InputError(
            f"Under the {family.link.name} link, a coefficient is not the logarithm of a ratio. "
            f"Use fit.effects() for differences{f', or fit with {others}' if others else ''}. "
            'For a ratio of means, set target=bl.effect(column, scale="ratio").'
        )
    index = pd.Index(list(rows), name="coefficient")
    table = pd.DataFrame(list(rows.values()), index, ["ratio", "lower", "upper", "kind"])
    for pole in poles:
        pole.withhold(table, level)
    return table
