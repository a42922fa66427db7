"""The options of `bl.read`, for every command that takes a table."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    import pandas as pd

_option = partial(typer.Option, rich_help_panel="Reading the file")
_SEPARATORS = {"tab": "\t", r"\t": "\t", "space": " "}

Sheet = Annotated[str | None, _option(help="The name of a workbook's sheet.")]
Skip = Annotated[int | None, _option(help="How many rows stand above the header.")]
Sep = Annotated[str | None, _option(help="What separates cells: a character, tab or space.")]
Decimal = Annotated[str | None, _option(help="The decimal mark: . or ,")]
Encoding = Annotated[str | None, _option(help="A text file's encoding, such as cp1251.")]


def read(
    path: Path, sheet: Sheet, skip: Skip, sep: Sep, decimal: Decimal, encoding: Encoding
) -> "pd.DataFrame":
    from bayeslin import data

    sep = sep and _SEPARATORS.get(sep, sep)
    return data.read(path, sheet=sheet, skip=skip, sep=sep, decimal=decimal, encoding=encoding)
