"""A regression with random effects as a `Problem`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayeslin.arguments import one_of
from bayeslin.arrays import Floats, Ints, numerical
from bayeslin.diagnostics.assessment import CheckInput
from bayeslin.errors import InputError, warn
from bayeslin.inference.effort import FIT, Effort
from bayeslin.inference.fitting import Fits
from bayeslin.inference.interfaces import Estimates
from bayeslin.inference.nuts import Chains
from bayeslin.models.mixed import doubts, limits
from bayeslin.models.mixed.checking import check_input
from bayeslin.models.mixed.fit import MixedFit
from bayeslin.models.mixed.mle import mle_figures
from bayeslin.models.mixed.prior import GroupPrior
from bayeslin.models.mixed.sampling import expected_seconds
from bayeslin.models.mixed.solution import MixedSolution
from bayeslin.models.mixed.sources import fitted_truth, resample_truth, stated_truth
from bayeslin.models.problem import Description, Problem, Source, Truth
from bayeslin.models.regression.fitted.idata import check_draws
from bayeslin.models.regression.mle import MleFigures
from bayeslin.models.regression.problem import CLUSTERS, Options, Regression
from bayeslin.models.regression.sample import Sample
from bayeslin.models.regression.sizes import Layout, Sizing, choose_sizes
from bayeslin.models.regression.solution import Solution
from bayeslin.models.regression.specification import Specification
from bayeslin.models.traits import Traits
from bayeslin.targets import Targets
from bayeslin.targets.graph import with_targets
from bayeslin.terms.grouped import Grouped

_BATCH_CELLS = 2**21
"""The most numbers that a batch's largest array may hold."""
_CLOSED_BATCH, _BATCH = 256, 32
"""Replicates to a batch: enough that the calls which they share cost little beside their work."""
_REPLICATE_COST = 10
"""About what a replicate costs, in replicates of the same model without its effects."""


@dataclass(frozen=True, eq=False)
class Mixed(Regression):
    """Its `solution` is that of the same model without the effects."""

    @classmethod
    @numerical
    def of(cls, spec: Specification, options: Options, sizing: Sizing | None = None) -> Self:
        grouped = Grouped.build(spec.design.groups)
        limits.check_model(spec, grouped)
        found = super().of(
            spec if sizing else limits.with_group_caps(spec, grouped), options, sizing
        )
        mixed = found.mixed
        limits.check_identified(mixed.structure(Layout((1,) * len(spec.smooths))), mixed.prior)
        return found

    def __getstate__(self) -> dict[str, Any]:
        """Workers rebuild the sparse operators faster than they would receive them."""
        return {name: vars(self)[name] for name in self.__dataclass_fields__}

    @cached_property
    def mixed(self) -> MixedSolution:
        spec, capped = self.spec, not self.spec.family.least_squares
        prior = GroupPrior.of(Grouped.build(spec.design.groups), self.options["prior"], capped)
        return MixedSolution(self.solution, prior)

    @property
    def parameters(self) -> list[str]:
        return [*self.spec.parameters, *self.mixed.grouped.names]

    def estimates(self, batch: Sample, effort: Effort) -> Iterable[tuple[Ints, Estimates]]:
        sizing = (
            self.solution.sizing if batch is self.spec.sample else choose_sizes(self.spec, batch)
        )
        return self.mixed.estimates(batch, sizing, effort)

    @property
    def own(self) -> Estimates:
        return self.mixed.own

    def fit(
        self,
        method: str | None,
        rng: np.random.Generator,
        effort: Effort = FIT,
        targets: Targets | None = None,
    ) -> Fits:
        if method and not self.mixed.posterior.density.within_reach:
            warn(doubts.about_reach(self.mixed, self.nuts_seconds(effort)))
        return super().fit(method, rng, effort, targets)

    def nuts_seconds(self, effort: Effort) -> float:
        return expected_seconds(self.mixed.own.batch, effort)

    def mle(self) -> MleFigures:
        return mle_figures(self.mixed)

    def doubts(self) -> list[str]:
        about_posterior = doubts.about_posterior(self.mixed)
        return [*doubts.about_model(self.mixed), *about_posterior]

    def check_draws(self, count: int) -> None:
        structure = self.mixed.own.batch.structure
        check_draws(count, self.mixed.posterior.size + structure.effects)

    def fitted(self, fits: Fits, seed: int, shape: tuple[int, int]) -> MixedFit:
        return MixedFit(self.solution, fits, seed, shape, self.mixed)

    @numerical
    def to_pymc(self) -> Any:
        spec, posterior = self.spec, self.mixed.posterior
        model, others = posterior.sampler(0).graph(), spec.reported.members[spec.matrix.n_linear :]
        rest = (model[name] for name in ("log_scale", "phi") if name in model.named_vars)
        return with_targets(model, others, posterior.space.index, *rest)

    def check_input(self, reference: str, chains: Chains | None) -> CheckInput:
        return check_input(self.mixed, reference, chains)

    def independent(self, feature: str) -> Solution:
        raise InputError(
            f"{feature} rests on independent rows, which random effects rule out. Use bl.check for "
            "the distance to the Gaussian, and bl.coverage for the intervals."
        )

    def simulation(self, truth: Truth) -> tuple[Problem[Sample], Source]:
        if isinstance(truth, Mapping):
            problem = self._unweighted()
            return problem._bare(), stated_truth(problem.mixed, truth)
        _ = self.mixed.posterior  # a model that has none is refused here, with the reason
        if one_of("truth", truth, ("fitted", "resample")) == "resample":
            return self._bare(), resample_truth(self.mixed)
        problem = self._unweighted()
        return problem._bare(), fitted_truth(problem.mixed)

    def prior_simulation(self) -> tuple[Problem[Sample], Source, Floats]:
        return Problem.prior_simulation(self)

    def resample_obstacle(self) -> str:
        units, *others = self.mixed.partitions
        if others:
            return "crossed factors leave no independent groups to draw"
        if (count := units.max() + 1) < CLUSTERS:
            return f"there are only {count} independent groups, and it needs {CLUSTERS}"
        return ""

    @property
    def batch_size(self) -> int:
        factors, columns = self.mixed.grouped.factors, len(self.spec.matrix.names)
        dense = columns + sum(each.size for each in factors[1:])
        cells = max(len(self.spec.design.y) * columns, factors[0].size * dense, 32 * dense**2)
        most = _CLOSED_BATCH if self.spec.family.least_squares else _BATCH
        return int(np.clip(_BATCH_CELLS // cells, 1, most))

    def description(self, *, fitted: bool = True) -> Description:
        said, mixed = super().description(fitted=fitted), self.mixed
        counts = ", ".join(
            f"{each.count:,} groups of {each.name}" for each in mixed.grouped.factors
        )
        remarks = [f"Random effects for {counts}.", *said.remarks]
        return replace(said, priors={**said.priors, **mixed.prior.described()}, remarks=remarks)

    def traits(self) -> Traits:
        found = super().traits()
        return replace(found, cells=_REPLICATE_COST * found.cells)

    def identity(self) -> dict[str, Any]:
        found, prior = super().identity(), self.mixed.prior
        given = [
            [str(key), str(term)] for key, term in (*prior.sds.items(), *prior.correlations.items())
        ]
        return found | {"model": [*found["model"], given]}
