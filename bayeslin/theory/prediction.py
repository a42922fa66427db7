"""The distance from the Gaussian that the log posterior's derivatives predict, with no sampling.

Let T and Q be the third and fourth derivatives at a centre with gradient g and covariance S, and a
the direction in which a target moves by one sd. The target's standardised cumulants are

    mean      a'g + T[a, S] / 2                                    order n^-1/2
    variance  1 + (Q[a, a, S] + tr (T[a] S)^2) / 2 + T[a, a, m]    order n^-1
    third     T[a, a, a]                                           order n^-1/2
    fourth    Q[a, a, a, a] + 3 T[a, a]' S T[a, a]                 order n^-1

with m = S (g + T[S] / 2) the shift of the whole mean. Scales and shapes are simply further
coordinates of the same tensors. The terms of order 1/n keep a symmetric marginal from predicting 0.

A target that is not linear has second and third derivatives H and C, in its own sds. They add

    mean      tr(H S) / 2
    variance  T[a, S H S] + tr (H S)^2 / 2 + C[a, S] + 2 H[a, m]
    third     3 H[a, a]
    fourth    12 (a'H S H a + T[a, a, S H a]) + 4 C[a, a, a]
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtr

from bayeslin.arrays import Floats, numerical
from bayeslin.errors import InputError
from bayeslin.inference.gaussian import Gaussian, positive
from bayeslin.inference.marginals import cornish_fisher
from bayeslin.targets import Target, Targets

type Batched = Callable[[Floats], Floats]

_REALISTIC = 20.0
"""The log of the most times the present rows that is worth quoting: about 500 million."""
GOOD, ROUGH = 0.05, 0.15
"""The largest total-variation distances that earn these verdicts."""
_STEP = 0.05
_Z = np.linspace(-6, 6, 601)


@dataclass(frozen=True, eq=False)
class Expansion:
    """Each target's posterior, in units of its reference Gaussian."""

    offset: Floats
    """The mode less the reference's centre: the prior's pull."""
    stretch: Floats
    """The Laplace variance over the reference's, less one."""
    shift: Floats
    """The mean less the mode: (k3 + k1) / 2."""
    widening: Floats
    """The variance over the Laplace variance, less one."""
    skewness: Floats
    kurtosis: Floats
    bend: Floats | float = 0.0
    """H[a, a]: the target's curvature along its own direction."""

    def scaled(self, factor: Floats | float) -> Self:
        """With `factor` times as many rows of the same kind."""
        root = np.sqrt(factor)
        return type(self)(
            self.offset / root,
            self.stretch / factor,
            self.shift / root,
            self.widening / factor,
            self.skewness / root,
            self.kurtosis / factor,
            self.bend / root,
        )

    def quantiles(self, scores: Floats) -> Floats:
        """The skew-corrected approximation: each target's quantiles at Phi(scores)."""
        unit = np.sqrt(1 + self.stretch)
        variance = np.exp(np.minimum(self.widening, 0)) + np.maximum(self.widening, 0)
        standard = cornish_fisher(self.skewness, self.kurtosis, scores)
        return (self.offset + unit * self.shift)[:, None] + (unit * np.sqrt(variance))[
            :, None
        ] * standard

    def density(self, target: int, points: Floats) -> Floats:
        """That approximation's density for one target."""
        edges = self.quantiles(_Z)[target]
        widths = np.diff(edges)
        open_ = widths > 1e-3 * np.median(widths)  # far out, the polynomial can fold back
        if not open_.any():  # too narrow to draw beside the reference
            return np.zeros_like(points)
        heights = np.diff(ndtr(_Z))[open_] / widths[open_]
        return np.interp(points, (edges[:-1] + widths / 2)[open_], heights, 0, 0)

    @numerical
    def distance(self) -> Floats:
        """The total variation between that approximation and the reference."""
        excess = np.diff(ndtr(_Z)) - np.diff(ndtr(self.quantiles(_Z)))
        return np.clip(excess, 0, None).sum(axis=1)

    @numerical
    def rows_needed(self, rows: int, tolerance: float = GOOD) -> Floats:
        """The number of such rows at which the predicted distance falls to `tolerance`.

        NaN where no realistic number would do.
        """
        low, high = np.full(len(self.shift), -20.0), np.full(len(self.shift), 30.0)
        for _ in range(24):
            middle = (low + high) / 2
            far = ~(self.scaled(np.exp(middle)).distance() <= tolerance)
            low, high = np.where(far, middle, low), np.where(far, high, middle)
        return np.where(high < _REALISTIC, np.ceil(rows * np.exp(high)), np.nan)

    def causes(self) -> dict[str, Floats]:
        """The distance that each cause would produce alone. Distances do not add."""
        zero = np.zeros_like(self.shift)
        none = type(self)(zero, zero, zero, zero, zero, zero)
        own = self.skewness / 2 - self.bend
        return {
            "skewness": replace(none, shift=own, skewness=self.skewness).distance(),
            "nuisance": replace(
                none, shift=self.shift - own, widening=self.widening, kurtosis=self.kurtosis
            ).distance(),
            "prior": replace(none, offset=self.offset, stretch=self.stretch).distance(),
        }


