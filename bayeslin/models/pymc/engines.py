"""Data sets' modes and posteriors, as the pipeline sees them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayeslin.arrays import Floats, Ints, numerical
from bayeslin.errors import InputError
from bayeslin.inference.effort import FIT, Effort
from bayeslin.inference.gaussian import Gaussian
from bayeslin.inference.importance import by_weights
from bayeslin.inference.interfaces import Errors, Estimates, Posteriors
from bayeslin.inference.marginals import Marginals
from bayeslin.inference.nuts import Chains
from bayeslin.inference.proposal import Piece
from bayeslin.models.pymc.batches import Densities, plain_modes
from bayeslin.models.pymc.density import Density
from bayeslin.models.pymc.modes import Peak, Search
from bayeslin.models.pymc.quick import quick_marginals
from bayeslin.models.pymc.sampling import about, balanced, pieces_of, sample, weighty
from bayeslin.models.pymc.sources import DataSets
from bayeslin.models.pymc.spines import spines
from bayeslin.targets import Targets

_SCOUT = replace(FIT, chains=2, draws=50, tune=100, depth=6)
_PATIENCE = 5
"""Starts tried before NUTS is asked for better ones, and all that a replicate tries."""


@dataclass(frozen=True, eq=False)
class PymcEstimates(Estimates, Posteriors):
    """The Laplace Gaussian at the highest mode stands for the estimate.

    Either every member has a mode, or there is only one member.
    """

    searches: Sequence[Search]
    given: Chains | None = None
    """The user's own draws."""
    thorough: bool = False
    """Whether to climb again from the draws, which can reach a mode that the starts missed."""

    def modes(self, member: int) -> list[Peak]:
        found = self.searches[member].modes
        return weighty(found) if len(found) > 1 else found

    @property
    def note(self) -> str:
        return "" if self.searches[0].modes else "no mode, so no Wald interval"

    def _laplace(self) -> Gaussian:
        modes = [search.modes[0] for search in self.searches]
        information = np.array([mode.information for mode in modes])
        return Gaussian(np.array([mode.point for mode in modes]), np.linalg.inv(information))

    def errors(self, targets: Targets) -> Errors:
        if not self.searches[0].modes:
            return Errors(*np.full((2, 1, len(targets)), np.nan))
        laplace = self._laplace()
        se = np.sqrt(laplace.variances(targets.gradient(laplace.mean)))
        return Errors(targets.value(laplace.mean), se)

    def posteriors(self) -> Sequence[tuple[Ints, Posteriors | str]]:
        search = self.searches[0]
        proper = search.modes or not (
            search.failure.improper or search.failure.kind == "infeasible"
        )
        return [(np.arange(len(self.searches)), self if proper else "no proper posterior")]

    def locate(self, targets: Targets) -> Targets:
        return targets

    def quick(
        self, targets: Targets, rngs: Sequence[np.random.Generator], effort: Effort
    ) -> tuple[Marginals, str]:
        out, engine = super().quick(targets, rngs, effort)
        if not self.searches[0].modes:
            return out, engine
        modes = [self.modes(member) for member in range(len(rngs))]
        data = [search.density.data for search in self.searches]
        densities = Densities(self.searches[0].density.functions, data, modes[0][0].gaussian.root)
        out = quick_marginals(densities, modes, targets, rngs, effort)
        left = [i for i in np.flatnonzero(np.isnan(out.mean[:, 0])).tolist() if len(modes[i]) == 1]
        for at, spine in spines(densities.take(np.array(left, int)), [modes[i][0] for i in left]):
            if found := by_weights([spine], np.ones(1), targets, rngs[left[at]], effort):
                out.put(np.array([left[at]]), found)
        return out, engine

    def pieces(self, member: int) -> tuple[Sequence[Piece], Floats]:
        modes = self.modes(member)
        return pieces_of(self.searches[member].density, modes) if modes else ([], np.empty(0))

    def sample(self, member: int, rng: np.random.Generator, effort: Effort) -> Chains:
        search = self.searches[member]
        homes = [mode.gaussian for mode in self.modes(member)] or [about(search.origin)]
        chains = self.given or sample(search.density, homes, rng, effort)
        if self.thorough:
            search.climb(_spread(chains.draws, 4))
        modes = search.modes if self.thorough else self.modes(member)
        drawn = search.density.graph.near(chains.draws, modes[0].point if modes else search.origin)
        return Chains(balanced(search.density, modes, drawn, rng), chains.stats, drawn)


@numerical
def replicate_estimates(batch: DataSets) -> list[tuple[Ints, PymcEstimates]]:
    """Every search begins afresh at the same points, so no member depends on another.

    One that began only at the truth would miss other modes, and let the truth break ties.
    """
    densities, hint, searches = batch.densities, batch.hint, []
    starts = densities.functions.graph.starts
    later = np.vstack([-hint, starts[2:_PATIENCE], *batch.other_modes])
    plain = plain_modes(densities, np.vstack([starts[:2], hint, later]), likely=2)
    for data, modes in zip(densities.data, plain, strict=True):
        searches.append(search := Search(Density(densities.functions, data), hint))
        for mode in modes:
            search.add(mode)
        if modes:
            continue
        search.climb([*starts[:2], hint])
        if search.modes or not search.failure.improper:
            search.climb(later)
    peaked = np.array([bool(search.modes) for search in searches])
    groups = [np.flatnonzero(peaked), *np.argwhere(~peaked)]
    return [(some, PymcEstimates([searches[i] for i in some])) for some in groups if len(some)]


@numerical
def find_modes(density: Density) -> Search:
    """At least one verified mode, or an InputError that says why there is none."""
    search, starts = Search(density, np.zeros(density.graph.size)), density.graph.starts
    search.climb(starts[:_PATIENCE])
    feasible = starts[np.isfinite(density.log(starts))]
    if not search.modes and not search.failure.improper and len(feasible):
        # A funnel draws most climbs into its neck, and may still have a mode in its bulk.
        scouts = sample(density, [about(feasible[0])], np.random.default_rng(0), _SCOUT)
        search.climb(_spread(scouts.draws, 2))
    if not search.modes:
        raise InputError(f"{search.failure.reason}.")
    search.climb([*starts[_PATIENCE:], -search.modes[0].point])
    return search


def _spread(draws: Floats, count: int) -> Floats:
    """`count` draws from each chain."""
    picks = np.linspace(0, draws.shape[1] - 1, count).astype(int)
    return draws[:, picks].reshape(-1, draws.shape[-1])
