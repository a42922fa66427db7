"""The left of the formula: from a table to numbers, and from simulated numbers back to a table."""

import ast
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayeslin.arrays import Floats, Mask
from bayeslin.data import limits
from bayeslin.data.columns import Labels, as_labels, label, listed
from bayeslin.data.evaluation import Scope
from bayeslin.data.expressions import Expression, column_of, function_name
from bayeslin.data.quoting import quote
from bayeslin.errors import InputError

# (event, its absence), for the pairs in which a reader would be in no doubt.
_PAIRS = {
    *[("yes", "no"), ("y", "n"), ("true", "false"), ("t", "f"), ("1", "0"), ("+", "-")],
    *[("ja", "nein"), ("oui", "non"), ("si", "no"), ("sí", "no"), ("sim", "não")],
    *[("success", "failure"), ("success", "fail"), ("pass", "fail"), ("on", "off")],
    *[("positive", "negative"), ("pos", "neg"), ("present", "absent"), ("case", "control")],
    *[("dead", "alive"), ("event", "censored")],
}
_NEGATIONS = ("no ", "no_", "not ", "not_", "non", "non-", "non ", "non_", "un")

_INVERSES: dict[str, Callable[[Any], Any]] = {
    "I": lambda y: y,
    "log": np.exp,
    "log2": np.exp2,
    "log10": lambda y: 10**y,
    "log1p": np.expm1,
    "exp": np.log,
    "sqrt": np.square,
    "logit": lambda y: 1 / (1 + np.exp(-y)),
}
# For y = a (op) b: a from y and b, and b from y and a.
_UNDO: dict[type, tuple[Callable[..., Any], Callable[..., Any]]] = {
    ast.Add: (np.subtract, np.subtract),
    ast.Sub: (np.add, lambda y, a: a - y),
    ast.Mult: (np.divide, np.divide),
    ast.Div: (np.multiply, lambda y, a: a / y),
}


@dataclass(frozen=True, eq=False)
class Censoring:
    """Where `seen` is false, the response is only known to lie beyond y, on that `side`."""

    seen: Mask = field(repr=False)
    side: str
    label: str


def read_response(response: Expression, scope: Scope, *, binary: bool) -> tuple[Floats, str | None]:
    """The response as numbers, and the label that counts as 1."""
    labels = scope.labels(response)
    if labels is None:
        logical = (
            response.is_column and np.asarray(scope.columns[response.columns[0]]).dtype == bool
        )
        return scope.numbers(response).copy(), "True" if logical and binary else None
    if not binary:
        raise InputError(
            f"The response {response.label!r} holds labels ({listed(labels.levels, 4)}), not "
            "numbers. Two labels need family='binomial', without trials(); ordered labels need "
            "family='ordinal'."
        )
    if len(labels.levels) != 2:
        raise InputError(
            f"The response {response.label!r} must have two labels, and has {len(labels.levels)}: "
            f"{listed(labels.levels)}. Correct them, or name the event: I(column == 'label') ~ ..."
        )
    event = 0 if _is_event(*labels.levels) else 1
    return (labels.codes == event).astype(float), labels.levels[event]


def _is_event(first: str, second: str) -> bool:
    first, second = first.casefold(), second.casefold()
    return (first, second) in _PAIRS or second in (no + first for no in _NEGATIONS)


def read_ordered(response: Expression, scope: Scope) -> Labels:
    """An ordered response, with the levels that occur, lowest first."""
    inner = response.argument if response.function == "C" else response
    order, labels = response.options.get("levels"), scope.labels(inner)
    if order is None and labels is not None and not labels.ordered:
        raise InputError(
            f"The response {inner.label!r} has labels with no order. List them from lowest to "
            f"highest, as in C({quote(inner.label)}, levels=[{listed(labels.levels)}]) ~ ..., "
            "or make the column an ordered categorical."
        )
    labels = as_labels(labels or scope.numbers(inner), inner.label).in_use()
    if order is not None:
        given = {label(level): level for level in labels.levels}
        texts = dict.fromkeys(map(label, order if isinstance(order, list) else [order]))
        labels = labels.recoded([given[t] for t in texts if t in given], response.label)
    count, way_out = len(labels.levels), "Merge some, or fit it as a measurement."
    limits.within(limits.MAX_CATEGORIES, count, "The response has {} categories", way_out)
    if count < 2:
        raise InputError(f"The response {inner.label!r} has one category; it needs two or more.")
    return labels


