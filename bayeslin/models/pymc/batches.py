"""The modes of many data sets at once, wherever they are plain to see."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.inference.gaussian import cholesky
from bayeslin.inference.newton import NEGLIGIBLE, LogDensity, maximise
from bayeslin.models.pymc.density import DIFFERENCE, Functions
from bayeslin.models.pymc.graph import Data
from bayeslin.models.pymc.modes import PROBE, SADDLE, STATIONARY, Peak, spectrum

_ITERATIONS, _MEMORY = 150, 6
_STRIDE = 10.0
"""The longest first step of a climb, in sds for each coordinate. Steps that gain lengthen it."""
_NEAR = 1e-5
"""The squared Newton step, in sds, at which a climb hands over to Newton's method."""
_CONVERGED = 1e-13
"""The same for Newton's last step: the rounding of differences allows no less."""
_FAR, _FALL = 8, 12
"""That many sds from its mode, a Gaussian's log density has fallen by 32. One that has fallen by
less than the second figure has heavy tails, in which long steps or few draws could miss mass."""
_QUADRATIC = 2
"""Near a plain mode, the density falls as its curvature predicts to within this factor."""
_MANY = 512
"""Draws at a time. A study that needs so many gains more by leaving out their gradients than the
second compilation costs."""
_STRETCH = 1e4
"""The most that a mode's precision may differ from the usual one, in any direction."""


@dataclass(frozen=True, eq=False)
class Densities(LogDensity):
    """A log posterior for each of several data sets."""

    functions: Functions
    data: Sequence[Data]
    root: Floats
    """Of a covariance that is roughly each member's."""

    def take(self, members: Ints | Mask) -> Self:
        return replace(self, data=[self.data[i] for i in np.arange(len(self.data))[members]])

    def evaluate(self, points: Floats, sloped: bool = True) -> tuple[Floats, Floats]:
        """The values and gradients at (member, point, parameter)."""
        batch, count, size = points.shape
        owner = np.repeat(np.arange(batch), count)
        flat = points.reshape(-1, size)
        values, gradients = self.functions.evaluate(flat, self.data, owner, sloped)
        return values.reshape(batch, count), gradients.reshape(batch, count, size * sloped)

    def at_draws(self, points: Floats) -> Floats:
        return self.evaluate(points, sloped=points.shape[1] < _MANY)[0]

    def around(self, theta: Floats, steps: Floats) -> tuple[Floats, Floats]:
        """The same at each theta, then past it by each row of `steps`, then short of it."""
        offsets = np.concatenate([0 * steps[..., :1, :], steps, -steps], axis=-2)
        return self.evaluate(theta[:, None] + offsets)

    def light_tailed(self, modes: Floats, roots: Floats) -> Mask:
        """Which members fall steeply along every axis of their Laplace Gaussians."""
        heights = self.around(modes, _FAR * roots.mT)[0]
        return (heights[:, :1] - heights[:, 1:] > _FALL).all(axis=1)

    def log(self, theta: Floats) -> Floats:
        return self.evaluate(theta[:, None])[0][:, 0]

    def derivatives(self, theta: Floats) -> tuple[Floats, Floats]:
        gradients = self.around(theta, DIFFERENCE * self.root.T)[1]
        up, down = np.split(gradients[:, 1:], 2, axis=1)
        information = np.linalg.inv(self.root.T) @ (down - up) / (2 * DIFFERENCE)
        return gradients[:, 0], (information + information.mT) / 2


def usual_root(functions: Functions, data: Sequence[Data], theta: Floats) -> Floats:
    """A root of the posterior covariance, were the curvature its average at theta over `data`."""
    root = np.diag(1e-2 * (1 + np.abs(theta)))
    for _ in range(3):  # each pass finds the scales for the next
        found = Densities(functions, data, root).information(np.tile(theta, (len(data), 1)))
        information = found.mean(axis=0)
        if np.isfinite(information).all() and np.diag(information).all():
            root = _root(information)
    return root


