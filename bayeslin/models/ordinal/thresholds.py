"""An ordinal model's thresholds as users know them: where every column is zero.

Inference has them where every column is at its mean, and as a first one followed by log gaps.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self, cast

import numpy as np

from bayeslin.arrays import Floats
from bayeslin.data.columns import label
from bayeslin.families.ordinal import Ordinal
from bayeslin.models.bound.matrix import CentredMatrix
from bayeslin.models.regression.specification import Specification


@dataclass(frozen=True, eq=False)
class Thresholds:
    """A `point` holds the user's coefficients, the linear ones first, and then the family's `s`."""

    family: Ordinal
    origin: Floats
    names: tuple[str, ...]

    @classmethod
    def of(cls, spec: Specification) -> Self:
        names = tuple(f"{a}|{b}" for a, b in pairwise(map(label, spec.design.categories)))
        return cls(cast(Ordinal, spec.family), cast(CentredMatrix, spec.matrix).origin, names)

    def level(self, coefficients: Any) -> Any:
        """The linear terms at the columns' means."""
        return coefficients[..., : len(self.origin)] @ self.origin

    def at(self, point: Floats) -> Floats:
        return self.family.thresholds(point[..., -len(self.names) :]) + self.level(point)[..., None]

    def jacobian(self, point: Floats) -> Floats:
        """Of the coefficients followed by the thresholds, at one point."""
        out, count = np.eye(len(point)), len(self.names)
        out[-count:, : len(self.origin)] = self.origin
        out[-count:, -count:] = np.tri(count) * np.append(
            1, np.exp(point[len(point) - count + 1 :])
        )
        return out
