"""A mixed model's posterior, prepared for the check."""

from functools import partial

import numpy as np
from scipy.special import logsumexp

from bayeslin.arrays import Floats, Ints, numerical
from bayeslin.diagnostics.assessment import CheckInput
from bayeslin.diagnostics.marginal import Curve
from bayeslin.diagnostics.mcmc import health
from bayeslin.inference.effort import FIT
from bayeslin.inference.gaussian import Gaussian
from bayeslin.inference.marginals import SCORES, Marginals
from bayeslin.inference.newton import maximise
from bayeslin.inference.nuts import Chains
from bayeslin.models.mixed.differences import Differenced
from bayeslin.models.mixed.engines import MixedPosteriors
from bayeslin.models.mixed.mixture import Laws
from bayeslin.models.mixed.solution import MixedSolution
from bayeslin.theory.prediction import Expansion, delta_method

_STEP = 0.05
"""In posterior sds."""
_CONVERGED = 1e-4
"""The squared last Newton step, in sds. Differences that far apart can place a peak no better."""
_CENTRAL = 2.5
"""The normal scores within which a table's shape is read."""
_LAWS = 256
_HELD = "a variance or a shape is estimated at its limit, where there is no Gaussian"


@numerical
def check_input(solution: MixedSolution, reference: str, chains: Chains | None) -> CheckInput:
    """Where there is no maximum, the reference is the Laplace Gaussian whatever was asked."""
    spec, own, posterior = solution.spec, solution.own, solution.posterior
    targets, best = posterior.locate(spec.targets), own.maximum
    if own.pooled.estimate.separated or not best.found[0]:
        reference = "laplace"
    held = bool(best.at_zero.any() or best.shape_at_limit.any())
    gaussian = _laplace(posterior) if held or reference == "laplace" else best.gaussian.take(0)
    centre = gaussian if reference == "laplace" else best.gaussian.take(0)
    marginal = delta_method(targets, centre)
    found = posterior.integral(spec.targets, FIT)
    expansion = _expansion(found.flat, marginal, predicted=not held and reference == "mle")
    closed = spec.family.least_squares and spec.targets.linear
    return CheckInput(
        pieces=[posterior.piece(0)],
        shares=np.ones(1),
        names=spec.targets.names,
        weights=targets.gradient(gaussian.mean),
        gaussian=gaussian,
        marginal=marginal,
        reference=reference,
        expansion=expansion,
        rows=spec.n_obs,
        chains=posterior.evaluate(spec.targets, chains.draws) if chains else None,
        health=health(chains) if chains else None,
        curves=_curves(found.laws.merged(_LAWS), found.flat) if closed else None,
        scales=targets.scales,
        targets=targets,
        no_joint=_HELD * held,
    )


def _laplace(posterior: MixedPosteriors) -> Gaussian:
    moments, density = posterior.moments(0), posterior.density

    def log(members: Ints, z: Floats) -> Floats:
        return density.log(members, moments.mean[:, None] + moments.root @ z)

    start = np.zeros((1, posterior.size))
    peak = (
        maximise(Differenced(log, posterior.members, _STEP, 0), start, _CONVERGED)
        .gaussian()
        .take(0)
    )
    return Gaussian(moments.mean + moments.root @ peak.mean, peak.project(moments.root).covariance)


def _expansion(found: Marginals, reference: Gaussian, predicted: bool) -> Expansion:
    """The cumulants that fit each target's quantiles, which quadrature gives without sampling.

    They shrink at the usual rates as groups are added. A variance held at zero has no such rate.
    """
    z, se = SCORES[np.abs(SCORES) <= _CENTRAL], np.sqrt(np.diag(reference.covariance))
    table = (found.table[0][:, np.abs(SCORES) <= _CENTRAL] - reference.mean[:, None]) / se[:, None]
    terms = np.array([np.ones_like(z), z, (z**2 - 1) / 6, (z**3 - 3 * z) / 24])
    root = np.exp(-(z**2) / 4)
    shift, scale, third, fourth = np.linalg.lstsq((terms * root).T, (table * root).T)[0]
    zero = np.zeros_like(shift)
    widening = np.where(scale > 1, scale**2 - 1, 2 * np.log(scale))
    offset = zero if predicted else zero + np.nan
    return Expansion(offset, zero, shift, widening, third / scale, fourth / scale)


def _curves(laws: Laws, found: Marginals) -> list[Curve]:
    """A Gaussian response's densities are sums over the nodes."""
    out = []
    for j, (mean, variance) in enumerate(zip(laws.mean[:, 0], laws.variance[:, 0], strict=True)):
        weights = np.broadcast_to(laws.weights, laws.mean.shape)[j, 0]
        df = np.inf if laws.df is None else laws.df.item()
        unit = np.sqrt(np.exp(weights @ np.log(variance)))
        curve = Curve.exact(
            partial(_log_mixture, weights, mean, variance, df), found.mean[0, j], unit
        )
        # An endpoint that is off by e sds moves a near-Gaussian density by at most 0.4 e.
        out.append(Curve(curve.grid, curve.versions, 0.4 * float(found.error[0, j])))
    return out


def _log_mixture(weights: Floats, mean: Floats, variance: Floats, df: float, x: Floats) -> Floats:
    squares = (x[:, None] - mean) ** 2 / variance
    log = -squares / 2 if np.isinf(df) else -(df + 1) / 2 * np.log1p(squares / df)
    return logsumexp(log + np.log(weights) - np.log(variance / variance.min()) / 2, axis=1)
