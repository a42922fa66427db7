"""One data set's modes and posterior, as the pipeline sees them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayeslin.arrays import Floats, Ints, numerical
from bayeslin.errors import InputError
from bayeslin.inference.effort import FIT, Effort
from bayeslin.inference.interfaces import Errors, Estimates, Posteriors
from bayeslin.inference.nuts import Chains
from bayeslin.inference.proposal import Piece
from bayeslin.models.pymc.density import Density
from bayeslin.models.pymc.modes import Mode, Search
from bayeslin.models.pymc.sampling import about, balanced, pieces_of, sample, weighty
from bayeslin.targets import Targets

_SCOUT = replace(FIT, chains=2, draws=50, tune=100, depth=6)
_PATIENCE = 5
"""Starts tried before NUTS is asked for better ones, and all that a replicate tries."""


@dataclass(frozen=True, eq=False)
class PymcEstimates(Estimates, Posteriors):
    """A group of one member. The Laplace Gaussian at the highest mode stands for the estimate."""

    search: Search
    home: Floats
    """Where chains start if there is no mode."""
    given: Chains | None = None
    """The user's own draws."""
    thorough: bool = False
    """Whether to climb again from the draws, which can reach a mode that the starts missed."""

    @property
    def modes(self) -> list[Mode]:
        return self.search.modes and weighty(self.search.modes)

    @property
    def note(self) -> str:
        return "" if self.search.modes else "no mode, so no Wald interval"

    def errors(self, targets: Targets) -> Errors:
        if not self.search.modes:
            return Errors(*np.full((2, 1, len(targets)), np.nan))
        laplace = self.search.modes[0].gaussian
        se = np.sqrt(laplace.variances(targets.gradient(laplace.mean)))
        return Errors(targets.value(laplace.mean)[None], se[None])

    def posteriors(self) -> Sequence[tuple[Ints, Posteriors | str]]:
        search = self.search
        proper = search.modes or not (
            search.failure.improper or search.failure.kind == "infeasible"
        )
        return [(np.zeros(1, int), self if proper else "no proper posterior")]

    def locate(self, targets: Targets) -> Targets:
        return targets

    def pieces(self, member: int) -> tuple[Sequence[Piece], Floats]:
        return pieces_of(self.search.density, self.modes) if self.modes else ([], np.empty(0))

    def sample(self, member: int, rng: np.random.Generator, effort: Effort) -> Chains:
        search, homes = self.search, [mode.gaussian for mode in self.modes] or [about(self.home)]
        chains = self.given or sample(search.density, homes, rng, effort)
        if self.thorough:
            search.climb(_spread(chains.draws, 4))
        modes = search.modes if self.thorough else self.modes
        draws = balanced(search.density, modes, chains.draws, rng)
        return Chains(draws, chains.stats, chains.draws)


def replicate_modes(density: Density, hint: Floats) -> Search:
    """A search that began only at the `hint` would miss other modes, and let it break ties."""
    search, starts = Search(density), density.graph.starts
    search.climb([*starts[:2], hint])
    if search.modes or not search.failure.improper:
        search.climb([-hint, *starts[2:_PATIENCE]])
    return search


@numerical
def find_modes(density: Density) -> Search:
    """At least one verified mode, or an InputError that says why there is none."""
    search, starts = Search(density), density.graph.starts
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
