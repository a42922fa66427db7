"""`Bounds` and `SieveDiagnostics`: Panov's theorems, applied to a model."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayeslin.models.problem import checked_truth
from bayeslin.models.regression.panov.planning import panov_gaussian
from bayeslin.models.regression.panov.regularity import Regularity
from bayeslin.models.regression.panov.sieves import MEASURES, SievePath
from bayeslin.models.regression.solution import Solution
from bayeslin.models.regression.sources import given_truth
from bayeslin.models.regression.specification import Specification
from bayeslin.results.display import Card, Displayed
from bayeslin.targets.at import points_on
from bayeslin.theory import Bound, Conditions, gaussian_prior_bound, tv_bound

_INGREDIENTS = ("exponent", "spread", "r0", "h0", "omega", "nu", "n1", "n2")


@dataclass(frozen=True, eq=False, repr=False)
class Bounds(Displayed):
    """Panov's finite-sample bound on each target's TV, with the estimate put in for the truth."""

    _spec: Specification
    _regularity: Regularity
    confidence: float

    @property
    def constants(self) -> dict[str, Conditions]:
        """By target, what the functions of `bayeslin.theory` take."""
        return dict(self._regularity.targets)

    @cached_property
    def targets(self) -> dict[str, Bound]:
        """By target, Theorem 9's bound, or Theorem 10's under a Gaussian prior."""
        prior = self._regularity.prior
        return {
            name: gaussian_prior_bound(each, prior) if prior else tv_bound(each)
            for name, each in self._regularity.targets.items()
            if self.applies
        }

    @property
    def applies(self) -> bool:
        """Whether a theorem covers this model. If none does, `conditions` says why."""
        return not self._regularity.obstacle

    @property
    def conditions(self) -> list[str]:
        """What the bounds assume, or why there are none."""
        if not self.applies:
            return [f"Panov's bounds do not apply: {self._regularity.obstacle}."]
        return list(next(iter(self.targets.values())).assumed)

    def summary(self) -> pd.DataFrame:
        """By target: `tv_bound` (1 if `vacuous`, NaN if no theorem applies), the `n_to_bite` at
        which it would fall below 1, and its ingredients.

        Those are `critical_dimension` (p^2 q / n, with q = 1 and every trial counted in n),
        `exponent` (2 h0 spread), `spread`, the radii `r0` and `h0`, `omega`, `nu`, the effective
        sample sizes `n1` and `n2`, `delta` at r0, and the prior's `tau`.
        """
        prior, rows = self._regularity.prior, {}
        observations = float(self._spec.sample.w.sum())
        for name in self._spec.targets.names:
            row = rows[name] = {"tv_bound": math.nan, "vacuous": True, "n_to_bite": math.nan}
            if bound := self.targets.get(name):
                row.update(tv_bound=bound.value, vacuous=bound.vacuous, n_to_bite=bound.n_to_bite)
            row["critical_dimension"] = self._regularity.p**2 / observations
            row.update(dict.fromkeys((*_INGREDIENTS, "delta", "tau"), math.nan))
            if each := self._regularity.targets.get(name):
                row.update({key: getattr(each, key) for key in _INGREDIENTS})
                row["delta"] = each.delta(each.r0)
                row["tau"] = prior.tau(each.z_b) if prior else 0.0 if bound else math.nan
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("target")

    def _card(self) -> Card:
        table = self.summary()
        shown = ["tv_bound", "vacuous", "n_to_bite", "critical_dimension", "exponent", "nu", "n1"]
        remarks = self.conditions
        if self.applies and table["vacuous"].any():
            remarks.insert(0, "A vacuous bound says nothing, for or against; check() measures TV.")
        title = (
            f"Panov's bound on the TV, at {self.confidence * 100:g}% confidence (plug-in values)"
        )
        return Card(title, table[shown], remarks)


@dataclass(frozen=True, eq=False, repr=False)
class SieveDiagnostics(Displayed):
    """What each smooth's truncation does to each target (Theorem 12), as plug-in values.

    The smooth's whole basis stands for the truth, so anything finer than that goes unseen. A model
    with no smooth gives empty tables.
    """

    _spec: Specification
    _paths: list[SievePath]

    def summary(self) -> pd.DataFrame:
        """A row for each `smooth` and `target`, at the chosen `size`.

        `nu` is the share of the target's information that the whole basis takes, and `b` the share
        that its omitted terms take. `rho` is what those terms pass on to the target, `bias_bound`
        is rho / sqrt(1 - nu) in standard errors, and `tv_sieve` the TV that such a bias alone would
        cause. Each `_noise` column is the size that its figure has by chance when nothing is
        omitted, and `beyond_noise` marks a bias over twice that.
        """
        names = self._spec.targets.names
        tables = [
            pd.DataFrame(
                {"smooth": path.smooth.label, "target": names, "size": path.size, **path.measures}
            )
            for path in self._paths
        ]
        return _stacked(tables, ["smooth", "target", "size", *MEASURES])

    @property
    def paths(self) -> pd.DataFrame:
        """Each target's `estimate` and `se` at every `size` of each smooth, from 1."""
        tables = [
            pd.DataFrame(
                {
                    "smooth": path.smooth.label,
                    "target": name,
                    "size": np.arange(1, len(estimates)),
                    "estimate": estimates[1:],
                    "se": errors[1:],
                }
            )
            for path in self._paths
            for name, estimates, errors in zip(
                self._spec.targets.names, path.estimates, path.errors, strict=True
            )
        ]
        return _stacked(tables, ["smooth", "target", "size", "estimate", "se"])

    @property
    def choices(self) -> pd.DataFrame:
        """The `size` that each `rule` chooses for each smooth."""
        rows = [(each.smooth.label, *pair) for each in self._paths for pair in each.choices.items()]
        return pd.DataFrame(rows, columns=["smooth", "rule", "size"])

    @property
    def conditions(self) -> list[str]:
        """What the figures assume, and why any is missing."""
        if not self._paths:
            return ["The formula has no smooth, so there is no sieve to diagnose."]
        out = [
            "These are plug-in values: each smooth's whole basis stands in for the truth. A figure "
            "within about twice its noise is what chance alone would give."
        ]
        if not self._spec.family.least_squares:
            out.append(
                "The likelihood is taken as quadratic about the fit, which leaves out the delta "
                "terms of Theorem 12."
            )
        for path in self._paths:
            smooth = path.smooth
            if smooth.prior != "flat":
                out.append(f"{smooth.label} is judged as a plain truncation, without its prior.")
            if path.size == smooth.basis.size and not smooth.saturated:
                out.append(f"{smooth.label} uses its whole basis, so its bias cannot be measured.")
            if points_on(smooth.label, self._spec.targets):
                out.append(
                    f"Theorem 12 does not cover a value of {smooth.label} itself: its bias is how "
                    "far the estimate moves on the whole basis."
                )
        return out

    def _card(self) -> Card:
        shown = ["smooth", "target", "size", "nu", "rho", "b", "bias_bound", "bias_noise"]
        table = self.summary()[[*shown, "tv_sieve"]]
        return Card("Sieve diagnostics (plug-in values)", table, self.conditions)


def centre_of(solution: Solution, truth: Mapping[str, Any]) -> pd.DataFrame:
    """By target, Panov's centre and the standard error from the expected information."""
    assumed = given_truth(solution.spec, checked_truth(truth))
    gaussian = panov_gaussian(solution, assumed.predictor, assumed.scales)
    columns = {"center": gaussian.mean, "se": np.sqrt(np.diag(gaussian.covariance))}
    return pd.DataFrame(columns, pd.Index(solution.spec.targets.names, name="target"))


def _stacked(tables: list[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=columns)
