"""Who is at risk at each event, with Efron's treatment of ties.

Rows are sorted by stratum and then by falling time, so a sum over a risk set is a running sum. Of d
tied events, the one numbered l sees the tied rows with l / d of their weight taken away. A row of
frequency k is k tied rows. Every pass over the data takes linear time.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, override

import numpy as np

from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.families.records import Responses, gather, take

_LONG = 8192
_COARSE = 8
"""With this many rows to a group of tied ones, it is quicker to sum the groups first."""
_BY_MEMBER = ("order", "w", "seen", "close", "ties", "first", "last", "fraction", "used")


@dataclass(frozen=True, eq=False)
class RiskSets:
    """Arrays by row are (batch, n), in sorted order. Those by event are (batch, most events)."""

    blocks: tuple[tuple[slice, int], ...]
    """Runs of strata that have one size, with that size."""
    order: Ints
    w: Floats
    seen: Mask
    close: Ints
    """By row: the last row that shares its stratum and time."""
    ties: Floats
    """By row: how many events do."""
    first: Ints
    """By event: the first row of those tied with it."""
    last: Ints
    fraction: Floats
    """By event: l / d."""
    used: Mask
    """By event: false where a member has fewer events than the most."""

    @classmethod
    def of(cls, responses: Responses, strata: Ints | None) -> "RiskSets":
        y, w, seen = np.broadcast_arrays(*responses.complete())
        (size, n), (strata, blocks) = y.shape, _by_size(strata, y.shape[1])
        order = np.lexsort((seen, -y, np.broadcast_to(strata, y.shape)))
        y, w, seen = (gather(each, order) for each in (y, w, seen))
        starts = np.ones(y.shape, bool)
        starts[:, 1:] = (np.diff(y) != 0) | np.diff(seen) | (np.diff(np.sort(strata)) != 0)
        # The batch is laid end to end, and tied rows form a group.
        heads, group = np.flatnonzero(starts), np.cumsum(starts) - 1
        tails = np.append(heads[1:], y.size) - 1
        ties = np.add.reduceat((w * seen).ravel(), heads).round().astype(np.intp)
        of_event = np.repeat(np.arange(len(ties)), ties)
        number = np.arange(len(of_event)) - (np.cumsum(ties) - ties)[of_event]
        totals = np.bincount(heads[of_event] // n, minlength=size)
        used = np.arange(totals.max(initial=1)) < totals[:, None]

        def by_event[T: np.ndarray](values: T) -> T:
            out = np.zeros(used.shape, values.dtype)
            out[used] = values
            return np.where(used, out, out[:, :1])  # type: ignore[return-value]

        close, count = (each[group].reshape(y.shape) for each in (tails % n, ties))
        first, last = (by_event(each[of_event] % n) for each in (heads, tails))
        fraction = by_event(number / ties[of_event])
        parts = blocks, order, w, seen, close, count, first, last, fraction, used
        if size == 1 and blocks[0][1] == n >= _LONG and _COARSE * len(heads) <= n and ties.any():
            return CoarseSets(*parts, heads, ties)
        return cls(*parts)

    def take(self, members: Ints | Mask) -> Self:
        return replace(self, **{name: take(getattr(self, name), members) for name in _BY_MEMBER})

    @cached_property
    def _tied(self) -> bool:
        return bool(self.fraction.any())

    @cached_property
    def _rank(self) -> Ints:
        rank = np.empty_like(self.order)
        np.put_along_axis(rank, self.order, np.arange(rank.shape[1]), 1)
        return rank

    def sorted(self, values: Floats) -> Floats:
        return gather(values, self.order)

    def unsorted(self, values: Floats) -> Floats:
        return gather(values, self._rank)

    def running(self, values: Floats, step: int = 1) -> Floats:
        """Sums from the start of each stratum or, with a `step` of -1, from its end."""
        parts = []
        for rows, size in self.blocks:
            strata = values[..., rows].reshape(*values.shape[:-1], -1, size)
            sums = strata[..., ::step].cumsum(axis=-1)[..., ::step]
            parts.append(sums.reshape(*values.shape[:-1], -1))
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)

    def totals(self, values: Floats) -> Floats:
        """From rows to events: the sum over each risk set."""
        sums = self.running(values)
        whole = gather(sums, self.last)
        if not self._tied:
            return whole
        others = gather(sums - values, self.first)
        return whole + (others - whole) * self.fraction.astype(values.dtype)

    def at_own_event(self, values: Floats) -> Floats:
        """From events to rows: the mean over the events tied with a row's own; zero if censored."""
        sums = gather(self.placed(values, self.last), self.close)
        return sums * (self.seen / np.maximum(self.ties, 1))

    def spread(self, values: Floats) -> Floats:
        """From events to rows, as the transpose of `totals`: the sum over a row's risk sets."""
        if not self._tied:
            return self.running(self.placed(values, self.last), -1)
        early = self.placed(part := values * self.fraction.astype(values.dtype), self.first)
        return self.running(self.placed(values - part, self.last) + early, -1) - early

    def placed(self, values: Floats, rows: Ints) -> Floats:
        """Each event's value, added to its row in `rows`."""
        values, n = values * self.used, self.order.shape[1]
        lanes = np.arange(values[..., 0].size).reshape(values.shape[:-1])
        out = np.zeros(lanes.size * n, values.dtype)
        np.add.at(out, (rows + n * lanes[..., None]).ravel(), values.ravel())
        return out.reshape(*lanes.shape, n)


