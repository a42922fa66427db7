"""Predictions for rows of known levels, with the uncertainty of those levels' effects."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from bayeslin.arrays import Floats, Ints, Mask, numerical
from bayeslin.data import Rows
from bayeslin.errors import InputError, warn
from bayeslin.models.absorbed.counts import ProfiledCounts
from bayeslin.models.absorbed.engines import WithinSolution
from bayeslin.models.absorbed.specification import WithinSpecification
from bayeslin.models.regression.fitted.coefficients import Coefficients, Drawn, Student, as_table
from bayeslin.models.regression.fitted.smooths import beyond, warn_beyond
from bayeslin.terms.absorbed import DENSE_LEVELS, Factor, Factors

_LEVELS = 32
"""Of the largest factor, taken at a time."""
_MOST_CHANCES = 50_000_000
_LARGEST_COUNT = 1e15


@dataclass(frozen=True, eq=False)
class _Rows:
    t: Floats
    """(p, rows), in the data's units."""
    offset: Floats
    codes: list[Ints]
    """For each factor, the largest first."""

    @classmethod
    def of(cls, spec: WithinSpecification, index: Ints, rows: Rows) -> "_Rows":
        x = spec.matrix.user_columns(index, rows.x, rows.z)
        ordered = sorted(rows.absorbed, key=lambda each: -len(each.levels))
        offset = np.zeros(len(x)) if rows.offset is None else rows.offset
        return cls(x.T, offset, [each.codes for each in ordered])

    def summed(self, effects: list[Floats]) -> Floats:
        return np.sum([each[..., k] for each, k in zip(effects, self.codes, strict=True)], axis=0)


