"""A grid of parameters, and the data sets of one of its cells."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayeslin.arrays import Floats
from bayeslin.errors import InputError

MAX_CELLS = 10_000

type Scenario = Callable[..., tuple[Any, Mapping[str, float]]]
type Grid = Mapping[str, Any] | Sequence[Mapping[str, Any]] | None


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
class ScenarioSource:
    """The user's scenario in one cell. Each data set has a design of its own, so it comes alone."""

    scenario: Scenario
    parameters: Mapping[str, Any]

    @property
    def name(self) -> str:
        return str(getattr(self.scenario, "__name__", "<lambda>"))

    def table(self, rng: np.random.Generator) -> Any:
        return self.draw([rng])[0]

    def draw(self, rngs: Sequence[np.random.Generator]) -> tuple[Any, dict[str, Floats]]:
        (rng,) = rngs
        result = self.scenario(rng, **self.parameters)
        table, truth = result if isinstance(result, tuple) and len(result) == 2 else (None, None)
        if not isinstance(truth, Mapping | pd.Series) or not len(truth):
            raise InputError(
                'A scenario must return a table and its true values, as in (table, {"x": 0.5}); '
                f"got {type(result if truth is None else truth).__name__}."
            )
        for name, value in truth.items():
            if not isinstance(value, Real) or not math.isfinite(value):
                raise InputError(f"The true {name} must be a finite number; got {value!r:.80}.")
        return table, {str(name): np.array([value], float) for name, value in truth.items()}
