"""What a known truth implies, whatever the responses turn out to be."""

import numpy as np

from bayeslin.arrays import Floats, numerical
from bayeslin.errors import InputError
from bayeslin.inference.gaussian import Gaussian
from bayeslin.models.regression.panov.expectation import Expected
from bayeslin.models.regression.sizes import Sizing, layouts
from bayeslin.models.regression.solution import Solution
from bayeslin.models.regression.space import ColumnSpace
from bayeslin.models.regression.specification import Specification
from bayeslin.theory.prediction import Expansion, delta_method, expand, recentred


@numerical
def planned_expansion(spec: Specification, predictor: Floats, scales: Floats) -> Expansion:
    """The targets' posterior for a data set whose log likelihood equals its expectation."""
    space = _fixed_space(spec)
    targets = space.locate(spec.targets)
    likelihood = Expected.of(spec.likelihood(space, spec.sample), predictor, scales)
    mle = _best_fit(likelihood, predictor, scales)
    reference = delta_method(targets, mle)
    if spec.family.least_squares and spec.family.free:  # the reported variance is RSS / (n - p)
        inflation = spec.n_obs / (spec.n_obs - space.columns.p)
        reference = Gaussian(reference.mean, reference.covariance * inflation)
    posterior = likelihood.with_penalty(spec.posterior(space, spec.sample).penalty)
    mode = posterior.peak(mle.mean)
    centre = recentred(posterior.score, posterior.information, mode, space.columns.p)
    return expand(posterior.score, posterior.information, centre, targets, reference)


@numerical
def panov_gaussian(solution: Solution, predictor: Floats, scales: Floats) -> Gaussian:
    """The targets' N(truth + E^-1 efficient score, E^-1), with the data's own score.

    With a smooth, the truth is the nearest one that its chosen terms can express, as in (3.2).
    """
    spec = solution.spec
    space = spec.space(solution.layout.index(spec))
    density = spec.likelihood(space, spec.sample)
    best = _best_fit(Expected.of(density, predictor, scales), predictor, scales)
    centre = best.mean + best.covariance @ density.score(best.mean[None])[0]
    targets = space.locate(spec.targets)
    at_truth, move = delta_method(targets, best), targets.gradient(best.mean) @ (centre - best.mean)
    return Gaussian(at_truth.mean + move, at_truth.covariance)


def _best_fit(likelihood: Expected, predictor: Floats, scales: Floats) -> Gaussian:
    best = likelihood.best_fit(predictor, scales)
    if not np.isfinite(best.mean).all():
        raise InputError(
            "At these true values the design holds no information about some parameter. They are "
            f"on the scale of the {likelihood.family.link.name} link: check their size."
        )
    return best


def _fixed_space(spec: Specification) -> ColumnSpace:
    for smooth in spec.smooths:
        if isinstance(smooth.size, str) or smooth.learnt:
            raise InputError(
                "There is no response from which to learn the size or the prior of "
                f"{smooth.label}. Fix them, as in s({smooth.variable}, size=8)."
            )
    sizes = np.array([[smooth.size for smooth in spec.smooths]], dtype=int)
    (layout,) = layouts(spec, spec.sample, Sizing(sizes, sizes, sizes < 0))
    if layout.lost:
        name = spec.targets.names[layout.lost[0]]
        raise InputError(f"{name} is not identified given the smooths. Remove one of the two.")
    space = spec.space(layout.index(spec))
    if spec.n_obs <= space.size and spec.family.free:
        raise InputError(
            f"The design has {spec.n_obs} rows for {space.size} parameters. Repeat its rows."
        )
    return space
