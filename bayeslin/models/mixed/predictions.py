"""A mixed model's predictor, mean or new observation, row by row."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayeslin.arrays import Floats, Mask, numerical
from bayeslin.data import Grouping, Rows
from bayeslin.errors import InputError
from bayeslin.models.mixed.solution import MixedSolution
from bayeslin.models.regression.fitted.coefficients import COLUMNS
from bayeslin.models.regression.fitted.smooths import beyond, warn_beyond
from bayeslin.terms.grouped import averaged

GROUPS = ("own", "new", "population", "typical")
_CACHE = 2**17
_LARGEST_MEAN = 1e15
"""Beyond it NumPy cannot draw a count."""


@dataclass(frozen=True, eq=False)
class MixedDraws:
    """Posterior draws of everything, along the last axis."""

    solution: MixedSolution
    beta: Floats
    s: Floats
    entries: Floats
    effects: list[Floats]
    """For each of the design's groupings, (column, group, draw) on the user's columns."""

    def predictor(self, x: Floats, offset: Any, groupings: tuple[Grouping, ...]) -> Floats:
        """(row, draw). A row whose code is -1 gets no effect."""
        eta = x @ self.beta + np.reshape(0 if offset is None else offset, (-1, 1))
        for term, effects in zip(groupings, self.effects, strict=True):
            for column, each in zip(term.x.T * (term.codes >= 0), effects, strict=True):
                eta += column[:, None] * each[term.codes]
        return eta

    def unknown_variance(self, groupings: tuple[Grouping, ...]) -> Floats:
        """(row, draw): of the effects that `predictor` leaves out."""
        unknown = [replace(term, x=term.x * (term.codes < 0)[:, None]) for term in groupings]
        sigma = self.solution.own.batch.sigma(self.s)
        return self.solution.grouped.spread(unknown, self.entries).T * sigma**2


@numerical
def predict(
    drawn: MixedDraws, data: Any, kind: str, groups: str, level: float, rng: np.random.Generator
) -> pd.DataFrame:
    """A summary for each row of `data`, or of the model's own table if that is None."""
    spec, index = drawn.solution.spec, drawn.solution.posterior.space.index
    family, count = spec.family, drawn.beta.shape[1]
    half = rng.standard_normal((count + 1) // 2)
    normals, step = np.append(half, -half)[:count], max(_CACHE // count, 1)

    def summary(rows: Rows, x: Floats, some: slice) -> Floats:
        terms = tuple(
            replace(term, x=term.x[some], codes=np.where(groups == "own", term.codes[some], -1))
            for term in rows.groups
        )
        eta = drawn.predictor(x[some], None if rows.offset is None else rows.offset[some], terms)
        variance = drawn.unknown_variance(terms) * (groups != "typical")
        if groups == "population" and kind != "observation":
            linear = kind == "link" or family.location
            return _summary(eta if linear else averaged(family.link.inverse, eta, variance), level)
        eta += np.sqrt(variance) * normals
        if kind == "link":
            return _summary(eta, level)
        mean = family.link.inverse(eta)
        if kind == "mean":
            return _summary(mean, level)
        if not family.location and not mean.max() < _LARGEST_MEAN:
            raise InputError(
                "A new observation cannot be simulated where the posterior allows a mean of "
                f'{mean.max():.3g}. Use kind="mean", or give the groups\' sd a prior.'
            )
        trials = None if rows.trials is None else rows.trials[some]
        out = _summary(family.simulator(eta.T, drawn.s.T, trials)(rng).T.astype(float), level)
        out[:, 0] = mean.mean(axis=1) * (1 if trials is None else trials)
        return out

    labels, blocks = spec.design.encode_in_blocks(data, trials=kind == "observation")
    summaries, outside, new = [], [], []
    for rows in blocks:
        x = spec.matrix.user_columns(index, rows.x, rows.z)
        summaries += [summary(rows, x, slice(i, i + step)) for i in range(0, len(x), step)]
        outside.append(np.array(list(map(beyond, spec.smooths, rows.z))))
        new.append(np.any([term.codes < 0 for term in rows.groups], axis=0))
    table = pd.DataFrame(np.vstack(summaries), labels, COLUMNS)
    if spec.smooths:
        flags: Mask = np.hstack(outside)
        for smooth, each in zip(spec.smooths, flags, strict=True):
            warn_beyond(smooth, each)
        table["extrapolated"] = flags.any(axis=0)
    return table.assign(new_group=np.concatenate(new)) if groups == "own" else table


def summarised(draws: Floats, level: float, index: pd.Index) -> pd.DataFrame:
    """Of (quantity, draw) draws."""
    return pd.DataFrame(_summary(draws, level), index, COLUMNS)


def _summary(draws: Floats, level: float) -> Floats:
    """The ends are among the draws, and so are values that a count can take."""
    ends = np.ceil(draws.shape[1] * np.array([1 - level, 1 + level]) / 2 - 1e-9).astype(int) - 1
    return np.column_stack([draws.mean(axis=1), draws.std(axis=1), np.sort(draws)[:, ends]])
