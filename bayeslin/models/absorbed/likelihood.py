"""A likelihood that no longer depends on the effects, and so ties a group's rows together."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from bayeslin.arrays import Floats
from bayeslin.terms.absorbed import Factors


@dataclass(frozen=True, eq=False)
class Local:
    """A batch of log likelihoods, at one point each."""

    value: Floats
    mean: Floats
    """(batch, n): each row's fitted response, per trial."""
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
