"""Distances from the Gaussian over several parameters at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from bayeslin.arrays import Floats
from bayeslin.diagnostics.marginal import TOLERANCE, Slices
from bayeslin.diagnostics.measured import GROUPS, Measured, by_group, error_of, leave_one_out
from bayeslin.inference.gaussian import Gaussian
from bayeslin.inference.proposal import Piece, Proposal, Weighted, sample_all, spherical

_WORK = 1.5e9
"""Roughly the nanoseconds that one distance may take."""
_DRAW_ENTRIES = 2**22
_TARGETS_TOLERANCE = 0.003
_ANCHORS = 8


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
        total = drawn.log_density if len(pieces) == 1 else log_total(pieces, drawn.points)
        values = _excess(drawn.log_weights, gaussian.log_density(drawn.points) - total)
        error = float(error_of(values[1:] - values[0]))
        wanted = min(1.3 * drawn.pairs * (error / TOLERANCE) ** 2, most)
        if not error > TOLERANCE or wanted < 1.1 * drawn.pairs:
            return Measured(float(values[0]), max(error, 1e-6), 2 * drawn.pairs), drawn
        drawn = Weighted.join([drawn, sample_all(pieces, shares, rng, int(wanted) - drawn.pairs)])


def log_total(pieces: Sequence[Piece], points: Floats) -> Floats:
    """The log of the pieces' sum, at any array of points."""
    flat, centre = points.reshape(-1, points.shape[-1]), pieces[0].proposal.mean[None]
    logs = [piece.log_grid(centre, flat - centre)[0, 0] for piece in pieces]
    return logsumexp(logs, axis=0).reshape(points.shape[:-1])


def targets_distance(
    pieces: Sequence[Piece],
    shares: Floats,
    functionals: Floats,
    gaussian: Gaussian,
    rng: np.random.Generator,
) -> Measured:
    """The total variation over several targets: draws of them, with the nuisance integrated out.

    Both samples are enlarged, the one that errs more by more, until the error is within
    tolerance or the work is spent.
    """
    slices = [Slices(piece, functionals) for piece in pieces]
    most = _WORK / (4 * GROUPS * pieces[0].cost * len(pieces))
    outer, inner = 24, 4
    while True:
        value, noise, bias = _nested(slices, shares, gaussian, rng, outer, inner)
        error, room = float(np.hypot(noise, bias)), most / (outer * inner)
        if not error > _TARGETS_TOLERANCE or room < 2:
            return Measured(value, max(error, 1e-6), 4 * GROUPS * outer * inner)
        growth = np.clip(1.3 * (error / _TARGETS_TOLERANCE) ** 2, 2, room)
        # The standard error holds some of the inner noise too, so the inner sample always grows.
        share = 0.8 if bias > noise else 0.4
        outer, inner = int(outer * growth ** (1 - share)), 2 * round(inner * growth**share / 2)


def _nested(
    slices: Sequence[Slices],
    shares: Floats,
    gaussian: Gaussian,
    rng: np.random.Generator,
    outer: int,
    inner: int,
) -> tuple[float, float, float]:
    """The distance, its standard error, and how much the inner integral's noise may have added.

    Halving the inner draws shows the last.
    """
    margins = [Proposal(each.centre, each.scale, each.piece.proposal.df) for each in slices]

    def log_proposal(points: Floats) -> Floats:
        return logsumexp([each.log_density(points) for each in margins], b=shares[:, None], axis=0)

    anchors = _mixture_draws(margins, shares, _ANCHORS // 2, rng)
    at_anchors = log_proposal(anchors)
    log_p, log_q, log_g = np.empty((2, 2, outer, GROUPS)), *np.empty((2, 2, outer, GROUPS))
    for group in range(GROUPS):
        points = _mixture_draws(margins, shares, outer, rng)
        every = np.vstack([anchors, points])
        terms = np.array(
            [
                each.log_terms(
                    np.linalg.solve(each.scale, (every - each.centre).T).T, *each.draw(rng, inner)
                )
                for each in slices
            ]
        )
        for k, used in enumerate((inner, inner // 2)):
            level = np.logaddexp.reduce(terms[..., :used], axis=(0, 2))
            # A group's shared inner draws scale its whole density, which is no part of the shape.
            # Points that all groups share measure that scale without adding noise of their own.
            scale = np.logaddexp.reduce(level[:_ANCHORS] - at_anchors)
            log_p[k, ..., group] = (level[_ANCHORS:] - scale).reshape(2, -1)
        log_q[..., group] = log_proposal(points).reshape(2, -1)
        log_g[..., group] = gaussian.log_density(points).reshape(2, -1)
    full, half = (
        _excess((each - log_q).reshape(2, -1), (log_g - each).reshape(2, -1)) for each in log_p
    )
    return float(full[0]), float(error_of(full[1:] - full[0])), 2 * abs(half[0] - full[0])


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
    pieces: Sequence[Piece],
    drawn: Weighted,
    functionals: Floats,
    gaussian: Gaussian,
    values: Floats | None = None,
) -> Moments:
    """Of the targets, against their Gaussian. If they are not linear, give their drawn `values`."""
    whiten, linear = np.linalg.inv(gaussian.root), values is None
    z = ((drawn.points @ functionals.T if values is None else values) - gaussian.mean) @ whiten.T
    z = np.concatenate([np.ones((*z.shape[:2], 1)), z], axis=-1)
    weights = drawn.weights.reshape(2, -1)
    known = np.zeros((z.shape[-1],) * 2)
    proposal = pieces[0].proposal
    if linear and len(pieces) == 1 and np.isinf(proposal.df):  # a control variate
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
