"""The fast path of the importance engine, for posteriors that are nearly Gaussian.

Under a Gaussian proposal every Hermite polynomial of a standardised target has mean zero. So the
posterior's Hermite moments are the means of (w - 1) He_k, whose noise vanishes as the weights w
flatten, for all targets at once. Four moments then give the quantiles (Cornish and Fisher).
"""

from collections.abc import Sequence

import numpy as np

from bayeslin.arrays import Floats, Ints
from bayeslin.inference.effort import WORST_ERROR, Effort
from bayeslin.inference.gaussian import log_determinant
from bayeslin.inference.marginals import SCORES, Marginals
from bayeslin.inference.posterior import Posterior

_FIRST_PAIRS = 64
_UNEVEN = 2.5
"""The variance of the weights beyond which this path gives up."""
_DRAW_ENTRIES = 2**22


def cornish_fisher(skewness: Floats, kurtosis: Floats, z: Floats) -> Floats:
    """Standardised quantiles at Phi(z), along a new last axis, from two standardised cumulants."""
    terms = np.array([z, (z**2 - 1) / 6, (z**3 - 3 * z) / 24, (5 * z - 2 * z**3) / 36])
    table = np.stack([np.ones_like(skewness), skewness, kurtosis, skewness**2], axis=-1) @ terms
    if (table[..., 1:] < table[..., :-1]).any():  # far out, the polynomial can fold back
        middle = len(z) // 2
        np.maximum.accumulate(table[..., middle:], axis=-1, out=table[..., middle:])
        np.minimum.accumulate(table[..., middle::-1], axis=-1, out=table[..., middle::-1])
    return table


def by_moments(
    posterior: Posterior,
    rows: Ints,
    functionals: Floats,
    rngs: Sequence[np.random.Generator],
    effort: Effort,
) -> tuple[Marginals, Floats]:
    """The marginals and log mass of the pieces in `rows`; NaN for all that this path cannot vouch for.

    The draws double until the error is within tolerance. `rngs` has a stream for each member.
    """
    count, size = len(posterior.owner), posterior.frame.size
    out, log_mass = Marginals.blank(count, len(functionals)), np.full(count, np.nan)
    mean, root = posterior.bulk.mean, posterior.bulk.root
    loadings = functionals @ root
    scale = np.sqrt(np.vecdot(loadings, loadings))
    loadings /= scale[..., None]
    most = min(effort.budget(posterior.cost), _DRAW_ENTRIES // len(functionals))

    t, log_w = np.empty((len(rows), len(functionals), 0), np.float32), np.empty((len(rows), 2, 0))
    while len(rows):
        pairs = max(t.shape[-1], _FIRST_PAIRS)
        z, more = np.empty((len(rows), pairs, size)), np.empty((len(rows), 2, pairs))
        for i, row in enumerate(rows):
            rngs[posterior.owner[row]].standard_normal(out=z[i])
            steps = z[i] @ root[row].T
            more[i] = posterior.density.log_grid(
                row, mean[row, None], steps, posterior.single[row]
            )[0]
        t = np.concatenate([t, loadings[rows] @ z.mT], axis=-1, dtype=np.float32)
        log_w = np.concatenate([log_w, more + np.vecdot(z, z)[:, None] / 2], axis=-1)

        top = log_w.max(axis=(1, 2), keepdims=True)
        w = np.exp(log_w - top)
        average = w.mean(axis=(1, 2), keepdims=True)
        w = (w / average).astype(np.float32)
        odd, even = (w[:, 0] - w[:, 1]) / 2, (w[:, 0] + w[:, 1]) / 2 - 1
        uneven = (odd**2 + even**2).mean(axis=1)
        error = _endpoint_error(t, odd, even, uneven)
        typical = np.sqrt((error**2).mean(axis=1))
        last = 2 * t.shape[-1] > most
        done = typical <= (WORST_ERROR if last else effort.tolerance)
        if done.any():
            ready = rows[done]
            found, mild = _summarise(t[done], odd[done], even[done], loadings[ready], effort)
            centre, unit = mean[ready] @ functionals.T, scale[ready]
            marginals = Marginals(
                centre + unit * found.mean,
                unit * found.sd,
                centre[..., None] + unit[..., None] * found.table,
                error[done],
                found.covariance * unit[..., None] * unit[:, None],
            )
            out.put(ready[mild], marginals.take(mild))
            volume = log_determinant(root[ready]) + size * np.log(2 * np.pi) / 2
            log_mass[ready[mild]] = ((top + np.log(average))[done, 0, 0] + volume)[mild]
        going = ~done & (uneven < _UNEVEN) & (not last)
        rows, t, log_w = rows[going], t[going], log_w[going]
    return out, log_mass


def _endpoint_error(t: Floats, odd: Floats, even: Floats, uneven: Floats) -> Floats:
    """The delta-method error of a 95% endpoint, at least what independent weights would give."""
    square = t * t
    odd_part = square * (0.474 * square - 0.421) ** 2  # He1 + 0.474 He3
    even_part = (square - 1) ** 2  # 0.98 He2; He4 adds little
    pairs = t.shape[-1]
    variance = (np.matvec(odd_part, odd**2) + np.matvec(even_part, even**2)) / pairs
    return np.sqrt(np.maximum(variance, 3 * uneven[:, None]) / pairs)


def _summarise(
    t: Floats, odd: Floats, even: Floats, loadings: Floats, effort: Effort
) -> tuple[Marginals, np.ndarray]:
    """Marginals in the proposal's units, and whether each member's are mild enough to trust."""
    pairs, square = t.shape[-1], t * t
    m1 = np.matvec(t, odd) / pairs
    m2 = 1 + np.matvec(square, even) / pairs
    m3 = np.matvec(t * (square - 3), odd) / pairs + 3 * m1
    m4 = np.matvec(square * (square - 6), even) / pairs + 6 * m2 - 3
    variance = (m2 - m1**2).astype(float)
    sd = np.sqrt(variance)
    skewness = (m3 - 3 * m1 * m2 + 2 * m1**3) / (variance * sd)
    kurtosis = (m4 - 4 * m1 * m3 + 6 * m1**2 * m2 - 3 * m1**4) / variance**2 - 3
    table = m1[..., None] + sd[..., None] * cornish_fisher(skewness, kurtosis, SCORES)
    covariance = loadings @ loadings.mT + (t * even[:, None]) @ t.mT / pairs
    covariance -= m1[..., None] * m1[:, None]
    mild = (np.abs(skewness) <= effort.skewness) & (np.abs(kurtosis) <= 2 * effort.skewness)
    mild &= np.abs(variance - 1) < 0.35
    return Marginals(m1, sd, table, np.zeros_like(sd), covariance), mild.all(axis=1)
