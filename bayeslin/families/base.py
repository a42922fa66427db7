"""What every family provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from bayeslin.arrays import Floats, Mask
from bayeslin.errors import InputError
from bayeslin.families.links import Link
from bayeslin.families.records import Derivatives, Draw, Form, Replicator, Responses, Simulator

_NEGLIGIBLE = 1e-16
"""A node this unlikely, against every row's likeliest, is lost in rounding."""
_AT_LIMIT = 21.0
"""Past this log shape a family is its limit, and its log-gamma terms are only rounding error."""
_FEW_ROWS = 512

FAMILIES: dict[str, type["Family"]] = {}
CENSORED: dict[str, type["Family"]] = {}
"""What takes the place of a plain family, by name, when the response is censored."""


@dataclass(frozen=True)
class Parameter:
    """A positive parameter beside the coefficients, handled as s = log(value - floor)."""

    name: str
    role: str
    """`scale` or `shape`."""
    floor: float = 0.0
    prior: tuple[float, float] | None = None
    """The mean and sd of the default normal prior on s; None for a flat one."""
    limits: tuple[str, str] | None = None
    """What the family becomes at either end of s, if the likelihood can peak there."""

    def value(self, s: Floats) -> Floats:
        return self.floor + np.exp(s)


@dataclass(frozen=True, eq=False)
class Family(ABC):
    """A response distribution with its link.

    Throughout, the last axis of `y`, `w` and `eta` runs over rows and leading axes broadcast.
    `y` is per trial, so a binomial `y` is a proportion, and `w` is trials times frequency.
    `s` holds the free parameters on their log scale, along its last axis.
    """

    link: Link
    known: Mapping[str, float]
    """The values of fixed parameters, by role."""

    name: ClassVar[str]
    links: ClassVar[tuple[Link, ...]]
    """The links on offer, the default first."""
    parameters: ClassVar[tuple[Parameter, ...]] = ()
    fixed: ClassVar[Mapping[str, float]] = {}
    support: ClassVar[str] = "a finite number"
    instead: ClassVar[str] = ""
    """The way out for a response outside the support."""
    binary: ClassVar[bool] = False
    """Whether the response counts successes, and so may be two labels or have trials."""
    location: ClassVar[bool] = False
    """Whether the response is the predictor plus noise."""
    least_squares: ClassVar[bool] = False
    """Whether the log likelihood is quadratic in the predictor."""
    unimodal: ClassVar[bool] = True
    plain: ClassVar[bool] = True
    """Whether a row's likelihood needs only its own `y`. For the others, see `Bound`."""
    ordered: ClassVar[bool] = False
    """Whether the response is a position on a scale of categories."""
    has_intercept: ClassVar[bool] = True
    """False where thresholds or a baseline hazard take its place."""
    has_strata: ClassVar[bool] = False
    """Whether the factors after the formula's bar are strata, each with a baseline of its own."""

    def __init_subclass__(cls, censored_form: bool = False) -> None:
        if "name" in vars(cls):
            (CENSORED if censored_form else FAMILIES)[cls.name] = cls

    def suited_to(self, form: Form) -> "Family":
        """The family for this form of response, which may set how many parameters it has."""
        if not form.side:
            return self
        if (kind := CENSORED.get(self.name)) is None:
            raise InputError(
                f"The {self.name} family takes no censored response. Remove event(...), or use "
                'family="weibull", "lognormal", "exponential", "cox" or "gaussian".'
            )
        if (link := kind.links[0]).name != self.link.name:
            raise InputError(f"A censored {self.name} needs the {link.name} link. Remove link=.")
        return kind(link, {**self.known, **kind.fixed}).suited_to(form)

    def given(self, responses: Responses) -> Self:
        """Holding whatever else its likelihood needs to know of these data sets."""
        return self

    @classmethod
    def takes(cls, role: str) -> bool:
        """Whether a user may fix the parameter with this role."""
        return role not in cls.fixed and any(each.role == role for each in cls.parameters)

    @cached_property
    def free(self) -> tuple[Parameter, ...]:
        return tuple(each for each in self.parameters if each.role not in self.known)

    def values(self, s: Floats) -> list[Any]:
        """Every parameter's value, shaped to broadcast against rows."""
        free = (
            each.value(np.minimum(s[..., i, None], _AT_LIMIT) if each.limits else s[..., i, None])
            for i, each in enumerate(self.free)
        )
        return [
            np.array([self.known[each.role]]) if each.role in self.known else next(free)
            for each in self.parameters
        ]

    def log_likelihood(self, y: Floats, w: Floats, eta: Floats, s: Floats) -> Floats:
        """The weighted sum over rows, up to a constant, in the precision of `eta`."""
        return self._log_likelihood(y, w, eta, *self.values(s))

    def kernel(self, y: Floats, eta: Floats, s: Floats) -> Floats:
        """Each row's log likelihood per unit of weight, less the terms that are free of `eta`."""
        values = (value.astype(eta.dtype, copy=False) for value in self.values(s))
        return self._kernel(y, eta, *values)

    def score(self, y: Floats, eta: Floats, s: Floats) -> Floats:
        """Each row's derivative in its predictor alone, per unit of weight."""
        values = (value.astype(eta.dtype, copy=False) for value in self.values(s))
        return self._score(y, eta, *values)

    def _score(self, y: Floats, eta: Floats, *values: Any) -> Floats:
        """Worth overriding where the other derivatives are costly."""
        return self._derivatives(y, eta, *values).score[0]

    def sloped(self, y: Floats, w: Floats, eta: Floats, s: Floats) -> tuple[Floats, Floats]:
        """`log_likelihood` and `score`. Worth overriding where they share an exponential."""
        return self.log_likelihood(y, w, eta, s), self.score(y, eta, s)

    def derivatives(self, y: Floats, eta: Floats, s: Floats) -> Derivatives:
        """Each row's score and observed information, per unit of weight."""
        values = [value.astype(eta.dtype, copy=False) for value in self.values(s)]
        score, information = self._derivatives(y, eta, *values)
        if not self.free:
            return Derivatives(score[:1], {(0, 0): information[0, 0]})
        place = [0] + [1 + self.parameters.index(each) for each in self.free]
        stretch = [1.0] + [values[k - 1] - self.parameters[k - 1].floor for k in place[1:]]
        first = [score[0]] + [score[k] * by for k, by in zip(place[1:], stretch[1:], strict=True)]
        second = {(0, 0): information[0, 0]}
        for j in range(1, len(place)):
            for i in range(j + 1):
                second[i, j] = information[place[i], place[j]] * (stretch[i] * stretch[j])
            second[j, j] = second[j, j] - first[j]
        return Derivatives(first, second)

    def expected_information(self, eta: Floats, s: Floats) -> Floats:
        """Each row's Fisher information about its predictor, per unit of weight."""
        return self._expected_information(eta, *self.values(s))

    @property
    def canonical(self) -> bool:
        """Whether the information is free of the response, and has `information_slopes`."""
        return False

    def information_slopes(self, eta: Floats, information: Floats) -> tuple[Floats, Floats]:
        """Its first two derivatives in the predictor."""
        raise NotImplementedError

    def simulator(self, eta: Floats, s: Floats, trials: Floats | None = None) -> Simulator:
        """A function that draws one response per predictor, in the units of the user's table."""
        return self._simulator(self.link.inverse(eta), trials, *self.values(s))

    def replicator(self, eta: Floats, s: Floats, trials: Floats | None = None) -> Replicator:
        """A function that draws a data set like the one that the family was `given`."""
        simulate = self.simulator(eta, s, trials)
        return lambda rng: Draw(simulate(rng))

    def quadrature(self, eta: Floats, s: Floats) -> tuple[Floats, Floats]:
        """Responses per trial and their probabilities, each (nodes, rows), for expectations."""
        y, log = self._quadrature(self.link.inverse(eta), *self.values(s))
        y, log = np.broadcast_arrays(y, log)
        chance = np.exp(log - log.max(axis=0))
        used = chance.max(axis=1) > _NEGLIGIBLE
        return y[used], chance[used] / chance.sum(axis=0)

    def outcomes(self, eta: Floats, s: Floats, most: int) -> tuple[Floats, Floats] | None:
        """Every response that a row can have, and its chance, each (rows, at most `most`)."""
        return None

    def predictive(self, mean: Floats, sd: Floats, level: float) -> Floats:
        """A new response's sd and interval, (rows, 3), given the posterior moments of its mean.

        NaN for the rows where only simulation can tell.
        """
        return np.full((len(mean), 3), np.nan)

    def outside(self, y: Floats, trials: Floats | None) -> Mask:
        """The responses, in the table's units, that the family cannot produce."""
        return np.zeros(y.shape, dtype=bool)

    def objection(self, y: Floats) -> str:
        """Why these responses, though possible, show that the family was chosen by mistake."""
        return ""

    def recession(self, y: Floats) -> Floats:
        """+1 or -1 where a row's likelihood rises all the way to an infinite predictor, else 0."""
        return np.zeros_like(y)

    @property
    def can_separate(self) -> bool:
        """Whether it `recedes`, with a predictor that has no units."""
        return bool(self.recession(np.zeros(1)).any())

    @property
    def recedes(self) -> bool:
        """Whether some responses are fitted best by an infinite predictor."""
        return self.can_separate or not self.plain

    @property
    def proportional_hazards(self) -> bool:
        """Whether it assumes them, of times that are censored only on the right."""
        return False

    def unit(self, s: Floats) -> Floats | float:
        """The scale of the predictor, in a family that `recedes`."""
        return 1.0

    @property
    def takes_groups(self) -> bool:
        """Whether random effects can be integrated out of its likelihood."""
        return self.plain and (self.least_squares or hasattr(self, "_kernel"))

    def first_predictor(self, y: Floats, w: Floats) -> Floats:
        """A predictor near each response, for Newton's method to start from."""
        return self.link(y)

    def first_parameters(self, y: Floats, w: Floats, eta: Floats) -> Floats:
        """A rough `s`, given a rough predictor."""
        guesses = dict(zip(self.parameters, self._guess(y, w, eta), strict=True))
        s = np.empty((*eta.shape[:-1], len(self.free)))
        for i, each in enumerate(self.free):
            s[..., i] = np.log(guesses[each] - each.floor)
        return s

    def total(self, y: Floats, w: Floats) -> float:
        """How many things were counted, which sets the size of the log likelihood."""
        return float(w.sum())

    def events(self, y: Floats, w: Floats) -> float:
        """The sample size that limits how many coefficients the data can bear."""
        return float(w.sum())

    def _guess(self, y: Floats, w: Floats, eta: Floats) -> Sequence[Any]:
        return ()

    def arrays(self) -> dict[str, np.ndarray]:
        """What the PyMC model needs to know of the one data set that the family was `given`."""
        return {}

    def symbolic_information(self, eta: Any, pt: Any) -> Any:
        """`expected_information` as a graph, up to a constant factor, for Jeffreys' prior."""
        raise NotImplementedError

    @property
    def flat_information(self) -> bool:
        """Whether every row has the same Fisher information, so that Jeffreys' prior is flat."""
        return self.location

    @abstractmethod
    def distribution(self, pm: Any, eta: Any, trials: Any, *values: Any) -> tuple[Any, dict]:
        """The PyMC distribution class and its arguments; `pm` is the imported module."""

    # The hooks below take the parameters' values, known or free, in the order of `parameters`.
    # `_derivatives` differentiates in those values; `derivatives` applies the chain rule.
    _log_likelihood: ClassVar[Callable[..., Floats]]
    _kernel: ClassVar[Callable[..., Floats]]
    """Optional. With it, a family that is not least squares takes random effects."""
    _derivatives: ClassVar[Callable[..., Derivatives]]
    _expected_information: ClassVar[Callable[..., Floats]]
    _simulator: ClassVar[Callable[..., Simulator]]
    _quadrature: ClassVar[Callable[..., tuple[Floats, Floats]]]
    """(mu): nodes down the first axis, and their log probabilities up to a constant."""


def weighted_sum(values: Floats, w: Floats) -> Floats:
    """Over rows. On few, one product with shared weights is much faster; on many it rounds more."""
    if not 0 < w.size == w.shape[-1] < _FEW_ROWS or w.ndim > values.ndim:
        return np.vecdot(values, w)
    return (values.reshape(-1, w.size) @ w.ravel()).reshape(values.shape[:-1])


def weighted_mean(values: Floats, w: Floats) -> Floats:
    """The mean over rows."""
    return weighted_sum(values, w) / w.sum(axis=-1)


def natural_log_likelihood(y: Floats, w: Floats, eta: Floats, cumulant: Floats) -> Floats:
    """The weighted sum of y eta - cumulant over rows."""
    return weighted_sum(eta, w * y) - weighted_sum(cumulant, w)
