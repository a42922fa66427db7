"""The modes of many data sets at once, where each has one plain mode near the truth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.inference.gaussian import cholesky
from bayeslin.inference.newton import LogDensity, maximise
from bayeslin.models.pymc.density import Functions
from bayeslin.models.pymc.graph import Data
from bayeslin.models.pymc.modes import PROBE, STATIONARY, Peak

_DIFFERENCE = 1e-4
"""In standard deviations. Differences of gradients then give the Hessian to about eight digits."""
_ITERATIONS, _MEMORY = 150, 6
_NEAR = 1e-5
"""The squared Newton step, in sds, at which a climb hands over to Newton's method."""
_CONVERGED = 1e-13
_FAR, _FALL = 8, 12
"""That many sds from its mode, a Gaussian's log density has fallen by 32. One that has fallen by
less than the second figure has heavy tails, in which long steps or few draws could miss mass."""
_QUADRATIC = 2
"""Near a plain mode, the density falls as its curvature predicts to within this factor."""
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

    def evaluate(self, points: Floats) -> tuple[Floats, Floats]:
        """The values and gradients at (member, point, parameter)."""
        batch, count, size = points.shape
        owner = np.repeat(np.arange(batch), count)
        values, gradients = self.functions.evaluate(points.reshape(-1, size), self.data, owner)
        return values.reshape(batch, count), gradients.reshape(points.shape)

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

    def derivatives(self, theta: Floats, *, rough: bool = False) -> tuple[Floats, Floats]:
        gradients = self.around(theta, _DIFFERENCE * self.root.T)[1]
        up, down = np.split(gradients[:, 1:], 2, axis=1)
        information = np.linalg.inv(self.root.T) @ (down - up) / (2 * _DIFFERENCE)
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


def lone_modes(densities: Densities, hint: Floats, starts: Floats) -> list[Peak | None]:
    """Each member's mode, if the climbs from the `hint` and from all the `starts` end at it.

    Anything less plain gives None, and is left to the careful search.
    """
    batch, size = len(densities.data), len(hint)
    usual = np.broadcast_to(densities.root, (batch, size, size))
    ends = _ascend(densities, np.tile(hint, (batch, 1)), np.arange(batch), usual)[0]
    found = maximise(densities, ends, _CONVERGED)
    point, information = densities.functions.graph.near(found.point, hint), found.information
    stretch = np.linalg.eigvalsh(np.nan_to_num(densities.root.T @ information @ densities.root))
    plain = found.found & (stretch[:, 0] > 1 / _STRETCH) & (stretch[:, -1] < _STRETCH)
    plain &= np.vecdot(found.step, np.matvec(information, found.step)) < STATIONARY
    root = _root(np.where(plain[:, None, None], information, np.eye(size)))
    heights = densities.around(point, PROBE * root.mT)[0]
    fall = (heights[:, :1] - heights[:, 1:]) / (PROBE**2 / 2)
    plain &= ((fall > 1 / _QUADRATIC) & (fall < _QUADRATIC)).all(axis=1)
    plain &= densities.light_tailed(point, root)

    owner = np.repeat(np.flatnonzero(plain), len(starts))
    peaks = Peak(point[owner], heights[owner, 0], information[owner])
    every_start = np.tile(starts, (int(plain.sum()), 1))
    _, strayed = _ascend(densities, every_start, owner, root[owner], peaks)
    plain[owner[strayed]] = False
    return [
        Peak(point[i], float(heights[i, 0]), information[i]) if plain[i] else None
        for i in range(batch)
    ]


def _ascend(
    densities: Densities, starts: Floats, owner: Ints, root: Floats, peaks: Peak | None = None
) -> tuple[Floats, Mask]:
    """L-BFGS from every start at once, whitened by its `root`; one evaluation of each a round.

    SciPy's takes one start at a time, and its callbacks cannot share an evaluation.
    Returns where each climb ended, and which began with some density but did not reach its peak.
    """
    functions, size = densities.functions, starts.shape[1]

    def evaluate(climbs: Ints, points: Floats) -> tuple[Floats, Floats]:
        values, gradients = functions.evaluate(points, densities.data, owner[climbs])
        return values, np.vecmat(gradients, root[climbs])

    point, going = starts.copy(), np.arange(len(starts))
    value, gradient = evaluate(going, point)
    strayed = np.isfinite(value)
    moves, changes = np.zeros((2, len(starts), _MEMORY, size))
    reach = np.full(len(starts), 10.0 * np.sqrt(size))
    going = going[strayed]
    for _ in range(_ITERATIONS):
        if peaks:
            gap = functions.graph.near(point[going], peaks.point[going]) - peaks.point[going]
            # Within the bulk, where the importance sampler sees whatever else there is.
            home = np.vecdot(gap, np.matvec(peaks.information[going], gap)) < size + 1
            home &= value[going] <= np.asarray(peaks.height)[going] + _NEAR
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
