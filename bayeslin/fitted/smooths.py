"""A smooth term's curve, and the points that lie beyond it."""

from typing import Any

import numpy as np
import pandas as pd

from bayeslin.arrays import Floats, Mask, numerical
from bayeslin.errors import InputError, warn
from bayeslin.fitted.laws import Law, as_table
from bayeslin.inference.solution import Solution
from bayeslin.model.sieve import Sieve
from bayeslin.model.targets import find_sieve

_GRID = 200
_AT_ONCE = 2**13


@numerical
def curve(solution: Solution, law: Law, label: str, points: Any, level: float) -> pd.DataFrame:
    """The smooth, which averages zero over the sample, with its pointwise band."""
    sieve = find_sieve(str(label), solution.spec.sieves)
    z = np.linspace(*sieve.basis.span, _GRID) if points is None else _numbers(points)
    warn_beyond(sieve, beyond(sieve, z))
    selection = sieve.columns(sieve.basis.size)[:, None] == solution.posterior.frame.index
    parts = np.split(z, range(_AT_ONCE, len(z), _AT_ONCE))
    summary = np.vstack([law.summary(sieve.basis(part) @ selection, level) for part in parts])
    table = as_table(summary, None, law).drop(columns="sd")
    table.insert(0, "z", z)
    return table


def beyond(sieve: Sieve, z: Floats) -> Mask:
    low, high = sieve.basis.span
    return (z < low) | (z > high)


def warn_beyond(sieve: Sieve, outside: Mask) -> None:
    if outside.any():
        low, high = sieve.basis.span
        warn(
            f"{sieve.label} is extrapolated in {outside.sum():,} row(s), first in row "
            f"{outside.argmax() + 1}: the data hold {sieve.variable} from {low:g} to {high:g}. "
            "There it keeps its value at the nearer end, and the interval is too narrow."
        )


def _numbers(points: Any) -> Floats:
    try:
        z = np.array(points, dtype=float, ndmin=1)
    except (TypeError, ValueError):
        z = np.empty(0)
    if z.ndim != 1 or not len(z) or not np.isfinite(z).all():
        raise InputError(f"points must be one or more finite numbers; got {points!r:.80}.")
    return z
