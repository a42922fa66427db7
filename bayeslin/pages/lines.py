"""Lines of Python for the reader to paste."""

import json
from typing import Any

from bayeslin.models.traits import Traits
from bayeslin.results.reports import Findings


def level_keyword(findings: Findings, before: str = "") -> str:
    return f"{before}level={findings.level}" * (findings.level != 0.95)


def intervals_line(findings: Findings) -> str:
    return f"model.intervals({level_keyword(findings)})"


def model_line(traits: Traits, formula: str, **changes: Any) -> str:
    """The call that makes the changed model. An object that has no short spelling is left as its
    keyword's name, which fails loudly if the user has no such variable."""
    keywords = {**traits.keywords, **changes}
    given = [f"{key}={_literal(value) or key}" for key, value in keywords.items() if value]
    return f"bl.Model({', '.join([_literal(formula), 'data', *given])})"


def _literal(value: Any) -> str:
    plain = all(isinstance(each, str | int | float) for each in _members(value))
    return json.dumps(value, ensure_ascii=False) if plain else ""


def _members(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
