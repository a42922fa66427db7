"""A study's measures along its grid."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from bayeslin.plots.style import MUTED, PALETTE, axes, few_ticks, legend_above, short

MEASURES = {
    "coverage": "Coverage",
    "width": "Mean width",
    "bias": "Bias",
    "rmse": "Root mean square error",
    "tv": "Distance to the Gaussian",
}
_SECONDARY = ("recommended", "wald", "robust", "robust_hc3", "robust_cr1", "debiased")
"""The last three come only from an old checkpoint."""
_MARKERS = "osD^v"


def main_series(table: pd.DataFrame) -> pd.DataFrame:
    """The rows worth a curve: among several methods, a model shows only its credible interval."""
    if table["method"].nunique() == 1:
        return table
    models = table["method"].isin(table.loc[table["interval"] == "credible", "method"])
    return table[~(models & table["interval"].isin(_SECONDARY))]


def series_names(table: pd.DataFrame) -> pd.Series:
    """The method, the kind of interval, or both: whatever tells the rows apart."""
    if table["method"].nunique() == 1:
        return table["interval"]
    alone = table.groupby("method")["interval"].transform("nunique") == 1
    return table["method"].where(alone, table["method"] + ": " + table["interval"])


def main_parameter(table: pd.DataFrame, parameters: Sequence[str]) -> str | None:
    """The one with the most values, if any varies."""
    varying = [name for name in parameters if table[name].nunique() > 1]
    return max(varying, key=lambda name: table[name].nunique(), default=None)


def grid_curves(
    table: pd.DataFrame, measure: str, x: str | None, level: float, ax: Axes | None = None
) -> Axes:
    """One target's rows of a study's summary, with bars of two MCSEs; with no `x`, side by side."""
    ax, names = axes(ax), series_names(table)
    along = table[x] if x else names
    numeric = along.dtype.kind in "if" and np.isfinite(along).all()
    codes, ticks = pd.factorize(along, sort=numeric, use_na_sentinel=False)
    knots = _knots(ticks.to_numpy()) if numeric else np.arange(len(ticks), dtype=float)
    gap = np.ptp(knots) / max(len(knots) - 1, 1) or 1
    values = table[measure].to_numpy(float)
    errors = 2 * table["mcse" if measure == "coverage" else f"{measure}_mcse"].fillna(0).to_numpy()
    bounds = (0, 1) if measure == "coverage" else (-np.inf, np.inf)
    ends = np.clip([values - errors, values + errors], *bounds)
    series = names.unique()
    for k, name in enumerate(series):
        mine = np.flatnonzero((names == name) & np.isfinite(values))
        mine = mine[np.argsort(codes[mine])]
        shift = gap * 0.2 * (k - (len(series) - 1) / 2) / len(series) if x else 0
        style = _MARKERS[k % len(_MARKERS)] + "-" * bool(numeric)
        label = f" {short(name, 24)}" if x and len(mine) else None  # A leading _ would hide it.
        colour = PALETTE[k % len(PALETTE)]
        ax.errorbar(
            knots[codes[mine]] + shift,
            values[mine],
            np.abs(ends - values)[:, mine],
            fmt=style,
            color=colour,
            ms=4,
            lw=1.3,
            elinewidth=0.8,
            label=label,
        )

    reference = {"coverage": [level], "bias": [0.0]}.get(measure, [])
    for height in reference:
        ax.axhline(height, color=MUTED, ls="--", lw=1, zorder=0)
    ends = np.append(ends, reference or [0.0])
    low, high = ends[np.isfinite(ends)].min(), ends[np.isfinite(ends)].max()
    pad = (high - low) / 25 or 0.05
    low, high = low - pad * bool(reference), high + pad
    few_ticks(ax.yaxis)
    if measure == "coverage":
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    if ax.get_legend_handles_labels()[1]:
        legend_above(ax, low, high, columns=3 if max(map(len, series)) < 13 else 2)
    else:
        ax.set_ylim(low, high)
    step = -(-len(ticks) // 8) if numeric else 1
    labels = [f"{each:g}" if numeric else short(each, 22) for each in ticks[::step]]
    slant = {"rotation": 20, "ha": "right"} if max(map(len, labels)) * len(labels) > 52 else {}
    ax.set_xticks(knots[::step], labels, minor=False, **slant)
    ax.set(
        xlim=(knots[0] - gap / 3, knots[-1] + gap / 3),
        xlabel=short(x or ""),
        ylabel=MEASURES[measure],
    )
    return ax


def _knots(values: np.ndarray) -> np.ndarray:
    """Where a parameter's sorted values go: on a log scale, if that spreads them more evenly."""
    if len(values) > 2 and values[0] > 0:
        scales = (values.astype(float), np.log(values))
        return min(scales, key=lambda knots: np.diff(knots).max() / np.ptp(knots))
    return values.astype(float)
