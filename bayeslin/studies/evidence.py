"""From the user's own figures and the studies' replicates to each target's `Evidence`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayeslin.arrays import Floats, numerical
from bayeslin.inference.interfaces import Jackknife
from bayeslin.models.traits import Dependence, Traits
from bayeslin.studies import noise
from bayeslin.studies.noise import Noise
from bayeslin.studies.performance import summarise
from bayeslin.studies.verdicts import Evidence, Pull, Rate


@dataclass(frozen=True, eq=False)
class Observed:
    """What the user's own data gave."""

    level: float
    traits: Traits
    intervals: pd.DataFrame
    """By target and kind: `estimate`, `scale`, `lower`, `upper`, and the fit's `dispersion`."""
    jackknife: Jackknife | None
    """Of a batch of one; None if the model has no rows to leave out."""

    @numerical
    def evidence(
        self,
        simulated: pd.DataFrame,
        truth: str,
        dependence: Dependence | None,
        resampled: pd.DataFrame | None = None,
    ) -> dict[str, Evidence]:
        """Given the replicates that were simulated at this `truth`, and any resamples."""
        own, others = _rates(simulated, truth), _rates(resampled, "resample")
        scales = {
            key: rows.to_numpy()
            for key, rows in simulated.groupby(["target", "interval"], observed=True)["scale"]
        }
        dispersions = self._dispersions(simulated)
        out = {}
        for j, target in enumerate(self.intervals.index.unique("target")):
            figures = self.intervals.loc[target, ["estimate", "scale"]]
            wald, found, units = figures.loc["wald"], None, np.inf
            if self.jackknife:
                units = float(self.jackknife.df[0, j])
                ratios = scales[target, "robust"] / scales[target, "wald"]
                found = self._noise(j, figures["scale"], None if dependence else ratios)
            if found and dispersions:
                found = found.with_dispersion(self.intervals["dispersion"].iloc[0], dispersions)
            pull = (
                Pull.between(*figures.loc["credible"], *wald) if self.traits.own_prior else Pull()
            )
            out[target] = Evidence(
                *(self.level, self.traits, own[target], others.get(target, {})),
                *(found, dependence, pull, units),
                separated=self.jackknife is not None and bool(np.isnan(wald["estimate"])),
                unbounded=bool(np.isinf(self.intervals.loc[target, "lower"]).any()),
            )
        return out

    def _noise(self, j: int, scales: pd.Series, ratios: Floats | None) -> Noise | None:
        """Replicates with cluster effects are not the model's, so theory stands in for them."""
        assert self.jackknife
        ratio = scales["robust"] / scales["wald"]
        if ratios is None:
            ratio *= self.jackknife.adjusted[0, j] / self.jackknife.se[0, j]
        null = noise.chi(self.jackknife.df[0, j]) if ratios is None else noise.simulated(ratios)
        if null is None or not np.isfinite(ratio):
            return None
        return Noise.judged(ratio, null, self.jackknife.se.shape[1])

    def _dispersions(self, simulated: pd.DataFrame) -> noise.Quantiles | None:
        if not self.traits.fixed_variance or "dispersion" not in simulated:
            return None
        return noise.simulated(simulated.drop_duplicates("replicate")["dispersion"].to_numpy())


def _rates(replicates: pd.DataFrame | None, truth: str) -> dict[str, dict[str, Rate]]:
    out: dict[str, dict[str, Rate]] = {}
    if replicates is not None:
        for row in summarise(replicates, ["target", "interval"]).itertuples():
            rate = Rate(
                1 - row.coverage, row.mcse, truth, row.failed / row.replicates, row.replicates
            )
            out.setdefault(row.target, {})[row.interval] = rate
    return out
