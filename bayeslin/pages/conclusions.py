"""What a study over a grid found, in a sentence or three."""

from collections.abc import Sequence

import pandas as pd

from bayeslin.pages.wording import listed
from bayeslin.results.display import percent
from bayeslin.studies.verdicts import Rate

_MOST_NAMED = 6


def judged(summary: pd.DataFrame, level: float) -> tuple[pd.DataFrame, list[str]]:
    """Each method's and interval's row of lowest coverage, and the verdict on all its rows."""
    rows = summary[["method", "interval", "coverage"]].assign(
        verdict=[
            Rate(1 - coverage, mcse, replicates=count).verdict(1 - level)
            for coverage, mcse, count in summary[["coverage", "mcse", "replicates"]].to_numpy()
        ]
    )
    groups = rows.groupby(["method", "interval"], sort=False)
    lowest = summary.loc[groups["coverage"].idxmin()]
    return lowest, list(groups["verdict"].agg(_worst))


def conclusion(summary: pd.DataFrame, level: float) -> str:
    worst, verdicts = judged(summary, level)
    alone = worst.groupby("method")["interval"].transform("size") == 1
    names = worst["method"].where(alone, worst["method"] + " (" + worst["interval"] + ")")
    if worst["method"].nunique() == 1 and len(worst) > 1:
        names = worst["interval"]
    several = len(summary) > len(worst)
    openings = {
        "covers": f"Covers at {100 * level:g}%{' throughout' * several}",
        "borderline": "Borderline, or too few replicates to tell",
        "fails": f"Fails{' somewhere' * several}",
    }
    parts = []
    for verdict, opening in openings.items():
        rows = worst[[each == verdict for each in verdicts]].sort_values("coverage", kind="stable")
        if len(rows):
            lowest = percent(rows["coverage"].iloc[0])
            down = f", down to {lowest}" * (verdict == "fails")
            parts.append(f"{opening}: {listed(list(names[rows.index]), _MOST_NAMED)}{down}.")
    return " ".join(parts)


def _worst(verdicts: Sequence[str]) -> str:
    return next(each for each in ("fails", "borderline", "covers") if each in set(verdicts))
