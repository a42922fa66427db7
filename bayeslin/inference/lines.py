"""The posterior of a target that is not linear, from parallel lines through the parameters.

The lines run in the direction in which the target moves fastest. Along each, the density and the
target are interpolated from a few nodes and integrated, so only the lines' places are random, and
the target hardly varies with those. The target need not be monotone along a line.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import ndtri

from bayeslin.arrays import Floats, Ints
from bayeslin.inference.effort import Effort
from bayeslin.inference.gaussian import Gaussian, log_determinant
from bayeslin.inference.marginals import SCORES, Marginals
from bayeslin.targets import Targets

type LogPairs = Callable[[Ints, Floats], Floats]
"""(rows, z of shape (rows, H, P)) -> the log density at mean +- root @ z, as (rows, 2, H)."""

_NODES = np.array([-3.9, -2.4, -0.8, 0.8, 2.4, 3.9])
"""In the proposal's sds. They are symmetric, so a line's mirror image has the same ones."""
_FINE = np.linspace(-6.5, 6.5, 53)
_EDGES = np.linspace(-10, 10, 129)
"""Of the cells that collect the target's mass, in its tangent's sds."""
FIRST_PAIRS, _MOST_PAIRS = 4, 1024
_ENTRIES = 2**16
"""Points on lines that are worked on at a time."""
_ESCAPED = 5e-4
"""The share of the mass, in the last fine step or the last cell, at which a tail is too long."""
_EVEN = 0.4
"""The lines' effective share of their number, below which their own scatter is not believed."""
_ROUNDING = 1e-4
"""In sds, the error that single precision may make in a target."""
_TAILS = np.searchsorted(SCORES, [-2, 2])


def _interpolator(points: Floats) -> Floats:
    """From values at the nodes to their polynomial's at `points`, continued as a straight line."""
    basis = np.linalg.inv(np.vander(_NODES, increasing=True))
    inside = points.clip(_NODES[0], _NODES[-1])
    slopes = np.polynomial.polynomial.polyval(inside, np.polynomial.polynomial.polyder(basis))
    return (np.polynomial.polynomial.polyval(inside, basis) + slopes * (points - inside)).astype(
        np.float32
    )


_AT_ENDS, _AT_MIDDLES = _interpolator(_FINE), _interpolator((_FINE[1:] + _FINE[:-1]) / 2)
_HIGHEST = np.linalg.inv(np.vander(_NODES / 2))[0]
"""The polynomial's highest term at two sds: a cautious measure of the terms that it lacks."""


def deposit(positions: Floats, mass: Floats, cells: int) -> Floats:
    """Spread each segment's mass evenly between its ends, and sum it by cell.

    `positions` is (groups, lines, points), in cells from zero, and `mass` has one entry fewer on
    the last axis. The result is (groups, cells).
    """
    groups, size = len(mass), cells + 2
    positions = positions.clip(0, cells - 0.01).astype(float)
    # A segment of no length would have an infinite density.
    positions[..., 1::2] += 1e-3 * (np.abs(np.diff(positions)).min(axis=-1, keepdims=True) < 1e-6)
    jumps = np.diff(mass / np.diff(positions), prepend=0, append=0)
    whole = positions.astype(np.intp)
    later = (jumps * (positions - whole)).ravel()
    whole = (whole + size * np.arange(groups)[:, None, None]).ravel()
    steps, late = (
        np.bincount(whole, each, groups * size).reshape(groups, size)
        for each in (jumps.ravel(), later)
    )
    return np.maximum(steps.cumsum(axis=1) - late, 0)[:, :cells]


