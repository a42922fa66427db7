"""`Mle`: the maximum-likelihood estimate."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayeslin.errors import InputError
from bayeslin.models.regression import description, doubts
from bayeslin.models.regression.solution import Solution
from bayeslin.pages.display import Card, Displayed


@dataclass(frozen=True, eq=False, repr=False)
class Mle(Displayed):
    """The centre and scale of the Bernstein-von Mises Gaussian."""

    _solution: Solution

    def __post_init__(self) -> None:
        if not self._solution.estimate.mode.found[0] and not self._solution.separated:
            raise InputError(
                f"The likelihood of {self._solution.spec.design.response} has no maximum that "
                "Newton's method can find. Check that the response is not computed from the "
                "predictors, and that there are more rows than parameters."
            )

    def summary(self) -> pd.DataFrame:
        """By coefficient: `estimate`, `se` from the observed information, and `robust_se`.

        `robust_se` is HC3 or, with clusters, the cluster sandwich times G / (G - 1). All three
        are NaN for a coefficient that separation sends to infinity.
        """
        solution, reported = self._solution, self._solution.spec.reported
        columns = {
            "estimate": solution.estimate.refined(reported.matrix).astype(float),
            "se": solution.errors.se[0],
            "robust_se": solution.errors.robust_se[0],
        }
        return pd.DataFrame(columns, pd.Index(reported.names, name="coefficient"))

    @property
    def scales(self) -> dict[str, float]:
        """The estimated scale and shape. For `gaussian`, sigma^2 is RSS / (rows - coefficients)."""
        spec, estimate = self._solution.spec, self._solution.estimate
        logs = estimate.density.scales(estimate.mode.point)[0]
        limits = np.where(estimate.at_boundary()[0], np.sign(logs) * np.inf, logs)
        named = zip(spec.scale_names, spec.family.free, limits, strict=True)
        return {name: float(each.value(s)) for name, each, s in named}

    @property
    def dispersion(self) -> float:
        """Pearson's statistic per degree of freedom: near 1 if the variance is as modelled."""
        return float(self._solution.estimate.dispersion()[0])

    @property
    def information(self) -> pd.DataFrame:
        """The observed information of the coefficients, then of the log scales."""
        spec, estimate = self._solution.spec, self._solution.estimate
        inverse = np.linalg.inv(estimate.space.to_user())
        names = [spec.names[i] for i in estimate.space.index] + [
            f"log_{s}" for s in spec.scale_names
        ]
        return pd.DataFrame(inverse.T @ estimate.mode.information[0] @ inverse, names, names)

    @property
    def efficient_information(self) -> pd.DataFrame:
        """The information about the targets that is left once the nuisance is estimated."""
        targets, estimate = self._solution.spec.targets, self._solution.estimate
        covariance = estimate.gaussian.project(estimate.space.project(targets.matrix)).covariance[0]
        units = np.sqrt(np.outer(*[np.diag(covariance)] * 2))
        information = np.linalg.pinv(covariance / units, hermitian=True) / units
        exists = estimate.exists(targets.matrix)[0]
        return pd.DataFrame(information * np.outer(exists, exists), targets.names, targets.names)

    @property
    def doubts(self) -> list[str]:
        return [*doubts.about_estimate(self._solution), *doubts.about_noise(self._solution)]

    def _card(self) -> Card:
        spec = self._solution.spec
        scales = [f"{name} = {value:.4g}" for name, value in self.scales.items()]
        title = f"Maximum likelihood: {description.headline(spec)}"
        return Card(title, self.summary(), [*scales, *description.remarks(spec), *self.doubts])
