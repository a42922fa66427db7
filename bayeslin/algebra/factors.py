"""Factors, inverses and solutions for a batch of symmetric matrices, most of them positive.

Small matrices go through the vector lanes, and large ones through LAPACK. A large one that is
diagonal but for a border is first reduced to its Schur complement.
"""

from typing import NamedTuple

import numpy as np

from bayeslin.algebra import _factors
from bayeslin.arrays import Floats, Mask

_SMALL, _LARGE = 16, 100
"""The lanes beat LAPACK on any batch up to the first order, and on a full one up to the second."""
BORDERED_FROM = 40
"""The least order at which a diagonal block is worth looking for."""


def roots(matrices: Floats) -> tuple[Floats, Mask]:
    """The lower Cholesky factors, and which matrices have one."""
    if _suited(matrices):
        return _in_lanes(matrices, None, inverted=False)
    if split := _bordered(matrices):
        k, out = split.diagonal.shape[1], np.zeros(matrices.shape)
        out[:, np.arange(k), np.arange(k)] = root = np.sqrt(split.diagonal)
        out[:, k:, :k] = split.slopes * root[:, None]
        out[:, k:, k:], found = roots(split.complement)
        return out, found
    out, found = np.zeros(matrices.shape), np.zeros(matrices.shape[:-2], bool)
    for at in np.ndindex(found.shape):
        try:
            out[at], found[at] = np.linalg.cholesky(matrices[at]), True
        except np.linalg.LinAlgError:
            continue
    return out, found


def are_positive(matrices: Floats) -> Mask:
    return roots(split.complement if (split := _bordered(matrices)) else matrices)[1]


def inverse(matrices: Floats) -> Floats:
    if split := _bordered(matrices):
        batch, border, k = split.slopes.shape
        reach = np.dstack([-split.slopes, np.broadcast_to(np.eye(border), (batch, border, border))])
        out = reach.mT @ (inverse(split.complement) @ reach)
        out[:, np.arange(k), np.arange(k)] += 1 / split.diagonal
        return out
    if not _suited(matrices):
        return np.linalg.inv(matrices)
    out, found = _in_lanes(matrices, None, inverted=True)
    if not found.all():
        out[~found] = np.linalg.inv(matrices[~found])
    return out


def solve(matrices: Floats, vectors: Floats) -> Floats:
    paired = matrices.shape[:-1] == vectors.shape
    if paired and (split := _bordered(matrices)):
        head, tail = np.split(vectors, [split.diagonal.shape[1]], axis=1)
        tail = solve(split.complement, tail - np.matvec(split.slopes, head))
        return np.hstack([head / split.diagonal - np.vecmat(tail, split.slopes), tail])
    if not (paired and _suited(matrices)):
        return np.linalg.solve(matrices, vectors[..., None])[..., 0]
    out, found = _in_lanes(matrices, vectors, inverted=True)
    if not found.all():
        out[~found] = np.linalg.solve(matrices[~found], vectors[~found, :, None])[..., 0]
    return out


class _Bordered(NamedTuple):
    diagonal: Floats
    slopes: Floats
    """The border's rows, over the diagonal."""
    complement: Floats


def _bordered(matrices: Floats) -> _Bordered | None:
    """The parts, if a leading block of over half their order is diagonal and positive in all."""
    if matrices.ndim != 3 or not len(matrices) or (p := matrices.shape[1]) < BORDERED_FROM:
        return None
    k = int(np.append(matrices[0, 0, 1 : p - 1] != 0, True).argmax()) + 1
    diagonal = np.diagonal(block := matrices[:, :k, :k], axis1=1, axis2=2)
    if 2 * k <= p or not (diagonal > 0).all() or np.count_nonzero(block != 0) > diagonal.size:
        return None
    slopes = matrices[:, k:, :k] / diagonal[:, None]
    return _Bordered(diagonal, slopes, matrices[:, k:, k:] - slopes @ matrices[:, :k, k:])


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
