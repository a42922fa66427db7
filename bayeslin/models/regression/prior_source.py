"""Data sets whose parameters are drawn from the prior."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayeslin.arrays import Floats, numerical
from bayeslin.errors import InputError
from bayeslin.models.problem import true_values
from bayeslin.models.regression.sample import Sample
from bayeslin.models.regression.sources import Simulated, given_truth
from bayeslin.models.regression.specification import Specification

_DRAWS = 20_000
"""They give a variance to about 1%."""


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


@numerical
def prior_variances(spec: Specification) -> Floats:
    """Of the targets as they are reported: from draws, unless they are linear in those units."""
    targets, (mean, sd) = spec.targets, prior_moments(spec)
    exact = targets.weights**2 @ sd[: spec.matrix.n_linear] ** 2
    if targets.linear and not targets.scales:
        return exact
    draws = np.random.default_rng(0).normal(mean, sd, (_DRAWS, len(mean)))
    plain = [each.linear and not each.scale for each in targets.members]
    return np.where(plain, exact, targets.in_units(targets.value(draws)).var(axis=0))


@dataclass(frozen=True, eq=False)
class FromPrior:
    spec: Specification
    name = "prior"

    def draw(self, rngs: Sequence[np.random.Generator]) -> tuple[Sample, dict[str, Floats]]:
        truths = [self._truth(rng) for rng in rngs]
        draws = [truth.replicator()(rng) for truth, rng in zip(truths, rngs, strict=True)]
        batch, values = self.spec.sample.with_draws(draws), [each.values for each in truths]
        return batch, true_values(self.spec.targets, np.array(values), len(rngs))

    def table(self, rng: np.random.Generator) -> pd.DataFrame:
        return self._truth(rng).table(rng)

    def _truth(self, rng: np.random.Generator) -> Simulated:
        spec = self.spec
        coefficients, logs = np.split(rng.normal(*prior_moments(spec)), [spec.matrix.n_linear])
        scales = [each.value(s) for each, s in zip(spec.family.free, logs, strict=True)]
        return given_truth(spec, dict(zip(spec.parameters, [*coefficients, *scales], strict=True)))
