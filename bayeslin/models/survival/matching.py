"""The matched posterior of a censored response whose sigma is unknown.

With few events the data fix each row's chance of one, so the predictor must grow with sigma. At a
fixed sigma, F would mistake that move for a change in the chances. So F follows sigma here, and the
first-order terms take only the part of a move that sigma does not explain.
"""

from functools import cached_property
from typing import Self, cast, override

import numpy as np

from bayeslin.arrays import Floats
from bayeslin.families import Derivatives
from bayeslin.families.censored import Censored
from bayeslin.inference.newton import invertible
from bayeslin.models.regression.density import Density
from bayeslin.models.regression.events import row_steps
from bayeslin.models.regression.matching_surface import Penalised, Point


class CensoredSurface(Penalised):
    @classmethod
    @override
    def around(cls, density: Density, theta: Floats) -> Self:
        """The tilt gives back F's units, and charges sigma for the coefficients that it pays for.

        The target is not integrated out, which saves one degree of freedom.
        """
        surface = cls.plain(density, theta)
        at = surface.at(theta)
        surface.tilt[:, 0] = at.coefficients * (1 + at.cost) - 1
        return surface

    @override
    def at(self, theta: Floats) -> "CensoredPoint":
        return CensoredPoint(self, theta)


class CensoredPoint(Point):
    @property
    @override
    def anchor(self) -> Floats:
        return self.density.scales(self.theta)

    @property
    def coefficients(self) -> Floats:
        """Their effective number, which a ridge lowers."""
        return np.vecdot(self.weight * self.spread, self.density.w)

    @property
    def cost(self) -> Floats:
        """The degrees of freedom that each coefficient takes from sigma.

        Without censoring that is one. Among rare events it is none, as the coefficients rest on the
        counts and sigma on the times. The square of the share of a row's information that censoring
        leaves runs between these much as the first-order bias of sigma's score does.
        """
        kept = self.weight * self.density.family.unit(self.anchor) ** 2
        return np.vecdot(self.weight * self.spread * kept**2, self.density.w) / self.coefficients

    @property
    def shortfall(self) -> Floats:
        """The factor by which the matched interval is too short, to second order.

        Among rare events a coefficient is a product: of sigma, and of a contrast of chances that is
        independent of it. With v the variance of log sigma, the matched tail beyond zero is then
        too light by sqrt(1 + v z^2), at z standard errors. Without censoring it is right.
        """
        return 1 + np.fmin(self.covariance[:, -1, -1], 1) * np.fmax(1 - self.cost, 0) / 2

    @cached_property
    def _margin(self) -> Floats:
        """From each predictor to its limit. To that row's chance of an event, a step in log sigma
        is a step this long in the predictor."""
        margin = cast(Censored, self.density.family).limits - self.eta
        return np.where(np.isfinite(margin), margin, 0)

    @cached_property
    @override
    def score(self) -> Floats:
        score, growth = super().score, self.expected.first * self._margin - 2 * self.weight
        score[:, -1] += np.vecdot(growth * self.spread, self.density.w) / 2
        return score

    @override
    def firmed(self, firmness: Floats) -> Derivatives:
        rows, margin = self.rows, self._margin
        added = {(0, 0): firmness, (0, 1): firmness * margin, (1, 1): firmness * margin**2}
        return Derivatives(rows.score, {at: rows.information[at] + added[at] for at in added})

    @cached_property
    @override
    def coefficient_covariance(self) -> Floats:
        return np.linalg.inv(invertible(self.information[:, :-1, :-1]))

    @override
    def along(self, direction: Floats) -> Floats:
        return direction @ self.information[..., :-1] @ self.coefficient_covariance


def steps(at: Point, gradient: Floats) -> Floats:
    """As `row_steps`. Rare events are Poisson counts, and a row sure to be seen makes no step."""
    density, variance = at.density, at.density.family.unit(at.anchor) ** 2
    mass = density.w * at.weight * np.fmax(1 / variance - at.weight, 0)
    return row_steps(at, gradient, density.columns.t, mass)
