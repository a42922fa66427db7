"""The HTML report of a study."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import pandas as pd

from bayeslin.pages.conclusions import judged
from bayeslin.pages.document import picture, render
from bayeslin.pages.kinds import definitions
from bayeslin.pages.wording import bar
from bayeslin.plots.coverages import coverage_curves
from bayeslin.plots.grids import MEASURES, grid_curves, main_parameter, main_series, series_names
from bayeslin.results.display import Card, number, percent
from bayeslin.results.grids import GridStudy
from bayeslin.studies.performance import LEVELS, constant_counts
from bayeslin.studies.verdicts import COVERS, FAILS

MAX_PANELS, MAX_LEVEL_PLOTS, MAX_ROWS = 8, 6, 2000
_HEADINGS = {"rmse": "RMSE", "tv": "TV", "tv_replicates": "TV known in"}
_BARS = "Bars are two MCSEs."


def study_page(study: GridStudy, card: Card) -> str:
    """The conclusion, each method at its worst, the measures along the grid, then every figure."""
    summary, parameters, level = study.summary(), list(study.cells), study.level
    levels = study.by_level(sorted({*LEVELS, level}))
    varying = [name for name in parameters if summary[name].nunique() > 1]
    x = main_parameter(summary, parameters)
    panels = _groups(main_series(summary), [name for name in varying if name != x])
    curves = _groups(
        main_series(
            levels[levels.groupby(["method", "interval"])["level"].transform("nunique") > 1]
        ),
        varying,
    )
    title, _, subtitle = card.title.rpartition(": ")
    return render(
        "study.html",
        title=title,
        subtitle=subtitle,
        conclusion=card.lead,
        level=bar(level),
        bars=(bar(level, COVERS), bar(level, FAILS)),
        kinds=definitions(summary["interval"]),
        remarks=card.remarks,
        grid={name: ", ".join(map(str, summary[name].unique())) for name in parameters},
        worst=_worst(summary, varying, level),
        panels=[(name, list(_figures(rows, x, level))) for name, rows in panels[:MAX_PANELS]],
        more_panels=max(len(panels) - MAX_PANELS, 0),
        curves=[
            (name, picture(partial(_by_level, rows, level)))
            for name, rows in curves[:MAX_LEVEL_PLOTS]
        ],
        more_curves=max(len(curves) - MAX_LEVEL_PLOTS, 0),
        table=_table(summary.head(MAX_ROWS), varying),
        more_rows=max(len(summary) - MAX_ROWS, 0),
    )


def _groups(table: pd.DataFrame, by: Sequence[str]) -> list[tuple[str, pd.DataFrame]]:
    return [
        (", ".join([f"Target {key[0]}", *_settings(by, key[1:])]), rows)
        for key, rows in table.groupby(["target", *by], sort=False, dropna=False)
    ]


def _settings(names: Sequence[str], values: Any) -> list[str]:
    return [f"{name} = {value}" for name, value in zip(names, values, strict=True)]


def _figures(rows: pd.DataFrame, x: str | None, level: float) -> Iterator[tuple[Any, str, str]]:
    bottom = 0.48 if x and rows[x].dtype.kind in "if" else 0.8  # Words may need a slant.
    for measure, title in MEASURES.items():
        if measure in rows and rows[measure].notna().any():
            caption = f"The dashed line is the promised {level * 100:g}%. " * (
                measure == "coverage"
            )
            draw = partial(grid_curves, rows, measure, x, level)
            yield picture(draw, (4.3, 3.1), (0.72, bottom, 0.24, 0.16)), title, caption + _BARS


def _by_level(rows: pd.DataFrame, level: float, ax: Any) -> None:
    coverage_curves(rows.assign(interval=series_names(rows)), level=level, ax=ax)


def _worst(summary: pd.DataFrame, varying: Sequence[str], level: float) -> pd.DataFrame:
    places = [*varying, *["target"] * (summary["target"].nunique() > 1)]
    rows, verdicts = judged(summary, level)
    table = rows[["method", "interval"]].assign(
        coverage=list(map(percent, rows["coverage"], rows["mcse"])), verdict=verdicts
    )
    if places:
        table["where"] = [
            ", ".join(_settings(places, row)) for row in rows[places].itertuples(index=False)
        ]
    return table.head(MAX_ROWS)


def _table(summary: pd.DataFrame, varying: Sequence[str]) -> pd.DataFrame:
    """Each measure with its MCSE in brackets. A lone target is named above the figures."""
    keys = [*varying, "method", *["target"] * (summary["target"].nunique() > 1), "interval"]
    table = summary[keys].astype(str)
    for measure in (name for name in MEASURES if name in summary):
        errors = summary["mcse" if measure == "coverage" else f"{measure}_mcse"]
        table[measure] = list(map(_with_error, summary[measure], errors))
    counts = summary.drop(columns=constant_counts(summary)).filter(
        ["tv_replicates", "replicates", "failed"]
    )
    return table.join(counts).rename(columns=_HEADINGS)


def _with_error(value: float, error: float) -> str:
    """Two digits of the error, unless it is only rounding."""
    if not error > 1e-9 * abs(value):
        return number(value)
    return f"{number(value, 10 * error)} ({number(error, 10 * error)})"
