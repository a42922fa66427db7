"""A grid of parameters, and the job that compares methods in one of its cells."""

import itertools
import math
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayeslin.errors import InputError
from bayeslin.studies.methods import Row, TrueValues
from bayeslin.studies.replicates import stream
from bayeslin.studies.rows import described

MAX_CELLS = 10_000
_ABOUT_CODE = (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning)
"""These say nothing of the data, and depend on which process meets them first."""

type Scenario = Callable[..., tuple[Any, Mapping[str, float]]]
type Grid = Mapping[str, Any] | Sequence[Mapping[str, Any]] | None


@dataclass(frozen=True, eq=False)
class Trial:
    """What a method is given for one replicate."""

    table: Any
    truth: TrueValues
    parameters: Mapping[str, Any]
    level: float
    tv: bool
    key: tuple[int, int, int]

    def rng(self) -> np.random.Generator:
        """Every method starts the same stream afresh, so none depends on which others are run."""
        seed, *place = self.key
        return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(*place, 1)))


def cells_of(grid: Grid) -> list[dict[str, Any]]:
    """Every combination of a mapping's values, the last varying fastest; or a list's own cells."""
    grid = {} if grid is None else grid
    if isinstance(grid, Mapping):
        axes = [_axis(name, values) for name, values in grid.items()]
        _check_count(math.prod(map(len, axes)))
        cells = [dict(zip(grid, values, strict=True)) for values in itertools.product(*axes)]
    elif isinstance(grid, Sequence) and grid and all(isinstance(each, Mapping) for each in grid):
        _check_count(len(grid))
        cells = [dict(each) for each in grid]
    else:
        raise InputError(
            f'grid must be like {{"n": [100, 1000]}}, or a list of cells; got {grid!r:.80}.'
        )
    if not all(
        isinstance(name, str) and cell.keys() == cells[0].keys()
        for cell in cells
        for name in (*cell, *cells[0])
    ):
        raise InputError("Every cell of the grid must set the same parameters, named by strings.")
    return cells


def _axis(name: str, values: Any) -> list[Any]:
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        return [values]
    if isinstance(values, set | frozenset):  # Its order would change from one process to the next.
        values = sorted(
            values, key=lambda value: (0, value) if isinstance(value, Real) else (1, repr(value))
        )
    axis = [
        x.item() if isinstance(x, np.generic) else x
        for x in itertools.islice(values, MAX_CELLS + 1)
    ]
    if not axis:
        raise InputError(f"The grid has no values for {name}.")
    return axis


def _check_count(cells: int) -> None:
    if cells > MAX_CELLS:
        raise InputError(f"The grid has more than {MAX_CELLS:,} cells, which is the limit.")


def cell_labels(cells: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """A row for each cell. A parameter that is not all numbers, or all flags, is shown as text."""
    columns = {}
    for name in cells[0]:
        values = [cell[name] for cell in cells]
        if not all(isinstance(value, Real) for value in values):
            texts: dict[int, str] = {}
            for value in values:
                text = getattr(value, "__name__", None) or str(value)
                texts.setdefault(
                    id(value), f"function {len(texts) + 1}" if text == "<lambda>" else text
                )
            values = [texts[id(value)] for value in values]
        columns[name] = values
    return pd.DataFrame(columns, pd.RangeIndex(len(cells), name="cell"))


@dataclass(frozen=True, eq=False)
class CellJob:
    """Each replicate has a design of its own, so it is fitted alone; a range shares one frame."""

    scenario: Scenario
    parameters: Mapping[str, Any]
    methods: Mapping[str, Callable[[Trial], list[Row]]]
    cell: int
    seed: int
    level: float
    tv: bool
    batch_size = None

    def simulate(self, replicate: int) -> tuple[Any, TrueValues]:
        result = self.scenario(stream(self.seed, self.cell, replicate), **self.parameters)
        table, truth = result if isinstance(result, tuple) and len(result) == 2 else (None, None)
        if not isinstance(truth, Mapping | pd.Series) or not len(truth):
            raise InputError(
                'A scenario must return a table and its true values, as in (table, {"x": 0.5}); '
                f"got {type(result if truth is None else truth).__name__}."
            )
        for name, value in truth.items():
            if not isinstance(value, Real) or not math.isfinite(value):
                raise InputError(f"The true {name} must be a finite number; got {value!r:.80}.")
        return table, {str(name): float(value) for name, value in truth.items()}

    def __call__(self, replicates: range) -> pd.DataFrame:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            records = [row for each in replicates for row in self._replicate(each, caught)]
        rows = pd.DataFrame(records, columns=["method", "replicate", *Row._fields])
        return rows if self.tv else rows.drop(columns="tv")

    def _replicate(self, replicate: int, caught: list[warnings.WarningMessage]) -> list[tuple]:
        """A warning goes into the `note` of its rows, and is not shown thousands of times."""
        caught.clear()
        try:
            table, truth = self.simulate(replicate)
        except MemoryError:
            raise
        except Exception as error:
            failure = Row(error=f"{described(error)} (in the scenario)")
            return [(name, replicate, *failure) for name in self.methods]
        trial = Trial(
            table, truth, self.parameters, self.level, self.tv, (self.seed, self.cell, replicate)
        )
        shared, records = len(caught), []
        for name, method in self.methods.items():
            del caught[shared:]
            try:
                rows = method(trial)
            except MemoryError:
                raise
            except Exception as error:
                rows = [Row(error=described(error))]
            if doubts := [each for each in caught if not issubclass(each.category, _ABOUT_CODE)]:
                rows = [row._replace(note=row.note or str(doubts[0].message)) for row in rows]
            records += [(name, replicate, *row) for row in rows]
        return records
