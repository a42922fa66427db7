"""Importance sampling of one density, given as a plain function."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import gammaln, logsumexp

from bayeslin.arrays import Floats
from bayeslin.inference.gaussian import cholesky, log_determinant

type LogGrid = Callable[[Floats, Floats], Floats]
"""(bases (K, P), steps (H, P)) -> the log density at bases[k] +- steps[h], as (K, 2, H)."""

PARETO_LIMIT = 0.7
TERRITORY_DF = 8
"""The tails of the Student densities by which modes divide a posterior between them."""
_FLAT = 0.02
"""The variance of the weights below which a Gaussian proposal needs no heavier tails."""
_EVEN, _FAIR, _HEAVY = 0.6, 0.25, 0.004
"""Efficiencies at which weights need no further test: outright, and if none is above the third
figure, which is a sixth of a 95% interval's tail."""
_FEWEST_EFFECTIVE = 100
"""With fewer effective draws, under three lie beyond each end of a 95% interval."""
_FEWEST_FOR_TAIL, _CONSTANT = 50, 1e-6
"""ArviZ cannot fit a tail to fewer weights, or to one whose logs differ by less."""


def grid_of(log_density: Callable[[Floats], Floats]) -> LogGrid:
    """Adapt a function of a (points, P) array."""

    def log_grid(bases: Floats, steps: Floats) -> Floats:
        points = bases[:, None, None] + np.array([steps, -steps])
        values = log_density(points.reshape(-1, points.shape[-1])).reshape(points.shape[:-1])
        return np.where(np.isfinite(values), values, -np.inf)

    return log_grid


def spherical(
    rng: np.random.Generator, pairs: int, dimension: int, df: float
) -> tuple[Floats, Floats]:
    """Standard multivariate t draws (normal if `df` is infinite), and their log density."""
    z = rng.standard_normal((pairs, dimension))
    if math.isfinite(df):
        z *= np.sqrt(df / rng.chisquare(df, (pairs, 1)))
    return z, log_spherical(np.vecdot(z, z), dimension, df)


def log_spherical(squares: Floats, dimension: int, df: float) -> Floats:
    if math.isinf(df):
        return -(squares + dimension * np.log(2 * np.pi)) / 2
    constant = gammaln((df + dimension) / 2) - gammaln(df / 2) - dimension * np.log(df * np.pi) / 2
    return constant - (df + dimension) / 2 * np.log1p(squares / df)


@dataclass(frozen=True, eq=False)
class Proposal:
    """mean + root @ z, with z standard normal or multivariate t."""

    mean: Floats
    root: Floats
    df: float = math.inf

    def log_density(self, points: Floats) -> Floats:
        z = (points - self.mean) @ np.linalg.inv(self.root).T
        return log_spherical(np.vecdot(z, z), len(self.mean), self.df) - log_determinant(self.root)


