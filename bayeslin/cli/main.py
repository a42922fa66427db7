"""The `bayeslin` command."""

import atexit
import gc
import sys
import warnings
from typing import Annotated

import typer

from bayeslin import __version__
from bayeslin.cli.cutoff_command import cutoff
from bayeslin.cli.report_command import report
from bayeslin.cli.study_command import study
from bayeslin.errors import BayeslinWarning, InputError
from bayeslin.inference.waiting import interruptible
from bayeslin.text import printable, printable_lines

# Without Rich's markup, brackets in a user's text are only brackets.
app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (report, cutoff, study):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"bayeslin {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Bayesian regression that tells you whether its error bars can be trusted."""


def _show_warning(message: Warning | str, category: type[Warning], *_: object) -> None:
    label = "Warning" if issubclass(category, BayeslinWarning) else category.__name__
    typer.echo(f"{label}: {printable(message)}", err=True)


def run(arguments: list[str] | None = None) -> None:
    """Run a command and exit: with status 0, 2 for bad input, or 130 after Ctrl-C."""
    gc.set_threshold(200_000)  # a command's objects are mostly imports, which are never garbage
    atexit.register(gc.freeze)
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning  # type: ignore[assignment]
        try:
            with interruptible():
                app(arguments, prog_name="bayeslin")
        except KeyboardInterrupt:
            sys.exit(130)
        except InputError as error:
            typer.echo(f"Error: {printable_lines(error)}", err=True)
            sys.exit(2)
