"""The three rules, each as the penalties and thresholds that the kernel takes."""

import math
from typing import NamedTuple, Self

import numpy as np

from bayeslin.arguments import one_of, positive, whole
from bayeslin.arrays import Floats, Ints
from bayeslin.cutoff._kernels import Kernel
from bayeslin.cutoff.clock import MAX_GRID, Clock
from bayeslin.errors import InputError

RULES = {"golubev": "Golubev", "goldenshluger_lepski": "Goldenshluger-Lepski", "akaike": "Akaike"}
MAX_POWER = MAX_H = 1000
"""Far above any useful value, and far below one at which the envelope overflows."""

type Depth = int | float | None


class Rule(NamedTuple):
    """A rule and its checked options. Unlimited depth is None."""

    name: str
    depth: int | None
    h: float
    power: float

    @classmethod
    def checked(cls, name: str, depth: Depth, h: float, power: float) -> Self:
        unlimited = depth is None or (isinstance(depth, float) and depth == math.inf)
        if not 1 <= positive("power", power) <= MAX_POWER:
            raise InputError(f"power must be between 1 and {MAX_POWER}; got {power!r}.")
        if positive("h", h) > MAX_H:
            raise InputError(f"h must be at most {MAX_H}, such as 0.1; got {h!r}.")
        return cls(
            one_of("rule", name, RULES),
            None if unlimited else whole("depth", depth, least=2),
            float(h),
            float(power),
        )

    def __str__(self) -> str:
        depth = f", depth {self.depth or 'unlimited'}" if self.name == "golubev" else ""
        return RULES[self.name] + depth

    def envelope(self, t: Floats) -> Floats:
        """V(t), the curve that a Wiener process seldom leaves (Golubev's Lemma 1)."""
        log = np.log1p(t)
        return np.sqrt(t) * np.sqrt(self.power * log + np.log1p(log) * (2 / math.log1p(1 / self.h)))


class Plan:
    """A rule on a clock: all that a selection needs and that does not depend on the data.

    Args:
        vectors: For estimates that are not nested. Row w holds estimate w's coefficients on the
            noise, in the clock's units, so that a pair's variance is their squared distance.
    """

    def __init__(self, rule: Rule, clock: Clock, vectors: Floats | None = None) -> None:
        self.rule, self.clock, self._vectors = rule, clock, vectors
        length = len(clock.ticks)
        if rule.name == "akaike":
            self.grid = None
            self.kernel = Kernel(length, clock.weights)
            return
        self.grid = grid = clock.grid(rule.h)
        penalties = rule.envelope(clock.at(grid))
        if rule.name == "golubev":
            thresholds = rule.envelope(self._pair_variances(grid))
            links = min(rule.depth - 1, MAX_GRID) if rule.depth else MAX_GRID
        else:
            thresholds, links = np.tile(penalties, (len(grid), 1)), 1
        self.kernel = Kernel(length, clock.weights, grid, penalties, thresholds, links)

    def _pair_variances(self, grid: Ints) -> Floats:
        if self._vectors is None:
            ticks = self.clock.at(grid)
            return np.abs(ticks - ticks[:, None])
        vectors = self._vectors[grid - 1]
        return np.array([((vectors - vector) ** 2).sum(axis=1) for vector in vectors])

    def __reduce__(self) -> tuple[type[Self], tuple[Rule, Clock, Floats | None]]:
        return type(self), (self.rule, self.clock, self._vectors)
