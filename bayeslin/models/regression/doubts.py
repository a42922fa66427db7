"""Signs of trouble that cost no simulation, each as a sentence."""

import numpy as np

from bayeslin.arrays import Floats, numerical
from bayeslin.inference.newton import NOTABLE_SHARE
from bayeslin.models.regression.description import ignores_clusters
from bayeslin.models.regression.sizes import shared_noise
from bayeslin.models.regression.solution import Solution
from bayeslin.models.regression.specification import Specification

_DRIFT = 0.5
"""In standard errors. A 95% interval that is off centre by this much covers 92%."""


def about_clusters(spec: Specification) -> list[str]:
    """For any table of posterior intervals."""
    if not ignores_clusters(spec.design):
        return []
    return [
        f"These intervals ignore the {spec.n_clusters:,} clusters in "
        f"{spec.design.cluster_column}, so they may be far too narrow. model.intervals() allows "
        "for them, for any target, bl.effect(...) included."
    ]


def about_sampling(spec: Specification) -> list[str]:
    """Likewise."""
    if spec.design.sampling_weights is None:
        return []
    return [
        f"With the sampling weights in {spec.design.sampling_weights_column}, the posterior's "
        "width does not measure the sampling error. model.intervals() follows the design, for any "
        "target, bl.effect(...) included."
    ]


@numerical
def about_estimate(solution: Solution) -> list[str]:
    """Where the MLE or its Gaussian does not exist, a sieve was cut short, or ties share noise."""
    spec, estimate, doubts = solution.spec, solution.estimate, []
    if solution.separated:
        doubts.append(
            "The data show separation: the likelihood keeps rising along "
            f"{_names(solution.separated)}, so there is no finite MLE and no Bernstein-von Mises "
            "Gaussian there. Any posterior for these coefficients depends on the prior."
        )
    scales = estimate.density.scales(estimate.mode.point)[0]
    for each, s, stuck in zip(spec.family.free, scales, estimate.at_boundary()[0], strict=True):
        if stuck and each.limits:
            doubts.append(
                f"The {spec.family.name} family's {each.name} is at its {each.limits[int(s > 0)]} "
                "boundary, so it has no finite MLE and no Gaussian limit. The coefficients' "
                "estimates are those of the limiting model."
            )
    for smooth, size, capped in zip(
        spec.smooths, solution.layout.sizes, solution.sizing.capped[0], strict=True
    ):
        if capped:
            doubts.append(
                f"{smooth.label} is held to {size} terms by the cap, though its rule asks for "
                "more, so some bias may remain. Set size= to see whether the target moves."
            )
    if ties := shared_noise(spec, solution.layout.sizes):
        doubts.append(
            f"Rows with one value of {' and '.join(ties.variables)} share noise, as a "
            "subject's visits would, and the posterior ignores that. model.intervals() and "
            "resampling treat them as clusters. If a column names the real ones, set cluster=."
        )
    return doubts


@numerical
def about_prior(solution: Solution) -> list[str]:
    """Where the prior, or a second mode, shapes the answer."""
    posterior, doubts = solution.posterior, []
    if posterior.fallback:
        doubts.append(
            "A flat prior would give no posterior, so the separated directions get a weak normal "
            "prior that does not depend on units. The check compares with the Laplace Gaussian."
        )
    if moves := prior_moves(solution):
        listed = [f"{name} by {move:.1f}" for name, move in moves.items()]
        doubts.append(f"The prior moves {_names(listed)} standard errors from the MLE.")
    if posterior.shared.any() and (rest := 1 - posterior.shares(0).max()) > NOTABLE_SHARE:
        doubts.append(
            f"The posterior has several modes, with about {rest:.0%} of its mass outside the main "
            "one. The fit includes them all; the MLE and its errors describe only the highest."
        )
    return doubts


@numerical
def prior_moves(solution: Solution) -> dict[str, float]:
    """The targets whose mode the prior moves noticeably, and by how many standard errors."""
    errors = solution.errors
    moves = np.abs(_modes(solution) - errors.estimate[0]) / errors.se[0]
    named = zip(solution.spec.targets.names, moves.tolist(), strict=True)
    return {name: move for name, move in named if move > _DRIFT}


@numerical
def about_noise(solution: Solution) -> list[str]:
    """Where the sandwich error exceeds the model's by more than chance explains."""
    spec, se, robust = solution.spec, solution.errors.se[0], solution.robust_se
    wide = np.flatnonzero(robust / se > np.maximum(_ratio_by_chance(solution, se), 1.15))
    if not wide.size:
        return []
    listed = [f"{spec.targets.names[j]} ({se[j]:.3g} against {robust[j]:.3g})" for j in wide]
    return [
        f"The model's standard error is far below the robust (sandwich) one for {_names(listed)}. "
        "The data vary more than the model allows, so its intervals will undercover. "
        "model.intervals() allows for that."
    ]


@numerical
def about_centre(solution: Solution, means: Floats) -> list[str]:
    """Where the MLE's bias and the posterior's skew, which add, put the interval off centre."""
    bias = solution.estimate.bias(solution.spec.targets)[0]
    drift = np.abs(means - _modes(solution) + bias) / solution.errors.se[0]
    if solution.spec.prior.jeffreys or not (off := np.flatnonzero(drift > _DRIFT)).size:
        return []
    listed = [f"{solution.spec.targets.names[j]} (by {drift[j]:.1f} standard errors)" for j in off]
    return [
        f"The sample is small for this model: the posterior is predicted to be off centre for "
        f"{_names(listed)}, so its interval may undercover. model.intervals() corrects that."
    ]


def _modes(solution: Solution) -> Floats:
    return solution.posterior.space.locate(solution.spec.targets).value(solution.laplace.mean)


def _ratio_by_chance(solution: Solution, se: Floats) -> Floats:
    """About the largest ratio of robust to model error that a right model gives each target."""
    spec, estimate = solution.spec, solution.estimate
    if spec.n_clusters:
        return np.exp(3 / np.sqrt(2 * (spec.n_clusters - 1))) * np.ones_like(se)
    p, frequency = estimate.space.columns.p, spec.sample.frequency[0]
    response = estimate.gradients(spec.targets)[0] @ estimate.gaussian.covariance[0, :, :p]
    information = estimate.fisher[0] * estimate.density.w[0] / frequency
    # The variance of a squared score: twice its mean squared, and more for rare events.
    fourth = frequency * information * (3 * information + (not spec.family.location))
    variance = np.array(
        [((row @ estimate.space.columns.t) ** 2) ** 2 @ fourth for row in response / se[:, None]]
    )
    return np.exp(p / max(spec.n_obs - p, 1) + 1.75 * np.sqrt(variance))


def _names(names: list[str] | tuple[str, ...]) -> str:
    return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")
