"""Selecting how much to regularise a functional of a linear model's coefficients."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bayeslin.arguments import one_of
from bayeslin.arrays import Floats
from bayeslin.cutoff.clock import Clock, root_mean_square
from bayeslin.cutoff.inputs import finite_numbers
from bayeslin.cutoff.noise import MIN_NOISE_TERMS, given_sigma, nonzero
from bayeslin.cutoff.paths import steps_of
from bayeslin.cutoff.result import LinearSelection, Trace
from bayeslin.cutoff.rules import Depth, Plan, Rule
from bayeslin.cutoff.running import run, trace
from bayeslin.errors import InputError, warn

SMOOTHERS = ("spectral", "ridge", "landweber")
MAX_RANK = 5000
"""Time grows as the cube of the rank, and memory as its square."""
EPSILON = float(np.finfo(float).eps)
_NEGLIGIBLE_PART = 1e-6
"""Of a functional's norm, inside or outside the design's row space. Rounding can leave as much."""
_EXACT_FIT = 100 * EPSILON
"""Residuals this small beside the responses are the rounding error of the projection."""
_ZERO_LOADING = 1e-11
"""Beside the largest. Smaller ones are rounding error, and must not set the clock's unit."""


class _Path(NamedTuple):
    """A smoother's path as the kernel sees it: the estimates are partial sums of `terms`."""

    plan: Plan
    terms: Floats
    noise_scale: float
    parameters: Floats


def select_linear(
    x: ArrayLike,
    z: ArrayLike,
    functional: ArrayLike,
    sigma: float | str,
    *,
    smoother: str = "spectral",
    rule: str = "golubev",
    depth: Depth = 2,
    h: float = 0.1,
    power: float = 1,
) -> LinearSelection:
    """Estimate `<functional, beta>` in `z = x beta + sigma xi`, choosing how much to smooth.

    Every smoother damps the directions in which `x'x` is small, so it assumes that beta has little
    there, and it depends on the units of the columns of `x`. Every path ends at least squares.

    Args:
        x: The design, (n, m). No intercept is added.
        z: The n responses, or one set of them to a row.
        functional: The m coefficients of the functional.
        sigma: The noise sd, or "estimate" for that of the least-squares residuals.
        smoother: "spectral" keeps the leading principal components; "ridge" lowers a penalty;
            "landweber" continues a gradient descent. The last two take no eigendecomposition.
        rule: As in `select`, like `depth`, `h` and `power`. Akaike's needs the spectral smoother.

    >>> x = np.diag([10.0, 5.0, 0.01])
    >>> chosen = select_linear(x, [20.0, 15.0, 0.4], [1, 1, 1], sigma=1.0, rule="akaike")
    >>> chosen.cutoff, round(chosen.estimate, 6)
    (2, 5.0)
    """
    checked = Rule.checked(rule, depth, h, power)
    if one_of("smoother", smoother, SMOOTHERS) != "spectral" and rule == "akaike":
        raise InputError(f"Akaike's rule counts terms: use the spectral smoother, not {smoother}.")
    design, responses, target = _checked_model(x, z, functional)
    sigmas = given_sigma(sigma)

    # Work at unit scale, so that no square overflows; `gain` restores the estimate's units.
    design_size, target_size = float(np.abs(design).max()), float(np.abs(target).max())
    gain, target = target_size / design_size, target / target_size
    basis, factor = _reduce(design / design_size)
    rows = np.atleast_2d(responses)
    reduced = rows @ basis
    if sigmas is None:
        sigmas = _residual_sigma(rows, reduced @ basis.T, len(factor))
    least_squares = _least_squares_vector(factor, target)
    if smoother == "spectral":
        path = _spectral(checked, factor, reduced, target)
    else:
        path = _ordered(checked, smoother, factor, reduced, target, least_squares)

    noise, clock = sigmas * path.noise_scale, path.plan.clock
    cutoffs, sums = run(path.plan, path.terms, noise, name="z")
    estimates = gain * clock.unit * sums
    sds = gain * clock.unit * noise * np.sqrt(clock.at(cutoffs))
    parameters = path.parameters[cutoffs - 1]
    if smoother == "ridge":
        parameters = parameters * design_size * design_size
    tracer = partial(_trace, path, noise, gain)
    if responses.ndim == 1:
        choice = cutoffs.item(), estimates.item(), sds.item()
        return LinearSelection(*choice, checked, tracer, sigmas.item(), parameters.item())
    noises = sigmas if isinstance(sigma, str) else sigmas.item()
    return LinearSelection(cutoffs, estimates, sds, checked, tracer, noises, parameters)