def _root(information: Floats) -> Floats:
    return np.linalg.inv(cholesky(information)).mT


def plain_modes(densities: Densities, starts: Floats, likely: int) -> list[list[Peak]]:
    """Each member's modes, in the order of the `starts` that first reach them.

    The climb from the `likely` start goes first, so that most others can stop once they are near
    its end. A member with an end that is not plain gets none, and is left to the careful search.
    """
    (count, size), batch, graph = starts.shape, len(densities.data), densities.functions.graph
    stride = np.full(batch, _STRIDE * np.sqrt(size))
    usual, members = np.broadcast_to(densities.root, (batch, size, size)), np.arange(batch)
    ends = _ascend(densities, np.tile(starts[likely], (batch, 1)), members, usual, stride)[0]
    first, plain = _settled(densities, ends)

    owner, start = np.nonzero(plain[:, None] & (np.arange(count) != likely))
    root = _root(np.where(plain[:, None, None], first.information, np.eye(size)))
    stride[~densities.light_tailed(first.point, root)] = 1  # a stride could pass over a shoulder
    ends, strayed = _ascend(densities, starts[start], owner, root, stride, first)
    # A climb that began with no density has ended where it began, and says nothing.
    home = ~strayed & (ends != starts[start]).any(axis=1)
    earliest = np.full(batch, likely)
    np.minimum.at(earliest, owner[home], start[home])
    found = [{_take(first, i): earliest[i]} if plain[i] else {} for i in range(batch)]

    owner, start, ends = owner[strayed], start[strayed], ends[strayed]
    while len(owner):  # each member's earliest stray, which accounts for others that end near it
        members, lead = np.unique(owner, return_index=True)
        own = densities.take(members)
        peaks, plain = _settled(own, ends[lead])
        for i, member in enumerate(members.tolist()):
            peak, modes = _take(peaks, i), found[member]
            if known := [mode for mode in modes if mode.holds(peak.point, graph)]:
                modes[known[0]] = min(modes[known[0]], start[lead[i]])
            elif plain[i]:
                modes[peak] = start[lead[i]]
            elif not _harmless(peak, next(iter(modes))):
                modes.clear()
        pending = np.array([bool(found[member]) for member in owner])
        pending &= ~_take(peaks, np.asarray(np.searchsorted(members, owner))).holds(ends, graph)
        pending[lead] = False
        owner, start, ends = owner[pending], start[pending], ends[pending]
    return [sorted(modes, key=modes.__getitem__) for modes in found]


def _take(peaks: Peak, members: Ints | int) -> Peak:
    return Peak(peaks.point[members], peaks.height[members], peaks.information[members])


def _settled(densities: Densities, ends: Floats) -> tuple[Peak, Mask]:
    """Where Newton's method comes to rest, and which of those points are plain modes.

    The information is NaN where it does not come to rest.
    """
    found, usual = maximise(densities, ends, _CONVERGED), densities.root
    point, information = found.point, densities.information(found.point)
    still = found.found & (
        np.vecdot(found.step, np.matvec(found.information, found.step)) < STATIONARY
    )
    information[~still] = np.nan
    stretch = np.linalg.eigvalsh(np.nan_to_num(usual.T @ information @ usual))
    plain = (stretch[:, 0] > 1 / _STRETCH) & (stretch[:, -1] < _STRETCH)
    root = _root(np.where(plain[:, None, None], information, np.eye(len(usual))))
    heights = densities.around(point, PROBE * root.mT)[0]
    fall = (heights[:, :1] - heights[:, 1:]) / (PROBE**2 / 2)
    plain &= ((fall > 1 / _QUADRATIC) & (fall < _QUADRATIC)).all(axis=1)
    return Peak(point, heights[:, 0], information), plain


