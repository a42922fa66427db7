"""Digests that tell whether two runs are the same study, in any process and on any day."""

import copyreg
import dis
import hashlib
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path, PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from bayeslin.errors import InputError


def fingerprint(value: Any) -> str:
    """A digest of data, or of a function with the code and the values that it refers to.

    Comments, line numbers and file names do not count. Installed code counts by its name alone.
    Any other object counts by its class's name and its pickled state. One that holds caches, or
    whose fields may change between versions, defines `_fingerprint_state()` to stand for it.
    """
    try:
        return _digest(value, {}).hex()
    except RecursionError:
        raise InputError(
            "A function of this study refers to an object too deep for a checkpoint to compare, "
            "such as a PyMC model. Build that object inside the function."
        ) from None


@cache
def is_installed(module: str | None) -> bool:
    """Whether a module is Python's, a library's or ours, and so not the user's own code."""
    top = str(module).partition(".")[0]
    if top == "bayeslin" or top in sys.stdlib_module_names:
        return True
    file = getattr(sys.modules.get(str(module)), "__file__", None)
    homes = [sysconfig.get_path("purelib"), site.getusersitepackages(), *site.getsitepackages()]
    return top != "__main__" and bool(file) and any(map(Path(str(file)).is_relative_to, homes))


def _digest(value: Any, seen: dict[int, tuple[Any, bytes]]) -> bytes:
    """`seen` holds each object as well as its digest, so that no id is reused."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bytes):
        content = value
    elif value is None or isinstance(value, str | int | float | complex | range | PurePath):
        content = repr(value).encode()
    elif id(value) in seen:
        content = seen[id(value)][1]
    else:
        seen[id(value)] = value, b"itself"
        digests = [_digest(part, seen) for part in _parts(value)]
        content = b"".join(sorted(digests) if isinstance(value, set | frozenset) else digests)
        seen[id(value)] = value, content
    return hashlib.sha256(content).digest()[:16]


def _parts(value: Any) -> list[Any]:
    match value:
        case list() | tuple() | set() | frozenset():
            return list(value)
        case Mapping():
            return ["mapping", *value.items()]
        case np.ndarray():
            return [value.shape, value.tolist() if value.dtype == object else value.tobytes()]
        case pd.DataFrame():
            return ["table", *((name, _column(column)) for name, column in value.items())]
        case pd.Series():
            return [value.index.tolist(), _column(value)]
        case ModuleType():
            return [value.__name__]
        case CodeType():
            arguments = value.co_varnames[: value.co_argcount + value.co_kwonlyargcount]
            return [value.co_code, value.co_consts, value.co_names, arguments]
        case FunctionType():
            return _function(value)
        case type() if not is_installed(value.__module__):
            plain = (FunctionType, str, int, float, tuple, list, np.ndarray)
            own = {
                name: getattr(each, "fget", getattr(each, "__func__", each))
                for name, each in vars(value).items()
            }
            kept = {
                k: v
                for k, v in own.items()
                if isinstance(v, plain) and (callable(v) or k[:2] != "__")
            }
            return [value.__bases__, kept]
        case type():
            return [value.__name__]
    if hasattr(type(value), "_fingerprint_state"):  # Laid out as `__reduce_ex__` would lay it out.
        return [vars(copyreg)["__newobj__"], (type(value),), value._fingerprint_state(), None, None]
    if hasattr(value, "__wrapped__"):
        return [value.__wrapped__]
    try:
        recipe = value.__reduce_ex__(4)
    except Exception:  # A lock or an open file has no state to compare.
        return [type(value)]
    return (
        [recipe]
        if isinstance(recipe, str)
        else [list(p) if isinstance(p, Iterator) else p for p in recipe]
    )


def _column(column: pd.Series) -> Any:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return column.to_numpy()
    return repr(column.tolist())


def _function(function: FunctionType) -> list[Any]:
    closure = [cell.cell_contents for cell in function.__closure__ or () if cell != type(cell)()]
    if is_installed(function.__module__):
        return [function.__qualname__, getattr(function, "__wrapped__", closure)]
    code, scope = function.__code__, function.__globals__
    steps = list(_instructions(code))
    used = {
        s.argval: scope[s.argval] for s in steps if s.opname == "LOAD_GLOBAL" and s.argval in scope
    }
    # What it takes from the user's other modules, as in `helpers.simulate`.
    borrowed = [
        vars(module).get(step.argval)
        for module in (*used.values(), *closure)
        if isinstance(module, ModuleType) and not is_installed(module.__name__)
        for step in steps
        if step.opname == "LOAD_ATTR"
    ]
    return [code, function.__defaults__, function.__kwdefaults__, closure, used, borrowed]


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
