"""From the interval of a target's tangent to that of the target itself.

An end r standard errors along the tangent becomes the target's extreme over the ellipsoid of that
radius. For a ratio of Gaussian estimates this is Fieller's interval, and for a monotone function of
one coefficient it is the function of that coefficient's end.

Skew and extra noise differ by direction. So where the target points another way at an end than at
the centre, that end takes its radius from the tangent there.
"""

from collections.abc import Callable
from typing import cast

import numpy as np
from scipy.special import ndtri

from bayeslin.arrays import Floats, Ints
from bayeslin.inference.gaussian import Gaussian, cholesky
from bayeslin.inference.marginals import Marginals
from bayeslin.intervals.extremes import CurvedTarget, Spot, generic_direction, length
from bayeslin.targets import Targets

type PointsOf = Callable[[Targets], Floats]
"""The lower end, median and upper end of some tangents, as (batch, tangents, 3)."""

_LEVEL, _NUDGE = 1e-6, 0.01
"""A target is level if its slope is under this share of its change over one standard error. Its
tangent is then taken this many standard errors away."""
_TURNED, _ASTRAY = 0.25, 0.015
"""An end takes its own tangent once the slope there has turned by `_TURNED` radians. Skew makes a
turn matter more, so the limit is at most `_ASTRAY` over the ends' distance from a Gaussian's."""
_BENT, _SETTLED = 0.1, 0.025
"""In standard errors: the bias from which curvature is measured at the ends too, and the change in
a radius at which that stops."""
_ROUNDS = 4
"""The most times that an end is found again."""


def off_level(targets: Targets, around: Gaussian) -> Floats | None:
    """For each member and target, a point close to the centre at which it has a tangent.

    None if the centre itself will do for all.
    """
    centre, root = around.mean, around.root
    step = root @ generic_direction(centre.shape[1])
    value, gradient = targets.with_gradient(centre)
    level = length(gradient @ root) < _LEVEL * np.abs(targets.value(centre + step) - value)
    return centre[:, None] + _NUDGE * level[..., None] * step[:, None] if level.any() else None


def curved_points(
    curve: CurvedTarget, tangent: Floats, level: float, points_of: PointsOf
) -> Floats:
    """The lower end, median and upper end, given those of the tangent at the centre, (batch, 3).

    They are infinite where the ellipsoid holds a pole, such as a zero of a denominator.
    """
    middle = curve.at(np.zeros_like(curve.centre))
    se, bias = length(middle.slope)[:, None], curve.bias(middle)
    radius, unit = (tangent - middle.value[:, None]) / se, middle.slope / se
    # The median stays on the tangent's line: past a saddle it would run off to one side.
    line = CurvedTarget(curve.target, curve.centre, np.matvec(curve.root, unit)[..., None])
    start = Spot(np.zeros_like(se), middle.value, se)
    median = line.extremes(start, radius[:, 1] - np.tanh(bias))[0].value

    astray = np.abs(radius - ndtri((1 + level) / 2) * np.array([-1, 0, 1])).max(axis=1)
    angle = np.minimum(_TURNED, _ASTRAY / astray)
    lower, upper = _ends(curve, middle, radius[:, ::2].ravel(), bias, angle, points_of).T
    return np.column_stack(
        [lower, np.where(np.isnan(lower), median, median.clip(lower, upper)), upper]
    )


