"""What a selection returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bayeslin.arguments import checked_level, whole
from bayeslin.arrays import Floats, Ints
from bayeslin.cutoff.rules import Rule

if TYPE_CHECKING:
    import pandas as pd

CAVEAT = "The interval is a plug-in: it ignores the bias and the selection."


class Trace(NamedTuple):
    """One path: the estimate and its noise sd at every size, and the criterion at `candidates`.

    The criterion is in the estimate's units. Akaike's is its excess over its minimum, in units of
    the noise variance.
    """

    path: Floats
    sd: Floats
    candidates: Ints
    criterion: Floats


@dataclass(frozen=True, repr=False, eq=False)
class Selection:
    """A rule's choice. The first three fields are numbers for one sequence, arrays for a batch.

    Attributes:
        cutoff: How many terms are kept; on a path, the chosen estimate's place, counted from 1.
        estimate: The estimate of the functional there.
        sd: The estimate's noise sd, as if the cutoff had been fixed in advance.
        rule: The rule and its options.
    """

    cutoff: Any
    estimate: Any
    sd: Any
    rule: Rule
    _trace: Callable[[int], Trace] = field(repr=False)

    def interval(self, level: float = 0.95) -> tuple[Any, Any]:
        """The plug-in interval, `estimate -+ z sd`. It ignores the bias and the selection."""
        half = NormalDist().inv_cdf((1 + checked_level(level)) / 2) * self.sd
        return self.estimate - half, self.estimate + half

    def trace(self, row: int = 0) -> Trace:
        """The path and the criterion of one row. It reads the input again, which is not copied."""
        return self._trace(whole("row", row, least=0, most=np.size(self.cutoff) - 1))

    def summary(self, level: float = 0.95) -> "pd.DataFrame":
        """By sequence: cutoff, estimate, sd, and the plug-in interval's lower and upper."""
        import pandas as pd

        lower, upper = self.interval(level)
        columns = {"cutoff": self.cutoff, "estimate": self.estimate, "sd": self.sd}
        columns |= {"lower": lower, "upper": upper, **self._further_columns()}
        return pd.DataFrame(columns, index=pd.RangeIndex(np.size(self.cutoff), name="sequence"))

    def _further_columns(self) -> dict[str, Any]:
        return {}

    def __repr__(self) -> str:
        return f"{self.rule}, with 95% intervals\n{self.summary().to_string(max_rows=20)}\n{CAVEAT}"

    def _repr_html_(self) -> str:
        table = self.summary().to_html(max_rows=20)
        return f"<p>{self.rule}, with 95% intervals</p>{table}<p>{CAVEAT}</p>"


@dataclass(frozen=True, repr=False, eq=False)
class SequenceSelection(Selection):
    """A `Selection` with `sigma`, the noise level as given or as estimated for each sequence."""

    sigma: Any

    def _further_columns(self) -> dict[str, Any]:
        return {"sigma": self.sigma}


@dataclass(frozen=True, repr=False, eq=False)
class LinearSelection(SequenceSelection):
    """A selection with its smoother's `parameter`: components, ridge penalty or iterations."""

    parameter: Any

    def _further_columns(self) -> dict[str, Any]:
        return {"sigma": self.sigma, "parameter": self.parameter}
