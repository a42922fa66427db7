"""Bases for a smooth function of one variable.

Each is a sequence of functions of which any leading part is itself a basis, so that one
factorisation serves every size. The first is always z: a smooth of size 1 is a straight line.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayeslin.arrays import Floats, Ints

_MAX_KNOTS = 4096
_DEPENDENT = 1e-5
"""A function that keeps less than this share of its norm adds nothing to those before it."""


def _default(t: Floats, u: Floats, count: int) -> Floats:
    return np.vstack([t**2, np.cos(np.pi * np.arange(1, count)[:, None] * u)])


def _fourier(t: Floats, u: Floats, count: int) -> Floats:
    k = np.arange(count)[:, None]
    return np.cos(2 * np.pi * (k // 2 + 1) * u - np.pi / 2 * (k % 2))


def _legendre(t: Floats, u: Floats, count: int) -> Floats:
    return np.polynomial.legendre.legvander(2 * u - 1, count + 1).T[2:]


def _dyadic(count: int) -> tuple[Floats, Floats]:
    """The centres 1/2, 1/4, 3/4, 1/8, ... and the half-widths of their intervals."""
    k = np.arange(1, count + 1)[:, None]
    level = 2.0 ** np.floor(np.log2(k))
    return (k - level + 0.5) / level, 0.5 / level


def _haar(t: Floats, u: Floats, count: int) -> Floats:
    centre, half = _dyadic(count)
    position = (np.minimum(u, 1 - 1e-12) - centre) / half
    return np.where(position < 0, 1.0, -1.0) * ((position >= -1) & (position < 1))


def _bspline(t: Floats, u: Floats, count: int) -> Floats:
    """The cubic polynomials, then one cubic B-spline for each knot that a halving adds."""
    centre, half = _dyadic(count)
    distance = np.abs(u - centre) / half
    bumps = np.clip(2 - distance, 0, None) ** 3 - 4 * np.clip(1 - distance, 0, None) ** 3
    return np.vstack([t**2, t**3, bumps])[:count]


BASES: dict[str, Callable[[Floats, Floats, int], Floats]] = {
    "default": _default,
    "fourier": _fourier,
    "legendre": _legendre,
    "haar": _haar,
    "bspline": _bspline,
}
"""Each gives `count` functions, one per row, of the position t and the warped position u."""


@dataclass(frozen=True, eq=False)
class Basis:
    """Functions of z that are orthonormal, with mean 0, over the sample that they were learnt on.

    t is z's position in its range, on [0, 1]; u is the average of t and z's rank on [0, 1].
    Ranks alone cannot follow a long tail, and the range alone wastes its resolution on one.
    """

    kind: str
    knots: Floats
    ranks: Floats
    kept: Ints
    """Which of the raw functions are independent of those before them."""
    factor: Floats
    """R of the QR factorisation of the kept functions, the constant first."""

    @classmethod
    def learn(cls, kind: str, z: Floats, weights: Floats, size: int) -> Self:
        """At most `size` functions: fewer where ties leave no room for more."""
        knots, inverse = np.unique(z, return_inverse=True)
        mass = np.bincount(inverse, weights) / weights.sum()
        ranks = np.cumsum(mass) - mass / 2
        ranks = (ranks - ranks[0]) / (ranks[-1] - ranks[0])
        some = np.unique(np.linspace(0, len(knots) - 1, _MAX_KNOTS).round().astype(int))
        size = min(size, len(knots) - 1)
        spare = 0 if len(knots) > 4 * size else size + 2  # ties may make some functions dependent
        basis = cls(kind, knots[some], ranks[some], np.arange(size + 1 + spare), np.empty(0))
        factor = np.linalg.qr((basis._raw(knots) * np.sqrt(mass)).T, mode="r")
        kept = _independent(factor)[: size + 1]
        factor = np.linalg.qr(factor[:, kept], mode="r")
        return replace(basis, kept=kept, factor=factor * np.sign(np.diag(factor))[:, None])

    @property
    def size(self) -> int:
        return len(self.kept) - 1

    @property
    def span(self) -> tuple[float, float]:
        """The range of z that the sample covers."""
        return float(self.knots[0]), float(self.knots[-1])

    def __call__(self, z: Floats) -> Floats:
        """One row per z. Beyond the sample's range, each function keeps its value at the end."""
        return self._raw(np.clip(z, *self.span)).T @ np.linalg.inv(self.factor)[:, 1:]

    def _raw(self, z: Floats) -> Floats:
        low, high = self.span
        t = (z - low) / (high - low)
        u = (t + np.interp(z, self.knots, self.ranks)) / 2
        rest = BASES[self.kind](t, u, max(int(self.kept[-1]) - 1, 1))
        return np.vstack([np.ones_like(t), t, rest])[self.kept]


def _independent(columns: Floats) -> Ints:
    """The columns that the earlier ones do not span."""
    pivots = np.abs(np.diag(np.linalg.qr(columns, mode="r")))
    floor = _DEPENDENT * np.linalg.norm(columns, axis=0) + 1e-12
    weak = np.flatnonzero(pivots <= floor[: len(pivots)])
    if not len(weak):
        return np.arange(len(pivots))
    others = np.delete(np.arange(columns.shape[1]), weak[0])
    return others[_independent(columns[:, others])]
