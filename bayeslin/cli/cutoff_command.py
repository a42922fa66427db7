"""`bayeslin cutoff`: select the cutoff of a column in a file."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bayeslin.cli import reading
from bayeslin.cli.outputs import refuse_unsafe
from bayeslin.errors import InputError, unknown
from bayeslin.files import replacing

if TYPE_CHECKING:
    import pandas as pd

    from bayeslin.arrays import Floats
    from bayeslin.cutoff import Selection

PLOT_FORMATS = (".png", ".svg", ".pdf")


def cutoff(
    data: Annotated[Path, typer.Argument(help="A table with one term to a row, in order.")],
    column: Annotated[str, typer.Option(help="The column of noisy terms.")],
    sigma: Annotated[str, typer.Option(help="The noise sd of one term, or 'estimate'.")],
    rule: Annotated[str, typer.Option(help="golubev, goldenshluger_lepski or akaike.")] = "golubev",
    depth: Annotated[str, typer.Option(help="Golubev's depth: 2 or more, or 'unlimited'.")] = "2",
    h: Annotated[float, typer.Option(help="The grid grows by a factor of 1 + h.")] = 0.1,
    weights: Annotated[str | None, typer.Option(help="A column of the terms' weights.")] = None,
    power: Annotated[float, typer.Option(help="The power of the error in the loss.")] = 1.0,
    level: Annotated[float, typer.Option(help="The level of the plug-in interval.")] = 0.95,
    plot: Annotated[Path | None, typer.Option(help="Draw the path to a PNG, SVG or PDF.")] = None,
    json_file: Annotated[Path | None, typer.Option("--json", help="Write the result here.")] = None,
    sheet: reading.Sheet = None,
    skip: reading.Skip = None,
    sep: reading.Sep = None,
    decimal: reading.Decimal = None,
    encoding: reading.Encoding = None,
) -> None:
    """Choose how many noisy terms to add up, and estimate their true sum."""
    from bayeslin.cutoff import select
    from bayeslin.cutoff.result import CAVEAT

    _check_outputs(data, plot, json_file)
    noise = sigma if sigma == "estimate" else _parsed("sigma", sigma, float, "estimate")
    points = None if depth == "unlimited" else _parsed("depth", depth, int, "unlimited")
    table = reading.read(data, sheet, skip, sep, decimal, encoding)
    y, *given = _read_columns(table, [column] if weights is None else [column, weights])
    factors = given[0] if given else None
    chosen = select(y, noise, rule=rule, depth=points, h=h, power=power, weights=factors)
    lower, upper = chosen.interval(level)

    typer.echo(
        f"rule      {chosen.rule}\n"
        f"cutoff    {chosen.cutoff} of {len(y)} terms\n"
        f"estimate  {chosen.estimate:.10g}\n"
        f"noise sd  {chosen.sd:.4g}\n"
        f"sigma     {chosen.sigma:.4g}{' (estimated)' if sigma == 'estimate' else ''}\n"
        f"interval  {lower:.10g} to {upper:.10g} ({100 * level:g}%)\n{CAVEAT}"
    )
    if json_file is not None:
        record = chosen.summary(level).to_dict("records")[0]
        record |= {"level": level, "rule": rule, "depth": points, "h": h, "power": power}
        with replacing(json_file) as scratch:
            scratch.write_text(json.dumps(record, indent=2) + "\n")
    if plot is not None:
        _save_plot(chosen, column, plot)


def _check_outputs(data: Path, plot: Path | None, json_file: Path | None) -> None:
    if plot is not None and plot.suffix.lower() not in PLOT_FORMATS:
        raise unknown("plot format", plot.suffix, PLOT_FORMATS)
    refuse_unsafe(data, [path for path in (plot, json_file) if path is not None])


def _parsed[Number: (int, float)](name: str, text: str, kind: type[Number], word: str) -> Number:
    try:
        return kind(text)
    except ValueError:
        wanted = "a whole number" if kind is int else "a number such as 0.5"
        raise InputError(f"--{name} must be {wanted}, or {word!r}; got {text!r}.") from None


def _read_columns(table: "pd.DataFrame", names: list[str]) -> "list[Floats]":
    """The columns, down to the first one's last number: it may be shorter than its table."""
    import numpy as np

    from bayeslin.data.tables import numeric_column

    columns = [numeric_column(table, name) for name in names]
    filled = np.flatnonzero(~np.isnan(columns[0]))
    if not len(filled):
        raise InputError(f"Column {names[0]!r} is empty.")
    columns = [column[: filled[-1] + 1] for column in columns]
    for name, column in zip(names, columns, strict=True):
        for row in np.flatnonzero(~np.isfinite(column))[:1]:
            found = "blank or NaN" if np.isnan(column[row]) else "infinite"
            raise InputError(
                f"Column {name!r} is {found} in data row {row + 1}. A term's place matters, so it "
                "cannot be skipped: fill it in, or end the column before it."
            )
    return columns


def _save_plot(chosen: "Selection", name: str, path: Path) -> None:
    from matplotlib.figure import Figure

    from bayeslin.plots.cutoffs import cutoff_figure

    with replacing(path) as scratch:
        cutoff_figure(chosen, name=name, figure=Figure()).savefig(scratch, dpi=150)
