"""`bayeslin study`: run the study that a Python file describes."""

import runpy
import sys
import traceback
from pathlib import Path
from typing import Annotated, Any

import typer

from bayeslin.cli.outputs import refuse_unsafe
from bayeslin.errors import InputError

SETTINGS = ("scenario", "methods", "grid", "replicates", "level", "seed", "tv")
"""The arguments of `bayeslin.study` that a file may define."""


def study(
    file: Annotated[
        Path, typer.Argument(help="Python code that defines scenario, methods and perhaps grid.")
    ],
    replicates: Annotated[int | None, typer.Option(help="For each cell of the grid.")] = None,
    level: Annotated[float | None, typer.Option(help="The intervals' level.")] = None,
    seed: Annotated[int | None, typer.Option(help="The seed that repeats a study.")] = None,
    tv: Annotated[bool | None, typer.Option(help="Measure the distance to the Gaussian.")] = None,
    jobs: Annotated[int | None, typer.Option(help="Processes; by default, all cores.")] = None,
    checkpoint: Annotated[
        Path | None, typer.Option(help="A folder that keeps finished work, to resume or extend.")
    ] = None,
    output: Annotated[
        list[Path] | None,
        typer.Option("--output", "-o", help="A .html report, or the summary as .csv or .parquet."),
    ] = None,
    rows: Annotated[
        Path | None, typer.Option(help="Write every replicate to this .csv or .parquet file.")
    ] = None,
) -> None:
    """Compare methods on simulated data. FILE is run as Python; options override its settings."""
    from bayeslin.api import grids

    wanted = [(path, "summary") for path in output or []] + ([(rows, "replicates")] if rows else [])
    refuse_unsafe(file, [path for path, _ in wanted])
    for path, table in wanted:
        grids.checked_format(path, table)

    options: dict[str, Any] = {"replicates": replicates, "level": level, "seed": seed, "tv": tv}
    settings = _settings(file) | {name: each for name, each in options.items() if each is not None}
    result = grids.study(**settings, n_jobs=jobs, checkpoint=checkpoint)
    typer.echo(result)
    for path, table in wanted:
        result.save(path, table)


def _settings(file: Path) -> dict[str, Any]:
    if not file.is_file():
        raise InputError(f"There is no file {file}.")
    sys.path.insert(0, str(file.resolve().parent))  # As Python does for a script.
    try:
        names = runpy.run_path(str(file), run_name="__study__")
    except Exception as error:
        lines = [
            f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(file)
        ]
        where = f", line {lines[-1]}" if lines else ""
        raise InputError(f"Cannot run {file}{where}: {type(error).__name__}: {error}") from error
    if missing := [name for name in SETTINGS[:2] if name not in names]:
        raise InputError(
            f"{file} must define {' and '.join(missing)}, as in scenario = bl.scenarios.glm and "
            'methods = {"linear": "y ~ ."}.'
        )
    return {name: names[name] for name in SETTINGS if name in names}
