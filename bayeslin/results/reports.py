"""What a report found, as records. The words for it are in `pages`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayeslin.models.traits import Traits
from bayeslin.results.checks import Check
from bayeslin.results.coverages import Coverage
from bayeslin.results.intervals import Estimate
from bayeslin.results.theories import Bounds, SieveDiagnostics
from bayeslin.studies.verdicts import Verdict


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """The answer, and the measurements behind it. Each mapping but `studies` is by target."""

    check: Check
    studies: Mapping[str, Coverage]
    """By truth."""
    skipped: str
    """Why the `resample` study was left out; empty if it was not."""
    intervals: pd.DataFrame
    """Every kind of interval on the user's data, by target and kind."""
    estimates: Mapping[str, Estimate]
    verdicts: Mapping[str, Verdict]
    ratio_kinds: Mapping[str, str]
    """Such as `odds ratio`, for the targets that are the logarithm of one."""
    traits: Traits
    budget: int | None
    """The most replicates that a study could run; None if the user gave their number."""
    level: float
    seed: int
    title: str
    priors: Mapping[str, str]
    remarks: Sequence[str]
    """What was done to the data that the title does not show."""
    doubts: Sequence[str]

    def summary(self) -> pd.DataFrame:
        """By target: the posterior `mean`; the `estimate`, `lower` and `upper` to report; whether
        that `interval` is `recommended` or there is `none`; its measured `coverage`, with the
        `mcse`; and the verdict on the `credible` interval."""
        rows = {}
        for name, each in self.estimates.items():
            verdict, exists = self.verdicts[name], each.has_interval
            rate = verdict.recommended
            mean = self.intervals.loc[(name, "credible"), "estimate"]
            rows[name] = {
                "mean": np.nan if verdict.evidence.unbounded else mean,
                "estimate": each.estimate,
                "lower": each.lower,
                "upper": each.upper,
                "interval": "recommended" if exists else "none",
                "credible": verdict.credible,
                "coverage": rate.coverage if exists else np.nan,
                "mcse": rate.mcse if exists else np.nan,
            }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("target")

    def ratios(self) -> pd.DataFrame:
        """By target, exp of the summary's estimate and ends: `ratio`, `lower`, `upper`, and the
        `kind` of ratio. Empty where the link has no ratios."""
        logs = self.summary().loc[list(self.ratio_kinds), ["estimate", "lower", "upper"]]
        with np.errstate(over="ignore"):
            table = np.exp(logs).rename(columns={"estimate": "ratio"})
        return table.assign(kind=list(self.ratio_kinds.values()))

    def coverage(self) -> pd.DataFrame:
        """Every study's `Coverage.summary()`, one below the other."""
        return self._coverage.copy()

    @property
    def assumes_model(self) -> bool:
        """Whether the interval to use is the credible one, for want of rows to leave out."""
        return "recommended" not in self.intervals.index.unique("interval")

    @cached_property
    def _coverage(self) -> pd.DataFrame:
        return pd.concat([each.summary() for each in self.studies.values()], ignore_index=True)


@dataclass(frozen=True, eq=False)
class Groups:
    """The random effects, at the report's level."""

    spread: pd.DataFrame
    """As `Fit.groups` gives it."""
    effects: pd.DataFrame

    def group_effects(self, level: float = 0.95) -> pd.DataFrame:
        """What `plots.group_effects` asks of a fit."""
        return self.effects


@dataclass(frozen=True, eq=False)
class Appendix:
    """What only the page and the JSON show. A model may have none but the versions."""

    versions: Mapping[str, str]
    model: Mapping[str, Any] | None = None
    """The formula, family, link, row counts, event, smooths' sizes, engine and seed."""
    coefficients: pd.DataFrame | None = None
    bounds: Bounds | None = None
    sieve: SieveDiagnostics | None = None
    smooths: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """The first few smooths' curves, as `Fit.smooth` gives them."""
    groups: Groups | None = None
