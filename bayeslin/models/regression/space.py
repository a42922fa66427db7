"""A choice of columns, in coordinates that are well conditioned whatever the data's units."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayeslin.arrays import Floats, Ints
from bayeslin.models.regression.columns import Columns


@dataclass(frozen=True, eq=False)
class ColumnSpace:
    """The user's coefficients are `transform @ theta[:p]`, for working parameters theta."""

    index: Ints
    """Which of the model's columns are in use."""
    columns: Columns
    transform: Floats
    n_free: int
    """How many scale and shape parameters follow the coefficients in theta."""

    @property
    def size(self) -> int:
        return len(self.index) + self.n_free

    def project(self, functionals: Floats) -> Floats:
        """Weights on all the model's coefficients, as weights on theta."""
        out = np.zeros((len(functionals), self.size))
        out[:, : len(self.index)] = functionals[:, self.index] @ self.transform
        return out

    def evaluate(self, functionals: Floats, draws: Floats) -> Floats:
        """Functionals of the model's coefficients, at draws of the user's parameters."""
        return draws[..., : len(self.index)] @ functionals[:, self.index].T

    def to_user(self) -> Floats:
        """The matrix from theta to the user's coefficients followed by the log scales."""
        out = np.eye(self.size)
        out[: len(self.index), : len(self.index)] = self.transform
        return out

    def positions(self, smaller: Self) -> Ints:
        """Where the parameters of a space with fewer smooth terms lie in this one."""
        scales = np.arange(len(self.index), self.size)
        return np.append(np.searchsorted(self.index, smaller.index), scales)
