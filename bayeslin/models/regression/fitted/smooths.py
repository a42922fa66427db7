"""A smooth term's curve, and the points that lie beyond it."""

from typing import Any

import numpy as np
import pandas as pd

from bayeslin.arrays import Floats, Mask, numerical
from bayeslin.errors import InputError, warn
from bayeslin.models.regression.fitted.coefficients import Coefficients, as_table
from bayeslin.models.regression.solution import Solution
from bayeslin.terms.smooth import Smooth, find_smooth

_GRID = 200
_AT_ONCE = 2**13


@numerical
def curve(
    solution: Solution, coefficients: Coefficients, label: str, points: Any, level: float
) -> pd.DataFrame:
    """The smooth, which averages zero over the sample, with its pointwise band."""
    smooth = find_smooth(str(label), solution.spec.smooths)
    z = np.linspace(*smooth.basis.span, _GRID) if points is None else _numbers(points)
    warn_beyond(smooth, beyond(smooth, z))
    selection = smooth.columns(smooth.basis.size)[:, None] == solution.posterior.space.index
    parts = np.split(z, range(_AT_ONCE, len(z), _AT_ONCE))
    summary = np.vstack(
        [coefficients.summary(smooth.basis(part) @ selection, level) for part in parts]
    )
    table = as_table(summary, None, coefficients).drop(columns="sd")
    table.insert(0, "z", z)
    return table


def beyond(smooth: Smooth, z: Floats) -> Mask:
    low, high = smooth.basis.span
    return (z < low) | (z > high)


def warn_beyond(smooth: Smooth, outside: Mask) -> None:
    if outside.any():
        low, high = smooth.basis.span
        warn(
            f"{smooth.label} is extrapolated in {outside.sum():,} row(s), first in row "
            f"{outside.argmax() + 1}: the data hold {smooth.variable} from {low:g} to {high:g}. "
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
