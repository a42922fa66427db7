"""Log densities whose derivatives come from central differences."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np

from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.inference.newton import LogDensity


@dataclass(frozen=True, eq=False)
class Differenced(LogDensity):
    """`function(members, points)` takes the points' coordinates along their first axis."""

    function: Callable[[Ints, Floats], Floats]
    members: Ints
    step: float
    first_scale: int
    """Newton's steps are held back from this coordinate on."""

    def take(self, members: Ints | Mask) -> Self:
        return replace(self, members=self.members[members])

    def log(self, theta: Floats) -> Floats:
        return np.nan_to_num(self.function(self.members, theta.T), nan=-np.inf, neginf=-np.inf)

    def derivatives(self, theta: Floats) -> tuple[Floats, Floats]:
        batch, size = theta.shape
        moves, (i, j) = _stencil(size), np.triu_indices(size, 1)
        points = (theta.T[..., None] + self.step * moves[:, None]).reshape(size, -1)
        values = self.function(np.repeat(self.members, moves.shape[1]), points).reshape(batch, -1)
        up, down = np.hsplit(values[:, 1:] - values[:, :1], 2)
        bends = -(up + down) / self.step**2
        information = bends[:, :size, None] * np.eye(size)
        information[:, i, j] = information[:, j, i] = (
            bends[:, size:] - bends[:, i] - bends[:, j]
        ) / 2
        return (up - down)[:, :size] / (2 * self.step), information

    def scales(self, theta: Floats) -> Floats:
        return theta[..., self.first_scale :]


@cache
def _stencil(size: int) -> Floats:
    """No move; each axis and each sum of two; then their opposites."""
    eye, (i, j) = np.eye(size), np.triu_indices(size, 1)
    moves = np.hstack([eye, eye[:, i] + eye[:, j]])
    return np.hstack([np.zeros((size, 1)), moves, -moves])
