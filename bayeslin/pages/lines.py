"""Lines of Python for the reader to paste."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, fields
from typing import Any, cast

import numpy as np

from bayeslin.models.traits import Traits, from_arrays
from bayeslin.priors import LKJ, HalfNormal, LogNormal, Normal
from bayeslin.results.reports import Findings
from bayeslin.targets.base import Request
from bayeslin.targets.contrast import Contrast

_Prior = Normal | LogNormal | HalfNormal | LKJ


def level_keyword(findings: Findings, before: str = "") -> str:
    return f"{before}level={findings.level}" * (findings.level != 0.95)


def intervals_line(findings: Findings) -> str:
    return f"model.intervals({level_keyword(findings)})"


def model_line(traits: Traits, formula: str, **changes: Any) -> str:
    """The call that makes the changed model. An object that has no short spelling is left as its
    keyword's name, which fails loudly if the user has no such variable."""
    keywords = {**traits.keywords, **changes}
    given = [f"{key}={_spelt(value) or key}" for key, value in keywords.items() if value]
    table = "model.data" if from_arrays(traits.keywords) else "data"
    return f"bl.Model({', '.join([_spelt(formula), table, *given])})"


def _spelt(value: Any) -> str:
    """As Python; empty if it, or any part of it, has no spelling."""
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, np.generic):
        return _spelt(value.item())
    if isinstance(value, int | float):
        return repr(value)
    if isinstance(value, list | tuple):
        return _joined("[", [("", each) for each in value], "]")
    if isinstance(value, Mapping):
        return _joined("{", [(f"{_spelt(key)}: ", each) for key, each in value.items()], "}")
    if not isinstance(value, Request | _Prior):
        return ""
    parts = [
        ("" if each.default is MISSING else f"{each.name}=", getattr(value, each.name))
        for each in fields(cast(Any, value))
        if getattr(value, each.name) != each.default
    ]
    if isinstance(value, Contrast):
        parts[0] = "", dict(value.weights)
    name = value.kind if isinstance(value, Request) else f"priors.{type(value).__name__}"
    return _joined(f"bl.{name}(", parts, ")")


def _joined(start: str, parts: Sequence[tuple[str, Any]], end: str) -> str:
    """Each part is a prefix and a value."""
    spelt = [(prefix, _spelt(value)) for prefix, value in parts]
    whole = all(text for _, text in spelt)
    return f"{start}{', '.join(map(''.join, spelt))}{end}" * whole
