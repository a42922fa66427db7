"""Response distributions. Defining a named `Family` in any module of this folder registers it."""

import pkgutil
from importlib import import_module

from bayeslin.arguments import one_of, positive
from bayeslin.errors import InputError
from bayeslin.families.base import FAMILIES, Derivatives, Family, Parameter

__all__ = ["FAMILIES", "Derivatives", "Family", "Parameter", "make_family"]

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")


def make_family(
    name: str, link: str | None = None, *, scale: float | None = None, shape: float | None = None
) -> Family:
    """The family called `name`, with its scale or shape fixed where one is given."""
    kind = FAMILIES[one_of("family", name, FAMILIES)]
    links = {each.name: each for each in kind.links}
    if link == "log" and kind.binary:
        raise InputError(
            "A log link lets risks pass 1, and is not offered. For a risk ratio, keep the default "
            'link and set target=bl.effect(column, scale="ratio").'
        )
    chosen = kind.links[0] if link is None else links[one_of(f"{name} link", link, links)]
    known = dict(kind.fixed)
    for role, value in (("scale", scale), ("shape", shape)):
        if value is None:
            continue
        if not kind.takes(role):
            takers = ", ".join(other for other in FAMILIES if FAMILIES[other].takes(role))
            raise InputError(
                f"The {name} family has no {role} to fix. Remove {role}=, or use one of: {takers}."
            )
        known[role] = positive(role, value)
    return kind(chosen, known)
