"""Distances from the Gaussian over several parameters at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from bayeslin.arrays import Floats
from bayeslin.diagnostics.jackknife import GROUPS, Measured, by_group, error_of, leave_one_out
from bayeslin.diagnostics.marginal import TOLERANCE, Slices
from bayeslin.inference.gaussian import Gaussian
from bayeslin.inference.proposal import Piece, Proposal, Weighted, sample_all, spherical

_WORK = 1.5e9
"""Roughly the nanoseconds that one distance may take."""
_DRAW_ENTRIES = 2**22


@dataclass(frozen=True)
class Moments:
    """The two quantities that Panov's Theorem 9 bounds, with E the efficient information."""

    mean: Measured
    """|E^(1/2) (posterior mean - centre)|^2."""
    covariance: Measured
    """The operator norm of I - E^(1/2) Cov E^(1/2)."""


def _excess(log_weights: Floats, log_ratio: Floats) -> Floats:
    """E_posterior (1 - gauss / posterior)+, in full and without each group.

    `log_ratio` is the log of the Gaussian over the unnormalised posterior. The integrand is
    bounded, and the normalising constant comes from the same draws.
    """
    top = log_weights.max()
    weights = np.exp(log_weights - top)
    totals = leave_one_out(by_group(weights.sum(axis=0)))
    log_ratio = np.where(weights > 0, log_ratio, np.inf)
    out = np.empty(GROUPS + 1)
    for k, total in enumerate(totals):
        log_mass = top + np.log(total / weights.size)
        terms = weights * np.clip(-np.expm1(log_ratio + log_mass), 0, None)
        out[k] = leave_one_out(by_group(terms.sum(axis=0)))[k] / total
    return out


def joint_distance(
    pieces: Sequence[Piece],
    shares: Floats,
    drawn: Weighted,
    gaussian: Gaussian,
    rng: np.random.Generator,
) -> tuple[Measured, Weighted]:
    """The total variation over all parameters, and the draws, extended as far as it needed."""
    most = min(_WORK / (2 * pieces[0].cost), _DRAW_ENTRIES / len(gaussian.mean))
    while True:
        total = drawn.log_density if len(pieces) == 1 else _summed(pieces, drawn)
        values = _excess(drawn.log_weights, gaussian.log_density(drawn.points) - total)
        error = float(error_of(values[1:] - values[0]))
        wanted = min(1.3 * drawn.pairs * (error / TOLERANCE) ** 2, most)
        if not error > TOLERANCE or wanted < 1.1 * drawn.pairs:
            return Measured(float(values[0]), max(error, 1e-6), 2 * drawn.pairs), drawn
        drawn = Weighted.join([drawn, sample_all(pieces, shares, rng, int(wanted) - drawn.pairs)])


def _summed(pieces: Sequence[Piece], drawn: Weighted) -> Floats:
    centre = pieces[0].proposal.mean[None]
    return logsumexp(
        [
            [piece.log_grid(centre, half - centre)[0, 0] for half in drawn.points]
            for piece in pieces
        ],
        axis=0,
    )


