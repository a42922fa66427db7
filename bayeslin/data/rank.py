"""Which columns are linear combinations of earlier ones, whatever their units and origin.

Scale each column to length 1. If x_j = sum_i b_i x_i + e, then changing every column by the
fraction |e| / (1 + sum_i |b_i|) of its length makes the dependence exact, and that fraction is one
over the 1-norm of column j of R^-1. A column is dependent when the fraction is within rounding.
|e| alone would not do: `end - start` of two timestamps leaves as much as NIST's Filip, 1e-8.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import lapack

from bayeslin.arrays import Floats, Mask
from bayeslin.data import limits
from bayeslin.data.columns import listed
from bayeslin.errors import InputError

# Spreadsheets keep 15 digits, and the factorisation loses a little more.
_ROUNDING = 1e-13
_SINGLE_ROUNDING = 2e-7


def triangular_factor(x: Floats) -> Floats:
    """The (p, p) factor R of x = QR by Householder reflections, a block of rows at a time."""
    n, p = x.shape
    step = max(4096, 8 * p)
    r = np.linalg.qr(x[:step], mode="r")
    for first in range(step, n, step):
        r = np.linalg.qr(np.vstack([r, x[first : first + step]]), mode="r")
    return np.vstack([r, np.zeros((p - len(r), p))])


def _unit_columns(r: Floats) -> Floats:
    lengths = np.hypot.reduce(r, axis=0, initial=0)
    return r / np.where(lengths > 0, lengths, 1)


def _first_dependent(unit: Floats, rounding: float = _ROUNDING) -> int | None:
    small = np.flatnonzero(np.abs(unit.diagonal()) <= rounding)
    k = int(small[0]) if len(small) else len(unit)
    if k:
        inverse, _ = lapack.dtrtri(unit[:k, :k])
        with np.errstate(all="ignore"):
            sound = np.abs(inverse).sum(axis=0) < 1 / rounding
        if not sound.all():
            return int(sound.argmin())
    return k if len(small) else None


def independent_columns(x: Floats) -> Mask:
    """True for each column of `x` that is not a linear combination of the columns before it."""
    keep = np.asarray(x.any(axis=0))
    if not keep.any():
        return keep
    unit = _unit_columns(triangular_factor(x if keep.all() else x[:, keep]))
    while (j := _first_dependent(unit)) is not None:
        keep[np.flatnonzero(keep)[j]] = False
        unit = np.delete(unit, j, axis=1)
        unit[j:-1, j:] = np.linalg.qr(unit[j:, j:], mode="r")
        unit = unit[:-1]
    return keep


def _involved(unit: Floats, j: int, rounding: float) -> list[int]:
    """The earlier columns whose coefficient in column j is more than rounding could explain."""
    inverse, _ = lapack.dtrtri(unit[:j, :j])
    shares = np.abs(inverse @ unit[:j, j])
    noise = rounding * (1 + shares.sum()) * np.linalg.norm(inverse, axis=1)
    return np.flatnonzero(shares > noise).tolist() or list(range(j))


def full_rank_factor(x: Floats, names: Sequence[str], single: list[int]) -> Floats:
    """R of x = QR, or an error that names the collinear columns.

    The `single` columns were stored as float32, so among them a sum is exact to 7 digits only.
    """
    r = triangular_factor(x)
    sizes = np.abs(r).max(axis=0)
    if (tiny := (sizes > 0) & (sizes < 1 / limits.MAX_MAGNITUDE)).any():
        raise InputError(f"{names[int(tiny.argmax())]!r} is too small to compute with. Rescale it.")
    _refuse_dependence(r, names, _ROUNDING)
    if len(single) > 1:
        among = [0, *single] if names[0] == "Intercept" and single[0] else single
        _refuse_dependence(
            triangular_factor(r[:, among]), [names[j] for j in among], _SINGLE_ROUNDING
        )
    return r


def _refuse_dependence(r: Floats, names: Sequence[str], rounding: float) -> None:
    unit = _unit_columns(r)
    j = _first_dependent(unit, rounding)
    if j is None:
        return
    if not r[:, j].any():
        raise InputError(
            f"{names[j]!r} is zero in every row used, so its effect cannot be estimated. "
            "Remove the term or, if it is an empty combination of levels, merge levels."
        )
    involved = [names[i] for i in _involved(unit, j, rounding)]
    if involved == ["Intercept"]:
        raise InputError(
            f"{names[j]!r} is constant in the rows used, so it is collinear with the intercept. "
            "Remove it from the formula or, if it varies only in its last digits, center() it."
        )
    raise InputError(
        f"The columns are collinear: {names[j]!r} is a linear combination of {listed(involved, 30)}"
        ", so their effects cannot be told apart. Remove one of them from the formula or, if they "
        "are powers or products of a column far from zero, center() that column."
    )
