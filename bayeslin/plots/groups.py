"""Each group's random effect."""

from typing import Protocol

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayeslin.plots.style import MUTED, POSTERIOR, axes, chosen, few_ticks, short

_LABELLED = 40
"""With more groups than this, their names would overlap."""
_CROWDED = 400
"""With more groups than this, their intervals overlap, and are drawn faintly."""


class FittedGroups(Protocol):
    """What is drawn of a `Fit`."""

    def group_effects(self, level: float = 0.95) -> pd.DataFrame: ...


def group_effects(
    fit: FittedGroups,
    factor: str | None = None,
    term: str | None = None,
    *,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """One term's effects on the link scale, in order, with intervals; by default the first's."""
    table = fit.group_effects(level)
    factor = chosen("factor", factor, list(table.index.unique("factor")))
    table = table.xs(factor)
    term = chosen("term", term, list(table.index.unique("term")))
    table, fresh, ax = table.xs(term).sort_values("mean"), ax is None, axes(ax)
    places, named = np.arange(1, len(table) + 1), len(table) <= _LABELLED
    ax.axvline(0, color=MUTED, lw=0.6)
    width, opacity = (1.5, 0.5) if named else (1.0, 0.3 if len(table) <= _CROWDED else 0.05)
    ax.hlines(places, table["lower"], table["upper"], color=POSTERIOR, lw=width, alpha=opacity)
    ax.plot(table["mean"], places, "o", color=POSTERIOR, ms=4 if named else 1.5)
    if named:
        ax.set_yticks(places, [short(each, 20) for each in table.index], fontsize="small")
        if fresh:
            ax.figure.set_figheight(max(3.8, 0.8 + 0.16 * len(table)))  # type: ignore[union-attr]
    ax.set(
        xlabel=f"{short(term)}: departure from the average, with {100 * level:g}% interval",
        ylabel=short(factor, 28) + ", by rank" * (not named),
    )
    ax.margins(y=0.03)
    few_ticks(ax.xaxis)
    return ax
