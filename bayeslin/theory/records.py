"""A theorem's conclusion, with what it assumed and whether it says anything."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from bayeslin.theory.conditions import Conditions

_MOST_ROWS = 1e40
"""A bound that is still vacuous here is taken to be so at every n."""
_BISECTIONS = 24
"""Of log n. They give `n_to_bite` to five digits."""


@dataclass(frozen=True)
class Bound:
    """`lower <= quantity <= value`, for at least a share `confidence` of data sets."""

    theorem: str
    quantity: str
    value: float
    lower: float
    vacuous: bool
    n_to_bite: float
    """The least number of such rows at which it is not vacuous; infinite if there is none."""
    confidence: float
    assumed: tuple[str, ...]

    def __str__(self) -> str:
        if not self.vacuous:
            least = f"at least {self.lower:.3g} and " if self.lower else ""
            return f"{self.theorem}: {self.quantity} is {least}at most {self.value:.3g}."
        rows = "no n" if math.isinf(self.n_to_bite) else f"n = {self.n_to_bite:.3g}"
        return f"{self.theorem}: the bound on {self.quantity} is vacuous; it bites at {rows}."


def _no_lower(_: Conditions) -> float:
    return 0.0


def conclude(
    theorem: str,
    quantity: str,
    conditions: Conditions,
    upper: Callable[[Conditions], float],
    *,
    lower: Callable[[Conditions], float] = _no_lower,
    ceiling: float = 1.0,
    assumed: tuple[str, ...] = (),
) -> Bound:
    """Evaluate a formula. It is vacuous if it allows everything from 0 to `ceiling`."""

    def bites(at: Conditions) -> bool:
        return upper(at) < ceiling or lower(at) > 0

    low, high = 0.0, math.log(_MOST_ROWS)
    rows = math.inf
    if bites(conditions.scaled(_MOST_ROWS / conditions.n)):
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            too_few = not bites(conditions.scaled(math.exp(middle) / conditions.n))
            low, high = (middle, high) if too_few else (low, middle)
        rows = float(math.ceil(math.exp(high))) if low else 1.0
    return Bound(
        theorem,
        quantity,
        upper(conditions),
        max(lower(conditions), 0.0),
        not bites(conditions),
        rows,
        conditions.confidence,
        (*assumed, *conditions.assumed),
    )
