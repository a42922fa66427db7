"""A mixed model as the pipeline sees it: which code answers each of its questions.

The same data are also fitted without the effects. That `pooled` fit chooses the columns, finds
separation, which no effects can undo, and supplies the coefficients' prior with its fallback.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from bayeslin.arrays import Floats, Ints, Mask, numerical
from bayeslin.inference.effort import FIT, WORST_ERROR, Effort
from bayeslin.inference.gaussian import Gaussian
from bayeslin.inference.interfaces import Errors, Estimates, Jackknife, Posteriors
from bayeslin.inference.marginals import Marginals
from bayeslin.inference.nuts import Chains
from bayeslin.inference.proposal import Piece, Proposal, grid_of
from bayeslin.models.mixed import stacks
from bayeslin.models.mixed.batch import Batch
from bayeslin.models.mixed.density import MixedDensity
from bayeslin.models.mixed.integration import Fineness, Integral, first_nodes, integrate
from bayeslin.models.mixed.jackknife import Augmented
from bayeslin.models.mixed.maximum import Maximum, maximum_of
from bayeslin.models.mixed.prior import GroupPrior
from bayeslin.models.mixed.sampling import Sampler
from bayeslin.models.mixed.structure import Ridge
from bayeslin.models.regression.description import ignores_clusters
from bayeslin.models.regression.engines import RegressionEstimates, RegressionPosteriors
from bayeslin.models.regression.space import ColumnSpace
from bayeslin.targets import Targets

_MOST_SKEWED = 10.0
"""Times the tolerance, plus `_MILD`: the skewness up to which three moments stand for a law."""
_MILD = 0.3
_ORTHOGONAL = 1e-6
"""A target with less than this share of its gradient in the separated directions has an MLE."""


def embedded(targets: Targets, space: ColumnSpace, variances: int, working: bool) -> Targets:
    """As functions of the coefficients in use (`working` or the user's), the log scales and phi."""
    places = np.append(space.index, space.width + np.arange(space.n_free))
    selection = np.eye(space.width + space.n_free)[:, places]
    own = selection @ space.to_user() if working else selection
    return targets.through(block_diag(own, np.eye(variances)))


@dataclass(frozen=True, eq=False)
class MixedPosteriors(Posteriors):
    pooled: RegressionPosteriors
    density: MixedDensity
    members: Ints
    """Those of the density's batch."""
    _integrals: dict[object, Integral] = field(default_factory=dict, repr=False)

    @property
    def space(self) -> ColumnSpace:
        return self.pooled.posterior.space

    @property
    def note(self) -> str:
        return self.pooled.note

    @property
    def size(self) -> int:
        """The length of theta."""
        return self.space.size + self.density.prior.grouped.size

    def locate(self, targets: Targets) -> Targets:
        return embedded(targets, self.space, self.size - self.space.size, working=True)

    def evaluate(self, targets: Targets, draws: Floats) -> Floats:
        own = embedded(targets, self.space, self.size - self.space.size, working=False)
        return own.value(draws[..., : self.size])

    @numerical
    def integral(self, targets: Targets, effort: Effort) -> Integral:
        """Kept, since the credible and the recommended interval both need it."""
        key = (targets.members, effort.tolerance)
        if key not in self._integrals:
            self._integrals[key] = integrate(
                self.density, self.members, self.locate(targets), effort
            )
        return self._integrals[key]

    def quick(
        self, targets: Targets, rngs: Sequence[np.random.Generator], effort: Effort
    ) -> tuple[Marginals, str]:
        out, engine = super().quick(targets, rngs, effort)
        if self.density.within_reach:
            found = self.integral(targets, effort)
            error = np.sqrt((found.flat.error**2).mean(axis=1))
            mild = found.skewness <= _MILD + _MOST_SKEWED * effort.tolerance
            good = np.flatnonzero(mild & (error <= WORST_ERROR))
            out.put(good, found.flat.take(good))
            if self.density.batch.family.least_squares and len(self.density.is_sd) == 1:
                engine = "exact" if targets.linear else engine
        return out, engine

    @numerical
    def moments(self, member: int) -> Gaussian:
        """Of theta, roughly."""
        density, members, p = self.density, self.members[[member]], self.space.columns.p
        nodes, _ = first_nodes(density, members, Fineness.of(density, replace(FIT, tolerance=1)))
        used = np.flatnonzero(nodes.weights[0] > 0)
        found, weights = nodes.flattened().take(used), nodes.weights[0, used]
        points = np.vstack(
            [found.mode[-p:], found.s, density.cases(members, nodes.points)[1][:, used]]
        )
        gaps = points - (points @ weights)[:, None]
        covariance = (gaps * weights) @ gaps.T
        spread = stacks.forward(found.root[-p:, -p:], np.eye(p)[..., None])
        covariance[:p, :p] += stacks.gram(spread.swapaxes(0, 1)) @ weights
        if (freedom := density.freedom(members)) is not None:
            covariance[p, p] += 1 / (2 * freedom.item())
        return Gaussian(points @ weights, covariance)

    def piece(self, member: int) -> Piece:
        density, moments = self.density, self.moments(member)

        def log(points: Floats) -> Floats:
            return density.log(np.full(len(points), self.members[member]), points.T)

        passes = 20 if density.maximum.likelihood and density.batch.structure.effects else 1
        cost = 200 + 6 * passes * density.likelihood.cost
        return Piece(grid_of(log), Proposal(moments.mean, moments.root), cost)

    def pieces(self, member: int) -> tuple[Sequence[Piece], Floats]:
        return ([self.piece(member)], np.ones(1)) if self.density.within_reach else ([], np.ones(0))

    def sample(self, member: int, rng: np.random.Generator, effort: Effort) -> Chains:
        return self.sampler(member).sample(rng, effort)

    def sampler(self, member: int) -> Sampler:
        own = int(self.members[member])
        return Sampler(self.pooled.spec, self.space, self.density, own, self.moments(member))


@dataclass(frozen=True, eq=False)
class MixedEstimates(Estimates):
    pooled: RegressionEstimates
    batch: Batch
    prior: GroupPrior
    effort: Effort
    _jackknives: dict[object, Jackknife] = field(default_factory=dict, repr=False)

    @cached_property
    @numerical
    def maximum(self) -> Maximum:
        return maximum_of(self.batch, self.pooled.estimate, self.effort)

    @cached_property
    @numerical
    def augmented(self) -> Augmented:
        estimate = self.pooled.estimate
        return Augmented.of(
            self.maximum, estimate.density.penalty.ridge[0, : len(self.maximum.beta)]
        )

    @property
    def found(self) -> Mask:
        """Which members have a maximum."""
        return self.maximum.found & ~self._noiseless

    @property
    def lost(self) -> tuple[str, ...]:
        return self.pooled.lost

    @property
    def dispersion(self) -> Floats:
        """Pearson's statistic, with each effect as a further residual, per degree of freedom."""
        freedom = self.pooled.estimate.freedom
        return self.augmented.pearson / np.where(freedom > 0, freedom, np.nan)

    @property
    def details(self) -> Mapping[str, Floats | float]:
        return {**self.pooled.details, "dispersion": self.dispersion}

    def locate(self, targets: Targets) -> Targets:
        return embedded(targets, self.pooled.estimate.space, self.prior.grouped.size, working=True)

    def gradients(self, targets: Targets) -> Floats:
        """(member, target, theta), at the maximum."""
        return self.locate(targets).gradient(self.maximum.gaussian.mean)

    def exists(self, targets: Targets) -> Mask:
        out = np.tile(self.found[:, None], len(targets))
        for member, basis in self.pooled.estimate.separated.items():
            weights = self.gradients(targets)[member, :, : len(basis)]
            moved = np.linalg.norm(weights @ basis, axis=1)
            out[member] &= moved <= _ORTHOGONAL * np.linalg.norm(weights, axis=1)
        return out

    @numerical
    def errors(self, targets: Targets) -> Errors:
        gaussian, gradients = self.maximum.gaussian, self.gradients(targets)
        used = gradients.any(axis=(0, 1))  # an unused phi can be infinite
        gradients, covariance = gradients[..., used], gaussian.covariance[:, used][..., used]
        se = np.sqrt(np.vecdot(gradients @ covariance, gradients))
        value = self.locate(targets).value(np.nan_to_num(gaussian.mean, posinf=30, neginf=-30))
        return Errors(*np.where(self.exists(targets), (value, se), np.nan))

    @numerical
    def jackknife(self, targets: Targets) -> Jackknife:
        """Where there is no maximum there are no residuals, and nothing to widen an interval by.

        If there are clusters that the effects ignore, the pooled fit's jackknife then stands in.
        """
        if targets.members not in self._jackknives:  # two of a study's intervals ask for it
            gradients = self.gradients(targets)[..., : len(self.maximum.beta)]
            self._jackknives[targets.members] = self.augmented.jackknife(gradients)
        found, exists = self._jackknives[targets.members], self.exists(targets)
        otherwise: tuple[Floats | float, ...] = (np.nan, 0.0, np.inf)
        estimate = self.pooled.estimate
        if not exists.all() and ignores_clusters(estimate.spec.design):
            otherwise = (np.nan, np.nan, np.nan)
            if targets.linear and not estimate.sample.resampled:
                pooled = self.pooled.jackknife(targets)
                otherwise = (np.nan, pooled.adjusted, pooled.df)
        blanks = zip(vars(found).values(), otherwise, strict=True)
        return Jackknife(*(np.where(exists, each, blank) for each, blank in blanks))

    def matched(self, targets: Targets) -> Marginals:
        """It sets aside a prior on the coefficients, and keeps those on the variances."""
        out = Marginals.blank(self.batch.size, len(targets))
        for members, found in self._unprejudiced:
            if not isinstance(found, str):
                integral = found.integral(targets, self.effort)
                out.put(members, integral.flat if found.note else integral.matched)
        return out

    def posteriors(self) -> Sequence[tuple[Ints, MixedPosteriors | str]]:
        return self._posteriors

    @cached_property
    def _posteriors(self) -> list[tuple[Ints, MixedPosteriors | str]]:
        return self._given(self.pooled)

    @cached_property
    def _unprejudiced(self) -> list[tuple[Ints, MixedPosteriors | str]]:
        estimate, spec = self.pooled.estimate, self.pooled.estimate.spec
        if not (spec.prior.coefficients or spec.prior.strict):
            return self._posteriors
        spec = replace(spec, prior=replace(spec.prior, coefficients={}, strict=False))
        return self._given(replace(self.pooled, estimate=replace(estimate, spec=spec)))

    @cached_property
    def _noiseless(self) -> Mask:
        """Where the effects and the coefficients together fit a Gaussian response exactly."""
        if not (self.batch.family.least_squares and self.batch.family.free):
            return np.zeros(self.batch.size, bool)
        return self.batch.linear.fits_exactly

    @numerical
    def _given(self, pooled: RegressionEstimates) -> list[tuple[Ints, MixedPosteriors | str]]:
        spec = pooled.estimate.spec
        out: list[tuple[Ints, MixedPosteriors | str]] = []
        for members, found in pooled.posteriors():
            if isinstance(found, str):
                out.append((members, found))
                continue
            if (exact := self._noiseless[members]).any():
                out.append((members[exact], "within groups, the model fits the response exactly"))
            ridge = Ridge.of(found.posterior.density.penalty, self.batch.structure.columns.p)
            scales = spec.prior.normal_terms((), spec.family)
            if not exact.all():
                density = MixedDensity(self.maximum, self.prior, ridge, scales)
                out.append((members[~exact], MixedPosteriors(found, density, members[~exact])))
        return out
