"""Which interval to use for a target, and why."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayeslin.studies.performance import summarise

SLACK = 0.02
"""An interval fails if it covers less than its level minus this, by two MCSE."""
FEWEST_REPLICATES = 20


@dataclass(frozen=True)
class Recommendation:
    target: str
    mean: float
    lower: float
    upper: float
    interval: str
    """A kind from the study, `calibrated`, or `none`."""
    reason: str
    wrong_model: bool
    """Whether the data vary more than the model allows."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """About one target."""

    observed: pd.DataFrame
    """The intervals on the user's data, by kind, with the replicates' columns."""
    studies: Mapping[str, pd.DataFrame]
    """The replicates, by truth: `fitted` and, unless it was skipped, `resample`."""
    level: float
    sandwich_usable: bool
    moved_by_prior: bool

    @cached_property
    def summaries(self) -> dict[str, pd.DataFrame]:
        return {
            truth: summarise(rows, ["interval"]).set_index("interval")
            for truth, rows in self.studies.items()
        }

    def column(self, truth: str, kind: str, name: str) -> np.ndarray:
        rows = self.studies[truth]
        return rows[name].to_numpy()[(rows["interval"] == kind).to_numpy()]

    def fails(self, truth: str, kind: str, errors: int = 2) -> bool:
        row = self.summaries[truth].loc[kind]
        return bool(row["coverage"] + errors * row["mcse"] < self.level - SLACK)

    def covers(self, truth: str, kind: str) -> str:
        row = self.summaries[truth].loc[kind]
        where = "data simulated from the model" if truth == "fitted" else "resamples of the data"
        return f"{row['coverage']:.1%} (MCSE {row['mcse']:.1%}) of {where}"


def recommend(target: str, evidence: Evidence) -> Recommendation:
    """The credible interval unless it fails; then the narrowest that passes; then a calibrated one.

    Resampling is pessimistic when there are many parameters, so its verdict counts only where the
    data also vary more than simulations from the model do.
    """
    observed, excess = evidence.observed, _excess_variation(evidence)
    mean = float(observed.loc["credible", "estimate"])

    def choose(
        kind: str, reason: str, ends: tuple[float, float] = (np.nan, np.nan)
    ) -> Recommendation:
        if kind in observed.index:
            ends = observed.loc[kind, "lower"], observed.loc[kind, "upper"]
        return Recommendation(
            target, mean, float(ends[0]), float(ends[1]), kind, reason, bool(excess)
        )

    if obstacle := _obstacle(evidence, excess):
        return choose("none", obstacle)
    resampled = "resample" in evidence.studies
    truths = ["resample", "fitted"] if excess and resampled else ["fitted"]
    failed = [truth for truth in truths if evidence.fails(truth, "credible")]
    unseen = bool(excess) and not resampled  # a wrong model that no study could show
    if not failed and not unseen:
        return choose("credible", _why_credible(evidence))

    if unseen or "resample" in failed:
        cause = f"The model is wrong about the noise: {excess}."
    elif evidence.moved_by_prior:
        cause = "The prior pulls the posterior away from what the data alone say."
    else:
        cause = "The sample is small for this model, so the posterior is off centre or too narrow."
    if failed:
        cause += f" The credible interval covers only {evidence.covers(failed[0], 'credible')}."
    passing = [
        kind
        for kind in (["robust"] if unseen else observed.index.drop("credible"))
        if np.isfinite(observed.loc[kind, "lower"])
        and (kind != "robust" or evidence.sandwich_usable)
        and not any(evidence.fails(truth, kind) for truth in truths)
    ]
    # One that passes only by the benefit of the doubt gives way to one that reaches the mark.
    clear = [kind for kind in passing if not any(evidence.fails(t, kind, 0) for t in truths)]
    if passing := clear or passing:
        # By its mean width: the narrowest on this one data set is often just the luckiest.
        kind = str(evidence.summaries[truths[0]].loc[passing, "width"].idxmin())
        return choose(
            kind, f"{cause} The {kind} interval covers {evidence.covers(truths[0], kind)}."
        )
    if (ends := _calibrated(evidence, truths[0], "robust" if excess else "credible")) is None:
        return choose(
            "none",
            f"{cause} No other interval covers, and too few replicates gave one to calibrate it.",
        )
    return choose(
        "calibrated",
        f"{cause} No standard interval covers either, so this one takes its quantiles from the "
        "replicates. Its own coverage has not been measured on these data.",
        ends,
    )


def _obstacle(evidence: Evidence, excess: str) -> str:
    """Why the study itself cannot be trusted."""
    row = evidence.summaries["fitted"].loc["credible"]
    if np.isnan(evidence.observed.loc["wald", "estimate"]):
        return (
            "The data are separated, so this coefficient has no finite estimate. Its posterior "
            "depends on the prior, and so would any study of its coverage."
        )
    if row["replicates"] < FEWEST_REPLICATES:
        return (
            f"{row['replicates']:.0f} replicates cannot show whether an interval covers. Run more."
        )
    if row["failed"] > 0.1 * row["replicates"]:
        return (
            f"{row['failed']:.0f} of {row['replicates']:.0f} simulated data sets had no posterior."
        )
    if excess and not evidence.sandwich_usable:
        return f"The model looks wrong: {excess}. Too few rows or clusters to correct for that."
    return ""


def _excess_variation(evidence: Evidence) -> str:
    """How the data vary more than simulations from the model do; empty if they do not."""
    observed = evidence.observed
    if "robust" not in observed.index:  # a user's own PyMC model has no rows to judge by
        return ""
    # With no resampling to confirm it, the sign must be plain.
    rank, margin = (0.95, 1.05) if "resample" in evidence.studies else (0.99, 1.25)

    def stands_out(value: float, simulated: np.ndarray) -> bool:
        simulated = simulated[np.isfinite(simulated)]
        if not len(simulated):
            return False
        return bool(value > max(np.quantile(simulated, rank), margin * np.median(simulated)))

    ratio = observed.loc["robust", "scale"] / observed.loc["wald", "scale"]
    ratios = evidence.column("fitted", "robust", "scale") / evidence.column(
        "fitted", "wald", "scale"
    )
    if stands_out(ratio, ratios):
        return f"the robust standard error is {ratio:.2f} times the model's"
    dispersion = observed.loc["wald", "dispersion"]
    if dispersion > 1.25 and stands_out(
        dispersion, evidence.column("fitted", "wald", "dispersion")
    ):
        return f"the residual variance is {dispersion:.2f} times the model's"
    return ""


def _why_credible(evidence: Evidence) -> str:
    reason = f"The credible interval covers {evidence.covers('fitted', 'credible')}"
    if "robust" not in evidence.observed.index:
        return f"{reason}. That assumes that the model is right."
    if not evidence.sandwich_usable:
        return f"{reason}. With so few rows or clusters, a wrong model could go unseen."
    if "resample" not in evidence.studies:
        return f"{reason}, and the residuals give no sign of a wrong model."
    reason += f", and {evidence.covers('resample', 'credible')}."
    if lost := int(evidence.summaries["resample"].loc["credible", "failed"]):
        reason += f" {lost} resamples gave no interval, as when a rare level is lost: all misses."
    elif evidence.fails("resample", "credible"):
        reason += (
            " The second figure is not held against it: resampling is pessimistic with few rows "
            "per parameter, and the data vary no more than simulations from the model do."
        )
    return reason


def _calibrated(evidence: Evidence, truth: str, scaled_by: str) -> tuple[float, float] | None:
    """The posterior mean plus the scale times the quantiles of (truth - mean) / scale."""
    error = evidence.column(truth, "credible", "true_value") - evidence.column(
        truth, "credible", "estimate"
    )
    with np.errstate(all="ignore"):
        pivots = error / evidence.column(truth, scaled_by, "scale")
    known = pivots[np.isfinite(pivots)]
    # Replicates without a pivot are misses, so the others must make up the level.
    tail = (1 - evidence.level * len(pivots) / max(len(known), 1)) / 2
    if tail * (len(known) + 1) < 1:
        return None
    quantiles = np.quantile(known, [tail, 1 - tail], method="weibull")
    observed = evidence.observed
    lower, upper = (
        observed.loc["credible", "estimate"] + quantiles * observed.loc[scaled_by, "scale"]
    )
    return lower, upper
