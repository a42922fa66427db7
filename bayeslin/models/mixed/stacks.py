"""Linear algebra on very many small matrices, whose own axes come first.

LAPACK spends far longer on a call than on a 2 x 2 matrix. With the stack's axes last, each step of
a factorisation is instead one pass over a long array.
"""

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtrs

from bayeslin.arrays import Floats
from bayeslin.inference import gaussian

_SMALL = 12
"""Past this order, a call for each matrix is the faster."""


def cholesky(matrices: Floats) -> Floats:
    """Lower factors; NaN where a matrix is not positive definite."""
    out = np.zeros(matrices.shape)
    if len(out) > _SMALL:
        for at in np.ndindex(out.shape[2:]):
            root, failed = dpotrf(matrices[:, :, *at], lower=True)
            out[:, :, *at] = np.nan if failed else root
        return out
    for j in range(len(out)):
        column = matrices[j:, j]
        if j:
            column = column - np.einsum("ik...,k...->i...", out[j:, :j], out[j, :j])
        np.divide(column, np.sqrt(column[0]), out=out[j:, j])
    return out


def mended_cholesky(matrices: Floats) -> Floats:
    """Of the nearest positive-definite matrices, where quadrature or rounding has spoilt any."""
    out = cholesky(matrices)
    if (spoilt := ~np.isfinite(out[-1, -1]) & np.isfinite(matrices).all(axis=(0, 1))).any():
        out[..., spoilt] = gaussian.cholesky(matrices[..., spoilt].T).transpose(1, 2, 0)
    return out


def forward(root: Floats, right: Floats) -> Floats:
    """root^-1 right. Further axes of `right` lie between its first and the stack's."""
    size, stack = len(root), root.shape[2:]
    out = np.empty((size, *np.broadcast_shapes(right.shape[1:], stack)))
    if size > _SMALL and right.ndim > root.ndim - 1:
        right = np.broadcast_to(right, out.shape)
        for at in np.ndindex(stack):
            part = right[..., *at]
            solved = dtrtrs(root[:, :, *at], part.reshape(size, -1), lower=True)[0]
            out[..., *at] = solved.reshape(part.shape)
        return out
    for j in range(size):
        known = right[j] - np.einsum("k...,k...->...", root[j, :j], out[:j]) if j else right[0]
        np.divide(known, root[j, j], out=out[j])
    return out


def backward(root: Floats, right: Floats) -> Floats:
    """root^-T right."""
    return forward(root[::-1, ::-1].swapaxes(0, 1), right[::-1])[::-1]


def solve(root: Floats, right: Floats) -> Floats:
    """(root root')^-1 right."""
    return backward(root, forward(root, right))


def gram(rows: Floats) -> Floats:
    """(size, rows, stack) to the sums of the rows' outer products, (size, size, stack)."""
    if len(rows) <= _SMALL // 2 and rows.shape[-1] > 8:
        return np.einsum("irm,jrm->ijm", rows, rows)
    first = np.ascontiguousarray(np.moveaxis(rows, -1, 0))
    return np.moveaxis(first @ first.mT, 0, -1)


def diagonal(matrices: Floats) -> Floats:
    """As a view that can be written to."""
    return np.einsum("ii...->i...", matrices)


def log_determinant(root: Floats) -> Floats:
    return np.log(diagonal(root)).sum(axis=0)
