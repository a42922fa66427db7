"""The posterior of a sequence's functional, and its distance to the Gaussian."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayeslin.arguments import checked_level, whole
from bayeslin.arrays import Floats
from bayeslin.cutoff import select
from bayeslin.cutoff.clock import Clock
from bayeslin.cutoff.inputs import finite_numbers
from bayeslin.cutoff.noise import sequence_sigma
from bayeslin.errors import InputError
from bayeslin.models.sequence import conjugate
from bayeslin.models.sequence.mixture import Mixture
from bayeslin.models.sequence.priors import Prior, Truncated, checked_prior

if TYPE_CHECKING:
    import pymc as pm

MAX_LENGTH = 100_000
"""A learnt prior holds several arrays with a number for each term at each of its scales."""
MAX_SIGNAL = 1e12
"""In noise sds. Beyond this, rounding in a term is no longer small beside its noise."""
MAX_SCALE_RATIO = 1e50
"""Of a prior's scale to sigma, either way. The terms' prior variances then stay within a float."""


@dataclass(frozen=True, repr=False, eq=False)
class SequencePosterior:
    """The posterior of `sum l_k theta_k`, computed without sampling.

    Attributes:
        sigma: The noise sd, as given or estimated.
        prior: The prior, with a default size filled in.
        size: The effective number of terms: the posterior mean of the sum of the shrinkage factors.
    """

    y: Floats
    sigma: float
    weights: Floats
    prior: Prior
    size: float
    _mixture: Mixture  # Of the functional over `_unit`, so that no square overflows.
    _unit: float

    @property
    def mean(self) -> float:
        return self._unit * self._mixture.mean

    @property
    def sd(self) -> float:
        return self._unit * self._mixture.sd

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """The equal-tailed credible interval."""
        tail = (1 - checked_level(level)) / 2
        lower, upper = self._mixture.quantile(tail), self._mixture.quantile(1 - tail)
        return self._unit * lower, self._unit * upper

    def density(self, points: ArrayLike) -> Floats:
        """The posterior density at each of `points`."""
        scaled = finite_numbers("points", points, dimensions=(0, 1)) / self._unit
        return np.vectorize(self._mixture.density)(scaled) / self._unit

    def cdf(self, value: float) -> float:
        """The posterior probability that the functional is at most `value`."""
        # The components' shares can add up to a rounding error above 1.
        return min(self._mixture.cdf(value / self._unit), 1.0)

    @cached_property
    def tv(self) -> float:
        """Total variation to the Bernstein-von Mises Gaussian of the sieve with `size` terms.

        That Gaussian is centred on the plain sum of those terms, with the sum's noise variance.
        The size is rounded, and reaches at least the first non-zero weight.
        """
        size = max(round(self.size), _first_weighted(self.weights))
        weights = self.weights * (self.sigma / self._unit)
        return self._mixture.distance(conjugate.truncated(self.y / self.sigma, weights, size))

    @cached_property
    def tv_shape(self) -> float:
        """Total variation to the Gaussian with the posterior's own mean and sd."""
        return self._mixture.distance(Mixture.gaussian(self._mixture.mean, self._mixture.sd))

    def to_pymc(self) -> "pm.Model":
        """The same model for NUTS, with `functional` and `theta` among its named variables."""
        from bayeslin.models.sequence.graph import build

        return build(self.y, self.sigma, self.weights, self.prior)

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """One row: mean, sd, lower, upper, size, tv, tv_shape."""
        lower, upper = self.interval(level)
        row = {"mean": self.mean, "sd": self.sd, "lower": lower, "upper": upper}
        row |= {"size": self.size, "tv": self.tv, "tv_shape": self.tv_shape}
        return pd.DataFrame(row, index=["functional"])

    def __repr__(self) -> str:
        return f"Posterior under {self.prior}, with a 95% interval\n{self.summary().to_string()}"

    def _repr_html_(self) -> str:
        return f"<p>Posterior under {self.prior}, with a 95% interval</p>{self.summary().to_html()}"


def posterior(
    y: ArrayLike,
    sigma: float | str,
    *,
    prior: Prior | str = "sobolev",
    weights: ArrayLike | None = None,
) -> SequencePosterior:
    """The posterior of `sum l_k theta_k`, given one sequence `y_k = theta_k + sigma xi_k`.

    A credible interval covers only if the prior leaves room for the terms that the noise hides.
    Many small terms of one sign defeat all three priors; `compare` measures by how much.

    Args:
        sigma: The noise sd, or "estimate", as in `bayeslin.cutoff.select`. It is treated as exact.
        prior: A `Truncated`, `Sobolev` or `RandomTruncation`, or for its defaults "truncated",
            "sobolev" or "random_truncation".
        weights: The l_k; ones by default.

    >>> flat = posterior([9.0, 6.0, 4.0, 1.0, -0.2], sigma=1.0, prior=Truncated(size=4))
    >>> flat.mean, flat.sd
    (20.0, 2.0)
    """
    chosen = checked_prior(prior)
    terms = finite_numbers("y", y, dimensions=(1,))
    length = whole("The length of y", len(terms), most=MAX_LENGTH)
    noise = sequence_sigma(terms, sigma).item()
    if np.abs(terms).max() > MAX_SIGNAL * noise:
        raise InputError(f"y is over {MAX_SIGNAL:g} times sigma. Check that their units agree.")
    clock = Clock.of(length, weights)
    scaled = np.ones(length) if clock.weights is None else clock.weights

    if isinstance(chosen, Truncated):
        chosen = replace(chosen, size=(size := _size(chosen, terms, noise, scaled)))
        mixture, effective = conjugate.truncated(terms / noise, scaled, size), float(size)
    else:
        scale = None if chosen.scale is None else chosen.scale / noise
        if scale is not None and not 1 / MAX_SCALE_RATIO < scale < MAX_SCALE_RATIO:
            raise InputError(f"scale is {scale:g} times sigma. Check that their units agree.")
        mixture, effective = conjugate.shrunk(terms / noise, scaled, chosen, scale)
    return SequencePosterior(
        terms.copy(), noise, scaled * clock.unit, chosen, effective, mixture, noise * clock.unit
    )


def _size(prior: Truncated, y: Floats, sigma: float, weights: Floats) -> int:
    least = _first_weighted(weights)
    if prior.size is None:
        return min(max(2 * select(y, sigma, rule="akaike").cutoff, least), len(y))
    return whole("size", prior.size, least=least, most=len(y))


def _first_weighted(weights: Floats) -> int:
    return int(np.flatnonzero(weights)[0]) + 1
