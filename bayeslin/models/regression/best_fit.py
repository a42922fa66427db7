"""The fit to the user's data that a study takes for its truth."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayeslin.arrays import Floats
from bayeslin.inference.effort import FIT
from bayeslin.inference.gaussian import Gaussian, cholesky
from bayeslin.models.regression.estimate import estimate
from bayeslin.models.regression.posterior import Posterior, posteriors
from bayeslin.models.regression.sizes import Layout
from bayeslin.models.regression.solution import Solution
from bayeslin.models.regression.space import ColumnSpace
from bayeslin.models.regression.specification import Specification

_BEARING = 1e-6
"""Terms that hold less than this share of a target's standard error do not bear on it."""


@dataclass(frozen=True, eq=False)
class BestFit:
    """The MLE or, where there is none, the posterior mode."""

    spec: Specification
    space: ColumnSpace
    gaussian: Gaussian

    @classmethod
    def of(cls, solution: Solution, layout: Layout) -> Self:
        spec = solution.spec
        found = estimate(spec, spec.space(layout.index(spec)), spec.sample, FIT.starts)
        if not found.separated:
            return cls(spec, found.space, found.gaussian.take(0))
        _, posterior = next(posteriors(found, layout))
        if not isinstance(posterior, Posterior):
            posterior = solution.posterior
        return cls(spec, posterior.space, posterior.laplace.take(int(posterior.shares(0).argmax())))

    @property
    def coefficients(self) -> Floats:
        """One for every column of the model."""
        return self._placed(self.gaussian.mean)

    @property
    def scales(self) -> Floats:
        return self.gaussian.mean[self.space.columns.p :]

    def denoised(self, smaller: Self, overdispersion: float) -> Floats:
        """The coefficients, with most of the noise taken out of the terms that `smaller` lacks.

        A replicate adds noise of its own, and would take the sum for signal: it would choose far
        more terms than the data did. So they shrink to the size that chance leaves unexplained.
        But what moves a target stays whole, since that is the bias which a study must show.
        """
        space, (theta, covariance) = self.space, (self.gaussian.mean, self.gaussian.covariance)
        further = np.flatnonzero(~np.isin(space.index, smaller.space.index))
        if not len(further):
            return self.coefficients
        whiten = np.linalg.inv(cholesky(covariance[np.ix_(further, further)]))
        effects, response = whiten @ theta[further], whiten @ covariance[further]
        gradient = space.locate(self.spec.targets).gradient(theta[None])[0]
        errors = np.sqrt(np.vecdot(gradient @ covariance, gradient)) + 1e-300
        axes, sizes, _ = np.linalg.svd(np.nan_to_num(response @ gradient.T / errors), False)
        axes = axes[:, sizes > _BEARING]
        bearing = axes @ (effects @ axes)
        variance = 1 - np.mean(response**2 @ self.spec.ridge(space))  # a ridge took some already
        chance = overdispersion * variance * (len(further) - axes.shape[1])
        share = np.sqrt(max(1 - chance / (np.sum((effects - bearing) ** 2) + 1e-300), 0))
        change = share * (self.coefficients - smaller.coefficients)
        change += (1 - share) * self._placed(bearing @ response)
        # Replicates have only the model's noise, against which the terms should stand out no more.
        return smaller.coefficients + change / np.sqrt(overdispersion)

    def _placed(self, theta: Floats) -> Floats:
        out = np.zeros(self.space.width)
        out[self.space.index] = self.space.transform @ theta[: self.space.columns.p]
        return out
