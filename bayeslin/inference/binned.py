"""Importance sampling of a batch of posteriors at once, however skewed their linear targets are.

Three things let hundreds of draws do the work of thousands. The proposal is Student's t, which
visits both tails often. The draws are quasi-random. And a linear target's distribution under the
proposal is known, so the draws need give only the average weight in each bin of its values.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from scipy.special import chdtri, ndtr, ndtri, stdtr

from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.inference.effort import WORST_ERROR, Effort
from bayeslin.inference.gaussian import Gaussian, log_determinant
from bayeslin.inference.marginals import SCORES, Marginals
from bayeslin.inference.proposal import log_spherical, matched_moments
from bayeslin.targets import Targets

type LogPairs = Callable[[Ints, Floats, Floats], Floats]
"""(rows, centres, steps (rows, H, P)) -> the log density at centre +- step, as (rows, 2, H)."""

_RUNS = 4
"""Runs of the quasi-random sequence, from random places. Their scatter gives the error."""
_FIRST = 64
"""Antithetic pairs in a run, before it is doubled."""
_ADAPTATIONS = 6
_FAR = 0.3
"""A proposal this far from its draws' weighted moments, as twice a divergence, is moved to them."""
_VARIES = 0.15
"""The relative variance of the weights within a bin that is usual, for each dimension."""
_WIDER, _TOWARDS = 0.3, 1.0
"""To reach the endpoints often, a proposal is widened: by the first figure shared between all its
dimensions, and by the second shared between the targets."""
_HEAVIEST = 0.4
"""The largest share of the weight that one draw may hold, over the tolerance."""
_REACH, _SCALE = 3.2, 2.0
"""The bins are even in asinh(value / _SCALE) as far as _REACH, which is a value of 24."""
_FILLED = 4
"""A bin that expects fewer draws than this is too often empty to be averaged."""
_ENTRIES = 2**18
_ENDS = np.flatnonzero(np.abs(SCORES) == 2)


def by_bins(
    log_pairs: LogPairs,
    start: Gaussian,
    targets: Targets,
    rngs: Sequence[np.random.Generator],
    effort: Effort,
    cost: int,
    df: float | None = None,
) -> tuple[Marginals, Floats]:
    """The marginals and log mass for each row of `start`; NaN where the weights cannot tell.

    `targets` are linear functions of its parameters, and `rngs` has a stream for each row. By
    default the proposal has as few degrees of freedom as the dimension allows cheaply.
    """
    (count, size), q = start.mean.shape, len(targets)
    out, log_mass = Marginals.blank(count, q), np.full(count, np.nan)
    spacing = 2 * effort.pairs // _RUNS  # runs never overlap
    places = (np.array([rng.random(_RUNS) for rng in rngs]) / 2 + np.arange(_RUNS)) * spacing
    mean, root = start.mean.copy(), start.root
    sampler = _Sampler(log_pairs, mean, root, targets, places.astype(int), effort, df or size + 4)
    most = min(effort.budget(cost) // _RUNS, spacing // 2 - _ADAPTATIONS * _FIRST)

    def lengthen(rows: Ints, tally: _Tally) -> None:
        """Double the runs until the marginals are precise enough."""
        pairs = _FIRST
        while True:
            found, level, heaviest = sampler.summarise(rows, tally, pairs)
            last = 2 * pairs > most
            tolerance = WORST_ERROR if last else effort.tolerance
            done = np.sqrt((found.error**2).mean(axis=1)) <= tolerance
            done &= heaviest <= _HEAVIEST * tolerance
            out.put(rows[done], found.take(done))
            log_mass[rows[done]] = level[done]
            if last or not (going := ~done & np.isfinite(level)).any():
                return
            rows = rows[going]
            parts = _parts(len(rows), pairs * max(size, q))
            more = [sampler.tally(rows[i], *sampler.draw(rows[i], pairs, pairs)) for i in parts]
            tally, pairs = tally.take(going).plus(_Tally.join(more)), 2 * pairs

    for rows in _parts(count, _FIRST * max(size, q)):
        for attempt in range(_ADAPTATIONS + 1):
            z, log_w = sampler.draw(rows, 0, _FIRST)
            far = np.zeros(len(rows), bool)
            if attempt < _ADAPTATIONS:
                far = sampler.adapt(rows, z, log_w)
            if not far.all():
                lengthen(rows[~far], sampler.tally(rows[~far], z[~far], log_w[~far]))
            if not len(rows := rows[far]):
                break
    return out, log_mass


def _parts(count: int, entries: int) -> list[Ints]:
    return np.array_split(np.arange(count), min(1 + count * _RUNS * entries // _ENTRIES, count))


@dataclass(frozen=True, eq=False)
class _Tally:
    """Sums over draws, for each row. Weights are in units of exp(top), the largest."""

    top: Floats
    counts: Floats
    """(rows, targets, runs, bins)."""
    weights: Floats
    products: Floats
    """(rows, targets, targets): of the targets' standardised values, weighted."""

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(each).values() for each in parts), strict=True)))

    def take(self, rows: Mask) -> Self:
        return type(self)(*(part[rows] for part in vars(self).values()))

    def plus(self, other: Self) -> Self:
        top = np.maximum(self.top, other.top)
        mine, theirs = (np.exp(each.top - top)[:, None, None] for each in (self, other))
        weights = self.weights * mine[..., None] + other.weights * theirs[..., None]
        products = self.products * mine + other.products * theirs
        return type(self)(top, self.counts + other.counts, weights, products)