def _checked_model(
    x: ArrayLike, z: ArrayLike, functional: ArrayLike
) -> tuple[Floats, Floats, Floats]:
    design = finite_numbers("x", x, dimensions=(2,))
    responses = finite_numbers("z", z)
    target = finite_numbers("functional", functional, dimensions=(1,))
    n, m = design.shape
    if responses.shape[-1] != n:
        raise InputError(f"x has {n} rows, so z needs {n} to a row; got shape {responses.shape}.")
    if len(target) != m:
        raise InputError(f"x has {m} columns, but functional has {len(target)} entries.")
    if min(n, m) > MAX_RANK:
        raise InputError(f"x is {n:,} by {m:,}; its shorter side is limited to {MAX_RANK:,}.")
    for name, array in ("x", design), ("functional", target):
        if not array.any():
            raise InputError(f"{name} is all zero, so there is nothing to estimate.")
    return design, responses, target


def _reduce(design: Floats) -> tuple[Floats, Floats]:
    """`design = basis @ factor` to rounding: orthonormal columns, and as many rows as its rank."""
    from scipy.linalg import qr

    basis, triangle, order = qr(design, mode="economic", pivoting=True)
    pivots = np.abs(triangle.diagonal())
    rank = np.count_nonzero(pivots > max(design.shape) * EPSILON * pivots[0])
    return basis[:, :rank], triangle[:rank, np.argsort(order)]


def _residual_sigma(responses: Floats, fitted: Floats, rank: int) -> Floats:
    n = responses.shape[1]
    if n == rank:
        raise InputError(
            f"sigma cannot be estimated: x has rank {rank} and as many rows, which leaves no "
            "residuals. Give sigma as a number."
        )
    sigmas = root_mean_square(responses - fitted) * np.sqrt(n / (n - rank))
    sigmas[sigmas < _EXACT_FIT * root_mean_square(responses)] = 0
    nonzero(sigmas, "x fits z exactly")
    if n - rank < MIN_NOISE_TERMS:
        warn(f"sigma rests on only {n - rank} residual degrees of freedom; it is treated as exact.")
    return sigmas


def _least_squares_vector(factor: Floats, target: Floats) -> Floats:
    """The u that best solves `factor' u = target`. The data say nothing of the remainder."""
    from scipy.linalg import qr, solve_triangular

    basis, triangle = qr(factor.T, mode="economic")
    seen = basis.T @ target
    unseen = np.linalg.norm(target - basis @ seen) / np.linalg.norm(target)
    if np.linalg.norm(seen) < _NEGLIGIBLE_PART:
        raise InputError("functional is orthogonal to every row of x: the data say nothing of it.")
    if unseen > _NEGLIGIBLE_PART:
        warn(
            f"functional is not identified: a share of {unseen:.2g} of its norm lies outside the "
            "row space of x. The estimate takes beta to be zero in those directions."
        )
    return solve_triangular(triangle, seen)


def _spectral(rule: Rule, factor: Floats, reduced: Floats, target: Floats) -> _Path:
    """Component k is `<e_k, x'z> / sqrt(lambda_k)`, with weight `<a, e_k> / sqrt(lambda_k)`."""
    left, singular, right = np.linalg.svd(factor, full_matrices=False)
    loadings = right @ target
    loadings[np.abs(loadings) < _ZERO_LOADING * np.abs(loadings).max()] = 0
    plan = Plan(rule, Clock.of(len(singular), loadings / singular))
    return _Path(plan, reduced @ left, 1.0, np.arange(1.0, len(singular) + 1))


def _ordered(
    rule: Rule, name: str, factor: Floats, reduced: Floats, target: Floats, least_squares: Floats
) -> _Path:
    """Ridge or Landweber, closed by least squares: a penalty of zero, or endless iterations."""
    from bayeslin.cutoff.smoothers import Smoothers

    smoothers = Smoothers(factor, target)
    parameters, vectors = smoothers.ridge() if name == "ridge" else smoothers.landweber()
    parameters = np.append(parameters, 0.0 if name == "ridge" else np.inf)
    vectors = np.vstack([vectors, least_squares])
    unit = smoothers.unit_variance() ** 0.5
    ticks = np.maximum.accumulate(((vectors / unit) ** 2).sum(axis=1))
    plan = Plan(rule, Clock(ticks), vectors / unit)
    return _Path(plan, steps_of(reduced @ vectors.T), unit, parameters)


def _trace(path: _Path, noise: Floats, gain: float, row: int) -> Trace:
    seen = trace(path.plan, path.terms, noise, row)
    criterion = seen.criterion if path.plan.grid is None else gain * seen.criterion
    return Trace(gain * seen.path, gain * seen.sd, seen.candidates, criterion)
