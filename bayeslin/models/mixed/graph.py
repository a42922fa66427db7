"""The PyMC model. Every array in it is `pm.Data`, so one compilation serves many data sets."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayeslin.families import Family
from bayeslin.models.mixed.prior import GroupPrior
from bayeslin.models.regression.whitening import WhitenedFlat

type Root = dict[tuple[int, int], Any]
"""A small lower-triangular matrix, by its entries that are not zero."""


def build_graph(
    family: Family, prior: GroupPrior, data: Mapping[str, np.ndarray], coefficients: Sequence[str]
) -> pm.Model:
    """`beta` holds the coefficients in the data's units, and each scale or shape has its own name.

    `phi` sets the effects' covariance, and `z_0`, `z_1`, ... are each factor's standard effects.
    If `data` holds a tangent, the same model is written in coordinates that suit a sampler.
    """
    grouped, rows = prior.grouped, range(len(data["response"]))
    coords: dict[str, Any] = {"coefficient": list(coefficients), "row": rows}
    if family.free:
        coords["scale"] = [each.name for each in family.free]
    with pm.Model(coords=coords) as model:
        given = {name: pm.Data(name, value) for name, value in data.items()}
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

        entries = [sigma * each for each in grouped.entries(phi, pt)]
        roots = [
            {
                (a - factor.span.start, b - factor.span.start): entry
                for (a, b), entry in zip(grouped.pairs, entries, strict=True)
                if factor.span.start <= a < factor.span.stop
            }
            for factor in grouped.factors
        ]
        shapes = [(len(factor.x), factor.count) for factor in grouped.factors]
        others = [
            _times(roots[f], pm.Normal(f"z_{f}", shape=shapes[f])) for f in range(1, len(shapes))
        ]
        dense = [column for effects in others for column in effects]
        name = "beta_apart" if "follows" in data else "beta"
        beta = WhitenedFlat(name, given["centre"], given["root"], dims="coefficient")
        if "follows" in data:
            beta = pm.Deterministic("beta", beta + given["follows"] @ pt.concatenate(dense))
        if "pull" in data:
            z = _whitened(roots[0], shapes[0], given, pt.concatenate([*dense, beta]))
        else:
            z = pm.Normal("z_0", shape=shapes[0])
        if "prior_root" in given:
            log_prior -= ((given["prior_root"] @ beta - given["prior_centre"]) ** 2).sum() / 2
        pm.Potential("prior", log_prior)

        eta = given["design"] @ beta + given["offset"]
        for f, effects in enumerate([_times(roots[0], z), *others]):
            for a, column in enumerate(effects):
                eta += column[given[f"group_{f}"]] * given[f"columns_{f}"][a]
        kind, arguments = family.distribution(pm, eta, given.get("trials"), *values)
        if "frequency" in given:
            terms = pm.logp(kind.dist(**arguments), given["response"])
            pm.Potential("likelihood", (terms * given["frequency"]).sum())
        else:
            kind("y", **arguments, observed=given["response"], shape=eta.shape, dims="row")
    return model


def _times(root: Root, vectors: Any, transpose: bool = False) -> list[Any]:
    out: dict[int, Any] = {}
    for pair, entry in root.items():
        a, b = pair[::-1] if transpose else pair
        out[a] = out.get(a, 0) + entry * vectors[b]
    return [out[a] for a in sorted(out)]


def _whitened(root: Root, shape: tuple[int, int], given: dict[str, Any], dense: Any) -> list[Any]:
    """Standard effects, written about the Gaussian that the tangent gives them, given the rest.

    The sampler then sees nearly independent normals: no funnel, however much or little a group's
    rows say, and no ridge between the effects and the coefficients.
    """
    columns, raw = range(shape[0]), pm.Flat("whitened", shape=shape)
    own = [_times(root, [given["own"][a, b] for b in columns], True) for a in columns]
    own = [_times(root, [own[a][b] for a in columns], True) for b in columns]
    pull = _times(root, [given["pull"][a] - dense @ given["cross"][a] for a in columns], True)
    lower: Root = {}
    for a in columns:  # Cholesky's factorisation, with the forward substitution
        for b in range(a + 1):
            rest = own[a][b] - sum(lower[a, c] * lower[b, c] for c in range(b))
            lower[a, b] = pt.sqrt(1 + rest) if a == b else rest / lower[b, b]
        pull[a] = (pull[a] - sum(lower[a, c] * pull[c] for c in range(a))) / lower[a, a]
    z: dict[int, Any] = {}
    for a in reversed(columns):
        z[a] = (pull[a] + raw[a] - sum(lower[c, a] * z[c] for c in z)) / lower[a, a]
    pm.Potential("effects", -sum((z[a] ** 2 / 2 + pt.log(lower[a, a])).sum() for a in columns))
    return [z[a] for a in columns]
