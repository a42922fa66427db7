"""The log prior as inference sees it: a function of the working parameters."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bayeslin.algebra.factors import inverse, roots
from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.families.base import weighted_sum
from bayeslin.inference.gaussian import log_determinant
from bayeslin.inference.newton import invertible
from bayeslin.models.regression.sample import take

GUARD = 1e-8
"""A barrier this weak leaves an interior maximum where it is, and stops one at infinity."""


@dataclass(frozen=True, eq=False)
class Matching:
    """The prior det F / sqrt(E), for one linear target whose efficient information is E."""

    nuisance: Floats
    """(p, p - 1): a basis of the working coefficients' directions that leave the target alone."""
    ridge: Floats
    """The smooths' fixed precisions, which count as part of F."""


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
    """Whether the density adds `log_volume` of the Fisher information."""
    matching: Matching | None = None
    """If given, that term is this prior and not Jeffreys'."""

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
        value = weighted_sum(misfit**2, np.full(len(self.root), -0.5))
        if self.ridge.any():
            value = value - weighted_sum(theta**2, self.ridge[which]) / 2
        for i in self.guarded:
            value -= 2 * GUARD * np.cosh(theta[..., i])
        return value + self.constant[which]

    def log_volume(self, fisher: Floats) -> Floats:
        """The part of the log prior that depends on the coefficients' Fisher information, F."""
        if self.matching is None:
            return _half_log_determinant(fisher)
        # det F / sqrt(E) is the root of det F times the determinant of F's nuisance block.
        fisher, nuisance = fisher + np.diag(self.matching.ridge), self.matching.nuisance
        return _half_log_determinant(fisher) + _half_log_determinant(nuisance.T @ fisher @ nuisance)

    def volume_slope(self, fisher: Floats) -> Floats:
        """The matrices C for which a change dF changes `log_volume` by tr(C dF) / 2."""
        if self.matching is None:
            return inverse(invertible(fisher))
        fisher, nuisance = fisher + np.diag(self.matching.ridge), self.matching.nuisance
        whole, block = (
            inverse(invertible(each)) for each in (fisher, nuisance.T @ fisher @ nuisance)
        )
        return whole + nuisance @ block @ nuisance.T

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


def _half_log_determinant(matrices: Floats) -> Floats:
    root, found = roots(matrices)
    return np.where(found, log_determinant(root), -np.inf)
