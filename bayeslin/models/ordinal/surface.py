"""The penalised likelihood of an ordinal model.

The penalty is half the log determinant of the expected information, of the coefficients and the
thresholds together. When two groups share just one category, a coefficient and that category's gap
can grow as one, and only the whole determinant holds them back.

The gaps are like a precision: left alone, they grow with every coefficient that is fitted, and the
coefficients with them. A tilt in their logarithms turns the penalty's slope into Kosmidis's (2014)
adjustment of their scores, which takes that bias away.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, cast

import numpy as np

from bayeslin.algebra.factors import inverse
from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.families.cumulative import OPEN
from bayeslin.families.ordinal import Ordinal
from bayeslin.inference.gaussian import cholesky, log_determinant
from bayeslin.inference.newton import invertible
from bayeslin.models.regression.density import Density

_MOST = 0.5
"""The most that a tilt may take from a category, as a share of its rows. All would close it."""
_CONDITION = 1e12
"""Past this condition number, the determinant is mostly rounding error."""
_STEEP = 30.0
"""A density over a chance has a larger logarithm only where both have underflowed."""
_STEP = 0.01
"""For a difference in the latent noise."""


@dataclass(frozen=True, eq=False)
class OrdinalSurface:
    density: Density
    tilt: Floats
    """(batch, gaps)."""

    @classmethod
    def level(cls, density: Density, size: int) -> Self:
        """The penalty takes half a row from each narrow category, and this tilt gives that back."""
        return cls(density, np.full((size, len(density.family.free) - 1), 0.5))

    def adjusted(self, theta: Floats) -> Self:
        """With Kosmidis's slope in the gaps at `theta`."""
        density, gaps = self.density, np.arange(self.tilt.shape[1]) + 1
        tilt = Cuts(density, theta).excess[:, density.columns.p + 1 :]
        counts = np.vecdot(density.y[:, None] == gaps[:, None], density.w[:, None])
        return replace(self, tilt=np.fmax(tilt, 0.5 - _MOST * counts))

    def take(self, members: Ints | Mask) -> Self:
        return replace(self, density=self.density.take(members), tilt=self.tilt[members])

    def score(self, theta: Floats) -> Floats:
        return self._gradient(Cuts(self.density, theta))

    def evaluate(self, theta: Floats) -> tuple[Floats, Floats, Floats]:
        density, at = self.density, Cuts(self.density, theta)
        value = at.log_likelihood + log_determinant(cholesky(at.fisher))
        value += density.penalty.log(theta) + np.vecdot(
            theta[:, density.columns.p + 1 :], self.tilt
        )
        sound = np.abs(np.einsum("bii,bii->b", at.fisher, at.covariance)) < _CONDITION
        return np.where(sound, value, -np.inf), self._gradient(at), at.curvature

    def _gradient(self, at: "Cuts") -> Floats:
        gradient = at.summed(at.pulls + at.penalty_pulls) + self.density.penalty.score(at.theta)
        gradient[:, self.density.columns.p + 1 :] += self.tilt
        return gradient


