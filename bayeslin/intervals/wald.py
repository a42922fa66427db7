"""The interval of the Gaussian that theory promises."""

from bayeslin.arrays import Floats
from bayeslin.inference.fitting import Fits
from bayeslin.intervals.base import Interval, IntervalRule, symmetric


class Wald(IntervalRule):
    name = "wald"
    order = 2
    definition = "the best-fitting value, give or take the model's own standard errors"

    def __call__(self, fits: Fits, level: float, truth: Floats) -> Interval:
        errors = fits.gathered(lambda each: each.errors(fits.targets))
        return symmetric(errors.estimate, errors.se, level, truth).in_units(fits.targets)


WALD = Wald()
