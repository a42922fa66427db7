"""The marginals of a batch's pieces, by whichever importance sampler suits each."""

from collections.abc import Sequence

import numpy as np

from bayeslin.arrays import Floats, Ints
from bayeslin.inference.binned import by_bins
from bayeslin.inference.effort import Effort
from bayeslin.inference.gaussian import Gaussian
from bayeslin.inference.marginals import Marginals
from bayeslin.inference.proposal import Proposal, territories
from bayeslin.models.regression.moments import by_moments
from bayeslin.models.regression.posterior import Posterior
from bayeslin.targets import Targets

_TAILS = (None, 4.0, 2.0)
"""The proposals to try in turn, by their degrees of freedom."""
_FEW_ROWS = 8
"""With fewer rows for each coefficient, heavy-tailed noise leaves heavy tails in the posterior."""


def sampled_pieces(
    posterior: Posterior, located: Targets, rngs: Sequence[np.random.Generator], effort: Effort
) -> tuple[Marginals, Floats]:
    """For linear targets, with each piece's log mass; NaN where neither sampler can tell."""
    alone = np.flatnonzero(~np.isin(posterior.owner, posterior.owner[posterior.shared]))
    pieces, log_mass = by_moments(posterior, alone, located.weights, rngs, effort)
    density = posterior.density
    wild = not density.family.unimodal and density.columns.n < _FEW_ROWS * density.columns.p
    for df in _TAILS[wild:] if effort.binned else ():
        if len(left := np.flatnonzero(np.isnan(log_mass))):
            found, log_mass[left] = _binned(posterior, left, located, rngs, effort, df)
            pieces.put(left, found)
    return pieces, log_mass


def _binned(
    posterior: Posterior,
    left: Ints,
    located: Targets,
    rngs: Sequence[np.random.Generator],
    effort: Effort,
    df: float | None,
) -> tuple[Marginals, Floats]:
    shared, laplace = posterior.shared[left], posterior.laplace
    start = posterior.variational.gaussian.take(left)
    start.mean[shared], start.covariance[shared] = vars(laplace.take(left[shared])).values()

    def log_pairs(some: Ints, centres: Floats, steps: Floats) -> Floats:
        rows = left[some]
        log = posterior.density.log_pairs(rows, centres, steps, posterior.float32[rows])
        for at in np.flatnonzero(shared[some]):
            log[at] += _share(posterior, laplace, rows[at], centres[at] + [steps[at], -steps[at]])
        return log

    streams = [rngs[member] for member in posterior.owner[left]]
    return by_bins(log_pairs, start, located, streams, effort, posterior.cost, df)


def _share(posterior: Posterior, laplace: Gaussian, row: int, points: Floats) -> Floats:
    """The log share of these points that belongs to this mode, among those of its density."""
    modes = posterior.rows_of(posterior.owner[row])
    modes = modes[posterior.component[modes] == posterior.component[row]]
    own = laplace.take(modes)
    proposals = list(map(Proposal, own.mean, own.root))
    return territories(proposals, posterior.log_mass[modes], points)[np.searchsorted(modes, row)]
