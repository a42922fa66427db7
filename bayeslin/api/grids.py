"""`study`: several methods on the same simulated data, over a grid of designs."""

import inspect
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayeslin.api.grid_methods import prepared
from bayeslin.arguments import checked_level, one_of
from bayeslin.data.tables import read_table
from bayeslin.errors import InputError, unknown
from bayeslin.files import PathLike, replacing
from bayeslin.inference.streams import stream
from bayeslin.pages.conclusions import conclusion
from bayeslin.results.display import Card
from bayeslin.results.grids import KEYS, GridStudy
from bayeslin.studies import spreadsheets
from bayeslin.studies.cells import Grid, Scenario, ScenarioSource, cell_labels, cells_of
from bayeslin.studies.executor import Runner
from bayeslin.studies.fingerprints import fingerprint
from bayeslin.studies.jobs import Job
from bayeslin.studies.methods import Row

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MEASURES = ("coverage", "mcse", "width", "width_mcse", "bias", "bias_mcse", "rmse", "rmse_mcse")
_TAKEN = {*KEYS, *_MEASURES, *Row._fields, "replicate", "replicates", "failed", "level", "tv_mcse"}


@dataclass(frozen=True, eq=False, repr=False)
class Study(GridStudy):
    """A simulation study: its tables, and the plots and files that show them."""

    def plot(
        self,
        measure: str = "coverage",
        *,
        x: str | None = None,
        ax: "Axes | None" = None,
        **where: Any,
    ) -> "Axes":
        """A measure along the parameter `x`, by default the one with the most values.

        `where` picks the `target`, a `method`, an `interval` and the other parameters' values. A
        target or parameter that it leaves open takes its first value, which the title states.
        """
        from bayeslin.plots import grids
        from bayeslin.plots.style import short

        rows = self.summary()
        one_of("measure", measure, [name for name in grids.MEASURES if name in rows])
        for name, value in where.items():
            column = rows[one_of("column", name, [*self.cells, *KEYS[1:]])]
            if not (column == value).any():
                raise unknown(name, value, column.unique())
            rows = rows[column == value]
        x = (
            one_of("parameter", x, list(self.cells))
            if x
            else grids.main_parameter(rows, list(self.cells))
        )
        for name in (*self.cells, "target"):
            if name != x and (name == "target" or rows[name].nunique() > 1):
                where[name] = rows[name].iloc[0]
                rows = rows[rows[name] == where[name]]
        ax = grids.grid_curves(grids.main_series(rows), measure, x, self.level, ax=ax)
        title = ", ".join(f"{name} = {value}" for name, value in where.items())
        ax.set_title(short(title, 70), fontsize="medium")
        return ax

    def save(self, path: PathLike, table: str = "summary") -> None:
        """Write a `.html` report, or a `table` (`summary`, `replicates` or `by_level`) as `.csv`
        or `.parquet`."""
        suffix = checked_format(path, table)
        if suffix == ".html":
            from bayeslin.pages.study import study_page

            page = study_page(self, self._card())
            with replacing(path) as scratch:
                scratch.write_text(page, encoding="utf-8")
            return
        rows = self.replicates if table == "replicates" else getattr(self, table)()
        (spreadsheets.write_csv if suffix == ".csv" else spreadsheets.write_parquet)(rows, path)

    def _card(self) -> Card:
        return replace(super()._card(), lead=conclusion(self.summary(), self.level))


def checked_format(path: PathLike, table: str) -> str:
    """The suffix of a file that can hold this table."""
    one_of("table", table, ("summary", "replicates", "by_level"))
    formats = [".html"] * (table == "summary") + [".csv", ".parquet"]
    return one_of("file format", Path(path).suffix.lower(), formats)


def study(
    scenario: Scenario,
    grid: Grid = None,
    methods: Mapping[str, Any] | None = None,
    *,
    replicates: int = 1000,
    level: float = 0.95,
    seed: int | None = None,
    tv: bool = False,
    n_jobs: int | None = None,
    checkpoint: PathLike | None = None,
    client: Any = None,
    progress: bool | None = None,
) -> Study:
    """Apply every method to the same simulated tables, in every cell of a grid.

    Args:
        scenario: `scenario(rng, **parameters)` returns a table, and true values by target name.
        grid: Each parameter's values, to be crossed; or a list of cells.
        methods: By name: a formula; a dict of `Model` arguments; a dict of `cutoff.select`
            arguments; or a function of the table that returns a `Model`, a selection,
            `(lower, upper)` or a mapping of intervals. A function may also take `level`, `rng`
            and the grid's parameters.
        tv: Also measure each posterior's distance to its Gaussian.
        n_jobs, checkpoint, client, progress: As in `coverage`.

    >>> import bayeslin as bl
    >>> result = bl.study(bl.scenarios.glm, {"n": [30, 60]}, {"linear": "y ~ ."}, replicates=20)
    >>> result.summary().query("interval == 'credible'")["n"].tolist()
    [30, 60]
    """
    runner = Runner.checked(replicates, seed, n_jobs, progress, checkpoint, client)
    level, cells = checked_level(level), cells_of(grid)
    _check_signature(scenario, cells[0])
    ready = prepared(methods, cells[0], bool(tv))
    jobs = [
        Job(ScenarioSource(scenario, cell), ready, runner.seed, level, None, i, cell)
        for i, cell in enumerate(cells)
    ]
    example = _example(jobs[0])
    if example != _example(jobs[0]):
        raise InputError(
            "The scenario gave two different tables from the same random generator, so the study "
            "could not be repeated. Draw every random number from its first argument."
        )
    settings = {"kind": "study", "scenario": [scenario, example], "grid": cells, "methods": methods}
    rows = runner.run(jobs, lambda: settings | {"level": level, "tv": bool(tv)})
    labels = cell_labels(cells).rename(columns=lambda name: name + "_" * (name in _TAKEN))
    return Study(rows, labels, level, runner.seed, jobs)


def _check_signature(scenario: Scenario, parameters: Mapping[str, Any]) -> None:
    try:
        inspect.signature(scenario).bind("rng", **parameters)
    except TypeError as error:
        raise InputError(
            f"scenario must be a function of a random generator and the grid's parameters: {error}."
        ) from None


def _example(job: Job) -> str:
    """The first replicate's fingerprint, which notices a change in a file that the scenario reads.
    Single precision hides the rounding that differs between machines."""
    try:
        with warnings.catch_warnings(action="ignore"):
            table, truth = job.source.draw([stream(job.seed, job.cell, 0)])
            table = pd.DataFrame(table) if isinstance(table, np.ndarray) else read_table(table)
            single = table.astype(dict.fromkeys(table.select_dtypes("floating"), "float32"))
            return fingerprint([single, np.concatenate(list(truth.values()), dtype="float32")])
    except Exception:  # The run itself will record this, or report it.
        return ""
