"""Where a coverage study's data sets come from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayeslin.arrays import Floats, Ints, Mask, numerical
from bayeslin.data.limits import MAX_TOTAL
from bayeslin.errors import InputError, unknown
from bayeslin.families.records import Replicator
from bayeslin.models.problem import true_values
from bayeslin.models.regression.best_fit import BestFit
from bayeslin.models.regression.nested import index_of
from bayeslin.models.regression.sample import Sample
from bayeslin.models.regression.sizes import Sizing, layouts, overdispersion, shared_noise
from bayeslin.models.regression.solution import Solution
from bayeslin.models.regression.specification import Specification

_LARGEST_MEAN = 1e15
"""Much past this, double precision no longer holds every whole number."""


@dataclass(frozen=True, eq=False)
class RegressionSource(ABC):
    """Data sets on the model's own design."""

    name: str
    spec: Specification
    values: Floats
    """The targets' true values."""
    predictor: Floats
    stored: "RegressionSource | None" = field(default=None, kw_only=True)
    """What a checkpoint of format 1 was drawn from, if not this."""

    def draw(self, rngs: Sequence[np.random.Generator]) -> tuple[Sample, dict[str, Floats]]:
        return self.sample(rngs), true_values(self.spec.targets, self.values, len(rngs))

    @abstractmethod
    def sample(self, rngs: Sequence[np.random.Generator]) -> Sample: ...

    @abstractmethod
    def table(self, rng: np.random.Generator) -> pd.DataFrame: ...


@dataclass(frozen=True, eq=False)
class Simulated(RegressionSource):
    """New responses from the model, on the fixed design."""

    scales: Floats

    def replicator(self) -> Replicator:
        own = self.spec.sample
        family = self.spec.family.given(own.responses)
        return family.replicator(self.predictor, self.scales, own.trials)

    def sample(self, rngs: Sequence[np.random.Generator]) -> Sample:
        return self.spec.sample.with_draws(list(map(self.replicator(), rngs)), self.predictor)

    def table(self, rng: np.random.Generator) -> pd.DataFrame:
        y, seen = self.replicator()(rng)
        return self.spec.design.with_response(y, seen=seen)


@dataclass(frozen=True, eq=False)
class Tabulated(RegressionSource):
    """New responses for a table of frequencies, as counts of each of its rows' outcomes.

    `spec` has a row for each of the user's rows and each outcome that has a chance there.
    """

    totals: Ints
    chances: Floats
    """(the user's rows, outcomes)."""
    possible: Mask

    def _counts(self, rng: np.random.Generator) -> Ints:
        return rng.multinomial(self.totals, self.chances)[self.possible]

    def sample(self, rngs: Sequence[np.random.Generator]) -> Sample:
        counts = np.array([self._counts(rng) for rng in rngs], dtype=float)
        return Sample(len(rngs), self.spec.sample.y, counts, hint=self.predictor)

    def table(self, rng: np.random.Generator) -> pd.DataFrame:
        return _with_frequencies(self.spec, self._counts(rng))


def _with_frequencies(spec: Specification, counts: Ints) -> pd.DataFrame:
    table = spec.design.table.assign(**{str(spec.design.weights_column): counts})
    return table[counts > 0].reset_index(drop=True)


@dataclass(frozen=True, eq=False)
class Resampled(RegressionSource):
    """Rows, or whole clusters, drawn with replacement, and within any strata."""

    tied: int | None = field(default=None, kw_only=True)
    """Which of the matrix's `runs` share noise, and so stand in for clusters."""

    @property
    def _clusters(self) -> Ints | None:
        spec = self.spec
        return spec.design.clusters if self.tied is None else spec.matrix.runs[self.tied].codes

    @cached_property
    def units(self) -> int:
        """How many rows or clusters there are to draw."""
        return self.spec.n_obs if self._clusters is None else int(self._clusters.max()) + 1

    @cached_property
    def _strata(self) -> tuple[Ints, Ints, Ints]:
        """The units in order of stratum, and where the stratum of each starts and ends."""
        design, strata = self.spec.design, np.empty(self.units, int)
        strata[slice(None) if design.clusters is None else design.clusters] = design.strata
        order = np.argsort(strata, kind="stable")
        starts, ends = np.searchsorted(strata[order], [strata[order], strata[order] + 1])
        return order, starts, ends

    def _counts(self, rng: np.random.Generator) -> Ints:
        design = self.spec.design
        if design.strata is not None:
            order, starts, ends = self._strata
            return np.bincount(order[rng.integers(starts, ends)], minlength=self.units)
        if self._clusters is None and design.weights is not None:
            return rng.multinomial(self.units, design.weights / self.units)
        return np.bincount(rng.integers(self.units, size=self.units), minlength=self.units)

    def sample(self, rngs: Sequence[np.random.Generator]) -> Sample:
        counts = np.array([self._counts(rng) for rng in rngs], dtype=float)
        own, clusters = self.spec.sample, self._clusters
        drawn = replace(own, size=len(rngs), resampled=True, hint=self.predictor, tied=self.tied)
        if clusters is None:
            return replace(drawn, frequency=counts)
        return replace(drawn, frequency=counts[:, clusters] * own.frequency, repeats=counts)

    def table(self, rng: np.random.Generator) -> pd.DataFrame:
        design, clusters, counts = self.spec.design, self._clusters, self._counts(rng)
        if clusters is None and design.weights_column:
            return _with_frequencies(self.spec, counts)
        repeats = counts if clusters is None else counts[clusters]
        rows = np.repeat(np.arange(len(repeats)), repeats)
        table = design.table.iloc[rows].reset_index(drop=True)
        if design.clusters is not None:  # each copy of a cluster is a cluster of its own
            copy = np.arange(len(rows)) - (np.cumsum(repeats) - repeats)[rows]
            table[design.cluster_column] = (np.cumsum(counts) - counts)[
                design.clusters[rows]
            ] + copy
        return table


