"""Quantiles of exp h, where h is the profile of a surface, from a few constrained fits."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from scipy.special import ndtri

from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.inference.marginals import SCORES
from bayeslin.inference.newton import invertible

_ITERATIONS = 80
_SETTLED = 0.02
"""A node's fit stops when its next step would gain less than this, and the gain is added on."""
_STRIDE = 1.5
"""The distance between nodes, in the signed root of twice the fall in h."""
_CUBIC = 0.25
"""A stride is halved if h departs from a parabola by more than this; further out, by more."""
_PATIENCE = 2
"""Strides that are refused before a rise is believed."""
_TAIL = -10.5
"""The log of the mass that may lie past the last node. The table's ends leave 3e-5 outside."""
_THIN = -4.0
"""The same where the surface can be followed no further: 0.7% of a standard Gaussian's mass."""
_NODES = 40
_PARTS = 6
"""The pieces into which each gap between nodes is cut for Simpson's rule."""


class Surface(Protocol):
    """A batch of log densities."""

    def evaluate(self, theta: Floats) -> tuple[Floats, Floats, Floats]:
        """At a point for each member: the value, its gradient and, roughly, minus its Hessian."""

    def take(self, members: Ints | Mask) -> Self: ...


@dataclass(frozen=True, eq=False)
class Summit:
    """Each member's maximum, free or with a linear target held."""

    point: Floats
    value: Floats
    """-inf where none was found."""
    slope: Floats
    """Of the maximum, as the held target grows."""
    path: Floats
    """How the point moves then."""
    curvature: Floats
    """Roughly, minus the maximum's second derivative."""


def climb(surface: Surface, start: Floats, tolerance: float, held: Floats | None = None) -> Summit:
    """Newton's method, whose last step is taken on trust once it gains under `tolerance`.

    Unlike `maximise`, it gets the value and both derivatives from one evaluation, since they share
    the costly log det F, and it returns the profile's value and slope.
    `held` (batch, P) has weights whose product with the point keeps its value at `start`.
    """
    batch, size = start.shape
    out = Summit(
        start.copy(), np.full(batch, -np.inf), np.zeros(batch), np.zeros_like(start), np.ones(batch)
    )
    active, base, step = np.arange(batch), start, np.zeros_like(start)
    best = np.full(batch, -np.inf)
    for _ in range(_ITERATIONS):
        value, score, information = surface.evaluate(base + step)
        sound = np.isfinite(value + score.sum(axis=1) + information.sum(axis=(1, 2)))
        better = sound & (value >= best - tolerance / 10)
        score[~better], information[~better] = 0, np.eye(size)
        sides = score[..., None] if held is None else np.stack([score, held[active]], axis=-1)
        solved = np.linalg.solve(invertible(information), sides)
        ahead = solved[..., 0]
        if held is not None:
            curvature = 1 / np.vecdot(solved[..., 1], held[active])
            slope = np.vecdot(ahead, held[active]) * curvature
            ahead = ahead - slope[:, None] * solved[..., 1]
            out.slope[active], out.curvature[active] = slope, curvature
            out.path[active] = solved[..., 1] * curvature[:, None]
        gain = np.vecdot(ahead, score) / 2
        base = np.where(better[:, None], base + step, base)
        step = np.where(better[:, None], ahead, step / 3)
        best = np.where(better, value, best)
        done = better & (gain < tolerance)
        out.point[active[done]], out.value[active[done]] = (base + step)[done], (best + gain)[done]
        if not (going := ~done & np.isfinite(best)).all():
            if not going.any():
                break
            active, base, step, best = active[going], base[going], step[going], best[going]
            surface = surface.take(going)
    return out


def profile_table(
    surface: Surface, point: Floats, top: Floats, direction: Floats, held: Floats, shift: Floats
) -> Floats:
    """Quantiles of `held @ (theta - point)` at Phi(SCORES + shift), one row for each member.

    The surface peaks at `point`, where it is `top`. `held` is scaled so that the target's standard
    error is about one, and `direction` moves it by one. NaN if the profile could not be followed.
    """
    count = len(point)
    twice, sign = np.tile(np.arange(count), 2), np.repeat([-1.0, 1.0], count)[:, None]
    nodes = _march(
        surface.take(twice), point[twice], top[twice], sign * direction[twice], sign * held[twice]
    )
    distance, beyond = _tails(*nodes)
    total = (beyond[:count, :1] + beyond[count:, :1])[twice]
    # A second peak can hold far more than the first, and then a tail is thin beside that.
    most = np.exp(_THIN) * np.maximum(total[:, 0] / np.sqrt(2 * np.pi), 1)
    ended = (nodes[2, :, -1] < 0) & (beyond[:, -1] < most)
    beyond /= total
    scores = -sign * ndtri(np.clip(beyond, 1e-300, 1 - 1e-16))
    x, z = (np.hstack([each[:count, :0:-1], each[count:]]) for each in (sign * distance, scores))
    table = _interpolated(SCORES + shift[:, None], z, x)
    return np.where((ended[:count] & ended[count:])[:, None], table, np.nan)


