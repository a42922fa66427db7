"""The general path of the importance engine: a tuned Student proposal and weighted quantiles."""

from collections.abc import Sequence

import numpy as np

from bayeslin.arrays import Floats, Ints
from bayeslin.inference.binned import by_bins
from bayeslin.inference.effort import FIT, WORST_ERROR, Effort
from bayeslin.inference.gaussian import Gaussian
from bayeslin.inference.marginals import Marginals
from bayeslin.inference.proposal import Piece, Weighted, sample_all
from bayeslin.targets import Targets

_DRAW_ENTRIES = 2**23
_TAILS = (None, 3.0, 1.5)
"""The proposals to try in turn, by their degrees of freedom."""
_HOPELESS = 0.005
"""Below this efficiency no affordable number of draws would do, so the next proposal is tried."""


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
        while drawn.efficiency > _HOPELESS:
            marginals = Marginals.of_draws(targets.value(drawn.draws, rough=True), drawn.weights)
            error = np.sqrt((marginals.error**2).mean())
            if not error > effort.tolerance or drawn.pairs >= most:  # NaN: a target is undefined
                if not error > WORST_ERROR and drawn.trustworthy():
                    return marginals
                break
            wanted = min(1.2 * drawn.pairs * (error / effort.tolerance) ** 2, most)
            more = sample_all(pieces, shares, rng, int(max(wanted - drawn.pairs, 256)))
            drawn = Weighted.join([drawn, more])
    return None


def by_weights_each(
    posteriors: Sequence[tuple[Sequence[Piece], Floats]],
    targets: Targets,
    rngs: Sequence[np.random.Generator],
    effort: Effort,
) -> Marginals:
    """`by_weights` for several, with NaN for None. Those that can be binned go together."""
    out = Marginals.blank(len(posteriors), len(targets))
    if effort.binned and targets.linear and all(len(pieces) == 1 for pieces, _ in posteriors):
        lone = [pieces[0] for pieces, _ in posteriors]
        mean, root = (np.array([getattr(x.proposal, k) for x in lone]) for k in ("mean", "root"))

        def log_pairs(rows: Ints, centres: Floats, steps: Floats) -> Floats:
            parts = zip(rows, centres[:, None], steps, strict=True)
            return np.concatenate([lone[row].log_grid(*points) for row, *points in parts])

        start = Gaussian(mean, root @ root.mT)
        out = by_bins(log_pairs, start, targets, rngs, effort, lone[0].cost)[0]
    for at in np.flatnonzero(np.isnan(out.mean[:, 0])).tolist():
        if found := by_weights(*posteriors[at], targets, rngs[at], effort):
            out.put(np.array([at]), found)
    return out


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
