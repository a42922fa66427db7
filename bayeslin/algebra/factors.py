"""Factors, inverses and solutions for a batch of symmetric matrices, most of them positive."""

import numpy as np

from bayeslin.algebra import _factors
from bayeslin.arrays import Floats, Mask

_SMALL, _LARGE = 16, 100
"""The lanes beat LAPACK on any batch up to the first order, and on a full one up to the second."""


def roots(matrices: Floats) -> tuple[Floats, Mask]:
    """The lower Cholesky factors, and which matrices have one."""
    if _suited(matrices):
        return _in_lanes(matrices, None, inverted=False)
    out, found = np.zeros(matrices.shape), np.zeros(matrices.shape[:-2], bool)
    for at in np.ndindex(found.shape):
        try:
            out[at], found[at] = np.linalg.cholesky(matrices[at]), True
        except np.linalg.LinAlgError:
            continue
    return out, found


def inverse(matrices: Floats) -> Floats:
    if not _suited(matrices):
        return np.linalg.inv(matrices)
    out, found = _in_lanes(matrices, None, inverted=True)
    if not found.all():
        out[~found] = np.linalg.inv(matrices[~found])
    return out


def solve(matrices: Floats, vectors: Floats) -> Floats:
    if not _suited(matrices) or matrices.shape[:-1] != vectors.shape:
        return np.linalg.solve(matrices, vectors[..., None])[..., 0]
    out, found = _in_lanes(matrices, vectors, inverted=True)
    if not found.all():
        out[~found] = np.linalg.solve(matrices[~found], vectors[~found, :, None])[..., 0]
    return out


def _suited(matrices: Floats) -> bool:
    p = matrices.shape[-1]
    return matrices.size > 0 and p <= min(_SMALL + 5 * (matrices.size // p**2 - 1), _LARGE)


def _in_lanes(matrices: Floats, vectors: Floats | None, inverted: bool) -> tuple[Floats, Mask]:
    p = matrices.shape[-1]
    stack = np.ascontiguousarray(matrices, float).reshape(-1, p, p)
    out = np.zeros((matrices if vectors is None else vectors).shape)
    found = np.empty(len(stack), np.uint8)
    if vectors is not None:
        vectors = np.ascontiguousarray(vectors, float).reshape(-1, p)
    _factors.factor(stack, vectors, inverted, out.reshape(-1), found)
    return out, found.view(bool).reshape(matrices.shape[:-2])
