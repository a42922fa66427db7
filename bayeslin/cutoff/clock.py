"""The clock: how much noise each estimate on a path has gathered, and the grid that it sets."""

from bisect import bisect_left, bisect_right
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from bayeslin.arrays import Floats, Ints
from bayeslin.cutoff.inputs import finite_numbers
from bayeslin.errors import InputError

MAX_GRID = 2048
"""A rule holds a threshold for each pair of grid points: 32 MB at this size."""
UNIT_TERMS = 10
"""The clock's unit is a mean over this many first terms, so that no single weight sets it."""
MAX_TICK = 1e300
"""The largest variance, in the clock's units. A float ends at 1.8e308."""
_GRID_ROUNDING = 1e-11
"""Keeps the grid that of exact arithmetic: in floating point, 1.1 * 170 is above 187."""


class Clock(NamedTuple):
    """The variances t(w) of `L(w) = sum of l_k y_k up to w`, in units of `(sigma * unit)^2`.

    Attributes:
        ticks: t(w), for w from 1.
        weights: The l_k over `unit`; None stands for ones.
    """

    ticks: Floats | range
    weights: Floats | None = None
    unit: float = 1.0

    @classmethod
    def of(cls, length: int, weights: ArrayLike | None = None) -> Self:
        """The clock whose unit is the root mean square of the first ten non-zero weights."""
        if weights is None:
            return cls(range(1, length + 1))
        given = finite_numbers("weights", weights, dimensions=(1,))
        if len(given) != length:
            raise InputError(f"weights has {len(given)} entries, but there are {length} terms.")
        first = given[given != 0][:UNIT_TERMS]
        if not len(first):
            raise InputError("weights are all zero, so there is nothing to estimate.")
        unit = float(root_mean_square(first))
        with np.errstate(over="ignore"):
            scaled = given / unit
            ticks = np.cumsum(scaled**2)
        if ticks[-1] > MAX_TICK:
            raise InputError("weights grow by a factor above 1e150. Drop the last terms.")
        return cls(ticks, scaled, unit)

    def at(self, cutoffs: Ints) -> Floats:
        """t(w) for each w in `cutoffs`."""
        if isinstance(self.ticks, range):
            return np.asarray(cutoffs, dtype=float)
        return self.ticks[cutoffs - 1]

    def grid(self, h: float) -> Ints:
        """The first w with t(w) > 0, then each first w at which t has grown by 1 + h, then K."""
        # A buffer yields plain floats, which bisect compares much faster than NumPy's.
        ticks = self.ticks if isinstance(self.ticks, range) else self.ticks.data
        growth = (1 + h) * (1 - _GRID_ROUNDING)
        last = bisect_left(ticks, ticks[-1])
        places = [bisect_right(ticks, 0)]
        while (place := places[-1]) < last and len(places) <= MAX_GRID:
            later = bisect_right(ticks, ticks[place], place)
            places.append(bisect_left(ticks, growth * ticks[place], later, last))
        if len(places) > MAX_GRID:
            raise InputError(f"h={h:g} gives a grid above the limit of {MAX_GRID} points. Raise h.")
        if last < len(ticks) - 1:
            places.append(len(ticks) - 1)
        return np.array(places, dtype=np.intp) + 1


def root_mean_square(values: Floats) -> Floats:
    """Along the last axis, at scales where the squares themselves would overflow or vanish."""
    largest = np.abs(values).max(axis=-1)
    scaled = values / np.where(largest > 0, largest, 1.0)[..., None]
    return largest * np.sqrt(np.einsum("...k,...k", scaled, scaled) / values.shape[-1])
