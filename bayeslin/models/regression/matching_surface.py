"""The likelihood, penalised so that its profile is a marginal under a probability-matching prior.

With F the coefficients' expected information and E a target's efficient information, that prior is
det F / sqrt(E). Integrating the other coefficients out by Laplace's method leaves the profile of
log likelihood + log det F / 2, whatever the target. The prior stays flat in a log scale, so F is
taken at fixed scales, and the volume that integration gives them is added as a slope.

Only separation makes the determinant indispensable. Where it cannot occur, the determinant is
constant or, like the gamma's under the inverse link, may have no upper bound. It is then left out
of the surface, and its first-order effect is added afterwards.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from bayeslin.algebra.factors import inverse
from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.families import Derivatives
from bayeslin.inference.gaussian import cholesky, log_determinant
from bayeslin.inference.newton import invertible
from bayeslin.models.regression.density import Density

_STEP = 0.01
"""For differences in the predictor: long enough for a second one where a chance is nearly 1."""
_CONDITION = 1e12
"""Past this condition number, F's determinant is mostly rounding error."""


class Differences(NamedTuple):
    """A function of each row's predictor, and its first two derivatives."""

    value: Floats
    first: Floats
    second: Floats

    @classmethod
    def of(cls, low: Floats, value: Floats, high: Floats, step: Floats | float) -> Self:
        return cls(value, (high - low) / (2 * step), (high + low - 2 * value) / step**2)


@dataclass(frozen=True, eq=False)
class Penalised:
    density: Density
    anchor: Floats
    """(batch, k): the log scales at which F is taken."""
    tilt: Floats
    """(batch, k): the slope in them. For Gaussian noise, it makes the profile Student's density."""

    @classmethod
    def plain(cls, density: Density, theta: Floats) -> Self:
        """Anchored at `theta`, with no tilt."""
        return cls(density, density.scales(theta), np.zeros_like(density.scales(theta)))

    @classmethod
    def around(cls, density: Density, theta: Floats) -> Self:
        surface = cls.plain(density, theta)
        anchor, p = surface.anchor, density.columns.p
        if anchor.size:
            at = surface.at(theta)
            for j, step in enumerate(_STEP * np.eye(anchor.shape[1])):
                low, high = (
                    density.family.expected_information(at.eta, anchor + move)
                    for move in (-step, step)
                )
                growth = np.vecdot((high - low) / (2 * _STEP), at.spread * density.w)
                surface.tilt[:, j] = -growth * (p - 1) / (2 * p)
        return surface

    def take(self, members: Ints | Mask) -> Self:
        parts = {"anchor": self.anchor[members], "tilt": self.tilt[members]}
        return replace(self, density=self.density.take(members), **parts)

    def at(self, theta: Floats) -> "Point":
        return Point(self, theta)

    def evaluate(self, theta: Floats) -> tuple[Floats, Floats, Floats]:
        return self.at(theta).evaluate()


@dataclass(frozen=True, eq=False)
class Point:
    """The surface at one point for each member."""

    surface: Penalised
    theta: Floats

    @property
    def density(self) -> Density:
        return self.surface.density

    @property
    def anchor(self) -> Floats:
        return self.surface.anchor

    @property
    def has_determinant(self) -> bool:
        return self.density.family.recedes and not self.density.family.flat_information

    @cached_property
    def eta(self) -> Floats:
        return self.density.predictor(self.theta)

    @cached_property
    def rows(self) -> Derivatives:
        density = self.density
        return density.family.derivatives(density.y, self.eta, density.scales(self.theta))

    @cached_property
    def weight(self) -> Floats:
        """Each row's expected information, per unit of `density.w`."""
        if self.density.family.canonical:
            return self.rows.information[0, 0]
        return self.density.family.expected_information(self.eta, self.anchor)

    @cached_property
    def _step(self) -> Floats | float:
        family = self.density.family
        return _STEP * (family.unit(self.anchor) if family.recedes else self.weight**-0.5)

    @cached_property
    def expected(self) -> Differences:
        family, anchor = self.density.family, self.anchor
        if family.canonical:
            return Differences(self.weight, *family.information_slopes(self.eta, self.weight))
        low, high = (
            family.expected_information(self.eta + move, anchor)
            for move in (-self._step, self._step)
        )
        return Differences.of(low, self.weight, high, self._step)

    @cached_property
    def canonical(self) -> bool:
        """Whether the observed information is the expected one."""
        family, observed = self.density.family, self.rows.information[0, 0]
        return family.canonical or (not family.free and np.array_equal(observed, self.weight))

    @cached_property
    def observed(self) -> Differences:
        if self.canonical:
            return self.expected
        density = self.density
        low, high = (
            density.family.derivatives(density.y, self.eta + move, density.scales(self.theta))
            for move in (-self._step, self._step)
        )
        values = (each.information[0, 0] for each in (low, self.rows, high))
        return Differences.of(*values, self._step)  # type: ignore[call-arg]

    @cached_property
    def fisher(self) -> Floats:
        """F, with the smooths' ridge."""
        density, p = self.density, self.density.columns.p
        fisher = density.columns.gram(self.weight * density.w)
        fisher[:, np.arange(p), np.arange(p)] += density.penalty.ridge[:, :p]
        return invertible(fisher)

    @cached_property
    def fisher_inverse(self) -> Floats:
        return inverse(self.fisher)

    @cached_property
    def spread(self) -> Floats:
        """Each row's x' F^-1 x."""
        return self.density.columns.variances(self.fisher_inverse.astype(self.eta.dtype))

    @cached_property
    def information(self) -> Floats:
        """Minus the Hessian of everything but log det F."""
        if self.canonical:
            return self.fisher
        return invertible(self.density.derivatives(self.theta, self.rows)[1])

    @cached_property
    def covariance(self) -> Floats:
        return self.fisher_inverse if self.canonical else inverse(self.information)

    @property
    def coefficient_covariance(self) -> Floats:
        """As the first-order terms should take it."""
        p = self.density.columns.p
        return self.covariance[:, :p, :p]

    def along(self, direction: Floats) -> Floats:
        """The move in the coefficients by which each `direction` changes F."""
        return direction[..., : self.density.columns.p]

    @cached_property
    def score(self) -> Floats:
        """The surface's gradient."""
        density, (first, *rest) = self.density, self.rows.score
        if self.has_determinant:
            first = first + self.expected.first * self.spread / 2
        scales = [np.vecdot(each, density.w) for each in rest]
        score = np.column_stack([(first * density.w) @ density.columns.like(first).T, *scales])
        score[:, density.columns.p :] += self.surface.tilt
        return score if density.penalty.flat else score + density.penalty.score(self.theta)

    def evaluate(self) -> tuple[Floats, Floats, Floats]:
        """The value, the exact gradient, and the curvature of Firth's pseudo-observations."""
        density, tilt = self.density, self.surface.tilt
        value = density.log(self.theta) + np.vecdot(density.scales(self.theta), tilt)
        rows = self.rows
        if self.has_determinant:
            condition = np.einsum("bii,bii->b", self.fisher, self.fisher_inverse)
            value += log_determinant(cholesky(self.fisher))
            value[~(np.abs(condition) < _CONDITION)] = -np.inf
            weight, slope, curve = self.expected
            rows = self.firmed(np.fmax(slope * (slope / weight) - curve, 0) * self.spread / 2)
        return value, self.score, density.derivatives(self.theta, rows)[1]

    def firmed(self, firmness: Floats) -> Derivatives:
        """`rows`, with this much more curvature in each predictor."""
        score, information = self.rows
        return Derivatives(score, {**information, (0, 0): information[0, 0] + firmness})
