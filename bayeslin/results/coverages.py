"""`Coverage`: how often a model's intervals held the truth."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from bayeslin.arguments import checked_level
from bayeslin.results.display import Card
from bayeslin.results.replicated import Replicated
from bayeslin.studies import performance


@dataclass(frozen=True, eq=False, repr=False)
class Coverage(Replicated):
    """A coverage study of one model.

    Attributes:
        replicates: A row for each replicate, target and kind of interval, failures included.
    """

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
        if self.truth != "resample":
            remarks.append("This study assumes that the model is right.")
        shown = [
            "target",
            "interval",
            "coverage",
            "mcse",
            "width",
            "width_mcse",
            "bias",
            "bias_mcse",
            "failed",
        ]
        title = (
            f"Coverage of {self.level * 100:g}% intervals: {count:,} replicates, "
            f"{self.truth} truth, seed {self.seed}"
        )
        return Card(title, self.summary()[shown], remarks)
