"""`calibration`: whether an engine computes the posterior that it claims to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayeslin.api.coverages import model_identity, unweighted
from bayeslin.api.models import Model
from bayeslin.arguments import checked_level, one_of, whole
from bayeslin.errors import InputError, warn
from bayeslin.files import PathLike
from bayeslin.models.regression.engines import METHODS
from bayeslin.pages.display import Card, Displayed
from bayeslin.studies import performance
from bayeslin.studies.executor import Runner
from bayeslin.studies.ranks import CalibrationJob, prior_moments, uniformity
from bayeslin.studies.replicates import stream
from bayeslin.studies.rows import check_size

FALSE_ALARM = 0.001
"""The chance that a right engine fails for any target."""
FEWEST_RANKS = 50


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Displayed):
    """A simulation-based calibration of one engine on one model.

    Attributes:
        replicates: A row for each replicate and target. `rank` is the posterior probability below
            the true value, which is uniform if the engine is right.
    """

    replicates: pd.DataFrame
    level: float
    seed: int
    _job: CalibrationJob

    def summary(self) -> pd.DataFrame:
        """By target: `coverage` and its `mcse`, the `p_value` of uniform ranks, and the `verdict`.

        `contraction` is the share of the prior's variance that the data remove. Near zero the check
        is weak, since an engine that returned the prior would pass it.
        """
        spec, rows = self._job.spec, self.replicates
        table = performance.summarise(rows, ["target"]).set_index("target")
        by_target = rows["target"].astype(str)
        ranks, variances = rows["rank"].groupby(by_target), (rows["scale"] ** 2).groupby(by_target)
        prior = pd.Series(
            spec.targets.matrix**2 @ prior_moments(spec)[1][: spec.n_linear] ** 2,
            spec.targets.names,
        )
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

    def data(self, replicate: int) -> pd.DataFrame:
        """The table that this replicate was fitted to."""
        last = int(self.replicates["replicate"].max())
        rng = stream(self.seed, 0, whole("replicate", replicate, least=0, most=last))
        return self._job.draw(rng).table(rng)

    def _card(self) -> Card:
        title = (
            f"Calibration of the {self._job.method} engine: {self.level * 100:g}% intervals, "
            f"{self.replicates['replicate'].nunique():,} draws from the prior, seed {self.seed}"
        )
        return Card(title, self.summary(), performance.remarks(self.replicates, ["replicate"]))


def calibration(
    model: Model,
    *,
    replicates: int = 1000,
    level: float = 0.95,
    seed: int | None = None,
    method: str = "fast",
    n_jobs: int | None = None,
    checkpoint: PathLike | None = None,
    client: Any = None,
    progress: bool | None = None,
) -> Calibration:
    """Draw the parameters from the prior, simulate responses on the model's design, and fit.

    Averaged over the prior, a right posterior covers exactly, at every level and sample size. So
    this tests the computation, and says nothing of whether the model suits the data. Every
    parameter needs a proper prior. The options are those of `coverage`.

    >>> import bayeslin as bl
    >>> data, prior = bl.datasets.load("challenger"), bl.priors.Normal(1.0, intercept=True)
    >>> model = bl.Model("damage ~ scale(temperature)", data, family="binomial", prior=prior)
    >>> bl.calibration(model, seed=1).passed
    True
    """
    if not isinstance(model, Model):
        raise InputError(f"calibration needs a Model; got {type(model).__name__}.")
    runner = Runner.checked(replicates, seed, n_jobs, progress, checkpoint, client)
    level = checked_level(level)
    prior_moments(model._spec)
    check_size(runner.replicates * len(model.targets))
    job = CalibrationJob(
        unweighted(model)._spec, runner.seed, level, one_of("method", method, METHODS)
    )
    settings = {"kind": "calibration", "level": level, "method": method, **model_identity(model)}
    result = Calibration(
        runner.run([job], lambda: settings).drop(columns="cell"), level, runner.seed, job
    )
    if wrong := result.summary().query("verdict == 'miscalibrated'").index.tolist():
        warn(f"The {method} engine is miscalibrated on this model, for {', '.join(wrong)}.")
    return result
