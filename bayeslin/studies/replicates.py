"""Batches of a coverage study, as rows of one tidy table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayeslin.arrays import Floats
from bayeslin.design import independent_columns
from bayeslin.model.sieve import SELECTORS
from bayeslin.model.specification import Specification
from bayeslin.studies.intervals import (
    Interval,
    credible,
    ellipsoid_level,
    fit_batch,
    intervals,
    symmetric,
)
from bayeslin.studies.truths import Truth

ENGINES = ("exact", "importance", "nuts", "none")


def stream(seed: int, cell: int, replicate: int) -> np.random.Generator:
    """A replicate's own random numbers: its data first, then its posterior draws."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(cell, replicate)))


def batch_size(spec: Specification, method: str, compare: Sequence[str] = ()) -> int:
    """As many replicates as keep a batch's predictors in cache."""
    rows = len(spec.design.y)
    if method == "nuts":
        return 4
    if any(s.learnt for s in spec.sieves) or set(compare) - set(SELECTORS):
        return int(np.clip(8192 // rows, 1, 8))
    largest = min(2**21 // rows, 2**21 // len(spec.names) ** 2, 128)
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
        fits = fit_batch(spec, sample, rngs, self.method)
        kinds = intervals(spec, fits.errors, fits.marginals, self.level, truth)
        for choice in self.compare:
            other = spec.with_sieves(choice)
            if choice in SELECTORS:
                errors = fit_batch(other, sample, rngs, None).errors
                kinds[f"plug_in_{choice}"] = symmetric(
                    errors.estimate, errors.se, self.level, truth
                )
            else:
                marginals = fit_batch(other, sample, rngs, self.method).marginals
                kinds[choice] = credible(marginals, self.level, truth)
        details: dict[str, Any] = {
            "engine": pd.Categorical(fits.engine, ENGINES),
            "endpoint_mcse": fits.marginals.error * fits.marginals.sd,
            **fits.details,
            "note": pd.Categorical(fits.note),
        }
        if len(truth) > 1:
            kept = independent_columns(spec.targets.matrix.T)
            details["ellipsoid"] = ellipsoid_level(fits.marginals, truth, kept)
        return tidy(replicates, spec.targets.names, truth, kinds, details)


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
        "target": pd.Categorical.from_codes(target, targets, validate=False),
        "interval": pd.Categorical.from_codes(kind, list(kinds), validate=False),
        "lower": stacked("lower"),
        "upper": stacked("upper"),
        "true_value": np.broadcast_to(truth, (len(replicates), len(targets)))[member, target],
        "engine": spread.pop("engine"),
        **{part: stacked(part) for part in ("estimate", "scale", "score")},
    }
    return pd.DataFrame(columns | spread, copy=False)
