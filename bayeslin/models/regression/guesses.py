"""Where Newton's method starts on a regression."""

from functools import singledispatch

import numpy as np

from bayeslin.algebra.factors import solve
from bayeslin.arrays import Floats
from bayeslin.families.base import weighted_mean
from bayeslin.inference.gaussian import positive
from bayeslin.models.regression.density import Density


def regress(density: Density, response: Floats, w: Floats) -> Floats:
    """Weighted least squares of a predictor-scale response on the density's columns."""
    columns = density.columns
    if density.offset is not None:
        response = response - density.offset
    right = (response * w) @ columns.t.T
    if len(w) == 1 and density.family.least_squares:
        return right @ columns.normal(w).inverse[0]
    gram = columns.normal(w).gram * (1 + 1e-13 * np.eye(columns.p))
    if len(gram) == 1:
        return np.linalg.solve(positive(gram[0]), right.T).T
    return solve(positive(gram), right)


@singledispatch
def first_guess(density: Density, size: int, hint: Floats | None = None) -> Floats:
    """A least-squares fit to the linked responses, or to a predictor `hint`, with rough scales.

    A hint could decide between several modes, so a likelihood that can have them takes none.
    """
    family, y, w = density.family, density.y, density.w
    if hint is not None and family.unimodal:
        weights, target = np.ones_like(hint[None]), hint[None]
    else:
        weights, target = w, family.first_predictor(y, w)
        if family.plain and not family.flat_information:
            unit = np.zeros(len(family.free))
            information = family.expected_information(target, unit)
            weights = w * information
            target = target + family.derivatives(y, target, unit).score[0] / information
    coefficients = regress(density, target, weights)
    theta = with_scales(density, np.broadcast_to(coefficients, (size, density.columns.p)).copy())
    if hint is not None and family.canonical:
        return theta
    if (bad := ~np.isfinite(density.log(theta))).any():  # outside the link's range
        theta[bad] = level_guess(density.take(bad))
    return theta


def level_guess(density: Density) -> Floats:
    """The fit that gives every row the average response."""
    y, w = density.y, density.w
    level = density.family.first_predictor(weighted_mean(y, w)[:, None], w.sum(-1, keepdims=True))
    return with_scales(density, regress(density, level * np.ones_like(w), w))


def with_scales(density: Density, coefficients: Floats, w: Floats | None = None) -> Floats:
    """The coefficients, followed by scales that suit their residuals."""
    if not density.family.free:
        return coefficients
    eta = density.predictor(coefficients)
    s = density.family.first_parameters(density.y, density.w if w is None else w, eta)
    return np.hstack([coefficients, s])
