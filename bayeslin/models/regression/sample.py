"""A batch of data sets that share one design."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.data import Design
from bayeslin.data.groups import Absorbed
from bayeslin.families.records import Draw, Form, Responses, take

__all__ = ["Sample", "form_of", "strata_of", "take"]


def form_of(design: Design) -> Form:
    """What a family must know of the design."""
    side = design.censoring.side if design.censoring else None
    strata = partial(strata_of, design, design.absorbed, len(design.y))
    return Form(design.y, side, len(design.categories), strata)


def strata_of(design: Design, factors: Sequence[Absorbed], rows: int) -> Ints:
    """Each row's combination of the factors after the bar; -1 if no fitted row has it."""
    if not factors:
        return np.zeros(rows, np.intp)
    fitted, given = (
        pd.MultiIndex.from_arrays([each.codes for each in some])
        for some in (design.absorbed, factors)
    )
    return np.asarray(fitted.unique().get_indexer(given))


@dataclass(frozen=True, eq=False)
class Sample:
    """Simulation varies `y`; resampling varies `frequency`. The user's data is a batch of one."""

    size: int
    y: Floats
    """(size or 1, n): the response, per trial."""
    frequency: Floats
    """(size or 1, n): how many times each row counts."""
    trials: Floats | None = None
    """(n,): how many attempts each response counts."""
    resampled: bool = False
    repeats: Floats | None = None
    """(size, clusters): how many times each cluster was drawn, if clusters were resampled."""
    hint: Floats | None = None
    """(n,): a predictor near every member's fit, which saves Newton's method a step or two."""
    sampling: Floats | None = None
    """(n,): sampling weights, which average one over the user's rows."""
    seen: Mask | None = None
    """Like `y`, and false where that is only a limit."""
    tied: int | None = None
    """Which of the matrix's `runs` were resampled, in place of clusters."""

    @classmethod
    def of(cls, design: Design) -> Self:
        """The user's data."""
        frequency = np.ones(len(design.y)) if design.weights is None else design.weights
        sampling = design.sampling_weights
        if sampling is not None:
            sampling = sampling / np.average(sampling, weights=frequency)
        blank = cls(1, design.y[None], frequency[None], design.trials, sampling=sampling)
        seen = design.censoring.seen if design.censoring else None
        return blank.with_draws([Draw(design.y, seen)])

    def with_draws(self, draws: Sequence[Draw], hint: Floats | None = None) -> Self:
        """A batch of these responses, on the rows of this one data set."""
        y = np.array([each.y for each in draws], dtype=float)
        seen = None if draws[0].seen is None else np.array([each.seen for each in draws])
        if self.trials is not None:
            y /= self.trials
        return replace(self, size=len(draws), y=y, seen=seen, hint=hint)

    def take(self, members: Ints) -> Self:
        repeats = None if self.repeats is None else self.repeats[members]
        y, frequency = take(self.y, members), take(self.frequency, members)
        seen = None if self.seen is None else take(self.seen, members)
        return replace(
            self, size=len(members), y=y, frequency=frequency, repeats=repeats, seen=seen
        )

    @property
    def replicated(self) -> bool:
        """Whether a study drew these data sets."""
        return self.resampled or self.hint is not None

    @property
    def responses(self) -> Responses:
        return Responses(self.y, self.w, self.seen)

    @property
    def w(self) -> Floats:
        """Each row's weight in the likelihood."""
        return self.frequency * self.each

    @property
    def each(self) -> Floats:
        """(size or 1, n): the weight of one copy of each row.

        Sampling weights are scaled to average one in each data set, so their unit changes nothing.
        """
        each = np.ones_like(self.frequency[:1]) if self.trials is None else self.trials[None]
        if self.sampling is None:
            return each
        average = self.frequency @ self.sampling / self.frequency.sum(axis=1)
        return each * self.sampling / average[:, None]

    @property
    def members(self) -> Ints:
        return np.arange(self.size)
