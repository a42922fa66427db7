"""Priors on a smooth whose scale or length the data choose, as finite mixtures of normal priors.

With u the noise level on the predictor's scale, the k-th coefficient has sd

    Sobolev:            u tau / k^2,  with tau equally likely to be each of 2^-5, ..., 2^10;
    random truncation:  a / k up to a random length and 0 beyond it,

where a^2 is u^2 plus the fitted smooth's variance. Smooths of one kind share tau or the length.
Terms that a target depends on are left unshrunk, because the response alone cannot see the bias
that shrinking them would cause.
"""

from itertools import product

import numpy as np

from bayeslin.arrays import Floats, Ints
from bayeslin.models.regression.estimate import Estimate
from bayeslin.models.regression.sample import take
from bayeslin.models.regression.sizes import Layout
from bayeslin.models.regression.space import ColumnSpace
from bayeslin.models.regression.specification import Specification

SCALES = 2.0 ** np.arange(-5, 11)
LENGTHS = np.array([0, 1, 2, 3, 4, 6, 8, 11, 16, 22, 32, 45, 64, 128, 512])
"""How many terms follow the unshrunk ones."""
_SPIKE = 1e-6
"""The sd, in noise levels, that stands for an omitted term, so that all lengths share one space."""


def _grid(spec: Specification, layout: Layout, space: ColumnSpace) -> list[tuple[float, int]]:
    """The equally likely values of (tau, length)."""
    spare = [
        len(space.index[smooth.within(space.index, unshrunk)])
        for smooth, unshrunk in zip(spec.smooths, layout.unshrunk, strict=True)
        if smooth.prior.startswith("random_truncation")
    ]
    sobolev = any(smooth.prior.startswith("sobolev") for smooth in spec.smooths)
    lengths = np.unique(np.minimum(LENGTHS, max(spare, default=0)))
    return list(product(SCALES if sobolev else [1.0], lengths))


def learnt_sds(
    estimate: Estimate, layout: Layout, members: Ints, space: ColumnSpace
) -> tuple[Floats, Floats]:
    """By member, grid point and coefficient, the prior's sd, which is infinite where no learnt
    prior applies; and each member's noise level."""
    spec = estimate.spec
    w = take(estimate.density.w, members)
    level = np.sqrt(
        take(estimate.sample.frequency, members).sum(1) / np.vecdot(estimate.fisher[members], w)
    )
    scale, length = np.array(_grid(spec, layout, space)).T[..., None]
    sd, noise = np.full((len(members), len(scale), space.columns.p), np.inf), level[:, None, None]
    for smooth, unshrunk in zip(spec.smooths, layout.unshrunk, strict=True):
        if not smooth.learnt:
            continue
        place = smooth.within(space.index, unshrunk)
        k = space.index[place] - smooth.start + 1
        if smooth.prior.startswith("sobolev"):
            sd[..., place] = noise * scale / k**2
        else:
            fitted = estimate.mode.point[members, smooth.within(estimate.space.index)]
            amplitude = np.sqrt(noise**2 + (fitted**2).sum(axis=1)[:, None, None])
            sd[..., place] = np.where(k <= unshrunk + length, amplitude / k, 0)
    return sd, level


def learnt_ridges(
    estimate: Estimate, layout: Layout, members: Ints, space: ColumnSpace
) -> tuple[Floats, Floats]:
    """The prior precisions and log normalising constants, for each member and grid point."""
    sd, noise = learnt_sds(estimate, layout, members, space)
    ridge = np.where(sd > 0, sd, _SPIKE * noise[:, None, None]).reshape(-1, space.columns.p) ** -2
    ridge = np.maximum(np.pad(ridge, ((0, 0), (0, space.n_free))), estimate.spec.ridge(space))
    return ridge, np.log(ridge, where=ridge > 0, out=np.zeros_like(ridge)).sum(axis=1) / 2
