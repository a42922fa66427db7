"""The path from a batch of data sets to their estimates, and its one-data-set case."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslin.arrays import Floats, Ints, numerical
from bayeslin.errors import InputError
from bayeslin.inference.effort import FIT, Effort
from bayeslin.inference.gaussian import Gaussian, positive
from bayeslin.inference.importance import resampled
from bayeslin.inference.interfaces import Errors
from bayeslin.models.regression.engines import RegressionEstimates
from bayeslin.models.regression.estimate import Estimate, estimate
from bayeslin.models.regression.exact import exact_draws, is_exact
from bayeslin.models.regression.levels import by_levels
from bayeslin.models.regression.posterior import Posterior
from bayeslin.models.regression.sample import Sample
from bayeslin.models.regression.sizes import Layout, Sizing, layouts
from bayeslin.models.regression.specification import Specification


def estimates(
    spec: Specification, sample: Sample, sizing: Sizing, effort: Effort
) -> Iterator[tuple[Ints, RegressionEstimates]]:
    """Groups of members that share their columns, each with its MLE."""
    for layout, members in layouts(spec, sample, sizing).items():
        space = spec.space(layout.index(spec))
        if sample.replicated and not any(smooth.learnt for smooth in spec.smooths):
            space = by_levels(space, spec.design.x)
        found = estimate(spec, space, sample.take(members), effort.starts)
        yield members, RegressionEstimates(found, layout)


@dataclass(frozen=True, eq=False)
class Solution:
    """Everything about the user's own data that needs no random numbers, computed on first use."""

    spec: Specification
    sizing: Sizing

    @cached_property
    @numerical
    def own(self) -> RegressionEstimates:
        return next(estimates(self.spec, self.spec.sample, self.sizing, FIT))[1]

    @property
    def layout(self) -> Layout:
        return self.own.layout

    @property
    def estimate(self) -> Estimate:
        return self.own.estimate

    @cached_property
    @numerical
    def errors(self) -> Errors:
        """Of the targets."""
        return self.own.errors(self.spec.targets)

    @cached_property
    def robust_se(self) -> Floats:
        """Of the targets."""
        return self.own.jackknife(self.spec.targets).se[0]

    @property
    def separated(self) -> tuple[str, ...]:
        """The reported targets that have no MLE because the data are separated."""
        if not self.estimate.separated:
            return ()
        exists = self.estimate.exists(self.spec.reported)[0]
        return tuple(
            name for name, ok in zip(self.spec.reported.names, exists, strict=True) if not ok
        )

    @cached_property
    @numerical
    def posterior(self) -> Posterior:
        ((_, found),) = self.own.posteriors()
        if not isinstance(found, str):
            return found.posterior
        if self.separated:
            raise InputError(
                f"Cannot fit: {found} for {', '.join(self.separated)}. Leave prior unset for a "
                'weak default, or use prior="jeffreys" or bl.priors.Normal.'
            )
        raise InputError(
            f"Cannot fit {self.spec.design.response}: {found}. Check that the response is not "
            "computed from the predictors, and that there are more rows than coefficients."
        )

    @cached_property
    def leading(self) -> int:
        """The posterior's most probable piece."""
        return int(self.posterior.shares(0).argmax())

    @cached_property
    @numerical
    def laplace(self) -> Gaussian:
        """The mode and curvature of the leading piece."""
        laplace = self.posterior.laplace.take(self.leading)
        if not self.spec.prior.jeffreys:
            return laplace
        # Newton's method needs only an approximate curvature of this prior; here it must be exact.
        density, steps = (
            self.posterior.density.take(np.array([self.leading])),
            1e-4 * laplace.root.T,
        )
        change = density.score(laplace.mean - steps) - density.score(laplace.mean + steps)
        information = np.linalg.solve(2 * steps, change)
        return Gaussian(laplace.mean, np.linalg.inv(positive((information + information.T) / 2)))

    @numerical
    def draws(self, rng: np.random.Generator, count: int) -> Floats:
        """Independent draws of the user's coefficients and the log scales, without MCMC."""
        posterior = self.posterior
        if is_exact(posterior):
            theta = exact_draws(posterior, rng, count)
        else:
            theta = resampled(posterior.pieces(0), posterior.shares(0), rng, count)
        return theta @ posterior.space.to_user().T
