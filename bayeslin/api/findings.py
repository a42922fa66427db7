"""`Report`: what `report` found, and the forms in which it can be read."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Any

from bayeslin import __version__
from bayeslin.api.fits import Fit, fitted_of
from bayeslin.api.models import problem_of
from bayeslin.errors import InputError
from bayeslin.files import PathLike, replacing
from bayeslin.inference.waiting import waiting
from bayeslin.pages import answers, record, terminal
from bayeslin.results.display import Card, Displayed
from bayeslin.results.reports import Appendix, Findings, Groups
from bayeslin.results.theories import Bounds, SieveDiagnostics

FORMATS = {".html": "html", ".htm": "html", ".json": "json"}
MAX_SMOOTHS = 6
"""On the page."""


@dataclass(frozen=True, eq=False, repr=False)
class Report(Findings, Displayed):
    """The interval to use for each target, and whether the posterior's own can be trusted.

    Attributes:
        fit: None for a user's own PyMC model.
    """

    fit: Fit | None

    @cached_property
    def recommendations(self) -> dict[str, answers.Recommendation]:
        """By target, the summary's row with its `reason`, and whether it shows a `wrong_model`."""
        return answers.recommendations(self)

    @cached_property
    def bounds(self) -> Bounds | None:
        """Panov's bounds on each target's TV; None for a kind of model that has none."""
        return offered(self.fit.model.bounds) if self.fit else None

    @cached_property
    def sieve(self) -> SieveDiagnostics | None:
        """What the smooths' sizes do to the targets; None if there is no smooth."""
        model = self.fit.model if self.fit else None
        return offered(model.sieve_diagnostics) if model and model.sizes else None

    @waiting("Writing the report")
    def to_dict(self) -> dict[str, Any]:
        """The findings as strict JSON values: a figure that does not exist is None."""
        return record.of(self, self._appendix)

    @waiting("Writing the report")
    def to_html(self) -> str:
        """One web page that needs no other file and no network."""
        from bayeslin.pages.report import page

        return page(self, self._appendix)

    def save(self, path: PathLike) -> None:
        """Write the page (`.html`) or the findings (`.json`). A failure leaves any earlier file."""
        write_report(self, path, format_of(path))

    @cached_property
    def _appendix(self) -> Appendix:
        used = ["numpy", "scipy", "pandas"] + ["pymc", "nutpie", "arviz"] * bool(self.check.health)
        versions = {"bayeslin": __version__, "python": python_version()}
        versions |= {name: version(name) for name in used}
        if (fit := self.fit) is None:
            return Appendix(versions)
        model, fitted, spec = fit.model, fitted_of(fit), problem_of(fit.model).spec
        facts = {
            "formula": model.formula,
            "family": model.family,
            "link": spec.family.link.name,
            "n_obs": model.n_obs,
            "n_dropped": spec.design.n_dropped,
            "event": spec.design.event,
            "sizes": model.sizes,
            "engine": fit.engine,
            "seed": fit.seed,
        }
        drawn = list(model.sizes)[:MAX_SMOOTHS]
        curves = {label: fitted.smooth(label, None, self.level) for label in drawn}
        groups = offered(lambda: Groups(fit.groups(self.level), fit.group_effects(self.level)))
        table = fitted.table(self.level)
        return Appendix(versions, facts, table, self.bounds, self.sieve, curves, groups)

    def _card(self) -> Card:
        return terminal.card(self)


def offered[T](section: Callable[[], T]) -> T | None:
    """None if this kind of model refuses it. A report goes on without."""
    try:
        return section()
    except InputError:
        return None


def write_report(report: Report, path: PathLike, kind: str) -> None:
    """As `html` or `json`, whatever the file is called."""
    text = report.to_html() if kind == "html" else json.dumps(report.to_dict(), indent=2)
    with replacing(path) as scratch:
        scratch.write_text(text + "\n", encoding="utf-8")


def format_of(path: PathLike) -> str:
    """`html` or `json`, from the file's suffix."""
    if (kind := FORMATS.get(Path(path).suffix.lower())) is None:
        raise InputError(
            f"Cannot tell the format of {str(path)!r}. End the name in .html for the page, or "
            ".json for the findings. For a PDF, print the page from a browser."
        )
    return kind
