"""The posterior of the user's data, and all that can be asked of it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bayeslin.arrays import Floats
from bayeslin.diagnostics.mcmc import Health, health
from bayeslin.inference.fitting import Fits
from bayeslin.inference.nuts import Chains
from bayeslin.models.regression import doubts
from bayeslin.models.regression.fitted import effects, idata, predictions, ratios, smooths
from bayeslin.models.regression.fitted.coefficients import Coefficients, closed_form, from_draws
from bayeslin.models.regression.fitted.poles import Pole
from bayeslin.models.regression.solution import Solution

_DRAWS, _PREDICTIVE, _PREDICTIONS = 1, 2, 3
"""Each use of random numbers has a stream of its own, so the order of calls changes nothing."""


@dataclass(frozen=True, eq=False)
class RegressionFit:
    solution: Solution
    fits: Fits
    """A batch of one, whose targets are all that the model reports."""
    seed: int
    shape: tuple[int, int]
    """Chains, and draws in each."""

    kinds: ClassVar[tuple[str, ...]] = predictions.KINDS
    """What `predict` offers, the default first."""

    @property
    def engine(self) -> str:
        return str(self.fits.engine[0])

    @property
    def chains(self) -> Chains | None:
        return self.fits.chains.get(0)

    @cached_property
    def health(self) -> Health | None:
        return health(self.chains) if self.chains else None

    @cached_property
    def draws(self) -> Floats:
        """(chain, draw, parameter): the coefficients in use, then the log scales."""
        if self.chains:
            return self.chains.draws
        draws = self.solution.draws(self.rng(_DRAWS), self.shape[0] * self.shape[1])
        return draws.reshape(*self.shape, -1)

    @cached_property
    def idata(self) -> Any:
        stats = self.chains.stats if self.chains else None
        return idata.to_datatree(self.solution, self.draws, stats)

    def restore(self, draws: Floats, groups: Any) -> None:
        """Take a saved fit's draws and ArviZ groups, in place of new ones."""
        vars(self).update(draws=draws, idata=groups)

    @cached_property
    def coefficients(self) -> Coefficients:
        if self.engine == "exact" and (exact := closed_form(self.solution)):
            return exact
        return from_draws(self.solution, self.draws, self.health.ess if self.health else None)

    @cached_property
    def coverage_doubts(self) -> list[str]:
        """Cheap signs that a target's credible interval will not cover."""
        solution, names = self.solution, self.fits.targets.names
        means = self.fits.marginals.mean[0, list(map(names.index, solution.spec.targets.names))]
        about_centre = doubts.about_centre(solution, means)
        return [*map(str, self.poles), *doubts.about_noise(solution), *about_centre]

    @cached_property
    def poles(self) -> list[Pole]:
        targets, space = self.fits.targets, self.solution.posterior.space
        return Pole.all_of(targets, space, self.draws) if targets.guards else []

    @property
    def remarks(self) -> list[str]:
        """What its table leaves out."""
        return []

    def quantiles(self, *probabilities: float) -> Floats:
        """Of all that is reported, in its units: one row per probability."""
        targets = self.fits.targets
        if self.chains:
            values = self.solution.posterior.space.evaluate(targets, self.draws)
            found = np.nanquantile(values, probabilities, axis=(0, 1))
        else:
            found = np.array([self.fits.marginals.quantile(each)[0] for each in probabilities])
        return targets.in_units(found)

    def table(self, level: float) -> pd.DataFrame:
        (mean,), (sd,) = self.fits.marginals.moments_in_units(self.fits.targets)
        lower, upper = self.quantiles((1 - level) / 2, (1 + level) / 2)
        columns = {"mean": mean, "sd": sd, "lower": lower, "upper": upper}
        table = pd.DataFrame(columns, pd.Index(self.fits.targets.names, name="coefficient"))
        for pole in self.poles:
            pole.withhold(table, level)
        return table

    def ratios(self, level: float) -> pd.DataFrame:
        quantiles = self.quantiles(0.5, (1 - level) / 2, (1 + level) / 2)
        return ratios.ratio_table(self.solution.spec, quantiles, self.poles, level)

    def smooth(self, label: str, points: Any, level: float) -> pd.DataFrame:
        return smooths.curve(self.solution, self.coefficients, label, points, level)

    def predict(self, data: Any, kind: str, level: float) -> pd.DataFrame:
        rng = self.rng(_PREDICTIONS)
        return predictions.predict(self.solution, self.coefficients, data, kind, level, rng)

    def effects(self, columns: Any, level: float) -> pd.DataFrame:
        return effects.effect_table(self.solution, self.coefficients, columns, level)

    def log_likelihood(self) -> Any:
        return idata.log_likelihood(self.solution, self.draws)

    def posterior_predictive(self) -> Any:
        return idata.posterior_predictive(self.solution, self.draws, self.rng(_PREDICTIVE))

    def rng(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, purpose])
