"""The package's one error and one warning."""

import contextlib
import functools
import inspect
import warnings
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

_NOT_THE_USERS = (
    str(Path(__file__).parent),
    *(str(Path(inspect.getfile(each)).with_suffix("")) for each in (contextlib, functools)),
)
"""Decorators put frames of their own between the user's line and the package."""


class InputError(ValueError):
    """The input cannot be used. The message names the cause and the way out."""


class BayeslinWarning(UserWarning):
    """The result was computed, but there is statistical reason to doubt it."""


def warn(message: str) -> None:
    """Issue a `BayeslinWarning` that points at the user's own line."""
    warnings.warn(message, BayeslinWarning, skip_file_prefixes=_NOT_THE_USERS)


def unknown(kind: str, found: object, known: Iterable[object]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one and the list."""
    names = [str(name) for name in known]
    nearest = get_close_matches(str(found), names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    listed = ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")
    return InputError(f"Unknown {kind} {found!r}.{hint} Choose from: {listed}.")
