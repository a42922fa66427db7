"""A target's marginal posterior, as the mixture of its laws at the nodes.

Arrays run over targets, members and nodes.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from bayeslin.arrays import Floats
from bayeslin.inference.marginals import SCORES
from bayeslin.intervals.student import normal_score

_MOST_SKEWED = 2.5
"""A node's skewness is held within this, since a few draws can make it anything."""
_NOTABLE = 1e-6
"""A lighter node cannot move a table, whose ends have 3e-5 beyond them, so it sets no range."""
_EMPTY = 1e-200
"""A merged law with less mass has no moments of its own, and takes the typical variance."""
_FIRST_POINTS = np.linspace(-1, 1, 17)
_REACH = 4.3
"""In normal scores: a little beyond the table's ends."""


class Laws(NamedTuple):
    """Each is Student's on `df` degrees, or normal if that is None, bent to a third moment."""

    weights: Floats
    mean: Floats
    variance: Floats
    """For Student's, the squared scale."""
    third: Floats
    df: Floats | None
    """(member, 1)."""

    def moments(self) -> tuple[Floats, Floats, Floats]:
        """The mixture's mean, variance and third central moment, were its laws normal-tailed."""
        weights = self.weights / self.weights.sum(axis=-1, keepdims=True)
        mean = np.vecdot(weights, self.mean)
        gap = self.mean - mean[..., None]
        third = self.third + gap * (3 * self.variance + gap * gap)
        return mean, np.vecdot(weights, self.variance + gap * gap), np.vecdot(weights, third)

    def merged(self, count: int) -> Self:
        """With laws that are alike joined, keeping three moments, into at most `count`."""
        if self.mean.shape[-1] <= count:
            return self
        weights = np.broadcast_to(self.weights, self.mean.shape)
        centre = np.vecdot(weights, self.mean)[..., None]
        log_sd = np.log(np.maximum(self.variance, 1e-300)) / 2
        typical = np.vecdot(weights, log_sd)[..., None]
        gap = self.mean - centre
        x, y = log_sd - typical, gap * np.exp(-typical)
        turn = np.arctan2(2 * np.vecdot(weights, x * y), np.vecdot(weights, x * x - y * y)) / 2
        place = x * np.cos(turn)[..., None] + y * np.sin(turn)[..., None]
        counted = place * (weights > _NOTABLE)
        low, high = counted.min(axis=-1, keepdims=True), counted.max(axis=-1, keepdims=True)
        bins = np.clip(np.nan_to_num((place - low) * (count / (high - low))), 0, count - 1)
        bins = bins.astype(np.intp) + count * np.arange(low.size).reshape(low.shape)
        square = gap * gap
        raw = (1, gap, self.variance + square, self.third + gap * (3 * self.variance + square))
        mass, *sums = (
            np.bincount(bins.ravel(), (weights * each).ravel(), count * low.size).reshape(
                *low.shape[:-1], count
            )
            for each in raw
        )
        first, second, third = (each / np.maximum(mass, 1e-300) for each in sums)
        variance = np.where(mass > _EMPTY, second - first**2, np.exp(2 * typical))
        third = third - first * (3 * second - 2 * first**2)
        return type(self)(mass, centre + first, variance, third, self.df)

    def table(self, passes: int) -> Floats:
        """The quantiles at Phi(SCORES): each pass evaluates the CDF where the last placed them."""
        sd = np.sqrt(np.maximum(self.variance, 1e-300))
        skewness = np.clip(np.nan_to_num(self.third / sd**3), -_MOST_SKEWED, _MOST_SKEWED)
        centre = np.vecdot(self.weights, self.mean)[..., None]
        unit = np.exp(np.vecdot(self.weights, np.log(sd)))[..., None]
        far = _REACH if self.df is None else stdtrit(self.df, ndtr(_REACH))
        reach = np.abs(self.mean - centre) + sd * far * (1 + np.abs(skewness))
        reach = (reach * (self.weights > _NOTABLE)).max(axis=-1, keepdims=True)
        places = _FIRST_POINTS * np.arcsinh(reach / (2 * unit))
        # A shifted log-normal law, whose log has the sd `bend`, has this skewness.
        stretch = 2 * np.sinh(np.arcsinh(skewness / 2) / 3) + 1e-9
        bend = np.copysign(np.sqrt(np.log1p(stretch**2)), stretch)[..., None]
        for _ in range(passes):
            points = centre + 2 * unit * np.sinh(places)
            z = (points[..., None, :] - self.mean[..., None]) * (stretch / sd)[..., None]
            z = np.log1p(np.maximum(z, -1 + 1e-15)) / bend + bend / 2
            if self.df is not None:
                z = normal_score(self.df[..., None], z)
            scores = ndtri(np.clip(np.vecmat(self.weights, ndtr(z)), 1e-15, 1 - 1e-15))
            places = _inverted(places, scores)
        return centre + 2 * unit * np.sinh(places)


def _inverted(places: Floats, scores: Floats) -> Floats:
    """Where the increasing `scores` reach SCORES, by straight lines."""
    left = (scores[..., 1:-1, None] < SCORES).sum(axis=-2)
    (x0, x1), (s0, s1) = (
        (np.take_along_axis(each, left, -1), np.take_along_axis(each, left + 1, -1))
        for each in (places, scores)
    )
    share = np.clip((SCORES - s0) / np.maximum(s1 - s0, 1e-12), -2, 3)
    return np.maximum.accumulate(x0 + (x1 - x0) * share, axis=-1)
