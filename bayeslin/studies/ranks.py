"""Simulation-based calibration: the truth's rank in the posterior, when the prior drew it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.polynomial.legendre import legvander
from scipy.special import chdtrc, ndtr

from bayeslin.arrays import Floats
from bayeslin.errors import InputError
from bayeslin.models.regression.sample import Sample
from bayeslin.models.regression.sources import Simulated, given_truth
from bayeslin.models.regression.specification import Specification
from bayeslin.studies.intervals import credible, fit_batch
from bayeslin.studies.replicates import batch_size, stream, tidy

_ORDER = 4


def prior_moments(spec: Specification) -> tuple[Floats, Floats]:
    """The mean and sd of each coefficient, then of each log scale, if all have proper priors."""
    if spec.smooths:
        raise InputError(
            "Calibration needs a prior that is fixed before the data are seen, and a smooth's is "
            "not. Use bl.coverage for a model with s(...)."
        )
    mean, sharpness = spec.prior.normal_terms(spec.design.names, spec.family)
    if flat := [
        name
        for name, s in zip((*spec.design.names, *spec.scale_names), sharpness, strict=True)
        if not s
    ]:
        raise InputError(
            f"Calibration draws the truth from the prior, which is improper for "
            f"{', '.join(flat[:10])}. "
            "Set prior= to bl.priors.Normal(sd, intercept=True), or to a mapping that gives each "
            "coefficient a Normal and any scale a LogNormal."
        )
    return mean, 1 / sharpness


@dataclass(frozen=True, eq=False)
class CalibrationJob:
    spec: Specification
    seed: int
    level: float
    method: str

    @property
    def batch_size(self) -> int:
        return batch_size(self.spec, self.method)

    def draw(self, rng: np.random.Generator) -> Simulated:
        spec = self.spec
        point = rng.normal(*prior_moments(spec))
        scales = [
            each.value(s) for each, s in zip(spec.family.free, point[spec.n_linear :], strict=True)
        ]
        values = (*point[: spec.n_linear], *scales)
        return given_truth(
            spec, dict(zip((*spec.design.names, *spec.scale_names), values, strict=True))
        )

    def __call__(self, replicates: range) -> pd.DataFrame:
        rngs = [stream(self.seed, 0, replicate) for replicate in replicates]
        truths = [self.draw(rng) for rng in rngs]
        y = np.vstack([truth.sample([rng]).y for truth, rng in zip(truths, rngs, strict=True)])
        fits = fit_batch(
            self.spec, Sample(len(y), y, self.spec.sample.frequency), rngs, self.method
        )
        values = np.array([truth.values for truth in truths])
        kinds = {"credible": credible(fits.marginals, self.level, values)}
        details = {"engine": fits.engine, **fits.details, "note": fits.note}
        rows = tidy(replicates, self.spec.targets.names, values, kinds, details)
        return rows.assign(rank=ndtr(rows["score"]))


def uniformity(ranks: Floats) -> float:
    """The p-value of Neyman's smooth test that ranks are uniform on (0, 1).

    The means of the first four orthonormal Legendre polynomials are asymptotically independent
    normals. They respond to an error in location, width, skewness and tails.
    """
    if not len(ranks):
        return np.nan
    means = legvander(2 * ranks - 1, _ORDER)[:, 1:].mean(axis=0)
    return float(chdtrc(_ORDER, len(ranks) * (2 * np.arange(1, _ORDER + 1) + 1) @ means**2))
