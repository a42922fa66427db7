"""Actual against nominal coverage."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from bayeslin.plots.style import MUTED, PALETTE, axes, chosen, legend_above, short
from bayeslin.results.coverages import Coverage
from bayeslin.studies.performance import LEVELS


def coverage(study: Coverage, target: str | None = None, *, ax: Axes | None = None) -> Axes:
    """How often each kind of interval covered, at each level, in a band of two MCSEs.

    A curve below the diagonal promises more than it delivers, and dotted lines cross at the
    study's own level. `target` defaults to the first.
    """
    levels = study.by_level(sorted({*LEVELS, study.level}))
    return coverage_curves(levels, target, level=study.level, ax=ax)


def coverage_curves(
    levels: pd.DataFrame, target: str | None = None, *, level: float = 0.95, ax: Axes | None = None
) -> Axes:
    """The same from the table that `Coverage.by_level` returns, to use levels of your own.

    Dotted lines cross at `level`.
    """
    name = chosen("target", target, levels["target"].unique().tolist())
    rows, ax = levels[levels["target"] == name], axes(ax)
    first = low = rows["level"].min()
    ax.plot([first, 1], [first, 1], "--", color=MUTED, lw=1)
    for k, (kind, curve) in enumerate(rows.groupby("interval", sort=False)):
        nominal, actual, error = curve[["level", "coverage", "mcse"]].to_numpy().T
        below, above = (actual - 2 * error).clip(0), (actual + 2 * error).clip(None, 1)
        colour, main = PALETTE[k % len(PALETTE)], kind in {"recommended", "credible"}
        ax.fill([*nominal, *nominal[::-1]], [*below, *above[::-1]], color=colour, alpha=0.11, lw=0)
        ax.plot(nominal, actual, color=colour, lw=1 + main, zorder=2 + main, label=short(kind, 20))
        low = min(low, below.min())
    ax.plot(
        [first, 1, np.nan, level, level], [level, level, np.nan, low, 1], ":", color=MUTED, lw=1
    )
    ax.annotate(f"{100 * level:g}%", (first, level), (3, -3), textcoords="offset points", va="top")
    legend_above(ax, low, 1, columns=4)
    ax.set(xlabel="Nominal level", ylabel="Actual coverage", xlim=(first, 1))
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return ax
