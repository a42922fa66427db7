"""Quantiles of a marginal density that is close to Gaussian, from its Taylor series."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Floats
from bayeslin.inference.marginals import SCORES

PROBE = 2.0
"""How many standard errors out the score is probed: about where a 95% interval ends."""


@dataclass(frozen=True, eq=False)
class Bend:
    """A log density's derivatives along each target's direction, in standard errors."""

    pull: Floats
    """(batch, q, P): the third derivative, twice along the direction and once along each axis."""
    fourth: Floats
    """(batch, q)."""

    def profiled(self, direction: Floats, covariance: Floats) -> tuple[Floats, Floats]:
        """The third and fourth derivatives when the other parameters follow their maximum."""
        third = np.vecdot(self.pull, direction)
        return third, self.fourth + 3 * (np.vecdot(self.pull @ covariance, self.pull) - third**2)


def probed(
    score: Callable[[Floats], Floats], point: Floats, direction: Floats, information: Floats
) -> Bend:
    """From differences of any `score`, which maps (batch, P) to (batch, P)."""
    centre, pull = score(point), np.empty_like(direction)
    fourth = -np.vecdot(direction @ information, direction)
    for j, unit in enumerate(direction.swapaxes(0, 1)):
        up, down = score(point + PROBE * unit), score(point - PROBE * unit)
        pull[:, j] = (up + down - 2 * centre) / PROBE**2
        fourth[:, j] = 6 * (np.vecdot(up - down, unit) / (2 * PROBE) - fourth[:, j]) / PROBE**2
    return Bend(pull, fourth)


def expanded_table(third: Floats, fourth: Floats, shift: Floats) -> Floats:
    """Cornish and Fisher's quantiles of exp(-x^2/2 + third x^3/6 + fourth x^4/24).

    They are those at Phi(SCORES + shift), along a new last axis.
    """
    square = third / 6
    linear, cube = 1 + fourth / 8 + 19 * third**2 / 72, fourth / 24 + 5 * third**2 / 72
    about_shift = [
        third / 3 + shift * (linear + shift * (square + shift * cube)),
        linear + shift * (2 * square + 3 * shift * cube),
        square + 3 * shift * cube,
        cube,
    ]
    return np.stack(about_shift, axis=-1) @ SCORES ** np.arange(4)[:, None]
