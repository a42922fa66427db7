"""Wald's interval with errors that do not rest on the model's noise."""

import numpy as np

from bayeslin.arrays import Floats
from bayeslin.inference.fitting import Fits
from bayeslin.intervals.base import Interval, IntervalRule, symmetric


class Robust(IntervalRule):
    name = "robust"
    order = 3
    definition = "the same with errors from leaving out each row, or each cluster, in turn"
    needs_rows = True

    def __call__(self, fits: Fits, level: float, truth: Floats) -> Interval:
        centre = fits.gathered(lambda each: each.errors(fits.targets)).estimate
        found = fits.gathered(lambda each: each.jackknife(fits.targets))
        df = np.where(np.isnan(found.df), np.inf, found.df)
        return symmetric(centre, found.se, level, truth, df).in_units(fits.targets)