@dataclass(frozen=True, eq=False)
class Weighted:
    """Antithetic pairs: axis 0 is the sign and axis 1 the pair."""

    points: Floats
    log_density: Floats
    log_weights: Floats

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.concatenate(field, axis=1) for field in fields))

    @property
    def pairs(self) -> int:
        return self.points.shape[1]

    @property
    def draws(self) -> Floats:
        return self.points.reshape(-1, self.points.shape[-1])

    @property
    def weights(self) -> Floats:
        """Normalised, in the order of `draws`."""
        weights = np.exp(self.log_weights.ravel() - self.log_weights.max())
        return weights / weights.sum()

    @property
    def log_mass(self) -> float:
        return float(logsumexp(self.log_weights) - np.log(self.log_weights.size))

    @property
    def ess(self) -> float:
        """Kish's effective number of draws; 0 if no draw has any density."""
        return float(1 / (self.weights**2).sum()) if np.isfinite(self.log_weights.max()) else 0.0

    @property
    def efficiency(self) -> float:
        return self.ess / self.log_weights.size

    def pareto_k(self) -> float:
        """The tail index of the weights, by ArviZ; -inf if they are constant."""
        from arviz_stats.base import array_stats

        finite = self.log_weights[np.isfinite(self.log_weights)]
        if len(finite) < _FEWEST_FOR_TAIL:
            return math.inf
        if np.ptp(np.sort(finite)[-len(finite) // 20 :]) < _CONSTANT:
            return -math.inf
        return float(array_stats.psislw(-finite)[1])  # psislw negates its input

    def trustworthy(self) -> bool:
        """Whether the weights can be relied on.

        The tail index is blind to scale: it can be high where no draw carries any real weight. So
        it is asked only of weights that are uneven and have a noticeable largest one.
        """
        if self.efficiency > _EVEN or (self.efficiency > _FAIR and self.weights.max() < _HEAVY):
            return True
        return self.ess > _FEWEST_EFFECTIVE and self.pareto_k() < PARETO_LIMIT


@dataclass(frozen=True, eq=False)
class Piece:
    """An unnormalised density with one bump, and its proposal. A posterior is a sum of these."""

    log_grid: LogGrid
    proposal: Proposal
    cost: int
    """Roughly the nanoseconds that one evaluation takes; it limits the number of draws."""

    def sample(self, rng: np.random.Generator, pairs: int) -> Weighted:
        mean, root = self.proposal.mean, self.proposal.root
        z, log_z = spherical(rng, pairs, len(mean), self.proposal.df)
        steps = z @ root.T
        log_density = self.log_grid(mean[None], steps)[0]
        log_weights = log_density - log_z + log_determinant(root)
        return Weighted(mean + np.array([steps, -steps]), log_density, log_weights)

    def tuned(self, rng: np.random.Generator, df: float | None = None) -> Self:
        """With a proposal matched to the weighted moments of a few rounds of its own draws.

        It gets Student tails with `df` degrees of freedom. By default they are as heavy as the
        dimension allows cheaply, and are left off if the weights are flat already.
        """
        size = len(self.proposal.mean)
        pairs = int(np.clip(100_000_000 // self.cost, 32, max(512, 8 * size)))
        if df is None and self.sample(rng, pairs).efficiency > 1 / (1 + _FLAT):
            return self
        piece = replace(self, proposal=replace(self.proposal, df=df or size + 4))
        for _ in range(4):
            drawn = piece.sample(rng, pairs * (4 if df else 1))
            if drawn.ess > 0:
                piece = replace(piece, proposal=_matched(piece.proposal, drawn))
            if drawn.efficiency > _EVEN:
                break
        return piece


def _matched(proposal: Proposal, drawn: Weighted) -> Proposal:
    z = (drawn.draws - proposal.mean) @ np.linalg.inv(proposal.root).T
    return Proposal(*matched_moments(proposal.mean, proposal.root, z, drawn.weights), proposal.df)


def matched_moments(
    mean: Floats, root: Floats, z: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """Move towards the weighted moments of mean + root @ z, as far as they stand out from their
    own noise. Leading axes run over a batch, and the weights are normalised."""
    count, size = z.shape[-2:]
    weights = np.minimum(weights, 1 / np.sqrt(count))  # no draw may dominate
    weights /= weights.sum(axis=-1, keepdims=True)
    noise = 2 * np.vecdot(weights, weights)
    shift = np.vecmat(weights, z)
    centred = z - shift[..., None, :]
    stretch = (centred.mT * weights[..., None, :]) @ centred - np.eye(size)
    moved = 1 - noise * size / 2 / (np.vecdot(shift, shift) + 1e-30)
    changed = 1 - noise * size * (size + 1) / ((stretch**2).sum(axis=(-2, -1)) + 1e-300)
    shift *= np.maximum(moved, 0)[..., None]
    stretch *= np.clip(changed, 0, 0.9)[..., None, None]
    return mean + np.matvec(root, shift), root @ cholesky(np.eye(size) + stretch)


def territories(proposals: Sequence[Proposal], log_mass: Floats, points: Floats) -> Floats:
    """Each mode's log share of each point. The shares sum to one, so no mass counts twice."""
    claims = [
        mass + replace(each, df=TERRITORY_DF).log_density(points)
        for each, mass in zip(proposals, log_mass, strict=True)
    ]
    return claims - logsumexp(claims, axis=0)


def split(pieces: Sequence[Piece], log_mass: Floats) -> list[Piece]:
    """Pieces that each hold the whole of one density, cut down to their own mode's share of it."""
    if len(pieces) == 1:
        return list(pieces)
    proposals = [piece.proposal for piece in pieces]

    def share_of(own: int) -> LogGrid:
        share = grid_of(lambda points: territories(proposals, log_mass, points)[own])
        return lambda bases, steps: pieces[own].log_grid(bases, steps) + share(bases, steps)

    return [replace(piece, log_grid=share_of(i)) for i, piece in enumerate(pieces)]


def sample_all(
    pieces: Sequence[Piece], shares: Floats, rng: np.random.Generator, pairs: int
) -> Weighted:
    """About `pairs` draws from a sum of pieces, allotted by their rough shares of the mass."""
    counts = np.maximum(np.round(pairs * shares), 16).astype(int)
    parts = [piece.sample(rng, count) for piece, count in zip(pieces, counts, strict=True)]
    return Weighted.join(
        [
            replace(part, log_weights=part.log_weights + np.log(counts.sum() / part.pairs))
            for part in parts
        ]
    )
