"""From quantiles of a target's tangent to quantiles of the target itself.

A quantile r standard errors along the tangent becomes the target's extreme over the ellipsoid of
that radius. For a ratio of Gaussian estimates this is Fieller's interval, and for a monotone
function of one coefficient it is the function of that coefficient's quantile.
"""

import numpy as np

from bayeslin.arrays import Floats
from bayeslin.inference.gaussian import Gaussian
from bayeslin.targets import Targets

_STEP = 0.01
"""For second differences, in standard errors."""
_BIAS = 1.0
"""A first-order bias is not believed past this many standard errors."""
_TOLERANCE = 1e-3
"""In standard errors: the search stops when its next step promises less."""
_ITERATIONS, _CREEPING = 60, 1e-5
"""A search that still gains after this many steps, when they have shrunk to this share of the way,
is closing in on a pole."""


def curved_quantiles(target: Targets, around: Gaussian, tangent: Floats) -> Floats:
    """Of one target, given (batch, k) quantiles of its tangent at `around.mean`.

    They are infinite where the ellipsoid holds a pole, such as a zero of a denominator.
    """
    centre, root = around.mean, around.root
    level = target.value(centre)
    slope = np.vecmat(target.gradient(centre)[:, 0], root)
    se = np.linalg.norm(slope, axis=1, keepdims=True)
    # Curvature across the gradient moves the estimate's median; curvature along it does not.
    axes = np.concatenate([root.mT, np.matvec(root, slope / se)[:, None]], axis=1)
    ends = target.value(centre[:, None] + _STEP * np.array([axes, -axes]))[..., 0]
    curvature = (ends.sum(axis=0) - 2 * level) / (_STEP**2 * se)
    bias = (curvature[:, :-1].sum(axis=1) - curvature[:, -1]) / 2
    radius = (tangent - level) / se - _BIAS * np.tanh(bias[:, None] / _BIAS)
    owner = np.repeat(np.arange(len(centre)), tangent.shape[1])
    found = _extreme(target, centre[owner], root[owner], slope[owner], radius.ravel())
    return found.reshape(tangent.shape)


def _extreme(
    target: Targets, centre: Floats, root: Floats, slope: Floats, radius: Floats
) -> Floats:
    """The highest value within each positive radius, and the lowest within each negative one.

    Each step heads for the ellipsoid's best point under the present gradient (Frank and Wolfe).
    """
    sign, se = np.where(radius < 0, -1.0, 1.0), np.linalg.norm(slope, axis=1)
    best, u, share = target.value(centre)[:, 0], np.zeros_like(centre), np.ones(len(centre))
    live = np.flatnonzero(np.isfinite(radius))
    for iteration in range(_ITERATIONS):
        unit = slope[live] / np.linalg.norm(slope[live], axis=1, keepdims=True)
        step = share[live, None] * (radius[live, None] * unit - u[live])
        promise = sign[live] * np.vecdot(step, slope[live])
        going = promise > _TOLERANCE * se[live] * (iteration > 0)
        live, step = live[going], step[going]
        if not len(live):
            break
        theta = centre[live] + np.matvec(root[live], u[live] + step)
        value = target.value(theta)[:, 0]
        better = sign[live] * (value - best[live]) > 0
        share[live] = np.where(better, np.minimum(2 * share[live], 1), share[live] / 2)
        moved = live[better]
        best[moved], u[moved] = value[better], u[moved] + step[better]
        slope[moved] = np.vecmat(target.gradient(theta[better])[:, 0], root[moved])
    poles = live[share[live] < _CREEPING]
    best[poles] = sign[poles] * np.inf
    return np.where(np.isfinite(radius), best, np.nan)