def targets_distance(
    pieces: Sequence[Piece],
    shares: Floats,
    functionals: Floats,
    gaussian: Gaussian,
    rng: np.random.Generator,
) -> Measured:
    """The total variation over several targets: draws of them, with the nuisance integrated out.

    The inner integral's noise would add to the distance. Halving its draws shows by how much,
    and that goes into the error.
    """
    slices = [Slices(piece, functionals) for piece in pieces]
    margins = [Proposal(each.centre, each.scale, each.piece.proposal.df) for each in slices]
    evaluations = _WORK / (4 * GROUPS * pieces[0].cost * len(pieces))
    inner = int(np.clip(evaluations**0.4, 4, 64)) // 2 * 2
    outer = int(np.clip(evaluations / inner, 8, 512))
    log_p, log_q, log_g = np.empty((2, 2, outer, GROUPS)), *np.empty((2, 2, outer, GROUPS))
    for group in range(GROUPS):
        points = _mixture_draws(margins, shares, outer, rng)
        terms = [
            each.log_terms(
                np.linalg.solve(each.scale, (points - each.centre).T).T, *each.draw(rng, inner)
            )
            for each in slices
        ]
        proposal = logsumexp(
            [each.log_density(points) for each in margins], b=shares[:, None], axis=0
        )
        for k, used in enumerate((inner, inner // 2)):
            log_p[k, ..., group] = (
                logsumexp(np.array(terms)[..., :used], axis=(0, 2)) - np.log(used)
            ).reshape(2, -1)
        log_q[..., group], log_g[..., group] = (
            proposal.reshape(2, -1),
            gaussian.log_density(points).reshape(2, -1),
        )
    # A group's shared inner draws scale its whole density, which is no part of the shape.
    log_p -= logsumexp(log_p - log_q, axis=(1, 2), keepdims=True)
    full, half = (
        _excess((each - log_q).reshape(2, -1), (log_g - each).reshape(2, -1)) for each in log_p
    )
    error = np.hypot(error_of(full[1:] - full[0]), 2 * (half[0] - full[0]))
    return Measured(float(full[0]), max(float(error), 1e-6), 4 * GROUPS * outer * inner)


def _mixture_draws(
    margins: Sequence[Proposal], shares: Floats, pairs: int, rng: np.random.Generator
) -> Floats:
    """Antithetic pairs: the first half of the rows, then their mirror images."""
    halves = []
    for margin, count in zip(margins, rng.multinomial(pairs, shares), strict=True):
        steps = spherical(rng, count, len(margin.mean), margin.df)[0] @ margin.root.T
        halves.append(margin.mean + np.array([steps, -steps]))
    return np.concatenate(halves, axis=1).reshape(2 * pairs, -1)


def theorem_moments(
    pieces: Sequence[Piece], drawn: Weighted, functionals: Floats, gaussian: Gaussian
) -> Moments:
    """Of the targets, against their Gaussian."""
    whiten = np.linalg.inv(gaussian.root)
    z = (drawn.points @ functionals.T - gaussian.mean) @ whiten.T
    z = np.concatenate([np.ones((*z.shape[:2], 1)), z], axis=-1)
    weights = drawn.weights.reshape(2, -1)
    known = np.zeros((z.shape[-1],) * 2)
    proposal = pieces[0].proposal
    if len(pieces) == 1 and np.isinf(proposal.df):  # the proposal's moments are a control variate
        first = np.append(1, whiten @ (functionals @ proposal.mean - gaussian.mean))
        root = whiten @ functionals @ proposal.root
        known = np.outer(first, first) + np.pad(root @ root.T, ((1, 0), (1, 0)))
        weights = weights - 1 / weights.size
    sums = np.empty((*known.shape, GROUPS))
    for group in range(GROUPS):
        part = z[:, group::GROUPS].reshape(-1, z.shape[-1])
        sums[..., group] = (part.T * weights[:, group::GROUPS].ravel()) @ part
    raw = np.moveaxis(leave_one_out(sums), -1, 0) + known
    raw /= raw[:, :1, :1]
    mean = raw[:, 0, 1:]
    covariance = raw[:, 1:, 1:] - mean[:, :, None] * mean[:, None]
    shift = (mean**2).sum(axis=1)
    noise = error_of(np.linalg.norm(mean[1:] - mean[0], axis=1)) ** 2
    wobble = error_of(np.abs(np.linalg.eigvalsh(covariance[1:] - covariance[0])).max(axis=1))
    spread = np.abs(np.linalg.eigvalsh(covariance[0]) - 1).max()
    return Moments(
        Measured(
            float(shift[0]), float(np.hypot(error_of(shift[1:] - shift[0]), noise)), weights.size
        ),
        Measured(float(spread), float(wobble), weights.size),
    )
