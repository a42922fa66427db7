"""Batches of a coverage study, as rows of one tidy table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from bayeslin.arrays import Floats, Ints
from bayeslin.data import independent_columns
from bayeslin.models.regression.sources import Truth
from bayeslin.models.regression.specification import Specification
from bayeslin.studies.intervals import (
    Interval,
    credible,
    ellipsoid_level,
    fit_batch,
    intervals,
    symmetric,
)
from bayeslin.terms.smooth import SELECTORS

ENGINES = ("exact", "importance", "nuts", "none")


def stream(seed: int, cell: int, replicate: int) -> np.random.Generator:
    """A replicate's own random numbers: its data first, then its posterior draws."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(cell, replicate)))


def batch_size(spec: Specification, method: str, compare: Sequence[str] = ()) -> int:
    """As many replicates as keep a batch's predictors in cache."""
    rows = len(spec.design.y)
    if method == "nuts":
        return 4
    if any(s.learnt for s in spec.smooths) or set(compare) - set(SELECTORS):
        return int(np.clip(8192 // rows, 1, 8))
    largest = min(2**21 // rows, 2**21 // len(spec.names) ** 2, 256)
    return max(min(max(2**16 // rows, 32), largest), 1)


@dataclass(frozen=True, eq=False)
class CoverageJob:
    """Maps a range of replicate numbers to their rows. It depends on nothing else."""

    truth: Truth
    seed: int
    level: float
    method: str
    compare: tuple[str, ...] = ()
    """Other size rules or learnt priors for the smooths, tried on the same data."""

    @property
    def batch_size(self) -> int:
        return batch_size(self.truth.spec, self.method, self.compare)

    def __call__(self, replicates: range) -> pd.DataFrame:
        spec, truth = self.truth.spec, self.truth.values
        rngs = [stream(self.seed, 0, replicate) for replicate in replicates]
        sample = self.truth.sample(rngs)
        fits = fit_batch(spec, sample, rngs, self.method, (truth, self.level))
        kinds = intervals(spec, fits.errors, fits.marginals, self.level, truth)
        for choice in self.compare:
            other = spec.with_smooths(choice)
            if choice in SELECTORS:
                errors = fit_batch(other, sample, rngs, None).errors
                kinds[f"plug_in_{choice}"] = symmetric(
                    errors.estimate, errors.se, self.level, truth
                )
            else:
                marginals = fit_batch(other, sample, rngs, self.method).marginals
                kinds[choice] = credible(marginals, self.level, truth)
        details: dict[str, Any] = {
            "engine": labels(fits.engine, ENGINES),
            "endpoint_mcse": fits.marginals.error * fits.marginals.sd,
            **fits.details,
            "note": labels(fits.note, sorted(set(fits.note))),
        }
        if len(truth) > 1:
            kept = independent_columns(spec.targets.matrix.T)
            details["ellipsoid"] = ellipsoid_level(fits.marginals, truth, kept)
        return tidy(replicates, spec.targets.names, truth, kinds, details)


def labels(values: np.ndarray, names: Sequence[str]) -> pd.Categorical:
    return _coded(np.array([names.index(value) for value in values]), names)


def _coded(codes: Ints, names: Sequence[str]) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, dtype=_categories(tuple(names)), validate=False)


_categories = lru_cache(maxsize=64)(pd.CategoricalDtype)
"""Batches share these, or pandas would check and hash the names again for each."""


def tidy(
    replicates: Sequence[int],
    targets: Sequence[str],
    truth: Floats,
    kinds: Mapping[str, Interval],
    details: Mapping[str, Any],
) -> pd.DataFrame:
    """A row for each replicate, target and kind of interval, in that order.

    Each detail has an entry per replicate, or per replicate and target.
    """
    member, target, kind = np.indices((len(replicates), len(targets), len(kinds))).reshape(3, -1)

    def stacked(part: str) -> Floats:
        return np.stack([getattr(each, part) for each in kinds.values()], axis=-1).ravel()

    spread = {
        name: values[member] if values.ndim == 1 else values[member, target]
        for name, values in details.items()
    }
    columns = {
        "replicate": np.asarray(replicates)[member],
        "target": _coded(target, targets),
        "interval": _coded(kind, list(kinds)),
        "lower": stacked("lower"),
        "upper": stacked("upper"),
        "true_value": np.broadcast_to(truth, (len(replicates), len(targets)))[member, target],
        "engine": spread.pop("engine"),
        **{part: stacked(part) for part in ("estimate", "scale", "score")},
    }
    return pd.DataFrame(columns | spread, copy=False)
