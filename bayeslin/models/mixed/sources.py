"""Where a mixed model's coverage study gets its data sets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from bayeslin.arrays import Floats, Ints, numerical
from bayeslin.errors import InputError
from bayeslin.inference.effort import FIT
from bayeslin.models.mixed.batch import relabelled, spelt_out
from bayeslin.models.mixed.engines import MixedEstimates
from bayeslin.models.mixed.solution import MixedSolution
from bayeslin.models.problem import true_values
from bayeslin.models.regression.sample import Sample
from bayeslin.models.regression.sources import check_names, given_truth, richer_sizing, true_number
from bayeslin.models.regression.specification import Specification
from bayeslin.targets import Targets
from bayeslin.terms.grouped import Grouped

_POOL, _TRIMMED = 200, 5
"""The posterior draws of the variances that replicates choose from, and how many of the largest
are left out, since with few groups those can be vast."""
_TINY = 1e-9
"""Added to a singular covariance, whose phi would be infinite."""
_LARGEST_PREDICTOR = 30.0
"""On a log or logit scale. Beyond it NumPy cannot draw a count."""


@dataclass(frozen=True, eq=False)
class Redrawn:
    """New effects and new responses on the fixed design, under one of several equally likely
    settings of the variances. Keeping the fitted effects would leave their spread out."""

    name: str
    spec: Specification
    grouped: Grouped
    predictor: Floats
    scales: Floats
    roots: Floats
    """Square roots of the working effects' covariance."""
    values: Floats
    """The targets'. Like `scales` and `roots`, it has the settings along its first axis."""

    def _response(self, rng: np.random.Generator) -> tuple[int, Floats]:
        setting = int(rng.integers(len(self.roots)))
        eta, family = self.predictor, self.spec.family
        for factor in self.grouped.factors:
            root = self.roots[setting, factor.span, factor.span]
            effects = root @ rng.standard_normal((len(root), factor.count))
            eta = eta + (effects.take(factor.codes, axis=1) * factor.x).sum(axis=0)
        if not family.least_squares:
            eta = np.minimum(eta, _LARGEST_PREDICTOR)
        return setting, family.simulator(eta, self.scales[setting], self.spec.design.trials)(rng)

    def draw(self, rngs: Sequence[np.random.Generator]) -> tuple[Sample, dict[str, Floats]]:
        settings, responses = zip(*map(self._response, rngs), strict=True)
        y, trials = np.array(responses, float), self.spec.design.trials
        sample = replace(self.spec.sample, size=len(y), y=y if trials is None else y / trials)
        return sample, true_values(self.spec.targets, self.values[list(settings)], len(y))

    def table(self, rng: np.random.Generator) -> pd.DataFrame:
        return self.spec.design.with_response(self._response(rng)[1])


@dataclass(frozen=True, eq=False)
class ResampledGroups:
    """The outermost groups, drawn with replacement. Each copy is a group of its own."""

    spec: Specification
    units: Ints
    values: Floats
    name = "resample"

    def _counts(self, rng: np.random.Generator) -> Floats:
        count = self.units.max() + 1
        return np.bincount(rng.integers(count, size=count), minlength=count).astype(float)

    def draw(self, rngs: Sequence[np.random.Generator]) -> tuple[Sample, dict[str, Floats]]:
        counts, own = np.array([self._counts(rng) for rng in rngs]), self.spec.sample
        frequency = counts[:, self.units] * own.frequency
        sample = replace(own, size=len(rngs), frequency=frequency, resampled=True, repeats=counts)
        return sample, true_values(self.spec.targets, self.values, len(rngs))

    def table(self, rng: np.random.Generator) -> pd.DataFrame:
        design = self.spec.design
        rows, copies = spelt_out(self._counts(rng)[self.units])
        table = design.table.iloc[rows].reset_index(drop=True)
        for column in {
            design.cluster_column,
            *(c for each in design.parts.random for c in each.by),
        } - {None}:
            table[column] = relabelled(pd.factorize(table[column])[0], copies)
        return table


