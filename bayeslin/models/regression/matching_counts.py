"""The matched posterior of counts whose shape is unknown.

As the shape falls, any mean explains a run of zeros, but the rows then say little of that mean. At
a fixed shape F would not see this, and a lone event would give a mean in the thousands real weight.
So F follows the shape here.
"""

from functools import cached_property
from typing import Self, override

import numpy as np

from bayeslin.arrays import Floats
from bayeslin.families.negative_binomial import NegativeBinomial
from bayeslin.models.regression.density import Density
from bayeslin.models.regression.matching_surface import Penalised, Point


def surface_around(density: Density, theta: Floats) -> Penalised:
    """The kind that suits the family."""
    shaped = isinstance(density.family, NegativeBinomial) and density.family.free
    return (CountSurface if shaped else Penalised).around(density, theta)


class CountSurface(Penalised):
    @classmethod
    @override
    def around(cls, density: Density, theta: Floats) -> Self:
        """The tilt takes back F's own slope at `theta`, so that only its bend is new.

        What is left is the tilt that `Penalised` has, which charges for all coefficients but one.
        """
        surface, p = cls.plain(density, theta), density.columns.p
        surface.tilt[:, 0] = -surface.at(theta).growth * (2 * p - 1) / (2 * p)
        return surface

    @override
    def at(self, theta: Floats) -> "CountPoint":
        return CountPoint(self, theta)


class CountPoint(Point):
    @property
    @override
    def anchor(self) -> Floats:
        return self.density.scales(self.theta)

    @property
    def growth(self) -> Floats:
        """The slope of log det F in the log shape. A row's log weight has slope weight / shape."""
        (shape,) = self.density.family.values(self.anchor)
        return np.vecdot(self.weight**2 / shape * self.spread, self.density.w)

    @cached_property
    @override
    def score(self) -> Floats:
        score = super().score
        score[:, -1] += self.growth / 2
        return score
