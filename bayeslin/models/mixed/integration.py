"""The fast engine: the targets' laws at each node, mixed by the nodes' weights."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr, softmax

from bayeslin.arrays import Floats, Ints
from bayeslin.inference.effort import REPLICATE, Effort
from bayeslin.inference.gaussian import Gaussian
from bayeslin.inference.marginals import SCORES, Marginals
from bayeslin.models.mixed import stacks
from bayeslin.models.mixed.density import MixedDensity
from bayeslin.models.mixed.mixture import Laws
from bayeslin.models.mixed.nodes import PARTS, Nodes, on_grid, scattered
from bayeslin.models.mixed.quadrature import fixed_normals
from bayeslin.models.mixed.structure import Conditional
from bayeslin.targets import Targets

_GROWTH = 4
_FIRST_PAIRS, _SCATTERED_PAIRS = 4, 3
"""Of draws at a node. On a grid they grow; scattered nodes grow in number instead."""
_CHEAP = 20_000
"""The cost of a node below which a thousand take no time worth saving."""
_GROWS = 100
"""A target whose variance rises by this factor at some node is one that follows a group sd."""
_DENSITY_AT_END = 0.045
"""Of a standardised marginal at a 95% endpoint: less than a Gaussian's, as its tails are long."""
_LARGEST_MOVE = 1.0
"""In sds: a first-order matching that asks for more has broken down."""


class Fineness(NamedTuple):
    """How finely to integrate."""

    grid: int
    depth: float
    """How far the log posterior falls over the grid."""
    scatter: int
    """The first number of scattered nodes."""
    laws: int
    """How many the nodes' laws are merged into."""
    passes: int
    """Over the mixture's CDF, to place its quantiles."""
    work: float
    """The most numbers to work on, for one data set."""

    @classmethod
    def of(cls, density: MixedDensity, effort: Effort) -> Self:
        """A node in closed form is cheap, so there are more. Scattered ones grow as needed."""
        quick, closed = effort.tolerance >= REPLICATE.tolerance, density.batch.family.least_squares
        if quick and closed:
            return cls(grid=16, depth=8, scatter=128, laws=16, passes=2, work=1e7)
        if quick:
            scatter = 32 if len(density.is_sd) < 3 else 64
            return cls(grid=9, depth=7, scatter=scatter, laws=10, passes=2, work=1e8)
        if closed:
            scatter = 1024 if density.likelihood.cost < _CHEAP else 128
            return cls(grid=96, depth=24, scatter=scatter, laws=96, passes=4, work=5e8)
        return cls(grid=24, depth=13, scatter=64, laws=24, passes=4, work=3e8)


@dataclass(frozen=True, eq=False)
class Integral:
    """For some members."""

    flat: Marginals
    matched: Marginals
    """With each node's law moved to where a probability-matching prior would put it."""
    skewness: Floats
    """By member: the largest of any target, averaged over the nodes."""
    laws: Laws
    nodes: Nodes
    """Both of the members that were integrated last, and so of a single data set."""


def integrate(density: MixedDensity, members: Ints, targets: Targets, effort: Effort) -> Integral:
    """Of targets in terms of theta. Nodes or draws are added until the error is within tolerance
    or the work is spent."""
    plan = Fineness.of(density, effort)
    nodes, moments = first_nodes(density, members, plan)
    pairs = _FIRST_PAIRS if moments is None else _SCATTERED_PAIRS
    whole, pending = _at(density, members, nodes, targets, plan, pairs), np.arange(len(members))
    while True:
        error = np.sqrt((whole.flat.error[pending] ** 2).mean(axis=1))
        count, again = nodes.points.shape[-1], error > effort.tolerance
        if not again.any() or not density.within_reach:
            return whole
        growth = _GROWTH if moments is None or np.median(error[again]) > 2 * effort.tolerance else 2
        work = growth * count * density.likelihood.cost * (2 * pairs if density.weighed else 1)
        if work > plan.work:
            return whole
        pending = pending[again]
        if moments is None:
            nodes, pairs = nodes.take(again), growth * pairs
        else:
            nodes, moments = scattered(
                density.at_nodes,
                members[pending],
                moments.take(again),
                density.is_sd,
                growth * count,
            )
        finer = _at(density, members[pending], nodes, targets, plan, pairs)
        whole.flat.put(pending, finer.flat)
        whole.matched.put(pending, finer.matched)
        whole.skewness[pending] = finer.skewness
        whole = replace(whole, laws=finer.laws, nodes=finer.nodes)


def first_nodes(
    density: MixedDensity, members: Ints, plan: Fineness
) -> tuple[Nodes, Gaussian | None]:
    """And, if they are scattered, their moments."""
    if len(density.is_sd) > 1:
        guess = density.guess(members)
        return scattered(density.at_nodes, members, guess, density.is_sd, plan.scatter)
    ends = density.ends(members, plan.depth)
    return on_grid(density.at_nodes, members, ends, plan.grid, plan.depth), None


