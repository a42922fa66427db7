"""How a result shows itself in a terminal and in a notebook."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

import pandas as pd


def number(value: float, error: float | None = None) -> str:
    """Three significant digits, or as many more as it takes to resolve `error`."""
    if not math.isfinite(value):
        return "-" if math.isnan(value) else str(value)
    if error is None or not 0 < error < math.inf:
        error = abs(value) or 100.0
    last = math.floor(math.log10(error)) - 2
    first = math.floor(math.log10(max(abs(value), error)))
    if -5 <= first < 9 and last > -13:
        return f"{value:z,.{max(-last, 0)}f}"
    return f"{value:z.{min(first - last, 15)}e}"


def formatted(table: pd.DataFrame, errors: Sequence[str] = ("sd", "se")) -> pd.DataFrame:
    """Every cell as text. A row's estimates get the digits that its error makes meaningful."""
    unit = next((table[name] for name in errors if name in table), [None] * len(table))
    out = table.astype(object)
    for name, column in table.select_dtypes("floating").items():
        if name in {"mean", "estimate", "center", "lower", "upper"}:
            out[name] = [number(*pair) for pair in zip(column, unit, strict=True)]
        elif name in {"coverage", "mcse"} or str(name).startswith("tv"):
            out[name] = ["-" if math.isnan(value) else f"{value:.4f}" for value in column]
        else:
            out[name] = [number(value) for value in column]
    return out


@dataclass(frozen=True, eq=False)
class Card:
    """A title, a table and some remarks."""

    title: str
    table: pd.DataFrame
    remarks: Sequence[str] = ()

    def text(self) -> str:
        table = formatted(self.table).rename_axis(index=None)
        labelled = not isinstance(table.index, pd.RangeIndex)
        lines = [self.title, "", table.to_string(index=labelled, max_rows=80)]
        if self.remarks:
            lines += [
                "",
                *(textwrap.fill(each, 100, subsequent_indent="  ") for each in self.remarks),
            ]
        return "\n".join(lines)

    def html(self) -> str:
        labelled = not isinstance(self.table.index, pd.RangeIndex)
        table = formatted(self.table).to_html(
            index=labelled, index_names=False, border=0, max_rows=80
        )
        remarks = "".join(f"<p>{escape(each)}</p>" for each in self.remarks)
        return f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(self.title)}</b></p>{table}{remarks}</div>'


class Displayed:
    """A result that describes itself with a `Card`."""

    def _card(self) -> Card:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self._card().text()

    def _repr_html_(self) -> str:
        return self._card().html()
