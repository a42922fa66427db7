"""What every kind of model offers to the one pipeline of fit, check, study and report."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np
import pandas as pd

from bayeslin.arrays import Floats, Ints
from bayeslin.diagnostics.assessment import CheckInput
from bayeslin.errors import InputError
from bayeslin.inference.effort import FIT, Effort
from bayeslin.inference.fitting import Fits, fit_batch
from bayeslin.inference.interfaces import Estimates
from bayeslin.inference.nuts import Chains
from bayeslin.models.traits import Traits
from bayeslin.targets import Targets

type Truth = str | Mapping[str, Any]
"""`fitted`, `resample`, or a true value for each parameter."""

NUTS_BATCH = 4
"""Replicates to a batch when each is sampled: few, so that a checkpoint loses little."""


@dataclass(frozen=True)
class Description:
    """A model in words."""

    title: str
    priors: Mapping[str, str]
    """Every prior in force, defaults included, by what it applies to."""
    remarks: Sequence[str]
    """What was done to the data that the title does not show."""


class Source(Protocol):
    """Where a study's data sets come from."""

    @property
    def name(self) -> str: ...

    def draw(self, rngs: Sequence[np.random.Generator]) -> tuple[Any, Mapping[str, Floats]]:
        """A batch with one data set from each stream, and by target the members' true values."""

    def table(self, rng: np.random.Generator) -> Any:
        """The data set that `draw` takes from this stream, as a table."""


class Problem[Batch](ABC):
    """A model with its targets and its own data. A `Batch` holds several data sets for it."""

    has_rows: ClassVar[bool]
    """Whether the data are rows or clusters that can be left out, or drawn again."""
    needs_nuts: ClassVar[bool] = False
    """Whether only NUTS can show that the search for modes missed no mass."""
    references: ClassVar[tuple[str, ...]]
    """The Gaussians that a check can compare with, the default first."""

    @property
    @abstractmethod
    def targets(self) -> Targets: ...

    @abstractmethod
    def estimates(self, batch: Batch, effort: Effort) -> Iterable[tuple[Ints, Estimates]]:
        """Groups of members that are fitted alike. Any choice that the data make is made anew."""

    @property
    @abstractmethod
    def own(self) -> Estimates:
        """Of the user's data."""

    def fit(
        self,
        method: str | None,
        rng: np.random.Generator,
        effort: Effort = FIT,
        targets: Targets | None = None,
    ) -> Fits:
        """The user's data, as a batch of one."""
        own = [(np.zeros(1, int), self.own)]
        return fit_batch(own, targets or self.targets, [rng], method, effort)

    @abstractmethod
    def check_input(self, reference: str, chains: Chains | None) -> CheckInput:
        """The posterior of the user's data, beside its Gaussian."""

    @abstractmethod
    def simulation(self, truth: Truth) -> "tuple[Problem[Any], Source]":
        """A source of data sets like the user's, and the problem that fits its batches."""

    def prior_simulation(self) -> "tuple[Problem[Any], Source, Floats]":
        """The same with parameters drawn from the prior, and each target's prior variance."""
        raise InputError("Calibration is not available for this kind of model. Use bl.coverage.")

    def variant(self, choice: str) -> "Problem[Batch]":
        """The same model with its smooths under another size rule or learnt prior."""
        raise InputError("compare= tries other rules for smooths, and this model has no s(...).")

    @abstractmethod
    def resample_obstacle(self) -> str:
        """Why a report should not resample the data; empty if it should."""

    @property
    @abstractmethod
    def batch_size(self) -> int:
        """How many replicates the fast engine should fit together."""

    @abstractmethod
    def description(self) -> Description: ...

    def traits(self) -> Traits:
        """What a report must know before it weighs the evidence."""
        return Traits()

    @abstractmethod
    def study_identity(
        self, source: Source, truth: Truth, run: tuple[int, float, str], compare: Sequence[str]
    ) -> dict[str, Any]:
        """What a checkpoint compares. `run` holds the seed, the level and the method."""


def true_values(targets: Targets, values: Floats, members: int) -> dict[str, Floats]:
    """What `Source.draw` returns, from one row of values or a row for each member."""
    rows = np.broadcast_to(values, (members, len(targets)))
    return dict(zip(targets.names, rows.T, strict=True))


def checked_truth(truth: object) -> Mapping[str, Any]:
    """The user's true values, by name."""
    if not isinstance(truth, Mapping | pd.Series):
        raise InputError(f"truth must map each parameter's name to its value; got {truth!r}.")
    return dict(truth)