def _harmless(end: Peak, mode: Peak) -> bool:
    """Whether a climb came to rest on a saddle, or on a bump that is nothing beside this mode."""
    if not np.isfinite(end.information).all() or end.height > mode.height:
        return False
    least = spectrum(end.information)[1][0]
    return least < SADDLE or (least > -SADDLE and end.log_mass < mode.log_mass + NEGLIGIBLE)


def _ascend(
    densities: Densities,
    starts: Floats,
    owner: Ints,
    roots: Floats,
    strides: Floats,
    peaks: Peak | None = None,
) -> tuple[Floats, Mask]:
    """L-BFGS from every start at once, one evaluation of each a round. Each `owner` has a root
    that whitens its climbs, a longest first step, and perhaps a peak at which they may stop.

    SciPy's takes one start at a time, and its callbacks cannot share an evaluation.
    Returns where each climb ended, and which began with some density but did not reach its peak.
    """
    functions, size = densities.functions, starts.shape[1]
    root, reach, peaks = roots[owner], strides[owner], peaks and _take(peaks, owner)

    def evaluate(climbs: Ints, points: Floats) -> tuple[Floats, Floats]:
        values, gradients = functions.evaluate(points, densities.data, owner[climbs])
        return values, np.vecmat(gradients, root[climbs])

    point, going = starts.copy(), np.arange(len(starts))
    value, gradient = evaluate(going, point)
    strayed = np.isfinite(value)
    moves, changes = np.zeros((2, len(starts), _MEMORY, size))
    going = going[strayed]
    for _ in range(_ITERATIONS):
        if peaks:
            gap = functions.graph.near(point[going], peaks.point[going]) - peaks.point[going]
            # Within the bulk, where the importance sampler sees whatever else there is.
            home = np.vecdot(gap, np.matvec(peaks.information[going], gap)) < size + 1
            home &= value[going] <= peaks.height[going] + _NEAR
            strayed[going[home]], going = False, going[~home]
        step = _direction(gradient[going], moves[going], changes[going])
        moving = (np.vecdot(step, gradient[going]) > _NEAR) & (reach[going] > _NEAR)
        going, step = going[moving], step[moving]
        if not len(going):
            break
        length = np.linalg.norm(step, axis=1)
        step *= np.minimum(reach[going] / length, 1)[:, None]
        length = np.minimum(length, reach[going])
        trial = point[going] + np.matvec(root[going], step)
        reached, slope = evaluate(going, trial)
        higher = reached > value[going]
        reach[going] = np.where(higher, np.maximum(reach[going], 3 * length), length / 4)
        change = gradient[going] - slope
        # Only a step over which the density curves down tells of the Hessian.
        learnt = higher & (np.vecdot(step, change) > 0)
        for memory, news in ((moves, step), (changes, change)):
            rows = going[learnt]
            memory[rows] = np.concatenate([news[learnt, None], memory[rows, :-1]], axis=1)
            memory[going[higher & ~learnt]] = 0
        rows = going[higher]
        point[rows], value[rows], gradient[rows] = trial[higher], reached[higher], slope[higher]
    return point, strayed


def _direction(gradient: Floats, moves: Floats, changes: Floats) -> Floats:
    """The two-loop recursion, with the newest step first. Empty slots of the memory are zero."""
    products = np.vecdot(moves, changes)
    inverse, step, parts = np.where(products > 0, 1 / products, 0), gradient.copy(), []
    for i in range(_MEMORY):
        parts.append(inverse[:, i] * np.vecdot(moves[:, i], step))
        step -= parts[i][:, None] * changes[:, i]
    scale = products[:, 0] / np.vecdot(changes[:, 0], changes[:, 0])
    step *= np.where(products[:, 0] > 0, scale, 1)[:, None]
    for i in reversed(range(_MEMORY)):
        step += (parts[i] - inverse[:, i] * np.vecdot(changes[:, i], step))[:, None] * moves[:, i]
    return step
