"""Simulated responses that are as alike within a cluster as the user's data allow.

Each data set draws its own intraclass correlation from the posterior: with few clusters the
estimate is often zero, which would flatter every interval. A Gaussian copula then ties the rows of
a cluster together. Unlike an effect added to the predictor, it leaves each row's own distribution,
and so every true coefficient, as it was.
"""

from dataclasses import dataclass
from typing import cast, override

import numpy as np
from scipy.special import eval_hermitenorm, factorial, ndtr, ndtri

from bayeslin.arrays import Floats, Ints, numerical
from bayeslin.families.records import Draw, Replicator, Simulator
from bayeslin.models.regression.solution import Solution
from bayeslin.models.regression.sources import Simulated
from bayeslin.models.traits import Dependence, Dependent

_CHOICES = 12
"""A row takes the order statistic that its latent normal picks among this many draws of its own.
That needs no quantile function, and reaches a correlation of about 0.85 for a continuous family."""
_PILOT_ROWS = 8000
"""Enough to know to 2% what correlation the copula gives the responses."""
_GRID, _NEGLIGIBLE = 48, 12.0
"""Points on the correlation's root, and how far below its peak a log density holds no mass."""
_EVIDENT = 3.84
"""Twice a log likelihood ratio. With the null on the boundary, chance exceeds it once in 40."""


@dataclass(frozen=True, eq=False)
class Clustered(Simulated, Dependent):
    latent: Floats
    """Equally likely values of the copula's correlation."""
    dependence: Dependence
    independent: Simulated

    @override
    def replicator(self) -> Replicator:
        spec, alone = self.spec, _simulator(self)
        clusters, rows = cast(Ints, spec.design.clusters), np.arange(len(self.predictor))

        def simulate(rng: np.random.Generator) -> Draw:
            shared = rng.choice(self.latent)
            effects = np.sqrt(shared) * rng.standard_normal(spec.n_clusters)
            normal = effects[clusters] + np.sqrt(1 - shared) * rng.standard_normal(len(rows))
            if spec.family.least_squares:
                return Draw(self.predictor + spec.family.values(self.scales)[0] * normal)
            places = np.minimum((ndtr(normal) * _CHOICES).astype(int), _CHOICES - 1)
            return Draw(_ordered(alone, rng)[rows, places])

        return simulate


@numerical
def with_cluster_effects(source: Simulated, solution: Solution) -> Simulated:
    """The source as it is, unless its model has clusters and no other structure."""
    spec, design = source.spec, source.spec.design
    if design.clusters is None or not spec.family.plain or design.groups or design.absorbed:
        return source
    if has_cluster_dummies(solution):  # they would take up the effects, and change the truth
        return source
    weight = spec.family.expected_information(source.predictor, source.scales)
    weight = weight * (1 if design.trials is None else design.trials)
    columns = solution.estimate.space.columns.t * np.sqrt(weight)
    residuals = _standardised(source, design.y)
    correlations, evident = correlation_posterior(columns.T, residuals, design.clusters)
    latent = correlations if spec.family.least_squares else _latent(source, correlations)
    return Clustered(
        *(source.name, spec, source.values, source.predictor, source.scales, latent),
        Dependence(float(correlations.mean()), evident),
        source,
    )


def has_cluster_dummies(solution: Solution) -> bool:
    """Whether the design's columns can give each cluster a level of its own."""
    clusters, t = solution.spec.design.clusters, solution.estimate.space.columns.t
    if clusters is None or len(t) < solution.spec.n_clusters:
        return False
    totals = np.array([np.bincount(clusters, column) for column in t])
    explained = (totals * np.linalg.solve(t @ t.T, totals)).sum(axis=0)
    return bool(np.allclose(explained, np.bincount(clusters)))


def correlation_posterior(x: Floats, residuals: Floats, clusters: Ints) -> tuple[Floats, bool]:
    """Evenly spaced quantiles of the intraclass correlation, and whether zero is ruled out.

    The likelihood is that of a linear model with a random intercept, its coefficients and scale
    integrated out (REML). The prior is flat on the root, the clusters' share of the sd.
    """
    both, sizes = np.column_stack([x, residuals]), np.bincount(clusters)
    totals = np.column_stack([np.bincount(clusters, column) for column in both.T])
    gram, freedom = both.T @ both, len(x) - x.shape[1]
    # A ridge at the level of rounding, for columns that separation has left with no weight.
    gram += np.diag(1e-10 * np.diag(gram) + 1e-300)

    def height(root: float) -> float:
        ratio = root**2 / (1 - root**2)
        whitened = gram - totals.T @ (totals * (ratio / (1 + ratio * sizes))[:, None])
        pivots = np.log(np.diag(np.linalg.cholesky(whitened)))
        return -(np.log1p(ratio * sizes).sum() / 2 + pivots[:-1].sum() + freedom * pivots[-1])

    edges = np.linspace(0, 1, _GRID + 1)
    for _ in range(2):  # the second grid spans only where the first found mass
        roots, bounds = (edges[1:] + edges[:-1]) / 2, edges
        heights = np.array([height(root) for root in roots])
        first, last = np.flatnonzero(heights > heights.max() - _NEGLIGIBLE)[[0, -1]]
        edges = np.linspace(bounds[max(first - 1, 0)], bounds[min(last + 2, _GRID)], _GRID + 1)
    mass = np.append(0, np.cumsum(np.exp(heights - heights.max())))
    quantiles = np.interp((np.arange(200) + 0.5) / 200, mass / mass[-1], bounds)
    return quantiles**2, bool(2 * (heights.max() - height(0.0)) > _EVIDENT)


def _simulator(source: Simulated) -> Simulator:
    return source.spec.family.simulator(source.predictor, source.scales, source.spec.design.trials)


def _ordered(simulate: Simulator, rng: np.random.Generator) -> Floats:
    return np.sort(np.column_stack([simulate(rng) for _ in range(_CHOICES)]), axis=1)


def _standardised(source: Simulated, y: Floats) -> Floats:
    """Each row's score over its sd: what a response does to the coefficients."""
    family, trials = source.spec.family, source.spec.design.trials
    count = 1 if trials is None else trials
    score = family.derivatives(y / count, source.predictor, source.scales).score[0]
    information = family.expected_information(source.predictor, source.scales)
    return np.nan_to_num(score * np.sqrt(count / information), posinf=0, neginf=0)


def _latent(source: Simulated, correlations: Floats) -> Floats:
    """The copula's correlations that give these to the scores, by Mehler's expansion."""
    simulate, rng = _simulator(source), np.random.default_rng(0)
    pilots = range(-(-_PILOT_ROWS // len(source.predictor)))
    steps = np.mean([_standardised(source, _ordered(simulate, rng).T) for _ in pilots], axis=(0, 2))
    cuts, orders = ndtri(np.arange(1, _CHOICES) / _CHOICES), np.arange(1, 9)
    density = np.exp(-(cuts**2) / 2) / np.sqrt(2 * np.pi)
    terms = eval_hermitenorm(orders[:, None] - 1, cuts) @ (density * np.diff(steps))
    latent = np.linspace(0, 1, 101)
    return np.interp(
        correlations, latent[:, None] ** orders @ (terms**2 / factorial(orders)), latent
    )