@dataclass(frozen=True, eq=False)
class _Sampler:
    """Each row's proposal is mean + root @ z, with z multivariate t."""

    log_pairs: LogPairs
    mean: Floats
    root: Floats
    targets: Targets
    places: Ints
    """(rows, runs): where each run starts in the sequence."""
    effort: Effort
    df: float

    @property
    def bins(self) -> int:
        """Interpolating between their edges errs by the square of their width."""
        return 2 * round(6.4 / self.effort.tolerance**0.5)

    def draw(self, rows: Ints, first: int, pairs: int) -> tuple[Floats, Floats]:
        """z as (rows, runs x pairs, P), and the log weights at +z and -z."""
        points, log_z = _sequence(self.mean.shape[1], self.df, 2 * self.effort.pairs)
        index = (self.places[rows, :, None] + np.arange(first, first + pairs)).reshape(
            len(rows), -1
        )
        z = points.take(index, axis=0)
        steps = z @ self._widened(rows).mT.astype(np.float32)
        return z, self.log_pairs(rows, self.mean[rows], steps) - log_z.take(index)[:, None]

    def adapt(self, rows: Ints, z: Floats, log_w: Floats) -> Mask:
        """Move the proposals that are far from their draws' weighted moments, and say which."""
        weights, size = _scaled(log_w)[0].reshape(len(rows), -1), z.shape[-1]
        weights = weights.astype(np.float32) + np.float32(1e-30)  # there may be no mass at all
        weights /= weights.sum(axis=1, keepdims=True)
        z = z @ self._stretch(rows).astype(np.float32)
        both = np.concatenate([z, -z], axis=1)
        shift, root = matched_moments(np.zeros(size), np.eye(size), both, weights)
        spread = (root**2).sum(axis=(1, 2)) - size - 2 * log_determinant(root)
        far = np.vecdot(shift, shift) + spread > _FAR
        rows, own = rows[far], self.root[rows[far]]
        self.mean[rows] += np.matvec(own, shift[far])
        self.root[rows] = own @ root[far]
        self.places[rows] += _FIRST  # draws that shaped a proposal would flatter it
        return far

    def _stretch(self, rows: Ints) -> Floats:
        loadings = self.targets.weights @ self.root[rows]
        (q, size), lengths = loadings.shape[1:], np.vecdot(loadings, loadings)[..., None]
        return np.eye(size) * (1 + _WIDER / size) + (loadings / lengths).mT @ loadings * (
            _TOWARDS / q
        )

    def _widened(self, rows: Ints) -> Floats:
        return self.root[rows] @ self._stretch(rows)

    def _loadings(self, rows: Ints) -> tuple[Floats, Floats]:
        loadings = self.targets.weights @ self._widened(rows)
        unit = np.sqrt(np.vecdot(loadings, loadings))
        return loadings / unit[..., None], unit

    def tally(self, rows: Ints, z: Floats, log_w: Floats) -> _Tally:
        t = self._loadings(rows)[0].astype(np.float32) @ z.mT
        (w, top), bins = _scaled(log_w), self.bins
        shape = (*t.shape[:2], _RUNS, bins)
        place = (np.arcsinh(t / _SCALE) + _REACH) * (bins / (2 * _REACH))
        index = place.clip(0, bins - 1).astype(np.intp).reshape(*shape[:-1], -1)
        index += np.arange(0, np.prod(shape), bins).reshape(*shape[:-1], 1)

        def total(weights: Floats | None) -> Floats:
            spread = None if weights is None else np.repeat(weights, shape[1], axis=0).ravel()
            sums = np.bincount(index.ravel(), spread, np.prod(shape))
            return sums.astype(float, copy=False).reshape(shape)

        counts = total(None)  # a draw's mirror image falls in the mirror bin
        weights = total(w[:, 0]) + total(w[:, 1])[..., ::-1]
        products = (t * w.sum(axis=1, keepdims=True).astype(np.float32)) @ t.mT
        return _Tally(top, counts + counts[..., ::-1], weights, products)

    def summarise(self, rows: Ints, tally: _Tally, pairs: int) -> tuple[Marginals, Floats, Floats]:
        """The marginals, the log mass, and the share of the weight that the heaviest draw has."""
        (edges, chances), draws = _bins(self.bins, self.df), 2 * _RUNS * pairs
        counts, weights = tally.counts.sum(axis=2), tally.weights.sum(axis=2)
        filled = chances * draws >= _FILLED
        average = weights / np.maximum(counts, 1) * filled
        mass = np.where(filled, average * chances * draws, weights)
        total = mass.sum(axis=-1, keepdims=True)
        mass /= total

        below = mass.cumsum(axis=-1)
        scores = np.pad(ndtri(np.nan_to_num(below).clip(1e-9, 1 - 1e-9)), [(0, 0), (0, 0), (1, 0)])
        scores[..., 0] = ndtri(1e-9)
        apart = 16.0 * np.arange(total.size).reshape(total.shape)  # one call serves every table
        table = np.interp(apart + SCORES, (apart + scores).ravel(), np.tile(edges, total.size))
        middles, widths = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
        mean = mass @ middles
        sd = np.sqrt(mass @ (middles**2 - widths**2 / 12) - mean**2)

        # What the bins' averages leave of each run's weight moves the mass in a tail.
        rest = (tally.weights - tally.counts * average[:, :, None]) / total[..., None]
        ends = table[..., None, _ENDS]
        inside = ((ends - edges[:-1, None]) / widths[:, None]).clip(0, 1) - ndtr(SCORES[_ENDS])
        variance = _RUNS * (rest @ inside).var(axis=2, ddof=1)
        # So few runs can agree by chance, and stopping on their scatter favours those that do.
        usual = np.vecmat(mass**2 / (chances * draws + 1), inside**2)
        variance = (variance + usual * min(_VARIES * self.mean.shape[1], 0.5)) / 2
        slope = (table[..., _ENDS + 1] - table[..., _ENDS - 1]) / (2 * (SCORES[1] - SCORES[0]))
        error = np.sqrt((variance * slope**2).mean(axis=-1)) / (0.054 * sd)  # phi(2)

        raw = weights[:, 0].sum(axis=-1)
        covariance = tally.products / raw[:, None, None]
        centre = (weights @ middles) / raw[:, None]
        covariance -= centre[..., None] * centre[:, None]
        unit = self._loadings(rows)[1]
        stretch = unit * sd / np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
        origin = self.targets.value(self.mean[rows])
        found = Marginals(
            origin + unit * mean,
            unit * sd,
            origin[..., None] + unit[..., None] * table,
            error,
            covariance * stretch[..., None] * stretch[:, None],
        )
        volume = np.linalg.slogdet(self._widened(rows))[1]
        level = tally.top + np.log(total[:, 0, 0] / draws) + volume
        return found, level, 1 / raw


