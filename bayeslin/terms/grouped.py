"""Random effects: their factors, and the parameters of their covariance.

All the terms' columns have one block-diagonal covariance, sigma^2 L L', where sigma is the noise
level (1 if the family has none). There is one parameter for each free entry of the lower triangle
L, in either of two forms: the `entries` themselves, or `phi`, which holds the log of a column's sd
over sigma for a diagonal entry, and the artanh of a partial correlation for any other.
A model's parameters end with phi. Here they run along the first axis, and further axes broadcast.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import numpy as np
from scipy.linalg import block_diag
from scipy.special import softmax

from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.data import Grouping
from bayeslin.errors import InputError

LARGEST_SD = 10.0
"""On a link's scale, the default prior fades out here. Such groups are all but deterministic."""
_REACH = 5.0
"""In sds: beyond it lies less than a millionth of a normal law."""

_ROUNDING = 1e-12
"""A correlation matrix may have an eigenvalue this far below zero and still be possible."""


@dataclass(frozen=True, eq=False)
class GroupingFactor:
    """The terms that share a grouping factor."""

    name: str
    levels: tuple[Any, ...]
    codes: Ints
    x: Floats
    """(columns, n), in the working basis."""
    span: slice
    """Its columns among those of all the factors."""

    @property
    def count(self) -> int:
        return len(self.levels)

    @property
    def size(self) -> int:
        """How many effects it has."""
        return self.count * len(self.x)


