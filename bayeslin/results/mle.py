"""`Mle`: the maximum-likelihood estimate."""

from dataclasses import dataclass

import pandas as pd

from bayeslin.errors import InputError
from bayeslin.models.problem import Description
from bayeslin.models.regression.mle import MleFigures
from bayeslin.results.display import Card, Displayed


@dataclass(frozen=True, eq=False, repr=False)
class Mle(Displayed):
    """The centre and scale of the Bernstein-von Mises Gaussian."""

    _figures: MleFigures
    _description: Description

    def summary(self) -> pd.DataFrame:
        """By coefficient: `estimate`, `se` from the observed information, and `robust_se`.

        `robust_se` is the jackknife's: over rows (HC3) or, with clusters, over those (CR3). All
        three are NaN for a coefficient that separation sends to infinity.
        """
        return self._figures.table.copy()

    @property
    def scales(self) -> dict[str, float]:
        """The estimated scale and shape. For `gaussian`, sigma^2 is RSS / (rows - coefficients)."""
        return dict(self._figures.scales)

    def groups(self) -> pd.Series:
        """The random effects' sds and correlations, any scale or shape, and each factor's
        intraclass correlation. For a `gaussian` response these are REML estimates."""
        if not self._figures.groups:
            raise InputError("This model has no random effects. Add a term such as (1 | g).")
        return pd.Series(self._figures.groups, name="estimate").rename_axis("parameter")

    @property
    def dispersion(self) -> float:
        """Pearson's statistic per degree of freedom: near 1 if the variance is as modelled."""
        return self._figures.dispersion

    @property
    def information(self) -> pd.DataFrame:
        """The observed information of the coefficients, then of the log scales."""
        return self._figures.information.copy()

    @property
    def efficient_information(self) -> pd.DataFrame:
        """The information about the targets that is left once the nuisance is estimated."""
        return self._figures.efficient_information.copy()

    @property
    def doubts(self) -> list[str]:
        return list(self._figures.doubts)

    def _card(self) -> Card:
        scales = [
            f"{name} = {value:.4g}" for name, value in (self._figures.groups or self.scales).items()
        ]
        remarks = [*scales, *self._description.remarks, *self.doubts]
        return Card(f"Maximum likelihood: {self._description.title}", self.summary(), remarks)
