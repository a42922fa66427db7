"""The posterior of the user's data, where absorbed effects change what can be asked of it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from bayeslin.errors import InputError
from bayeslin.models.absorbed.checks import as_dummies
from bayeslin.models.absorbed.engines import WithinSolution
from bayeslin.models.absorbed.predictions import predict
from bayeslin.models.regression.fitted.fit import RegressionFit

_PREDICTIONS = 3


@dataclass(frozen=True, eq=False)
class AbsorbedFit(RegressionFit):
    solution: WithinSolution

    @cached_property
    def idata(self) -> Any:
        """Its observed data are the table's rows, whatever their frequencies."""
        from arviz_base import dict_to_dataset

        tree, y = super().idata, self.solution.spec.design.y
        y = y.astype(tree["observed_data"]["y"].dtype)
        tree["observed_data"] = dict_to_dataset({"y": y}, dims={"y": ["row"]}, sample_dims=[])
        return tree

    def predict(self, data: Any, kind: str, level: float) -> pd.DataFrame:
        return predict(self.solution, self.coefficients, data, kind, level, self.rng(_PREDICTIONS))

    def log_likelihood(self) -> Any:
        raise self._not_by_row("A log likelihood")

    def posterior_predictive(self) -> Any:
        raise self._not_by_row("A predictive draw")

    def _not_by_row(self, what: str) -> InputError:
        return InputError(
            f"{what} for each row needs draws of the effects, and absorbed ones are not drawn. "
            f"Use fit.predict(), or {as_dummies(self.solution.spec)}."
        )
