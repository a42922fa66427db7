"""Families in which link(y) = eta + sigma * noise, and some rows show only a limit on y."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.families.base import Parameter, weighted_mean
from bayeslin.families.bound import Bound
from bayeslin.families.limits import Limits
from bayeslin.families.links import Link, Log
from bayeslin.families.records import (
    Derivatives,
    Draw,
    Form,
    Replicator,
    Responses,
    Simulator,
    take,
)

FAR = 30.0
"""A standardised limit this far out censors all or nothing."""
POSITIVE_TIMES = (
    "A time of zero can be recorded as half the smallest unit. If it was censored it says "
    "nothing, and the row can be left out."
)


@dataclass(frozen=True, eq=False)
class Censored(Bound):
    """A subclass describes its standard noise, with z = (link(y) - eta) / sigma, through hooks."""

    side: int = 1
    """+1 if a censored response lies above its limit, and -1 if below."""
    typical: tuple[float, float] = (0.0, 1.0)
    """Where the responses lie on the predictor's scale and, if that has units, how widely."""
    seen: Mask = field(default_factory=lambda: np.ones((1, 1), bool))
    limits: Floats = field(default_factory=lambda: np.full((1, 1), np.inf))
    """On the predictor's scale. An event's limit is unknown, and the median stands in for it."""
    responses: Responses | None = None

    noise: ClassVar[Link]
    """The link whose inverse is the noise's distribution function."""

    _log_noise: ClassVar[Callable[..., Floats]]
    """(z, w): the weighted sum of the log density where seen, and elsewhere of the log tail."""
    _influence: ClassVar[Callable[..., tuple[Floats, Floats]]]
    """(z): minus the first and second derivatives of each such term."""
    _noise_information: ClassVar[Callable[..., Floats]]
    """(z): the expected value of that second one, for a row whose limit is z."""
    _noise: ClassVar[Callable[..., Floats]]
    """(rng, size): draws."""
    _symbolic_noise: ClassVar[Callable[..., tuple[Any, Any]]]
    """(pt, z): the log density and the log tail, as graphs."""

    @abstractmethod
    def mean(self, eta: Floats, s: Floats) -> Floats:
        """Of the response, had it not been censored."""

    def suited_to(self, form: Form) -> Self:
        with np.errstate(all="ignore"):
            scaled = self.link(form.y)
        spread = 1.0 if self.can_separate else float(scaled.std()) or 1.0
        side = -1 if form.side == "left" else 1
        return replace(self, side=side, typical=(float(scaled.mean()), spread))

    def given(self, responses: Responses) -> Self:
        y, w, seen = responses.complete()
        limits = self.side * Limits.of(Responses(self.side * self.link(y), w, seen)).median()
        return replace(self, seen=seen, limits=limits, responses=responses)

    def take(self, members: Ints | Mask) -> Self:
        seen, limits = take(self.seen, members), take(self.limits, members)
        return replace(self, seen=seen, limits=limits, responses=None)

    def _log_likelihood(self, y: Floats, w: Floats, eta: Floats, sigma: Floats) -> Floats:
        z = self.link(y) - eta
        z *= (1 / sigma).astype(z.dtype)
        return self._log_noise(z, w) - np.vecdot(w, self.seen) * np.log(sigma[..., 0])

    def scores(self, y: Floats, eta: Floats, s: Floats) -> Sequence[Floats]:
        unit = (1 / self.values(s)[0]).astype(eta.dtype)
        z = (self.link(y) - eta) * unit
        psi = self._influence(z)[0]
        return [psi * unit, psi * z - self.seen] if self.free else [psi * unit]

    def _derivatives(self, y: Floats, eta: Floats, sigma: Floats) -> Derivatives:
        unit = 1 / sigma
        z = (self.link(y) - eta) * unit
        psi, curve = self._influence(z)
        if not self.free:
            return Derivatives([psi * unit], {(0, 0): curve * unit**2})
        moment, lever = psi * z, curve * z
        return Derivatives(
            [psi * unit, (moment - self.seen) * unit],
            {
                (0, 0): curve * unit**2,
                (0, 1): (lever + psi) * unit**2,
                (1, 1): (lever * z + 2 * moment - self.seen) * unit**2,
            },
        )

    def _expected_information(self, eta: Floats, sigma: Floats) -> Floats:
        return self._noise_information(np.clip((self.limits - eta) / sigma, -FAR, FAR)) / sigma**2

    def simulator(self, eta: Floats, s: Floats, trials: Floats | None = None) -> Simulator:
        """Of the response before any censoring."""
        (sigma,) = self.values(s)
        return lambda rng: self.link.inverse(eta + sigma * self._noise(rng, eta.shape))

    def replicator(self, eta: Floats, s: Floats, trials: Floats | None = None) -> Replicator:
        assert self.responses is not None
        y, w, seen = self.responses.complete()
        simulate, limits = self.simulator(eta, s), Limits.of(Responses(self.side * y, w, seen))

        def replicate(rng: np.random.Generator) -> Draw:
            value, limit = self.side * simulate(rng), limits.draw(rng)
            return Draw(self.side * np.minimum(value, limit), value <= limit)

        return replicate

    def survival(self, times: Floats, eta: Floats, s: Floats) -> Floats:
        """The chance that the response exceeds each time."""
        return 1 - self.noise.inverse((self.link(times) - eta) / self.values(s)[0])

    def quantile(self, share: float, eta: Floats, s: Floats) -> Floats:
        return self.link.inverse(eta + self.values(s)[0] * self.noise(np.array(share)))

    def unit(self, s: Floats) -> Floats:
        return self.values(s)[0]

    @property
    def fallback(self) -> tuple[float, float]:
        return self.typical

    def recession(self, y: Floats) -> Floats:
        return self.side * (1.0 - self.seen[0]) * np.ones_like(y)

    @property
    def flat_information(self) -> bool:
        return False

    def events(self, y: Floats, w: Floats) -> float:
        return float((w * self.seen).sum())

    def _guess(self, y: Floats, w: Floats, eta: Floats) -> Sequence[Any]:
        """Wide enough that no row starts far out in a thin tail."""
        residual = np.abs(self.link(y) - eta) * (w > 0)
        return (np.maximum(np.sqrt(weighted_mean(residual**2, w)), residual.max(axis=-1) / 5),)

    def arrays(self) -> dict[str, np.ndarray]:
        """The name tells the two sides' compiled models apart."""
        return {self._censored_name: ~self.seen[0]}

    @property
    def _censored_name(self) -> str:
        return "right_censored" if self.side > 0 else "left_censored"

    def symbolic_terms(self, pt: Any, given: dict[str, Any], eta: Any, *values: Any) -> Any:
        (sigma,), y = values, given["response"]
        scaled, stretch = (pt.log(y), y) if isinstance(self.link, Log) else (y, 1.0)
        density, tail = self._symbolic_noise(pt, (scaled - eta) / sigma)
        return pt.switch(given[self._censored_name], tail, density - pt.log(sigma * stretch))


class LogTime(Log):
    ratio = "time ratio"


class Lifetime(Censored):
    """A covariate multiplies the time to the event."""

    links = (LogTime(),)
    # With few events a flat prior on log sigma has no posterior. Here sigma has no units.
    parameters: ClassVar[tuple[Parameter, ...]] = (Parameter("sigma", "scale", prior=(0.0, 2.0)),)
    support = "above zero"
    instead = POSITIVE_TIMES

    def outside(self, y: Floats, trials: Floats | None) -> Mask:
        return y <= 0

    @property
    def can_separate(self) -> bool:
        return True
