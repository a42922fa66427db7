"""The fast path of the importance engine, for targets whose marginals are nearly Gaussian."""

from collections.abc import Sequence

import numpy as np

from bayeslin.algebra.sums import power_sums
from bayeslin.arrays import Floats, Ints
from bayeslin.inference.effort import WORST_ERROR, Effort
from bayeslin.inference.gaussian import log_determinant
from bayeslin.inference.hermite import Draws, Hermite, Standardised
from bayeslin.inference.marginals import Marginals
from bayeslin.models.regression.posterior import Posterior

_FIRST_PAIRS = 8
_FREEDOM = 40
"""With fewer spare rows, an unknown scale gives tails too heavy for a Gaussian proposal."""
_DRAW_ENTRIES = 2**22
_EFFECTIVE = 6
"""The fewest effective pairs of draws whose scatter is believed."""
_ENOUGH, _EVEN = 0.025, 3.0
"""Where the weights' variance is below the second figure, the general path costs less than this
many pairs for each parameter, over the tolerance's square. Past 16 parameters it costs more."""
_CROWDED = 32
"""With more parameters, a replicate's uneven weights would defeat the other samplers too, so this
one draws on until enough of its pairs count."""
_STRAGGLERS, _PATIENCE = 0.04, 4
"""For so small a share of a batch, starting the general path costs this many times as much."""


def _targets(posterior: Posterior, root: Floats, functionals: Floats) -> Standardised:
    variational, columns = posterior.variational, posterior.space.columns
    loadings = functionals @ root
    unit = np.sqrt(np.vecdot(loadings, loadings))
    loadings /= unit[..., None]
    directions = loadings @ root.mT
    second = loadings @ loadings.mT - directions @ variational.information @ directions.mT
    expected = np.empty((len(unit), 4, len(functionals)))
    expected[:, 0] = np.matvec(directions, variational.score)
    expected[:, 1] = np.diagonal(second, axis1=1, axis2=2)
    lean, third = np.zeros_like(directions), variational.third
    (expected[:, 3],), lean[..., : columns.p] = power_sums(
        columns.like(third), directions[..., : columns.p], [(4, variational.fourth)], third
    )
    expected[:, 2] = np.vecdot(lean, directions)
    if (k := posterior.density.sloped) < root.shape[-1]:  # the best steps that hold the scales
        covariance = variational.gaussian.covariance
        pull = np.linalg.solve(covariance[:, k:, k:], covariance[:, k:, :k])
        directions = directions[..., :k] - directions[..., k:] @ pull
        directions /= (np.vecdot(directions, functionals[:, :k]) / unit)[..., None]
    moved = directions @ functionals[:, :k].T / unit[:, None]
    centre = variational.gaussian.mean @ functionals.T
    return Standardised(
        centre,
        unit,
        loadings,
        directions,
        moved,
        second,
        expected,
        lean @ root,
        variational.accurate,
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
    limit = effort.skewness * (0.7 if size <= 3 else 1)
    rows = rows[(np.abs(targets.expected[rows, 2]) <= limit).all(axis=1)]
    most = min(effort.budget(posterior.cost), _DRAW_ENTRIES // max(q, size))
    enough = _ENOUGH * max(size, 8, size**2 / 16) / effort.tolerance**2

    uneven = np.inf if effort.binned and size > _CROWDED else effort.uneven

    drawn, batch = None, len(rows)
    while len(rows):
        pairs = 2 * drawn.pairs if drawn else _FIRST_PAIRS
        z = np.empty((len(rows), pairs // 2 if drawn else pairs, size), np.float32)
        for draws, member in zip(z, posterior.owner[rows], strict=True):
            rngs[member].standard_normal(out=draws, dtype=np.float32)
        own, steps = targets.take(rows), z @ root[rows].mT
        found = density.sloped_pairs(rows, mean[rows], steps, posterior.float32[rows])
        more = Draws.of(own, z, *found)
        drawn = drawn.joined(more) if drawn else more

        estimate, last = Hermite(own, drawn), 2 * pairs > most
        tolerance = WORST_ERROR if last else effort.tolerance
        done = np.sqrt((estimate.error**2).mean(axis=1)) <= tolerance
        done &= (pairs >= _EFFECTIVE * (1 + estimate.uneven)) & (estimate.uneven < uneven)
        if done.any():
            marginals, mild = estimate.marginals(effort.skewness)
            ready = rows[kept := done & mild]
            out.put(ready, marginals.take(kept))
            volume = log_determinant(root[ready]) + size * np.log(2 * np.pi) / 2
            log_mass[ready] = estimate.log_mean[kept] + volume
            done &= mild | (pairs >= 16 * _FIRST_PAIRS)  # or was it only noise?
        # Where few draws will not do for few parameters, the general path is the cheaper.
        needed = pairs * (estimate.usual_error**2).mean(axis=1) / tolerance**2
        needed = np.maximum(needed, 2 * pairs)
        alone = ((needed > enough) & ~done).sum() < _STRAGGLERS * batch
        hopeless = (needed > enough * (_PATIENCE if alone else 1)) & (estimate.uneven < _EVEN)
        going = ~done & (estimate.uneven < uneven) & ~hopeless & (not last)
        rows, drawn = rows[going], drawn.take(going)
    return out, log_mass
