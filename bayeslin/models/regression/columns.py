"""Products of one design matrix with a batch of weights or covariances."""

from functools import cached_property

import numpy as np

from bayeslin.arrays import Floats
from bayeslin.inference.newton import invertible

_OUTER_ENTRIES = 4_000_000
_OUTER_BATCH = 8
"""The smallest batch for which one product with the rows' outer products beats a loop."""
_ROW_BLOCK = 2048


class Normal:
    """The normal equations of least squares under these weights, each part found on first use."""

    def __init__(self, columns: "Columns", w: Floats) -> None:
        self._columns, self.w = columns, w
        self.gram = columns.gram(w)

    @cached_property
    def inverse(self) -> Floats:
        return np.linalg.inv(invertible(self.gram))

    @cached_property
    def spread(self) -> Floats:
        """Each row's x' inverse x."""
        return self._columns.variances(self.inverse)


class Columns:
    """A design matrix, stored one column per row of `t`."""

    def __init__(self, t: Floats) -> None:
        self.t = np.ascontiguousarray(t)
        self.p, self.n = t.shape
        self._normal: Normal | None = None

    @cached_property
    def t32(self) -> Floats:
        return self.t.astype(np.float32)

    def normal(self, w: Floats) -> Normal:
        """The latest are kept: a fit asks several times, and simulation never changes them."""
        normal = self._normal
        if normal is None or not np.array_equal(normal.w, w):
            normal = self._normal = Normal(self, w.copy())
        return normal

    def gram(self, w: Floats) -> Floats:
        """X' diag(w) X for each row of `w`, in the precision of `w` where that is faster."""
        if self._batched(len(w)):
            return (w @ self._outer(w).T)[:, self._slot].astype(float, copy=False)
        out = np.zeros((len(w), self.p, self.p))
        signed = bool((w < 0).any())
        factors = w if signed else np.sqrt(w)
        for rows in self._blocks():
            block = self._like(w)[:, rows]
            for total, factor in zip(out, factors[:, rows], strict=True):
                scaled = block * factor
                total += scaled @ (block if signed else scaled).T  # a symmetric product costs half
        return out

    def variances(self, covariance: Floats) -> Floats:
        """x' C x for each row x of the design and each C."""
        if self._batched(len(covariance)):
            i, j = self._pairs
            return (covariance[:, i, j] * (2 - (i == j)).astype(np.float32)) @ self._outer(
                covariance
            )
        out = np.empty((len(covariance), self.n), covariance.dtype)
        for rows in self._blocks():
            block = self._like(covariance)[:, rows]
            for row, matrix in zip(out, covariance, strict=True):
                row[rows] = np.einsum("jn,jn->n", matrix @ block, block)
        return out

    def _batched(self, batch: int) -> bool:
        small = self.n * self.p * (self.p + 1) <= 2 * _OUTER_ENTRIES
        return small and batch >= max(_OUTER_BATCH, self.p // 2)

    def _blocks(self) -> list[slice]:
        return [slice(i, i + _ROW_BLOCK) for i in range(0, self.n, _ROW_BLOCK)]

    def _like(self, other: Floats) -> Floats:
        return self.t32 if other.dtype == np.float32 else self.t

    def _outer(self, like: Floats) -> Floats:
        return self._outer32 if like.dtype == np.float32 else self._outer64

    @cached_property
    def _pairs(self) -> tuple[np.ndarray, ...]:
        return np.triu_indices(self.p)

    @cached_property
    def _slot(self) -> np.ndarray:
        """Where each entry of a symmetric matrix lies in its packed upper triangle."""
        i, j = self._pairs
        slot = np.empty((self.p, self.p), dtype=np.intp)
        slot[i, j] = slot[j, i] = np.arange(len(i))
        return slot

    @cached_property
    def _outer64(self) -> Floats:
        return np.vstack([self.t[i] * self.t[i:] for i in range(self.p)])

    @cached_property
    def _outer32(self) -> Floats:
        return self._outer64.astype(np.float32)