def _scaled(log_w: Floats) -> tuple[Floats, Floats]:
    top = log_w.max(axis=(1, 2))
    return np.nan_to_num(np.exp(log_w - top[:, None, None], order="C"), copy=False), top


@lru_cache(maxsize=64)
def _bins(count: int, df: float) -> tuple[Floats, Floats]:
    """Their edges, and their chances under the proposal."""
    edges = _SCALE * np.sinh(np.linspace(-_REACH, _REACH, count + 1))
    return edges, np.diff(stdtr(df, edges[1:-1]), prepend=0, append=1)


@lru_cache(maxsize=16)
def _sequence(size: int, df: float, length: int) -> tuple[Floats, Floats]:
    """Multivariate t points, and their log density. Any run of them is spread evenly."""
    scores = np.linspace(-6, 6, 481)
    radii = np.log(df / chdtri(df, ndtr(scores))) / 2
    stretch = np.exp(np.interp(_normals(0, length), scores, radii)).astype(np.float32)
    z = np.array([_normals(j + 1, length) * stretch for j in range(size)]).T.copy()
    return z, log_spherical(np.vecdot(z, z).astype(float), size, df)


@lru_cache(maxsize=128)
def _normals(axis: int, length: int) -> Floats:
    """One coordinate of Richtmyer's sequence: the multiples of a prime's root, modulo one."""
    number, found = 1, -1
    while found < axis:
        number += 1
        found += all(number % factor for factor in range(2, int(number**0.5) + 1))
    turns = np.arange(1, length + 1) * number**0.5 % 1
    return ndtri(turns.clip(1e-9, 1 - 1e-9)).astype(np.float32)
