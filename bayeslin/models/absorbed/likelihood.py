"""A likelihood that no longer depends on the effects, and so ties a group's rows together."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.families.records import take
from bayeslin.terms.absorbed import Factors


@dataclass(frozen=True, eq=False)
class Local:
    """A batch of log likelihoods, at one point each."""

    value: Floats
    score: Floats
    information: Floats
    skew: Callable[[Floats], Floats]
    """Given the inverse of the information, the gradient of half its log determinant."""


@dataclass(frozen=True, eq=False)
class Likelihood(ABC):
    """`eta` is the predictor without the effects. Any multiple of those may be added to it."""

    factors: Factors
    y: Floats
    """(batch or 1, n), per trial."""
    w: Floats

    def take(self, members: Ints | Mask) -> Self:
        if len(self.y) == len(self.w) == 1:
            return self
        return type(self)(self.factors, take(self.y, members), take(self.w, members))

    def moved(self, eta: Floats, t: Floats, steps: Floats, sloped: bool) -> tuple[Floats, Floats]:
        """At each member's `eta` plus its (member, draw, p) `steps` times the columns `t`: the log
        likelihood and, if `sloped`, its gradient. They need only be as exact as a draw's weight."""
        batch, count, p = steps.shape
        each = self.take(np.arange(batch).repeat(count))
        log, mean = each.rough((eta[:, None] + steps @ t).reshape(batch * count, -1), sloped)
        score = np.empty((len(log), 0)) if mean is None else (each.w * (each.y - mean)) @ t.T
        return log.reshape(batch, count), score.reshape(batch, count, p * sloped)

    @abstractmethod
    def rough(self, eta: Floats, with_mean: bool) -> tuple[Floats, Floats | None]:
        """`log` and `mean`, as exact as a draw's weight need be."""

    @abstractmethod
    def log(self, eta: Floats) -> Floats:
        """Up to a constant."""

    @abstractmethod
    def at(self, eta: Floats, t: Floats) -> Local:
        """With derivatives in the coefficients of the columns `t`, which is (p, n)."""

    @abstractmethod
    def mean(self, eta: Floats) -> Floats: ...

    @abstractmethod
    def weight(self, mean: Floats) -> Floats:
        """Working weights, under which least squares within groups has about this information."""
