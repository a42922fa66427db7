"""Climbing to a log density's modes, and telling a mode from what only looks like one."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize

from bayeslin.arrays import Floats, Ints, Mask, numerical
from bayeslin.inference.gaussian import Gaussian
from bayeslin.inference.newton import LogDensity, log_mass, maximise
from bayeslin.models.pymc.density import Density
from bayeslin.models.pymc.graph import Graph

_CONVERGED, STATIONARY = 1e-15, 1e-8
"""Squared lengths of a Newton step, in sds: the one sought, and the most that is accepted."""
_SINGULAR = 1e-12
"""The smallest eigenvalue of the information, scaled to a unit diagonal."""
_WELL_CURVED = 1e-4
"""With every such eigenvalue above this, differences give a Newton step to four digits."""
PROBE = 0.1
"""In standard deviations: at this distance from a mode, the log density should fall by 0.005."""
_SAME = 0.05
"""A point this near a mode, in squared standard deviations, would climb to it."""
_TIE, _AS_HIGH = 1e-7, 1e-3
"""Gaps in log density: rounding between two modes, and between climbs that did not converge."""
SADDLE = -1e-5
"""An eigenvalue of that scaled information below this is negative by more than rounding."""
_LEVEL, _STEEP = 1e-8, 100
"""Falls at a probe so far from 0.005 that the density is level, or the curvature means nothing."""
_OVERFLOWING = 30
"""Past this, a transformed variable is within 1e-13 of its limit, where rounding makes corners."""
KINDS = ("singular", "plateau", "unbounded", "corner", "saddle", "infeasible")
"""Of failure, the most telling first."""


@dataclass(frozen=True, eq=False)
class Peak:
    """One or, along leading axes, several."""

    point: Floats
    height: Any
    information: Floats

    @cached_property
    def gaussian(self) -> Gaussian:
        return Gaussian(self.point, np.linalg.inv(self.information))

    @property
    def log_mass(self) -> float:
        return float(log_mass(np.array(self.height), self.information))

    def holds(self, point: Floats, graph: Graph) -> Mask:
        gap = graph.near(point, self.point) - self.point
        return np.vecdot(gap, np.matvec(self.information, gap)) < _SAME


@dataclass(frozen=True, eq=False)
class Failure:
    """Where a climb ended without a mode."""

    kind: str
    height: float
    reason: str

    @property
    def improper(self) -> bool:
        """Whether the density is level for ever in some direction, so that NUTS would drift."""
        return self.kind in {"singular", "plateau"}


@dataclass(eq=False)
class Search:
    """The outcome of every climb so far."""

    density: Density
    origin: Floats
    """Of an angle's copies, the highest mode is the one nearest this point."""
    modes: list[Peak] = field(default_factory=list)
    """The highest first."""
    failures: list[Failure] = field(default_factory=list)

    @numerical
    def climb(self, starts: Iterable[Floats]) -> None:
        for start in starts:
            if not np.isfinite(self.density.at(start)[0]):
                reason = (
                    "The log density is not finite at any starting point: model.debug() says why"
                )
                self.failures.append(Failure("infeasible", -np.inf, reason))
                continue
            path = _ascend(self.density, start, self.modes[0].gaussian.root if self.modes else None)
            found = _settle(self.density, path, self.modes)
            if isinstance(found, Failure):
                self.failures.append(found)
            elif found not in self.modes:
                self.add(found)

    def add(self, new: Peak) -> None:
        """Of modes of equal height the earlier stays first, since rounding must not choose."""
        self.modes.insert(sum(mode.height > new.height - _TIE for mode in self.modes), new)
        if (graph := self.density.graph).angles:  # within half a turn of the highest mode's
            centre = graph.near(self.modes[0].point, self.origin)
            self.modes = [
                replace(mode, point=graph.near(mode.point, centre)) for mode in self.modes
            ]

    @property
    def failure(self) -> Failure:
        """The best account of why there is no mode, or no higher one."""
        top = max(each.height for each in self.failures)
        highest = [each for each in self.failures if each.height >= top - _AS_HIGH]
        return min(highest, key=lambda each: KINDS.index(each.kind))


def _ascend(density: Density, start: Floats, root: Floats | None) -> list[Floats]:
    """The path of L-BFGS, which needs no Hessian, in coordinates whitened by `root`."""
    whiten = np.eye(len(start)) if root is None else root
    path = [start]

    def objective(z: Floats) -> tuple[float, Floats]:
        value, gradient = density.at(start + whiten @ z)
        return -value, -gradient @ whiten

    minimize(
        objective,
        np.zeros(len(start)),
        jac=True,
        method="L-BFGS-B",
        callback=lambda z: path.append(start + whiten @ z),
        options={"maxiter": 300, "gtol": 1e-4},
    )
    return [point for point in path if np.isfinite(density.at(point)[0])]


