"""A report as JSON values. docs/reports.md describes the format."""

import math
from collections.abc import Mapping
from dataclasses import asdict, is_dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayeslin.pages import answers, reading
from bayeslin.pages.diagnosis import diagnose
from bayeslin.results.reports import Appendix, Findings
from bayeslin.studies.verdicts import Verdict

FORMAT_VERSION = 2
"""Raised when a key is removed or changes its meaning, and not when one is added."""


def of(findings: Findings, appendix: Appendix) -> dict[str, Any]:
    check, bounds, sieve = findings.check, appendix.bounds, appendix.sieve
    diagnosis = {key: value for key, value in asdict(diagnose(findings)).items() if key != "tone"}
    return plain(
        {
            "format": "bayeslin-report",
            "format_version": FORMAT_VERSION,
            "title": findings.title,
            "headline": answers.headline(findings),
            "level": findings.level,
            "seed": findings.seed,
            "targets": list(answers.recommendations(findings).values()),
            "verdicts": [_verdict(*each) for each in findings.verdicts.items()],
            "diagnosis": diagnosis,
            "methods": reading.methods(findings) or None,
            "budget": findings.budget,
            "ratios": findings.ratios(),
            "intervals": findings.intervals,
            "coverage": findings.coverage(),
            "skipped": findings.skipped or None,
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
            "groups": appendix.groups and appendix.groups.spread,
            "model": appendix.model,
            "coefficients": [] if appendix.coefficients is None else appendix.coefficients,
            "priors": findings.priors,
            "remarks": findings.remarks,
            "doubts": findings.doubts,
            "versions": appendix.versions,
        }
    )


def _verdict(target: str, verdict: Verdict) -> dict[str, Any]:
    rate, noise = verdict.rate, verdict.evidence.noise
    return {
        "target": target,
        "credible": verdict.credible,
        "cause": verdict.cause or None,
        "coverage": rate.coverage,
        "mcse": None if rate.basis == "implied" else rate.mcse,
        "basis": rate.basis or None,
        "error_ratio": noise and noise.factor,
        "error_ratio_bound": noise and noise.most,
        "set_aside": verdict.set_aside or None,
        "recommended_basis": verdict.recommended.basis or None,
        "recommended_low": verdict.low,
    }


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
