"""`Fit`: a posterior."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayeslin.arguments import checked_level
from bayeslin.arrays import Floats
from bayeslin.diagnostics import doubts
from bayeslin.diagnostics.mcmc import Health, health
from bayeslin.errors import warn
from bayeslin.inference import idata
from bayeslin.inference.marginals import Marginals
from bayeslin.inference.nuts import Chains
from bayeslin.model import description
from bayeslin.pages.display import Card, Displayed

if TYPE_CHECKING:
    from xarray import DataTree

    from bayeslin.api.models import Model


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Displayed):
    """The posterior of a `Model`.

    Attributes:
        engine: What produced it: `nuts`, `exact` or `importance`.
        seed: The seed that repeats it.
    """

    model: "Model"
    _marginals: Marginals
    """Of the reported functionals."""
    engine: str
    seed: int
    _shape: tuple[int, int]
    _chains: Chains | None

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """By coefficient: the `mean`, the `sd`, and the equal-tailed interval `lower`, `upper`.

        Warns if cheap signs say that a target's interval will not cover at its level.
        """
        table = self._table(checked_level(level))
        for doubt in self._coverage_doubts:
            warn(doubt)
        return table

    @cached_property
    def mcse(self) -> pd.Series:
        """The Monte Carlo error of each coefficient's 95% endpoints; zero for the exact engine."""
        error = np.nan_to_num(self._marginals.error[0] * self._marginals.sd[0], posinf=0)
        return pd.Series(error, list(self.model._spec.reported.names), name="mcse")

    @cached_property
    def idata(self) -> "DataTree":
        """The draws, for ArviZ. The fast engine's are independent, and only arranged as chains."""
        stats = self._chains.stats if self._chains else None
        return idata.to_datatree(self.model._solution, self._draws, stats)

    @cached_property
    def health(self) -> Health | None:
        """ArviZ's convergence diagnostics, if NUTS produced the draws."""
        return self._chains and health(self._chains.draws, self._chains.stats["diverging"])

    @property
    def doubts(self) -> list[str]:
        """Every reason found, without simulation, to distrust this fit."""
        solution = self.model._solution
        return [
            *doubts.about_estimate(solution),
            *doubts.about_prior(solution),
            *self._coverage_doubts,
        ]

    def add_log_likelihood(self) -> None:
        """Add to `idata` the group that `az.loo` needs."""
        self.idata["log_likelihood"] = idata.log_likelihood(self.model._solution, self._draws)

    def add_posterior_predictive(self) -> None:
        """Add to `idata` the group that ArviZ's predictive checks need."""
        simulated = idata.posterior_predictive(self.model._solution, self._draws, self._rng(2))
        self.idata["posterior_predictive"] = simulated

    def _rng(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, purpose])

    @cached_property
    def _draws(self) -> Floats:
        """(chain, draw, parameter): the coefficients in use, then the log scales."""
        if self._chains:
            return self._chains.draws
        draws = self.model._solution.draws(self._rng(1), self._shape[0] * self._shape[1])
        return draws.reshape(*self._shape, -1)

    @cached_property
    def _coverage_doubts(self) -> list[str]:
        solution = self.model._solution
        means = self._marginals.mean[0, solution.targets]
        return [*doubts.about_noise(solution), *doubts.about_centre(solution, means)]

    def _table(self, level: float) -> pd.DataFrame:
        reported, marginals = self.model._spec.reported, self._marginals
        lower, upper = (end[0] for end in marginals.interval(level))
        if self._chains:
            index = self.model._solution.posterior.frame.index
            values = self._draws[..., : len(index)] @ reported.matrix[:, index].T
            lower, upper = np.quantile(values, [(1 - level) / 2, (1 + level) / 2], axis=(0, 1))
        columns = {"mean": marginals.mean[0], "sd": marginals.sd[0], "lower": lower, "upper": upper}
        return pd.DataFrame(columns, pd.Index(reported.names, name="coefficient"))

    def _card(self) -> Card:
        spec = self.model._spec
        how = f"95% intervals; {self.engine} engine, seed {self.seed}" + (
            f"; {self.health}" if self.health else ""
        )
        remarks = [f"{how}.", *description.remarks(spec), *self.doubts]
        return Card(f"Posterior: {description.headline(spec)}", self._table(0.95), remarks)
