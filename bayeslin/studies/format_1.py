"""Replicates that bayeslin 0.1.0 stored, whose kinds of interval are not quite today's."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from bayeslin.errors import warn

STORED = "from_format_1"
"""A column that marks those replicates' rows until a study's table is assembled."""
UNSHARED = ("debiased", "robust_cr1", "robust_hc3", "robust", "recommended")
"""The kinds that only those replicates, or only later ones, can have."""
PYMC_DIGEST = "model, data or truth"
_WITNESSES = 4
_SAME = 0.002
"""In standard errors: well above an optimiser's tolerance, and too little to move a coverage."""


def reconciled(rows: pd.DataFrame) -> pd.DataFrame:
    """Keeps a kind's old definition apart from its new one, and says who measured what."""
    stored = rows[STORED].notna()
    rows = rows.assign(**{STORED: stored})
    clustered = _clustered(rows)
    if stored.all():
        if clustered.any():
            warn(
                "This checkpoint's robust intervals use the CR1 error for clusters, which bayeslin "
                "0.1.0 computed. For the jackknife, give a new folder."
            )
        return rows
    # By rows, they took the normal quantile where today's take Student's.
    by_rows = stored & (rows["interval"] == "robust")
    kinds = rows["interval"].astype(object).mask(by_rows, "robust_hc3")
    rows["interval"] = kinds.mask(clustered, "robust_cr1")
    old, new = (set(rows.loc[era, "interval"].dropna()) for era in (stored, ~stored))
    apart = [
        f"{', '.join(sorted(only))} on the {era} ones only"
        for era, only in (("stored", old - new), ("later", new - old))
        if only
    ]
    if old and new and apart:
        warn(
            f"bayeslin 0.1.0 computed {rows.loc[stored, 'replicate'].nunique():,} of these "
            f"replicates. The study measures {', and '.join(apart)}; the summary's replicates "
            "column has each count. To measure today's intervals on all, give a new folder."
        )
    return rows


def _clustered(rows: pd.DataFrame) -> pd.Series:
    """The stored `robust` rows of each method that had clusters. Nothing names those methods, but
    theirs alone took Student's quantile, so that the score is not the plain ratio."""
    robust = rows[STORED] & (rows["interval"] == "robust")
    ratio = (rows["true_value"] - rows["estimate"]) / rows["scale"]
    student = robust & np.isfinite(ratio) & ~np.isclose(rows["score"], ratio, rtol=1e-9, atol=0)
    unit = [rows[name] for name in ("cell", "method") if name in rows]
    return robust & student.groupby(unit, observed=True, dropna=False).transform("any")


def reproduced(stored: pd.DataFrame, job: Callable[[range], pd.DataFrame]) -> bool:
    """Whether a job gives a PyMC model's stored replicates again.

    Such a model's digest took in every bit of its fitted mode and its density, which no other
    version or machine need match.
    """
    first = int(stored["replicate"].min())
    numbers = range(first, first + _WITNESSES)
    old, new = (
        rows[(rows["interval"] == "wald") & rows["replicate"].isin(numbers)]
        .astype({"target": str})
        .drop_duplicates(["replicate", "target"])
        .set_index(["replicate", "target"])
        .reindex(columns=["true_value", "estimate", "lower", "upper", "scale"])
        for rows in (stored, job(numbers))
    )
    if set(old.index) != set(new.index) or (old := old.dropna()).empty:
        return False
    return bool((new.loc[old.index] - old).abs().le(_SAME * old["scale"], axis=0).all(axis=None))
