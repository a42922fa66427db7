"""`Report`: what `report` found, and the forms in which it can be read."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Any

import numpy as np
import pandas as pd

from bayeslin import __version__
from bayeslin.api.fits import Fit
from bayeslin.errors import InputError
from bayeslin.files import PathLike, replacing
from bayeslin.pages import answers, record
from bayeslin.results.checks import Check
from bayeslin.results.coverages import Coverage
from bayeslin.results.display import Card, Displayed
from bayeslin.results.theories import Bounds, SieveDiagnostics
from bayeslin.studies.recommendation import Recommendation

FORMATS = {".html": "html", ".htm": "html", ".json": "json"}


@dataclass(frozen=True, eq=False, repr=False)
class Report(Displayed):
    """Whether a model's error bars can be trusted.

    Attributes:
        fit: None for a user's own PyMC model.
        studies: The coverage studies, by truth.
        skipped: Why the `resample` study was left out; empty if it was not.
        intervals: Every kind of interval on the user's data, by target and kind.
    """

    fit: Fit | None
    check: Check
    studies: Mapping[str, Coverage]
    skipped: str
    intervals: pd.DataFrame
    recommendations: Mapping[str, Recommendation]
    level: float
    seed: int
    title: str
    priors: Mapping[str, str]
    remarks: Sequence[str]
    """What was done to the data that the title does not show."""
    doubts: Sequence[str]

    def summary(self) -> pd.DataFrame:
        """By target: the posterior `mean`, and the `lower` and `upper` ends of the recommended
        `interval`. Where nothing can be trusted, that is `none` and its ends are NaN."""
        table = pd.DataFrame(self.recommendations.values()).set_index("target")
        return table[["mean", "lower", "upper", "interval"]]

    def ratios(self) -> pd.DataFrame:
        """By target, exp(coefficient): the posterior median `ratio`, the recommended interval's
        `lower` and `upper`, and the `kind` of ratio. Empty where the link has no ratios."""
        if self.fit is None or self.fit._problem.spec.family.link.ratio is None:
            return pd.DataFrame(columns=["ratio", "lower", "upper", "kind"]).rename_axis("target")
        table, ends = self.fit.ratios(self.level), self.summary()[["lower", "upper"]]
        ends = ends[ends.index.isin(table.index)]
        with np.errstate(over="ignore"):
            return table.reindex(ends.index).assign(**np.exp(ends))

    def coverage(self) -> pd.DataFrame:
        """Every study's `Coverage.summary()`, one below the other."""
        return self._coverage.copy()

    @cached_property
    def bounds(self) -> Bounds | None:
        """Panov's bounds on each target's TV; None for a user's own PyMC model."""
        return self.fit.model.bounds() if self.fit else None

    @cached_property
    def sieve(self) -> SieveDiagnostics | None:
        """What the smooths' sizes do to the targets; None if there is no smooth."""
        return self.fit.model.sieve_diagnostics() if self.fit and self.fit.model.sizes else None

    def to_dict(self) -> dict[str, Any]:
        """The findings as strict JSON values: a figure that does not exist is None."""
        return record.of(self)

    def to_html(self) -> str:
        """One web page that needs no other file and no network."""
        from bayeslin.pages.report import page

        return page(self)

    def save(self, path: PathLike) -> None:
        """Write the page (`.html`) or the findings (`.json`). A failure leaves any earlier file."""
        self._write(path, format_of(path))

    def _write(self, path: PathLike, kind: str) -> None:
        text = self.to_html() if kind == "html" else json.dumps(self.to_dict(), indent=2)
        with replacing(path) as scratch:
            scratch.write_text(text + "\n", encoding="utf-8")

    @cached_property
    def _coverage(self) -> pd.DataFrame:
        if not self.studies:
            return pd.DataFrame(columns=["truth", "target", "interval", "coverage", "mcse"])
        return pd.concat([each.summary() for each in self.studies.values()], ignore_index=True)

    @cached_property
    def _versions(self) -> dict[str, str]:
        used = ["numpy", "scipy", "pandas"]
        if self.fit is None or self.check.health:
            used += ["pymc", "nutpie", "arviz"]
        return {"bayeslin": __version__, "python": python_version()} | {
            name: version(name) for name in used
        }

    def _card(self) -> Card:
        return answers.card(self)


def format_of(path: PathLike) -> str:
    """`html` or `json`, from the file's suffix."""
    if (kind := FORMATS.get(Path(path).suffix.lower())) is None:
        raise InputError(
            f"Cannot tell the format of {str(path)!r}. End the name in .html for the page, or "
            ".json for the findings. For a PDF, print the page from a browser."
        )
    return kind
