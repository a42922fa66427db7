"""The one-step jackknife over rows or clusters, with Hansen's adjustment for few of them.

In the scale of the working weights, let a be a target's row of the pseudo-inverse, e the residuals
and H the hat matrix. Column g of A is (I - H_gg)^-1 a_g on unit g's rows, and zero elsewhere. The
standard error is |A'e|: HC3 for rows, CR3 for clusters. With M = A'(I - H)A, dividing it by
sqrt(tr M) / |a| removes its bias under the model, and (tr M)^2 / tr M^2 is Satterthwaite's degrees
of freedom. Neither H nor M is formed: time and memory are linear in the rows.
"""

import numpy as np

from bayeslin.algebra.sums import forms, power_sums
from bayeslin.arrays import Floats, numerical
from bayeslin.inference.interfaces import Jackknife
from bayeslin.intervals.deletions import Deletions
from bayeslin.intervals.linearised import (
    CACHE,
    SINGULAR,
    Linearised,
    Traces,
    Units,
    overlap,
)

_LOOSE = 2e-3
"""A bound on 1 / df is used if it is this tight. It lengthens a 95% interval by under 0.3%."""
_SLIGHT = 0.01
"""Rows that leave no residual may hold this share of a target's variance, as one far out in z does
of a centred curve. The adjustment counts them as typical. Clusters get no such allowance."""
_ROUNDINGS = 2000
"""A leverage within this many roundings of one is one. That matters in single precision."""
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
    count = len(fit) if shared else max(CACHE // (n * (max(p, q) if deletions else 4)), 1)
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
    """Each sum is over a power of the rows' moves, `fit.response @ fit.t`."""
    leverage = fit.weight * (forms(fit.t, fit.covariance) if fit.spread is None else fit.spread)
    copies: Floats = np.ones(1, leverage.dtype) if fit.copies is None else fit.copies
    slack = max(SINGULAR, _ROUNDINGS * float(np.finfo(leverage.dtype).eps))
    counted = (copies > 0) & (leverage < 1 - slack)
    inflation = np.where(counted, 1 / (1 - leverage), 0)
    share, whole = copies * inflation**2, copies * fit.weight
    terms = [(2, share * fit.score**2)]
    if adjust:
        diagonal = share * fit.weight**2
        # M's entries off the diagonal add at most the last sum, and cost p times as much.
        terms += [(2, whole), (2, whole * inflation)]
        terms += [(4, diagonal), (4, diagonal * inflation * leverage)]
    variance, *traces = power_sums(fit.t, fit.response, terms).sums
    if fit.rest is not None and fit.direction is not None:
        variance = np.maximum(variance + _from_rest(fit, fit.rest, fit.direction, share), 0)
    if (alone := (copies > 0) & ~counted).any():
        response = fit.guarded @ fit.covariance
        (held,) = power_sums(fit.t, response, [(2, fit.weight * alone)]).sums
        variance = np.where(held > _SLIGHT * np.vecdot(response, fit.guarded), np.nan, variance)
    if not adjust:
        return variance, None

    own, first, second, room = np.array(np.broadcast_arrays(*traces))
    if len((loose := np.nonzero(room > _LOOSE * first**2))[0]):
        members = loose[0]
        mass, reach = (each[members % len(each)] for each in (diagonal, leverage * inflation))
        chosen = np.broadcast_to(fit.response, (*room.shape, fit.t.shape[1]))[loose]
        t = fit.t[0] if len(fit.t) == 1 else fit.t[members]
        squares = (chosen @ t if t.ndim == 2 else np.vecmat(chosen, t)) ** 2
        pairs = overlap(fit.t, fit.covariance, members, squares * mass)
        itself = np.vecdot((squares * reach) ** 2, mass)
        room[loose] = np.clip(pairs - itself, 0, room[loose])
    return variance, Traces(own, first, (second + room) * (_STEADIER if binary else 1))


def _from_rest(fit: Linearised, rest: Floats, direction: Floats, share: Floats) -> Floats:
    """What the further scores add to the variance: their squares, and twice their products."""
    weighted, further = rest * share[:, None], direction[..., -rest.shape[1] :]
    products = fit.response @ (fit.t @ (weighted * fit.score[:, None]).mT)
    return np.vecdot(further @ (weighted @ rest.mT) + 2 * products, further)
