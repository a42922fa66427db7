"""A report as JSON values. docs/reports.md describes the format."""

import math
from collections.abc import Mapping
from dataclasses import asdict, is_dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayeslin.pages import answers

if TYPE_CHECKING:
    from bayeslin.api.findings import Report

FORMAT_VERSION = 1
"""Raised when a key is removed or changes its meaning, and not when one is added."""


def of(report: "Report") -> dict[str, Any]:
    check, fit, bounds, sieve = report.check, report.fit, report.bounds, report.sieve
    model = fit and {
        "formula": fit.model.formula,
        "family": fit.model.family,
        "link": fit._problem.spec.family.link.name,
        "n_obs": fit.model.n_obs,
        "n_dropped": fit._problem.spec.design.n_dropped,
        "event": fit._problem.spec.design.event,
        "sizes": fit.model.sizes,
        "engine": fit.engine,
        "seed": fit.seed,
    }
    return plain(
        {
            "format": "bayeslin-report",
            "format_version": FORMAT_VERSION,
            "title": report.title,
            "headline": answers.headline(report),
            "level": report.level,
            "seed": report.seed,
            "targets": list(report.recommendations.values()),
            "ratios": report.ratios(),
            "intervals": report.intervals,
            "coverage": report.coverage(),
            "skipped": report.skipped or None,
            "check": {
                "reference": check.reference,
                "scales": check.scales,
                "targets": check.summary().join(check.causes()),
                "joint": check.joint,
                "moments": check.moments,
            },
            "mcmc": check.health and {"health": check.health, "comparison": check.mcmc()},
            "bounds": bounds and {"targets": bounds.summary(), "conditions": bounds.conditions},
            "sieve": sieve
            and {"targets": sieve.summary(), "paths": sieve.paths, "choices": sieve.choices},
            "model": model,
            "coefficients": fit._fitted.table(report.level) if fit else [],
            "priors": report.priors,
            "remarks": report.remarks,
            "doubts": answers.doubts(report),
            "versions": report._versions,
        }
    )


def plain(value: Any) -> Any:
    """Only what strict JSON has. A table becomes a list of rows; NaN and infinity become None."""
    if isinstance(value, pd.DataFrame):
        value = value.reset_index(drop=not any(value.index.names)).to_dict("records")
    elif is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    elif isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if value is pd.NA or (isinstance(value, float) and not math.isfinite(value)):
        return None
    return value
