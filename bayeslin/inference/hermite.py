"""Nearly Gaussian marginals from a few draws of a Gaussian, however uneven their weights.

Standardise a target as t, and write the log posterior's slope along it as r - t, so that r is zero
for a Gaussian. Stein's identity then gives its Hermite moments: E He_(k+1)(t) = E r He_k(t). The
Monte Carlo error is in proportion to r, which stays small even where other parameters are far from
Gaussian and make the weights uneven. Under the proposal those expectations are averaged
derivatives, and often known, so only the weights' effect on them is left to the draws. One set of
draws serves every target, and four moments give the quantiles (Cornish and Fisher).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.inference.marginals import SCORES, Marginals, cornish_fisher

_TRUNCATED_FROM = 90
"""From this many pairs, no weight may pass the average times the root of their number (Ionides).
One freak would undo all the other draws, while what is lost with it is in proportion to r."""
_HIDDEN = 0.8
"""The error, per unit of squared skewness, that a long tail leaves after 32 pairs of draws."""
_STRETCH = 0.35
"""If a variance differs more from the proposal's, the draws say too little of the tails."""


@dataclass(frozen=True, eq=False)
class Standardised:
    """For each piece, the targets as centre + unit * (loadings @ z), with z standard normal."""

    centre: Floats
    unit: Floats
    loadings: Floats
    directions: Floats
    """Steps in the leading parameters, each of which raises its own target by one unit."""
    moved: Floats
    """(targets, targets): how far each of those steps raises each target."""
    second: Floats
    """E[r t] under the proposal, for each pair of targets."""
    expected: Floats
    """(4, targets): E[r He_k] under the proposal."""
    lean: Floats
    """E[log w He_2 z]: the part of the third derivative that involves a target twice."""
    controlled: Mask
    """Whether those expectations are accurate enough to use."""

    def take(self, rows: Ints) -> Self:
        return type(self)(*(part[rows] for part in vars(self).values()))


@dataclass(frozen=True, eq=False)
class Draws:
    """Antithetic pairs, as (pieces, targets or 1, sign or 1, pairs)."""

    t: Floats
    r: Floats
    leaning: Floats
    """`lean @ z`."""
    log_w: Floats

    @classmethod
    def of(cls, targets: Standardised, z: Floats, log: Floats, gradient: Floats) -> Self:
        """Given the log density and its gradient at +z and -z."""
        ahead = targets.loadings.astype(np.float32) @ z.mT
        t = np.stack([ahead, -ahead], axis=2)
        flat = gradient.reshape(len(z), -1, gradient.shape[-1])
        slope = targets.directions.astype(gradient.dtype) @ flat.mT
        r = np.where(np.isfinite(log[:, None]), slope.reshape(t.shape) + t, 0).astype(np.float32)
        leaning = targets.lean.astype(np.float32) @ z.mT
        return cls(t, r, leaning[:, :, None], (log + np.vecdot(z, z)[:, None] / 2)[:, None])

    @property
    def pairs(self) -> int:
        return self.t.shape[-1]

    def joined(self, other: Self) -> Self:
        parts = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*(np.concatenate(pair, axis=-1) for pair in parts))

    def take(self, rows: Mask) -> Self:
        return type(self)(*(part[rows] for part in vars(self).values()))


