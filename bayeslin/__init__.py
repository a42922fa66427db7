"""Bayesian regression that tells you whether its error bars can be trusted."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bayeslin.errors import BayeslinWarning, InputError

if TYPE_CHECKING:
    from bayeslin import cutoff, datasets, plots, priors, scenarios, sequence, theory
    from bayeslin.api.calibrations import calibration
    from bayeslin.api.checks import check
    from bayeslin.api.coverages import coverage
    from bayeslin.api.findings import Report
    from bayeslin.api.fits import Fit
    from bayeslin.api.grids import Study, study
    from bayeslin.api.models import Model
    from bayeslin.api.plans import plan
    from bayeslin.api.reports import report
    from bayeslin.api.storage import load
    from bayeslin.data.tables import read
    from bayeslin.results.checks import Check
    from bayeslin.results.coverages import Coverage
    from bayeslin.results.mle import Mle
    from bayeslin.targets.at import at
    from bayeslin.targets.contrast import contrast
    from bayeslin.targets.derived import derived
    from bayeslin.targets.effect import effect

__version__ = "0.2.0"

__all__ = [
    "BayeslinWarning",
    "Check",
    "Coverage",
    "Fit",
    "InputError",
    "Mle",
    "Model",
    "Report",
    "Study",
    "at",
    "calibration",
    "check",
    "contrast",
    "coverage",
    "cutoff",
    "datasets",
    "derived",
    "effect",
    "load",
    "plan",
    "plots",
    "priors",
    "read",
    "report",
    "scenarios",
    "sequence",
    "study",
    "theory",
]

# Where each name is defined. Importing on first use keeps `import bayeslin` instant.
_HOMES = {
    "api.checks": ("check",),
    "results.checks": ("Check",),
    "api.coverages": ("coverage",),
    "results.coverages": ("Coverage",),
    "api.fits": ("Fit",),
    "results.mle": ("Mle",),
    "api.models": ("Model",),
    "api.findings": ("Report",),
    "api.reports": ("report",),
    "api.grids": ("Study", "study"),
    "api.calibrations": ("calibration",),
    "api.storage": ("load",),
    "data.tables": ("read",),
    "api.plans": ("plan",),
    "targets.at": ("at",),
    "targets.contrast": ("contrast",),
    "targets.derived": ("derived",),
    "targets.effect": ("effect",),
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'bayeslin' has no attribute {name!r}")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"bayeslin.{home}"), name)
    return import_module(f"bayeslin.{name}")


def __dir__() -> list[str]:
    return __all__