@dataclass(frozen=True, eq=False)
class Grouped:
    factors: tuple[GroupingFactor, ...]
    """The one with the most effects first."""
    terms: tuple[int, ...]
    """The design's groupings, in the order of the columns."""
    columns: tuple[tuple[str, str], ...]
    """Each column's name and factor."""
    basis: Floats
    """From effects on the working columns to effects on the user's."""
    blocks: tuple[range, ...]
    """The sets of columns that may be correlated."""

    @classmethod
    def build(cls, groupings: Sequence[Grouping]) -> Self:
        """Slopes are scaled, and centred where that leaves the model as it is, so that phi and its
        default prior depend on no column's units or origin."""
        sharing: dict[str, list[int]] = {}
        for i, each in enumerate(groupings):
            sharing.setdefault(each.factor, []).append(i)
        order = sorted(
            sharing.values(),
            key=lambda own: -sum(len(groupings[i].levels) * len(groupings[i].names) for i in own),
        )
        factors, bases, blocks = [], [], []
        columns: list[tuple[str, str]] = []
        for own in order:
            first, x = len(columns), []
            for term in (groupings[i] for i in own):
                at = range(len(columns), len(columns) + len(term.names))
                blocks += [at] if term.correlated else [range(a, a + 1) for a in at]
                columns += [(name, term.factor) for name in term.names]
                bases.append(_basis(term))
                x.append((term.x @ bases[-1]).T)
            span = slice(first, len(columns))
            factors.append(GroupingFactor(term.factor, term.levels, term.codes, np.vstack(x), span))
        terms = tuple(i for own in order for i in own)
        return cls(tuple(factors), terms, tuple(columns), block_diag(*bases), tuple(blocks))

    @cached_property
    def pairs(self) -> list[tuple[int, int]]:
        """Each parameter's row and column in L."""
        return [
            pair
            for block in self.blocks
            for pair in (*((a, a) for a in block), *((a, b) for b, a in combinations(block, 2)))
        ]

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Of the sds and correlations that `reported` gives."""
        names, factors = zip(*self.columns, strict=True)
        return tuple(
            f"sd({names[a]} | {factors[a]})"
            if a == b
            else f"cor({names[b]}, {names[a]} | {factors[a]})"
            for a, b in self.pairs
        )

    @cached_property
    def is_sd(self) -> Mask:
        return np.array([a == b for a, b in self.pairs])

    @cached_property
    def rows(self) -> Ints:
        return np.array([a for a, _ in self.pairs])

    @property
    def size(self) -> int:
        return len(self.pairs)

    def root(self, entries: Floats) -> Floats:
        """L, along the first two axes."""
        out = np.zeros((len(self.columns), len(self.columns), *entries.shape[1:]))
        out[tuple(zip(*self.pairs, strict=True))] = entries
        return out

    def entries(self, phi: Any, library: Any = np) -> Any:
        """With `pytensor.tensor` as the `library`, a list of graphs."""
        left = {a: library.exp(phi[j]) for j, (a, b) in enumerate(self.pairs) if a == b}
        out: dict[int, Any] = dict.fromkeys(range(self.size))
        for j, (a, b) in enumerate(self.pairs):
            if a != b:
                out[j], left[a] = left[a] * library.tanh(phi[j]), left[a] / library.cosh(phi[j])
        diagonal = {j: left[a] for j, (a, b) in enumerate(self.pairs) if a == b}
        found = list((out | diagonal).values())
        return np.stack(found) if library is np else found

    def phi(self, entries: Floats) -> Floats:
        """Not finite where the covariance is singular."""
        root = self.root(entries)
        root *= np.where(np.einsum("aa...->a...", root) < 0, -1, 1)  # a column's sign is arbitrary
        left = np.sqrt(np.cumsum(root[:, ::-1] ** 2, axis=1)[:, ::-1])
        return np.array(
            [
                np.log(left[a, 0]) if a == b else np.arctanh(root[a, b] / left[a, b])
                for a, b in self.pairs
            ]
        )

    def reported(self, entries: Floats, sigma: Any = 1.0) -> Floats:
        """The sds and correlations of the effects on the user's columns."""
        root = np.tensordot(self.basis, self.root(entries), 1)
        sd = np.sqrt((root**2).sum(axis=1))
        return np.array(
            [
                sigma * sd[a] if a == b else (root[a] * root[b]).sum(axis=0) / (sd[a] * sd[b])
                for a, b in self.pairs
            ]
        )

    def from_reported(self, values: Floats) -> Floats:
        """A square root of the working covariance, given what `reported` gives."""
        sd, correlation = np.empty(len(self.columns)), np.eye(len(self.columns))
        for name, value, (a, b) in zip(self.names, values, self.pairs, strict=True):
            if a != b:
                correlation[a, b] = correlation[b, a] = value
            elif value < 0:
                raise InputError(f"The true {name} must be zero or more; got {value:g}.")
            else:
                sd[a] = value
        root = np.zeros_like(correlation)
        for block in self.blocks:
            variances, vectors = np.linalg.eigh(correlation[np.ix_(block, block)])
            if variances[0] < -_ROUNDING:
                raise InputError(
                    f"The true correlations for {self.columns[block[0]][1]} are impossible. Each "
                    "must lie between -1 and 1, and together they must be consistent."
                )
            root[np.ix_(block, block)] = vectors * np.sqrt(np.maximum(variances, 0))
        return np.linalg.solve(self.basis, sd[:, None] * root)

    def spread(self, groupings: Sequence[Grouping], entries: Floats) -> Floats:
        """The variance, over sigma^2, of the effects in each row of `groupings`, as (..., rows)."""
        x = np.hstack([groupings[i].x for i in self.terms]) @ self.basis
        root = np.moveaxis(self.root(entries), (0, 1), (-2, -1))
        products = (x[:, :, None] * x[:, None]).reshape(len(x), -1)
        return np.maximum((root @ root.mT).reshape(*root.shape[:-2], -1) @ products.T, 0)


def averaged(function: Callable[[Floats], Floats], eta: Floats, variance: Floats) -> Floats:
    """The mean of `function(eta + u)` for normal u, by the trapezoid rule.

    Its steps are under a unit of eta, which resolves any link. Its range allows for exp(u), whose
    mass lies a variance away.
    """
    sd = np.sqrt(variance)
    widest = min(float(np.nan_to_num(sd).max()), 2 * LARGEST_SD)
    step = 1 / np.hypot(1, 1.5 * widest)
    half = int((_REACH + min(widest, _REACH)) / step) + 1
    z = step * np.arange(-half, half + 1)
    weights = softmax(-(z**2) / 2)
    terms = (weight * function(eta + point * sd) for point, weight in zip(z, weights, strict=True))
    return np.asarray(sum(terms))


def _basis(term: Grouping) -> Floats:
    basis = np.eye(len(term.names))
    if term.correlated and (term.x[:, 0] == 1).all():
        basis[0, 1:] = -term.x[:, 1:].mean(axis=0)
    return basis / np.sqrt(((term.x @ basis) ** 2).mean(axis=0))
