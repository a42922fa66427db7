"""`Calibration`: whether an engine computed the posterior that it claims to."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayeslin.arguments import checked_level
from bayeslin.results.display import Card
from bayeslin.results.replicated import Replicated
from bayeslin.studies import performance
from bayeslin.studies.ranks import uniformity

FALSE_ALARM = 0.001
"""The chance that a right engine fails for any target."""
FEWEST_RANKS = 50


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Replicated):
    """A simulation-based calibration of one engine on one model.

    Attributes:
        replicates: A row for each replicate and target. `rank` is the posterior probability below
            the true value, which is uniform if the engine is right.
    """

    _method: str
    _prior_variances: pd.Series

    def summary(self) -> pd.DataFrame:
        """By target: `coverage` and its `mcse`, the `p_value` of uniform ranks, and the `verdict`.

        `contraction` is the share of the prior's variance that the data remove. Near zero the check
        is weak, since an engine that returned the prior would pass it.
        """
        rows, prior = self.replicates, self._prior_variances
        table = performance.summarise(rows, ["target"]).set_index("target")
        by_target = rows["target"].astype(str)
        ranks, variances = rows["rank"].groupby(by_target), (rows["scale"] ** 2).groupby(by_target)
        table = table[["coverage", "mcse", "failed"]].assign(
            contraction=1 - variances.mean() / prior,
            contraction_mcse=variances.sem() / prior,
            p_value=ranks.agg(lambda each: uniformity(each.dropna().to_numpy())),
            ranks=ranks.count(),
        )
        few, rejected = (
            table.pop("ranks") < FEWEST_RANKS,
            table["p_value"] < FALSE_ALARM / len(table),
        )
        return table.assign(
            verdict=np.select([few, rejected], ["unknown", "miscalibrated"], "calibrated")
        )

    @property
    def passed(self) -> bool:
        return bool((self.summary()["verdict"] == "calibrated").all())

    def by_level(self, levels: Sequence[float] = performance.LEVELS) -> pd.DataFrame:
        """Actual coverage at each nominal level."""
        return performance.by_level(self.replicates, ["target"], [*map(checked_level, levels)])

    def _card(self) -> Card:
        title = (
            f"Calibration of the {self._method} engine: {self.level * 100:g}% intervals, "
            f"{self.replicates['replicate'].nunique():,} draws from the prior, seed {self.seed}"
        )
        return Card(title, self.summary(), performance.remarks(self.replicates, ["replicate"]))
