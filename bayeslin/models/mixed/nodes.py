"""Where the posterior of the variances is evaluated, and with what weights.

The nodes' coordinates are any log scales, then v = asinh(sd / sigma * sqrt(m)) for each sd, in
which the default prior is flat, and phi for each correlation. One coordinate gets an even grid.
Several get a lattice under a logistic proposal, cut off at v = 0. No seed is involved.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from scipy.special import expit, logit, softmax

from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.inference.gaussian import Gaussian
from bayeslin.models.mixed.structure import Conditional

PARTS = 4
"""Scattered nodes fall into this many runs, whose disagreement shows their error."""
_CANDIDATES, _IMPORTANCE = 256, 6.0
"""Generators to try, and the weight that their criterion gives to each further coordinate."""
_ROUNDS = 12
_LARGEST = 25.0
"""In v: beyond it, the noise would be lost in the rounding of the effects."""
_EDGE = 2.5
"""How much of the wanted depth the end of a grid may lack."""
_RESOLVED = 2.2
"""With fewer effective nodes, a grid's spacing is above 1.6 sds and its sums begin to err."""
_SPREAD = 1.5 * np.sqrt(3) / np.pi
"""The proposal's logistic scale, over the sd: half as wide again as would match it."""
_EFFICIENT = 0.3
"""The share of effective nodes at which a proposal in up to four dimensions is kept."""


@dataclass(frozen=True, eq=False)
class Nodes:
    """The last two axes of every array run over members and nodes."""

    points: Floats
    log_weights: Floats
    conditional: Conditional

    @property
    def weights(self) -> Floats:
        return softmax(self.log_weights, axis=-1)

    @property
    def effective(self) -> Floats:
        return 1 / (self.weights**2).sum(axis=-1)

    def take(self, members: Mask) -> Self:
        parts = (self.points, self.log_weights, *self.conditional)
        points, log_weights, *rest = (each[..., members, :] for each in parts)
        return type(self)(points, log_weights, Conditional(*rest))

    def flattened(self) -> Conditional:
        """With a case for each member and node."""
        count = self.log_weights.size
        return Conditional(*(each.reshape(*each.shape[:-2], count) for each in self.conditional))

    def put(self, members: Ints, other: Self) -> None:
        mine, theirs = (
            (each.points, each.log_weights, *each.conditional) for each in (self, other)
        )
        for old, new in zip(mine, theirs, strict=True):
            old[..., members, :] = new

    def moments(self, prior: Gaussian) -> Gaussian:
        """Of the points. Where few have any weight, `prior` makes up the covariance."""
        weights, points = np.nan_to_num(self.weights), self.points.transpose(1, 0, 2)
        mean = np.where(weights.any(axis=1)[:, None], np.matvec(points, weights), prior.mean)
        gaps = points - mean[..., None]
        doubt = np.nan_to_num(len(self.points) / (len(self.points) + self.effective - 1), nan=1)
        covariance = (gaps * weights[:, None]) @ gaps.mT
        return Gaussian(mean, covariance + doubt[:, None, None] * (prior.covariance - covariance))


type Evaluate = Callable[[Ints, Floats], Nodes]
"""(members, points) to nodes whose log weights are the log posterior density."""


def on_grid(evaluate: Evaluate, members: Ints, ends: Floats, count: int, depth: float) -> Nodes:
    """Midpoints over the range where the log posterior is within `depth` of its top, starting from
    the (2, member) `ends`."""
    low, high = np.clip(ends, 0, _LARGEST)
    pending, whole = np.arange(len(members)), None
    for _ in range(_ROUNDS):
        step = (high - low) / count
        found = evaluate(members[pending], (low + step * (np.arange(count) + 0.5)[:, None]).T[None])
        if whole is None:
            whole = found
        whole.put(pending, found)
        level = found.log_weights - found.log_weights.max(axis=1, keepdims=True)
        short_below = (level[:, 0] > _EDGE - depth) & (low > 0)
        short_above = (level[:, -1] > _EDGE - depth) & (high < _LARGEST)
        inside = level > -depth
        below = np.where(short_below, -count / 2, inside.argmax(axis=1) - 0.5)
        above = np.where(short_above, 1.5 * count, count + 0.5 - inside[:, ::-1].argmax(axis=1))
        # A peak at zero is half of one that is mirrored there, and needs half the nodes.
        coarse = found.effective * np.where((low == 0) & (level[:, 0] == 0), 2, 1) < _RESOLVED
        again = short_below | short_above | coarse
        low, high = np.clip(low + step * np.array([below, above]), 0, _LARGEST)[:, again]
        if not len(pending := pending[again]):
            break
    assert whole is not None
    return whole


def scattered(
    evaluate: Evaluate, members: Ints, guess: Gaussian, positive: Mask, count: int
) -> tuple[Nodes, Gaussian]:
    """Under a proposal that moves from `guess` until it fits; and the posterior's moments."""
    pending, whole = np.arange(len(members)), None
    moments = Gaussian(guess.mean.copy(), guess.covariance.copy())
    for _ in range(_ROUNDS):
        proposal = moments.take(pending)
        points, log_density = _proposed(proposal, positive, count)
        found = evaluate(members[pending], points)
        found.log_weights[...] -= log_density
        if whole is None:
            whole = found
        whole.put(pending, found)
        better = found.moments(proposal)
        moments.mean[pending], moments.covariance[pending] = better.mean, better.covariance
        wanted = count * _EFFICIENT ** max(len(positive) / 4, 1)
        if not len(pending := pending[found.effective < wanted]):
            break
    assert whole is not None
    return whole, moments


def _proposed(gaussian: Gaussian, positive: Mask, count: int) -> tuple[Floats, Floats]:
    """Each coordinate in turn is logistic given those before it."""
    root, uniform = _SPREAD * gaussian.root, _lattice(len(positive), count)
    points = np.repeat(gaussian.mean.T[..., None], count, axis=2)
    log_density = np.zeros(points.shape[1:])
    for i, bounded in enumerate(positive):
        kept = np.maximum(expit(points[i] / root[:, i, i, None]), 1e-9) if bounded else 1.0
        above = kept * uniform[i]
        points[i:] -= root[:, i:, i].T[..., None] * logit(above)
        log_density += np.log(uniform[i] * (1 - above))
    points[positive] = np.clip(points[positive], 1e-9, _LARGEST)
    return points, log_density


@cache
def _lattice(size: int, count: int) -> Floats:
    """A rank-one lattice in the unit cube, for a `count` that is a power of two.

    Its generator is chosen a coordinate at a time, to err least on smooth periodic functions (Sloan
    and Reztsov). Each of its `PARTS` runs of points is a coarser lattice, shifted.
    """
    steps = np.arange(count).reshape(-1, PARTS).T.ravel()
    candidates = np.arange(1, count // 2, 2)
    places = np.outer(candidates[:: 1 + len(candidates) // _CANDIDATES], steps) % count
    kernels = 1 + _IMPORTANCE * ((places / count - 0.5) ** 2 - 1 / 12)
    product, chosen, run = np.ones(count), [], count // PARTS
    for _ in range(size):
        errors = kernels @ product + kernels[:, :run] @ product[:run] / PARTS
        chosen.append(int(np.argmin(errors.round(6))))
        product *= kernels[chosen[-1]]
    # Unshifted, a point would lie in the far corner, where the proposal is thinnest.
    shifts = np.round(count * np.arange(size) * (np.sqrt(5) - 1) / 2)[:, None]
    return ((places[chosen] + shifts) % count + 0.5) / count
