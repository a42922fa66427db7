"""The colours and the axes that every figure shares."""

import math
from collections.abc import Collection

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator, ScalarFormatter

from bayeslin.arguments import one_of
from bayeslin.errors import InputError
from bayeslin.text import printable

POSTERIOR = "#1f5fa8"
GAUSSIAN = "#c8571b"
MUTED = "#6b7280"
PALETTE = (POSTERIOR, GAUSSIAN, "#1b8a5a", "#8b4aa8", "#a88400", "#0f8b9b", "#b8336a", MUTED)


def axes(ax: Axes | None) -> Axes:
    """`ax`, or a new one, in the house style."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(6.0, 3.8), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(text: object) -> str:
    """A user's label, kept from being read as mathematics."""
    return printable(text).replace("$", r"\$")


def short(text: object, most: int = 44) -> str:
    """A user's label, cut to fit beside an axis."""
    label = printable(text)
    return literal(label if len(label) <= most else f"{label[: most - 1]}…")


def chosen(kind: str, name: str | None, known: Collection[str]) -> str:
    """The one of `known` to draw; by default the first."""
    if not known:
        raise InputError(f"There is no {kind} to plot.")
    return next(iter(known)) if name is None else one_of(kind, name, known)


def legend_above(ax: Axes, low: float, high: float, *, columns: int, lines: int = 1) -> None:
    """Show `low` to `high`, under a strip that keeps the legend off the curves."""
    rows = math.ceil(len(ax.get_legend_handles_labels()[1]) / columns)
    ax.set_ylim(low, high + (high - low) * (0.06 + 0.1 * rows * lines))
    ax.spines["left"].set_bounds(low, high)
    ticks = MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high)
    ax.set_yticks([tick for tick in ticks if low <= tick <= high + (high - low) * 1e-9])
    ax.legend(
        loc="upper left",
        ncols=columns,
        frameon=False,
        fontsize="small",
        handlelength=1.5,
        handletextpad=0.5,
        columnspacing=1.1,
        borderaxespad=0,
    )


def few_ticks(*each: Axis) -> None:
    """Sparse ticks whose labels stay short at any scale."""
    for axis in each:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
        formatter = ScalarFormatter()
        formatter.set_powerlimits((-3, 5))
        axis.set_major_formatter(formatter)
