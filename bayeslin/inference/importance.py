"""The general path of the importance engine: a tuned Student proposal and weighted quantiles."""

from collections.abc import Sequence

import numpy as np

from bayeslin.arrays import Floats
from bayeslin.inference.effort import FIT, WORST_ERROR, Effort
from bayeslin.inference.marginals import Marginals
from bayeslin.inference.proposal import Piece, Weighted, sample_all
from bayeslin.targets import Targets

_DRAW_ENTRIES = 2**23
_TAILS = (None, 3.0, 1.5)
"""The proposals to try in turn, by their degrees of freedom."""


def by_weights(
    pieces: Sequence[Piece],
    shares: Floats,
    targets: Targets,
    rng: np.random.Generator,
    effort: Effort,
) -> Marginals | None:
    """The marginals of a sum of pieces, or None if no proposal gives weights to be trusted."""
    if not pieces:
        return None
    most = min(effort.budget(pieces[0].cost), _DRAW_ENTRIES // len(pieces[0].proposal.mean))
    for df in _TAILS:
        pieces = [piece.tuned(rng, df) for piece in pieces]
        drawn = sample_all(pieces, shares, rng, 1024)
        while drawn.efficiency > 0.005:
            marginals = Marginals.of_draws(targets.value(drawn.draws), drawn.weights)
            error = np.sqrt((marginals.error**2).mean())
            if not error > effort.tolerance or drawn.pairs >= most:  # NaN: a target is undefined
                if not error > WORST_ERROR and drawn.trustworthy():
                    return marginals
                break
            wanted = min(1.2 * drawn.pairs * (error / effort.tolerance) ** 2, most)
            more = sample_all(pieces, shares, rng, int(max(wanted - drawn.pairs, 256)))
            drawn = Weighted.join([drawn, more])
    return None


def tuned_sample(
    pieces: Sequence[Piece], shares: Floats, rng: np.random.Generator, pairs: int
) -> tuple[list[Piece], Weighted]:
    """The pieces with tuned proposals, heavy-tailed if need be, and draws from them."""
    for df in _TAILS:
        tuned = pieces = [piece.tuned(rng, df) for piece in pieces]
        drawn = sample_all(tuned, shares, rng, pairs)
        if drawn.trustworthy():
            break
    return tuned, drawn


def resampled(
    pieces: Sequence[Piece], shares: Floats, rng: np.random.Generator, count: int
) -> Floats:
    """`count` draws of equal weight, by systematic resampling."""
    pieces, drawn = tuned_sample(pieces, shares, rng, max((count + 1) // 2, 1024))
    # Uneven weights would repeat draws, so there must be more to pick from.
    wanted = count * min(6 - 5 * drawn.efficiency, 2)
    most = max(min(FIT.budget(pieces[0].cost), _DRAW_ENTRIES // drawn.points.shape[-1]), 4 * count)
    while drawn.ess < 0.9 * wanted and drawn.pairs < most:
        more = min(
            drawn.pairs * (wanted / max(drawn.ess, 1) - 1), 3 * drawn.pairs, most - drawn.pairs
        )
        drawn = Weighted.join([drawn, sample_all(pieces, shares, rng, int(more))])
    picks = np.searchsorted(np.cumsum(drawn.weights), (np.arange(count) + rng.random()) / count)
    return drawn.draws[rng.permutation(np.minimum(picks, len(drawn.draws) - 1))]
