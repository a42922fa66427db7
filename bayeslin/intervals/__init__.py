"""Kinds of interval. Defining an `IntervalRule` in any module of this folder registers it."""

import pkgutil
from importlib import import_module

from bayeslin.intervals.base import RULES, Interval, IntervalRule

__all__ = ["RULES", "Interval", "IntervalRule", "rules"]

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")


def rules(has_rows: bool) -> list[IntervalRule]:
    """Those that serve a problem with, or without, exchangeable rows."""
    serving = (rule for rule in RULES.values() if has_rows or not rule.needs_rows)
    return sorted(serving, key=lambda rule: rule.order)
