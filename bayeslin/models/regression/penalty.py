"""The log prior as inference sees it: a function of the working parameters."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.models.regression.sample import take

GUARD = 1e-8
"""A barrier this weak leaves an interior maximum where it is, and stops one at infinity."""


@dataclass(frozen=True, eq=False)
class Penalty:
    """log prior = constant - (|root theta - centre|^2 + sum of ridge theta^2) / 2."""

    root: Floats
    centre: Floats
    ridge: Floats
    """(batch or 1, P): precisions of the smooths' coefficients."""
    constant: Floats
    """(batch or 1,): matters only between the members of a mixture."""
    guarded: tuple[int, ...] = ()
    """Parameters that also pay GUARD * 2 cosh(theta)."""
    jeffreys: bool = False
    """Whether the density adds half the log determinant of the Fisher information."""

    @classmethod
    def of_ridge(cls, ridge: Floats, guarded: tuple[int, ...] = ()) -> Self:
        return cls(np.empty((0, len(ridge))), np.empty(0), ridge[None], np.zeros(1), guarded)

    def plus(self, root: Floats, centre: Floats) -> Self:
        """With further normal terms; `root` may leave out trailing parameters."""
        padded = np.pad(root, ((0, 0), (0, self.root.shape[1] - root.shape[1])))
        return replace(
            self, root=np.vstack([self.root, padded]), centre=np.append(self.centre, centre)
        )

    def take(self, members: Ints | Mask) -> Self:
        if len(self.ridge) == 1:
            return self
        return replace(self, ridge=take(self.ridge, members), constant=take(self.constant, members))

    @cached_property
    def flat(self) -> bool:
        return not (len(self.root) or self.ridge.any() or self.guarded or self.jeffreys)

    def log(self, theta: Floats, member: int | None = None) -> Floats:
        """At one point per member or, for one `member`, at any array of points."""
        which = slice(None) if member is None else member % len(self.ridge)
        misfit = theta @ self.root.T - self.centre
        value = -(np.vecdot(misfit, misfit) + np.vecdot(theta**2, self.ridge[which])) / 2
        for i in self.guarded:
            value -= 2 * GUARD * np.cosh(theta[..., i])
        return value + self.constant[which]

    def score(self, theta: Floats) -> Floats:
        score = (self.centre - theta @ self.root.T) @ self.root - self.ridge * theta
        for i in self.guarded:
            score[:, i] -= 2 * GUARD * np.sinh(theta[:, i])
        return score

    def add_information(self, theta: Floats, information: Floats) -> None:
        """Add minus the Hessian, in place."""
        information += self.root.T @ self.root
        diagonal = np.arange(theta.shape[1])
        information[:, diagonal, diagonal] += self.ridge
        for i in self.guarded:
            information[:, i, i] += 2 * GUARD * np.cosh(theta[:, i])
