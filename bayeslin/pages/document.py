"""What every HTML page shares: the templates, and figures that travel inside the file.

A page extends `base.html`, and takes its tables and figures from the macros in `parts.html`.
"""

import warnings
from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from threading import Lock
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from bayeslin import __version__
from bayeslin.results.display import formatted, number
from bayeslin.text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_INK = "#4b5563"
_STYLE: Any = {
    "svg.fonttype": "none",  # The browser sets the text: faster, smaller, and in any script.
    "svg.hashsalt": "bayeslin",  # The same result gives the same file.
    "axes.titley": 1.0,  # Spares measuring the axes to place a title.
    "font.size": 9,
    "axes.edgecolor": "#aeb4bd",
    "axes.labelcolor": _INK,
    "text.color": _INK,
    "xtick.color": "#aeb4bd",
    "ytick.color": "#aeb4bd",
    "xtick.labelcolor": _INK,
    "ytick.labelcolor": _INK,
}
_DRAWING = Lock()
"""Matplotlib's settings belong to the process, so pages in threads take turns to draw."""


@dataclass(frozen=True)
class Picture:
    """A figure as a `data:` address, with its size in CSS pixels."""

    source: str
    width: int
    height: int


def picture(
    draw: "Callable[[Axes], object]",
    size: tuple[float, float] = (4.3, 2.9),
    margins: tuple[float, float, float, float] = (0.72, 0.48, 0.24, 0.16),
) -> Picture:
    """What `draw` puts on one `Axes`, untouched by the user's own matplotlib settings.

    `size` and the left, bottom, right and top `margins` are in inches. They are fixed because a
    layout engine would draw every figure twice.
    """
    from matplotlib import rc_context
    from matplotlib.backends.backend_svg import FigureCanvasSVG
    from matplotlib.figure import Figure

    (width, height), (left, bottom, right, top) = size, margins
    box = (left / width, bottom / height, 1 - (left + right) / width, 1 - (bottom + top) / height)
    svg = BytesIO()
    with _DRAWING, rc_context(_defaults() | _STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(size, frameon=False)
        ax = figure.add_axes(box)
        # Labels with a given place need no measuring of the ticks beside them.
        ax.xaxis.set_label_coords(box[0] + box[2] / 2, 0.19 / height, figure.transFigure)
        ax.yaxis.set_label_coords(0.17 / width, box[1] + box[3] / 2, figure.transFigure)
        draw(ax)
        FigureCanvasSVG(figure).print_svg(svg, metadata={"Date": None})
    source = "data:image/svg+xml;base64," + b64encode(svg.getvalue()).decode()
    return Picture(source, round(96 * width), round(96 * height))


def _defaults() -> dict[Any, Any]:
    """Of the settings that the user has changed."""
    from matplotlib import rcParams, rcParamsDefault

    # Merely reading "backend" would load pyplot and choose one.
    keys = (key for key in rcParams if key != "backend")
    return {key: rcParamsDefault[key] for key in keys if rcParams[key] != rcParamsDefault[key]}


def render(template: str, **context: object) -> str:
    """A template from this folder, with every value escaped."""
    return _environment().get_template(template).render(context)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("bayeslin", "pages"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": number, "formatted": formatted}
    environment.globals["version"] = __version__
    return environment
