"""`check`: how far a posterior is from its Gaussian."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayeslin.api.fits import Fit
from bayeslin.api.models import Model
from bayeslin.api.pymc_models import examined, is_pymc_model, refuse_pymc_options
from bayeslin.arguments import checked_seed, one_of, positive
from bayeslin.diagnostics.assessment import Assessment, Subject, TargetCheck
from bayeslin.diagnostics.joint import Moments
from bayeslin.diagnostics.mcmc import STATISTICS, Health
from bayeslin.diagnostics.measured import Measured
from bayeslin.errors import InputError, warn
from bayeslin.models.regression.checking import subject_of
from bayeslin.pages.display import Card, Displayed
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
        return self._assessment.subject.reference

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
        return dict(self._assessment.subject.scales)

    @property
    def health(self) -> Health | None:
        """ArviZ's convergence diagnostics, if there are NUTS draws."""
        return self._assessment.subject.health

    def summary(self) -> pd.DataFrame:
        """By target: the Gaussian's `center` and `se`, the measured `tv` with `tv_mcse`,
        `tv_predicted` from derivatives alone, the `verdict`, and `n_needed` for a TV of 0.05."""
        targets = self._assessment.targets
        return self._by_target(
            center=[each.center for each in targets],
            se=[each.se for each in targets],
            tv=[each.tv.value for each in targets],
            tv_mcse=[each.tv.mcse for each in targets],
            tv_predicted=self._assessment.subject.expansion.distance(),
            verdict=[each.verdict for each in targets],
            n_needed=self.n_needed().array,
        )

    def n_needed(self, tolerance: float = GOOD) -> pd.Series:
        """How many rows like these would bring each target's predicted TV down to `tolerance`."""
        subject = self._assessment.subject
        rows = subject.expansion.rows_needed(subject.rows, positive("tolerance", tolerance))
        known = rows if subject.rows else rows * np.nan
        return self._by_target(n_needed=known)["n_needed"].astype("Int64")

    def causes(self) -> pd.DataFrame:
        """By target, the TV that each cause alone is predicted to produce, and `tv_corrected`: the
        measured TV that remains against the skew-corrected approximation."""
        corrected = [each.tv_corrected for each in self._assessment.targets]
        return self._by_target(
            **{
                f"tv_{cause}": tv
                for cause, tv in self._assessment.subject.expansion.causes().items()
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

    @property
    def doubts(self) -> list[str]:
        """Why any figure here is withheld or second best."""
        subject, targets = self._assessment.subject, self._assessment.targets
        doubts = [f"TV for {each.name}: {each.tv.reason}." for each in targets if each.tv.reason]
        if subject.draws is not None and self.joint.reason:
            doubts.append(f"TV over all parameters: {self.joint.reason}.")
        return [*subject.doubts, *doubts]

    def _by_target(self, **columns: Any) -> pd.DataFrame:
        return pd.DataFrame(columns, pd.Index(self._assessment.subject.names, name="target"))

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
        table = self.summary().drop(columns=[] if self._assessment.subject.rows else "n_needed")
        return Card(f"Distance to {REFERENCES[self.reference]}", table, remarks + self.doubts)


def check(
    fit: Fit | Model | Any,
    *,
    target: str | Sequence[str] | None = None,
    idata: Any = None,
    reference: str | None = None,
    seed: int | None = None,
) -> Check:
    """Measure the distance from a posterior to its Gaussian.

    Args:
        fit: A `Fit`, whose NUTS draws serve as an independent witness, just a `Model`, or any
            PyMC model with continuous parameters.
        target: For a PyMC model, variables or elements, such as `"mu"` or `["beta[x]", "sigma"]`;
            by default its free variables. A constrained one is checked on its unconstrained scale.
        idata: For a PyMC model, its draws. Without them it is sampled here.
        reference: `"mle"` (the default) or `"laplace"` (the only one for a PyMC model).

    >>> import bayeslin as bl
    >>> model = bl.Model("damage ~ temperature", bl.datasets.load("challenger"), family="binomial")
    >>> bl.check(model, seed=1).summary().loc["temperature", "verdict"]
    'poor'
    """
    seed = checked_seed(seed)
    if is_pymc_model(fit):
        one_of("reference for a PyMC model", reference or "laplace", ["laplace"])
        return checked(examined(fit, target, idata, seed), seed)
    if not isinstance(fit, Fit | Model):
        raise InputError(f"check needs a Fit, a Model or a PyMC model; got {type(fit).__name__}.")
    refuse_pymc_options(target=target, idata=idata)
    model, chains = (fit.model, fit._chains) if isinstance(fit, Fit) else (fit, None)
    reference = one_of("reference", reference or "mle", REFERENCES)
    return checked(subject_of(model._solution, reference, chains), seed)


def checked(subject: Subject, seed: int) -> Check:
    """The check of a prepared posterior, with a warning for each doubt."""
    result = Check(Assessment(subject, seed))
    for doubt in result.doubts:
        warn(doubt)
    return result
