"""The colours and the axes that every figure shares."""

from matplotlib.axes import Axes

from bayeslin.pages.text import printable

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
