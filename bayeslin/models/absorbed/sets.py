"""The exact likelihood of binary responses, given the number of events in each set.

Give each set any effect, and let p be its rows' chances. The conditional likelihood is that of
independent rows over the chance of the observed total k, whatever the effect. That chance is the
average, over J evenly spaced angles t, of exp(-ikt) prod(1 - p + p exp(it)), plus the chances of
k +- J, k +- 2J, .... An effect that makes k the expected total keeps the average well away from
rounding error, and lets J grow only as the root of the set's size.

At each angle the rows are independent, with complex chances q = p exp(it) / (1 - p + p exp(it)).
The conditional moments are theirs, averaged by the angles' shares of that chance.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslin.arrays import Floats
from bayeslin.families.links import expit, softplus
from bayeslin.models.absorbed.likelihood import Likelihood, Local
from bayeslin.terms.absorbed import Factor, reciprocal

_SDS, _SPARE = 8, 12
"""Totals further from k than this many sds, and this many more, have a chance under 1e-13."""
_NEGLIGIBLE = 1e-16
_CENTRED = 0.3
"""The expected total is brought this near to k, in its sds or, if those are smaller, in events."""
_ROUNDS = 100


def angles(events: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    """Those from zero to below pi, and their weights. The rest are their mirror images."""
    sd = np.sqrt(events * (sizes - events) * reciprocal(sizes))
    needed = np.minimum(np.maximum(events, sizes - events) + 1, _SDS * sd + _SPARE).max()
    half = np.arange(math.ceil(needed) // 2 + 1)
    count = 2 * len(half) - 1  # odd, because at pi a chance of one half has no logarithm
    return 2 * np.pi * half / count, (2 - (half == 0)) / count


@dataclass(frozen=True, eq=False)
class Sets(Likelihood):
    """Rows of a set with one outcome must have no weight."""

    @property
    def sets(self) -> Factor:
        return self.factors.first

    @cached_property
    def events(self) -> Floats:
        return np.round(self.sets.total(self.w * self.y))

    @cached_property
    def sizes(self) -> Floats:
        return np.round(self.sets.total(self.w))

    def log(self, eta: Floats) -> Floats:
        eta = self.centred(eta)
        return self._log(eta, _chance(self._terms(expit(eta))))

    def mean(self, eta: Floats) -> Floats:
        p = expit(self.centred(eta))
        terms = list(self._terms(p))
        chance = _chance(terms)
        parts = (self.sets.by_row(term / chance) * _turned(p, turn) for turn, term in terms)
        return np.clip(sum(part.real for part in parts), 0, 1)

    def weight(self, mean: Floats) -> Floats:
        return self.stretched(self.w * mean * (1 - mean))

    def stretched(self, variance: Floats) -> Floats:
        """Rows' variances, raised for what taking out a set's mean costs: m / (m - 1) if equal."""
        share = variance * self.sets.by_row(reciprocal(self.sets.total(variance)))
        kept = 1 - self.sets.total(share * share * reciprocal(self.w))
        return variance * self.sets.by_row(1 / np.maximum(kept, 0.5))

    def at(self, eta: Floats, t: Floats) -> Local:
        sets, w, eta = self.sets, self.w, self.centred(eta)
        p = expit(eta)
        terms = list(self._terms(p))
        chance = _chance(terms)
        shares = [(turn, term / chance) for turn, term in terms]
        mean, variance, gaps = np.zeros_like(p), np.zeros_like(p), []
        for turn, share in shares:
            q = _turned(p, turn)
            part = sets.by_row(share) * q
            mean += part.real
            variance += (part * (1 - q)).real
            gaps.append(sets.total((w * (q - p))[:, None] * t))
        centre = sets.total((w * (mean - p))[:, None] * t)
        information = (t * (w * variance)[:, None]) @ t.T
        for (_, share), gap in zip(shares, gaps, strict=True):
            gap -= centre
            information += ((gap * share[:, None]) @ gap.mT).real

        def skew(inverse: Floats) -> Floats:
            """Half the third cumulant of the score, contracted with `inverse`."""
            leverage, out = (inverse @ t * t).sum(axis=1), np.zeros(inverse.shape[:2])
            for (turn, share), gap in zip(shares, gaps, strict=True):
                q, pull = _turned(p, turn), inverse @ gap
                spread = w * q * (1 - q)
                square = sets.total(spread * leverage) + (gap * pull).sum(axis=1)
                lean = (1 - 2 * q) * leverage + 2 * (sets.by_row(pull) * t).sum(axis=1)
                out += (sets.by_row(share) * spread * lean).real @ t.T
                out += (gap * (share * square)[:, None]).real.sum(axis=-1)
            return out / 2

        score = (w * (self.y - mean)) @ t.T
        return Local(self._log(eta, chance), np.clip(mean, 0, 1), score, information, skew)

    def centred(self, eta: Floats) -> Floats:
        """With effects that give each set about its total: Newton's method within a bracket."""
        sets, w, used = self.sets, self.w, self.sizes > 0
        level = np.where(used, np.log(self.events / (self.sizes - self.events)), 0)
        eta = eta - sets.by_row(sets.mean(eta, w))
        effect = level + np.zeros((len(eta), 1))
        low, high = effect - eta.max(-1, keepdims=True), effect - eta.min(-1, keepdims=True)
        for _ in range(_ROUNDS):
            p = expit(shifted := eta + sets.by_row(effect))
            gap, variance = self.events - sets.total(w * p), sets.total(w * p * (1 - p))
            if not (far := gap * gap > _CENTRED**2 * np.maximum(variance, 1)).any():
                break
            low, high = np.where(gap > 0, effect, low), np.where(gap < 0, effect, high)
            ahead = effect + gap / variance
            ahead = np.where((low < ahead) & (ahead < high), ahead, (low + high) / 2)
            effect = np.where(far, ahead, effect)
        return shifted

    def _log(self, eta: Floats, chance: Floats) -> Floats:
        independent = np.vecdot(eta, self.w * self.y) - np.vecdot(softplus(eta), self.w)
        return independent - np.log(chance).sum(axis=-1)

    def _terms(self, p: Floats) -> Iterator[tuple[complex, Floats]]:
        """exp(it) for each angle, and its term in each set's chance, until those vanish."""
        sets, (order, starts) = self.sets, self.sets.runs
        ordered = (p * self.w)[..., order] if self.w.max() <= 1 else None
        spaced = angles(self.events, self.sizes)
        for angle, weight in zip(*spaced, strict=True):
            turn = complex(np.exp(1j * angle))
            if ordered is None:
                product = np.exp(sets.total(self.w * np.log(1 + p * (turn - 1))))
            else:  # several times faster than logarithms
                product = np.multiply.reduceat(1 + ordered * (turn - 1), starts, axis=-1)
            product *= np.exp(-1j * angle * self.events) * weight * (self.sizes > 0)
            yield turn, product + (angle == 0) * (self.sizes == 0)
            if not (np.abs(product) > _NEGLIGIBLE * weight).any():
                return


def _turned(p: Floats, turn: complex) -> Floats:
    return p * turn / (1 + p * (turn - 1))


def _chance(terms: Iterable[tuple[complex, Floats]]) -> Floats:
    return np.asarray(sum(term.real for _, term in terms))
