"""Three priors on the terms theta_k of a sequence."""

from dataclasses import dataclass

import numpy as np

from bayeslin.arguments import one_of, positive, whole
from bayeslin.arrays import Floats
from bayeslin.errors import InputError

MAX_SMOOTHNESS = 10
"""The prior variance of the 100,000th term is then 1e-105 of the first's, well within a float."""


@dataclass(frozen=True)
class Truncated:
    """Flat on the first `size` terms, with the rest at zero.

    The default size is twice Akaike's cutoff, which trades some width for a smaller bias.
    """

    size: int | None = None

    def __post_init__(self) -> None:
        if self.size is not None:
            whole("size", self.size)


@dataclass(frozen=True)
class Decaying:
    """Independent terms `theta_k ~ N(0, scale^2 k^-(2 smoothness + 1))`."""

    smoothness: float = 1.0
    scale: float | None = None

    def __post_init__(self) -> None:
        if positive("smoothness", self.smoothness) > MAX_SMOOTHNESS:
            raise InputError(f"smoothness is {self.smoothness}; the limit is {MAX_SMOOTHNESS}.")
        if self.scale is not None:
            positive("scale", self.scale)

    def decay(self, length: int) -> Floats:
        """Each term's prior variance over the first one's."""
        return np.arange(1.0, length + 1) ** -(2 * self.smoothness + 1)


@dataclass(frozen=True)
class Sobolev(Decaying):
    """Independent terms `theta_k ~ N(0, scale^2 k^-(2 smoothness + 1))`.

    With no `scale` it is learnt, under a half-Cauchy prior whose median is sigma.
    """


@dataclass(frozen=True)
class RandomTruncation(Decaying):
    """As `Sobolev` up to a random size m, with the later terms at zero.

    m is geometric on 1, 2, ... with mean `mean_size`, conditioned on not exceeding the length.
    """

    smoothness: float = 0.5
    mean_size: float = 20.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if positive("mean_size", self.mean_size) <= 1:
            raise InputError(f"mean_size must be above 1; got {self.mean_size!r}.")

    def log_size_prior(self, length: int) -> Floats:
        """The log probability of each size from 1 to `length`."""
        logs = np.arange(length) * np.log1p(-1 / self.mean_size)
        return logs - np.logaddexp.reduce(logs)


type Prior = Truncated | Sobolev | RandomTruncation

PRIORS: dict[str, Prior] = {
    "truncated": Truncated(),
    "sobolev": Sobolev(),
    "random_truncation": RandomTruncation(),
}


def checked_prior(prior: Prior | str) -> Prior:
    """The prior itself, or the default one of that name."""
    if isinstance(prior, Truncated | Sobolev | RandomTruncation):
        return prior
    return PRIORS[one_of("prior", prior, PRIORS)]
