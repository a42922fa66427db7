"""The posterior density of one target, by integrating the nuisance out at a few nodes.

A kernel estimate from draws errs by as much as the distances of interest. Here the same
antithetic draws serve every node, so the log density is smooth and can be interpolated.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import make_interp_spline
from scipy.special import logsumexp

from bayeslin.arrays import Floats
from bayeslin.diagnostics.measured import GROUPS, Measured, by_group, error_of, leave_one_out
from bayeslin.inference.gaussian import log_determinant
from bayeslin.inference.proposal import Piece, spherical

TOLERANCE = 5e-4
"""The Monte Carlo error sought in a distance."""
_FIRST_NODES = np.array([-4.8, -3.5, -2.5, -1.6, -0.8, 0, 0.8, 1.6, 2.5, 3.5, 4.8])
_DEPTH = 30
"""Nodes this far below the peak of the log density are left out of the spline."""
_FAR, _FAR_SHARE = 1e-3, 0.2
"""A variance is ruled by its tails if this much mass on either side holds this share of it.
That of a Gaussian holds 0.02, and that of Student's t on five degrees of freedom 0.14."""
_ARITHMETIC = 1e-5
"""A floor on the error, for quadrature and rounding."""
_TAIL, _CLIFF, _GAP = -9.5, -11, 1e-4
"""Nodes are added where more than this may be missed, which is well under TOLERANCE: the log mass
beyond the last node, that at a cliff, and the share on which two splines disagree."""
_QUINTIC_NODES, _MOST_NODES = 7, 120
"""Too few nodes to compare two splines on, and the most that a ragged density may take."""


@dataclass(frozen=True, eq=False)
class Curve:
    """A normalised density on a grid."""

    grid: Floats
    versions: Floats
    """Row 0 is the estimate; each further row leaves out one group of draws."""
    interpolation_error: float = 0.0
    draws: int = 0

    @classmethod
    def normalised(cls, grid: Floats, versions: Floats, error: float = 0.0, draws: int = 0) -> Self:
        return cls(grid, versions / np.expand_dims(np.trapezoid(versions, grid), 1), error, draws)

    @classmethod
    def exact(cls, log_density: Callable[[Floats], Floats], centre: float, scale: float) -> Self:
        grid = centre + scale * np.sinh(np.linspace(-12, 12, 6001))
        return cls.normalised(grid, np.exp([log_density(grid)] * 2))

    @property
    def density(self) -> Floats:
        return self.versions[0]

    @property
    def error(self) -> float:
        """The distance expected between this curve and the true one: it bounds any TV's error."""
        changes = np.trapezoid(np.abs(self.versions[1:] - self.density), self.grid) / 2
        return float(np.hypot(error_of(changes), self.interpolation_error + _ARITHMETIC))

    def distance(self, other: Floats) -> Measured:
        """The total variation to another density, given on the grid."""
        value = np.trapezoid(np.clip(self.density - other, 0, None), self.grid)
        return Measured(float(value), self.error, self.draws)

    def quantiles(self, probabilities: Floats) -> Floats:
        """For each version."""
        cdfs = cumulative_trapezoid(self.versions, self.grid, initial=0)
        return np.array([np.interp(probabilities, cdf, self.grid) for cdf in cdfs])

    @property
    def long_tailed(self) -> bool:
        """Whether the mean and sd rest on mass that a sample would rarely meet, as a ratio's do."""
        low, middle, high = self.quantiles(np.array([_FAR, 0.5, 1 - _FAR]))[0]
        squares = self.density * (self.grid - middle) ** 2
        far = np.trapezoid(squares * ((self.grid < low) | (self.grid > high)), self.grid)
        return bool(far > _FAR_SHARE * np.trapezoid(squares, self.grid))

    def statistics(self) -> tuple[Floats, Floats]:
        """The mean, sd, 2.5% and 97.5% points, and their errors."""
        mean = np.trapezoid(self.versions * self.grid, self.grid)
        sd = np.sqrt(
            np.trapezoid(self.versions * (self.grid - np.expand_dims(mean, 1)) ** 2, self.grid)
        )
        table = np.column_stack([mean, sd, self.quantiles(np.array([0.025, 0.975]))])
        floor = 10 * (self.interpolation_error + _ARITHMETIC) * sd[0]
        return table[0], np.hypot(error_of(table[1:] - table[0]), floor)


class Slices:
    """A piece cut along its targets: theta = mean + along @ a + across @ b."""

    def __init__(self, piece: Piece, functionals: Floats) -> None:
        root, q = piece.proposal.root, len(functionals)
        basis, factor = np.linalg.qr((functionals @ root).T, mode="complete")
        signs = np.sign(np.diag(factor))
        self.piece = piece
        self.centre, self.scale = functionals @ piece.proposal.mean, factor[:q].T * signs
        self.along, self.across = root @ basis[:, :q] * signs, root @ basis[:, q:]
        self.log_volume = log_determinant(root) - log_determinant(self.scale)

    def draw(self, rng: np.random.Generator, pairs: int) -> tuple[Floats, Floats]:
        """Steps in the nuisance directions, and their log proposal density."""
        size, df = self.across.shape[1], self.piece.proposal.df
        b, log_b = spherical(rng, pairs, size, df)
        return b @ self.across.T, log_b

    def log_terms(self, a: Floats, steps: Floats, log_b: Floats) -> Floats:
        """(points, pairs): logs of unbiased estimates of the density at centre + scale @ a."""
        values = self.piece.log_grid(self.piece.proposal.mean + a @ self.along.T, steps)
        return np.logaddexp(values[:, 0], values[:, 1]) - log_b + (self.log_volume - np.log(2))


