"""The columns of a model whose level is set by thresholds or by a baseline hazard."""

from functools import cached_property
from typing import override

import numpy as np
from scipy.linalg import solve_triangular

from bayeslin.arrays import Floats, Ints
from bayeslin.terms.matrix import ModelMatrix


class CentredMatrix(ModelMatrix):
    """Each linear column is measured from its mean.

    No coefficient changes. But with no intercept to absorb it, a distant origin, as of calendar
    years, would cost digits and tie the thresholds to the coefficients.
    """

    @cached_property
    def origin(self) -> Floats:
        return np.asarray(np.average(self.design.x, axis=0, weights=self.design.weights))

    @override
    def user_columns(
        self, index: Ints, x: Floats | None = None, z: tuple[Floats, ...] | None = None
    ) -> Floats:
        return super().user_columns(index, (self.design.x if x is None else x) - self.origin, z)

    @cached_property
    def factor(self) -> Floats:
        return np.linalg.qr(self.design.x - self.origin, mode="r") / np.sqrt(len(self.design.y))

    @cached_property
    def working(self) -> Floats:
        centred = (self.design.x - self.origin).T
        linear = solve_triangular(self.factor, centred, trans="T", check_finite=False)
        terms = zip(self.smooths, self.design.smooths, strict=True)
        return np.vstack([linear, *(smooth.basis(term.values).T for smooth, term in terms)])