def _best_point(solution: MixedSolution, found: MixedEstimates) -> Floats:
    """Every coefficient, the log scales and phi: at the maximum, or else the posterior mean."""
    ((_, posterior),) = found.posteriors()
    if found.maximum.found[0] and not found.pooled.estimate.separated:
        space, theta = found.pooled.estimate.space, found.maximum.gaussian.mean[0]
    else:
        posterior = solution.posterior if isinstance(posterior, str) else posterior
        space, theta = posterior.space, posterior.moments(0).mean
    out, p = np.zeros(space.width), space.columns.p
    out[space.index] = space.transform @ theta[:p]
    return np.append(out, theta[p:])


@numerical
def fitted_truth(solution: MixedSolution) -> Redrawn:
    """The coefficients at their estimates, and the variances drawn from their posterior: with few
    groups their estimate is often zero, which would flatter every interval."""
    spec, grouped, found = solution.spec, solution.grouped, solution.own
    if spec.smooths:
        ((_, found),) = solution.estimates(spec.sample, richer_sizing(solution.pooled), FIT)
    beta = _best_point(solution, found)[: len(spec.matrix.names)]
    posterior = solution.posterior
    drawn = solution.draws(np.random.default_rng(0), _POOL)[
        :, posterior.space.columns.p : posterior.size
    ]
    s, phi = np.split(drawn.T, [len(spec.family.free)])
    roots = np.moveaxis(grouped.root(grouped.entries(phi)) * found.batch.sigma(s), -1, 0)
    kept = np.argsort((roots**2).sum(axis=(1, 2)))[:-_TRIMMED]
    values = np.array([spec.targets.truth(np.append(beta, each)) for each in drawn[kept]])
    return Redrawn(
        "fitted", spec, grouped, spec.matrix.predictor(beta), s.T[kept], roots[kept], values
    )


@numerical
def resample_truth(solution: MixedSolution) -> ResampledGroups:
    """The population is the sample of groups, so the true value is the estimate on all of it."""
    spec = solution.spec
    if len(solution.partitions) > 1:
        raise InputError(
            "Crossed factors leave no independent groups to resample. Use truth='fitted'."
        )
    estimates = solution.own.errors(spec.targets).estimate[0]
    otherwise = spec.targets.truth(_best_point(solution, solution.own))
    return ResampledGroups(
        spec, solution.partitions[0], np.where(np.isnan(estimates), otherwise, estimates)
    )


@dataclass(frozen=True, eq=False)
class _GivenPhi(Targets):
    """Targets whose true values need only a regression's parameters."""

    phi: Floats = field(kw_only=True)

    def truth(self, theta: Floats, curves: Any = None) -> Floats:
        return super().truth(np.append(theta, self.phi), curves)


@numerical
def stated_truth(solution: MixedSolution, truth: Mapping[str, Any]) -> Redrawn:
    """The model at the user's values, the effects' sds and correlations among them."""
    spec, grouped = solution.spec, solution.grouped
    check_names(truth, [*spec.parameters, *grouped.names])
    root = grouped.from_reported(np.array([true_number(truth, name) for name in grouped.names]))
    # Only a link that is not linear reads phi, and there sigma is one.
    covariance = root @ root.T
    lower = np.linalg.cholesky(covariance + np.diag(_TINY * np.diag(covariance) + _TINY**2))
    phi = grouped.phi(np.array([lower[pair] for pair in grouped.pairs]))
    targets = _GivenPhi(spec.targets.members, spec.targets.weights, phi=phi)
    base = given_truth(
        replace(spec, targets=targets), {name: truth[name] for name in spec.parameters}
    )
    settings = (each[None] for each in (base.scales, root, base.values))
    return Redrawn("given", spec, grouped, base.predictor, *settings)
