"""What the pipeline asks of a model's estimates and posteriors.

Each object serves a group of data sets, its members, that are fitted alike. A user's own data is a
group of one. Targets are handed over as functions of the model's parameters.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bayeslin.arrays import Floats, Ints
from bayeslin.inference.effort import Effort
from bayeslin.inference.gaussian import Gaussian
from bayeslin.inference.marginals import Marginals
from bayeslin.inference.nuts import Chains
from bayeslin.inference.proposal import Piece
from bayeslin.targets import Targets


@dataclass(frozen=True, eq=False)
class Errors:
    """The Gaussian's centre and scale, by member and target; NaN where there is none."""

    estimate: Floats
    se: Floats


@dataclass(frozen=True, eq=False)
class Jackknife:
    """Errors that do not rest on the model's noise, by member and target."""

    se: Floats
    adjusted: Floats
    """Times Student's quantile, the half-width. NaN where one row or cluster carries the target."""
    df: Floats


class Posteriors(ABC):
    """Each member's posterior, over unconstrained parameters theta."""

    @property
    def note(self) -> str:
        """What a study should record of these members, such as that they are separated."""
        return ""

    @property
    def tabular(self) -> bool:
        """Whether so few data sets are possible that Monte Carlo errors would not average out."""
        return False

    @abstractmethod
    def locate(self, targets: Targets) -> Targets:
        """As functions of theta."""

    def quick(
        self, targets: Targets, rngs: Sequence[np.random.Generator], effort: Effort
    ) -> tuple[Marginals, str]:
        """What the model's own structure allows, and its engine's name. NaN for other members."""
        return Marginals.blank(len(rngs), len(targets)), "importance"

    @abstractmethod
    def pieces(self, member: int) -> tuple[Sequence[Piece], Floats]:
        """The posterior as a sum of bumps, with their rough shares. Without a mode, no piece."""

    @abstractmethod
    def sample(self, member: int, rng: np.random.Generator, effort: Effort) -> Chains:
        """By NUTS."""

    def evaluate(self, targets: Targets, draws: Floats) -> Floats:
        """At the draws that `sample` gives."""
        return targets.value(draws)


class Estimates(ABC):
    """All that needs no random numbers."""

    @property
    def lost(self) -> tuple[str, ...]:
        """The targets that these members' rows do not identify."""
        return ()

    @property
    def details(self) -> Mapping[str, Floats | float]:
        """Further columns for a study's rows, by member."""
        return {}

    @property
    def design_based(self) -> bool:
        """Whether the likelihood has sampling weights, so that its curvature measures no error."""
        return False

    @abstractmethod
    def errors(self, targets: Targets) -> Errors: ...

    @abstractmethod
    def posteriors(self) -> Sequence[tuple[Ints, Posteriors | str]]:
        """Groups of members, each with its posteriors or the reason why it has none."""

    def jackknife(self, targets: Targets) -> Jackknife:
        """Asked only of a problem whose rows or clusters are exchangeable."""
        raise NotImplementedError

    def least_widening(self, targets: Targets, level: float) -> Floats | float:
        """By member and target: a floor on the widening, for noise that the jackknife can miss."""
        return 1.0

    def matched(self, targets: Targets) -> Marginals:
        """The posterior under a probability-matching prior. Asked of the same problems."""
        raise NotImplementedError

    def matched_peak(self, targets: Targets) -> tuple[Gaussian, Targets] | None:
        """A Gaussian at that posterior's peak, and the targets as functions of its parameters.

        A model that gives these has `matched` and `jackknife` describe each target's tangent there.
        """
        return None
