"""Coverage, width and error of each kind of interval, each with its Monte Carlo error."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtri

LEVELS = (0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.975, 0.99)


def proportion_error(share: pd.Series, count: pd.Series) -> pd.Series:
    """The binomial standard error. A share of 0 or 1 is not certain, so it counts one short."""
    guarded = share.clip(1 / (count + 1), count / (count + 1))
    return np.sqrt(guarded * (1 - guarded) / count)


def summarise(replicates: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """The denominator of coverage is every replicate: one with no interval is a miss."""
    lower, upper, truth = replicates["lower"], replicates["upper"], replicates["true_value"]
    error = replicates["estimate"] - truth
    groups = pd.DataFrame(
        {
            "coverage": (lower <= truth) & (truth <= upper),
            "width": upper - lower,
            "bias": error,
            "square": error**2,
            "failed": lower.isna() | upper.isna(),
        }
        | ({"tv": replicates["tv"]} if "tv" in replicates else {})
    ).groupby([replicates[key] for key in by], observed=True, sort=False, dropna=False)
    mean, sem, count = groups.mean(), groups.sem(), groups.size()
    rmse = np.sqrt(mean["square"])
    table = {
        "coverage": mean["coverage"],
        "mcse": proportion_error(mean["coverage"], count),
        "width": mean["width"],
        "bias": mean["bias"],
        "failed": groups["failed"].sum(),
        "width_mcse": sem["width"],
        "bias_mcse": sem["bias"],
        "rmse": rmse,
        "rmse_mcse": sem["square"] / (2 * rmse),
        "replicates": count,
    }
    if "tv" in replicates:
        table |= {"tv": mean["tv"], "tv_mcse": sem["tv"], "tv_replicates": groups["tv"].count()}
    return _plain(pd.DataFrame(table).reset_index())


def constant_counts(summary: pd.DataFrame) -> list[str]:
    """The column of replicates, unless it varies, as when an old checkpoint is extended."""
    return ["replicates"] * (summary["replicates"].nunique() == 1)


def by_level(
    replicates: pd.DataFrame, by: Sequence[str], levels: Sequence[float] = LEVELS
) -> pd.DataFrame:
    """Actual against nominal coverage, from the true value's normal score in each replicate."""
    scores = replicates["score"].abs().to_numpy()[:, None]
    hits = pd.DataFrame(scores <= ndtri((1 + np.array(levels)) / 2), replicates.index, list(levels))
    groups = hits.groupby([replicates[key] for key in by], observed=True, sort=False, dropna=False)
    table = groups.mean().rename_axis(columns="level").stack().rename("coverage").reset_index()
    table["mcse"] = proportion_error(
        table["coverage"], groups.size().repeat(len(levels)).to_numpy()
    )
    return _plain(table)


def remarks(replicates: pd.DataFrame, by: Sequence[str], most: int = 5) -> list[str]:
    """The commonest errors and notes, each with the number of replicates (as `by` keys them)."""
    out = []
    for column in ("error", "note"):
        if column in replicates:
            marked = replicates.loc[replicates[column] != "", [*by, column]].drop_duplicates()
            counts = marked[column].astype(str).value_counts()
            out += [f"{n:,} replicates: {text.rstrip('.')}." for text, n in counts[:most].items()]
            if len(counts) > most:
                out.append(f"{counts[most:].sum():,} more: see the {column} column.")
    return out


def _plain(table: pd.DataFrame) -> pd.DataFrame:
    """Categories save memory in the replicates; in a summary they only surprise."""
    categories = table.select_dtypes("category")
    return table.astype({name: column.cat.categories.dtype for name, column in categories.items()})
