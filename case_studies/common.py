"""What every case study shares: its options, its axes, and the page that states its finding."""

import argparse
import sys
import warnings
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import bayeslin as bl

COLOURS = ("#1f5fa8", "#c8571b", "#1b8a5a", "#8b4aa8", "#a88400", "#0f8b9b", "#b8336a", "#6b7280")
RULE = {"color": "grey", "linewidth": 0.8, "zorder": 0}
"""The style of a reference line."""

mpl.use("Agg")
mpl.rc("axes", prop_cycle=mpl.cycler(color=COLOURS), titlesize="medium")
mpl.rc("axes.spines", top=False, right=False)
mpl.rc("legend", frameon=False)


class Page:
    """A Markdown page with its figures, in `output/<script>/` unless `--output` says otherwise."""

    def __init__(self, description: str | None) -> None:
        script = Path(sys.argv[0])
        title, _, introduction = (description or script.stem).partition("\n")
        parser = argparse.ArgumentParser(description=title)
        parser.add_argument(
            "--quick", action="store_true", help="few replicates: seconds, not minutes"
        )
        parser.add_argument("--output", type=Path, default=script.parent / "output" / script.stem)
        parser.add_argument("--jobs", type=int, help="worker processes (default: all cores)")
        options = parser.parse_args()
        self.quick: bool = options.quick
        self.jobs: int | None = options.jobs
        self.folder: Path = options.output
        self.folder.mkdir(parents=True, exist_ok=True)
        self._parts = [f"# {title.rstrip('.')}", introduction.strip()]
        self.text("Monte Carlo errors (MCSE) are in brackets, and error bars span two each way.")
        if self.quick:
            self.text("This is a `--quick` run, which is too small to support a finding.")

    def size[T](self, full: T, quick: T) -> T:
        return quick if self.quick else full

    def text(self, paragraph: str) -> None:
        self._parts.append(" ".join(paragraph.split()))

    def table(self, table: pd.DataFrame, digits: int = 3) -> None:
        """Its columns only: reset the index to show that. An MCSE joins its figure's cell."""
        cells = table.map(lambda v: f"{v:z.{digits}f}" if isinstance(v, float) else str(v))
        for name in table:
            if (error := error_of(name)) in table:
                cells[name] += " (" + cells.pop(error) + ")"
        rows = [map(str, cells.columns), ["---"] * cells.shape[1], *cells.to_numpy()]
        self._parts.append("\n".join(f"| {' | '.join(row)} |" for row in rows))

    def figure(self, figure: Figure, name: str, caption: str) -> None:
        figure.savefig(self.folder / f"{name}.png", dpi=110)
        self._parts.append(f"![{caption}]({name}.png)")

    def report(self, model: bl.Model, name: str, replicates: int) -> bl.Report:
        """Report on a model, and save and link its page, which states each warning."""
        with warnings.catch_warnings(action="ignore", category=bl.BayeslinWarning):
            report = bl.report(
                model, method="fast", replicates=replicates, seed=1, n_jobs=self.jobs
            )
            report.save(self.folder / f"{name}.html")
        self.text(f"[{report.title}]({name}.html), with {replicates:,} replicates of each truth.")
        for each in report.recommendations.values():
            self.text(f"> {each.target}: {each.reason}")
        return report

    def write(self) -> None:
        page = "\n\n".join(part for part in self._parts if part) + "\n"
        (self.folder / "README.md").write_text(page, encoding="utf-8")
        print(page)


def error_of(name: str) -> str:
    """The column that holds a figure's MCSE, as bayeslin's summaries name it."""
    return "mcse" if name == "coverage" else f"{name}_mcse"


def stated(row: pd.Series, name: str = "coverage", digits: int = 3) -> str:
    return f"{row[name]:z.{digits}f} ({row[error_of(name)]:.{digits}f})"


def panels(columns: int, rows: int = 1, height: float = 3.8, **options: Any) -> tuple[Figure, Any]:
    figure = Figure(figsize=(9.5, height), layout="constrained")
    return figure, figure.subplots(rows, columns, **options)


def dots(ax: Axes, table: pd.DataFrame, name: str, along: str, series: str | None = None) -> None:
    """The figure `name` with its error bar, on a line for each value of `along`."""
    lines = pd.Index(table[along].unique())
    groups = table.groupby(series, sort=False) if series else [(None, table)]
    shifts = (np.arange(len(groups)) - (len(groups) - 1) / 2) * 0.5 / len(groups)
    for shift, (label, rows) in zip(shifts, groups, strict=True):
        heights, errors = lines.get_indexer(rows[along]) + shift, 2 * rows[error_of(name)]
        ax.errorbar(rows[name], heights, xerr=errors, fmt="o", markersize=4, label=label)
    ax.locator_params("x", nbins=5)
    ax.set_yticks(range(len(lines)), lines)
    ax.set_ylim(len(lines) - 0.5, -0.5)


def legend(figure: Figure, ax: Axes) -> None:
    """The legend of `ax`, under all the panels."""
    handles, labels = ax.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=min(len(labels), 5))
