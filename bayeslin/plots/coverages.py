"""Actual against nominal coverage."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from bayeslin.plots.style import MUTED, PALETTE, axes, chosen, legend_above, short
from bayeslin.results.coverages import Coverage


def coverage(study: Coverage, target: str | None = None, *, ax: Axes | None = None) -> Axes:
    """How often each kind of interval covered, at each level, in a band of two MCSEs.

    A curve below the diagonal promises more than it delivers. `target` defaults to the first.
    """
    return coverage_curves(study.by_level(), target, ax=ax)


def coverage_curves(
    levels: pd.DataFrame, target: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """The same from the table that `Coverage.by_level` returns, to use levels of your own."""
    name = chosen("target", target, levels["target"].unique().tolist())
    rows, ax = levels[levels["target"] == name], axes(ax)
    first = low = rows["level"].min()
    ax.plot([first, 1], [first, 1], "--", color=MUTED, lw=1)
    for k, (kind, curve) in enumerate(rows.groupby("interval", sort=False)):
        level, actual, error = curve[["level", "coverage", "mcse"]].to_numpy().T
        below, above = (actual - 2 * error).clip(0), (actual + 2 * error).clip(None, 1)
        colour, main = PALETTE[k % len(PALETTE)], kind == "credible"
        ax.fill([*level, *level[::-1]], [*below, *above[::-1]], color=colour, alpha=0.11, lw=0)
        ax.plot(level, actual, color=colour, lw=1.2 + main, zorder=2 + main, label=short(kind, 20))
        low = min(low, below.min())
    legend_above(ax, low, 1, columns=4)
    ax.set(xlabel="Nominal level", ylabel="Actual coverage", xlim=(first, 1))
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return ax
