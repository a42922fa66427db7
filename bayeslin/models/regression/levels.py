"""Coordinates in which a factor's many levels cost little.

With one column for each level's indicator, and the other columns centred within levels, the design
is still orthonormal. Every information matrix is then diagonal but for a thin border.
"""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse
from scipy.linalg import null_space

from bayeslin.algebra.factors import BORDERED_FROM
from bayeslin.arrays import Floats, Ints
from bayeslin.models.regression.columns import Columns
from bayeslin.models.regression.space import ColumnSpace

_SPANNED = 1e-9
"""Indicators whose coordinates are this nearly orthonormal lie in the design's span."""
_TURNED: WeakKeyDictionary[ColumnSpace, ColumnSpace | None] = WeakKeyDictionary()


class LevelledColumns(Columns):
    """The leading columns have no row in common."""

    def __init__(self, levels: sparse.csr_array, rest: Floats) -> None:
        super().__init__(np.vstack([levels.toarray(), rest]))
        self._levels, self._squares, self._rest = levels, levels.power(2), Columns(rest)
        self._codes, self._values = levels.argmax(axis=0), levels.sum(axis=0)

    def gram(self, w: Floats) -> Floats:
        k, out = self._levels.shape[0], np.zeros((len(w), self.p, self.p))
        out[:, np.arange(k), np.arange(k)] = (self._squares @ w.T).T
        for j, column in enumerate(self._rest.t, k):
            out[:, j, :k] = out[:, :k, j] = (self._levels @ (w * column).T).T
        out[:, k:, k:] = self._rest.gram(w)
        return out

    def variances(self, covariance: Floats) -> Floats:
        k, codes = self._levels.shape[0], self._codes
        values = self._values.astype(covariance.dtype)
        out = np.diagonal(covariance, axis1=1, axis2=2).take(codes, axis=1) * values
        for j, column in enumerate(self._rest.like(covariance), k):
            out += (covariance[:, j] + covariance[..., j]).take(codes, axis=1) * column
        return out * values + self._rest.variances(covariance[:, k:, k:])


def by_levels(space: ColumnSpace, x: Floats) -> ColumnSpace:
    """The same space in those coordinates, if most of its columns of `x` code one factor."""
    if space.columns.p < BORDERED_FROM:
        return space
    if space not in _TURNED:
        _TURNED[space] = _turned(space, x[:, space.index[space.index < x.shape[1]]])
    return _TURNED[space] or space


def _turned(space: ColumnSpace, x: Floats) -> ColumnSpace | None:
    (n, m), t, codes = x.shape, space.columns.t, _longest_factor(x)
    sizes = np.bincount(codes)
    if len(sizes) < 0.6 * len(t):
        return None
    levels = sparse.csr_array((np.sqrt(n / sizes[codes]), (codes, np.arange(n))))
    for kept in (levels[np.flatnonzero(sizes)], levels[1:]):  # without an intercept, no reference
        turn = kept @ t[:m].T / n
        if np.abs(turn @ turn.T - np.eye(len(turn))).max() < _SPANNED:
            others, transform = null_space(turn).T, space.transform.copy()
            transform[:, :m] = transform[:, :m] @ np.vstack([turn, others]).T
            columns = LevelledColumns(kept, np.vstack([others @ t[:m], t[m:]]))
            return replace(space, columns=columns, transform=transform)
    return None


def _longest_factor(x: Floats) -> Ints:
    """Each row's place in the longest run of 0/1 columns that never overlap; 0 if it is in none."""
    best, codes, longest, length = *np.zeros((2, len(x)), np.intp), 0, 0
    for column in x.T:
        ones = column == 1
        binary = (ones | (column == 0)).all()
        if not binary or codes[ones].any():
            codes, length = np.zeros_like(codes), 0
        if binary:
            codes[ones] = length = length + 1
        if length > longest:
            best, longest = codes, length
    return best
