"""`Fit`: a posterior."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayeslin.arguments import checked_level, one_of
from bayeslin.arrays import numerical
from bayeslin.diagnostics.mcmc import Health
from bayeslin.errors import InputError, warn
from bayeslin.files import PathLike
from bayeslin.inference.waiting import waiting
from bayeslin.models.mixed.fit import MixedFit
from bayeslin.models.mixed.predictions import GROUPS
from bayeslin.models.ordinal.fit import OrdinalFit
from bayeslin.models.regression.doubts import about_clusters, about_sampling
from bayeslin.models.regression.fitted.fit import RegressionFit
from bayeslin.models.regression.problem import Regression
from bayeslin.models.survival.fit import SurvivalFit
from bayeslin.results.display import Card, Displayed

if TYPE_CHECKING:
    from xarray import DataTree

    from bayeslin.api.models import Model


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Displayed):
    """The posterior of a `Model`."""

    model: "Model"
    _problem: Regression
    _fitted: RegressionFit

    @property
    def engine(self) -> str:
        """What produced it: `nuts`, `exact` or `importance`."""
        return self._fitted.engine

    @property
    def seed(self) -> int:
        """The seed that repeats it."""
        return self._fitted.seed

    @waiting("Summarising")
    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """By coefficient: the `mean`, the `sd`, and the equal-tailed interval `lower`, `upper`.

        Warns if cheap signs say that a target's interval will not cover at its level.
        """
        table = self._fitted.table(checked_level(level))
        for doubt in self._fitted.coverage_doubts:
            warn(doubt)
        return self._flagged(table)

    def ratios(self, level: float = 0.95) -> pd.DataFrame:
        """By coefficient, exp(coefficient): its posterior median `ratio`, `lower`, `upper`, and
        its `kind` (odds, rate or hazard ratio, or ratio of means). The intercept is left out.

        >>> import bayeslin as bl
        >>> model = bl.Model("death ~ sex + age", bl.datasets.load("nhefs"), family="binomial")
        >>> model.fit("fast", seed=1).ratios().round(1).loc["sex"].to_dict()
        {'ratio': 0.5, 'lower': 0.4, 'upper': 0.7, 'kind': 'odds ratio'}
        """
        return self._flagged(self._fitted.ratios(checked_level(level)))

    def smooth(self, label: str, points: Any = None, level: float = 0.95) -> pd.DataFrame:
        """A smooth term on the link scale, centred over the sample: `z`, its `mean`, and the
        pointwise band `lower`, `upper`.

        Args:
            label: Such as `"s(age)"`, or just `"age"`.
            points: The values of z; by default, 200 across its range.
        """
        return self._flagged(self._fitted.smooth(label, points, checked_level(level)))

    @waiting("Predicting")
    def predict(
        self,
        new_data: Any = None,
        level: float = 0.95,
        kind: str | None = None,
        groups: str | None = None,
    ) -> pd.DataFrame:
        """By row: `mean`, `sd`, `lower`, `upper` and, if there are smooths, `extrapolated`.

        Args:
            new_data: A table or its path; by default, the rows that were fitted.
            kind: `"mean"` for the mean response (for `binomial`, the probability),
                `"observation"` for a new response, or `"link"` for the linear predictor.
                The default is `"mean"`. For times to an event it is `"median"`, which gives
                `median`, `lower` and `upper`; for `ordinal`, each category's `"probability"`.
            groups: With random effects. By default, `"own"`: each row has its group's effects, or
                those of a new group where `new_group` is true. `"new"` gives every row a new group,
                `"population"` averages over groups, and `"typical"` sets the effects to zero.

        >>> import bayeslin as bl
        >>> fit = bl.Model("foodexp ~ income", bl.datasets.load("engel")).fit("fast", seed=1)
        >>> fit.predict({"income": [1000]}).round(1)
            mean   sd  lower  upper
        0  632.7  7.5  618.0  647.3
        """
        kinds = self._fitted.kinds
        kind = kinds[0] if kind is None else one_of("kind of prediction", kind, kinds)
        if groups is None:
            return self._flagged(self._fitted.predict(new_data, kind, checked_level(level)))
        groups = one_of("choice of groups", groups, GROUPS)
        return self._flagged(self._mixed.predict(new_data, kind, checked_level(level), groups))

    def groups(self, level: float = 0.95) -> pd.DataFrame:
        """The random effects' sds and correlations, any scale or shape, and each factor's
        intraclass correlation: their posterior `median`, `lower` and `upper`."""
        return self._mixed.groups(checked_level(level))

    @waiting("Summarising")
    def group_effects(self, level: float = 0.95) -> pd.DataFrame:
        """By factor, term and group, the effect on the link scale: `mean`, `sd`, `lower`, `upper`,
        and the group's `rows`. `bayeslin.plots.group_effects` draws them."""
        return self._mixed.group_effects(checked_level(level))

    @waiting("Predicting")
    def survival(
        self, new_data: Any = None, *, times: Any = None, by: str | None = None, level: float = 0.95
    ) -> pd.DataFrame:
        """By time, the chance of no event so far: `mean`, `sd` and the band `lower`, `upper`.

        Args:
            new_data: Each of its rows gets a curve. By default there is one curve, the average over
                the fitted rows, and beside it their `kaplan_meier` estimate.
            times: By default, about 200 across the follow-up.
            by: A column of the model. The rows with each of its values get their own average.
        """
        return self._flagged(self._timed.survival(new_data, times, by, checked_level(level)))

    def hazard_ratios(self, level: float = 0.95) -> pd.DataFrame:
        """As `ratios`, but of hazards: for `weibull`, a censored `exponential` and `cox`."""
        return self._flagged(self._timed.hazard_ratios(checked_level(level)))

    def thresholds(self, level: float = 0.95) -> pd.DataFrame:
        """Between an ordinal model's categories: `mean`, `sd`, `lower`, `upper`."""
        if not isinstance(self._fitted, OrdinalFit):
            raise InputError('Only a model with family="ordinal" has thresholds.')
        return self._flagged(self._fitted.thresholds(checked_level(level)))

    @property
    def _timed(self) -> SurvivalFit:
        if not isinstance(self._fitted, SurvivalFit):
            raise InputError(
                'This needs times to an event: "time | event(status) ~ ...", with family='
                '"weibull", "lognormal", "exponential" or "cox".'
            )
        return self._fitted

    @waiting("Predicting")
    def effects(self, columns: Any = None, level: float = 0.95) -> pd.DataFrame:
        """Average marginal effects on the mean, by column and change: `mean`, `sd`, `lower`,
        `upper`. Each averages over the fitted rows, which are taken as fixed.

        A factor or a 0/1 column gives each level's difference from the reference, such as a risk
        difference. Any other column gives its average slope.

        Args:
            columns: A column's name or a list; by default, all. A mapping such as
                `{"age": (40, 60)}` gives the values to compare, the reference first.
        """
        return self._flagged(self._fitted.effects(columns, checked_level(level)))

    @waiting("Saving")
    def save(self, path: PathLike) -> None:
        """Write one NetCDF file, which holds the rows used, for `bl.load` and for ArviZ."""
        from bayeslin.archive.fits import write_fit

        write_fit(path, self._problem, self._fitted)

    @property
    @numerical
    def mcse(self) -> pd.Series:
        """The Monte Carlo error of each coefficient's 95% endpoints; zero for the exact engine."""
        fits = self._fitted.fits
        error = fits.marginals.error[0] * fits.marginals.moments_in_units(fits.targets)[1][0]
        return pd.Series(np.nan_to_num(error, posinf=0), list(fits.targets.names), name="mcse")

    @property
    @waiting("Drawing")
    def idata(self) -> "DataTree":
        """The draws, for ArviZ. The fast engine's are independent, and only arranged as chains."""
        return self._fitted.idata

    @property
    def health(self) -> Health | None:
        """ArviZ's convergence diagnostics, if NUTS produced the draws."""
        return self._fitted.health

    @property
    def doubts(self) -> list[str]:
        """Every reason found, without simulation, to distrust this fit."""
        sampling = about_sampling(self._problem.spec)
        return [*self._problem.doubts(), *sampling, *self._fitted.coverage_doubts]

    @waiting("Drawing")
    def add_log_likelihood(self) -> None:
        """Add to `idata` the group that `az.loo` needs."""
        self.idata["log_likelihood"] = self._fitted.log_likelihood()

    @waiting("Drawing")
    def add_posterior_predictive(self) -> None:
        """Add to `idata` the group that ArviZ's predictive checks need."""
        self.idata["posterior_predictive"] = self._fitted.posterior_predictive()

    @property
    def _mixed(self) -> MixedFit:
        if not isinstance(self._fitted, MixedFit):
            raise InputError("This model has no random effects. Add a term such as (1 | g).")
        return self._fitted

    def _flagged(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table of posterior intervals, after a warning if they ignore the data's design."""
        spec = self._problem.spec
        for doubt in (*about_clusters(spec), *about_sampling(spec)):
            warn(doubt)
        return table

    def _fingerprint_state(self) -> list[Any]:
        """What a checkpoint compares of a fit that a study's function refers to."""
        return [self.model, self.engine, self.seed, self._fitted.shape]

    def _card(self) -> Card:
        said, health = self._problem.description(), f"; {self.health}" if self.health else ""
        how = f"95% intervals; {self.engine} engine, seed {self.seed}{health}."
        remarks = [how, *self._fitted.remarks, *said.remarks, *self.doubts]
        return Card(f"Posterior: {said.title}", self._fitted.table(0.95), remarks)


def fitted_of(fit: Fit) -> RegressionFit:
    """The form in which the layers beneath know a fit."""
    return fit._fitted