class Hermite:
    """What the draws add to the known part of each target's Hermite moments."""

    def __init__(self, targets: Standardised, drawn: Draws) -> None:
        self._targets, self._drawn = targets, drawn
        top = drawn.log_w.max(axis=(2, 3), keepdims=True)
        w = np.exp(drawn.log_w - top).astype(np.float32)
        average = w.mean(axis=(2, 3), keepdims=True)
        w /= average
        self.log_mean = (top + np.log(average)).ravel()
        if drawn.pairs >= _TRUNCATED_FROM:
            for _ in range(2):
                np.minimum(w, (2 * drawn.pairs) ** 0.5, out=w)
                w /= w.mean(axis=(2, 3), keepdims=True)
        self.uneven = (w * w).mean(axis=(1, 2, 3)) - 1
        """The variance of the weights."""
        self._t, self._leaning = drawn.t[:, :, 0], drawn.leaning[:, :, 0]
        self._square = self._t**2
        # The slope of the cubic part of log w that involves the target twice. Where the
        # expectations of r itself are not known, those of this part still are.
        self._skew = targets.expected[:, 2, :, None].astype(np.float32)
        self._bend = self._t * self._leaning - self._skew * (self._square + 1) / 2
        self._controlled = targets.controlled & (self.uneven < 1)
        known = np.where(self._controlled[:, None, None, None], drawn.r, self._bend[:, :, None])
        pull = w * drawn.r - known
        self._even, self._odd = ((pull[:, :, 0] + sign * pull[:, :, 1]) / 2 for sign in (1, -1))
        self.error, self.usual_error = self._errors(w, known)

    def _errors(self, w: Floats, known: Floats) -> tuple[Floats, Floats]:
        """Of a 95% endpoint: by the delta method, but at least the second, which is what
        independent weights would give, and which no one far draw inflates."""
        r, pairs = self._drawn.r, self._drawn.pairs
        # A quantile moves by r (He0 + 0.474 He2 +- 0.98 He1), and He3 adds little.
        even, odd = self._even * (0.526 + 0.474 * self._square), self._odd * self._t
        seen = (np.vecdot(even, even) + np.vecdot(odd, odd)) / pairs
        uneven = self.uneven[:, None, None, None]
        weights = np.where(uneven < 1, 2 * uneven, uneven)
        usual = 2.4 * (w * (weights * r * r + (r - known) ** 2)).mean(axis=(2, 3))
        # What a long tail hides from a Gaussian's draws comes to light only slowly.
        hidden = _HIDDEN * (self._targets.lean**2).sum(axis=-1) * (32 / pairs) ** 0.25
        return np.sqrt(np.maximum(seen, usual) / pairs + hidden**2), np.sqrt(
            usual / pairs + hidden**2
        )

    def _missed(self) -> tuple[Floats, Floats]:
        """What the draws missed of the second and fourth moments that a target's skewness brings.

        That cubic times its slope is part of w r. It lies far out in the tails, so it is slow to
        sample, but its moments are known.
        """
        own, total = self._targets.expected[:, 2], (self._targets.lean**2).sum(axis=-1)
        t, square = self._t, self._square
        cubic = (square - 1) * self._leaning / 2 - self._skew * square * t / 3
        swing = cubic * self._bend * t / self._drawn.pairs
        return total - own**2 / 2 - swing.sum(axis=-1), 3 * total - np.vecdot(swing, square - 3)

    def marginals(self, skewness_limit: float) -> tuple[Marginals, Mask]:
        """With whether each piece's are mild enough for four moments to describe."""
        targets, t, square, pairs = self._targets, self._t, self._square, self._drawn.pairs
        known, (missed2, missed4) = self._controlled[:, None], self._missed()
        first, _, third, fourth = targets.expected.swapaxes(0, 1)
        crossed = self._odd @ t.mT / pairs + targets.second * known[..., None] + targets.moved
        products = (crossed + crossed.mT) / 2
        m1 = self._even.mean(axis=-1) + first * known
        m2 = np.diagonal(products, axis1=1, axis2=2) + missed2
        m3 = np.vecdot(self._even, square - 1) / pairs + third + 3 * m1
        m4 = np.vecdot(self._odd, t * (square - 3)) / pairs + fourth * known + missed4 + 6 * m2 - 3

        variance = m2 - m1**2
        sd = np.sqrt(variance)
        skewness = (m3 - 3 * m1 * m2 + 2 * m1**3) / (variance * sd)
        kurtosis = (m4 - 4 * m1 * m3 + 6 * m1**2 * m2 - 3 * m1**4) / variance**2 - 3
        mild = (np.abs(skewness) <= 1.5 * skewness_limit) & (np.abs(kurtosis) <= 3 * skewness_limit)
        mild &= np.abs(variance - 1) < _STRETCH

        covariance = products - m1[..., None] * m1[:, None]
        mean, sd = targets.centre + targets.unit * m1, targets.unit * sd
        stretch = sd / np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
        table = mean[..., None] + sd[..., None] * cornish_fisher(skewness, kurtosis, SCORES)
        covariance *= stretch[..., None] * stretch[:, None]
        return Marginals(mean, sd, table, self.error, covariance), mild.all(axis=1)
