"""`Check`: how far a posterior is from its Gaussian."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayeslin.arguments import one_of, positive
from bayeslin.arrays import Floats
from bayeslin.diagnostics.assessment import Assessment, TargetCheck
from bayeslin.diagnostics.joint import Moments
from bayeslin.diagnostics.mcmc import STATISTICS, Health
from bayeslin.diagnostics.measured import Measured
from bayeslin.results.display import Card, Displayed
from bayeslin.theory.prediction import GOOD

REFERENCES = {
    "mle": "the Bernstein-von Mises Gaussian (the MLE and its observed information)",
    "laplace": "the Laplace Gaussian (the posterior's mode and curvature)",
}


@dataclass(frozen=True, eq=False, repr=False)
class Check(Displayed):
    """Total-variation (TV) distances between a posterior and its Gaussian.

    TV is the largest difference between the probabilities that the two give to any one set. A
    small TV says nothing about coverage: under a wrong model the posterior is Gaussian too.
    """

    _assessment: Assessment

    @property
    def seed(self) -> int:
        return self._assessment.seed

    @property
    def reference(self) -> str:
        """`mle`, or `laplace` where that was asked for or the MLE does not exist."""
        return self._assessment.inputs.reference

    @property
    def targets(self) -> dict[str, TargetCheck]:
        """Each target's density and distances."""
        return {each.name: each for each in self._assessment.targets}

    @property
    def joint(self) -> Measured:
        """The TV over all parameters, scales on their log scale."""
        return self._assessment.joint

    @property
    def targets_joint(self) -> Measured:
        """The TV over the targets together."""
        return self._assessment.targets_joint

    @property
    def moments(self) -> Moments:
        """The targets' posterior mean and covariance against the Gaussian's (Panov's Theorem 9)."""
        return self._assessment.moments

    @property
    def scales(self) -> dict[str, str]:
        """The scale, such as `log`, of each target that is not in its variable's own units."""
        return dict(self._assessment.inputs.scales)

    @property
    def health(self) -> Health | None:
        """ArviZ's convergence diagnostics, if there are NUTS draws."""
        return self._assessment.inputs.health

    def summary(self) -> pd.DataFrame:
        """By target: the Gaussian's `center` and `se`, the measured `tv` with `tv_mcse`,
        `tv_predicted` from derivatives alone, the `verdict`, and `n_needed` for a TV of 0.05."""
        targets = self._assessment.targets
        return self._by_target(
            center=[each.center for each in targets],
            se=[each.se for each in targets],
            tv=[each.tv.value for each in targets],
            tv_mcse=[each.tv.mcse for each in targets],
            tv_predicted=self._assessment.inputs.expansion.distance(),
            verdict=[each.verdict for each in targets],
            n_needed=self.n_needed().array,
        )

    def n_needed(self, tolerance: float = GOOD) -> pd.Series:
        """How many rows like these would bring each target's predicted TV down to `tolerance`."""
        inputs = self._assessment.inputs
        rows = inputs.expansion.rows_needed(inputs.rows, positive("tolerance", tolerance))
        known = rows if inputs.rows else rows * np.nan
        return self._by_target(n_needed=known)["n_needed"].astype("Int64")

    def causes(self) -> pd.DataFrame:
        """By target, the TV that each cause alone is predicted to produce, and `tv_corrected`: the
        measured TV that remains against the skew-corrected approximation."""
        corrected = [each.tv_corrected for each in self._assessment.targets]
        return self._by_target(
            **{
                f"tv_{cause}": tv
                for cause, tv in self._assessment.inputs.expansion.causes().items()
            },
            tv_corrected=[each.value for each in corrected],
            tv_corrected_mcse=[each.mcse for each in corrected],
        )

    def mcmc(self) -> pd.DataFrame:
        """The NUTS draws against the integrated density and the Gaussian; empty without draws.

        Each `z_` column is a difference in MCSEs. A large `z_gaussian` means that the posterior is
        not Gaussian; a large `z_density` means that one of the two computations is wrong.
        """
        names = ("mcmc", "mcmc_error", "density", "z_density", "gaussian", "z_gaussian")
        rows = [
            (each.name, statistic, *(getattr(each.comparison, name)[i] for name in names))
            for each in self._assessment.targets
            if each.comparison
            for i, statistic in enumerate(STATISTICS)
        ]
        table = pd.DataFrame(rows, columns=["target", "statistic", *names])
        return table.rename(columns={"mcmc_error": "mcmc_mcse"})

    def draws(self, target: str) -> Floats | None:
        """A target's NUTS draws, by chain, on the scale of the check; None without NUTS."""
        inputs = self._assessment.inputs
        place = inputs.names.index(one_of("target", target, inputs.names))
        return None if inputs.chains is None else inputs.chains[..., place]

    @property
    def doubts(self) -> list[str]:
        """Why any figure here is withheld or second best."""
        inputs, targets = self._assessment.inputs, self._assessment.targets
        doubts = [f"TV for {each.name}: {each.tv.reason}." for each in targets if each.tv.reason]
        if inputs.draws is not None and self.joint.reason:
            doubts.append(f"TV over all parameters: {self.joint.reason}.")
        return [*inputs.doubts, *doubts]

    def _by_target(self, **columns: Any) -> pd.DataFrame:
        return pd.DataFrame(columns, pd.Index(self._assessment.inputs.names, name="target"))

    def _card(self) -> Card:
        remarks = [
            *(f"{name} is on the {scale} scale." for name, scale in self.scales.items()),
            f"TV over all parameters: {self.joint}.",
            f"Theorem 9: mean {self.moments.mean}; covariance {self.moments.covariance}.",
        ]
        if self.health:
            agrees = all(
                each.comparison and each.comparison.agrees for each in self.targets.values()
            )
            verdict = "agree with" if agrees else "do not match"
            remarks.append(f"NUTS: {self.health}. Its draws {verdict} the integrated density.")
        table = self.summary().drop(columns=[] if self._assessment.inputs.rows else "n_needed")
        return Card(f"Distance to {REFERENCES[self.reference]}", table, remarks + self.doubts)