def richer_sizing(solution: Solution) -> Sizing:
    """More terms for the smooths than were chosen, so that their bias can show."""
    spec = solution.spec
    sizes = np.array(
        [
            [
                min(2 * size + 4, smooth.basis.size)
                for smooth, size in zip(spec.smooths, solution.layout.sizes, strict=True)
            ]
        ],
        dtype=int,
    )
    spare = (spec.n_obs - len(index_of(spec, solution.layout.sizes))) // 2
    while sizes.sum() - sum(solution.layout.sizes) > spare:
        sizes = np.maximum(sizes - 1, solution.layout.sizes)
    return Sizing(sizes, solution.sizing.unshrunk, solution.sizing.capped)


@numerical
def fitted_truth(solution: Solution) -> Simulated:
    """The model at its estimate, with richer smooths."""
    spec = solution.spec
    (layout,) = layouts(spec, spec.sample, richer_sizing(solution))
    rich = BestFit.of(solution, layout)

    def at(coefficients: Floats) -> Simulated:
        values = spec.targets.truth(np.append(coefficients, rich.scales))
        return Simulated("fitted", spec, values, spec.matrix.predictor(coefficients), rich.scales)

    if layout.sizes == solution.layout.sizes:
        return at(rich.coefficients)
    denoised = rich.denoised(BestFit.of(solution, solution.layout), overdispersion(spec))
    return replace(at(denoised), stored=at(rich.coefficients))


@numerical
def resample_truth(solution: Solution) -> Resampled:
    """The population is the sample, so the true value is the estimate on all of it."""
    spec, best = solution.spec, BestFit.of(solution, solution.layout)
    coefficients, scales = best.coefficients, best.scales
    estimates, otherwise = (
        solution.errors.estimate[0],
        spec.targets.truth(np.append(coefficients, scales)),
    )
    values = np.where(np.isnan(estimates), otherwise, estimates)
    rows = Resampled("resample", spec, values, spec.matrix.predictor(coefficients))
    ties = shared_noise(spec, solution.layout.sizes)
    return replace(rows, tied=ties.which, stored=rows) if ties else rows


@numerical
def given_truth(spec: Specification, truth: Mapping[str, Any]) -> Simulated:
    """The model at the user's values: a number for each parameter, a function for each smooth."""
    family, design = spec.family, spec.design
    check_names(truth, spec.parameters)
    linear = np.array([true_number(truth, name) for name in design.names])
    coefficients = np.append(linear, np.zeros(len(spec.matrix.names) - spec.matrix.n_linear))
    predictor, curves = spec.matrix.predictor(coefficients), {}
    for smooth, term in zip(spec.smooths, design.smooths, strict=True):
        function = truth[smooth.label]
        if not callable(function):
            raise InputError(
                f"The truth for {smooth.label} must be a function of {smooth.variable}."
            )
        curve = np.broadcast_to(np.asarray(function(term.values), dtype=float), predictor.shape)
        # A fitted smooth averages zero. Its level goes to the linear terms, if they can hold one.
        level = spec.matrix.working[: spec.matrix.n_linear].mean(axis=1)
        level *= curve.mean() * (level @ level > 1 - 1e-9)
        predictor = (
            predictor + curve - curve.mean() + level @ spec.matrix.working[: spec.matrix.n_linear]
        )
        coefficients[: spec.matrix.n_linear] += np.linalg.solve(spec.matrix.factor, level)
        curves[smooth.label] = partial(_centred, function, float(curve.mean()))
    scales = [
        true_number(truth, name) - each.floor
        for name, each in zip(spec.scale_names, family.free, strict=True)
    ]
    for name, each, value in zip(spec.scale_names, family.free, scales, strict=True):
        if value <= 0:
            raise InputError(f"The true {name} must be above {each.floor:g}; got {truth[name]!r}.")
    mean = family.link.inverse(predictor)
    huge = (
        not (np.abs(mean) < _LARGEST_MEAN).all() or family.total(mean, spec.sample.w[0]) > MAX_TOTAL
    )
    if huge or (family.outside(mean, None) & (mean < 0)).any():
        raise InputError(
            f"These true values give means from {mean.min():.3g} to {mean.max():.3g}, which the "
            f"{family.name} family cannot simulate. They are on the scale of the "
            f"{family.link.name} link."
        )
    values = spec.targets.truth(np.append(coefficients, np.log(scales)), curves)
    return Simulated("given", spec, values, predictor, np.log(scales))


def _centred(function: Callable[[Floats], Any], mean: float, z: Floats) -> Floats:
    return np.broadcast_to(np.asarray(function(z), dtype=float), z.shape) - mean


def check_names(truth: Mapping[str, Any], needed: Sequence[str]) -> None:
    for name in truth:
        if name not in needed:
            raise unknown("parameter in truth", name, needed)
    if missing := [name for name in needed if name not in truth]:
        raise InputError(f"truth needs a value for every parameter; it lacks {', '.join(missing)}.")


def true_number(truth: Mapping[str, Any], name: str) -> float:
    value = truth[name]
    if not isinstance(value, Real) or not np.isfinite(float(value)):
        raise InputError(f"The true {name} must be a finite number; got {value!r}.")
    return float(value)