def read_censoring(status: Expression, side: str, scope: Scope) -> Censoring:
    name = quote(status.label) if status.is_column else status.label
    if (labels := scope.labels(status)) is None:
        values = scope.numbers(status)
        seen, found = values == 1, tuple(map(label, np.unique(values[values != 0])))
        if found == ("1", "2") and values.all():
            raise InputError(
                f"The status {name} is coded 1 and 2, and either could be the event. "
                f"Say which, as in event({name} == 2)."
            )
        if found not in ((), ("1",)):
            raise InputError(
                f"The status {name} must be 1 for an event and 0 for a censored row; it has "
                f"{', '.join(found[:8])}. Name the event, as in event({name} == {found[-1]})."
            )
    elif (event := event_label(labels)) is None:
        raise InputError(
            f"The status {name} has the labels {listed(labels.levels)}. Name the event, as in "
            f"event({name} == {labels.levels[-1]!r})."
        )
    else:
        seen = labels.codes == labels.levels.index(event)
    if not seen.any():
        raise InputError(
            f"There are no events: {name} marks every row as censored, so there is nothing to "
            "estimate. The status must be 1, or true, where the response was seen."
        )
    return Censoring(seen, side, status.label)


def event_label(labels: Labels) -> str | None:
    """The one of two labels that plainly is the event, as "dead" is beside "alive"."""
    pairs = (labels.levels, labels.levels[::-1]) if len(labels.levels) == 2 else ()
    return next((first for first, second in pairs if _is_event(first, second)), None)


def check_counts(values: Floats, name: str, scope: Scope, reason: str) -> None:
    """Refuse anything but whole numbers from zero up."""
    bad = (values < 0) | (values != np.floor(values)) | (values > limits.MAX_WHOLE)
    if bad.any():
        row = bad.argmax()
        raise InputError(
            f"{name} must be whole numbers, zero or more; row {scope.rows[row] + 1} has "
            f"{float(values[row])!r}. {reason}"
        )


def labelled(y: Floats, labels: Labels, event: str | None) -> Labels:
    """The labels that `read_response` reads as `y`."""
    if not np.isin(y, (0, 1)).all():
        raise InputError(f"y must be 0 or 1 to stand for the labels {listed(labels.levels)}.")
    code = labels.levels.index(event)
    return Labels(np.where(y == 1, code, 1 - code), labels.levels, labels.ordered)


def inverted(
    response: Expression, y: Floats, scope: Scope, free: Collection[str]
) -> tuple[str, Floats] | None:
    """One of the `free` columns and the values that give the response `y`, if there are any."""

    def solve(node: ast.expr, value: Floats) -> tuple[str, Floats] | None:
        if (column := column_of(node)) is not None:
            return (column, value) if column in free else None
        if isinstance(node, ast.Call) and function_name(node) in _INVERSES:
            return solve(node.args[0], _INVERSES[function_name(node)](value))
        if isinstance(node, ast.BinOp) and type(node.op) in _UNDO:
            sides = (node.left, node.right)
            for side, other, undo in zip(sides, sides[::-1], _UNDO[type(node.op)], strict=True):
                if found := solve(side, undo(value, scope.numbers(Expression("", other, ())))):
                    return found
        return None

    try:
        with np.errstate(all="ignore"):
            found = solve(response.node, y)
        if found is None or not np.isfinite(found[1]).all():
            return None
        again = Scope({**scope.columns, found[0]: found[1]}, scope.rows).numbers(response)
    except InputError:
        return None
    # A simulated value may be out of the transform's range, as a negative one is for sqrt.
    if not np.allclose(again, y, rtol=0, atol=1e-13 * np.abs(y).max(initial=0)):
        return None
    return found