def _march(surface: Surface, point: Floats, top: Floats, path: Floats, held: Floats) -> Floats:
    """Each lane's nodes, outward from the peak: distance, h less `top`, and slope, (3, lanes, k).

    A lane that has ended, or whose stride was refused, repeats its last node.
    """
    lanes = len(point)
    nodes = [np.zeros((3, lanes))]
    curvature, longest, ended = np.ones(lanes), np.full(lanes, _STRIDE), np.zeros(lanes, bool)
    refusals = np.zeros(lanes, int)
    for _ in range(_NODES):
        if not len(live := np.flatnonzero(~ended)):
            break
        x, h, slope = nodes[-1][:, live]
        depth = np.maximum(-h, 0)
        fall = _STRIDE * (np.sqrt(2 * depth) + _STRIDE / 2)
        stride = 2 * fall / (np.sqrt(slope**2 + 2 * fall * curvature[live]) - slope)
        stride = np.fmin(stride, longest[live])
        start = point[live] + stride[:, None] * path[live]
        found = climb(surface.take(live), start, _SETTLED, held[live])
        reached = found.value - top[live]
        cubic = np.abs(reached - h - stride * (slope + found.slope) / 2)
        good = cubic < _CUBIC * (1 + depth)
        # A rise that outlasts shorter strides is a jump to a higher ridge, which is then followed.
        good |= (refusals[live] >= _PATIENCE) & (reached > h + stride * slope)
        refusals[live] = (refusals[live] + 1) * ~good
        longest[live] = stride * np.where(good, 2.5, 0.5)
        moved = live[good]
        nodes.append(nodes[-1].copy())
        nodes[-1][:, moved] = np.array([x + stride, reached, found.slope])[:, good]
        point[moved], path[moved] = found.point[good], found.path[good]
        curvature[moved] = found.curvature[good]
        # Where the surface can be followed no further, a thin tail is continued as it was falling.
        _, h, slope = nodes[-1][:, live]
        ended[live] = h - np.log(-slope) < np.where(np.isfinite(reached), _TAIL, _THIN)
    return np.stack(nodes, axis=-1)


def _tails(x: Floats, h: Floats, slope: Floats) -> tuple[Floats, Floats]:
    """A finer grid of distances, and the mass beyond each, from the cubics between the nodes."""
    u = np.linspace(0, 1, 2 * _PARTS + 1)
    hermite = [(1 + 2 * u) * (1 - u) ** 2, u * u * (3 - 2 * u), u * (1 - u) ** 2, u * u * (u - 1)]
    gap = np.diff(x)
    most = 3 * np.abs(np.diff(h)) + 1  # across a jump, steeper ends would make the cubic overshoot
    rises = (np.clip(gap * each, -most, most) for each in (slope[:, :-1], slope[:, 1:]))
    ends = [h[:, :-1], h[:, 1:], *rises]
    density = np.exp(np.stack(ends, axis=-1) @ np.array(hermite))
    mass = density[..., :-1:2] + 4 * density[..., 1::2] + density[..., 2::2]
    mass = (mass * gap[..., None] / (6 * _PARTS)).reshape(len(x), -1)
    mass = np.column_stack([mass, np.exp(h[:, -1]) / np.abs(slope[:, -1])])
    grid = (x[:, :-1, None] + gap[..., None] * u[:-1:2]).reshape(len(x), -1)
    return np.column_stack([grid, x[:, -1]]), np.cumsum(mass[:, ::-1], axis=1)[:, ::-1]


def _interpolated(wanted: Floats, known: Floats, values: Floats) -> Floats:
    """Row by row, continued straight past the ends. `known` never falls, but may repeat."""
    first = (known <= known[:, :1]).sum(axis=1, keepdims=True)
    last = (known < known[:, -1:]).sum(axis=1, keepdims=True)
    right = np.clip((known[:, None] <= wanted[..., None]).sum(axis=-1), first, last)
    (z0, z1), (x0, x1) = (
        [np.take_along_axis(each, right - back, axis=1) for back in (1, 0)]
        for each in (known, values)
    )
    return x0 + (x1 - x0) * (wanted - z0) / (z1 - z0)
