"""`Fit`: a posterior."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayeslin.arguments import checked_level, one_of
from bayeslin.arrays import Floats
from bayeslin.diagnostics.mcmc import Health, health
from bayeslin.errors import warn
from bayeslin.files import PathLike
from bayeslin.fitted import coefficients, effects, idata, predictions, ratios, smooths
from bayeslin.inference.marginals import Marginals
from bayeslin.models.regression import description, doubts
from bayeslin.models.regression.sampling import Chains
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

    def ratios(self, level: float = 0.95) -> pd.DataFrame:
        """By coefficient, exp(coefficient): its posterior median `ratio`, `lower`, `upper`, and
        its `kind` (odds, rate or hazard ratio, or ratio of means). The intercept is left out.

        >>> import bayeslin as bl
        >>> model = bl.Model("death ~ sex + age", bl.datasets.load("nhefs"), family="binomial")
        >>> model.fit("fast", seed=1).ratios().round(1).loc["sex"].to_dict()
        {'ratio': 0.5, 'lower': 0.4, 'upper': 0.7, 'kind': 'odds ratio'}
        """
        level = checked_level(level)
        quantiles = self._quantiles(0.5, (1 - level) / 2, (1 + level) / 2)
        return ratios.ratio_table(self.model._spec, quantiles)

    def smooth(self, label: str, points: Any = None, level: float = 0.95) -> pd.DataFrame:
        """A smooth term on the link scale, centred over the sample: `z`, its `mean`, and the
        pointwise band `lower`, `upper`.

        Args:
            label: Such as `"s(age)"`, or just `"age"`.
            points: The values of z; by default, 200 across its range.
        """
        return smooths.curve(
            self.model._solution, self._coefficients, label, points, checked_level(level)
        )

    def predict(
        self, new_data: Any = None, level: float = 0.95, kind: str = "mean"
    ) -> pd.DataFrame:
        """By row: `mean`, `sd`, `lower`, `upper` and, if there are smooths, `extrapolated`.

        Args:
            new_data: A table or its path; by default, the rows that were fitted.
            kind: `"mean"` for the mean response (for `binomial`, the probability),
                `"observation"` for a new response, or `"link"` for the linear predictor.

        >>> import bayeslin as bl
        >>> fit = bl.Model("foodexp ~ income", bl.datasets.load("engel")).fit("fast", seed=1)
        >>> fit.predict({"income": [1000]}).round(1)
            mean   sd  lower  upper
        0  632.7  7.5  618.0  647.3
        """
        kind, level = one_of("kind of prediction", kind, predictions.KINDS), checked_level(level)
        solution = self.model._solution
        return predictions.predict(
            solution, self._coefficients, new_data, kind, level, self._rng(3)
        )

    def effects(self, columns: Any = None, level: float = 0.95) -> pd.DataFrame:
        """Average marginal effects on the mean, by column and change: `mean`, `sd`, `lower`,
        `upper`. Each averages over the fitted rows, which are taken as fixed.

        A factor or a 0/1 column gives each level's difference from the reference, such as a risk
        difference. Any other column gives its average slope.

        Args:
            columns: A column's name or a list; by default, all. A mapping such as
                `{"age": (40, 60)}` gives the values to compare, the reference first.
        """
        return effects.effect_table(
            self.model._solution, self._coefficients, columns, checked_level(level)
        )

    def save(self, path: PathLike) -> None:
        """Write one NetCDF file, which holds the rows used, for `bl.load` and for ArviZ."""
        from bayeslin.api.storage import save

        save(self, path)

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
        chains = self._chains
        return health(chains) if chains else None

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

    @cached_property
    def _coefficients(self) -> coefficients.Coefficients:
        solution = self.model._solution
        if self.engine == "exact" and (exact := coefficients.closed_form(solution)):
            return exact
        return coefficients.from_draws(
            solution, self._draws, self.health.ess if self.health else None
        )

    def _quantiles(self, *probabilities: float) -> Floats:
        """Of the reported functionals, one row per probability."""
        if not self._chains:
            return np.array([self._marginals.quantile(each)[0] for each in probabilities])
        space = self.model._solution.posterior.space
        values = space.evaluate(self.model._spec.reported.matrix, self._draws)
        return np.quantile(values, probabilities, axis=(0, 1))

    def _table(self, level: float) -> pd.DataFrame:
        reported, marginals = self.model._spec.reported, self._marginals
        lower, upper = self._quantiles((1 - level) / 2, (1 + level) / 2)
        columns = {"mean": marginals.mean[0], "sd": marginals.sd[0], "lower": lower, "upper": upper}
        return pd.DataFrame(columns, pd.Index(reported.names, name="coefficient"))

    def _card(self) -> Card:
        spec = self.model._spec
        how = f"95% intervals; {self.engine} engine, seed {self.seed}" + (
            f"; {self.health}" if self.health else ""
        )
        remarks = [f"{how}.", *description.remarks(spec), *self.doubts]
        return Card(f"Posterior: {description.headline(spec)}", self._table(0.95), remarks)
