"""Posteriors in closed form: Gaussian noise with a conjugate prior."""

import numpy as np
from scipy.special import stdtrit

from bayeslin.arrays import Floats
from bayeslin.inference.marginals import PROBABILITIES, SCORES, Marginals
from bayeslin.models.regression.posterior import Posterior


def is_exact(posterior: Posterior) -> bool:
    """Known noise makes each piece Gaussian; unknown noise and a flat prior make it Student."""
    family = posterior.density.family
    return family.least_squares and (not family.free or posterior.density.penalty.flat)


def student_form(posterior: Posterior) -> tuple[Floats, Floats]:
    """Each piece's degrees of freedom, and its squared scale over its Laplace variance."""
    ones = np.ones(len(posterior.owner))
    if not posterior.density.family.free:
        return np.inf * ones, ones
    rows = posterior.density.w.sum(axis=1) * ones
    df = rows - posterior.space.columns.p
    return df, rows / df


def exact_marginals(posterior: Posterior, functionals: Floats) -> Marginals:
    """Of every piece, for functionals of the coefficients."""
    df, stretch = student_form(posterior)
    laplace = posterior.laplace.project(functionals)
    square = laplace.covariance * stretch[:, None, None]
    scale = np.sqrt(np.diagonal(square, axis1=1, axis2=2))
    distinct, which = np.unique(df, return_inverse=True)
    quantiles = stdtrit(distinct[:, None], PROBABILITIES) if np.isfinite(df[0]) else SCORES[None]
    inflation = np.where(df > 2, 1 / (1 - 2 / np.maximum(df, 3)), np.inf)
    return Marginals(
        laplace.mean,
        scale * np.sqrt(inflation)[:, None],
        laplace.mean[..., None] + scale[..., None] * quantiles[which, None],
        np.zeros_like(scale),
        square * inflation[:, None, None],
    )


def exact_draws(posterior: Posterior, rng: np.random.Generator, count: int) -> Floats:
    """Draws of a single posterior, in antithetic pairs, shuffled."""
    p, pairs = posterior.space.columns.p, (count + 1) // 2
    shares = posterior.shares(0)
    piece = rng.choice(len(shares), pairs, p=shares)
    centre, steps = posterior.mode.point[piece], rng.standard_normal((pairs, posterior.space.size))
    for row, root in enumerate(posterior.laplace.root):
        steps[piece == row] = steps[piece == row] @ root.T
    if posterior.density.family.free:
        df, stretch = student_form(posterior)
        ratio = np.sqrt((df * stretch)[piece] / rng.chisquare(df[piece]))  # sigma over its mode
        steps *= ratio[:, None]
        steps[:, p], centre[:, p] = 0, centre[:, p] + np.log(ratio)
    return rng.permutation(np.vstack([centre + steps, centre - steps]))[:count]
