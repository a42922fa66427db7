"""A model's keywords as JSON, and back."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from bayeslin.priors import LKJ, HalfNormal, LogNormal, Normal
from bayeslin.targets import REQUESTS

_RECORDS: dict[str, Any] = {
    **REQUESTS,
    "normal": Normal,
    "lognormal": LogNormal,
    "halfnormal": HalfNormal,
    "lkj": LKJ,
}
"""The only classes that a file can ask for. Their keys and fields are part of the format."""


def encoded(value: Any) -> Any:
    for kind, record in _RECORDS.items():
        if isinstance(value, record):
            return {kind: asdict(value)}
    if isinstance(value, Mapping):
        return {"mapping": {str(key): encoded(each) for key, each in value.items()}}
    return list(map(encoded, value)) if isinstance(value, list) else value


def decoded(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(decoded, value))
    if not isinstance(value, dict):
        return value
    ((kind, fields),) = value.items()
    if kind == "mapping":
        return {key: decoded(each) for key, each in fields.items()}
    return _RECORDS[kind](**{name: _frozen(each) for name, each in fields.items()})


def _frozen(value: Any) -> Any:
    """JSON has no tuples, and records hold no lists."""
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
