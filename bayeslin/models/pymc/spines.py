"""A proposal for a funnel, which no one Gaussian can follow.

Given its scale, a hierarchy's posterior is close to a Gaussian, but one that moves and narrows as
the scale changes. So the modes given that coordinate are traced along it, and are the spine of the
proposal. The coordinate is drawn from its marginal, by Laplace's method, and the rest about them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.interpolate import CubicSpline, make_interp_spline
from scipy.special import softmax

from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.inference.gaussian import cholesky, log_determinant
from bayeslin.inference.newton import LogDensity, log_mass, maximise
from bayeslin.inference.proposal import Piece, Proposal, Weighted, grid_of, spherical
from bayeslin.models.pymc.batches import Densities
from bayeslin.models.pymc.density import Density
from bayeslin.models.pymc.modes import Peak

_STEP = 0.5
"""Between nodes, on a log or logit scale, unless the coordinate's sd is less. A cubic then follows
an exponential to a part in a thousand."""
_DEPTH, _NODES = 10.0, 50
"""The trace ends where the log marginal has fallen by the first figure, beyond which lies about
1e-4 of the mass or less. A tail that needs more nodes than the second is too heavy for a spine."""
_CONVERGED = 1e-2
"""The squared last Newton step at a node, in sds. It is still taken."""
_CELLS = 64
"""Equal stretches of the coordinate, within which the rest keep one covariance."""
_TEMPER = 0.6
"""The marginal is raised to this power, so that more draws fall near the 95% endpoints."""
_LIGHT = 30
"""Added to the dimension, the degrees of freedom of the first proposal for the rest."""


@dataclass(frozen=True, eq=False)
class Spine(Piece):
    densities: Densities
    """Of this member alone."""
    path: CubicSpline
    """From the coordinate to the mode given it."""
    edges: Floats
    chances: Floats
    roots: Floats
    """(cell, theta, rest): of the covariance given the coordinate."""
    volumes: Floats

    def tuned(self, rng: np.random.Generator, df: float | None = None) -> Self:
        rest = self.roots.shape[-1]
        return replace(self, proposal=replace(self.proposal, df=df or rest + _LIGHT))

    def sample(self, rng: np.random.Generator, pairs: int) -> Weighted:
        below = np.append(0, np.cumsum(self.chances))
        evenly = (np.arange(pairs) + rng.random(pairs)) / pairs
        firsts, centres = (
            np.searchsorted(evenly, below),
            self.path(np.interp(evenly, below, self.edges)),
        )
        firsts[-1] = pairs
        z, log_z = spherical(rng, pairs, self.roots.shape[-1], self.proposal.df)
        parts = zip(np.split(z, firsts[1:-1]), self.roots, strict=True)
        steps = np.concatenate([part @ root.T for part, root in parts])
        points = centres + np.array([steps, -steps])
        log_density = self.densities.at_draws(points.reshape(1, 2 * pairs, -1)).reshape(2, pairs)
        by_cell = np.log(self.chances / np.diff(self.edges)) - self.volumes
        log_proposal = log_z + np.repeat(by_cell, np.diff(firsts))
        return Weighted(points, log_density, log_density - log_proposal)


def spines(densities: Densities, modes: Sequence[Peak]) -> Iterator[tuple[int, Spine]]:
    """For the members that have one. It runs along the least certain of the bounded coordinates,
    whose logs and logits have no units, and so can be compared."""
    graph = densities.functions.graph
    bounded = [i for each in graph.free if each.transform for i in each.place]
    if not (modes and bounded) or graph.angles or graph.size == 1:
        return
    covariance = np.array([mode.gaussian.covariance for mode in modes])
    axes = np.array(bounded)[covariance[:, bounded, bounded].argmax(axis=1)]
    for axis in np.unique(axes).tolist():
        members = np.flatnonzero(axes == axis)
        start = np.array([modes[i].point for i in members.tolist()])
        traces = _traced(_Held(densities.take(members), axis), start, covariance[members, axis])
        for member, trace in zip(members.tolist(), traces, strict=True):
            if trace:
                yield member, _spine(densities.take(np.array([member])), modes[member], axis, trace)


@dataclass(frozen=True, eq=False)
class _Held(LogDensity):
    """With one coordinate held still. It is given a unit of information, and no score."""

    densities: Densities
    axis: int

    def take(self, members: Ints | Mask) -> Self:
        return replace(self, densities=self.densities.take(members))

    def log(self, theta: Floats) -> Floats:
        return self.densities.log(theta)

    def derivatives(self, theta: Floats) -> tuple[Floats, Floats]:
        score, information = self.densities.derivatives(theta)
        score[:, self.axis] = information[:, self.axis] = information[:, :, self.axis] = 0
        information[:, self.axis, self.axis] = 1
        return score, information


def _traced(held: _Held, start: Floats, follows: Floats) -> list[list[Peak]]:
    """Each member's nodes, in order; none if its trace fails. `follows` is the covariance of theta
    with the coordinate."""
    variance = follows[:, held.axis, None]
    first = follows / variance * np.minimum(np.sqrt(variance), _STEP)
    traces: list[list[Peak]] = [[] for _ in start]
    top, sound = np.full(len(start), -np.inf), np.ones(len(start), bool)
    for side in (1, -1):
        going, step = np.arange(len(start)), side * first
        point = start - first * (side > 0)  # so that the first side begins at the mode
        for _ in range(_NODES):
            part = held.take(going)
            found = maximise(part, point + step, _CONVERGED)
            heights = part.log(found.point)
            marginal = log_mass(heights, found.information)
            for member, *node in zip(going, found.point, heights, found.information, strict=True):
                traces[member].append(Peak(*node))
            top[going] = np.fmax(top[going], marginal)
            sound[going] &= found.found & np.isfinite(marginal)
            on = sound[going] & (marginal > top[going] - _DEPTH)
            going, step, point = going[on], (found.point - point)[on], found.point[on]
            if not len(going):
                break
        sound[going] = False
    return [
        sorted(trace, key=lambda node: node.point[held.axis]) if ok else []
        for trace, ok in zip(traces, sound, strict=True)
    ]


def _spine(densities: Densities, mode: Peak, axis: int, trace: Sequence[Peak]) -> Spine:
    points, information = (
        np.array([getattr(x, k) for x in trace]) for k in ("point", "information")
    )
    along, rest = points[:, axis], np.delete(np.arange(points.shape[1]), axis)
    marginal = log_mass(np.array([node.height for node in trace]), information)
    inside = np.flatnonzero(marginal > marginal.max() - _DEPTH)
    ends = along[np.clip([inside[0] - 1, inside[-1] + 1], 0, len(along) - 1)]
    edges = np.linspace(ends[0], ends[1], _CELLS + 1)
    middles = (edges[1:] + edges[:-1]) / 2
    # Straight lines keep a root's diagonal positive, and cannot overshoot a steep marginal.
    roots = make_interp_spline(along, cholesky(np.linalg.inv(information)), k=1)(middles)
    chances = softmax(_TEMPER * np.interp(middles, along, marginal))
    density = Density(densities.functions, densities.data[0])
    whole = grid_of(density.log), Proposal(mode.point, mode.gaussian.root), density.cost
    parts = CubicSpline(along, points), edges, chances, roots[..., rest], log_determinant(roots)
    return Spine(*whole, densities, *parts)
