"""`Coverage`: how often a model's intervals held the truth."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from bayeslin.arguments import checked_level
from bayeslin.models.traits import Dependence, Traits, dependence_of
from bayeslin.results.display import Card
from bayeslin.results.replicated import Replicated
from bayeslin.studies import performance


@dataclass(frozen=True, eq=False, repr=False)
class Coverage(Replicated):
    """A coverage study of one model.

    Attributes:
        replicates: A row for each replicate, target and kind of interval, failures included.
    """

    _traits: Traits

    @property
    def dependence(self) -> Dependence | None:
        """The `correlation` within clusters that was added to the model; None if none was."""
        return dependence_of(self._job.source)

    @property
    def truth(self) -> str:
        """`fitted`, `resample` or `given`."""
        return self._job.source.name

    def summary(self) -> pd.DataFrame:
        """By target and interval: `coverage` and its `mcse`, mean `width`, `bias`, and how many
        replicates `failed` to give that interval. Those count as misses."""
        table = performance.summarise(self.replicates, ["target", "interval"])
        table.insert(0, "truth", self.truth)
        return table

    def by_level(self, levels: Sequence[float] = performance.LEVELS) -> pd.DataFrame:
        """Actual coverage at each nominal level."""
        checked = [checked_level(level) for level in levels]
        return performance.by_level(self.replicates, ["target", "interval"], checked)

    @property
    def joint(self) -> pd.Series | None:
        """For several targets, the `coverage` of their credible ellipsoid, with its `mcse`."""
        if "ellipsoid" not in self.replicates:
            return None
        hits = self.replicates.drop_duplicates("replicate")["ellipsoid"] <= self.level
        share = pd.Series({"coverage": hits.mean()})
        return pd.concat([share, performance.proportion_error(share, len(hits)).set_axis(["mcse"])])

    def _card(self) -> Card:
        count = self.replicates["replicate"].nunique()
        remarks = performance.remarks(self.replicates, ["replicate"])
        if (joint := self.joint) is not None:
            remarks.append(
                f"The targets' credible ellipsoid covers {joint['coverage']:.3f} "
                f"(MCSE {joint['mcse']:.3f})."
            )
        table = self.summary()
        hidden = ["truth", "rmse", "rmse_mcse", *performance.constant_counts(table)]
        title = (
            f"Coverage of {self.level * 100:g}% intervals: {count:,} replicates, "
            f"{self.truth} truth, seed {self.seed}"
        )
        return Card(title, table.drop(columns=hidden), [*remarks, *self._assumptions()])

    def _assumptions(self) -> list[str]:
        cluster, dependence = self._traits.cluster, self.dependence
        if self.truth == "resample":
            return []
        if dependence:
            return [
                f"This study assumes that the model is right, but for a correlation within "
                f"{cluster} that each replicate draws from its posterior (mean "
                f"{dependence.correlation:.2g})."
            ]
        blind = f"Its rows are independent, so it says nothing about the clusters in {cluster}."
        return [
            "This study assumes that the model is right.",
            *[blind] * self._traits.ignores_clusters,
        ]
