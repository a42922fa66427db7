"""The exact likelihood of binary responses, given the number of events in each set.

Give each set any effect, and let p be its rows' chances. The conditional likelihood is that of
independent rows over the chance of the observed total k, whatever the effect. That chance is the
average, over J evenly spaced angles t, of exp(-ikt) prod(1 - p + p exp(it)), plus the chances of
k +- J, k +- 2J, .... An effect that makes k the expected total keeps the average well away from
rounding error, and lets J grow only as the root of the set's size.

At each angle the rows are independent, with complex chances q = p exp(it) / (1 - p + p exp(it)).
The conditional moments are theirs, averaged by the angles' shares of that chance.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayeslin.arrays import Floats
from bayeslin.families.links import expit, softplus
from bayeslin.models.absorbed.likelihood import Likelihood, Local
from bayeslin.terms.absorbed import Factor, reciprocal


class Accuracy(NamedTuple):
    """Totals further from k than `sds` sds, and `spare` more, count as having no chance, and so do
    angles whose terms are under `negligible`."""

    sds: float
    spare: float
    negligible: float


_EXACT = Accuracy(8, 12, 1e-16)
"""Errs by under 1e-13 in a set's chance."""
_ROUGH = Accuracy(5, 4, 1e-5)
"""Errs by about 1e-5, which no draw's weight would show."""
_CENTRED = 0.3
"""The expected total is brought this near to k, in its sds or, if those are smaller, in events."""
_ROUNDS = 100
"""Halving alone would by then have closed any bracket."""


def angle_counts(events: Floats, sizes: Floats, accuracy: Accuracy = _EXACT) -> Floats:
    """J for each set. It is odd, because at pi a chance of one half has no logarithm."""
    sd = np.sqrt(events * (sizes - events) * reciprocal(sizes))
    needed = np.minimum(np.maximum(events, sizes - events) + 1, accuracy.sds * sd + accuracy.spare)
    return np.ceil(needed) // 2 * 2 + 1


def angles(counts: Floats) -> Iterator[tuple[Floats, Floats]]:
    """Those from zero to below pi, and their weights. The rest are their mirror images."""
    for j in range(int(counts.max()) // 2 + 1):
        weight = (1 + (j > 0)) * (2 * j < counts) / counts
        yield 2 * np.pi * j * (weight > 0) / counts, weight


class Term(NamedTuple):
    """What one angle contributes."""

    share: Floats
    """By set: its part of the chance of the total."""
    q: Floats
    """By row: the complex chances, if they were asked for."""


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
        return self._moments(eta, _EXACT, with_mean=False)[0]

    def mean(self, eta: Floats) -> Floats:
        return np.asarray(self._moments(eta, _EXACT, with_mean=True)[1])

    def rough(self, eta: Floats, with_mean: bool) -> tuple[Floats, Floats | None]:
        return self._moments(eta, _ROUGH, with_mean)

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
        terms = list(self._terms(p, _EXACT, with_rows=True))
        chance = np.sum([term.share.real for term in terms], axis=0)
        shares = [Term(share / chance, q) for share, q in terms]
        mean, variance, gaps = np.zeros_like(p), np.zeros_like(p), []
        for share, q in shares:
            part = sets.by_row(share) * q
            mean += part.real
            variance += (part * (1 - q)).real
            gaps.append(sets.total((w * (q - p))[:, None] * t))
        centre = sets.total((w * (mean - p))[:, None] * t)
        information = (t * (w * variance)[:, None]) @ t.T
        for (share, _), gap in zip(shares, gaps, strict=True):
            gap -= centre
            information += ((gap * share[:, None]) @ gap.mT).real

        def skew(inverse: Floats) -> Floats:
            """Half the third cumulant of the score, contracted with `inverse`."""
            leverage, out = (inverse @ t * t).sum(axis=1), np.zeros(inverse.shape[:2])
            for (share, q), gap in zip(shares, gaps, strict=True):
                pull, spread = inverse @ gap, w * q * (1 - q)
                square = sets.total(spread * leverage) + (gap * pull).sum(axis=1)
                lean = (1 - 2 * q) * leverage + 2 * (sets.by_row(pull) * t).sum(axis=1)
                out += (sets.by_row(share) * spread * lean).real @ t.T
                out += (gap * (share * square)[:, None]).real.sum(axis=-1)
            return out / 2

        score = (w * (self.y - mean)) @ t.T
        return Local(self._log(eta, chance), score, information, skew)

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

    def _moments(
        self, eta: Floats, accuracy: Accuracy, with_mean: bool
    ) -> tuple[Floats, Floats | None]:
        eta = self.centred(eta)
        chance, mean = np.zeros((len(eta), self.sets.size)), np.zeros(eta.shape)
        for share, q in self._terms(expit(eta), accuracy, with_mean):
            chance += share.real
            if with_mean:
                mean += (self.sets.by_row(share) * q).real
        log = self._log(eta, chance)
        return log, np.clip(mean / self.sets.by_row(chance), 0, 1) if with_mean else None

    def _terms(self, p: Floats, accuracy: Accuracy, with_rows: bool) -> Iterator[Term]:
        """For each angle, until they vanish. Each set has its own angles, so that large and small
        sets are done after about as many."""
        sets, (order, starts), w, events = self.sets, self.sets.runs, self.w, self.events
        if (events == events[0]).all():  # as in a study, whose replicates can then share angles
            events = events[:1]
        spaced = angles(angle_counts(events, self.sizes, accuracy))
        yield Term(next(spaced)[1] * np.ones((len(p), 1)), p)
        for angle, weight in spaced:
            turn = sets.by_row(np.exp(1j * angle))
            factors = 1 + p * (turn - 1)
            if w.max() <= 1:  # several times faster than logarithms
                ordered = np.where(w > 0, factors, 1).take(order, axis=-1)
                product = np.multiply.reduceat(ordered, starts, axis=-1) / np.exp(
                    1j * angle * events
                )
            else:  # NumPy's complex logarithm is far slower than its two real parts
                size, phase = np.log(np.abs(factors)), np.angle(factors)
                product = np.exp(
                    sets.total(w * size) + 1j * (sets.total(w * phase) - angle * events)
                )
            yield Term(product * weight, p * turn / factors if with_rows else p)
            if not (np.abs(product) * (weight > 0) > accuracy.negligible).any():
                return
