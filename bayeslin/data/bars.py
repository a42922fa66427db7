"""The parts of a formula that a `|` sets apart: random effects, and absorbed factors.

formulaic has no `|` inside brackets, so these are cut out of the masked text before it parses.
"""

import re
from typing import NamedTuple

from bayeslin.data.quoting import unmask
from bayeslin.errors import InputError

_MARKS = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|\|\|?|[(){}~]""")


class BarTerm(NamedTuple):
    """`(effects | factors)`, or with `||` if not `correlated`."""

    effects: str
    factors: str
    correlated: bool


def split_bars(masked: str) -> tuple[str, list[BarTerm], str | None]:
    """The formula without them, its random-effects terms, and the text of its absorbed factors."""
    rest, bars, absorbed = "", [], None
    # For each open bracket: where it is, and its bar if it has one.
    opened: list[tuple[int, re.Match[str] | None]] = []
    calls, on_right, done = 0, False, 0
    for mark in _MARKS.finditer(masked):
        if mark[0] == "~":
            on_right = True
        elif mark[1] or not on_right:
            continue
        elif mark[0] in "({":
            calls += bool(calls or mark[0] == "{" or masked[mark.start() - 1].isalnum())
            opened.append((mark.start(), None))
        elif mark[0] in ")}" and opened:
            calls, (start, bar) = max(calls - 1, 0), opened.pop()
            if bar is None:
                continue
            before, after = (rest + masked[done:start]).rstrip(), masked[mark.end() :].lstrip()
            if opened or before[-1] not in "+~" or after[:1] not in "+-|":
                raise InputError(
                    f"Add {unmask(masked[start : mark.end()])} to the formula with + alone. "
                    "To cross or nest groups, write (1 | a:b) or (1 | a/b)."
                )
            sides = masked[start + 1 : bar.start()], masked[bar.end() : mark.start()]
            bars.append(BarTerm(*sides, correlated=bar[0] == "|"))
            rest, done = before.removesuffix("+"), mark.end()
        elif mark[0][0] == "|" and not calls:
            if not opened:
                masked, absorbed = masked[: mark.start()], masked[mark.end() :]
                break
            opened[-1] = opened[-1][0], opened[-1][1] or mark
    rest += masked[done:]
    return rest + " 1" if bars and rest.rstrip().endswith("~") else rest, bars, absorbed
