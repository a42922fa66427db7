"""Directions in which the likelihood rises for ever, and the prior that closes them."""

from dataclasses import replace
from functools import singledispatch

import numpy as np
from scipy.linalg import null_space

from bayeslin.arrays import Floats
from bayeslin.families.bound import Bound
from bayeslin.inference.newton import Mode
from bayeslin.models.regression.density import Density

FALLBACK_SD = 2.5
FALLBACK_LEVEL_SD = 5.0
_RANK = 1e-9
_CLEAR = 1e-6
"""A margin of this share of the largest is no rounding error."""
_FLAT = 1e-6
"""This little information is a standard error of 1000 in a predictor that has no units."""
_RUNNING, _FITTED = 5e-3, 1e-4
"""Once Newton's method has converged, a predictor that still moves this far is running away, and
only a row with a smaller score can be separated."""
_MOVED = 1e-7
"""A row that a unit direction moves by less is moved only by rounding."""


def find_separation(density: Density, mode: Mode) -> dict[int, Floats]:
    """For each separated member, a basis of the directions that its data leave undetermined.

    Newton's method gives cause when it has stopped gaining yet still moves some predictor.
    """
    p = density.columns.p
    if not density.family.recedes:
        return {}
    moves = np.abs(mode.step[:, :p] @ density.columns.t).max(axis=1, keepdims=True)
    moving = (moves > _RUNNING * density.family.unit(density.scales(mode.point)))[:, 0]
    found = {}
    for member in np.flatnonzero(moving | ~mode.found):
        one = density.take(np.array([member]))
        if (basis := undetermined(one, mode.point[member])).size:
            found[int(member)] = basis
    return found


@singledispatch
def undetermined(density: Density, point: Floats) -> Floats:
    """The same for a batch of one, given the far-out `point` at which Newton's method stopped.

    Only rows that are fitted almost perfectly can be separated. Within the directions that move
    no other row and cost no penalty, a linear programme finds all that are.
    """
    if isinstance(density.family, Bound) and not density.family.recedes_by_row:
        return flat_directions(density, point)
    p, penalty = density.columns.p, density.penalty
    used = density.w[0] > 0
    x, sign = density.columns.t.T[used], density.family.recession(density.y[0])[used]
    score = density.rows(point[None]).score[0][0, used] * density.family.unit(point[p:])
    extreme = (sign != 0) & ~(np.abs(score) > _FITTED)
    held = np.vstack([penalty.root[:, :p], np.eye(p)[penalty.ridge[0, :p] > 0]])
    held = held / np.maximum(np.linalg.norm(held, axis=1, keepdims=True), 1e-300)
    free = _null_space(np.vstack([x[~extreme], held]))
    if not free.size or not extreme.any():
        return np.empty((p, 0))
    margins = np.round(sign[extreme, None] * x[extreme] @ free, 11)
    reached = margins @ (point[:p] @ free)
    if reached.max() > 1 and reached.min() > _CLEAR * reached.max():
        return free  # the point itself separates them all, which spares the programme's 2 ms
    margins = np.unique(margins, axis=0)
    separated = _separable(margins)
    return free @ _null_space(margins[~separated]) if separated.any() else np.empty((p, 0))


def flat_directions(density: Density, point: Floats) -> Floats:
    """A basis of the coefficients' directions in which a batch of one has no curvature there."""
    values, vectors = np.linalg.eigh(np.nan_to_num(density.information(point[None])[0]))
    flat = vectors[: density.columns.p, values < _FLAT]
    if not flat.size:
        return flat
    axes, sizes, _ = np.linalg.svd(flat, full_matrices=False)
    return np.asarray(axes[:, sizes > np.sqrt(_FLAT)])


def _null_space(rows: Floats) -> Floats:
    if np.abs(rows).max(initial=0) < _RANK:
        return np.eye(rows.shape[1])
    return null_space(np.linalg.qr(rows, mode="r"), rcond=_RANK)


def _separable(margins: Floats) -> np.ndarray:
    """The rows that some direction b makes positive while keeping all of `margins @ b` >= 0."""
    from scipy import sparse
    from scipy.optimize import linprog

    m, d = margins.shape
    result = linprog(
        np.append(np.zeros(d), -np.ones(m)),
        A_ub=sparse.hstack([sparse.csr_array(-margins), sparse.eye_array(m)]),
        b_ub=np.zeros(m),
        bounds=[(None, None)] * d + [(0, 1)] * m,
    )
    return result.x[d:] > 0.5 if result.success else np.ones(m, bool)


def with_fallback(density: Density, basis: Floats, w: Floats) -> Density:
    """Close the undetermined directions in `basis`, and no others, with a weak normal prior.

    The prior is on the predictor of the rows that those directions move, weighted by `w`, so no
    column's units or origin matter. The predictor's average there has sd 5, and each direction
    that varies it with unit sd has sd 2.5.
    """
    t = density.columns.t
    share = w * (np.abs(basis.T @ t).max(axis=0) > _MOVED)
    share /= share.sum()
    mean = t @ share
    values, vectors = np.linalg.eigh(density.columns.gram(share[None])[0] - np.outer(mean, mean))
    spread = (vectors * np.sqrt(np.clip(values, 0, None))).T
    root = np.vstack([spread / FALLBACK_SD, mean / FALLBACK_LEVEL_SD])
    level, unit = density.family.fallback if isinstance(density.family, Bound) else (0.0, 1.0)
    level -= 0.0 if density.offset is None else float(density.offset @ share)
    within = np.linalg.qr(root @ basis)[0].T / unit
    penalty = density.penalty.plus(within @ root, within[:, -1] * level / FALLBACK_LEVEL_SD)
    return replace(density, penalty=penalty)
