"""`Plan`: how Gaussian a posterior will be."""

from dataclasses import dataclass

import pandas as pd

from bayeslin.arrays import numerical
from bayeslin.models.regression import description
from bayeslin.models.regression.specification import Specification
from bayeslin.results.display import Card, Displayed
from bayeslin.theory.prediction import Expansion


@dataclass(frozen=True, eq=False, repr=False)
class Plan(Displayed):
    """The predicted distance from the Gaussian, for a design and assumed parameters."""

    _spec: Specification
    _expansion: Expansion
    tolerance: float

    @property
    def n_obs(self) -> int:
        """The design's size, a weighted row counting as that many."""
        return self._spec.n_obs

    @numerical
    def summary(self) -> pd.DataFrame:
        """By target: `tv_predicted` at the design's size, and the `n_needed` to bring it down to
        the tolerance, with rows in the design's proportions. That is blank if out of all reach."""
        rows = self._expansion.rows_needed(self.n_obs, self.tolerance)
        columns = {
            "tv_predicted": self._expansion.distance(),
            "n_needed": pd.array(rows, "Int64"),
        }
        return pd.DataFrame(columns, pd.Index(self._spec.targets.names, name="target"))

    def _card(self) -> Card:
        remarks = [
            f"n_needed brings the TV down to {self.tolerance:g} if the estimates equal the assumed "
            "values. A data set's own TV scatters about that, and is often larger if n is small.",
            *description.remarks(self._spec),
        ]
        return Card(f"Plan: {description.headline(self._spec)}", self.summary(), remarks)
