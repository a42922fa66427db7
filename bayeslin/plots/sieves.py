"""A smooth term, and what its number of terms does to a target."""

from typing import Any, Protocol

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from bayeslin.plots.style import (
    MUTED,
    PALETTE,
    POSTERIOR,
    axes,
    chosen,
    few_ticks,
    legend_above,
    short,
)
from bayeslin.results.theories import SieveDiagnostics

_RULE_NAMES = {"goldenshluger_lepski": "G-Lepski", "akaike": "Akaike", "golubev": "Golubev"}


class FittedSmooths(Protocol):
    """What is drawn of a `Fit`."""

    @property
    def model(self) -> Any: ...

    def smooth(self, label: str, points: Any = None, level: float = 0.95) -> pd.DataFrame: ...


def smooth(
    fit: FittedSmooths, label: str | None = None, *, level: float = 0.95, ax: Axes | None = None
) -> Axes:
    """A smooth's posterior mean on the link scale, in its pointwise band; by default the first."""
    label = label or chosen("smooth", None, fit.model.sizes)
    return smooth_curve(fit.smooth(label, level=level), label, ax=ax)


def smooth_curve(curve: pd.DataFrame, label: str, *, ax: Axes | None = None) -> Axes:
    """The same from the table that `Fit.smooth` returns."""
    ax = axes(ax)
    ax.axhline(0, color=MUTED, lw=0.6)
    ax.fill_between(curve["z"], curve["lower"], curve["upper"], color=POSTERIOR, alpha=0.15, lw=0)
    ax.plot(curve["z"], curve["mean"], color=POSTERIOR, lw=2)
    variable = label[2:-1] if label.startswith("s(") else label
    ax.set(xlabel=short(variable), ylabel=short(f"s({variable})", 28))
    ax.margins(x=0)
    few_ticks(ax.xaxis, ax.yaxis)
    return ax


def sieve_path(
    sieve: SieveDiagnostics,
    label: str | None = None,
    target: str | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """A target's estimate, ± 2 standard errors, at each size of a smooth, and each rule's choice.

    The vertical line is the size in use. `label` and `target` default to the first.
    """
    paths, choices, used = sieve.paths, sieve.choices, sieve.summary()
    label = chosen("smooth", label, paths["smooth"].unique().tolist())
    target = chosen("target", target, paths["target"].unique().tolist())
    path = paths[(paths["smooth"] == label) & (paths["target"] == target)].set_index("size")
    estimate, half, ax = path["estimate"], 2 * path["se"], axes(ax)
    low, high = (estimate - half).min(), (estimate + half).max()
    ax.fill_between(path.index, estimate - half, estimate + half, color=POSTERIOR, alpha=0.12, lw=0)
    ax.plot(path.index, estimate, color=POSTERIOR, lw=1.6)
    size = used.loc[used["smooth"] == label, "size"].iloc[0]
    ax.plot([size, size], [low, high], ":", color=MUTED, lw=1.2)
    rules = choices.loc[choices["smooth"] == label, ["rule", "size"]].to_numpy()
    for k, (rule, wanted) in enumerate(rules):
        # Open marks of different shapes stay visible where rules agree.
        ax.plot(
            wanted,
            estimate.get(wanted, float("nan")),
            "o^vs"[k % 4],
            color=PALETTE[(k + 1) % len(PALETTE)],
            fillstyle="none",
            markersize=7,
            label=f"{_RULE_NAMES.get(rule, rule)}\n{wanted}",
        )
    few_ticks(ax.yaxis)
    legend_above(ax, low, high, columns=4, lines=2)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    ax.set(xlabel=f"Terms in {short(label, 34)}", ylabel=short(target, 28))
    return ax
