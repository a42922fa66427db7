"""From a batch of data sets to their estimates and posteriors within groups."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from bayeslin.arrays import Floats, Ints, numerical
from bayeslin.inference.effort import FIT, Effort
from bayeslin.inference.gaussian import Gaussian
from bayeslin.inference.interfaces import Posteriors
from bayeslin.inference.marginals import Marginals
from bayeslin.inference.nuts import Chains
from bayeslin.models.absorbed.counts import ProfiledCounts
from bayeslin.models.absorbed.density import ProfiledDensity
from bayeslin.models.absorbed.estimate import ProfiledEstimate, WithinEstimate
from bayeslin.models.absorbed.sampling import sample_profiled
from bayeslin.models.absorbed.specification import WithinSpecification
from bayeslin.models.regression.engines import RegressionEstimates, RegressionPosteriors
from bayeslin.models.regression.posterior import Posterior
from bayeslin.models.regression.sample import Sample
from bayeslin.models.regression.sizes import Sizing
from bayeslin.models.regression.solution import Solution, estimates
from bayeslin.models.regression.variational import Variational
from bayeslin.targets import Targets

_LARGE = 2_000
"""Rows, about. With more, the posterior is near enough to its Gaussian for a few draws."""
_MILD = 0.1
"""The largest skewness at which moments stand for a marginal. They lean on the rows' own skewness,
which is far from that given the totals of counts: at 0.3, an endpoint fell 0.06 sd short."""


@dataclass(frozen=True, eq=False)
class ProfiledPosterior(Posterior):
    @cached_property
    def variational(self) -> Variational:
        """Laplace's Gaussian, moved to the first-order posterior mean.

        Its rows' derivatives leave out how the effects respond, so they can warn of skewness, but
        are no control variates.
        """
        found, laplace = super().variational, self.laplace
        skew = cast(ProfiledDensity, self.density).local(laplace.mean).skew(laplace.covariance)
        step = np.matvec(laplace.covariance, skew)
        short = np.vecdot(step, skew) < skew.shape[1]  # no longer than a typical draw's
        gaussian = Gaussian(laplace.mean - np.where(short[:, None], step, 0), laplace.covariance)
        return replace(found, gaussian=gaussian, accurate=np.zeros_like(found.accurate))


@dataclass(frozen=True, eq=False)
class ProfiledPosteriors(RegressionPosteriors):
    def quick(
        self, targets: Targets, rngs: Sequence[np.random.Generator], effort: Effort
    ) -> tuple[Marginals, str]:
        """Without control variates, a few draws can understate their own error. That averages out
        over a study, but a single fit takes the general path unless it is large."""
        if effort.tolerance <= FIT.tolerance and self.posterior.cost < _LARGE:
            return Posteriors.quick(self, targets, rngs, effort)
        if cast(ProfiledDensity, self.posterior.density).kind is ProfiledCounts:
            effort = replace(effort, skewness=min(effort.skewness, _MILD))
        return super().quick(targets, rngs, effort)

    def sample(self, member: int, rng: np.random.Generator, effort: Effort) -> Chains:
        return sample_profiled(self.spec, self.posterior, member, rng, effort)


@dataclass(frozen=True, eq=False)
class ProfiledEstimates(RegressionEstimates):
    def posteriors(self) -> Sequence[tuple[Ints, RegressionPosteriors | str]]:
        return self._profiled

    @cached_property
    def _profiled(self) -> list[tuple[Ints, RegressionPosteriors | str]]:
        return [
            (members, found)
            if isinstance(found, str)
            else (members, ProfiledPosteriors(found.spec, _as(ProfiledPosterior, found.posterior)))
            for members, found in super().posteriors()
        ]


def estimates_within(
    spec: WithinSpecification, sample: Sample, sizing: Sizing, effort: Effort
) -> Iterator[tuple[Ints, RegressionEstimates]]:
    for members, found in estimates(spec, sample, sizing, effort):
        if spec.family.least_squares:
            yield members, replace(found, estimate=_as(WithinEstimate, found.estimate))
        else:
            yield members, ProfiledEstimates(_as(ProfiledEstimate, found.estimate), found.layout)


@dataclass(frozen=True, eq=False)
class WithinSolution(Solution):
    spec: WithinSpecification

    @cached_property
    @numerical
    def own(self) -> RegressionEstimates:
        return next(estimates_within(self.spec, self.spec.sample, self.sizing, FIT))[1]

    @cached_property
    def robust_se(self) -> Floats:
        """Adjusted, since the effects' leverage alone makes the plain one exceed the model's."""
        estimate = cast(WithinEstimate, self.estimate)
        return estimate.by_units(self.spec.targets, self.spec.design.clusters).adjusted[0]


def _as[T](kind: type[T], record: Any) -> T:
    """The same record, as a subclass."""
    return kind(**{each.name: getattr(record, each.name) for each in fields(record) if each.init})
