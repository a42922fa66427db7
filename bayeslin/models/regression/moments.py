"""The fast path of the importance engine, for posteriors that are nearly Gaussian.

Under a Gaussian proposal every Hermite polynomial He_k of a standardised target has mean zero, so
its posterior mean is that of (w - 1) He_k, for importance weights w. To first order w - 1 is
log w, whose products with He_k are known: they are the averaged derivatives of the log posterior.
Only the remainder is left to the draws, and one set of draws serves every target. Four moments
then give the quantiles (Cornish and Fisher).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.inference.effort import WORST_ERROR, Effort
from bayeslin.inference.gaussian import log_determinant
from bayeslin.inference.marginals import SCORES, Marginals, cornish_fisher
from bayeslin.models.regression.posterior import Posterior

_FIRST_PAIRS = 32
_UNEVEN = 3.0
"""The variance of the weights beyond which this path gives up."""
_FREEDOM = 40
"""With fewer spare rows, an unknown scale gives tails too heavy for a Gaussian proposal."""
_DRAW_ENTRIES = 2**22
_CACHE = 2**16


@dataclass(frozen=True, eq=False)
class _Targets:
    """For each piece, the targets as centre + unit * (loadings @ z), with z standard normal."""

    centre: Floats
    unit: Floats
    loadings: Floats
    first: Floats
    """E[log w He_1], and likewise below; `second` is a matrix over pairs of targets."""
    second: Floats
    third: Floats
    fourth: Floats
    lean: Floats
    """E[log w He_2 z]: the part of the third derivative that involves a target twice."""
    controlled: Mask
    """Whether those expectations are accurate enough to use."""

    def take(self, rows: Ints) -> "_Targets":
        return _Targets(*(part[rows] for part in vars(self).values()))


def _targets(posterior: Posterior, root: Floats, functionals: Floats) -> _Targets:
    variational, columns = posterior.variational, posterior.space.columns
    loadings = functionals @ root
    unit = np.sqrt(np.vecdot(loadings, loadings))
    loadings /= unit[..., None]
    directions = loadings @ root.mT
    lean, fourth = np.zeros_like(directions), np.empty_like(unit)
    t = columns.t32 if variational.third.dtype == np.float32 else columns.t
    moves = directions[..., : columns.p].astype(t.dtype)
    width = int(np.clip(2**22 // columns.n, 1, len(functionals)))
    depth = max(_CACHE // (width * columns.n), 1)
    for rows in (slice(i, i + depth) for i in range(0, len(unit), depth)):
        for some in (slice(j, j + width) for j in range(0, len(functionals), width)):
            square = np.square(moves[rows, some] @ t)
            lean[rows, some, : columns.p] = (square * variational.third[rows, None]) @ t.T
            fourth[rows, some] = np.matvec(np.square(square, out=square), variational.fourth[rows])
    return _Targets(
        centre=variational.gaussian.mean @ functionals.T,
        unit=unit,
        loadings=loadings,
        first=np.matvec(directions, variational.score),
        second=loadings @ loadings.mT - directions @ variational.information @ directions.mT,
        third=np.vecdot(lean, directions),
        fourth=fourth,
        lean=lean @ root,
        controlled=variational.accurate,
    )


def by_moments(
    posterior: Posterior,
    rows: Ints,
    functionals: Floats,
    rngs: Sequence[np.random.Generator],
    effort: Effort,
) -> tuple[Marginals, Floats]:
    """The marginals and log mass of the pieces in `rows`; NaN where this path cannot tell.

    The draws double until the error is within tolerance. `rngs` has a stream for each member.
    """
    density, size, q = posterior.density, posterior.space.size, len(functionals)
    out, log_mass = Marginals.blank(len(posterior.owner), q), np.full(len(posterior.owner), np.nan)
    if density.family.free and density.w.sum(axis=1).min() - density.columns.p < _FREEDOM:
        return out, log_mass
    mean, root = posterior.variational.gaussian.mean, posterior.variational.gaussian.root
    targets = _targets(posterior, root, functionals)
    # Draws from a Gaussian rarely visit a long tail, so they cannot be left to reveal one.
    # With few parameters that tail holds nearly all the error, and the general path is cheap.
    limit = effort.skewness * (0.7 if size <= 3 else 1)
    rows = rows[(np.abs(targets.third[rows]) <= limit).all(axis=1)]
    most = min(effort.budget(posterior.cost), _DRAW_ENTRIES // max(q, size))
    tolerance = 1.2 * effort.tolerance  # doubling the draws overshoots by as much, on average

    z, log_w = np.empty((len(rows), 0, size), np.float32), np.empty((len(rows), 2, 0))
    while len(rows):
        new = np.empty((len(rows), max(z.shape[1], _FIRST_PAIRS), size), np.float32)
        for draws, member in zip(new, posterior.owner[rows], strict=True):
            rngs[member].standard_normal(out=draws, dtype=np.float32)
        more = density.log_pairs(rows, mean[rows], new @ root[rows].mT, posterior.float32[rows])
        z = np.concatenate([z, new], axis=1)
        log_w = np.concatenate([log_w, more + np.vecdot(new, new)[:, None] / 2], axis=-1)
        t = targets.loadings[rows].astype(np.float32) @ z.mT

        weights = _Weights(log_w, targets.controlled[rows], size)
        # What a long tail hides from a Gaussian's draws comes to light only slowly.
        hidden = 0.4 * (targets.lean[rows] ** 2).sum(axis=-1) * (_FIRST_PAIRS / t.shape[-1]) ** 0.25
        error = np.hypot(weights.endpoint_error(t), hidden)
        last = 2 * t.shape[-1] > most
        done = np.sqrt((error**2).mean(axis=1)) <= (WORST_ERROR if last else tolerance)
        if done.any():
            ready = rows[done]
            parts = (
                z[done],
                t[done],
                weights.odd[done],
                weights.even[done],
                weights.controlled[done],
            )
            marginals, mild = _summarise(*parts, targets.take(ready), error[done], effort)
            out.put(ready[mild], marginals.take(mild))
            volume = log_determinant(root[ready]) + size * np.log(2 * np.pi) / 2
            log_mass[ready[mild]] = (weights.log_mean[done] + volume)[mild]
            done[done] = mild | (t.shape[-1] >= 8 * _FIRST_PAIRS)  # or was it only noise?
        going = ~done & (weights.uneven < _UNEVEN) & (not last)
        rows, z, log_w = rows[going], z[going], log_w[going]
    return out, log_mass


class _Weights:
    """What is left of w - 1 for the draws to estimate, split by its symmetry within a pair."""

    def __init__(self, log_w: Floats, controlled: Mask, size: int) -> None:
        top = log_w.max(axis=(1, 2), keepdims=True)
        r = (log_w - top).astype(np.float32)
        w = np.exp(r)
        average = w.mean(axis=(1, 2), keepdims=True)
        self.log_mean = (top + np.log(average))[:, 0, 0]
        rest = w / average - 1
        self.uneven = (rest**2).mean(axis=(1, 2))
        self.controlled = controlled & (r.min(axis=(1, 2)) > -30)
        r -= r.mean(axis=(1, 2), keepdims=True)
        np.subtract(rest, r, out=rest, where=self.controlled[:, None, None])
        self.odd, self.even = (rest[:, 0] - rest[:, 1]) / 2, (rest[:, 0] + rest[:, 1]) / 2
        # The remainder is about (log w)^2 / 2. A small sample misses much of its variance, the
        # more so when it lies in few dimensions.
        ratio = np.minimum((3 + 120 / size**2) * self.uneven, 0.5)
        expected = np.where(self.controlled, ratio * self.uneven, 0)
        self.variance = np.maximum((rest**2).mean(axis=(1, 2)), expected)

    def endpoint_error(self, t: Floats) -> Floats:
        """The delta-method error of a 95% endpoint: at least what independent weights give."""
        square, pairs = t * t, t.shape[-1]
        odd = square * (0.474 * square - 0.421) ** 2  # (He1 + 0.474 He3)^2
        even = (square - 1) ** 2  # (0.98 He2)^2; He4 adds little
        variance = (np.matvec(odd, self.odd**2) + np.matvec(even, self.even**2)) / pairs
        return np.sqrt(np.maximum(variance, 3 * self.variance[:, None]) / pairs)


def _missed(z: Floats, t: Floats, he4: Floats, targets: _Targets) -> tuple[Floats, Floats]:
    """What the draws missed of the second and fourth moments that a target's skewness brings.

    The cubic part of log w that involves the target twice puts half its square in the weights.
    That lies far out in the tails, so it is slow to sample, but its moments are known.
    """
    own, total = targets.third, (targets.lean**2).sum(axis=-1)
    k, he2 = own[..., None].astype(np.float32), t * t - 1
    cubic = he2 * (targets.lean.astype(np.float32) @ z.mT) / 2 - k * t * t * t / 3
    swing = (cubic**2 - (total / 2 - own**2 / 3)[..., None].astype(np.float32)) / (2 * t.shape[-1])
    return total - own**2 / 2 - np.vecdot(swing, he2), 3 * total - np.vecdot(swing, he4)


def _summarise(
    z: Floats,
    t: Floats,
    odd: Floats,
    even: Floats,
    controlled: Mask,
    targets: _Targets,
    error: Floats,
    effort: Effort,
) -> tuple[Marginals, Mask]:
    """The marginals, and whether each piece's are mild enough for four moments to describe."""
    pairs, square, known = t.shape[-1], t * t, controlled[:, None]
    he3, he4 = t * (square - 3), square * (square - 6) + 3
    missed2, missed4 = _missed(z, t, he4, targets)
    products = targets.loadings @ targets.loadings.mT + (t * even[:, None]) @ t.mT / pairs
    products += targets.second * known[..., None]
    m1 = np.matvec(t, odd) / pairs + targets.first * known
    m2 = np.diagonal(products, axis1=1, axis2=2) + missed2
    m3 = np.matvec(he3, odd) / pairs + targets.third * known + 3 * m1
    m4 = np.matvec(he4, even) / pairs + targets.fourth * known + missed4 + 6 * m2 - 3

    variance = m2 - m1**2
    sd = np.sqrt(variance)
    skewness = (m3 - 3 * m1 * m2 + 2 * m1**3) / (variance * sd)
    kurtosis = (m4 - 4 * m1 * m3 + 6 * m1**2 * m2 - 3 * m1**4) / variance**2 - 3
    mild = (np.abs(skewness) <= 1.5 * effort.skewness) & (np.abs(kurtosis) <= 3 * effort.skewness)
    mild &= np.abs(variance - 1) < 0.35

    covariance = products - m1[..., None] * m1[:, None]
    mean, sd = targets.centre + targets.unit * m1, targets.unit * sd
    stretch = sd / np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
    table = mean[..., None] + sd[..., None] * cornish_fisher(skewness, kurtosis, SCORES)
    covariance *= stretch[..., None] * stretch[:, None]
    return Marginals(mean, sd, table, error, covariance), mild.all(axis=1)