def by_lines(
    log_pairs: LogPairs,
    proposal: Gaussian,
    target: Targets,
    rngs: Sequence[np.random.Generator],
    effort: Effort,
    cost: int,
    first: int = FIRST_PAIRS,
) -> tuple[Marginals, Floats]:
    """One target's marginal, and the log mass, for each row of `proposal`; NaN if in doubt.

    From `first` pairs, the lines double until the error is within tolerance. `rngs` has a stream
    for each row.
    """
    mean, root = proposal.mean, proposal.root
    count, size = mean.shape
    out, log_mass = Marginals.blank(count, 1), np.full(count, np.nan)
    centre, slope = target.value(mean)[:, 0], np.vecmat(target.gradient(mean)[:, 0], root)
    unit = np.linalg.norm(slope, axis=1)
    along = slope / unit[:, None]
    rough_will_do = _rounding(target, mean, centre, unit) < _ROUNDING
    most = min(effort.budget(cost) // (2 * len(_NODES)), _MOST_PAIRS)

    def evaluated(rows: Ints, pairs: int) -> Floats:
        """(2, rows, sign, pairs, nodes): the log weights, and the target in its tangent's units."""
        z = np.array([rngs[row].standard_normal((pairs, size)) for row in rows])
        z -= np.matvec(z, along[rows])[..., None] * along[rows, None]
        points = z[:, :, None] + _NODES[:, None] * along[rows, None, None]
        points, shape = points.reshape(len(rows), -1, size), (len(rows), 2, pairs, len(_NODES))
        logs = log_pairs(rows, points).reshape(shape) + np.vecdot(z, z)[:, None, :, None] / 2
        steps = points @ root[rows].mT
        theta = mean[rows, None, None] + np.stack([steps, -steps], axis=1)
        values = target.value(theta, rough=rough_will_do)
        values = (values - centre[rows, None, None, None]) / unit[rows, None, None, None]
        found = np.array([logs, values.reshape(shape)])
        found[:, :, 1] = found[:, :, 1, :, ::-1]
        return found

    rows = np.flatnonzero(np.isfinite(centre + along.sum(axis=1)))
    pending = [(rows, np.empty((2, len(rows), 2, 0, len(_NODES))))]
    while pending:
        rows, lines = pending.pop()
        pairs = max(lines.shape[3], first)
        if len(rows) > 1 and len(rows) * 2 * pairs * len(_FINE) > _ENTRIES:
            pending += zip(np.array_split(rows, 2), np.array_split(lines, 2, axis=1), strict=True)
        elif len(rows):
            lines = np.concatenate([lines, evaluated(rows, pairs)], axis=3)
            found, level, rough = _summarised(*lines)
            done = found.error[:, 0] <= effort.tolerance
            at, by = rows[done], unit[rows[done], None]
            found = found.take(done)
            shifted = centre[at, None] + by * found.mean
            table = centre[at, None, None] + by[..., None] * found.table
            sd = by * found.sd
            out.put(at, Marginals(shifted, sd, table, found.error, sd[..., None] ** 2))
            volume = log_determinant(root[at]) + (size - 1) * np.log(2 * np.pi) / 2
            log_mass[at] = level[done] + volume
            going = ~done & (rough < 0.8 * effort.tolerance) & (2 * lines.shape[3] <= most)
            pending.append((rows[going], lines[:, going]))
    return out, log_mass


def _rounding(target: Targets, mean: Floats, centre: Floats, unit: Floats) -> float:
    """The largest error that single precision makes at the centres, in sds."""
    return float(np.max(np.abs(target.value(mean, rough=True)[:, 0] - centre) / unit))


def _summarised(logs: Floats, values: Floats) -> tuple[Marginals, Floats, Floats]:
    """The marginals, the log of the lines' mean mass, and the error that no more lines would mend.

    Both arguments are (rows, sign, pairs, nodes).
    """
    count, _, pairs, nodes = logs.shape
    broken = ~np.isfinite(logs + values).all(axis=(1, 2, 3))
    logs, values = (np.where(broken[:, None, None, None], _NODES, each) for each in (logs, values))
    top = logs.max(axis=(1, 2, 3))
    logs = logs - top[:, None, None, None]
    mass = np.exp(logs.reshape(-1, nodes).astype(np.float32) @ _AT_MIDDLES)
    mass = mass.reshape(count, 2 * pairs, -1)
    ends = (values.reshape(-1, nodes).astype(np.float32) @ _AT_ENDS).reshape(count, 2 * pairs, -1)
    by_line = mass.sum(axis=-1, dtype=float)
    total = by_line.sum(axis=1)
    width = float(_EDGES[1] - _EDGES[0])
    cells = deposit((ends - float(_EDGES[0])) / width, mass, len(_EDGES) - 1) / total[:, None]

    middles = _EDGES[:-1] + width / 2
    mean = cells @ middles
    sd = np.sqrt(cells @ middles**2 - mean**2 - width**2 / 12)
    scores = ndtri(cells.cumsum(axis=1).clip(1e-12, 1 - 1e-12))
    table = np.array([np.interp(SCORES, row, _EDGES[1:]) for row in scores])

    # Each pair's share of the two tails shows how far the endpoints would move with other lines.
    variance = np.zeros(count)
    shares = by_line.reshape(count, 2, pairs).sum(axis=1) / total[:, None]
    middle, spans = (ends[..., 1:] + ends[..., :-1]) / 2, np.abs(np.diff(ends)) + np.float32(1e-6)
    for at in _TAILS:
        below = ((table[:, at, None, None].astype(np.float32) - middle) / spans).clip(-0.5, 0.5)
        own = np.vecdot(below, mass).reshape(count, 2, pairs).sum(axis=1) / total[:, None]
        scatter = ((own - shares * own.sum(axis=1, keepdims=True)) ** 2).sum(axis=1)
        slope = (table[:, at + 1] - table[:, at - 1]) / (SCORES[at + 1] - SCORES[at - 1])
        variance += scatter * (slope / (0.054 * sd)) ** 2 / 2  # phi(2)
    # A few lines tend to understate their own scatter, and stopping on it favours those that do.
    variance *= pairs / (pairs - 3)

    weights = by_line / total[:, None]
    rough = np.hypot(
        np.vecdot((values @ _HIGHEST).reshape(count, -1), weights) / sd,
        np.vecdot((logs @ _HIGHEST).reshape(count, -1), weights) / 2,
    )
    escaped = (mass[..., 0] + mass[..., -1]).sum(axis=1) / total + cells[:, 0] + cells[:, -1]
    rough[broken | ~(escaped < _ESCAPED)] = np.inf
    error = np.hypot(np.sqrt(variance), rough)
    error[_EVEN * pairs * (shares**2).sum(axis=1) > 1] = np.inf
    level = top + np.log(total * (_FINE[1] - _FINE[0]) / (2 * pairs))
    parts = (mean, sd, table, error, sd[:, None] ** 2)
    return Marginals(*(part[:, None] for part in parts)), level, rough