def spanned_ends(target: Targets, ends: Floats, matched: Marginals, level: float) -> Floats:
    """Of one target, from the ellipsoid that its parameters' own `ends`, (batch, k, 2), span.

    With one parameter that is exact. With more, they are NaN unless the target turns back inside
    the ellipsoid, or bends sharply there.
    """
    z, root = ndtri((1 + level) / 2), cholesky(matched.covariance)
    root = root * np.diff(ends) / (2 * z * length(root)[..., None])
    # Midpoints do not add up as means do, which matters between correlated parameters.
    around = Gaussian(matched.mean if ends.shape[1] > 1 else ends.mean(axis=-1), root @ root.mT)
    centre = around.mean if (moved := off_level(target, around)) is None else moved[:, 0]
    curve, embedding = CurvedTarget(target, centre, root), cast(Floats, target.embedding)

    def points_of(tangents: Targets) -> Floats:
        value, gradient = tangents.through(embedding).with_gradient(centre)
        return value[..., None] + length(gradient @ root)[..., None] * [-z, 0, z]

    middle = curve.at(np.zeros_like(centre))
    turning = [curve.extremes(middle, np.full(len(centre), each))[1] for each in (-z, z)]
    sharp = np.any([*turning, np.abs(curve.bias(middle)) > _BENT], axis=0)
    found = curved_points(curve, points_of(Targets.of(target.members))[:, 0], level, points_of)
    return np.where(sharp[:, None] | (ends.shape[1] == 1), found[:, ::2], np.nan)


def _ends(
    curve: CurvedTarget,
    middle: Spot,
    radius: Floats,
    bias: Floats,
    angle: Floats,
    points_of: PointsOf,
) -> Floats:
    """Member i's ends are lanes 2i and 2i + 1. One that has turned by `angle` is aimed again."""
    lanes = np.arange(len(radius))
    owner, side = lanes // 2, lanes % 2 * 2 - 1
    start, reach = middle.take(owner), radius - np.tanh(bias[owner])
    found, turning = curve.take(owner).extremes(start, reach)
    ends, moving = found.value, np.abs(bias[owner]) > _BENT
    share, last = np.ones(len(lanes)), np.zeros(len(lanes))
    for _ in range(_ROUNDS):
        aim = start.slope[lanes]
        heading = found.slope * (length(aim) / length(found.slope))[:, None]
        turned = np.vecdot(heading, aim) < np.cos(angle[owner[lanes]]) * np.vecdot(aim, aim)
        again = (turned | moving[lanes]) & ~turning & np.isfinite(found.value)
        if not again.any():
            break
        lanes, found, turned = lanes[again], found.take(again), turned[again]
        if len(aimed := lanes[turned]):
            own = _radii(curve, aimed, found.take(turned), points_of)
            radius[aimed] = np.where(np.isnan(own), radius[aimed], own)
            start.slope[aimed] = heading[again][turned]
        some = curve.take(owner[lanes])
        outward = -side[lanes] * np.array([bias[owner[lanes]], np.nan_to_num(some.bias(found))])
        wanted = radius[lanes] + side[lanes] * _for_curvature(outward, curve.target)
        # Between a long tail and a short one the radius would swing, so each reversal halves it.
        change = wanted - reach[lanes]
        share[lanes] /= 1 + (change * last[lanes] < 0)
        reach[lanes] += share[lanes] * change
        last[lanes], moving[lanes] = change, np.abs(change) > _SETTLED
        found, turning = some.extremes(start.take(lanes), reach[lanes])
        ends[lanes] = found.value
    return ends.reshape(-1, 2)


def _radii(curve: CurvedTarget, lanes: Ints, spot: Spot, points_of: PointsOf) -> Floats:
    """How many standard errors out each lane's end lies, for the tangent at its spot."""
    member, end = np.divmod(lanes, 2)
    points = np.full((len(curve.centre), 2, curve.centre.shape[1]), np.nan)
    points[member, end] = curve.take(member).point(spot.place)
    tangents = curve.target.take([0, 0]).touching(points, curve.centre)
    return points_of(tangents)[member, end, 2 * end] / length(spot.slope)


def _for_curvature(outward: Floats, target: Targets) -> Floats:
    """What to add to a radius, given what the curvature asks at the centre and at the end.

    Their geometric mean is close to the exact figure for a length in k dimensions, which never
    needs more than sqrt(k - 1). A radius is shortened only as far as both agree, and by under one.
    """
    most = np.sqrt(max(int(np.count_nonzero(target.members[0].weights)) - 1, 1))
    longer = np.minimum(np.sqrt(np.maximum(outward, 0).prod(axis=0)), most)
    return longer + np.tanh(np.minimum(outward, 0).max(axis=0))
