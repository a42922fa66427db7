"""The PyMC model. Every number in it is `pm.Data`, so one compilation serves many data sets."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayeslin.families import Family
from bayeslin.families.bound import Bound
from bayeslin.models.regression.whitening import WhitenedFlat


def build_graph(
    family: Family,
    data: Mapping[str, np.ndarray],
    coefficients: Sequence[str],
    jeffreys: bool,
    territory_df: float,
) -> pm.Model:
    """The model for the arrays in `data`; which arrays are present decides its form.

    `beta` holds the coefficients in the data's units, and each scale or shape has its own name.
    """
    coords: dict[str, Any] = {
        "coefficient": list(coefficients),
        "row": np.arange(len(data["response"])),
    }
    if family.free:
        coords["scale"] = [each.name for each in family.free]
    with pm.Model(coords=coords) as model:
        given = {name: pm.Data(name, value) for name, value in data.items()}
        if "piece_constant" in data:
            _mixture(family, given, len(coefficients), jeffreys, territory_df)
        else:
            _single(family, given, jeffreys)
    return model


def _single(family: Family, given: dict[str, Any], jeffreys: bool) -> None:
    beta = WhitenedFlat("beta", given["centre"], given["root"], dims="coefficient")
    logs = []
    if family.free:
        vector = WhitenedFlat("log_scale", given["scale_centre"], given["scale_root"], dims="scale")
        logs = [vector[i] for i in range(len(family.free))]
    for each, log in zip(family.free, logs, strict=True):
        pm.Deterministic(each.name, each.floor + pt.exp(log))
    eta = _predictor(given, beta)
    values = _values(family, logs)
    if "frequency" in given or not family.plain:
        pm.Potential("likelihood", _log_likelihood(family, given, eta, values))
    else:
        kind, arguments = family.distribution(pm, eta, given.get("trials"), *values)
        kind("y", **arguments, observed=given["response"], shape=eta.shape, dims="row")
    if "prior_root" in given or jeffreys:
        theta = pt.concatenate([beta, pt.stack(logs)]) if logs else beta
        pm.Potential("prior", _log_prior(family, given, theta, eta, jeffreys))


def _mixture(
    family: Family, given: dict[str, Any], p: int, jeffreys: bool, territory_df: float
) -> None:
    """A sum of pieces, each whitened by its own Gaussian (after Carlin and Chib).

    One vector u stands for a point in every piece at once, and the piece is summed out. So u is
    close to N(0, I) however far apart the pieces lie, with no funnel and no jump to make. The
    independent `pick` then selects a piece with its conditional probability.
    """
    size = p + len(family.free)
    u = pm.Flat("whitened", shape=size)
    theta = given["centre"] + (given["root"] * u).sum(axis=-1)
    logs = [theta[:, p + i, None] for i in range(len(family.free))]
    eta = _predictor(given, theta[:, :p])
    log_piece = _log_likelihood(family, given, eta, _values(family, logs))
    log_piece += _log_prior(family, given, theta, eta, jeffreys)
    log_piece += given["piece_constant"] - (given["ridge"] * theta**2).sum(axis=-1) / 2
    if "claim" in given:  # modes of one density divide it between them
        gaps = (given["inverse_root"] * (theta[:, None] - given["centre"])[:, :, None]).sum(axis=-1)
        claims = given["claim"] - (territory_df + size) / 2 * pt.log1p(
            (gaps**2).sum(-1) / territory_df
        )
        log_piece += pt.diagonal(claims) - pt.logsumexp(claims, axis=-1)
    total = pt.logsumexp(log_piece)
    pm.Potential("posterior", total)
    uniform = pm.math.invprobit(pm.Normal("pick"))
    chosen = theta[(pt.cumsum(pt.exp(log_piece - total))[:-1] < uniform).sum()]
    pm.Deterministic("beta", chosen[:p], dims="coefficient")
    for i, each in enumerate(family.free):
        pm.Deterministic(each.name, each.floor + pt.exp(chosen[p + i]))


def _log_likelihood(family: Family, given: dict[str, Any], eta: Any, values: list[Any]) -> Any:
    if isinstance(family, Bound):
        return family.symbolic_log_likelihood(pt, given, eta, *values)
    kind, arguments = family.distribution(pm, eta, given.get("trials"), *values)
    terms = pm.logp(kind.dist(**arguments), given["response"])
    return (terms * given["frequency"] if "frequency" in given else terms).sum(axis=-1)


def _predictor(given: dict[str, Any], beta: Any) -> Any:
    eta = beta @ given["design"].T
    return eta + given["offset"] if "offset" in given else eta


def _values(family: Family, logs: Sequence[Any]) -> list[Any]:
    free = {each: each.floor + pt.exp(log) for each, log in zip(family.free, logs, strict=True)}
    return [free[each] if each in free else family.known[each.role] for each in family.parameters]


def _log_prior(family: Family, given: dict[str, Any], theta: Any, eta: Any, jeffreys: bool) -> Any:
    value = 0.0
    if "prior_root" in given:
        value = -((theta @ given["prior_root"].T - given["prior_centre"]) ** 2).sum(axis=-1) / 2
    if jeffreys:
        w = (
            family.symbolic_information(eta, pt)
            * given.get("trials", 1)
            * given.get("frequency", 1)
        )
        x = given["orthonormal"]
        blocks = [(x.T * w[..., None, :]) @ x + given.get("fisher_ridge", 0)]
        if "nuisance" in given:  # the matching prior: see `Penalty.log_volume`
            blocks.append(given["nuisance"].T @ blocks[0] @ given["nuisance"])
        for block in blocks:
            root = pt.linalg.cholesky(block, on_error="nan")
            value += pt.log(pt.diagonal(root, axis1=-2, axis2=-1)).sum(axis=-1)
    return value