def _at(
    density: MixedDensity, members: Ints, nodes: Nodes, targets: Targets, plan: Fineness, pairs: int
) -> Integral:
    shape = nodes.log_weights.shape
    cases, phi = density.cases(members, nodes.points)
    found = nodes.flattened()
    centre, loadings, lift, bend = _expanded(targets, found, phi, density.batch.structure.columns.p)
    unit = np.sqrt((loadings**2).sum(axis=0)) + 1e-300
    mean, variance, third = centre + lift, unit**2 + 2 * bend**2, 6 * bend * unit**2
    log_weights, noise, move = nodes.log_weights, np.zeros(unit.shape), None
    if likelihood := density.weighed:
        half = np.tile(fixed_normals(len(loadings), pairs, shape[1]), len(members))
        own = likelihood.corrections(cases, found, density.ridge, loadings / unit, half)
        log_weights = log_weights + np.nan_to_num(own.log_mass.reshape(shape), nan=-np.inf)
        mean, third = mean + unit * own.mean, third + unit**3 * own.third
        variance, noise = variance + unit**2 * (own.second - 1), unit**2 * own.noise
        move = unit * np.clip(own.matching, -_LARGEST_MOVE, _LARGEST_MOVE)
    weights = softmax(log_weights, axis=1)

    def shaped(values: Floats, blank: float = 0.0) -> Floats:
        return np.where(weights > 0, values.reshape(*values.shape[:-1], *shape), blank)

    laws = Laws(weights, shaped(mean), shaped(variance, 1), shaped(third), density.freedom(members))
    error = np.vecdot(weights**2, shaped(noise))
    if len(nodes.points) > 1:
        error = np.maximum(error, _scatter(laws))
    merged = laws.merged(plan.laws)
    flat = _marginals(laws, merged.table(plan.passes), shaped(loadings), np.sqrt(error))
    if density.heavy_tailed:
        typical = np.exp(np.vecdot(weights, np.log(laws.variance)))
        grows = (laws.variance * (weights > 0)).max(axis=-1) > _GROWS * typical
        flat = replace(flat, sd=np.where(grows.T, np.inf, flat.sd))
    matched = flat
    if move is not None:
        moved = laws._replace(mean=laws.mean + shaped(move))
        table = moved.merged(plan.laws).table(plan.passes)
        matched = replace(flat, mean=np.vecdot(weights, moved.mean).T, table=table.swapaxes(0, 1))
    skewness = np.abs(np.vecdot(weights, shaped(third / unit**3))).max(axis=0)
    return Integral(flat, matched, skewness, laws, replace(nodes, log_weights=log_weights))


def _expanded(
    targets: Targets, found: Conditional, phi: Floats, p: int
) -> tuple[Floats, Floats, Floats, Floats]:
    """In each case, the targets as functions of the whitened dense vector z: their values and
    gradients at zero, their mean rise, and their coefficient of z^2 along that gradient."""
    root, beta = found.root[-p:, -p:], found.mode[-p:]
    loadings: Floats = np.zeros((len(found.mode), len(targets), phi.shape[1]))
    if targets.linear and not targets.weights[:, p:].any():
        weights = targets.weights[:, :p]
        loadings[-p:] = stacks.forward(root, weights.T[..., None])
        centre = weights @ beta + targets.offsets[:, None]
        return centre, loadings, np.zeros(centre.shape), np.zeros(centre.shape)
    theta = np.vstack([beta, found.s, phi]).T

    def sides(z: Floats) -> Floats:
        steps = np.pad(stacks.backward(root, z).T, ((0, 0), (0, 0), (0, theta.shape[1] - p)))
        return targets.value(theta[:, None] + np.array([steps, -steps])).transpose(0, 2, 3, 1)

    value, (up, down) = targets.value(theta).T, sides(np.eye(p)[..., None])
    loadings[-p:] = (up - down) / 2
    along = sides(loadings[-p:] / (np.linalg.norm(loadings, axis=0) + 1e-300)).mean(axis=0)
    lift = ((up + down) / 2 - value).sum(axis=0)
    return value, loadings, lift, np.einsum("qqm->qm", along) - value


def _scatter(laws: Laws) -> Floats:
    """The variance that the choice of nodes leaves in a 95% endpoint."""
    parts = (each.reshape(*each.shape[:-1], PARTS, -1) for each in laws[:4])
    weights, mean, variance, _ = parts
    sd = np.sqrt(np.maximum(variance, 0))
    spread = np.sqrt(np.maximum(laws.moments()[1], 0))[..., None, None]
    centre = np.vecdot(laws.weights, laws.mean)[..., None, None]
    # Each node's pull on an endpoint is its tail area beyond it, over the density there.
    tails = [ndtr((side * (mean - centre) - 1.96 * spread) / sd) for side in (-1, 1)]
    sums = np.vecdot(weights, np.array(tails))
    pulls = sums - sums.sum(axis=-1, keepdims=True) * weights.sum(axis=-1)
    return (
        (pulls**2).sum(axis=-1).mean(axis=0)
        / (PARTS - 1)
        * (spread[..., 0, 0] / _DENSITY_AT_END) ** 2
    )


def _marginals(laws: Laws, table: Floats, loadings: Floats, error: Floats) -> Marginals:
    mean = np.vecdot(laws.weights, laws.mean)
    inflation = 1.0 if laws.df is None else laws.df / np.maximum(laws.df - 2, 0)
    gaps = (laws.mean - mean[..., None]).swapaxes(0, 1)
    rows = loadings.transpose(2, 1, 0, 3) * np.sqrt(laws.weights * inflation)[:, None, None]
    rows = rows.reshape(*rows.shape[:2], -1)
    between = (gaps * laws.weights[:, None]) @ gaps.mT
    covariance = rows @ rows.mT + between
    variance = np.vecdot(laws.weights * inflation, laws.variance).T + np.einsum("bqq->bq", between)
    sd = np.sqrt(variance)
    ratio = np.nan_to_num(sd / np.sqrt(np.einsum("bqq->bq", covariance)), nan=1)
    covariance *= ratio[:, None] * ratio[..., None]
    # Long tails inflate the sd, and would hide an error that is measured against it.
    unit = np.minimum(sd, (table[..., SCORES == 2] - table[..., SCORES == -2])[..., 0].T / 4)
    return Marginals(mean.T, sd, table.swapaxes(0, 1), error.T / unit, covariance)
