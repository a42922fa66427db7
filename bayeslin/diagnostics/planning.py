"""What a known truth implies, whatever the responses turn out to be."""

import numpy as np

from bayeslin.arrays import Floats, numerical
from bayeslin.diagnostics.expectation import Expected
from bayeslin.errors import InputError
from bayeslin.inference.gaussian import Gaussian
from bayeslin.inference.sizes import Sizing, layouts
from bayeslin.inference.solution import Solution
from bayeslin.model.frame import Frame
from bayeslin.model.specification import Specification
from bayeslin.theory.prediction import Expansion, expand, recentred


@numerical
def planned_expansion(spec: Specification, predictor: Floats, scales: Floats) -> Expansion:
    """The targets' posterior for a data set whose log likelihood equals its expectation."""
    frame = _fixed_frame(spec)
    functionals = frame.project(spec.targets.matrix)
    likelihood = Expected.of(spec.likelihood(frame, spec.sample), predictor, scales)
    mle = _best_fit(likelihood, predictor, scales)
    reference = mle.project(functionals)
    if spec.family.least_squares and spec.family.free:  # the reported variance is RSS / (n - p)
        inflation = spec.n_obs / (spec.n_obs - frame.columns.p)
        reference = Gaussian(reference.mean, reference.covariance * inflation)
    posterior = likelihood.with_penalty(spec.posterior(frame, spec.sample).penalty)
    mode = posterior.peak(mle.mean)
    centre = recentred(posterior.score, posterior.information, mode, frame.columns.p)
    return expand(posterior.score, posterior.information, centre, functionals, reference)


@numerical
def panov_gaussian(solution: Solution, predictor: Floats, scales: Floats) -> Gaussian:
    """The targets' N(truth + E^-1 efficient score, E^-1), with the data's own score.

    With a smooth, the truth is the nearest one that its chosen terms can express, as in (3.2).
    """
    spec = solution.spec
    frame = spec.frame(solution.layout.index(spec))
    density = spec.likelihood(frame, spec.sample)
    best = _best_fit(Expected.of(density, predictor, scales), predictor, scales)
    centre = best.mean + best.covariance @ density.score(best.mean[None])[0]
    return Gaussian(centre, best.covariance).project(frame.project(spec.targets.matrix))


def _best_fit(likelihood: Expected, predictor: Floats, scales: Floats) -> Gaussian:
    best = likelihood.best_fit(predictor, scales)
    if not np.isfinite(best.mean).all():
        raise InputError(
            "At these true values the design holds no information about some parameter. They are "
            f"on the scale of the {likelihood.family.link.name} link: check their size."
        )
    return best


def _fixed_frame(spec: Specification) -> Frame:
    for sieve in spec.sieves:
        if isinstance(sieve.size, str) or sieve.learnt:
            raise InputError(
                f"There is no response from which to learn the size or the prior of {sieve.label}. "
                f"Fix them, as in s({sieve.variable}, size=8)."
            )
    sizes = np.array([[sieve.size for sieve in spec.sieves]], dtype=int)
    (layout,) = layouts(spec, spec.sample, Sizing(sizes, sizes, sizes < 0))
    if layout.lost:
        name = spec.targets.names[layout.lost[0]]
        raise InputError(f"{name} is not identified given the smooths. Remove one of the two.")
    frame = spec.frame(layout.index(spec))
    if spec.n_obs <= frame.size and spec.family.free:
        raise InputError(
            f"The design has {spec.n_obs} rows for {frame.size} parameters. Repeat its rows."
        )
    return frame
