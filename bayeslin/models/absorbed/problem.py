"""A regression with absorbed effects, as a `Problem`."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayeslin.arguments import one_of
from bayeslin.arrays import Floats, Ints, numerical
from bayeslin.data import Design
from bayeslin.errors import InputError
from bayeslin.inference.effort import Effort
from bayeslin.inference.fitting import Fits
from bayeslin.inference.interfaces import Estimates
from bayeslin.models.absorbed.checks import as_dummies, check_identified, check_model
from bayeslin.models.absorbed.engines import WithinSolution, estimates_within
from bayeslin.models.absorbed.estimate import WithinEstimate, exceeds
from bayeslin.models.absorbed.fit import AbsorbedFit
from bayeslin.models.absorbed.groups import Silent, factors_of
from bayeslin.models.absorbed.sampling import profiled_data, profiled_model
from bayeslin.models.absorbed.sources import (
    ResampledLevels,
    distinct,
    plain_spec,
    resampled_design,
    responding,
    with_effects,
)
from bayeslin.models.absorbed.specification import WithinSpecification
from bayeslin.models.problem import Description, Problem, Source, Truth
from bayeslin.models.regression.mle import MleFigures
from bayeslin.models.regression.problem import CLUSTERS, ROWS_PER_COEFFICIENT, Options, Regression
from bayeslin.models.regression.sample import Sample
from bayeslin.models.regression.sizes import Sizing, choose_sizes
from bayeslin.models.regression.sources import Resampled, fitted_truth, given_truth, resample_truth
from bayeslin.models.regression.specification import Specification
from bayeslin.models.traits import Traits
from bayeslin.targets import resolve_targets
from bayeslin.terms.matrix import ModelMatrix
from bayeslin.terms.smooth import budget, build_smooths


@dataclass(frozen=True, eq=False)
class AbsorbedRegression(Regression):
    solution: WithinSolution

    @classmethod
    @numerical
    def of(cls, spec: Specification, options: Options, sizing: Sizing | None = None) -> Self:
        check_model(spec)
        within = WithinSpecification.of(spec, spec.design)
        check_identified(within)
        if spec.smooths and sizing is None and not spec.family.binary:
            within = _with_less_room(within, options)
        return cls(WithinSolution(within, sizing or choose_sizes(within, within.sample)), options)

    @property
    def spec(self) -> WithinSpecification:
        return self.solution.spec

    def uninformative(self) -> pd.DataFrame:
        return self._silent.levels.copy()

    def estimates(self, batch: Sample, effort: Effort) -> Iterable[tuple[Ints, Estimates]]:
        spec = self.spec
        if batch.resampled or (spec.smooths and not spec.family.least_squares):
            return self._one_by_one(batch, effort)
        sample = spec.absorption.sample(batch.y, spec.design.offset)
        return estimates_within(spec, sample, choose_sizes(spec, sample), effort)

    def mle(self) -> MleFigures:
        figures = super().mle()
        return replace(figures, doubts=[*figures.doubts, *self._dependence])

    def doubts(self) -> list[str]:
        return [*super().doubts(), *self._dependence]

    def fitted(self, fits: Fits, seed: int, shape: tuple[int, int]) -> AbsorbedFit:
        return AbsorbedFit(self.solution, fits, seed, shape)

    @numerical
    def to_pymc(self) -> Any:
        if self.spec.family.least_squares:
            return super().to_pymc()
        posterior = self.solution.posterior
        return profiled_model(self.spec, posterior, profiled_data(self.spec, posterior, 0))

    def independent(self, feature: str) -> WithinSolution:
        if feature != "sieve_diagnostics()" or self.spec.family.binary:
            raise InputError(
                f"{feature} needs a likelihood that is a sum over independent rows, and taking "
                f"out the effects ties a level's rows together. For it, {as_dummies(self.spec)}."
            )
        return self.solution

    def simulation(self, truth: Truth) -> tuple[Problem[Sample], Source]:
        if not isinstance(truth, Mapping):
            one_of("truth", truth, ("fitted", "resample"))
            _ = self.solution.posterior  # a model that has none is refused here, with the reason
        if truth == "resample":
            found, kind = (
                resample_truth(self.solution),
                Resampled if self.spec.units is None else ResampledLevels,
            )
            plain = plain_spec(self.spec, self.spec.units)
            return self._bare(), kind(found.name, plain, found.values, found.predictor)
        problem = self._unweighted()
        if isinstance(truth, Mapping):
            source = given_truth(problem.spec, truth)
        else:
            source = fitted_truth(problem.solution)
        return problem._bare(), with_effects(source, problem.spec)

    def prior_simulation(self) -> tuple[Problem[Sample], Source, Floats]:
        raise InputError(
            "Calibration draws the truth from the prior, and absorbed effects have none. "
            "Use bl.coverage."
        )

    def resample_obstacle(self) -> str:
        taken, units = self.spec.absorption, self.spec.units
        if units is not None and (count := len(np.unique(units[taken.live]))) < CLUSTERS:
            return f"only {count} groups carry information, and it needs {CLUSTERS}"
        shared = (
            each for each in taken.factors.members if units is None or not each.nested_in(units)
        )
        count = self.solution.estimate.space.columns.p + sum(each.size for each in shared)
        if (rows := taken.frequency.sum()) < ROWS_PER_COEFFICIENT * count:
            return (
                f"there are only {rows / count:.1f} rows per coefficient or shared effect, and it "
                f"needs {ROWS_PER_COEFFICIENT}"
            )
        return ""

    def description(self, *, fitted: bool = True) -> Description:
        said, spec = super().description(fitted=fitted), self.spec
        absorbed = spec.design.absorbed
        how = "flat, and integrated out"
        if spec.family.binary:
            how = "none: the likelihood is conditional on each level's number of events"
        elif len(absorbed) > 1 and not spec.family.least_squares:
            how = "none: they take their best values for each value of the coefficients"
        counts = ", ".join(f"{each.factor} ({len(each.levels):,} levels)" for each in absorbed)
        remarks = [f"Absorbed effects: {counts}.", *self._silent.sentences(spec.design)]
        if spec.by_levels:
            remarks.append(
                f"The recommended interval leaves out whole levels of {self._largest}, so it "
                "allows their rows to be dependent."
            )
        priors = {**said.priors, "absorbed effects": how}
        return replace(said, priors=priors, remarks=[*said.remarks, *remarks])

    def traits(self) -> Traits:
        return replace(super().traits(), grouping=self._largest * self.spec.by_levels)

    @property
    def _largest(self) -> str:
        return max(self.spec.design.absorbed, key=lambda each: len(each.levels)).factor

    @cached_property
    def _silent(self) -> Silent:
        taken = self.spec.absorption
        return Silent.of(self.spec.design, self.spec.family, taken.live, taken.plain.w[0])

    @cached_property
    @numerical
    def _dependence(self) -> list[str]:
        """Effects take out what a level's rows share, but not a drift or a slope of its own."""
        spec, estimate = self.spec, self.solution.estimate
        assert isinstance(estimate, WithinEstimate)
        if spec.n_clusters or not estimate.mode.found[0]:
            return []
        by_row, said = self.solution.robust_se[None], []
        for named, factor in zip(spec.design.absorbed, factors_of(spec.design), strict=True):
            found = estimate.by_units(spec.targets, factor.codes)
            if (wide := exceeds(found, by_row)[0]).any():
                j = int(wide.argmax())
                said.append(
                    f"Rows of one {named.factor} vary together, beyond what its effect explains: "
                    f"leaving out whole levels gives {spec.targets.names[j]} an error of "
                    f"{found.adjusted[0, j]:.3g}, against {by_row[0, j]:.3g} by rows. The "
                    f"posterior's interval is too narrow. Set cluster={named.factor!r} and use "
                    "model.intervals()."
                )
        return said

    def _one_by_one(self, batch: Sample, effort: Effort) -> Iterator[tuple[Ints, Estimates]]:
        """Each member has rows, or informative rows, of its own."""
        design, own = self.spec.design, self.spec.absorption.plain
        once = distinct(batch, own) if batch.resampled and self.spec.smooths else None
        for member in range(batch.size):
            if batch.resampled:
                spec = self._on(resampled_design(design, self.spec.units, batch, member))
            else:
                spec = self._on(responding(design, batch.y[member]))
            sized = (
                self._on(resampled_design(design, self.spec.units, once, member)) if once else spec
            )
            sizing = choose_sizes(sized, replace(sized.sample))  # a copy is refused no target
            for _, found in estimates_within(
                spec, replace(spec.sample, resampled=True), sizing, effort
            ):
                yield np.array([member]), found

    def _on(self, design: Design) -> WithinSpecification:
        return WithinSpecification.of(self.spec, design, self.spec.matrix.factor)


def _with_less_room(spec: WithinSpecification, options: Options) -> WithinSpecification:
    """The smooths may take only their share of the rows that the effects leave."""
    design, family, frequency = spec.design, spec.family, spec.absorption.plain.frequency[0]
    left = float(spec.sample.frequency.sum())
    total = min(spec.budget, budget(left))
    smooths = tuple(build_smooths(design, family, frequency * left / frequency.sum(), total))
    targets = resolve_targets(options["target"], ModelMatrix(design, smooths), family)
    return replace(
        spec, matrix=replace(spec.matrix, smooths=smooths), budget=total, targets=targets
    )
