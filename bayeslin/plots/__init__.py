"""Figures. Each function draws one result on an `ax`, or on a new one, and returns it."""

from bayeslin.plots.coverages import coverage, coverage_curves
from bayeslin.plots.cutoffs import cutoff_criterion, cutoff_figure, cutoff_path
from bayeslin.plots.grids import grid_curves
from bayeslin.plots.groups import group_effects
from bayeslin.plots.lifetimes import survival
from bayeslin.plots.posteriors import density, qq, trace
from bayeslin.plots.sieves import sieve_path, smooth

__all__ = [
    "coverage",
    "coverage_curves",
    "cutoff_criterion",
    "cutoff_figure",
    "cutoff_path",
    "density",
    "grid_curves",
    "group_effects",
    "qq",
    "sieve_path",
    "smooth",
    "survival",
    "trace",
]
