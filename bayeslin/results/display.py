"""How a result shows itself in a terminal and in a notebook."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

import pandas as pd
from pandas.api.types import is_float_dtype

from bayeslin.text import printable

MAX_ROWS = 80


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


def percent(share: float, error: float | None = None) -> str:
    """A coverage, with its Monte Carlo error if there is one."""
    if math.isnan(share):
        return "-"
    digits = 1 + (share > 0.99 if error is None else error < 0.001)  # as 99.9% intervals need
    return f"{share:.{digits}%}" + ("" if error is None else f" ± {100 * error:.{digits}f}")


def distance(value: float, error: float | None = None) -> str:
    """A total variation. A bound on one can be any size."""
    if not abs(value) < 10:
        return number(value)
    return f"{value:.4f}" if error is None else f"{value:.4f} ± {max(error, 1e-4):.4f}"


def formatted(table: pd.DataFrame, errors: Sequence[str] = ("sd", "se")) -> pd.DataFrame:
    """Every cell as text. A row's estimates get the digits that its error makes meaningful."""
    unit = next((table[name] for name in errors if name in table), [None] * len(table))
    out = {}
    for name, column in table.items():
        if not is_float_dtype(column):
            out[name] = [
                "-" if cell is None or cell is pd.NA else printable(cell) for cell in column
            ]
            continue
        values = column.astype(float)
        if name in {"mean", "estimate", "center", "lower", "upper"}:
            out[name] = [number(*pair) for pair in zip(values, unit, strict=True)]
        elif name in {"coverage", "mcse"} or str(name).startswith("tv"):
            out[name] = [distance(value) for value in values]
        else:
            out[name] = [number(value) for value in values]
    return pd.DataFrame(out, table.index, dtype=object)


def paragraph(text: str, indent: str = "") -> str:
    """Wrapped for a terminal."""
    return textwrap.fill(
        printable(text),
        100,
        initial_indent=indent,
        subsequent_indent=f"{indent}  ",
        break_on_hyphens=False,
    )


class Code(str):
    """A remark that is a line to paste, and so is never wrapped."""


@dataclass(frozen=True, eq=False)
class Card:
    """A title, a table and some remarks."""

    title: str
    table: pd.DataFrame
    remarks: Sequence[str] = ()
    lead: str = ""
    """A conclusion, to stand above the table."""

    def text(self) -> str:
        table = self._cells().to_string(index=self._labelled, index_names=False, max_rows=MAX_ROWS)
        remarks = [""] * bool(self.remarks) + [
            f"    {printable(each)}" if isinstance(each, Code) else paragraph(each)
            for each in self.remarks
        ]
        lead = [paragraph(self.lead), ""] if self.lead else []
        return "\n".join([printable(self.title), "", *lead, table, *remarks])

    def html(self) -> str:
        table = self._cells().to_html(
            index=self._labelled, index_names=False, border=0, max_rows=MAX_ROWS
        )
        title, lead, *remarks = map(_element, (self.title, self.lead, *self.remarks))
        body = f'<div style="font-weight: bold">{title}</div>{lead}{table}{"".join(remarks)}'
        # A notebook would typeset whatever lies between two dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'

    @property
    def _labelled(self) -> bool:
        return not isinstance(self.table.index, pd.RangeIndex)

    def _cells(self) -> pd.DataFrame:
        table = self.table
        if len(table) > MAX_ROWS:  # pandas will show only the two ends
            table = pd.concat([table.head(MAX_ROWS // 2 + 1), table.tail(MAX_ROWS // 2)])
        return formatted(table).rename(index=printable, columns=printable)


def _element(text: str) -> str:
    tag = "pre" if isinstance(text, Code) else "p"
    return f"<{tag}>{escape(printable(text))}</{tag}>" if text else ""


class Displayed:
    """A result that describes itself with a `Card`."""

    def _card(self) -> Card:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self._card().text()

    def _repr_html_(self) -> str:
        return self._card().html()
