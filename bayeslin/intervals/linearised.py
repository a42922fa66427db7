"""A batch of fits as weighted least squares, and the units that the jackknife deletes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from bayeslin.arrays import Floats, Ints
from bayeslin.inference.gaussian import cholesky

SINGULAR = 1e-8
"""A unit with a leverage this close to one determines some direction by itself."""
CARRIED = 1e-9
"""The share of a target's variance in such directions that is more than rounding error."""
CACHE = 2**17
"""Members are taken a few at a time, so that their temporaries hold about this many numbers."""


@dataclass(frozen=True, eq=False)
class Units:
    """What the data's independent pieces are: rows, unless there are `clusters`."""

    clusters: Ints | None = None
    """(n,): each row's cluster, numbered from zero without gaps."""
    strata: Ints | None = None
    """(n,): each row's stratum, likewise. A cluster lies in one stratum."""
    sampling: Floats | None = None
    """(n,): sampling weights, which `weight` and `score` must already include."""
    binary: bool = False
    """Whether each row is one binary trial."""

    @property
    def plain_rows(self) -> bool:
        return self.clusters is None and self.strata is None and self.sampling is None

    def codes(self, n: int) -> Ints:
        return np.arange(n) if self.clusters is None else self.clusters


@dataclass(frozen=True, eq=False)
class Linearised:
    """Every array has a leading axis over members, of length one if they all share it.

    Row i adds `score[i] x[i]` to the estimating equation, and `weight[i] x[i] x[i]'` to its slope.
    For least squares these are the residual and one.
    """

    t: Floats
    """(batch, p, n): the design, one column per row of the array."""
    weight: Floats
    """(batch, n)."""
    score: Floats
    """(batch, n)."""
    covariance: Floats
    """(batch, p, p): the inverse of X' diag(weight) X over all copies, plus any ridge."""
    gradient: Floats
    """(batch, q, p): the targets, as weights on the coefficients."""
    copies: Floats | None = None
    """(batch, units): how many independent units each row or cluster stands for. Its `weight` and
    `score` are those of one copy."""
    direction: Floats | None = None
    """(batch, q, P): how each estimate answers to the score, if not by `gradient @ covariance`.
    With further parameters, or where the observed information differs, P >= p."""
    rest: Floats | None = None
    """(batch, k, n): further scores, for the last k of those P. They add no leverage."""
    spread: Floats | None = None
    """(batch, n): each row's x' covariance x, if it is already known."""
    core: Floats | None = None
    """(1, q, p): what no single unit may determine, if less than all of `gradient`. An average
    effect leans a little on every coefficient, and `adjusted` scales up for any that it misses."""

    def __len__(self) -> int:
        return len(self.score)

    def take(self, members: slice | Ints) -> Self:
        parts = {name: getattr(self, name) for name in self.__dataclass_fields__}
        varying = {name: part for name, part in parts.items() if part is not None and len(part) > 1}
        return replace(self, **{name: part[members] for name, part in varying.items()})

    @property
    def guarded(self) -> Floats:
        return self.gradient if self.core is None else self.core

    @cached_property
    def root(self) -> Floats:
        """`root' x` is a row in coordinates where the information is the identity."""
        return cholesky(self.covariance)

    @cached_property
    def response(self) -> Floats:
        """The coefficients' part of `direction`."""
        if self.direction is None:
            return self.gradient @ self.covariance
        return self.direction[..., : self.t.shape[1]]

    def further(self) -> Floats | None:
        """(batch, q, n): each row's pull on each estimate through `rest`."""
        if self.rest is None or self.direction is None:
            return None
        return self.direction[..., -self.rest.shape[1] :] @ self.rest


class Traces(NamedTuple):
    """By member and target. If the model is right, the jackknife's variance is a quadratic form
    in independent errors, with matrix M."""

    variance: Floats
    """The estimate's own variance, in the same units."""
    first: Floats
    """tr M."""
    second: Floats
    """tr M^2."""


def overlap(t: Floats, covariance: Floats, owner: Ints, values: Floats) -> Floats:
    """For each row v of `values`, the sum over pairs of rows of v[i] v[j] (x[i]' C x[j])^2.

    `owner` says which member's design and covariance C each takes. The pairs are never all held.
    """
    (_, p, n), out = t.shape, np.empty(len(values))
    most = np.bincount(owner).max(initial=0)
    if most * p * p < n * (p + most):
        count = max(CACHE // (n * p), 1)
        for some in (slice(i, i + count) for i in range(0, len(values), count)):
            x = t[0] if len(t) == 1 else t[owner[some]]
            product = covariance[owner[some] % len(covariance)] @ ((x * values[some, None]) @ x.mT)
            out[some] = (product * product.mT).sum(axis=(1, 2))
        return out
    for member in np.unique(owner):  # with many targets, a strip of pairs at a time is cheaper
        x, own = t[member % len(t)], values[owner == member]
        left = x.T @ covariance[member % len(covariance)]
        strips = (slice(i, i + p) for i in range(0, n, p))
        out[owner == member] = sum(
            np.vecdot(own @ np.square(left @ x[:, rows]), own[:, rows]) for rows in strips
        )
    return out
