"""The posterior density of targets that are not linear."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.interpolate import make_interp_spline

from bayeslin.arrays import Floats
from bayeslin.diagnostics.joint import log_total
from bayeslin.diagnostics.marginal import TOLERANCE, Curve, Profile
from bayeslin.diagnostics.measured import GROUPS, leave_one_out
from bayeslin.inference.gaussian import Gaussian
from bayeslin.inference.lines import deposit
from bayeslin.inference.proposal import Piece, Weighted, grid_of
from bayeslin.targets import Targets

_CELLS, _REACH = 480, 4.0
"""The cells are even in arctan((target - centre) / (_REACH * spread)). On that circle a ratio
passes smoothly through its pole, and the longest tail has a cell."""
_SPLITS, _FINEST = (2, 16), 32
"""Nodes to a gap of the tangent's profile, tried in turn; and the steps into which a gap is cut."""
_COARSE = 0.003
"""The error of interpolation at which it is worth starting again with more nodes."""
_DEPTH = 40.0
"""A line's log density is raised to this far below its peak, so that a spline can follow it."""
_OVERSHOOT = 0.5
"""The most by which a spline of a log density may lie above the chord."""
_MOST_PAIRS, _AT_ONCE = 2**12, 2**8
_SOLVED, _STEPS = 1e-6, 12
"""Newton's method has found a point when the targets are this close, in their sds."""
_STRANDED = 0.002
"""The most posterior mass that a change of variables may fail to reach."""


class _Lines:
    """One piece's mass in each cell, from lines along the target's tangent."""

    def __init__(
        self,
        piece: Piece,
        target: Targets,
        circle: tuple[float, float],
        split: int,
        rng: np.random.Generator,
    ) -> None:
        self.target, self.circle, self.steps = target, circle, _FINEST // split
        profile = Profile(piece, target.gradient(piece.proposal.mean)[0], rng, GROUPS)
        self.slices, self.top = profile.slices, float(profile.level.max())
        self.nodes = _cut(profile.nodes, split)
        self.sums, self.pairs = np.zeros((2, _CELLS, GROUPS)), 0

    def extend(self, rng: np.random.Generator, pairs: int) -> None:
        """Keep one sum from all the nodes and one from half of them, which shows their error."""
        slices, (centre, spread) = self.slices, self.circle
        steps, log_b = slices.draw(rng, pairs)
        bases = slices.piece.proposal.mean + self.nodes[:, None] @ slices.along.T
        logs = slices.piece.log_grid(bases, steps) - log_b - self.top
        values = self.target.value(bases[:, None, None] + np.array([steps, -steps]), rough=True)[
            ..., 0
        ]
        angles = np.arctan((values - centre) / (_REACH * spread))
        logs, angles = (each.reshape(len(bases), -1, GROUPS).T for each in (logs, angles))
        self.sums[0] += _cells(self.nodes, logs, angles, self.steps).T
        if not self.pairs:
            halved = _cells(self.nodes[::2], logs[..., ::2], angles[..., ::2], 2 * self.steps)
            self.sums[1] = (self.sums[0] - halved.T) / pairs
        self.pairs += pairs

    @property
    def log_unit(self) -> float:
        return float(self.top + self.slices.log_volume + np.log(self.slices.scale[0, 0]))


def _cut(values: Floats, parts: int) -> Floats:
    """With each gap along the last axis cut into equal parts."""
    inner = values[..., :-1, None] + np.diff(values)[..., None] * (np.arange(parts) / parts)
    return np.concatenate([inner.reshape(*values.shape[:-1], -1), values[..., -1:]], axis=-1)


def _cells(nodes: Floats, logs: Floats, angles: Floats, steps: int) -> Floats:
    """From (group, line, node) to (group, cell). Where the target is undefined, nothing counts."""
    fine, undefined = _cut(nodes, steps), np.isnan(angles)
    degree = min(3, len(nodes) - 1)
    spline = make_interp_spline(nodes, np.eye(len(nodes)), k=degree)(fine).T
    logs = np.maximum(logs, np.maximum(logs.max(axis=-1, keepdims=True), -700) - _DEPTH)
    density = np.exp(np.minimum(logs @ spline, _cut(logs, steps) + _OVERSHOOT))
    mass = (density[..., 1:] + density[..., :-1]) * (np.diff(fine) / 2)
    angles = np.unwrap(np.nan_to_num(angles), period=np.pi)
    places = (angles @ spline).clip(angles.min(-1, keepdims=True), angles.max(-1, keepdims=True))
    if undefined.any():
        places = np.where(undefined.any(axis=-1, keepdims=True), _cut(angles, steps), places)
        mass *= ~np.repeat(undefined[..., 1:] | undefined[..., :-1], steps, axis=-1)
    turns = 5  # room for a line to pass two poles either way
    found = deposit((places / np.pi + turns / 2) * _CELLS, mass, turns * _CELLS)
    return found.reshape(len(found), turns, _CELLS).sum(axis=1)


