"""A target written as text, as on the command line."""

import ast
import inspect
import re
from typing import Any

from bayeslin.data.expressions import column_of
from bayeslin.data.quoting import mask, unmask
from bayeslin.errors import InputError
from bayeslin.targets.base import Request
from bayeslin.targets.derived import derived
from bayeslin.targets.effect import effect

_CALL = re.compile(r"\s*(effect|derived)\s*\((.*)\)\s*", re.DOTALL)
_NAMED = re.compile(r"(.*),\s*name\s*=([^=]*)", re.DOTALL)


def parse_target(text: str) -> str | Request:
    """`effect(...)` or `derived(...)`, in which quotes may be left out. Any other text is a name.

    >>> parse_target("effect(arm, scale=ratio, values=(placebo, high))").values
    ('placebo', 'high')
    >>> parse_target("derived(-Intercept / log(dose), name=ED50)")
    Derived(expression='-Intercept / log(dose)', name='ED50')
    """
    if not (call := _CALL.fullmatch(text)):
        return text
    if call[1] == "derived":  # its expression may hold coefficients that Python cannot parse
        named = _NAMED.fullmatch(call[2])
        return derived(*map(_unquoted, named.groups() if named else [call[2]]))
    try:
        node = ast.parse(mask(text).strip(), mode="eval").body
        if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)):
            raise TypeError("it is more than one call")
        options = {str(each.arg): _value(each.value) for each in node.keywords}
        arguments = inspect.signature(effect).bind(*map(_value, node.args), **options)
    except (SyntaxError, TypeError, ValueError, RecursionError, MemoryError) as error:
        raise InputError(
            f"Cannot read the target {text[:200]!r}: {unmask(str(getattr(error, 'msg', error)))}. "
            "Write it like effect(treated, scale=ratio, by=sex), with `backticks` around a name "
            "that has spaces or signs."
        ) from error
    return effect(*arguments.args, **arguments.kwargs)


def _unquoted(text: str) -> str:
    text = text.strip()
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


def _value(node: ast.expr) -> Any:
    if isinstance(node, ast.Tuple | ast.List):
        return tuple(map(_value, node.elts))
    if (name := column_of(node)) is not None:
        return name
    try:
        return ast.literal_eval(node)
    except ValueError:
        raise TypeError(f"{ast.unparse(node)} is not a name or a number") from None
