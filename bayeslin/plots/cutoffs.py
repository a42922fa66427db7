"""A selection's path of estimates, its criterion and its chosen cutoff."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from bayeslin.arrays import Ints
from bayeslin.cutoff import Selection
from bayeslin.plots.style import GAUSSIAN, MUTED, POSTERIOR, axes, literal

MAX_POINTS = 2000


def cutoff_path(selection: Selection, *, row: int = 0, ax: Axes | None = None) -> Axes:
    """The estimate at every cutoff, in a band of two noise sds, with the chosen one marked."""
    trace, ax = selection.trace(row), axes(ax)
    cutoff = int(np.atleast_1d(selection.cutoff)[row])
    shown = _thinned(len(trace.path), cutoff - 1)
    path, half = trace.path[shown], 2 * trace.sd[shown]
    estimate = trace.path[cutoff - 1]
    band = "± 2 noise sd"
    ax.fill_between(
        shown + 1, path - half, path + half, color=POSTERIOR, alpha=0.15, lw=0, label=band
    )
    ax.plot(shown + 1, path, color=POSTERIOR, label="estimate")
    ax.plot(cutoff, estimate, "o", color=GAUSSIAN, label=f"cutoff {cutoff:,}: {estimate:.4g}")
    # The noise of an ill-posed problem's last estimates would flatten all the rest.
    tame = (shown < cutoff) | (half <= 30 * trace.sd[cutoff - 1 :].min())
    low, high = (path - half)[tame].min(), (path + half)[tame].max()
    if low < high:
        ax.set_ylim(low - (high - low) / 20, high + (high - low) / 20)
    ax.set_ylabel("Estimate")
    ax.legend(frameon=False)
    return _along_cutoffs(ax, cutoff)


def cutoff_criterion(selection: Selection, *, row: int = 0, ax: Axes | None = None) -> Axes:
    """What the rule minimised, on a logarithmic scale; Akaike's as the excess over its minimum."""
    trace, ax = selection.trace(row), axes(ax)
    cutoff = int(np.atleast_1d(selection.cutoff)[row])
    place = int(np.searchsorted(trace.candidates, cutoff))
    shown = _thinned(len(trace.candidates), place)
    ax.plot(trace.candidates[shown], trace.criterion[shown], ".-", color=MUTED, markersize=4)
    ax.plot(cutoff, trace.criterion[place], "o", color=GAUSSIAN)
    if selection.rule.name == "akaike":
        ax.set_yscale("symlog", linthresh=1)
        ax.set(ylabel="Criterion above its least", ylim=(-0.3, None))
    else:
        ax.set(yscale="log", ylabel="Criterion")
    return _along_cutoffs(ax, cutoff)


def cutoff_figure(
    selection: Selection, *, row: int = 0, name: str | None = None, figure: Figure | None = None
) -> Figure:
    """The path above the criterion, under a title with the rule and the sequence's `name`."""
    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure()
    figure.set(size_inches=(6.4, 5.6), layout_engine="constrained")
    top, bottom = figure.subplots(2, sharex=True, height_ratios=(3, 2))
    title = f"{literal(name)}: {selection.rule}" if name else str(selection.rule)
    cutoff_path(selection, row=row, ax=top).set(title=title, xlabel="")
    cutoff_criterion(selection, row=row, ax=bottom)
    return figure


def _thinned(length: int, chosen: int) -> Ints:
    """Indices that look complete on a logarithmic axis, `chosen` among them."""
    return np.union1d(np.geomspace(1, length, MAX_POINTS).round().astype(int) - 1, [chosen])


def _along_cutoffs(ax: Axes, cutoff: int) -> Axes:
    ax.axvline(cutoff, color=GAUSSIAN, linestyle=":", linewidth=1)
    ax.set(xscale="log", xlabel="Cutoff")
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    ax.xaxis.set_minor_formatter("")
    return ax