def curved_density(
    pieces: Sequence[Piece],
    target: Targets,
    drawn: Weighted,
    rng: np.random.Generator,
    include: Floats,
    work: float,
) -> Curve:
    """Of one target, on a grid that spans `include`. `drawn` shows roughly where it lies.

    Lines are added until the error is within tolerance or about `work` nanoseconds are spent.
    """
    values = target.value(drawn.draws, rough=True)[:, 0]
    known = np.isfinite(values)
    low, centre, high = np.quantile(
        values[known], [0.1, 0.5, 0.9], weights=drawn.weights[known] + 1e-300, method="inverted_cdf"
    )
    spread = (high - low) / 2.56 or float(values[known].std())  # a Gaussian's sd
    grid = centre + _REACH * spread * np.tan(np.pi * ((np.arange(_CELLS) + 0.5) / _CELLS - 0.5))
    for split in _SPLITS:
        lines = [_Lines(piece, target, (centre, spread), split, rng) for piece in pieces]
        found = _accumulated(lines, grid, include, rng, work)
        if not found.interpolation_error > _COARSE:
            break
    return found


def _accumulated(
    lines: Sequence[_Lines], grid: Floats, include: Floats, rng: np.random.Generator, work: float
) -> Curve:
    cost = sum(8 * len(each.nodes) * each.slices.piece.cost for each in lines)
    most = GROUPS * int(np.clip(work // (GROUPS * cost), 1, _MOST_PAIRS // GROUPS))
    shares = np.exp([each.log_unit - max(one.log_unit for one in lines) for each in lines])
    pairs, wanted = 0, min(4 * GROUPS, most)
    while True:
        while pairs < wanted:
            more = GROUPS * int(np.ceil(min(wanted - pairs, _AT_ONCE) / GROUPS))
            for each in lines:
                each.extend(rng, more)
            pairs += more
        sums, gaps = np.tensordot(shares, [each.sums for each in lines], 1)
        found = _curve(grid, leave_one_out(sums).T, include)
        if not found.error > TOLERANCE or pairs >= most:
            break
        wanted = min(int(1.3 * pairs * (found.error / TOLERANCE) ** 2), 8 * pairs, most)
    # Halving the gaps cuts a cubic's error sixteenfold, and that of a kink fourfold.
    error = np.abs(gaps.sum(axis=1)).sum() * pairs / (2 * sums.sum()) / 4
    return replace(found, interpolation_error=float(error), draws=2 * pairs)


def _curve(grid: Floats, masses: Floats, include: Floats) -> Curve:
    """Each cell's mass becomes a density that the trapezoid rule turns back into that mass."""
    wanted = (masses[0] > 1e-9 * masses[0].sum()) | ((grid >= include[0]) & (grid <= include[-1]))
    first, last = np.flatnonzero(wanted)[[0, -1]]
    kept = slice(max(first - 1, 0), last + 2)
    widths = np.convolve(np.diff(grid[kept]), [0.5, 0.5])
    return Curve.normalised(grid[kept], masses[:, kept] / widths)


class Straightening:
    """Coordinates u in which the targets are linear: `weights @ u + constant`.

    A point moves to u within the span of the directions in which the targets respond.
    """

    def __init__(self, targets: Targets, around: Gaussian) -> None:
        self.targets, self.weights = targets, targets.gradient(around.mean)
        self.constant = targets.value(around.mean) - self.weights @ around.mean
        response = self.weights @ around.covariance
        self.moves = np.linalg.solve(response @ self.weights.T, response)
        self.sd = np.sqrt(around.variances(self.weights))

    def reaches(self, drawn: Weighted) -> bool:
        """Whether it is one to one over nearly all of the posterior."""
        theta = drawn.draws
        gap = self.targets.value(theta) - self.constant - theta @ self.weights.T
        back, log_volume = self._undone(theta + gap @ self.moves)
        same = (np.abs((back - theta) @ self.weights.T) < 1e3 * _SOLVED * self.sd).all(axis=1)
        return bool(drawn.weights @ (same & np.isfinite(log_volume)) > 1 - _STRANDED)

    def __call__(self, piece: Piece) -> Piece:
        def log_density(u: Floats) -> Floats:
            theta, log_volume = self._undone(u)
            return log_total([piece], theta) + log_volume

        return Piece(grid_of(log_density), piece.proposal, 2 * _STEPS * piece.cost)

    def _undone(self, u: Floats) -> tuple[Floats, Floats]:
        """Each point's theta, with the log of its volume per unit of u's; -inf if it has none."""
        wanted, theta = u @ self.weights.T + self.constant, u.copy()
        log_volume, live = np.full(len(u), -np.inf), np.arange(len(u))
        for _ in range(_STEPS):
            gap = wanted[live] - self.targets.value(theta[live])
            slopes = self.targets.gradient(theta[live]) @ self.moves.T
            volume = np.linalg.det(slopes)
            sound = np.isfinite(gap).all(axis=1) & (volume > _SOLVED)
            solved = sound & (np.abs(gap) < _SOLVED * self.sd).all(axis=1)
            log_volume[live[solved]] = -np.log(volume[solved])
            going = sound & ~solved
            if not len(live := live[going]):
                break
            theta[live] += np.linalg.solve(slopes[going], gap[going, :, None])[..., 0] @ self.moves
        return np.where(np.isfinite(log_volume)[:, None], theta, u), log_volume
