"""What every case study shares: its two options, and the page that states its finding."""

import argparse
import sys
from pathlib import Path

import matplotlib as mpl
import pandas as pd
from matplotlib.figure import Figure

mpl.use("Agg")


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
        options = parser.parse_args()
        self.quick: bool = options.quick
        self.folder: Path = options.output
        self.folder.mkdir(parents=True, exist_ok=True)
        self._parts = [f"# {title.rstrip('.')}", introduction.strip()]
        if self.quick:
            self.text(
                "This is a `--quick` run. It shows that the script works, and is too small to support a finding."
            )

    def size[T](self, full: T, quick: T) -> T:
        return quick if self.quick else full

    def text(self, paragraph: str) -> None:
        self._parts.append(" ".join(paragraph.split()))

    def table(self, table: pd.DataFrame, digits: int = 3) -> None:
        """Its columns only: reset the index to show that."""
        cells = table.map(lambda v: f"{v:z.{digits}f}" if isinstance(v, float) else str(v))
        rows = [map(str, cells.columns), ["---"] * cells.shape[1], *cells.to_numpy()]
        self._parts.append("\n".join(f"| {' | '.join(row)} |" for row in rows))

    def figure(self, figure: Figure, name: str, caption: str) -> None:
        figure.savefig(self.folder / f"{name}.png", dpi=110)
        self._parts.append(f"![{caption}]({name}.png)")

    def write(self) -> None:
        page = "\n\n".join(part for part in self._parts if part) + "\n"
        (self.folder / "README.md").write_text(page, encoding="utf-8")
        print(page)
