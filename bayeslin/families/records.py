"""What a family is told about the data, and what it hands back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bayeslin.arrays import Floats, Ints, Mask


def take[T: np.ndarray](batch: T, members: Ints | Mask) -> T:
    """Those members of a batch. A leading axis of length one is shared by all members."""
    return batch if len(batch) == 1 else batch[members]  # type: ignore[return-value]


@dataclass(frozen=True, eq=False)
class Form:
    """What the formula says about the response. It is the same in every replicate."""

    y: Floats
    """The user's own responses."""
    side: str | None = None
    """Where a censored response lies beyond its recorded value: `right` or `left`."""
    categories: int = 0
    strata: Ints | None = None
    """Each row's level of the factors after the bar."""


class Responses(NamedTuple):
    """A batch of data sets, as a likelihood reads them. Each array is (size or 1, n)."""

    y: Floats
    w: Floats
    seen: Mask | None = None
    """False where `y` is only a limit."""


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
