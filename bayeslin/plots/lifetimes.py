"""Fitted survival curves, over Kaplan and Meier's."""

from itertools import cycle
from typing import Any, Literal, Protocol

import pandas as pd
from matplotlib.axes import Axes

from bayeslin.plots.style import MUTED, PALETTE, axes, few_ticks, legend_above, short


class FittedTimes(Protocol):
    """What is drawn of a `Fit`."""

    def survival(
        self, new_data: Any = None, *, times: Any = None, by: str | None = None, level: float = 0.95
    ) -> pd.DataFrame: ...


def survival(
    fit: FittedTimes, by: str | None = None, *, level: float = 0.95, ax: Axes | None = None
) -> Axes:
    """The fitted survival curve in its pointwise band, with the Kaplan-Meier curve dashed.

    Each curve is an average over the fitted rows, or over those that share a value of `by`.
    """
    table, ax = fit.survival(by=by, level=level), axes(ax)
    groups = [("Fitted", table)] if by is None else table.groupby(level=0, observed=True)
    step: Literal["post"] | None = "post" if table.attrs["stepped"] else None
    for (value, curve), colour in zip(groups, cycle(PALETTE)):
        times = curve.index.get_level_values(-1)
        ax.fill_between(
            times, curve["lower"], curve["upper"], color=colour, alpha=0.15, lw=0, step=step
        )
        label = value if by is None else f"{short(by, 14)} = {short(value, 16)}"
        style = "steps-post" if step else "default"
        ax.plot(times, curve["mean"], color=colour, lw=2, drawstyle=style, label=label)
        ax.plot(times, curve["kaplan_meier"], "--", color=colour, lw=1, drawstyle="steps-post")
    ax.plot([], [], "--", color=MUTED, lw=1, label="Kaplan-Meier")
    ax.set(xlabel=short(table.attrs["response"]), ylabel="Share without the event")
    ax.margins(x=0)
    few_ticks(ax.xaxis)
    legend_above(ax, 0, 1, columns=3)
    return ax
