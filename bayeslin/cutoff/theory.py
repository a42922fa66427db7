"""What needs the true terms: the oracle's cutoff and Theorem 1's bound on the risk."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bayeslin.arguments import positive
from bayeslin.arrays import Floats, Ints
from bayeslin.cutoff.clock import Clock
from bayeslin.cutoff.inputs import not_finite, numbers
from bayeslin.cutoff.rules import Depth, Rule


class Oracle(NamedTuple):
    """The oracle's `cutoff`, the `bias` of the estimate there, and the minimum `|bias| + sigma V`.

    Numbers for one sequence, arrays for a batch.
    """

    cutoff: Any
    bias: Any
    criterion: Any


class RiskBound(NamedTuple):
    """Theorem 1: the mean absolute error is at most `leading + C * remainder`.

    The paper leaves the constant C unspecified, so `leading` alone is not a proven bound.
    """

    leading: Any
    remainder: float


def oracle(
    theta: ArrayLike,
    sigma: float,
    *,
    h: float = 0.1,
    weights: ArrayLike | None = None,
    power: float = 1,
) -> Oracle:
    """The first grid point to minimise `|sum of l_k theta_k beyond w| + sigma V(w)`: formula (11).

    Args:
        theta: One true sequence, or one to a row. The other arguments are those of `select`.

    >>> int(oracle([9.0, 6.0, 4.0, 0.1, 0.0], sigma=1.0).cutoff)
    3
    """
    rule = Rule.checked("golubev", 2, h, power)
    grid, biases, penalties, _ = _on_grid(theta, sigma, weights, rule)
    criteria = np.abs(biases) + penalties
    best = criteria.argmin(axis=-1)
    bias = np.take_along_axis(biases, best[..., None], axis=-1)[..., 0]
    return Oracle(grid[best], bias[()], criteria.min(axis=-1))


def risk_bound(
    theta: ArrayLike,
    sigma: float,
    *,
    depth: Depth = 2,
    h: float = 0.1,
    weights: ArrayLike | None = None,
) -> RiskBound:
    """The two terms of Theorem 1's bound on the mean absolute error of Golubev's rule.

    `leading` is `3 min over w of (E(w) + sigma V(w))`. The envelope E(w) is the largest value, over
    chains of `depth` grid points at or after w, of the links' absolute true sums plus the absolute
    bias at the chain's end. `remainder` is `depth * sigma * (log(1 + 1/h) / h)^2`, where no chain
    is deeper than the grid. With weights, the theorem needs `sum of l_k^2 up to w` to grow about
    linearly in w.
    """
    rule = Rule.checked("golubev", depth, h, 1)
    grid, biases, penalties, noise = _on_grid(theta, sigma, weights, rule)
    points = min(rule.depth or len(grid), len(grid))
    chains = np.abs(biases)
    for _ in range(points - 1):
        # |a - b| is the larger of a - b and b - a, so the best next point is a running maximum.
        chains = np.maximum(
            _largest_onward(chains + biases) - biases, _largest_onward(chains - biases) + biases
        )
    leading = 3 * (_largest_onward(chains) + penalties).min(axis=-1)
    k_h = math.log1p(1 / rule.h) / rule.h
    return RiskBound(leading, points * noise * k_h * k_h)


def _largest_onward(values: Floats) -> Floats:
    return np.maximum.accumulate(values[..., ::-1], axis=-1)[..., ::-1]


def _on_grid(
    theta: ArrayLike, sigma: float, weights: ArrayLike | None, rule: Rule
) -> tuple[Ints, Floats, Floats, float]:
    """The grid, the bias and `sigma V` at each of its points, and sigma in the clock's units."""
    terms = numbers("theta", theta)
    clock = Clock.of(terms.shape[-1], weights)
    noise, grid = positive("sigma", sigma) * clock.unit, clock.grid(rule.h)
    with np.errstate(over="ignore", invalid="ignore"):
        weighted = terms if clock.weights is None else terms * clock.weights
        segments = np.add.reduceat(weighted, np.r_[0, grid[:-1]], axis=-1) * clock.unit
        onward = segments[..., ::-1].cumsum(axis=-1)[..., ::-1]
    if not np.isfinite(onward).all():
        raise not_finite("theta", terms)
    biases = np.zeros_like(onward)
    biases[..., :-1] -= onward[..., 1:]
    return grid, biases, noise * rule.envelope(clock.at(grid)), noise
