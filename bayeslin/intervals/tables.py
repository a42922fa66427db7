"""Each target's quantiles under the profile of a surface: by a series, or by constrained fits."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.inference.gaussian import Gaussian
from bayeslin.intervals.expansion import expanded_table, probed
from bayeslin.intervals.linearised import CACHE
from bayeslin.intervals.profiles import Surface, climb, profile_table

NEAR_GAUSSIAN = 0.03
"""The series is used if its `error` is at most this many standard errors."""
PEAK = 1e-4
"""The gain, in log density, of a last step towards the peak: 0.014 standard errors."""


class Series(NamedTuple):
    """By member and target, with the target in units of `se`."""

    se: Floats
    third: Floats
    fourth: Floats
    shift: Floats
    """Of the normal score: what the surface leaves out of the marginal, to first order."""
    error: Floats
    """The size of the third-order terms, which are left out, at the ends of a 95% interval."""


def directions(peak: Gaussian, gradient: Floats) -> Floats:
    """The shortest moves that raise each target by one standard error."""
    response = gradient @ peak.covariance
    return response / np.sqrt(np.vecdot(response, gradient))[..., None]


def probed_series(
    score: Callable[[Floats], Floats], peak: Gaussian, direction: Floats, shift: Floats
) -> Series:
    """From a surface's `score` alone. Any curvature that `peak` leaves out, such as a penalty's,
    counts towards the fourth derivative, where it has much the same effect on an interval's ends.
    """
    bend = probed(score, peak.mean, direction, np.linalg.inv(peak.covariance))
    third, fourth = bend.profiled(direction, peak.covariance)
    error = np.maximum(np.abs(third), np.sqrt(np.abs(fourth))) ** 3 / 2
    return Series(np.ones_like(third), third, fourth, shift, error)


def marginal_table(
    surface: Surface,
    peak: Gaussian,
    found: Mask,
    gradient: Floats,
    series: Callable[[Floats], Series],
    *,
    entries: int,
    limit: float = NEAR_GAUSSIAN,
) -> Floats:
    """Quantiles of `gradient @ (theta - peak)`, for `gradient` (batch or 1, q, P).

    `series` takes the directions that move each target by one standard error. `entries` is the
    size of one member's largest temporary in `surface.evaluate`. NaN where no peak was `found`.
    """
    response = gradient @ peak.covariance
    scale = np.sqrt(np.vecdot(response, gradient))[..., None]
    direction, held = response / scale, gradient / scale
    se, third, fourth, shift, error = series(direction)
    table = expanded_table(third, fourth, shift) * se[..., None]
    members, targets = np.nonzero(~(error <= limit) & found[:, None] & (scale[..., 0] > 0))
    count = max(CACHE // entries, 1)
    for i in range(0, len(members), count):
        pairs = members[i : i + count], targets[i : i + count]
        lanes = direction[pairs], held[pairs], shift[pairs]
        table[pairs] = _followed(surface, peak.mean, pairs[0], *lanes)
    table[~found] = np.nan
    return table * scale


def _followed(
    surface: Surface, start: Floats, members: Ints, direction: Floats, held: Floats, shift: Floats
) -> Floats:
    """`start` may be a short step from the peak."""
    distinct, which = np.unique(members, return_inverse=True)
    summit = climb(surface.take(distinct), start[distinct], PEAK)
    point, top = summit.point[which], summit.value[which]
    table = profile_table(surface.take(members), point, top, direction, held, shift)
    return table + np.vecdot(held, point - start[members])[:, None]