@dataclass(frozen=True, eq=False)
class CoarseSets(RiskSets):
    """One long data set in one stratum, with few distinct times. Running sums pass over groups."""

    heads: Ints
    """By group of tied rows: its first row."""
    events: Ints
    """By group: how many it has."""

    @cached_property
    def _sizes(self) -> Ints:
        return np.diff(self.heads, append=self.order.shape[1])

    def _by_group(self, values: Floats) -> Floats:
        """From events to groups."""
        out, some = np.zeros((*values.shape[:-1], len(self.heads)), values.dtype), self.events > 0
        out[..., some] = np.add.reduceat(values, (self.events.cumsum() - self.events)[some], -1)
        return out

    @override
    def totals(self, values: Floats) -> Floats:
        groups = np.add.reduceat(values, self.heads, -1)
        out, tied = (each.repeat(self.events, -1) for each in (groups.cumsum(axis=-1), groups))
        tied *= self.fraction
        return np.subtract(out, tied, out=out)

    @override
    def at_own_event(self, values: Floats) -> Floats:
        return (self._by_group(values) / np.maximum(self.events, 1)).repeat(self._sizes, -1)

    @override
    def spread(self, values: Floats) -> Floats:
        later = self._by_group(values)[..., ::-1].cumsum(axis=-1)[..., ::-1]
        later -= self._by_group(values * self.fraction)
        return later.repeat(self._sizes, -1)


def _by_size(strata: Ints | None, n: int) -> tuple[Ints, tuple[tuple[slice, int], ...]]:
    """The strata numbered by size, so that those of one size can be summed as a matrix.

    One running sum through all strata would lose a small risk set in the rounding of the others.
    """
    if strata is None:
        return np.zeros(n, np.intp), ((slice(0, n), n),)
    counts = np.bincount(strata)
    sizes, many = np.unique(counts[counts > 0], return_counts=True)
    ends = np.cumsum(sizes * many)
    runs = zip((ends - sizes * many).tolist(), ends.tolist(), sizes.tolist(), strict=True)
    place = np.argsort(np.argsort(counts, kind="stable"))
    return place[strata], tuple((slice(start, end), size) for start, end, size in runs)


@dataclass(frozen=True, eq=False)
class Risks:
    """The risk sets at one predictor. A `design` is (p, batch, n), in sorted order."""

    sets: RiskSets
    eta: Floats
    """Sorted, and less its largest value."""

    @classmethod
    def of(cls, sets: RiskSets, eta: Floats) -> Self:
        """In a precision whose exponents have room for the smallest risk and its reciprocal."""
        eta = sets.sorted(eta)
        eta -= eta.max(axis=-1, keepdims=True)
        lowest = np.fmin.reduce(eta, axis=None)
        for wider in (np.float64, np.longdouble):
            if lowest < np.log(np.finfo(eta.dtype).tiny) / 2:
                eta = eta.astype(wider)
        return cls(sets, eta)

    @cached_property
    def relative(self) -> Floats:
        return np.exp(self.eta)

    @cached_property
    def mass(self) -> Floats:
        return self.relative * self.sets.w.astype(self.eta.dtype)

    @cached_property
    def total(self) -> Floats:
        return self.sets.totals(self.mass)

    def share_of_stratum(self) -> Floats:
        """By row and per unit of weight, before any have left."""
        whole = self.sets.running(self.mass) + self.sets.running(self.mass, -1) - self.mass
        return (self.relative / whole).astype(float, copy=False)

    def log_likelihood(self) -> Floats:
        sets, dtype = self.sets, self.eta.dtype
        own = np.vecdot(self.eta, (sets.w * sets.seen).astype(dtype))
        return (own - np.vecdot(np.log(self.total), sets.used.astype(dtype))).astype(float)

    def expected(self, weights: Floats | float = 1.0) -> Floats:
        """By row and per unit of weight, its expected events, each counted with its weight."""
        if isinstance(weights, np.ndarray) and _long(weights):
            return np.array([self.expected(each) for each in weights])
        return (self.relative * self.sets.spread(weights / self.total)).astype(float, copy=False)

    def mean(self, values: Floats) -> Floats:
        """By event, the risk-weighted mean of the rows' `values`."""
        if _long(values):
            return np.array([self.mean(each) for each in values])
        return (self.sets.totals(values * self.mass) / self.total).astype(float, copy=False)

    def gathered(self, design: Floats, means: Floats) -> Floats:
        """By row: its distance from each risk set's mean, summed over its chances of the event."""
        return design * self.expected() - self.expected(means)

    def residuals(self, design: Floats, means: Floats, weights: Floats | float = 1.0) -> Floats:
        """Each row's share of the score, per unit of weight. Tied events must weigh the same."""
        sets = self.sets
        weights = weights * np.ones(sets.used.shape)
        out = design * (sets.at_own_event(weights) - self.expected(weights))
        for column, mean in zip(out, means * weights, strict=True):
            column += self.expected(mean) - sets.at_own_event(mean)
        return out


def _long(columns: Floats) -> bool:
    """Whether to take these one at a time, so that the temporaries stay in cache."""
    return columns.ndim == 3 and columns[0].size > _LONG


def outer_sum(first: Floats, second: Floats) -> Floats:
    """From two (p, batch, m) arrays, the (batch, p, p) sums of their outer products."""
    return first.transpose(1, 0, 2) @ second.transpose(1, 2, 0)
