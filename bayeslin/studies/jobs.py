"""The one job of every study: draw data sets, apply each method to them, and keep a row apiece."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bayeslin.arrays import Floats
from bayeslin.inference.streams import stream, streams
from bayeslin.models.problem import Source
from bayeslin.studies.rows import described

type Columns = dict[str, Any]
"""Some rows, by column. `replicate` is a sequence; any other may be one value for all rows."""

_ABOUT_CODE = (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning)
"""These say nothing of the data, and depend on which process meets them first."""
_BLANKS = {"target": None, "interval": None, "engine": "none", "note": "", "error": ""}
_METHOD_STREAM = 1


@dataclass(frozen=True, eq=False)
class Trial:
    """What a method is given: a batch of data sets, and how its intervals will be judged."""

    data: Any
    truth: Mapping[str, Floats]
    """By target, each member's true value."""
    replicates: range
    level: float
    parameters: Mapping[str, Any]
    rngs: Callable[[], Sequence[np.random.Generator]]


type Method = Callable[[Trial], Columns]


@dataclass(frozen=True, eq=False)
class Job:
    """Maps a range of replicate numbers to their rows. It depends on nothing else."""

    source: Source
    methods: Mapping[str, Method]
    """By name. A lone method named "" gives rows with no `method` column."""
    seed: int
    level: float
    batch_size: int | None
    """None for a source that runs the user's code, and so gives one data set at a time."""
    cell: int = 0
    parameters: Mapping[str, Any] = field(default_factory=dict)

    def __call__(self, replicates: range) -> pd.DataFrame:
        if self.batch_size:
            trial = self._trial(replicates)
            parts = [method(trial) | _label(name) for name, method in self.methods.items()]
        else:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                parts = [part for each in replicates for part in self._guarded(each, caught)]
        return pd.DataFrame(parts[0] if len(parts) == 1 else joined(parts), copy=False)

    def table(self, replicate: int) -> Any:
        """The data set of one replicate."""
        return self.source.table(stream(self.seed, self.cell, replicate))

    def _trial(self, replicates: range) -> Trial:
        if self.batch_size:
            rngs = streams(self.seed, self.cell, replicates)
        else:  # the user's code may spawn from its stream
            rngs = [stream(self.seed, self.cell, each) for each in replicates]
        data, truth = self.source.draw(rngs)

        def for_method() -> Sequence[np.random.Generator]:
            """Each of several starts one stream afresh, so none depends on which others run."""
            if "" in self.methods:
                return rngs
            return [stream(self.seed, self.cell, each, _METHOD_STREAM) for each in replicates]

        return Trial(data, truth, replicates, self.level, self.parameters, for_method)

    def _guarded(self, replicate: int, caught: list[warnings.WarningMessage]) -> list[Columns]:
        """An error costs only its own method's rows. A warning goes into their `note`, and is not
        shown thousands of times."""
        caught.clear()
        failure = _BLANKS | {"replicate": [replicate]}
        try:
            trial = self._trial(range(replicate, replicate + 1))
        except MemoryError:
            raise
        except Exception as error:
            failure["error"] = f"{described(error)} (in the scenario)"
            return [failure | _label(name) for name in self.methods]
        shared, parts = len(caught), []
        for name, method in self.methods.items():
            del caught[shared:]
            try:
                part = {"error": ""} | method(trial)
            except MemoryError:
                raise
            except Exception as error:
                part = failure | {"error": described(error)}
            if doubts := [each for each in caught if not issubclass(each.category, _ABOUT_CODE)]:
                part["note"] = [note or str(doubts[0].message) for note in _listed(part, "note")]
            parts.append(part | _label(name))
        return parts


def joined(parts: Sequence[Columns]) -> Columns:
    """One below the other, with blanks where a part lacks a column."""
    names = dict.fromkeys(name for part in parts for name in part)
    return {name: [value for part in parts for value in _listed(part, name)] for name in names}


def _listed(part: Columns, name: str) -> list[Any]:
    values: Any = part.get(name, _BLANKS.get(name, np.nan))
    if isinstance(values, list | range):
        return list(values)
    return values.tolist() if getattr(values, "ndim", 0) else [values] * len(part["replicate"])


def _label(method: str) -> Columns:
    return {"method": method} if method else {}
