"""The constants of the thesis's section 1.2.1, and the radii and the spread that follow."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Any, Self

from numpy.typing import ArrayLike

from bayeslin.arguments import positive
from bayeslin.arrays import Floats
from bayeslin.errors import InputError
from bayeslin.theory.efficiency import (
    checked_array,
    checked_information,
    efficient,
    relative_eigenvalues,
)
from bayeslin.theory.gaussians import entropy_quantile, norm_quantile, score_quantile

LEAST_CONFIDENCE = 1 - 4 * math.exp(-3)
"""Corollary 8 needs x > 3."""
_LARGEST_EXPONENT = 700
"""exp overflows a float at 709.8."""


def exp(value: float) -> float:
    """Infinite where `math.exp` would raise, as it would for most vacuous bounds."""
    return math.exp(value) if value < _LARGEST_EXPONENT else math.inf


def deviation_level(confidence: object) -> float:
    """x, for a confidence of 1 - 4 exp(-x)."""
    if not isinstance(confidence, Real) or not LEAST_CONFIDENCE < float(confidence) < 1:
        raise InputError(
            f"confidence must be above {LEAST_CONFIDENCE:.3f} and below 1; got {confidence!r}."
        )
    return math.log(4 / (1 - float(confidence)))


@dataclass(frozen=True, eq=False)
class Conditions:
    """How regular a likelihood is. Distances r are in standard errors: r = |F^1/2 (v - v*)|."""

    n: float
    b_eigenvalues: Floats = field(repr=False)
    """Of B = F^-1/2 V F^-1/2, where V is the score's variance. All are 1 if the model is right."""
    b_target: Floats = field(repr=False)
    """The same for the efficient score and information."""
    nu: float
    """(I): the share of the target's information that the nuisance takes."""
    delta: Callable[[float], float] = field(repr=False)
    """(L0): the largest relative change of the expected information within a distance r."""
    omega: float = 0.0
    """(ED2): the size of the Hessian's noise, relative to the information."""
    nu0: float = 1.0
    g: float = math.inf
    """(ED0), (ED2): log E exp(mu X) <= nu0^2 mu^2 / 2 for |mu| <= g."""
    b: float = 0.5
    """(Lr): the expected log likelihood falls by at least b r^2."""
    confidence: float = 0.95
    n1: float = math.nan
    n2: float = math.nan
    """The effective sample sizes of chapter 4, where the model defines them."""
    notes: tuple[str, ...] = ()
    """Where the constants came from."""

    def __post_init__(self) -> None:
        deviation_level(self.confidence)
        if not (0 < self.b <= 0.5 and self.omega >= 0 and self.nu0 > 0 and self.g > 0):
            raise InputError(
                "The constants need 0 < b <= 0.5, omega >= 0, nu0 > 0 and g > 0; got "
                f"b={self.b!r}, omega={self.omega!r}, nu0={self.nu0!r} and g={self.g!r}."
            )

    @classmethod
    def of(
        cls,
        information: ArrayLike,
        target: ArrayLike,
        *,
        n: float,
        delta: Callable[[float], float],
        variance: ArrayLike | None = None,
        **constants: Any,
    ) -> Self:
        """From the expected information of n rows and, if the model is wrong, the score's variance.

        Args:
            target: As for `efficient`.
            constants: Any of the fields after `delta`.
        """
        full = checked_information("information", information)
        split = efficient(full, target)
        noise = full if variance is None else checked_array("variance", variance, *full.shape)
        whole = relative_eigenvalues(noise, full)
        part = relative_eigenvalues(split.variance(noise), split.information)
        return cls(positive("n", n), whole, part, split.nu, delta, **constants)

    def scaled(self, factor: float) -> Self:
        """With `factor` times as many rows of the same kind (Lemma 6)."""
        root = math.sqrt(factor)
        return replace(
            self,
            n=self.n * factor,
            delta=lambda r: self.delta(r / root),
            omega=self.omega / root,
            g=self.g * root,
            n1=self.n1 * factor,
            n2=self.n2 * factor,
        )

    @property
    def p(self) -> int:
        return len(self.b_eigenvalues)

    @property
    def q(self) -> int:
        return len(self.b_target)

    @property
    def critical_dimension(self) -> float:
        """p^2 q / n. By Theorem 11, h0 times the spread is of the order of its square root."""
        return self.p**2 * self.q / self.n

    @cached_property
    def x(self) -> float:
        return deviation_level(self.confidence)

    @cached_property
    def z_b(self) -> float:
        return self.nu0 * score_quantile(self.b_eigenvalues, self.x)

    @cached_property
    def z_target(self) -> float:
        return self.nu0 * score_quantile(self.b_target, self.x)

    def roughness(self, x: float) -> float:
        """6 nu0 zH(x) omega: what the Hessian's noise adds to delta."""
        return 6 * self.nu0 * entropy_quantile(self.p, x, self.g) * self.omega

    @cached_property
    def h0(self) -> float:
        """The radius within which the target's posterior lies (Theorem 5)."""
        return self.z_target + norm_quantile(self.q, self.x)

    @cached_property
    def r0(self) -> float:
        """The least radius for the whole parameter that Theorems 3 to 6 all accept."""
        p, x, b = self.p, self.x, self.b
        entropy = math.log(math.e / b)
        return max(
            self.z_b + norm_quantile(p, x),
            2 * (self.z_b + self.roughness(x + math.log(2))) / b,
            norm_quantile(p, x + p / 2 * entropy) / math.sqrt(b),
            math.sqrt(((2 * p + 2) * entropy + 4 * x) / b),
        )

    @cached_property
    def spread(self) -> float:
        """The error of the linearised score within r0: equation (1.12), where it is a diamond."""
        return (float(self.delta(self.r0)) + self.roughness(self.x)) * self.r0

    @property
    def exponent(self) -> float:
        """2 h0 spread. No bound on the posterior says anything unless this is about 1 or less."""
        return 2 * self.h0 * self.spread

    @cached_property
    def rho0(self) -> float:
        """Equation (1.21): the posterior mass outside the local set is at most rho0 exp(-x)."""
        slack = math.exp(2 * math.exp(-self.x))
        return slack * (exp(self.r0 * self.spread) + 4 * exp(self.exponent))

    @property
    def assumed(self) -> tuple[str, ...]:
        orders = "of every order" if math.isinf(self.g) else f"up to the order {self.g:.3g}"
        delta = self.delta(self.r0)
        change = f"a share of at most {delta:.3g}" if delta < math.inf else "too much to compute"
        return (
            *self.notes,
            f"(ED0, ED2) The score and the Hessian's noise are assumed to have exponential "
            f"moments {orders}, with nu0 = {self.nu0:.3g}; omega is {self.omega:.3g}.",
            f"(L0) Within {self.r0:.3g} standard errors of the truth, the expected information "
            f"changes by {change}.",
            f"(Lr) At r standard errors the expected log likelihood is assumed to have fallen by "
            f"{self.b:.3g} r^2, however large r is. Unless it is quadratic, that holds only "
            "approximately, and only near the truth.",
            "(I) The truth is an interior point, and the information there is positive definite.",
        )
