"""Independent draws from one member's posterior, without MCMC.

A draw holds theta, and then the dense vector's effects. The leading effects can be very many, so
they are drawn from those on demand.
"""

import numpy as np
from scipy.special import softmax

from bayeslin.arrays import Floats, Ints
from bayeslin.inference.effort import FIT
from bayeslin.models.mixed import stacks
from bayeslin.models.mixed.batch import Batch
from bayeslin.models.mixed.density import MixedDensity
from bayeslin.models.mixed.integration import Fineness, first_nodes
from bayeslin.models.mixed.nodes import Nodes, scattered
from bayeslin.models.mixed.structure import Cases, in_blocks

_GRID = 96
_CANDIDATES = 4
"""For each draw that is wanted, where they must be weighed."""
_PILOT, _EVEN = 64, 0.01
"""If that many draws' log weights have less than this variance, the rest are not weighed."""
_SWEEPS, _PROPOSAL_DF = 6, 5
"""A Student proposal about a group's mode is accepted four times in five or more, so this many
Metropolis steps leave no trace of the start."""


def independent_draws(
    density: MixedDensity, member: int, rng: np.random.Generator, count: int
) -> Floats:
    """(draw, parameter)."""
    members = np.array([member])
    nodes, weighed = _fine_nodes(density, members), density.weighed
    cases, _ = density.cases(members, nodes.points)
    if weighed:
        some = _systematic(nodes.weights[0], _PILOT, rng)
        found = nodes.flattened().take(some)
        z = rng.standard_normal((len(found.mode), 1, _PILOT))
        if weighed.log_weights(cases.take(some), found, density.ridge, z).var() < _EVEN:
            weighed = None
    picks = _systematic(nodes.weights[0], count * (_CANDIDATES if weighed else 1), rng)
    times, parts = np.bincount(picks), []
    for repeats in np.unique(times[times > 0]):
        chosen = np.flatnonzero(times == repeats)

        def work(some: slice, chosen: Ints = chosen, repeats: int = repeats) -> list[Floats]:
            own = cases.take(chosen[some])
            found = density.likelihood.conditional(own, density.ridge)
            z = rng.standard_normal((len(found.mode), repeats, len(own.members)))
            log = weighed.log_weights(own, found, density.ridge, z) if weighed else 0 * z[0]
            s = np.repeat(found.s[:, None], repeats, axis=1)
            if (freedom := density.freedom(members)) is not None:
                ratio = np.sqrt(freedom / rng.chisquare(freedom.item(), z.shape[1:]))
                z, s = z * ratio, s + np.log(ratio)
            dense = found.mode[:, None] + stacks.backward(found.root, z)
            return [dense, s, log, np.broadcast_to(chosen[some], log.shape)]

        drawn = in_blocks(work, cases.take(chosen), density.likelihood.cost)
        parts.append([each.reshape(*each.shape[:-2], repeats * len(chosen)) for each in drawn])
    dense, s, log, node = (np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))
    order = np.argsort(node, kind="stable")
    kept = rng.permutation(order[_systematic(softmax(log[order]), count, rng)])
    points = nodes.points[..., node[kept]]
    if len(points) == 1:  # a grid's node stands for its whole cell
        points = points + np.ptp(nodes.points[0, 0, :2]) * rng.uniform(-0.5, 0.5, count)
    effects, beta = np.split(dense[:, kept], [density.batch.structure.effects])
    return np.vstack([beta, s[:, kept], density.cases(members, points)[1], effects]).T


def _fine_nodes(density: MixedDensity, members: Ints) -> Nodes:
    plan = Fineness.of(density, FIT)._replace(grid=_GRID)
    nodes, moments = first_nodes(density, members, plan)
    if moments is None:
        return nodes
    affordable = np.log2(plan.work / 100 / density.likelihood.cost)
    count = 2 ** int(np.clip(affordable, 7, 10 if density.weighed else 13))
    return scattered(density.at_nodes, members, moments, density.is_sd, count)[0]


def _systematic(weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    picks = np.searchsorted(np.cumsum(weights), (np.arange(count) + rng.random()) / count)
    return np.minimum(picks, len(weights) - 1)


def drawn_effects(batch: Batch, draws: Floats, rng: np.random.Generator) -> list[Floats]:
    """For each factor of one data set, its (column, group, draw) effects on the working columns.

    Given a draw, the leading groups are independent. A Gaussian response makes them normal.
    """
    structure, grouped = batch.structure, batch.structure.grouped
    sizes = np.cumsum([structure.columns.p, len(batch.family.free), grouped.size])
    beta, s, phi, effects = np.split(draws.T, sizes)
    cases = Cases(np.zeros(len(draws), np.intp), s, grouped.entries(phi))
    dense = np.vstack([effects, beta])
    middle = np.argsort(phi.sum(axis=0))[[len(draws) // 2]]
    tangent, _ = batch.tangent(batch.block(cases.take(middle), dense[:, middle]))

    def normal(some: slice) -> list[Floats]:
        block = batch.block(cases.take(some), dense[:, some])
        # The tangent is exact, and its terms go as one over sigma squared.
        ratio = (batch.sigma(s[:, middle]) / batch.sigma(block.s)) ** 2
        centre, precision = block.predicted(type(tangent)(*(each * ratio for each in tangent)))
        u = centre + stacks.backward(precision, rng.standard_normal(centre.shape))
        return [block.real(u)]

    def sampled(some: slice) -> list[Floats]:
        block = batch.block(cases.take(some), dense[:, some])
        centre, precision = block.modes(tangent, 0.3)
        z = rng.standard_t(_PROPOSAL_DF, (len(centre), centre.shape[1], _SWEEPS, centre.shape[2]))
        u = centre[:, :, None] + stacks.backward(precision[:, :, :, None], z)
        log = block.joint(u, block.predictor(u))
        log += (_PROPOSAL_DF + 1) / 2 * np.log1p(z * z / _PROPOSAL_DF).sum(axis=0)
        state, height = u[:, :, 0], log[:, 0]
        for step in range(1, _SWEEPS):
            stays = height - log[:, step] > rng.standard_exponential(height.shape)
            state, height = (
                np.where(stays, state, u[:, :, step]),
                np.where(stays, height, log[:, step]),
            )
        return [block.real(state)]

    closed = batch.family.least_squares
    cost = tangent.cross.size if closed else structure.columns.n * _SWEEPS
    real = structure.scaled(grouped.root(cases.entries), dense)
    others = [real[at].reshape(len(f.x), f.count, -1) for f, at in structure.others]
    return [*in_blocks(normal if closed else sampled, cases, cost), *others]
