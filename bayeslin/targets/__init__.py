"""The quantities of interest. Defining a `Request` in any module of this folder registers it."""

import pkgutil
from collections.abc import Sequence
from importlib import import_module

from bayeslin.errors import InputError
from bayeslin.families import Family
from bayeslin.targets.base import REQUESTS, Request, Target
from bayeslin.targets.coefficient import coefficients
from bayeslin.targets.several import Targets
from bayeslin.terms.matrix import ModelMatrix

__all__ = ["REQUESTS", "Request", "Target", "TargetLike", "Targets", "resolve_targets"]

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

type TargetLike = str | Request | Sequence[str | Request] | None


def resolve_targets(target: TargetLike, matrix: ModelMatrix, family: Family) -> Targets:
    """By default, every linear coefficient but the intercept (unless that is the only one)."""
    design = matrix.design
    if target is None:
        if not design.names:
            raise InputError(
                'The model has no linear coefficient. Set target=bl.at("s(z)", value).'
            )
        return Targets.of(coefficients(matrix, design.names[design.intercept :] or design.names))
    found: list[Target] = []
    for each in (target or [None]) if isinstance(target, list | tuple) else [target]:
        if isinstance(each, str):
            found += coefficients(matrix, design.coefficients_of(each))
        elif isinstance(each, Request):
            found += each.resolve(matrix, family)
        else:
            makers = ", ".join(f"bl.{kind}(...)" for kind in REQUESTS)
            raise InputError(f"target must be a name, {makers} or a list of these; got {target!r}.")
    return Targets.of(found)
