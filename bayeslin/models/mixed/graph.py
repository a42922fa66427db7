"""The PyMC model. Every array in it is `pm.Data`, so one compilation serves many data sets."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayeslin.families import Family
from bayeslin.models.mixed.prior import GroupPrior
from bayeslin.models.regression.whitening import WhitenedFlat


def build_graph(
    family: Family, prior: GroupPrior, data: Mapping[str, np.ndarray], coefficients: Sequence[str]
) -> pm.Model:
    """`beta` holds the coefficients in the data's units, and each scale or shape has its own name.

    `phi` sets the effects' covariance, and `z_0`, `z_1`, ... are each factor's standard effects.
    """
    grouped = prior.grouped
    coords: dict[str, Any] = {
        "coefficient": list(coefficients),
        "row": range(len(data["response"])),
    }
    if family.free:
        coords["scale"] = [each.name for each in family.free]
    with pm.Model(coords=coords) as model:
        given = {name: pm.Data(name, value) for name, value in data.items()}
        beta = WhitenedFlat("beta", given["centre"], given["root"], dims="coefficient")
        phi = WhitenedFlat("phi", given["phi_centre"], given["phi_root"], shape=grouped.size)
        log_prior, free = 0.0, {}
        if family.free:
            s = WhitenedFlat("log_scale", given["scale_centre"], given["scale_root"], dims="scale")
            log_prior -= (((s - given["scale_mean"]) * given["scale_sharpness"]) ** 2).sum() / 2
            for i, each in enumerate(family.free):
                free[each] = pm.Deterministic(each.name, each.floor + pt.exp(s[i]))
        values = [free.get(each, family.known.get(each.role)) for each in family.parameters]
        sigma = values[0] if family.least_squares else 1.0
        log_prior += prior.log(phi, pt.log(sigma), given["information"], pt)
        if "prior_root" in given:
            log_prior -= ((given["prior_root"] @ beta - given["prior_centre"]) ** 2).sum() / 2
        pm.Potential("prior", log_prior)

        eta = given["design"] @ beta + given["offset"]
        entries = sigma * grouped.entries(phi, pt)
        for f, factor in enumerate(grouped.factors):
            z, first = pm.Normal(f"z_{f}", shape=(len(factor.x), factor.count)), factor.span.start
            for a in range(first, factor.span.stop):
                parts = [
                    entries[j] * z[b - first] for j, (c, b) in enumerate(grouped.pairs) if c == a
                ]
                eta += sum(parts)[given[f"group_{f}"]] * given[f"columns_{f}"][a - first]
        kind, arguments = family.distribution(pm, eta, given.get("trials"), *values)
        if "frequency" in given:
            terms = pm.logp(kind.dist(**arguments), given["response"])
            pm.Potential("likelihood", (terms * given["frequency"]).sum())
        else:
            kind("y", **arguments, observed=given["response"], shape=eta.shape, dims="row")
    return model