@dataclass(frozen=True, eq=False)
class Cuts:
    """A cut is a threshold less a row's predictor. Arrays by cut are (threshold, member, row).

    A row's information about its cuts is tridiagonal, and is held as a `diagonal` and what is
    `beside` it. Matrices are of the coefficients and the thresholds, unless they say otherwise.
    """

    density: Density
    theta: Floats

    @property
    def family(self) -> Ordinal:
        return cast(Ordinal, self.density.family)

    @cached_property
    def cuts(self) -> Floats:
        thresholds = self.family.thresholds(self.density.scales(self.theta))
        return thresholds.T[..., None] - self.density.predictor(self.theta)

    @cached_property
    def _log_chances(self) -> Floats:
        ends = np.empty((self.family.categories + 1, *self.cuts.shape[1:]))
        ends[0], ends[1:-1], ends[-1] = -OPEN, self.cuts, OPEN
        return self.family.link.log_between(ends[:-1], ends[1:])

    @cached_property
    def _densities(self) -> tuple[Floats, Floats, Floats]:
        """The noise's at each cut; and that over the chance of the category below, and above."""
        log, chances = self.family.link.log_slope(self.cuts), self._log_chances
        below, above = (np.exp(np.fmin(log - each, _STEEP)) for each in (chances[:-1], chances[1:]))
        return np.exp(log), below, above

    @cached_property
    def _bend(self) -> Floats:
        return self.family.link.curvature(self.cuts)

    @cached_property
    def _seen(self) -> Mask:
        """By category: whether each row is in it."""
        return self.density.y == np.arange(self.family.categories)[:, None, None]

    @property
    def log_likelihood(self) -> Floats:
        return np.vecdot(self._log_chances.sum(axis=0, where=self._seen), self.density.w)

    @cached_property
    def _own(self) -> tuple[Floats, Floats]:
        """The last two of `_densities`, kept only at the top and the bottom of a row's category."""
        _, below, above = self._densities
        return below * self._seen[:-1], above * self._seen[1:]

    @property
    def pulls(self) -> Floats:
        """The log likelihood's gradient in the cuts."""
        return np.subtract(*self._own)

    @cached_property
    def _jacobian(self) -> Floats:
        """Of the coefficients and the thresholds, in theta."""
        (size, width), p = self.theta.shape, self.density.columns.p
        jacobian = np.tile(np.eye(width), (size, 1, 1))
        jacobian[:, p:, p:] = np.tri(width - p)
        jacobian[..., p + 1 :] *= np.exp(self.theta[:, None, p + 1 :])
        return jacobian

    def summed(self, pulls: Floats) -> Floats:
        """From a gradient in the cuts to one in theta."""
        t, w = self.density.columns.t, self.density.w
        gradient = np.hstack([-(pulls.sum(axis=0) * w) @ t.T, np.vecdot(pulls, w).T])
        return np.vecmat(gradient, self._jacobian)

    def _information(self, diagonal: Floats, beside: Floats) -> Floats:
        columns, w, (size, width) = self.density.columns, self.density.w, self.theta.shape
        p, sums, out = columns.p, _row_sums(diagonal, beside) * w, np.zeros((size, width, width))
        out[:, :p, :p] = columns.gram(sums.sum(axis=0))
        out[:, p:, :p] = -(sums @ columns.t.T).swapaxes(0, 1)
        out[:, :p, p:] = out[:, p:, :p].mT
        j = np.arange(p, width)
        out[:, j, j] = np.vecdot(diagonal, w).T
        out[:, j[1:], j[:-1]] = out[:, j[:-1], j[1:]] = np.vecdot(beside, w).T
        self.density.penalty.add_information(self.theta, out)
        return out

    @cached_property
    def _expected(self) -> tuple[Floats, Floats]:
        slope, below, above = self._densities
        return slope * (below + above), -above[:-1] * slope[1:]

    @cached_property
    def fisher(self) -> Floats:
        return invertible(self._information(*self._expected))

    @cached_property
    def covariance(self) -> Floats:
        return inverse(self.fisher)

    @cached_property
    def _variances(self) -> tuple[Floats, Floats]:
        """Of each cut, and its covariance with the next."""
        columns, covariance, p = self.density.columns, self.covariance, self.density.columns.p
        half = columns.variances(covariance[:, :p, :p]) / 2
        half = half - covariance[:, p:, :p].swapaxes(0, 1) @ columns.t
        own, next_ = (np.diagonal(covariance[:, p:, p:], k, 1, 2).T[..., None] for k in (0, 1))
        return own + 2 * half, next_ + half[:-1] + half[1:]

    @cached_property
    def penalty_pulls(self) -> Floats:
        """Half the log determinant's gradient in the cuts."""
        (slope, below, above), (variance, covariance) = self._densities, self._variances
        diagonal, beside = self._expected
        # By category, the variance of its log chance.
        spread = np.zeros_like(self._log_chances)
        spread[:-1] = below**2 * variance
        spread[1:] += above**2 * variance
        spread[1:-1] -= 2 * above[:-1] * below[1:] * covariance
        leverage = _row_sums(diagonal * variance, beside * covariance)
        return self._bend * leverage + slope * np.diff(spread, axis=0) / 2

    @cached_property
    def excess(self) -> Floats:
        """Kosmidis's adjustment of the score, less the penalty's gradient."""
        (slope, below, above), (variance, _) = self._densities, self._variances
        added = np.diff(slope * self._bend * variance / 2, axis=0, prepend=0, append=0)
        return self.summed(below * added[:-1] - above * added[1:] - self.penalty_pulls)

    @property
    def curvature(self) -> Floats:
        """In theta, roughly: the observed information, and that of Firth's pseudo-observations."""
        (top, bottom), bend = self._own, self._bend
        steepening = (bend - self.family.link.curvature(self.cuts + _STEP)) / _STEP
        firmness = _row_sums(*self._expected) * self._variances[0] * steepening / 2
        diagonal = top * (top - bend) + bottom * (bottom + bend) + firmness
        information = self._information(diagonal, -bottom[:-1] * top[1:])
        return self._jacobian.mT @ information @ self._jacobian

    def _moves(self, direction: Floats) -> Iterator[Floats]:
        """In the cuts, for each of the directions (batch, q, P) in theta."""
        t = self.density.columns.t
        for each in (direction @ self._jacobian.mT).swapaxes(0, 1):
            yield each[:, len(t) :].T[..., None] - each[:, : len(t)] @ t

    def _totals(self, terms: Floats) -> Floats:
        """Over cuts and rows. Those that are far out in a tail count for nothing."""
        return np.vecdot(np.where(np.isfinite(terms), terms, 0).sum(axis=0), self.density.w)

    def covariation(self, direction: Floats) -> Floats:
        """Along each direction, that of the score and the second derivative."""
        slope, ratio, out = self._densities[0], np.exp(-self._log_chances / 2), []
        for moves in self._moves(direction):
            first, second = (
                np.diff(part, axis=0, prepend=0, append=0) * ratio
                for part in (slope * moves, slope * moves**2 * self._bend)
            )
            out.append(self._totals(first * (second - first**2 * ratio)))
        return np.column_stack(out)

    def steps(self, direction: Floats) -> Floats:
        """The mean square of the move in each direction's score when a row crosses a threshold."""
        information = _row_sums(*self._expected)
        mass = information * (information / self._densities[0]) ** 2
        squares = (moves * moves for moves in self._moves(direction))
        return np.column_stack([self._totals(mass * each * each) for each in squares])


def _row_sums(diagonal: Floats, beside: Floats) -> Floats:
    sums = diagonal.copy()
    sums[:-1] += beside
    sums[1:] += beside
    return sums
