"""Sums over a design's rows, for each member of a batch.

The design `t` has one column per row of the array. The work is done in its precision, single or
double, and totals are kept in double.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayeslin.algebra import _sums
from bayeslin.arrays import Floats


class Powers(NamedTuple):
    """By member and direction."""

    sums: list[Floats]
    pull: Floats
    """Along a last axis, over the design's columns."""


def grams(t: Floats, w: Floats) -> Floats:
    """X' diag(w) X for each row of `w`."""
    out = np.zeros((len(w), len(t), len(t)))
    if out.size and t.size:
        _sums.add_grams(_like(t, t[None]), _like(t, w), out)
    return out


def forms(t: Floats, matrices: Floats) -> Floats:
    """x' C x for each C and each row x. `t` may have a leading axis over members."""
    out = np.zeros((len(matrices), t.shape[-1]), t.dtype)
    if out.size and t.size:
        _sums.fill_forms(_like(t, t.reshape(-1, *t.shape[-2:])), _like(t, matrices), out)
    return out


def power_sums(
    t: Floats,
    directions: Floats,
    terms: Sequence[tuple[int, Floats]],
    pulling: Floats | None = None,
) -> Powers:
    """With a = directions @ t, the sum of w a^k for each term (k, w), and of `pulling` a^2 x.

    k is 2, 3 or 4. `directions` is (members, q, p), and weights are (members, n). Any of them, and
    `t`, may be shared by the members, with a leading axis of one.
    """
    t = t.reshape(-1, *t.shape[-2:])
    (_, p, n), q = t.shape, directions.shape[1]
    weights = [w for _, w in terms] + ([] if pulling is None else [pulling])
    batch, counts = max(map(len, (t, directions, *weights))), [1] * len(terms)
    if shared := len(t) == len(directions) == 1 and pulling is None:  # so is every power of a
        batch, counts = 1, [len(w) for w in weights]
        stack = np.concatenate(weights, dtype=t.dtype)[:, None]
    else:
        stack = np.empty((len(weights), batch, n), t.dtype)
        for row, w in zip(stack, weights, strict=True):
            row[:] = w
    powers = np.repeat([k for k, _ in terms], counts).astype(np.intc)
    sums, pull = np.zeros((batch, q, len(powers))), np.zeros((batch, q, p * (pulling is not None)))
    if sums.size and t.size:
        arrays = _like(t, t), _like(t, directions), _like(t, stack), powers
        _sums.add_powers(*arrays, sums, None if pulling is None else pull)
    parts = np.split(sums[0].T, np.cumsum(counts)[:-1]) if shared else sums.transpose(2, 0, 1)
    return Powers(list(parts), pull)


def _like(t: Floats, values: Floats) -> Floats:
    return np.ascontiguousarray(values, t.dtype)
