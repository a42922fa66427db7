"""A regression under a `Bound` family."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self, override

import numpy as np

from bayeslin.arrays import Floats, Ints, numerical
from bayeslin.errors import InputError
from bayeslin.inference.effort import FIT, Effort
from bayeslin.inference.gaussian import positive
from bayeslin.inference.interfaces import Estimates
from bayeslin.models.bound.estimates import BoundEstimate, BoundEstimates, Uninformative
from bayeslin.models.bound.matrix import CentredMatrix
from bayeslin.models.regression.problem import Options, Regression
from bayeslin.models.regression.sample import Sample
from bayeslin.models.regression.sizes import Sizing, choose_sizes
from bayeslin.models.regression.solution import Solution, estimates
from bayeslin.models.regression.specification import Specification

type Group = tuple[Ints, tuple[Specification, Sample] | str]
"""Members of a batch, with their model and data, or the reason why they cannot be fitted."""


@dataclass(frozen=True, eq=False)
class BoundSolution(Solution):
    kind: type[BoundEstimate]

    def estimates(
        self, spec: Specification, sample: Sample, sizing: Sizing, effort: Effort
    ) -> Iterator[tuple[Ints, BoundEstimates]]:
        for members, found in estimates(spec, sample, sizing, effort):
            yield members, BoundEstimates(self.kind.of(found.estimate), found.layout)

    @cached_property
    @numerical
    def own(self) -> BoundEstimates:
        """With the information at the maximum itself, and not one short step before it."""
        found = next(self.estimates(self.spec, self.spec.sample, self.sizing, FIT))[1]
        mode = found.estimate.mode
        if mode.found[0] and not found.estimate.separated:
            mode.information[:] = positive(found.estimate.density.information(mode.point))
        return found

    @cached_property
    def robust_se(self) -> Floats:
        """Without the rest of the jackknife, which needs the penalised fit."""
        return self.estimate.robust_se(self.spec.targets)[0]


@dataclass(frozen=True, eq=False)
class BoundRegression(Regression):
    solution: BoundSolution

    estimate_kind: ClassVar[type[BoundEstimate]]

    @classmethod
    @override
    @numerical
    def of(cls, spec: Specification, options: Options, sizing: Sizing | None = None) -> Self:
        if not spec.family.has_intercept:
            spec = replace(spec, matrix=CentredMatrix(spec.design, spec.smooths))
        cls.check(spec)
        sizing = sizing or choose_sizes(spec, spec.sample)
        return cls(BoundSolution(spec, sizing, cls.estimate_kind), options)

    @classmethod
    def check(cls, spec: Specification) -> None:
        """Refuse what this kind of model cannot do."""
        design, family = spec.design, spec.family
        kind = f"A censored {family.name}" if design.censoring else f"The {family.name}"
        if design.groups:
            raise InputError(
                f"{kind} model takes no random effects. Remove {design.groups[0].label}, and allow "
                f"for the groups with cluster={design.groups[0].factor!r}."
            )
        if design.absorbed and not family.has_strata:
            factor = design.absorbed[0].factor
            raise InputError(f"{kind} model absorbs no effects. Add C({factor}) as a term instead.")
        if spec.prior.jeffreys or spec.prior.matching:
            raise InputError(
                f"{kind} model has no Jeffreys or matching prior. Leave prior unset, or use "
                "bl.priors.Normal. model.intervals() gives the matched interval, which is finite "
                "under separation."
            )

    @abstractmethod
    def groups(self, batch: Sample) -> Iterable[Group]:
        """The members of a batch of replicates, as each would be fitted if it were a user's."""

    @override
    def estimates(self, batch: Sample, effort: Effort) -> Iterable[tuple[Ints, Estimates]]:
        if batch is self.spec.sample:
            yield from self.solution.estimates(self.spec, batch, self.solution.sizing, effort)
            return
        for members, group in self.groups(batch):
            if not len(members):
                continue
            if isinstance(group, str):
                yield members, Uninformative(len(members), group)
                continue
            for some, found in self.solution.estimates(*group, choose_sizes(*group), effort):
                yield members[some], found

    @override
    def doubts(self) -> list[str]:
        return [*super().doubts(), *self._shape_doubts]

    @cached_property
    @numerical
    def _shape_doubts(self) -> list[str]:
        """Under separation the scores vanish, and there is nothing to test."""
        estimate = self.solution.estimate
        return [] if estimate.separated or not np.all(estimate.mode.found) else self.departures()

    @abstractmethod
    def departures(self) -> list[str]:
        """Where an effect that the model holds constant clearly is not."""
