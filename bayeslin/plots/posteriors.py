"""One target's posterior against its Gaussian, and the NUTS draws behind it."""

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtr

from bayeslin.diagnostics.assessment import TargetCheck
from bayeslin.diagnostics.mcmc import Floor
from bayeslin.diagnostics.measured import Measured
from bayeslin.errors import InputError
from bayeslin.plots.style import (
    GAUSSIAN,
    MUTED,
    PALETTE,
    POSTERIOR,
    axes,
    chosen,
    few_ticks,
    legend_above,
    short,
)
from bayeslin.results.checks import Check

_SCORES = np.linspace(-3, 3, 61)
_DRAW_SCORES = np.linspace(-2.5, 2.5, 11)
_TRACE_POINTS = 500


def density(check: Check, target: str | None = None, *, ax: Axes | None = None) -> Axes:
    """The posterior density, the Gaussian and the skew-corrected approximation, with their TVs.

    NUTS draws, if there are any, lie behind as a histogram. `target` defaults to the first.
    """
    each, ax = _target(check, target), axes(ax)
    draws = check.draws(each.name)
    ends = [*each.curve.quantiles(np.array([0.002, 0.998]))[0]]
    ends += [each.center - 3.4 * each.se, each.center + 3.4 * each.se]
    if draws is not None:
        ends += [*np.quantile(draws, [0.005, 0.995])]
    low, high = np.nanmin(ends), np.nanmax(ends)
    # Finer where the Gaussian lies, which may be a spike beside a heavy tail.
    x = np.union1d(np.linspace(low, high, 160), each.center + each.se * _SCORES)
    posterior, gaussian, corrected = (
        np.interp(x, each.curve.grid, y)
        for y in (each.curve.density, each.gaussian, each.corrected)
    )
    ax.fill(
        [low, *x, high],
        [0, *posterior, 0],
        color=POSTERIOR,
        alpha=0.1 if draws is None else 0.05,
        lw=0,
    )
    ax.plot(x, posterior, color=POSTERIOR, lw=2, label="Posterior")
    ax.plot(x, gaussian, "--", color=GAUSSIAN, lw=1.5, label=_with_tv("Gaussian", each.tv))
    top = np.nanmax([posterior, gaussian])
    if each.tv_corrected.value <= each.tv.value + 0.01:  # far from Gaussian, the expansion fails
        label = _with_tv("Skew-corrected", each.tv_corrected)
        ax.plot(x, corrected, ":", color=PALETTE[2], lw=1.6, label=label)
        top = np.fmax(top, np.minimum(corrected.max(), 1.15 * top))
    if draws is not None:
        counts, edges = np.histogram(draws, 40, (low, high))
        heights = counts / (draws.size * np.diff(edges))
        ax.stairs(heights, edges, fill=True, color=MUTED, alpha=0.2, lw=0, label="NUTS")
        top = max(top, heights.max())
    legend_above(ax, 0, top, columns=4, lines=2)
    ax.set(xlim=(low, high), xlabel=_label(check, each.name, 36), yticks=[])
    ax.spines["left"].set_visible(False)
    few_ticks(ax.xaxis)
    return ax


def qq(check: Check, target: str | None = None, *, ax: Axes | None = None) -> Axes:
    """The posterior's quantiles against the Gaussian's, in standard errors from its centre."""
    each, ax = _target(check, target), axes(ax)
    quantiles = (each.curve.quantiles(ndtr(_SCORES))[0] - each.center) / each.se
    ax.plot(_SCORES, quantiles, color=POSTERIOR, lw=2, label="Posterior")
    ax.plot([-3, 3], [-3, 3], "--", color=GAUSSIAN, lw=1.5, label="Gaussian")
    if (draws := check.draws(each.name)) is not None:
        sampled = (np.quantile(draws, ndtr(_DRAW_SCORES)) - each.center) / each.se
        ax.plot(_DRAW_SCORES, sampled, "o", color=MUTED, markersize=3.5, label="NUTS")
        quantiles = np.append(quantiles, sampled)
    legend_above(ax, np.nanmin([-3, *quantiles]), np.nanmax([3, *quantiles]), columns=3)
    ax.set(xlabel="Gaussian quantile (standard errors)", ylabel="Posterior quantile")
    ax.set_xticks([-3, -1.5, 0, 1.5, 3])
    return ax


def trace(check: Check, target: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Each NUTS chain's draws of a target, thinned if there are many."""
    name = _target(check, target).name
    if (draws := check.draws(name)) is None:
        raise InputError('A trace needs NUTS draws. Check a fit made with method="nuts".')
    ax = axes(ax)
    shown = np.arange(0, draws.shape[1], -(-draws.shape[1] // _TRACE_POINTS))
    for k, chain in enumerate(draws):
        ax.plot(shown + 1, chain[shown], color=PALETTE[k % len(PALETTE)], lw=0.5, alpha=0.6)
    ax.set(xlabel="Draw", ylabel=_label(check, name, 20), xlim=(0, draws.shape[1]))
    few_ticks(ax.xaxis, ax.yaxis)
    return ax


def _target(check: Check, name: str | None) -> TargetCheck:
    if not isinstance(check, Check):
        raise InputError(f"This plots the result of bl.check(...); got {type(check).__name__}.")
    return check.targets[chosen("target", name, check.targets)]


def _label(check: Check, name: str, most: int) -> str:
    scale = check.scales.get(name)
    return short(name, most) + (f" ({scale} scale)" if scale else "")


def _with_tv(label: str, tv: Measured) -> str:
    return (
        label if np.isnan(tv.value) else f"{label}\nTV {'≥ ' * isinstance(tv, Floor)}{tv.value:.3f}"
    )
