"""Maximising a batch of log densities."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.families.base import weighted_mean
from bayeslin.inference.gaussian import Gaussian, positive, solve
from bayeslin.models.regression.density import Density

_TOLERANCE = 1e-11
"""On the squared length of the step, in standard errors."""
_SAFE = 1e-3
"""A step this short needs no line search, whose comparisons would be mostly rounding error."""
_ITERATIONS = 150
_SCALE_STEP = 2.0
"""The most that a log scale moves at once: its likelihood is far from quadratic."""


@dataclass(frozen=True, eq=False)
class Mode:
    point: Floats
    information: Floats
    step: Floats
    """The last Newton step: long only along a direction in which the maximum is at infinity."""
    found: Mask

    def take(self, members: Ints | Mask) -> Self:
        parts = (self.point, self.information, self.step, self.found)
        return type(self)(*(part[members] for part in parts))  # type: ignore[arg-type]

    def gaussian(self) -> Gaussian:
        return Gaussian(self.point, np.linalg.inv(self.information))


def regress(density: Density, response: Floats, w: Floats) -> Floats:
    """Weighted least squares of a predictor-scale response on the density's columns."""
    columns = density.columns
    if density.offset is not None:
        response = response - density.offset
    gram = columns.gram(w)
    diagonal = np.arange(columns.p)
    gram[:, diagonal, diagonal] *= 1 + 1e-13
    right = (response * w) @ columns.t.T
    if len(gram) == 1:
        return np.linalg.solve(positive(gram[0]), right.T).T
    return solve(positive(gram), right)


def first_guess(density: Density, size: int, hint: Floats | None = None) -> Floats:
    """A least-squares fit to the linked responses, or to a predictor `hint`, with rough scales.

    A hint could decide between several modes, so a likelihood that can have them takes none.
    """
    family, y, w = density.family, density.y, density.w
    if hint is not None and family.unimodal:
        weights, target = np.ones_like(hint[None]), hint[None]
    else:
        weights, target = w, family.first_predictor(y, w)
        if not family.flat_information:
            unit = np.zeros(len(family.free))
            information = family.expected_information(target, unit)
            weights = w * information
            target = target + family.derivatives(y, target, unit).score[0] / information
    coefficients = regress(density, target, weights)
    theta = with_scales(density, np.broadcast_to(coefficients, (size, density.columns.p)).copy())
    if (bad := ~np.isfinite(density.log(theta))).any():  # outside the link's range
        theta[bad] = level_guess(density.take(bad))
    return theta


def level_guess(density: Density) -> Floats:
    """The fit that gives every row the average response."""
    y, w = density.y, density.w
    level = density.family.first_predictor(weighted_mean(y, w)[:, None], w.sum(-1, keepdims=True))
    return with_scales(density, regress(density, level * np.ones_like(w), w))


def with_scales(density: Density, coefficients: Floats, w: Floats | None = None) -> Floats:
    """The coefficients, followed by scales that suit their residuals."""
    if not density.family.free:
        return coefficients
    eta = density.predictor(coefficients)
    s = density.family.first_parameters(density.y, density.w if w is None else w, eta)
    return np.hstack([coefficients, s])


def maximise(density: Density, start: Floats, tolerance: float = _TOLERANCE) -> Mode:
    """Newton's method with step halving. Each member stops when it has converged."""
    batch, size = start.shape
    mode = Mode(
        start.copy(),
        np.tile(np.eye(size), (batch, 1, 1)),
        np.zeros(start.shape),
        np.zeros(batch, bool),
    )
    theta, active, value = start, np.arange(batch), density.log(start)
    going = np.isfinite(value)
    rough = density.family.can_separate  # such families have weights that carry no units
    for iteration in range(_ITERATIONS):
        if not going.all():
            if not going.any():
                break
            theta, value, active = theta[going], value[going], active[going]
            density = density.take(going)
        score, information = density.derivatives(theta, rough=rough)
        if (broken := ~np.isfinite(information.sum(axis=(1, 2)) + score.sum(axis=1))).any():
            score[broken], information[broken] = 0, np.eye(size)
        information = positive(information)
        step = solve(information, score)
        gain = np.vecdot(step, score)
        mode.information[active], mode.step[active] = information, step
        mode.found[active] = (gain < max(_SAFE, tolerance)) & ~broken
        going = (gain >= tolerance) | rough  # a rough Hessian steers well enough, but is no result
        rough &= iteration < 2 and gain.min() > 1e-8 and gain.max() > 0.01
        if size > density.columns.p:
            reach = np.abs(density.scales(step)).max(axis=1, keepdims=True)
            step = step / np.maximum(reach / _SCALE_STEP, 1)
        if gain.max() < _SAFE:
            theta, value = theta + step, value - np.inf
        else:
            theta, value, moved = _line_search(density, theta, value, step, gain < _SAFE)
            going &= moved | (iteration < 3)
        mode.point[active] = theta
    return mode


def _line_search(
    density: Density, theta: Floats, value: Floats, step: Floats, safe: Mask
) -> tuple[Floats, Floats, Mask]:
    if not np.isfinite(value).all():
        value = density.log(theta)
    trial = theta + step
    reached = density.log(trial)
    worse = np.flatnonzero((reached < value) & ~(safe & np.isfinite(reached)))
    for halving in range(1, 40):
        if not len(worse):
            break
        trial[worse] = theta[worse] + step[worse] / 2**halving
        reached[worse] = density.take(worse).log(trial[worse])
        worse = worse[reached[worse] <= value[worse]]
    trial[worse], reached[worse] = theta[worse], value[worse]
    moved = np.ones(len(theta), bool)
    moved[worse] = False
    return trial, reached, moved
