"""Coefficients as ratios of odds, rates, hazards or means."""

import numpy as np
import pandas as pd

from bayeslin.arrays import Floats, numerical
from bayeslin.errors import InputError
from bayeslin.models.regression.fitted.idata import is_discrete
from bayeslin.models.regression.specification import Specification


@numerical
def ratio_table(spec: Specification, quantiles: Floats) -> pd.DataFrame:
    """From the median and the two ends of each reported functional, which exp preserves."""
    family = spec.family
    if family.link.ratio is None:
        others = " or ".join(f'link="{link.name}"' for link in family.links if link.ratio)
        raise InputError(
            f"Under the {family.link.name} link, a coefficient is not the logarithm of a ratio. "
            f"Use fit.effects() for differences{f', or fit with {others}' if others else ''}."
        )
    index = pd.Index(spec.reported.names, name="coefficient")
    table = pd.DataFrame(np.exp(quantiles.T), index, ["ratio", "lower", "upper"])
    table["kind"] = family.link.ratio if is_discrete(family) else "ratio of means"
    return table.drop(index=list(spec.design.baselines))
