"""Ordered smoothers of `<a, beta>` in `z = R beta + noise`, for R of full row rank.

Ridge and Landweber estimates are linear in z, so each is given by its vector u, with estimate
`<u, z>` and variance `sigma^2 |u|^2`. Neither takes an eigendecomposition.
"""

from bisect import bisect_left
from functools import cached_property

import numpy as np
from scipy.linalg import hessenberg, solve_banded

from bayeslin.arrays import Floats
from bayeslin.cutoff.clock import UNIT_TERMS

OCTAVES = 40
"""The paths run from the trace of R'R down to 2^-40 of it, about where R'R is lost in rounding."""
STEPS_PER_OCTAVE = 8
"""Neighbouring penalties then differ by 9%, which is near the default grid's step of 10%."""


class Smoothers:
    """The paths for one factor R and one functional a."""

    def __init__(self, factor: Floats, functional: Floats) -> None:
        self.trace = float(np.sum(factor**2))
        # The smaller Gram matrix, scaled: its eigenvalues are positive and sum to one.
        self.gram = factor @ factor.T / self.trace
        self.start = factor @ functional / self.trace
        self.shifts = 2.0 ** -(np.arange(OCTAVES * STEPS_PER_OCTAVE + 1) / STEPS_PER_OCTAVE)

    def ridge(self) -> tuple[Floats, Floats]:
        """Falling penalties alpha, and the vectors `(RR' + alpha)^-1 R a`."""
        rotation = self._tridiagonal[1]
        start = rotation.T @ self.start
        vectors = np.array([self._solve(shift, start) for shift in self.shifts]) @ rotation.T
        return self.shifts * self.trace, vectors

    def landweber(self) -> tuple[Floats, Floats]:
        """Counts of the iteration `b += R'(z - R b) / trace(R'R)` from zero, and their vectors.

        With `M = I - RR' / trace`, the vectors obey `u(k + s) = u(s) + M^s u(k)`. Squaring M
        doubles the stride s, so a million iterations cost twenty matrix products.
        """
        # `moved` is I - M^s. M^s itself would round away the small eigenvalues.
        stride, leap, moved = 1, self.start, self.gram
        counts, vectors = [1], [self.start]
        while counts[-1] < 2**OCTAVES:
            if counts[-1] == 2 * STEPS_PER_OCTAVE * stride:
                stride, leap, moved = 2 * stride, 2 * leap - moved @ leap, 2 * moved - moved @ moved
            counts.append(counts[-1] + stride)
            vectors.append(leap + vectors[-1] - moved @ vectors[-1])
        return np.array(counts, dtype=float), np.array(vectors)

    def unit_variance(self) -> float:
        """The clock's unit: the variance of the ridge fit with ten degrees of freedom, over ten.

        For a spectral cutoff the same definition gives the mean of the first ten squared weights.
        """
        identity = np.eye(len(self.gram))
        # A ridge fit never reaches the full rank, so a small design aims just below it.
        wanted = min(UNIT_TERMS, len(identity) - 0.5)

        def freedom(shift: float) -> float:
            return len(identity) - shift * self._solve(shift, identity).trace()

        shift = self.shifts[bisect_left(self.shifts[:-1], wanted, key=freedom)]
        vector = self._solve(shift, self._tridiagonal[1].T @ self.start)
        return float(vector @ vector / freedom(shift))

    @cached_property
    def _tridiagonal(self) -> tuple[Floats, Floats]:
        """The bands of T and the rotation Q in `gram = Q T Q'`: then each penalty is cheap."""
        matrix, rotation = hessenberg(self.gram, calc_q=True)
        beside = matrix.diagonal(-1)
        return np.array([np.r_[0, beside], matrix.diagonal(), np.r_[beside, 0]]), rotation

    def _solve(self, shift: float, right: Floats) -> Floats:
        return solve_banded((1, 1), self._tridiagonal[0] + [[0], [shift], [0]], right)
