"""What a family is told about the data, and what it hands back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bayeslin.arrays import Floats, Ints, Mask


def take[T: np.ndarray](batch: T, members: Ints | Mask) -> T:
    """Those members of a batch. A leading axis of length one is shared by all members."""
    return batch if len(batch) == 1 else batch[members]  # type: ignore[return-value]


def gather[T: np.ndarray](values: T, index: Ints) -> T:
    """Along the last axis, each member's `index` (batch or 1, m) into its own `values`."""
    if len(index) == 1:
        return values.take(index[0], axis=-1)
    *lead, size, n = values.shape
    flat = index + n * np.arange(size)[:, None]
    return values.reshape(*lead, -1).take(flat, axis=-1)


@dataclass(frozen=True, eq=False)
class Form:
    """What the formula says about the response. It is the same in every replicate."""

    y: Floats
    """The user's own responses."""
    side: str | None
    """Where a censored response lies beyond its recorded value: `right` or `left`."""
    categories: int
    strata: Callable[[], Ints]
    """Gives each row's combination of the factors after the bar, to a family that has strata."""


class Responses(NamedTuple):
    """A batch of data sets, as a likelihood reads them. Each array is (size or 1, n)."""

    y: Floats
    w: Floats
    seen: Mask | None = None
    """False where `y` is only a limit."""

    def complete(self) -> tuple[Floats, Floats, Mask]:
        """With `seen` spelt out, if nothing is censored."""
        return self.y, self.w, np.ones(self.y.shape, bool) if self.seen is None else self.seen


class Draw(NamedTuple):
    """One new response for each row, in the units of the user's table."""

    y: Floats
    seen: Mask | None = None


class Derivatives(NamedTuple):
    """Each row's derivatives of the log likelihood in (eta, s_1, ..., s_k)."""

    score: Sequence[Floats]
    information: Mapping[tuple[int, int], Floats]
    """Minus the second derivatives, keyed by (i, j) with i <= j."""


type Simulator = Callable[[np.random.Generator], Any]
type Replicator = Callable[[np.random.Generator], Draw]
