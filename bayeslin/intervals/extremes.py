"""A target over a batch of ellipsoids: its curvature, and its highest or lowest values."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.targets import Targets

_TOLERANCE = 1e-4
"""A search stops when it could gain less than this share of the target's scale."""
_ITERATIONS = 100
_STUCK, _STEEP = 1e-7, 100.0
"""A search also ends once its steps are this share of the radius. If the slope is then this many
times the target's scale, it was closing in on a pole; otherwise on a corner, as a length has."""
_ASKEW = 0.02
"""The first steps inward turn by about this angle, or symmetric data would lead to a saddle."""


class Spot(NamedTuple):
    """A place in each ellipsoid, with the target's value and slope there.

    Places and slopes are in coordinates where the ellipsoid is a ball about zero.
    """

    place: Floats
    value: Floats
    slope: Floats

    def take(self, members: Ints | Mask) -> "Spot":
        return Spot(*(part[members] for part in self))


def length(vectors: Floats) -> Floats:
    return np.sqrt(np.vecdot(vectors, vectors))


def generic_direction(size: int) -> Floats:
    """A unit vector that no symmetry of a design singles out."""
    direction = np.sqrt(np.arange(2.0, size + 2)) * (-1.0) ** np.arange(size)
    return direction / length(direction)


@dataclass(frozen=True, eq=False)
class CurvedTarget:
    """One target, on the points `centre + root @ place`."""

    target: Targets
    centre: Floats
    root: Floats

    def take(self, members: Ints | Mask) -> Self:
        return type(self)(self.target, self.centre[members], self.root[members])

    def point(self, place: Floats) -> Floats:
        return self.centre + np.matvec(self.root, place)

    def at(self, place: Floats) -> Spot:
        value, gradient = self.target.with_gradient(self.point(place))
        return Spot(place, value[:, 0], np.vecmat(gradient[:, 0], self.root))

    def bias(self, spot: Spot) -> Floats:
        """Of the estimate's median, in standard errors. Only curvature across the slope counts."""
        se = length(spot.slope)
        unit = spot.slope / se[:, None]
        across = self.root.mT - unit[..., None] * np.matvec(self.root, unit)[:, None]
        return self.target.bend(self.point(spot.place), across)[:, 0] / (2 * se)

    def extremes(self, middle: Spot, radius: Floats) -> tuple[Spot, Mask]:
        """The highest value within each positive radius, and the lowest within each negative one.

        It is infinite at a pole. The mask shows where the target turns back short of the boundary.

        The first step follows `middle`'s slope to the boundary. So do later ones, under the new
        slope, until one fails. From then on they go as far as the slope's last change suggests
        (Barzilai and Borwein).
        """
        sign, reach, se = np.where(radius < 0, -1.0, 1.0), np.abs(radius), length(middle.slope)
        place, best, slope = (part.copy() for part in middle)
        stride, gap, scale = np.full(len(se), np.inf), np.zeros(len(se)), se.copy()
        live, askew = np.flatnonzero(reach > 0), _ASKEW * generic_direction(place.shape[1])
        for iteration in range(_ITERATIONS):
            if not len(live):
                break
            uphill, here, bold = sign[live, None] * slope[live], place[live], np.isinf(stride[live])
            unit = uphill / length(uphill)[:, None]
            near = here + stride[live, None] * (unit + askew / 2**iteration)
            ahead = np.where(bold[:, None], unit * reach[live, None], near)
            ahead *= np.minimum(reach[live] / length(ahead), 1)[:, None]
            new, step = self.take(live).at(ahead), ahead - here
            better = sign[live] * (new.value - best[live]) > 0
            bend = np.vecdot(uphill - sign[live, None] * new.slope, step) / np.vecdot(step, step)
            onward = np.fmin(length(new.slope) / np.maximum(bend, 0), 4 * stride[live])
            stride[live] = np.where(better, np.where(bold, np.inf, onward), length(step) / 2)
            moved = live[better]
            place[moved], best[moved], slope[moved] = new.take(better)
            scale = np.maximum(se, np.abs(best - middle.value))
            gap = reach * length(slope) - sign * np.vecdot(slope, place)  # what a plane would gain
            live = live[((gap > _TOLERANCE * scale) & (stride > _STUCK * reach))[live]]
        # A turning point is rounded outward, but not past zero, so that a truth there is covered.
        turning = length(place) < reach * (1 - _TOLERANCE)
        beyond = best + sign * np.maximum(gap, _TOLERANCE * scale)
        best = np.where(turning, np.where(best * beyond > 0, beyond, 0), best)
        pole = (stride <= _STUCK * reach) & (length(slope) > _STEEP * scale)
        best = np.select([pole, np.isnan(radius)], [sign * np.inf, np.nan], best)
        return Spot(place, best, slope), turning
