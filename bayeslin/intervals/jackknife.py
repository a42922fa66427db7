"""The one-step jackknife over rows or clusters, with Hansen's adjustment for few of them.

In the scale of the working weights, let a be a target's row of the pseudo-inverse, e the residuals
and H the hat matrix. Column g of A is (I - H_gg)^-1 a_g on unit g's rows, and zero elsewhere. The
standard error is |A'e|: HC3 for rows, CR3 for clusters. With M = A'(I - H)A, dividing it by
sqrt(tr M) / |a| removes its bias under the model, and (tr M)^2 / tr M^2 is Satterthwaite's degrees
of freedom. Neither H nor M is formed: time and memory are linear in the rows.
"""

import numpy as np

from bayeslin.arrays import Floats, numerical
from bayeslin.inference.interfaces import Jackknife
from bayeslin.intervals.deletions import Deletions
from bayeslin.intervals.linearised import (
    CACHE,
    CARRIED,
    SINGULAR,
    Linearised,
    Traces,
    Units,
    overlap,
)

_LOOSE = 2e-3
"""A bound on 1 / df is used if it is this tight. It lengthens a 95% interval by under 0.3%."""
_STEADIER = 0.5
"""How much a binary trial's squared residual varies, against a Gaussian's: exactly so at a chance
of 0.28. With one, binary data overcover; with zero, a wrong mean is covered too seldom."""


@numerical
def jackknife(fit: Linearised, units: Units, adjust: bool = True) -> Jackknife:
    """NaN where one unit carries a target. Unless `adjust`, only `se` is found, more quickly."""
    (_, p, n), q = fit.t.shape, fit.gradient.shape[1]
    out = Jackknife(*np.full((3, len(fit), q), np.nan))
    deletions = None if units.plain_rows else Deletions(units, n, p)
    geometry = (fit.t, fit.weight, fit.covariance, fit.gradient, fit.copies, fit.direction)
    shared = all(part is None or len(part) == 1 for part in geometry)
    count = len(fit) if shared else max(CACHE // (n * (max(p, q) if deletions else q)), 1)
    for start in range(0, len(fit), count):
        members = slice(start, start + count)
        some = fit.take(members)
        variance, traces = (
            deletions(some, adjust) if deletions else _by_rows(some, adjust, units.binary)
        )
        out.se[members] = np.sqrt(variance)
        if traces:
            out.adjusted[members] = np.sqrt(variance * traces.variance / traces.first)
            out.df[members] = np.maximum(traces.first**2 / np.abs(traces.second), 1)
    out.df[np.isnan(out.adjusted)] = np.nan
    return out


def _by_rows(fit: Linearised, adjust: bool, binary: bool) -> tuple[Floats, Traces | None]:
    spread = np.vecdot(fit.t.mT @ fit.covariance, fit.t.mT) if fit.spread is None else fit.spread
    leverage = fit.weight * spread
    copies = np.ones(1) if fit.copies is None else fit.copies
    counted = (copies > 0) & (leverage < 1 - SINGULAR)
    inflation = np.where(counted, 1 / (1 - leverage), 0)
    moves = _times(fit.response, fit.t)
    if (further := fit.further()) is None:
        squares = np.square(moves, out=moves)
        variance = _totals(squares, copies * (fit.score * inflation) ** 2)
    else:
        variance = _totals((moves * fit.score[:, None] + further) ** 2, copies * inflation**2)
        squares = np.square(moves, out=moves)
    if (alone := (copies > 0) & ~counted).any():
        response = fit.guarded @ fit.covariance
        share = _totals(_times(response, fit.t) ** 2, fit.weight * alone)
        variance = np.where(share > CARRIED * np.vecdot(response, fit.guarded), np.nan, variance)
    if not adjust:
        return variance, None

    whole = copies * fit.weight
    own, first = _totals(squares, whole), _totals(squares, whole * inflation)
    fourths = squares * squares
    second = _totals(fourths, whole * fit.weight * inflation**2)
    # M's entries off the diagonal add at most `room`, and cost p times as much to sum.
    room = _totals(fourths, whole * fit.weight * inflation**3 * leverage)
    if len((loose := np.nonzero(room > _LOOSE * first**2))[0]):
        diagonal, mass = (
            np.broadcast_to(each, (len(room), each.shape[1]))[loose[0]]
            for each in (
                whole * fit.weight * inflation**4 * leverage**2,
                whole * fit.weight * inflation**2,
            )
        )
        pairs = overlap(fit.t, fit.covariance, loose[0], squares[loose] * mass)
        room[loose] = np.clip(pairs - np.vecdot(fourths[loose], diagonal), 0, room[loose])
    return variance, Traces(own, first, (second + room) * (_STEADIER if binary else 1))


def _times(vectors: Floats, t: Floats) -> Floats:
    """`vectors @ t`, as one product if the members share their design."""
    if len(t) > 1:
        return vectors @ t
    return (vectors.reshape(-1, vectors.shape[-1]) @ t[0]).reshape(*vectors.shape[:2], -1)


def _totals(values: Floats, weights: Floats) -> Floats:
    """Sums over rows of `values` (batch, q, n) times `weights` (batch, n)."""
    return weights @ values[0].T if len(values) == 1 else np.matvec(values, weights)
