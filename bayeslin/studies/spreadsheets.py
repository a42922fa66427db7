"""Writing a study's tables."""

import pandas as pd

from bayeslin.files import PathLike, replacing

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def write_csv(table: pd.DataFrame, path: PathLike) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    texts = table.select_dtypes(exclude=["number", "bool"])
    safe = table.assign(**{name: column.map(_as_text) for name, column in texts.items()})
    with replacing(path) as scratch:
        # Excel needs the mark to read UTF-8; with this line ending, a lone CR is quoted too.
        safe.rename(columns=_as_text).to_csv(
            scratch, index=False, encoding="utf-8-sig", lineterminator="\r\n"
        )


def write_parquet(table: pd.DataFrame, path: PathLike) -> None:
    with replacing(path) as scratch:
        table.to_parquet(scratch, index=False)


def _as_text(label: object) -> object:
    return (
        f"'{label}"
        if isinstance(label, str) and label.lstrip(" ").startswith(_FORMULA_STARTS)
        else label
    )
