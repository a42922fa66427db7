"""`Report`: what `report` found, and the forms in which it can be read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from bayeslin.api.checks import Check
from bayeslin.api.coverages import Coverage
from bayeslin.api.fits import Fit
from bayeslin.studies.recommendation import Recommendation


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """Whether a model's error bars can be trusted.

    Attributes:
        fit: None for a user's own PyMC model.
        studies: The coverage studies, by truth.
        skipped: Why the `resample` study was left out; empty if it was not.
        intervals: Every kind of interval on the user's data, by target and kind.
    """

    fit: Fit | None
    check: Check
    studies: Mapping[str, Coverage]
    skipped: str
    intervals: pd.DataFrame
    recommendations: Mapping[str, Recommendation]
    level: float
    seed: int
    title: str
    priors: Mapping[str, str]
    remarks: Sequence[str]
    """What was done to the data that the title does not show."""
    doubts: Sequence[str]

    def summary(self) -> pd.DataFrame:
        """By target: the posterior `mean`, and the `lower` and `upper` ends of the recommended
        `interval`. Where nothing can be trusted, that is `none` and its ends are NaN."""
        table = pd.DataFrame(self.recommendations.values()).set_index("target")
        return table[["mean", "lower", "upper", "interval"]]
