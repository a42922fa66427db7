"""A model as a study's method: fit a batch, and form every kind of interval."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtr, ndtri

from bayeslin.algebra.factors import solve
from bayeslin.arrays import Floats, Ints, numerical
from bayeslin.data import independent_columns
from bayeslin.diagnostics.mcmc import health
from bayeslin.inference.effort import REPLICATE
from bayeslin.inference.fitting import ENGINES, Fits, fit_batch
from bayeslin.intervals import Interval, IntervalRule, rules
from bayeslin.intervals.credible import CREDIBLE
from bayeslin.intervals.wald import WALD
from bayeslin.models.problem import NUTS_BATCH, Problem
from bayeslin.studies.jobs import Columns, Trial
from bayeslin.terms.smooth import SELECTORS

_FINER = (0.012, 0.005)
"""The errors, in posterior sds, to which a close call's endpoints are brought in turn."""
_CLOSE = 3
"""An endpoint within this many of its own errors of the truth is a close call."""


@dataclass(frozen=True, eq=False)
class ModelMethod:
    problem: Problem[Any]
    method: str
    kinds: Sequence[IntervalRule] = ()
    """By default, all that serve the problem."""
    variants: Mapping[str, Problem[Any]] = field(default_factory=dict)
    """The problem under other size rules or learnt priors, to try on the same data."""
    joint: bool = False
    """Whether to judge the targets' credible ellipsoid too."""

    @property
    def batch_size(self) -> int:
        if self.method == "nuts":
            return NUTS_BATCH
        return min(each.batch_size for each in (self.problem, *self.variants.values()))

    def __call__(self, trial: Trial) -> Columns:
        return self.columns(self.fit(trial), trial)

    def fit(self, trial: Trial) -> Fits:
        problem, rngs = self.problem, trial.rngs()
        estimates = problem.estimates(trial.data, REPLICATE)
        fits = fit_batch(estimates, problem.targets, rngs, self.method, REPLICATE)
        _settle_close_calls(fits, _truth(fits, trial), trial.level, rngs)
        return fits

    @numerical
    def columns(self, fits: Fits, trial: Trial) -> Columns:
        """A row for each replicate, target that has a true value, and kind of interval."""
        targets, truth, level = fits.targets, _truth(fits, trial), trial.level
        kinds = self.kinds or rules(self.problem.has_rows)
        found = {rule.name: rule(fits, level, truth) for rule in kinds}
        for choice, problem in self.variants.items():
            plug_in, estimates = choice in SELECTORS, problem.estimates(trial.data, REPLICATE)
            method = None if plug_in else self.method
            other = fit_batch(estimates, targets, trial.rngs(), method, REPLICATE)
            rule = WALD if plug_in else CREDIBLE
            found["plug_in_" * plug_in + choice] = rule(other, level, truth)
        details = {
            "true_value": targets.in_units(truth),
            "engine": _labels(fits.engine, ENGINES),
            "endpoint_mcse": fits.marginals.error * found[CREDIBLE.name].scale,
            **_figures(fits),
            "note": _labels(fits.note, sorted(set(fits.note))),
        }
        if self.joint and len(targets) > 1:
            details["ellipsoid"] = _ellipsoid_level(fits, truth)
        known = np.flatnonzero([name in trial.truth for name in targets.names])
        return _tidy(trial.replicates, targets.names, known, found, details)


def _truth(fits: Fits, trial: Trial) -> Floats:
    unknown = np.full(len(trial.replicates), np.nan)
    return np.column_stack([trial.truth.get(name, unknown) for name in fits.targets.names])


@numerical
def _settle_close_calls(
    fits: Fits, truth: Floats, level: float, rngs: Sequence[np.random.Generator]
) -> None:
    """Draw more where an endpoint is within its own error of the truth.

    Over continuous data such errors cancel. A small table has few outcomes, and one whose
    endpoint falls just short of the truth would be miscounted every time that it came up.
    """
    marginals, tabular = fits.marginals, np.zeros(len(truth), bool)
    for members, posteriors in fits.posteriors:
        tabular[members] = posteriors.tabular
    tabular &= (fits.engine == "importance") & np.isfinite(marginals.mean).all(axis=1)
    for tolerance in _FINER if tabular.any() else ():
        gap = np.abs(np.abs(marginals.score_of(truth)) - ndtri((1 + level) / 2))
        close = (gap < _CLOSE * marginals.error) & (marginals.error > tolerance)
        fits.refine(tabular & close.any(axis=1), tolerance, rngs, binned=True)


def _figures(fits: Fits) -> dict[str, Floats]:
    """What the estimates and any chains have to say of each member."""
    said: list[tuple[Any, Mapping[str, Any]]] = [(at, each.details) for at, each in fits.estimates]
    for member, chains in fits.chains.items():
        state = health(chains)
        said.append((member, {key: getattr(state, key) for key in ("rhat", "ess", "divergences")}))
    out: dict[str, Floats] = {}
    for members, figures in said:
        for name, values in figures.items():
            out.setdefault(name, np.full(len(fits.engine), np.nan))[members] = values
    return out


def _ellipsoid_level(fits: Fits, truth: Floats) -> Floats:
    """The smallest level at which the credible ellipsoid holds the truth (Panov's Corollary 9).

    It comes from the posterior mean and covariance of the targets that the others leave free.
    """
    marginals, kept = fits.marginals, independent_columns(fits.targets.weights.T)
    gap = ((truth - marginals.mean) / marginals.sd)[:, kept]
    sd = marginals.sd[:, kept]
    correlation = marginals.covariance[:, kept][:, :, kept] / (sd[:, :, None] * sd[:, None])
    known = np.isfinite(correlation).all(axis=(1, 2))
    out = np.full(len(gap), np.nan)
    solved = solve(correlation[known], gap[known])
    out[known] = chdtr(kept.sum(), np.abs(np.vecdot(gap[known], solved)))
    return out


def _labels(values: np.ndarray, names: Sequence[str]) -> pd.Categorical:
    return _coded(np.array([names.index(value) for value in values]), names)


def _coded(codes: Ints, names: Sequence[str]) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, dtype=_categories(tuple(names)), validate=False)


_categories = lru_cache(maxsize=64)(pd.CategoricalDtype)
"""Batches share these, or pandas would check and hash the names again for each."""


def _tidy(
    replicates: range,
    targets: Sequence[str],
    known: Ints,
    kinds: Mapping[str, Interval],
    details: Mapping[str, Any],
) -> Columns:
    """Each detail has an entry per replicate, or per replicate and target."""
    member, place, kind = np.indices((len(replicates), len(known), len(kinds))).reshape(3, -1)
    target = known[place]
    parts = {
        part: np.stack([getattr(each, part) for each in kinds.values()], -1)[:, known].ravel()
        for part in Interval.__dataclass_fields__
    }
    spread = {
        name: values[member] if values.ndim == 1 else values[member, target]
        for name, values in details.items()
    }
    return {
        "replicate": np.asarray(replicates)[member],
        "target": _coded(target, targets),
        "interval": _coded(kind, list(kinds)),
        **parts,
        **spread,
    }
