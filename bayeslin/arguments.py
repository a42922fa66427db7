"""Checks for the scalar arguments that many public functions share."""

import math
from collections.abc import Collection
from numbers import Integral, Real

import numpy as np

from bayeslin.errors import InputError, unknown

MAX_LEVEL = 0.9999


def positive(name: str, value: object) -> float:
    """`value` as a float, if it is a finite number above zero."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} must be a positive, finite number; got {value!r}.")
    return float(value)


def whole(name: str, value: object, *, least: int = 1, most: int | None = None) -> int:
    """`value` as an int, if it is a whole number in the range."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number, at least {least}; got {value!r}.")
    if most is not None and int(value) > most:
        raise InputError(f"{name} is {int(value):,}, above the limit of {most:,}.")
    return int(value)


def one_of(kind: str, value: object, known: Collection[str]) -> str:
    """`value`, if it is one of the `known` words."""
    if not isinstance(value, str) or value not in known:
        raise unknown(kind, value, known)
    return value


def checked_level(level: object) -> float:
    """The probability of an interval."""
    if not isinstance(level, Real) or not 0 < float(level) <= MAX_LEVEL:
        raise InputError(
            f"level must be above 0 and at most {MAX_LEVEL}, such as 0.95; got {level!r}."
        )
    return float(level)


def checked_seed(seed: object) -> int:
    """The user's seed, or a fresh one, so that every result can state the seed that repeats it."""
    if seed is None:
        return int(np.random.default_rng().integers(2**31))
    return whole("seed", seed, least=0)