@dataclass(frozen=True, eq=False)
class _Invertible(LogDensity):
    """The density with a floor on its curvature, so that Newton's method can end on a ridge."""

    density: Density

    def take(self, members: Ints | Mask) -> Self:
        return self

    def log(self, theta: Floats) -> Floats:
        return self.density.log(theta)

    def derivatives(self, theta: Floats) -> tuple[Floats, Floats]:
        hessian = self.density.differenced_hessian(theta[0])
        information: Floats = -(hessian + hessian.T)[None] / 2
        if not (np.isfinite(information).all() and spectrum(information[0])[1][0] > _WELL_CURVED):
            information = self.density.information(theta)
        if np.isfinite(information).all():
            scale, values, vectors = spectrum(information[0])
            root = scale[:, None] * vectors * np.sqrt(np.maximum(np.abs(values), _SINGULAR))
            information = (root @ root.T)[None]
        return self.density.score(theta), information


def _settle(density: Density, path: list[Floats], known: list[Peak]) -> Peak | Failure:
    """Newton's method from the end of the path."""
    if reached := [mode for mode in known if mode.holds(path[-1], density.graph)]:
        return reached[0]
    found = maximise(_Invertible(density), path[-1][None], _CONVERGED)
    (point,), (step,), (height,) = found.point, found.step, density.log(found.point)
    if reached := [mode for mode in known if mode.holds(point, density.graph)]:
        return reached[0]
    if found.found[0] and step @ found.information[0] @ step < STATIONARY and height > -np.inf:
        information = density.information(found.point)[0]
        if np.isfinite(information).all():
            return _verified(density, Peak(point, float(height), information), step)
    return _unfinished(density, [*path, point] if height > density.at(path[-1])[0] else path)


def spectrum(information: Floats) -> tuple[Floats, Floats, Floats]:
    """The scales that give a unit diagonal, then eigenvalues and vectors that ignore units."""
    scale = np.sqrt(np.abs(np.diag(information)))
    scale[scale < 1e-150] = 1
    values, vectors = np.linalg.eigh(information / np.outer(scale, scale))
    return scale, values, vectors


def _verified(density: Density, mode: Peak, step: Floats) -> Peak | Failure:
    """The gradient vanishes here. Is this a peak, and does its curvature describe it?"""
    scale, values, vectors = spectrum(mode.information)

    def failure(kind: str, directions: Floats, reason: str) -> Failure:
        loadings = np.linalg.norm(np.atleast_2d(directions), axis=0)
        names = density.graph.names(np.flatnonzero(loadings >= 0.05 * loadings.max()))
        return Failure(kind, mode.height, reason.format(names))

    singular = (
        "The Hessian of the log density is singular: the data and the priors do not determine {}. "
        "Remove a redundant variable, or give it a proper prior"
    )
    if values[0] < SADDLE:
        return failure("saddle", vectors.T[0], "Every climb ended at a trough or saddle in {}")
    if values[0] < _SINGULAR:
        return failure("singular", vectors.T[values < _SINGULAR], singular)

    # A vanishing curvature can hide in that scaling, but not from the density itself.
    directions = vectors.T / np.sqrt(values)[:, None]
    if (length := np.sqrt(step @ mode.information @ step)) > 0:
        directions = np.vstack([step * scale / length, directions])
    probes = PROBE * directions / scale
    fall = mode.height - np.maximum(
        density.log(mode.point + probes), density.log(mode.point - probes)
    )
    if (level := fall < _LEVEL).any():
        return failure(
            "plateau",
            directions[level][0],
            "The posterior has no mode: its density never falls as {} runs away to infinity. "
            "Give it a proper prior",
        )
    if (steep := fall > _STEEP).any():
        return failure("singular", directions[steep][-1], singular)
    return mode


def _unfinished(density: Density, path: list[Floats]) -> Failure:
    """A climb that could not end has met a corner, or is following a variable that runs away."""
    graph, point, heights = density.graph, path[-1], density.log(np.array(path))
    steps = np.diag(1e-7 * (1 + np.abs(point)))
    # Across a corner the gradient jumps by as much over a short step as over a longer one.
    near, far = (
        np.diag(density.score(point - each) - density.score(point + each))
        for each in (steps, 10 * steps)
    )
    edge = np.isinf(density.log(point - steps) + density.log(point + steps))
    corners = np.flatnonzero(edge | ((near > 1e-6) & (far < 2 * near)))
    overflowing = any(
        each.transform and np.abs(point[each.place]).max() > _OVERFLOWING for each in graph.free
    )
    # Over the last stretch of the climb, everything but a runaway has settled.
    earlier = path[max(np.searchsorted(heights, heights[-1] - 10) - 1, 0)]
    moved = point - earlier
    runaway = int(np.abs(moved).argmax())
    if len(corners) and not overflowing:
        return Failure(
            "corner",
            heights[-1],
            "The posterior has no smooth mode, and so no curvature there: its density peaks at "
            f"a corner or an edge in {graph.names(corners)}, as a Laplace prior or a hard bound "
            "can make it",
        )
    logged = any(runaway in each.place and each.transform == "log" for each in graph.free)
    limit = "infinity" if moved[runaway] > 0 else "zero" if logged else "its lower limit"
    return Failure(
        "unbounded",
        heights[-1],
        f"The posterior has no mode: its density keeps rising as {graph.names([runaway])} runs "
        f"away to {limit}. If that is the scale of a hierarchy, use the non-centred form",
    )
