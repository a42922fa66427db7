"""A bayeslin model's posterior, prepared for the check."""

from dataclasses import replace
from functools import partial

import numpy as np

from bayeslin.arrays import Floats, numerical
from bayeslin.diagnostics.assessment import CheckInput
from bayeslin.diagnostics.marginal import Curve
from bayeslin.diagnostics.mcmc import health
from bayeslin.inference.gaussian import Gaussian
from bayeslin.inference.nuts import Chains
from bayeslin.models.regression.exact import is_exact, student_form
from bayeslin.models.regression.solution import Solution
from bayeslin.targets import Targets
from bayeslin.theory.prediction import Expansion, delta_method, expand, recentred


@numerical
def check_input(solution: Solution, reference: str, chains: Chains | None) -> CheckInput:
    """Where the MLE does not exist, the reference is the Laplace Gaussian whatever was asked."""
    spec, posterior, estimate = solution.spec, solution.posterior, solution.estimate
    targets, gaussian = posterior.space.locate(spec.targets), solution.laplace
    marginal = delta_method(targets, gaussian)
    if estimate.separated:
        reference = "laplace"
    if reference == "mle":
        mle = estimate.gaussian.take(0)
        marginal = delta_method(estimate.space.locate(spec.targets), mle)
        # Over all parameters, the MLE has no Gaussian at a boundary or for a learnt prior's terms.
        if len(mle.mean) == len(gaussian.mean) and not estimate.at_boundary().any():
            gaussian = mle
    return CheckInput(
        pieces=posterior.pieces(0),
        shares=posterior.shares(0),
        names=spec.targets.names,
        weights=targets.gradient(gaussian.mean),
        gaussian=gaussian,
        marginal=marginal,
        reference=reference,
        expansion=expansion_of(solution, targets, marginal),
        rows=spec.n_obs,
        chains=posterior.space.evaluate(spec.targets, chains.draws) if chains else None,
        health=health(chains) if chains else None,
        curves=_closed_forms(solution, targets),
        scales=targets.scales,
        targets=targets,
    )


def expansion_of(solution: Solution, targets: Targets, marginal: Gaussian) -> Expansion:
    """Of the posterior's leading piece."""
    density = solution.posterior.density.take(np.array([solution.leading]))

    centre = recentred(density.score, density.information, solution.laplace, density.columns.p)
    found = expand(density.score, density.information, centre, targets, marginal)
    if solution.estimate.separated:  # more rows like these would be just as separated
        exists = solution.estimate.exists(solution.spec.targets)[0]
        return replace(found, offset=np.where(exists, found.offset, np.nan))
    if not density.penalty.flat:
        return found
    # With no prior, any change of width comes from the scales' move, so it is the nuisance's.
    widening = (1 + found.stretch) * (1 + found.widening) - 1
    return replace(found, stretch=np.zeros_like(widening), widening=widening)


def _closed_forms(solution: Solution, targets: Targets) -> list[Curve | None] | None:
    posterior = solution.posterior
    if not is_exact(posterior) or len(posterior.owner) > 1:
        return None
    (df,), (stretch,) = student_form(posterior)
    means = targets.weights @ solution.laplace.mean
    scales = np.sqrt(solution.laplace.variances(targets.weights) * stretch)
    return [
        Curve.exact(partial(_log_student, mean, scale, df), mean, scale) if each.linear else None
        for each, mean, scale in zip(targets.members, means, scales, strict=True)
    ]


def _log_student(mean: float, scale: float, df: float, points: Floats) -> Floats:
    squares = ((points - mean) / scale) ** 2
    return -squares / 2 if np.isinf(df) else -(df + 1) / 2 * np.log1p(squares / df)
