"""Survival curves, medians and hazard ratios, from the posterior of the user's data."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, cast, override

import numpy as np
import pandas as pd

from bayeslin.arrays import Floats, Ints, numerical
from bayeslin.data import Rows
from bayeslin.data.tables import find_column
from bayeslin.errors import InputError
from bayeslin.families.censored import Censored
from bayeslin.families.cox import Cox
from bayeslin.models.bound.fit import ENTRIES, Block, BoundFit, middle, moments
from bayeslin.models.regression.sample import strata_of
from bayeslin.models.survival.baseline import Baseline, kaplan_meier

MAX_TIMES, MAX_CURVES = 2000, 50
_GRID = 100
"""Evenly spaced times of a curve, to which come as many of the data's own."""
_AVERAGED = 200
"""An average over more distinct rows than this takes so many, at even steps of their risk."""
_BASELINE_DRAWS, _BASELINE_ENTRIES = 2000, 20_000_000
_STREAM = 4


class SurvivalFit(BoundFit, ABC):
    stepped: ClassVar[bool] = False
    """Whether its curves change only at the events."""

    @abstractmethod
    def curves(self, block: Block, times: Floats) -> Floats:
        """(draws, rows, times): the chance of outlasting each time."""

    @abstractmethod
    def medians(self, block: Block) -> Floats:
        """(draws, rows)."""

    @abstractmethod
    def hazard_ratios(self, level: float) -> pd.DataFrame: ...

    @override
    @numerical
    def predict(self, data: Any, kind: str, level: float) -> pd.DataFrame:
        if kind != "median":
            return super().predict(data, kind, level)
        return self.by_row(data, lambda block: middle(self.medians(block), level, "median"))

    @numerical
    def survival(self, data: Any, times: Any, by: str | None, level: float) -> pd.DataFrame:
        """A curve for each row of `data` or, with none, the average over groups of fitted rows."""
        grid = self._times(times)
        if data is None:
            return self._averages(grid, by, level)
        if by is not None:
            raise InputError(
                "by= groups the fitted rows. With new_data each row has its own curve."
            )
        inner = pd.Index(grid, name="time")
        return self.by_row(data, lambda block: moments(self.curves(block, grid), level), inner)

    def _times(self, given: Any) -> Floats:
        if given is None:
            y = self.solution.spec.design.y
            own = np.quantile(np.unique(y), np.linspace(0, 1, _GRID), method="nearest")
            return np.union1d(np.linspace(0, y.max(), _GRID + 1), own)
        times = pd.to_numeric(pd.Series(np.ravel(given)), errors="coerce").to_numpy(float)
        if not 0 < len(times) <= MAX_TIMES or not (np.isfinite(times) & (times >= 0)).all():
            raise InputError(
                f"times must be from 1 to {MAX_TIMES:,} finite numbers, zero or more, in the units "
                f"of {self.solution.spec.design.response}."
            )
        return times

    def _averages(self, times: Floats, by: str | None, level: float) -> pd.DataFrame:
        spec = self.solution.spec
        design, (y, w, seen) = spec.design, spec.sample.responses.complete()
        labels = pd.Series(0, design.table.index) if by is None else find_column(design.table, by)
        codes, levels = pd.factorize(labels, sort=True)
        if len(levels) > MAX_CURVES:
            raise InputError(
                f"{by!r} has {len(levels):,} values, and by= takes at most {MAX_CURVES}. For "
                "curves at chosen values, pass them as new_data."
            )
        side = -1 if design.censoring and design.censoring.side == "left" else 1
        tables = []
        for rows in (np.flatnonzero(codes == code) for code in range(len(levels))):
            columns = moments(self._average(rows, w[0, rows], times), level)
            columns["kaplan_meier"] = kaplan_meier(
                y[0, rows], w[0, rows], seen[0, rows], side, times
            )
            tables.append(pd.DataFrame(columns, pd.Index(times, name="time")))
        table = tables[0] if by is None else pd.concat(tables, keys=levels, names=[labels.name])
        table.attrs.update(mcse=self.error, response=design.response, stepped=self.stepped)
        return table

    def _average(self, rows: Ints, w: Floats, times: Floats) -> Floats:
        """(draws, times), over these fitted rows."""
        spec, index = self.solution.spec, self.solution.posterior.space.index
        design = spec.design
        risk = spec.matrix.user_columns(index)[rows] @ self.drawn.beta.mean(axis=0)
        risk += 0 if design.offset is None else design.offset[rows]
        keys = np.column_stack([strata_of(design, design.absorbed, len(design.y))[rows], risk])
        _, first, which = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        rows, shares = rows[first], np.bincount(which, w) / w.sum()
        if len(rows) > _AVERAGED:
            rows = rows[np.searchsorted(shares.cumsum(), (np.arange(_AVERAGED) + 0.5) / _AVERAGED)]
            shares = np.full(_AVERAGED, 1 / _AVERAGED)
        encoded: Rows = design.encode(design.table.iloc[rows], trials=False)
        step = max(ENTRIES // (len(times) * len(self.drawn.beta)), 1)
        parts = (slice(i, i + step) for i in range(0, len(rows), step))
        return np.asarray(sum(shares[some] @ self.curves((encoded, some), times) for some in parts))


class LifetimeFit(SurvivalFit):
    kinds = ("median", "mean", "observation", "link")

    @property
    def _family(self) -> Censored:
        return cast(Censored, self.solution.spec.family)

    @override
    def curves(self, block: Block, times: Floats) -> Floats:
        eta = self.predictors(block)[..., None]
        return self._family.survival(times, eta, self.drawn.scales[:, None])

    @override
    def medians(self, block: Block) -> Floats:
        return self._family.quantile(0.5, self.predictors(block), self.drawn.scales)

    @override
    @numerical
    def predict(self, data: Any, kind: str, level: float) -> pd.DataFrame:
        if kind not in ("mean", "observation"):
            return super().predict(data, kind, level)
        family, scales, rng = self._family, self.drawn.scales, self.rng(_STREAM)

        def summarise(block: Block) -> dict[str, Floats]:
            eta = self.predictors(block)
            found = moments(family.mean(eta, scales), level)
            if kind == "mean":
                return found
            return moments(family.simulator(eta, scales)(rng), level) | {"mean": found["mean"]}

        return self.by_row(data, summarise)

    @override
    @numerical
    def hazard_ratios(self, level: float) -> pd.DataFrame:
        family, spec = self._family, self.solution.spec
        if not replace(family, side=1).proportional_hazards:
            raise InputError(
                f"Under the {family.name} family a hazard ratio changes with time. Use "
                'fit.ratios() for time ratios, or family="weibull" or "cox".'
            )
        linear = self.drawn.beta[:, : spec.matrix.n_linear]
        columns = middle(np.exp(-linear / family.values(self.drawn.scales)[0]), level, "ratio")
        table = pd.DataFrame(columns, pd.Index(spec.design.names, name="coefficient"))
        table = table.assign(kind="hazard ratio").drop(index=list(spec.design.baselines))
        table.attrs["mcse"] = self.error
        return table


class CoxFit(SurvivalFit):
    kinds = ("median", "link")
    stepped = True

    @cached_property
    @numerical
    def _baseline(self) -> Baseline:
        spec, posterior = self.solution.spec, self.solution.posterior
        design, sets = spec.design, cast(Cox, spec.family.given(spec.sample.responses)).sets
        offset = np.zeros(len(design.y)) if design.offset is None else design.offset
        x = np.c_[spec.matrix.user_columns(posterior.space.index), offset]
        beta = self.drawn.beta[: min(_BASELINE_DRAWS, max(_BASELINE_ENTRIES // sets.used.size, 50))]
        rows = design.y, strata_of(design, design.absorbed, len(design.y))
        return Baseline.of(sets, rows, x, np.c_[beta, np.ones(len(beta))], self.rng(_STREAM))

    @property
    @override
    def error(self) -> float:
        return self.drawn.error * float(np.sqrt(len(self.drawn.beta) / len(self._baseline.hazard)))

    def _strata(self, block: Block) -> Ints:
        (rows, some), design = block, self.solution.spec.design
        strata = strata_of(design, rows.absorbed, len(rows.x))
        if (strata < 0).any():
            factors = ", ".join(each.factor for each in design.absorbed)
            raise InputError(
                f"Each stratum has a baseline hazard of its own, so new rows need {factors}, with "
                "values that the fitted rows had."
            )
        return strata[some]

    @override
    def curves(self, block: Block, times: Floats) -> Floats:
        return self._baseline.survival(self.predictors(block), self._strata(block), times)

    @override
    def medians(self, block: Block) -> Floats:
        return self._baseline.median(self.predictors(block), self._strata(block))

    @override
    def hazard_ratios(self, level: float) -> pd.DataFrame:
        return self.ratios(level)

    @override
    def log_likelihood(self) -> Any:
        raise InputError(_NO_ROWS.format("log likelihood"))

    @override
    def posterior_predictive(self) -> Any:
        raise InputError(_NO_ROWS.format("predictive distribution"))


_NO_ROWS = (
    "The partial likelihood gives a single row no {}. Compare the fit with Kaplan-Meier's curve in "
    'bl.plots.survival, or use family="weibull".'
)
