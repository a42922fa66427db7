"""Newton's method on a batch of log densities."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayeslin.algebra.factors import inverse, solve
from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.inference.gaussian import Gaussian, cholesky, log_determinant, positive

_TOLERANCE = 1e-11
"""On the squared length of the step, in standard errors."""
_SAFE = 1e-3
"""A step this short needs no line search, whose comparisons would be mostly rounding error."""
_ITERATIONS = 150
_SCALE_STEP = 2.0
"""The most that a log scale moves at once: its likelihood is far from quadratic."""
_APPROACH, _CLOSE = 5, 2e-5
"""The most steps in single precision, and the gain after which one more step ends the search."""
_HALVINGS = 40
_JITTER = 1e-14
"""A matrix can pass as positive definite yet have a zero pivot, unless its diagonal grows."""

NOTABLE_SHARE = 0.01
"""Other modes get a warning once they hold this much of the mass."""
NEGLIGIBLE = np.log(1e-4)
"""A mode or mixture component with less than this share of the leading one's mass is left out."""


class LogDensity(ABC):
    """A batch of unnormalised log densities, each taken at one row of `theta`."""

    @abstractmethod
    def take(self, members: Ints | Mask) -> Self: ...

    @abstractmethod
    def log(self, theta: Floats) -> Floats:
        """-inf where the density is zero or overflows."""

    @abstractmethod
    def derivatives(self, theta: Floats) -> tuple[Floats, Floats]:
        """The gradient and minus the Hessian."""

    def score(self, theta: Floats) -> Floats:
        return self.derivatives(theta)[0]

    def information(self, theta: Floats) -> Floats:
        return self.derivatives(theta)[1]

    def scales(self, theta: Floats) -> Floats:
        """The coordinates that are logs of scales or shapes, whose steps must be held back."""
        return theta[..., :0]

    @property
    def rounded(self) -> Self | None:
        """The same in single precision, if it is concave and that cannot overflow."""
        return None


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
        return Gaussian(self.point, inverse(self.information))


def log_mass(height: Floats, information: Floats) -> Floats:
    """Laplace's approximation to the log integral of a bump with this log height and curvature."""
    volume = information.shape[-1] * np.log(2 * np.pi) / 2
    return height - log_determinant(cholesky(information)) + volume


def invertible(matrices: Floats) -> Floats:
    """Safely positive definite, so that one member's overflow or lost rank cannot stop a batch."""
    finite = np.isfinite(matrices.sum(axis=(1, 2), keepdims=True))
    diagonal = np.arange(matrices.shape[1])
    out = matrices if finite.all() else np.where(finite, matrices, np.eye(len(diagonal)))
    out = positive(out).copy()
    out[:, diagonal, diagonal] *= 1 + _JITTER
    return out


def maximise(density: LogDensity, start: Floats, tolerance: float = _TOLERANCE) -> Mode:
    """Newton's method with step halving. Each member stops when it has converged."""
    batch, size = start.shape
    mode = Mode(
        start.copy(),
        np.tile(np.eye(size), (batch, 1, 1)),
        np.zeros(start.shape),
        np.zeros(batch, bool),
    )
    theta, active = start, np.arange(batch)
    if (rounded := density.rounded) is None:
        value = density.log(start)
        going = np.isfinite(value)
    else:
        (theta, going), value = _approached(rounded, start, tolerance), np.full(batch, -np.inf)
        if not going.all():
            going[~going] = np.isfinite(density.take(~going).log(theta[~going]))
    for _ in range(_ITERATIONS):
        if not going.all():
            if not going.any():
                break
            theta, value, active = theta[going], value[going], active[going]
            density = density.take(going)
        score, information = density.derivatives(theta)
        if (broken := ~np.isfinite(information.sum(axis=(1, 2)) + score.sum(axis=1))).any():
            score[broken], information[broken] = 0, np.eye(size)
        information = invertible(information)
        step = solve(information, score)
        gain = np.vecdot(step, score)
        mode.information[active], mode.step[active] = information, step
        mode.found[active] = (gain < max(_SAFE, tolerance)) & ~broken
        going = gain >= tolerance
        if (scales := density.scales(step)).size:
            reach = np.abs(scales).max(axis=1, keepdims=True)
            step = step / np.maximum(reach / _SCALE_STEP, 1)
        if gain.max() < _SAFE:
            theta, value = theta + step, value - np.inf
        else:
            theta, value, moved = _line_search(density, theta, value, step, gain < _SAFE)
            going &= moved
        mode.point[active] = theta
    return mode


def _approached(density: LogDensity, start: Floats, tolerance: float) -> tuple[Floats, Mask]:
    """Whole steps, each kept only if the next is shorter. With which members have finite values."""
    theta, before, active = start.copy(), start.copy(), np.arange(len(start))
    least = np.full(len(start), np.inf)
    for turn in range(_APPROACH):
        score, information = density.derivatives(theta[active])
        step = solve(invertible(information), score)
        gain = np.vecdot(step, score)
        better = (gain < least[active]) & np.isfinite(information.sum(axis=(1, 2)))
        theta[active[~better]] = before[active[~better]]
        going = better & (gain >= max(_CLOSE, tolerance**0.5 / 10))
        # A long step is taken only if another turn will test it.
        stepping = better & (~going | (turn + 1 < _APPROACH))
        before[active], least[active[better]] = theta[active], gain[better]
        theta[active[stepping]] += step[stepping]
        if not going.any():
            break
        if not going.all():
            active, density = active[going], density.take(going)
    return theta, np.isfinite(least)


def _line_search(
    density: LogDensity, theta: Floats, value: Floats, step: Floats, safe: Mask
) -> tuple[Floats, Floats, Mask]:
    if not np.isfinite(value).all():
        value = density.log(theta)
    trial = theta + step
    reached = density.log(trial)
    worse = np.flatnonzero((reached < value) & ~(safe & np.isfinite(reached)))
    for halving in range(1, _HALVINGS):
        if not len(worse):
            break
        trial[worse] = theta[worse] + step[worse] / 2**halving
        reached[worse] = density.take(worse).log(trial[worse])
        worse = worse[reached[worse] <= value[worse]]
    trial[worse], reached[worse] = theta[worse], value[worse]
    moved = np.ones(len(theta), bool)
    moved[worse] = False
    return trial, reached, moved
