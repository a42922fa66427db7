"""A model's keywords as JSON, and back."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from bayeslin.priors import LogNormal, Normal
from bayeslin.targets.named import At, Contrast

_RECORDS: dict[str, Any] = {
    "at": At,
    "contrast": Contrast,
    "normal": Normal,
    "lognormal": LogNormal,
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
    if kind == "contrast":
        return Contrast(tuple(map(tuple, fields["weights"])), fields["name"])
    return _RECORDS[kind](**fields)
