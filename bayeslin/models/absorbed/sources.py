"""Where a coverage study's data sets come from, when effects are absorbed."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayeslin.arrays import Floats, Ints, numerical
from bayeslin.data import Absorbed, Design
from bayeslin.families.links import expit
from bayeslin.families.records import Draw, Replicator
from bayeslin.models.absorbed.counts import ProfiledCounts
from bayeslin.models.absorbed.groups import factors_of
from bayeslin.models.absorbed.sets import Sets
from bayeslin.models.absorbed.specification import WithinSpecification
from bayeslin.models.regression.sample import Sample
from bayeslin.models.regression.sources import Resampled, Simulated
from bayeslin.models.regression.specification import Specification
from bayeslin.terms.absorbed import Factor
from bayeslin.terms.matrix import ModelMatrix


def plain_spec(spec: WithinSpecification, clusters: Ints | None) -> Specification:
    """The same model on the rows as they were given, which is what a source must draw."""
    matrix = ModelMatrix(replace(spec.design, clusters=clusters), spec.smooths)
    parts = spec.family, spec.budget, spec.targets, spec.prior, spec.absorption.plain
    return Specification(matrix, *parts)


@dataclass(frozen=True, eq=False)
class Rematched(Simulated):
    """New binary responses, with as many events in each set as the user's data have."""

    def replicator(self) -> Replicator:
        (sets,), own = factors_of(self.spec.design), self.spec.sample
        trials, chance = own.w[0].astype(np.int64), expit(self.predictor)
        observed = np.round(own.y[0] * trials)
        events = sets.total(observed)
        varying = np.flatnonzero(sets.by_row((events > 0) & (events < sets.total(own.w[0]))))

        def draw(rng: np.random.Generator) -> Draw:
            y, rows = observed.copy(), varying
            while len(rows):  # each set is drawn again until it has its total
                y[rows], codes = rng.binomial(trials[rows], chance[rows]), sets.codes[rows]
                rows = rows[np.bincount(codes, y[rows])[codes] != events[codes]]
            return Draw(y)

        return draw


@numerical
def with_effects(source: Simulated, spec: WithinSpecification) -> Simulated:
    """With the effects that fit the user's data best, at the source's coefficients."""
    taken, eta, kind = spec.absorption, source.predictor[None], Simulated
    arrays = taken.factors, taken.plain.y, taken.w[None]
    if spec.family.least_squares:
        eta = taken.plain.y - taken.factors.within(taken.plain.y - eta, taken.w)
    elif spec.family.binary:
        eta, kind = Sets(*arrays).centred(eta), Rematched
    else:
        eta = np.log(ProfiledCounts(*arrays).mean(eta))
    return kind(source.name, plain_spec(spec, None), source.values, eta[0], source.scales)


@dataclass(frozen=True, eq=False)
class ResampledLevels(Resampled):
    """Whole clusters or levels. Each copy of one has effects of its own."""

    def table(self, rng: np.random.Generator) -> pd.DataFrame:
        design = self.spec.design
        assert design.clusters is not None
        rows, copy = _copies(self._counts(rng)[design.clusters])
        table = design.table.iloc[rows].reset_index(drop=True)
        renamed = {design.cluster_column} - {None}
        for factor, columns in zip(factors_of(design), design.parts.absorbed, strict=True):
            if factor.nested_in(design.clusters) and renamed.isdisjoint(columns):
                spare = [name for name in columns if name not in design.parts.predictors]
                renamed.add((spare or columns)[0])
        labels = np.char.mod(" #%d", copy + 1)
        return table.assign(**{str(name): table[name].astype(str) + labels for name in renamed})


def resampled_design(design: Design, units: Ints | None, batch: Sample, member: int) -> Design:
    """The rows that one member drew. Its `table` is still the user's."""
    if units is None or batch.repeats is None:
        rows = np.flatnonzero(batch.frequency[member])
        return replace(_rows(design, rows, 0 * rows, None), weights=batch.frequency[member, rows])
    return _rows(design, *_copies(batch.repeats[member].astype(int)[units]), units)


def distinct(batch: Sample, own: Sample) -> Sample:
    """With each row or cluster that was drawn counted once, since copies look like signal."""
    repeats = None if batch.repeats is None else np.minimum(batch.repeats, 1)
    return replace(batch, frequency=(batch.frequency > 0) * own.frequency, repeats=repeats)


def _copies(repeats: Ints) -> tuple[Ints, Ints]:
    """Each row as often as it repeats, and which of its copies each is."""
    rows = np.repeat(np.arange(len(repeats)), repeats)
    return rows, np.arange(len(rows)) - (np.cumsum(repeats) - repeats)[rows]


def _rows(design: Design, rows: Ints, copy: Ints, units: Ints | None) -> Design:
    def renumbered(codes: Ints, apart: bool) -> Factor:
        return Factor.of(codes[rows] + apart * copy * len(codes))

    absorbed = []
    for named, factor in zip(design.absorbed, factors_of(design), strict=True):
        drawn = renumbered(factor.codes, units is not None and factor.nested_in(units))
        absorbed.append(Absorbed(named.factor, tuple(range(drawn.size)), drawn.codes))
    arrays: dict[str, Any] = {
        name: values[rows]
        for name in ("y", "x", "trials", "offset", "weights")
        if (values := getattr(design, name)) is not None
    }
    if design.clusters is not None:
        arrays["clusters"] = renumbered(design.clusters, True).codes
    smooths = tuple(replace(term, values=term.values[rows]) for term in design.smooths)
    return replace(design, **arrays, absorbed=tuple(absorbed), smooths=smooths)


def responding(design: Design, y: Floats) -> Design:
    """With these responses, which are per trial."""
    return replace(design, y=y if design.trials is None else np.round(y * design.trials))
