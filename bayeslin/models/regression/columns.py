"""Products of one design matrix with a batch of weights or covariances."""

from functools import cached_property

import numpy as np

from bayeslin.algebra.factors import inverse
from bayeslin.algebra.sums import forms, grams
from bayeslin.arrays import Floats
from bayeslin.inference.newton import invertible


class Normal:
    """The normal equations of least squares under these weights, each part found on first use."""

    def __init__(self, columns: "Columns", w: Floats) -> None:
        self._columns, self.w = columns, w
        self.gram = columns.gram(w)

    @cached_property
    def inverse(self) -> Floats:
        return inverse(invertible(self.gram))

    @cached_property
    def spread(self) -> Floats:
        """Each row's x' inverse x."""
        return self._columns.variances(self.inverse)


class Columns:
    """A design matrix, stored one column per row of `t`."""

    def __init__(self, t: Floats) -> None:
        self.t = np.ascontiguousarray(t)
        self.p, self.n = t.shape
        self._normal: Normal | None = None

    @cached_property
    def t32(self) -> Floats:
        return self.t.astype(np.float32)

    def normal(self, w: Floats) -> Normal:
        """The latest are kept: a fit asks several times, and simulation never changes them."""
        normal = self._normal
        if normal is None or not np.array_equal(normal.w, w):
            normal = self._normal = Normal(self, w.copy())
        return normal

    def like(self, other: Floats) -> Floats:
        """`t`, in the other's precision."""
        return self.t32 if other.dtype == np.float32 else self.t

    def gram(self, w: Floats) -> Floats:
        """X' diag(w) X for each row of `w`, in the precision of `w`."""
        if len(w) > 1 and w[0, 0] == w[-1, 0] and (w == w[0]).all():  # as from a common start
            return np.repeat(grams(self.like(w), w[:1]), len(w), axis=0)
        return grams(self.like(w), w)

    def variances(self, covariance: Floats) -> Floats:
        """x' C x for each row x of the design and each C, in the precision of C."""
        return forms(self.like(covariance), covariance)

    @cached_property
    def no_lone_rows(self) -> bool:
        """Whether no row comes near to determining a direction by itself."""
        return bool(Normal(self, np.ones((1, self.n))).spread.max() < 0.5)
