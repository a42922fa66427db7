"""A batch of data sets that share one design."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayeslin.arrays import Floats, Ints, Mask


def take(batch: Floats, members: Ints | Mask) -> Floats:
    """Those members of a batch. A leading axis of length one is shared by all members."""
    return batch if len(batch) == 1 else batch[members]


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

    def take(self, members: Ints) -> Self:
        repeats = None if self.repeats is None else self.repeats[members]
        y, frequency = take(self.y, members), take(self.frequency, members)
        return replace(self, size=len(members), y=y, frequency=frequency, repeats=repeats)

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
