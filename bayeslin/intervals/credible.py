"""The posterior's equal-tailed interval."""

from dataclasses import replace

import numpy as np

from bayeslin.arrays import Floats
from bayeslin.inference.fitting import Fits
from bayeslin.inference.marginals import Marginals
from bayeslin.intervals.base import Interval, IntervalRule


class Credible(IntervalRule):
    name = "credible"
    order = 1
    definition = "the middle of the posterior, which rests on the model and its prior"

    def __call__(self, fits: Fits, level: float, truth: Floats) -> Interval:
        found = equal_tailed(fits.marginals, level, truth).in_units(fits.targets)
        mean, sd = fits.marginals.moments_in_units(fits.targets)
        return replace(found, estimate=mean, scale=sd)


def equal_tailed(marginals: Marginals, level: float, truth: Floats) -> Interval:
    score = marginals.score_of(np.broadcast_to(truth, marginals.mean.shape))
    return Interval(marginals.mean, marginals.sd, *marginals.interval(level), score)


CREDIBLE = Credible()
