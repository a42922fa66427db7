"""The path from a batch of grouped data sets to their estimates, and its one-data-set case."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslin.arrays import Floats, Ints, numerical
from bayeslin.errors import InputError
from bayeslin.inference.effort import FIT, Effort
from bayeslin.models.mixed.batch import Batch, coarsest
from bayeslin.models.mixed.draws import independent_draws
from bayeslin.models.mixed.engines import MixedEstimates, MixedPosteriors
from bayeslin.models.mixed.prior import GroupPrior
from bayeslin.models.mixed.structure import Structure
from bayeslin.models.regression.engines import RegressionEstimates
from bayeslin.models.regression.estimate import estimate
from bayeslin.models.regression.sample import Sample
from bayeslin.models.regression.sizes import Layout, Sizing, layouts
from bayeslin.models.regression.solution import Solution
from bayeslin.models.regression.specification import Specification
from bayeslin.terms.grouped import Grouped


@dataclass(frozen=True, eq=False)
class MixedSolution:
    """Everything about the user's own data that needs no random numbers, computed on first use."""

    pooled: Solution
    """The same model without its random effects."""
    prior: GroupPrior

    @property
    def spec(self) -> Specification:
        return self.pooled.spec

    @property
    def grouped(self) -> Grouped:
        return self.prior.grouped

    @cached_property
    def partitions(self) -> tuple[Ints, ...]:
        clusters = [] if self.spec.design.clusters is None else [self.spec.design.clusters]
        return coarsest([*clusters, *(each.codes for each in self.grouped.factors)])

    @cached_property
    def _structures(self) -> dict[Layout, Structure]:
        return {}

    def structure(self, layout: Layout) -> Structure:
        """The last one is kept: without smooths, nearly every batch wants the same."""
        if layout not in self._structures:
            spec, n = self.spec, len(self.spec.design.y)
            offset = np.zeros(n) if spec.design.offset is None else spec.design.offset
            columns = spec.space(layout.index(spec)).columns
            self._structures.clear()
            self._structures[layout] = Structure(
                self.grouped, columns, spec.sample.w[0], offset, np.arange(n)
            )
        return self._structures[layout]

    def estimates(
        self, sample: Sample, sizing: Sizing, effort: Effort
    ) -> Iterator[tuple[Ints, MixedEstimates]]:
        spec = self.spec
        for layout, members in layouts(spec, sample, sizing).items():
            alike = sample.take(members)
            for some, batch in Batch.of(
                self.structure(layout), spec.family, self.partitions, alike
            ):
                found = estimate(spec, spec.space(layout.index(spec)), alike.take(some), 0)
                pooled = RegressionEstimates(found, layout)
                yield members[some], MixedEstimates(pooled, batch, self.prior, effort)

    @cached_property
    @numerical
    def own(self) -> MixedEstimates:
        spec, pooled = self.spec, self.pooled.own
        ((_, batch),) = Batch.of(
            self.structure(pooled.layout), spec.family, self.partitions, spec.sample
        )
        return MixedEstimates(pooled, batch, self.prior, FIT)

    @cached_property
    def posterior(self) -> MixedPosteriors:
        _ = self.pooled.posterior  # a model that has none is refused here, with the reason
        ((_, found),) = self.own.posteriors()
        if isinstance(found, str):
            raise InputError(
                f"Cannot fit {self.spec.design.response}: {found}, which leaves no noise to "
                "measure. If it is one value for each group, keep one row a group and drop the "
                "random effect."
            )
        return found

    @numerical
    def draws(self, rng: np.random.Generator, count: int) -> Floats:
        """Of the user's coefficients, the log scales, phi and the dense vector's effects."""
        draws, space = (
            independent_draws(self.posterior.density, 0, rng, count),
            self.posterior.space,
        )
        draws[:, : space.size] = draws[:, : space.size] @ space.to_user().T
        return draws