def mean_shift(score: Batched, centre: Gaussian) -> Floats:
    """m: the posterior mean less the centre, to first order."""
    steps = _STEP * centre.root.T
    here = score(centre.mean[None])[0]
    bend = sum(
        (score(centre.mean + part) + score(centre.mean - part) - 2 * here).sum(axis=0)
        for part in np.array_split(steps, -(-len(steps) // 8))
    )
    return centre.covariance @ (here + bend / (2 * _STEP**2))


def recentred(score: Batched, information: Batched, mode: Gaussian, coefficients: int) -> Gaussian:
    """The mode with its scales moved to their means, which fitted values pull far from it.

    The scales are the coordinates after the first `coefficients`.
    """
    if coefficients == len(mode.mean):
        return mode
    move = mean_shift(score, mode)
    move[:coefficients] = 0
    point = mode.mean + move.clip(-0.5, 0.5)
    return Gaussian(point, np.linalg.inv(positive(information(point[None])[0])))


def delta_method(targets: Targets, gaussian: Gaussian) -> Gaussian:
    """The Gaussian of the targets' tangents at its mean, without any linear target's offset."""
    covariance = gaussian.project(targets.gradient(gaussian.mean)).covariance
    mean = targets.value(gaussian.mean) - targets.offsets
    for j in np.flatnonzero(~(np.isfinite(mean) & (np.diag(covariance) > 0))):
        if not targets.members[j].linear:
            raise InputError(
                f"{targets.names[j]} has no Gaussian: at the parameters' central values it is "
                "undefined, infinite or level. Choose another target, such as a coefficient."
            )
    return Gaussian(mean, covariance)


def expand(
    score: Batched,
    information: Batched,
    centre: Gaussian,
    targets: Targets | Floats,
    reference: Gaussian,
) -> Expansion:
    """Expand a log posterior about `centre`, at or near its mode.

    `score` and `information` give the gradient and minus the Hessian at each row of an array of
    points. `reference` is the targets' Gaussian that distances refer to. Linear targets may be
    given as their weights.
    """
    if not isinstance(targets, Targets):
        targets = Targets.of(Target(str(j), row) for j, row in enumerate(targets))
    covariance, functionals = centre.covariance, targets.gradient(centre.mean)
    sd = np.sqrt(centre.variances(functionals))
    directions = functionals @ covariance / sd[:, None]
    shift = mean_shift(score, centre)
    middle = information(centre.mean[None])[0]
    cumulants, bend = np.empty((4, len(targets))), np.zeros(len(targets))
    for j, a in enumerate(directions):
        up, down = information(centre.mean + _STEP * np.array([a, -a]))
        third, fourth = (down - up) / (2 * _STEP), (2 * middle - up - down) / _STEP**2
        spread, lean = third @ covariance, third @ a
        cumulants[:, j] = (
            functionals[j] @ shift / sd[j],
            ((fourth * covariance).sum() + (spread * spread.T).sum()) / 2 + lean @ shift,
            a @ lean,
            a @ fourth @ a + 3 * lean @ covariance @ lean,
        )
        if not targets.members[j].linear:
            added = _of_curvature(targets.take([j]), centre, a, third, shift)
            cumulants[:, j], bend[j] = cumulants[:, j] + added, added[2] / 3
    se = np.sqrt(np.diag(reference.covariance))
    offset = (targets.value(centre.mean) - targets.offsets - reference.mean) / se
    moved, widening, skewness, kurtosis = cumulants
    return Expansion(offset, (sd / se) ** 2 - 1, moved, widening, skewness, kurtosis, bend)


def _of_curvature(
    target: Targets, centre: Gaussian, a: Floats, third: Floats, shift: Floats
) -> Floats:
    """What a target's own curvature adds to its four cumulants. `third` is T[a]."""
    root = centre.root
    sd = target.gradient(centre.mean)[0] @ a
    steps = _STEP * np.array([root.T, -root.T])
    points = centre.mean + _STEP * np.array([0 * a, a, -a])[:, None, None] + steps
    slopes = target.gradient(points)[..., 0, :] @ root / sd
    # From here on, the coordinates are those in which S is the identity.
    here, up, down = (slopes[:, 0] - slopes[:, 1]) / (2 * _STEP)
    change, third = (up - down) / (2 * _STEP), root.T @ third @ root
    a, shift = np.linalg.solve(root, np.column_stack([a, shift])).T
    turn = here @ a
    return np.array(
        [
            np.trace(here) / 2,
            ((third + here / 2) * here).sum() + np.trace(change) + 2 * turn @ shift,
            3 * turn @ a,
            12 * turn @ (turn + third @ a) + 4 * a @ change @ a,
        ]
    )
