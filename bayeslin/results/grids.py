"""`GridStudy`: several methods' results on the same simulated data, over a grid of designs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayeslin.arguments import checked_level, one_of, whole
from bayeslin.errors import InputError
from bayeslin.results.display import Card, Displayed
from bayeslin.studies import performance
from bayeslin.studies.jobs import Job

KEYS = ("cell", "method", "target", "interval")


@dataclass(frozen=True, eq=False, repr=False)
class GridStudy(Displayed):
    """A simulation study.

    Attributes:
        cells: The grid's parameters in each cell. One that is named like a column of the results,
            such as `scale`, gets a trailing underscore.
    """

    _rows: pd.DataFrame
    cells: pd.DataFrame
    level: float
    seed: int
    _jobs: Sequence[Job]

    @cached_property
    def replicates(self) -> pd.DataFrame:
        """A row for each cell, replicate, method, target and interval, failures included."""
        return self._labelled(self._rows)

    def summary(self) -> pd.DataFrame:
        """By cell, method, target and interval: `coverage`, `width`, `bias`, `rmse` and any `tv`,
        each with its MCSE, and how many replicates `failed`. Those count as misses."""
        return self._labelled(self._summary).drop(columns="cell")

    def by_level(self, levels: Sequence[float] = performance.LEVELS) -> pd.DataFrame:
        """Actual coverage at each nominal level. A function's own interval was asked for at the
        study's level only, and appears at no other."""
        rows, checked = self._rows, [checked_level(level) for level in levels]
        blind = rows.loc[rows["score"].isna() & rows["lower"].notna(), list(KEYS)].drop_duplicates()
        table = performance.by_level(rows, KEYS, checked).merge(blind, "left", KEYS, indicator=True)
        table = table.merge(self._summary, "left", KEYS, suffixes=("", "_own"))
        own = table["_merge"] == "both"
        for name in ("coverage", "mcse"):
            table[name] = table[name].mask(own, table[f"{name}_own"])
        kept = table.loc[
            ~own | (table["level"] == self.level), [*KEYS, "level", "coverage", "mcse"]
        ]
        return self._labelled(kept).drop(columns="cell")

    def data(self, /, replicate: int, cell: int | None = None, **parameters: Any) -> Any:
        """The table of one replicate, in the cell with this number or these parameters."""
        whole("replicate", replicate, least=0, most=self._count - 1)
        matches = np.ones(len(self.cells), dtype=bool)
        if cell is not None:
            matches &= self.cells.index == whole("cell", cell, least=0, most=len(self.cells) - 1)
        for name, value in parameters.items():
            one_of("parameter", name, list(self._jobs[0].parameters))
            matches &= [np.array_equal(job.parameters[name], value) for job in self._jobs]
        if matches.sum() != 1:
            raise InputError(
                f"{matches.sum()} cells match. Give cell=, or values from the grid for "
                f"{', '.join(self._jobs[0].parameters)}."
            )
        return self._jobs[int(matches.argmax())].table(replicate)

    @cached_property
    def _summary(self) -> pd.DataFrame:
        return performance.summarise(self._rows, KEYS)

    @property
    def _count(self) -> int:
        return int(self._rows["replicate"].iloc[-1]) + 1

    def _labelled(self, table: pd.DataFrame) -> pd.DataFrame:
        parts = (self.cells.take(table["cell"]), table)
        return pd.concat([part.reset_index(drop=True) for part in parts], axis="columns")

    def _card(self) -> Card:
        table = self.summary()
        hidden = ["width_mcse", "bias_mcse", "rmse_mcse", "tv_replicates"]
        hidden += performance.constant_counts(table)
        name = self._jobs[0].source.name
        title = (
            f"Study{'' if name == '<lambda>' else f' of {name}'}: {self.level * 100:g}% intervals, "
            f"{self._count:,} replicates{' a cell' * (len(self.cells) > 1)}, seed {self.seed}"
        )
        remarks = performance.remarks(self._rows, ["cell", "replicate"])
        return Card(title, table.drop(columns=hidden, errors="ignore"), remarks)
