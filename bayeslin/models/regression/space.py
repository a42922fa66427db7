"""A choice of columns, in coordinates that are well conditioned whatever the data's units."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular

from bayeslin.arrays import Floats, Ints
from bayeslin.models.regression.columns import Columns
from bayeslin.targets import Targets
from bayeslin.terms.matrix import ModelMatrix

_KEPT_ENTRIES = 1_000_000
"""Spaces are kept for reuse while together they hold fewer numbers than this."""


@dataclass(frozen=True, eq=False)
class ColumnSpace:
    """The user's coefficients are `transform @ theta[:p]`, for working parameters theta."""

    index: Ints
    """Which of the model's `width` columns are in use."""
    width: int
    columns: Columns
    transform: Floats
    n_free: int
    """How many scale and shape parameters follow the coefficients in theta."""
    _located: dict[str, tuple[Targets, Targets]] = field(
        default_factory=dict, init=False, repr=False
    )

    @property
    def size(self) -> int:
        return len(self.index) + self.n_free

    def project(self, weights: Floats) -> Floats:
        """Weights on all the model's coefficients, as weights on theta."""
        out = np.zeros((len(weights), self.size))
        out[:, : len(self.index)] = weights[:, self.index] @ self.transform
        return out

    def locate(self, targets: Targets) -> Targets:
        """The model's targets, as functions of theta."""
        if (latest := self._located.get("latest")) is None or latest[0] is not targets:
            latest = self._located["latest"] = targets, targets.through(self._embedding)
        return latest[1]

    def evaluate(self, targets: Targets, draws: Floats) -> Floats:
        """The model's targets, at draws of the user's parameters."""
        return targets.through(self._selection).value(draws)

    def to_user(self) -> Floats:
        """The matrix from theta to the user's coefficients followed by the log scales."""
        out = np.eye(self.size)
        out[: len(self.index), : len(self.index)] = self.transform
        return out

    def positions(self, smaller: Self) -> Ints:
        """Where the parameters of a space with fewer smooth terms lie in this one."""
        scales = np.arange(len(self.index), self.size)
        return np.append(np.searchsorted(self.index, smaller.index), scales)

    @cached_property
    def _selection(self) -> Floats:
        return self._placed(np.eye(self.size))

    @cached_property
    def _embedding(self) -> Floats:
        return self._placed(self.to_user())

    def _placed(self, rows: Floats) -> Floats:
        """One for each parameter in use, among rows of zeros for the other columns."""
        out = np.zeros((self.width + self.n_free, self.size))
        out[np.append(self.index, self.width + np.arange(self.n_free))] = rows
        return out


class _Selected(Columns):
    """Some columns of a matrix with smooths. Each size takes others, but from one Gram matrix."""

    def __init__(self, t: Floats, matrix: ModelMatrix, index: Ints) -> None:
        super().__init__(t)
        self._matrix, self._index = matrix, index

    def gram(self, w: Floats) -> Floats:
        if len(w) > 1 or w.min() != w.max():
            return super().gram(w)
        return w[:, :1, None] * self._matrix.gram.take(self._index, 0).take(self._index, 1)


class Spaces:
    """The spaces of one model matrix, each made once while memory allows."""

    def __init__(self, matrix: ModelMatrix, n_free: int) -> None:
        self._matrix, self._n_free = matrix, n_free
        self._kept: dict[bytes, ColumnSpace] = {}

    def __call__(self, index: Ints) -> ColumnSpace:
        """The space on these columns, which must be in increasing order."""
        key = index.astype(np.intp).tobytes()
        if key not in self._kept:
            if sum(each.columns.t.size for each in self._kept.values()) > _KEPT_ENTRIES:
                self._kept.clear()
            self._kept[key] = self._new(index)
        return self._kept[key]

    def _new(self, index: Ints) -> ColumnSpace:
        matrix, width = self._matrix, len(self._matrix.names)
        linear = index[index < matrix.n_linear]
        t = matrix.working if len(index) == width else matrix.working[index]
        factor = matrix.factor
        if len(linear) < matrix.n_linear:
            rotation, factor = np.linalg.qr(factor[:, linear])
            t[: len(linear)] = rotation.T @ matrix.working[: matrix.n_linear]
        transform, m = np.eye(len(index)), len(linear)
        transform[:m, :m] = solve_triangular(factor, np.eye(m), check_finite=False)
        selected = matrix.smooths and m == matrix.n_linear
        columns = _Selected(t, matrix, index) if selected else Columns(t)
        return ColumnSpace(index, width, columns, transform, self._n_free)
