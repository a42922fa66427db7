"""The predictor, the mean and a new observation, row by row."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayeslin.arrays import Floats, numerical
from bayeslin.data import Rows
from bayeslin.errors import InputError, warn
from bayeslin.families import Family
from bayeslin.models.regression.fitted.coefficients import Coefficients, Drawn, Student, as_table
from bayeslin.models.regression.fitted.idata import is_discrete
from bayeslin.models.regression.fitted.smooths import beyond, warn_beyond
from bayeslin.models.regression.solution import Solution

KINDS = ("mean", "observation", "link")
_LARGEST_COUNT = 1e15


@numerical
def predict(
    solution: Solution,
    coefficients: Coefficients,
    data: Any,
    kind: str,
    level: float,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """A summary for each row of `data`, or of the model's own table if that is None."""
    spec, family, index = solution.spec, solution.spec.family, solution.posterior.space.index
    noise = kind == "observation"
    if noise and family.location and isinstance(coefficients, Drawn):
        # The noise is one more coefficient, on a column of ones.
        draws = family.simulator(np.zeros((len(coefficients.beta), 1)), coefficients.scales)(rng)
        coefficients = Drawn(
            np.hstack([coefficients.beta, draws - draws.mean()]),
            coefficients.scales,
            coefficients.ess,
        )

    def summary(rows: Rows) -> Floats:
        x = spec.matrix.user_columns(index, rows.x, rows.z)
        offset = np.zeros(len(x)) if rows.offset is None else rows.offset
        if isinstance(coefficients, Student):
            return coefficients.summary(x, level, offset, noise)
        if family.location or kind == "link":
            return coefficients.summary(np.c_[x, np.ones(len(x))] if noise else x, level, offset)
        mean = coefficients.summary(x, level, offset, partial(mean_of, family))
        if not noise:
            return mean
        if family.binary and rows.trials is None:
            return _coin(mean[:, 0], level)
        out = np.c_[mean[:, 0], family.predictive(mean[:, 0], mean[:, 1], level)]
        left = np.isnan(out[:, 1])
        trials = None if rows.trials is None else rows.trials[left]
        out[left] = _simulated(family, coefficients, x[left], offset[left], trials, level, rng)
        out[:, 0] = mean[:, 0] * (1 if rows.trials is None else rows.trials)
        return out

    labels, blocks = spec.design.encode_in_blocks(data, trials=noise)
    summaries, outside = [], []
    for rows in blocks:
        summaries.append(summary(rows))
        outside.append(np.array(list(map(beyond, spec.smooths, rows.z))))
    table = as_table(np.vstack(summaries), labels, coefficients)
    if (lost := ~np.isfinite(table["mean"].to_numpy())).any():
        warn(
            f"The {family.link.name} link gives no finite mean in {lost.sum():,} row(s), first in "
            f"row {lost.argmax() + 1}. They lie too far from the data."
        )
    if spec.smooths:
        flags = np.hstack(outside)
        for smooth, each in zip(spec.smooths, flags, strict=True):
            warn_beyond(smooth, each)
        table["extrapolated"] = flags.any(axis=0)
    return table


def mean_of(family: Family, eta: Floats) -> Floats:
    """The mean. Past a pole of the link, where it would turn negative, it stays infinite."""
    mu = family.link.inverse(eta)
    return mu if family.location else np.where(mu < 0, np.inf, mu)


def _coin(chance: Floats, level: float) -> Floats:
    ends = [chance > (1 + level) / 2, chance > (1 - level) / 2]
    return np.column_stack([chance, np.sqrt(chance * (1 - chance)), *ends])


def _simulated(
    family: Family,
    coefficients: Drawn,
    x: Floats,
    offset: Floats,
    trials: Floats | None,
    level: float,
    rng: np.random.Generator,
) -> Floats:
    """One new response for each draw. The ends are values that the response can take."""
    out = np.full((len(x), 4), np.nan)
    ends = (
        np.ceil(len(coefficients.beta) * np.array([1 - level, 1 + level]) / 2 - 1e-9).astype(int)
        - 1
    )
    largest = _LARGEST_COUNT if is_discrete(family) else np.inf
    for rows in coefficients.blocks(len(x)):
        eta = coefficients.beta @ x[rows].T + offset[rows]
        if not (worst := mean_of(family, np.array([eta.min(), eta.max()])).max()) < largest:
            raise InputError(
                "A new observation cannot be simulated where the posterior allows a mean of "
                f'{worst:.3g}. Use kind="mean" to find the rows, and leave them out.'
            )
        y = family.simulator(eta, coefficients.scales, None if trials is None else trials[rows])(
            rng
        )
        y = np.ascontiguousarray(y.T, float)
        y.sort()
        out[rows, 1], out[rows, 2:] = y.std(axis=1), y[:, ends]
    return out