@numerical
def predict(
    solution: WithinSolution,
    coefficients: Coefficients,
    data: Any,
    kind: str,
    level: float,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """A summary for each row of `data`, or of the model's own table if that is None."""
    spec, design, index = solution.spec, solution.spec.design, solution.posterior.space.index
    z = tuple(term.values for term in design.smooths)
    fitted = Rows(design.x, design.offset, None, z, design.index, absorbed=design.absorbed)
    asked = fitted if data is None else design.encode(data, trials=False)
    own, new = _Rows.of(spec, index, fitted), _Rows.of(spec, index, asked)
    if spec.family.binary:
        summary = _in_sets(spec, coefficients, new, kind, data is None, level)
    else:
        _check_levels(spec, asked)
        by_family = _gaussian if spec.family.least_squares else _poisson
        summary = by_family(spec, coefficients, own, new, kind, level, rng)
        if (lost := ~_determined(spec.absorption.factors, spec.absorption.w, new)).any():
            summary[lost] = np.nan
            warn(
                f"The effects have no finite estimate in {lost.sum():,} row(s), first in row "
                f"{lost.argmax() + 1}, so those predictions are NaN. A level there has only "
                "zeros, or no fitted rows link the row's levels."
            )
    table = as_table(summary, asked.index, coefficients)
    if spec.smooths:
        outside = list(map(beyond, spec.smooths, asked.z))
        for smooth, each in zip(spec.smooths, outside, strict=True):
            warn_beyond(smooth, each)
        table["extrapolated"] = np.any(outside, axis=0)
    return table


def _check_levels(spec: WithinSpecification, rows: Rows) -> None:
    if (levels := spec.absorption.factors.other_levels) > DENSE_LEVELS:
        raise InputError(
            f"Predictions need the errors of {levels:,} effects besides the largest factor's, "
            f"above the limit of {DENSE_LEVELS:,}. For a difference between two rows of the same "
            "levels, use bl.contrast."
        )
    for factor in rows.absorbed:
        if (unknown := factor.codes < 0).any():
            raise InputError(
                f"Row {unknown.argmax() + 1} of the new rows has no level of {factor.factor} that "
                "was fitted, and absorbed effects say nothing of any other. Give a fitted level "
                f"or, to predict for new ones, use random effects: + (1 | {factor.factor})."
            )


def _determined(factors: Factors, w: Floats, rows: _Rows) -> Mask:
    """Where arbitrary effects come back from their own fit with the same sum."""
    rng = np.random.default_rng(0)
    effects: list[Floats] = [1 + rng.random(each.size) for each in factors.members]
    summed = np.sum(list(map(Factor.by_row, factors.members, effects)), axis=0)
    return np.isclose(rows.summed(factors.effects(summed, w)), rows.summed(effects), 0, 1e-7)


def _gaussian(
    spec: WithinSpecification,
    coefficients: Coefficients,
    own: _Rows,
    new: _Rows,
    kind: str,
    level: float,
    rng: np.random.Generator,
) -> Floats:
    """Given the coefficients and sigma, the effects are normal: one more coefficient."""
    factors, w = spec.absorption.factors, spec.absorption.w
    fit = new.summed(factors.effects(np.vstack([own.t, spec.design.y - own.offset]), w))
    spread = np.sqrt(sum(factors.variances(w, new.codes)) + (kind == "observation"))
    if isinstance(coefficients, Student):
        root = block_diag(coefficients.root, coefficients.sigma)
        coefficients = Student(np.append(coefficients.centre, 0), root, coefficients.df, 0.0)
    else:
        beta, scales = coefficients.beta, coefficients.scales
        noise = spec.family.simulator(np.zeros((len(beta), 1)), scales)(rng)
        coefficients = Drawn(np.hstack([beta, noise - noise.mean()]), scales, coefficients.ess)
    x = np.vstack([new.t - fit[:-1], spread]).T
    return coefficients.summary(x, level, new.offset + fit[-1])


def _poisson(
    spec: WithinSpecification,
    drawn: Coefficients,
    own: _Rows,
    new: _Rows,
    kind: str,
    level: float,
    rng: np.random.Generator,
) -> Floats:
    """Given the rest, a level of the largest factor has a gamma total. That is exact for one
    factor. Any others' effects are taken as normal, and as linear in the coefficients."""
    assert isinstance(drawn, Drawn)
    taken, centre = spec.absorption, drawn.beta.mean(axis=0)
    factors, counts = taken.factors, ProfiledCounts(taken.factors, taken.plain.y, taken.w[None])
    bare, steps = centre @ own.t + own.offset, drawn.beta - centre
    eta = counts.predictor(bare[None])
    mu = counts.weight(counts.mean(eta))[0]
    effects = factors.effects(np.vstack([own.t, eta - bare]), mu)
    fit, t = new.summed(effects), own.t - own.summed(effects)[:-1]
    middle, slopes = centre @ new.t + new.offset + fit[-1], new.t - fit[:-1]
    spread, out = np.sqrt(factors.variances(mu, new.codes)[1]), np.empty((len(middle), 4))
    for levels, fitted, asked in _by_levels(own.codes[0], new.codes[0]):
        expected = np.zeros((len(steps), len(levels)))
        for rows in (fitted[some] for some in drawn.blocks(len(fitted))):
            expected += (
                np.exp(steps @ t[:, rows]) @ (mu[rows] * (own.codes[0][rows] == levels[:, None])).T
            )
        shift = np.log(rng.gamma(counts.totals[0][0, levels], size=expected.shape) / expected)
        for rows in (asked[some] for some in drawn.blocks(len(asked))):
            values = middle[rows] + steps @ slopes[:, rows]
            values += shift[:, np.searchsorted(levels, new.codes[0][rows])]
            values += rng.standard_normal((len(steps), 1)) * spread[rows]
            out[rows] = _counted(values, kind, level, rng)
    return out


def _by_levels(fitted: Ints, asked: Ints) -> Iterator[tuple[Ints, Ints, Ints]]:
    """A few of the levels that are asked for, with their fitted rows and their asked ones."""
    levels = np.unique(asked)
    blocks = np.split(levels, range(_LEVELS, len(levels), _LEVELS))
    parts = []
    for codes in (fitted, asked):
        rows = np.flatnonzero(np.isin(codes, levels))
        rows = rows[np.argsort(codes[rows], kind="stable")]
        parts.append(np.split(rows, np.searchsorted(codes[rows], levels[_LEVELS::_LEVELS])))
    return zip(blocks, parts[0], parts[1], strict=True)


def _counted(eta: Floats, kind: str, level: float, rng: np.random.Generator) -> Floats:
    if kind == "link":
        return _summary(eta, level)
    mu = np.exp(eta)
    if kind == "mean":
        return _summary(mu, level)
    if (mu > _LARGEST_COUNT).any():
        raise InputError(
            f"A new observation cannot be simulated where the posterior allows a mean above "
            f'{_LARGEST_COUNT:g}. Use kind="mean" to find the rows, and leave them out.'
        )
    out = _summary(1.0 * rng.poisson(np.nan_to_num(mu)), level)
    out[:, 0] = mu.mean(axis=0)
    return out


def _in_sets(
    spec: WithinSpecification, drawn: Coefficients, rows: _Rows, kind: str, own: bool, level: float
) -> Floats:
    """The log odds less the set's effect, or a fitted row's chance given its set's total."""
    assert isinstance(drawn, Drawn)
    if kind == "link":
        return drawn.summary(rows.t.T, level, rows.offset)
    if kind != "mean" or not own or len(drawn.beta) * len(rows.offset) > _MOST_CHANCES:
        raise InputError(
            "The conditional likelihood does not estimate the sets' effects, so it gives chances "
            f"only for the fitted rows, given their sets' totals, and for up to {_MOST_CHANCES:,} "
            'draws times rows. Use kind="link" for the log odds less the set\'s effect.'
        )
    taken = spec.absorption
    likelihood = taken.kind(taken.factors, taken.plain.y, taken.w[None])
    blocks = np.array_split(drawn.beta, len(list(drawn.blocks(len(rows.offset)))))
    chances = [likelihood.mean(each @ rows.t + rows.offset) for each in blocks if len(each)]
    return _summary(np.where(taken.live, np.vstack(chances), taken.plain.y), level)


def _summary(values: Floats, level: float) -> Floats:
    """Of (draws, rows). The ends are values that were drawn."""
    ends = np.quantile(values, [(1 - level) / 2, (1 + level) / 2], axis=0, method="inverted_cdf")
    return np.column_stack([values.mean(axis=0), values.std(axis=0), *ends])