class Profile:
    """One piece's share of a target's density, accumulated at nodes that follow its shape."""

    def __init__(
        self, piece: Piece, functional: Floats, rng: np.random.Generator, pairs: int
    ) -> None:
        self.slices, self.pairs = Slices(piece, functional[None]), pairs
        drawn = self.slices.draw(rng, pairs)
        nodes, terms = np.empty(0), np.empty((0, pairs))
        new = _FIRST_NODES
        for _ in range(40):
            nodes = np.append(nodes, new)
            terms = np.vstack([terms, self.slices.log_terms(new[:, None], *drawn)])
            nodes, terms = np.sort(nodes), terms[np.argsort(nodes)]
            level = logsumexp(terms, axis=1)
            if len(nodes) > _MOST_NODES or not len(new := _more_nodes(nodes, level - level.max())):
                break
        kept = level > level.max() - _DEPTH
        self.nodes, self.level = nodes[kept], level[kept]
        self.sums = by_group(np.exp(terms[kept] - self.level[:, None]))

    def extend(self, rng: np.random.Generator, pairs: int) -> None:
        terms = self.slices.log_terms(self.nodes[:, None], *self.slices.draw(rng, pairs))
        self.sums += by_group(np.exp(terms - self.level[:, None]))
        self.pairs += pairs

    def grid(self) -> Floats:
        fine = np.interp(
            np.arange(40 * (len(self.nodes) - 1) + 1) / 40, np.arange(len(self.nodes)), self.nodes
        )
        return self.slices.centre[0] + self.slices.scale[0, 0] * fine

    def log_densities(self, grid: Floats, degree: int) -> Floats:
        """(versions, grid)."""
        a = (grid - self.slices.centre[0]) / self.slices.scale[0, 0]
        values = (
            np.log(np.maximum(leave_one_out(self.sums), 1e-12) / self.pairs) + self.level[:, None]
        )
        inside = (a >= self.nodes[0] - 1e-9) & (a <= self.nodes[-1] + 1e-9)
        out = np.full((GROUPS + 1, len(grid)), -np.inf)
        out[:, inside] = _spline(self.nodes, values, degree)(a[inside]).T
        return out


def _spline(nodes: Floats, values: Floats, degree: int) -> Callable[[Floats], Floats]:
    return make_interp_spline(nodes, values, k=min(degree, len(nodes) - 1), check_finite=False)


def _more_nodes(nodes: Floats, level: Floats) -> Floats:
    """Outwards while a tail holds mass; inwards at a cliff, or where two splines disagree."""
    outer = [1.4 * nodes[end] for end in (0, -1) if level[end] + np.log(abs(nodes[end])) > _TAIL]
    kept = level > -_DEPTH
    middles, widths = (nodes[1:] + nodes[:-1]) / 2, np.diff(nodes)
    cliff = (kept[1:] != kept[:-1]) & (np.maximum(level[1:], level[:-1]) + np.log(widths) > _CLIFF)
    inner = kept[1:] & kept[:-1]
    doubt = inner.copy()
    if kept.sum() > _QUINTIC_NODES:
        fine, coarse = (
            np.exp(_spline(nodes[kept], level[kept], k)(middles[inner])) for k in (5, 3)
        )
        doubt[inner] = np.abs(fine - coarse) * widths[inner] > _GAP * (fine @ widths[inner])
    return np.append(outer, middles[cliff | doubt])


def marginal_curve(
    pieces: Sequence[Piece],
    functional: Floats,
    rng: np.random.Generator,
    include: Floats,
    work: float = 2e9,
) -> Curve:
    """The density of `functional @ theta`, on a grid that also holds the points in `include`.

    Draws are added until the error is within tolerance or about `work` nanoseconds are spent.
    """
    most = int(np.clip(work / (30 * pieces[0].cost * len(pieces)), GROUPS, 2**16))
    first = GROUPS * int(np.clip(most // (8 * GROUPS), 1, 8))
    profiles = [Profile(piece, functional, rng, first) for piece in pieces]
    grid = np.unique(np.concatenate([include, *(profile.grid() for profile in profiles)]))

    def curve(degree: int) -> Curve:
        logs = np.array([profile.log_densities(grid, degree) for profile in profiles])
        return Curve.normalised(grid, np.exp(logs - logs.max()).sum(axis=0))

    pairs, found = first, curve(5)
    while found.error > TOLERANCE and pairs < most and pieces[0].proposal.mean.size > 1:
        wanted = min(1.3 * pairs * (found.error / TOLERANCE) ** 2, 8 * pairs, most)
        more = GROUPS * int(np.ceil((wanted - pairs) / GROUPS))
        for profile in profiles:
            profile.extend(rng, more)
        pairs, found = pairs + more, curve(5)
    error = found.distance(curve(3).density).value
    return Curve(grid, found.versions, error, 2 * pairs)
