"""A regression as the pipeline sees it: which code answers each of its questions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
from scipy.special import softmax

from bayeslin.arrays import Floats, Ints, numerical
from bayeslin.errors import InputError
from bayeslin.inference.effort import Effort
from bayeslin.inference.gaussian import Gaussian
from bayeslin.inference.interfaces import Errors, Estimates, Jackknife, Posteriors
from bayeslin.inference.marginals import Marginals
from bayeslin.inference.nuts import Chains
from bayeslin.inference.proposal import Piece
from bayeslin.models.regression.curved import curved_marginals
from bayeslin.models.regression.estimate import Estimate
from bayeslin.models.regression.exact import exact_marginals, is_exact
from bayeslin.models.regression.posterior import Posterior, fits_exactly, posteriors
from bayeslin.models.regression.sampled import sampled_pieces
from bayeslin.models.regression.sampling import sample_nuts
from bayeslin.models.regression.sizes import Layout
from bayeslin.models.regression.specification import Specification
from bayeslin.models.regression.spectral import is_spectral, spectral_marginals
from bayeslin.targets import Targets

_TABLE_ROWS, _TABLE_PARAMETERS = 8, 4
"""A discrete response at no more distinct rows than this is a table of counts."""
_ROWS_LOOKED_AT = 64


@dataclass(frozen=True, eq=False)
class RegressionPosteriors(Posteriors):
    spec: Specification
    posterior: Posterior

    @property
    def note(self) -> str:
        return "separated: fitted with the fallback prior" * self.posterior.fallback

    @property
    def tabular(self) -> bool:
        spec, x = self.spec, self.spec.design.x
        if spec.family.free or spec.smooths or self.posterior.space.size > _TABLE_PARAMETERS:
            return False
        return len(np.unique(x[:: 1 + len(x) // _ROWS_LOOKED_AT], axis=0)) <= _TABLE_ROWS

    def locate(self, targets: Targets) -> Targets:
        return self.posterior.space.locate(targets)

    def quick(
        self, targets: Targets, rngs: Sequence[np.random.Generator], effort: Effort
    ) -> tuple[Marginals, str]:
        if not targets.linear:
            return curved_marginals(self.posterior, targets, rngs, effort, self.quick), "importance"
        posterior, weights = self.posterior, self.locate(targets).weights
        simple = len(posterior.owner) == posterior.size
        if is_exact(posterior):
            pieces, engine = exact_marginals(posterior, weights), "exact"
            log_mass = np.empty(0) if simple else posterior.log_mass
        else:
            pieces, log_mass = sampled_pieces(posterior, self.locate(targets), rngs, effort)
            engine = "importance"
        if simple:
            return pieces, engine
        out = Marginals.blank(posterior.size, len(weights))
        for member in range(posterior.size):
            own = posterior.rows_of(member)
            if np.isfinite(log_mass[own]).all():
                out.put(np.array([member]), pieces.take(own).mixed(softmax(log_mass[own])))
        return out, engine

    def pieces(self, member: int) -> tuple[Sequence[Piece], Floats]:
        return self.posterior.pieces(member), self.posterior.shares(member)

    def sample(self, member: int, rng: np.random.Generator, effort: Effort) -> Chains:
        return sample_nuts(self.spec, self.posterior, member, rng, effort)

    def evaluate(self, targets: Targets, draws: Floats) -> Floats:
        return self.posterior.space.evaluate(targets, draws)


class SpectralPosteriors(RegressionPosteriors):
    """Its linear targets need no modes, so those are found only if something else asks."""

    def __init__(self, estimate: Estimate, layout: Layout) -> None:
        object.__setattr__(self, "spec", estimate.spec)
        self._estimate, self._layout = estimate, layout
        self._space = estimate.spec.space(layout.rich_index(estimate.spec))

    @cached_property
    @numerical
    def posterior(self) -> Posterior:
        for members, found in posteriors(self._estimate, self._layout):
            if isinstance(found, str) or len(members) < self._estimate.sample.size:
                raise InputError(f"Cannot fit {self.spec.design.response}: {found}.")
        return cast(Posterior, found)

    @property
    def note(self) -> str:
        return ""

    def locate(self, targets: Targets) -> Targets:
        return self._space.locate(targets)

    def quick(
        self, targets: Targets, rngs: Sequence[np.random.Generator], effort: Effort
    ) -> tuple[Marginals, str]:
        if not targets.linear:
            return super().quick(targets, rngs, effort)
        return spectral_marginals(self._estimate, self._layout, self._space, targets), "exact"


@dataclass(frozen=True, eq=False)
class RegressionEstimates(Estimates):
    estimate: Estimate
    layout: Layout

    @property
    def lost(self) -> tuple[str, ...]:
        return tuple(self.estimate.spec.targets.names[j] for j in self.layout.lost)

    @property
    def details(self) -> Mapping[str, Floats | float]:
        sizes = {"sieve_size": sum(self.layout.sizes)} if self.layout.sizes else {}
        return {"dispersion": self.estimate.dispersion(), **sizes}

    @property
    def design_based(self) -> bool:
        return self.estimate.sample.sampling is not None

    def errors(self, targets: Targets) -> Errors:
        return self.estimate.errors(targets)

    def jackknife(self, targets: Targets) -> Jackknife:
        return self.estimate.jackknife(targets)

    def least_widening(self, targets: Targets, level: float) -> Floats | float:
        return self.estimate.least_widening(targets, level)

    def matched(self, targets: Targets) -> Marginals:
        return self.estimate.matched(targets)

    def matched_peak(self, targets: Targets) -> tuple[Gaussian, Targets]:
        return self.estimate.peak, self.estimate.space.locate(targets)

    def posteriors(self) -> Sequence[tuple[Ints, RegressionPosteriors | str]]:
        return self._posteriors

    @cached_property
    @numerical
    def _posteriors(self) -> list[tuple[Ints, RegressionPosteriors | str]]:
        spec, estimate = self.estimate.spec, self.estimate
        if is_spectral(spec) and (estimate.mode.found & ~fits_exactly(estimate)).all():
            return [(estimate.sample.members, SpectralPosteriors(estimate, self.layout))]
        return [
            (members, found if isinstance(found, str) else RegressionPosteriors(spec, found))
            for members, found in posteriors(estimate, self.layout)
        ]
