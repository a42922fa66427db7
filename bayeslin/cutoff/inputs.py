"""Turning what the user passed into arrays that the kernels can read."""

import numpy as np
from numpy.typing import ArrayLike

from bayeslin.arrays import Floats
from bayeslin.errors import InputError


def numbers(name: str, value: ArrayLike, *, dimensions: tuple[int, ...] = (1, 2)) -> Floats:
    """`value` as contiguous float64, copied only if it is not that already. NaN may remain."""
    try:
        array = np.asarray(value)
        if array.dtype.kind not in "fiuO":
            raise TypeError(f"its values are of type {array.dtype}")
        array = np.asarray(array, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"{name} must hold real numbers, none missing, in rows of one length: {error}."
        ) from error
    if array.ndim not in dimensions:
        allowed = " or ".join(f"{count}-dimensional" for count in dimensions)
        raise InputError(f"{name} must be {allowed}; got shape {array.shape}.")
    if array.size == 0:
        raise InputError(f"{name} is empty (shape {array.shape}); it needs at least one number.")
    if type(value) is not np.ndarray and np.ma.is_masked(value):
        raise InputError(f"{name} has masked entries. Fill them in or remove them.")
    return array if array.flags.aligned else array.copy()


def finite_numbers(name: str, value: ArrayLike, *, dimensions: tuple[int, ...] = (1, 2)) -> Floats:
    """As `numbers`, refusing NaN and infinity."""
    array = numbers(name, value, dimensions=dimensions)
    if not np.isfinite(array).all():
        raise not_finite(name, array)
    return array


def not_finite(name: str, array: Floats) -> InputError:
    """The error for an array that is not finite, or whose sum is not."""
    finite = np.isfinite(array)
    if finite.all():
        return InputError(f"The sums of {name} overflow. Rescale it, and its noise level with it.")
    place = np.unravel_index(finite.argmin(), array.shape)
    found = "NaN" if np.isnan(array[place]) else "infinite"
    index = ", ".join(map(str, place))
    return InputError(f"{name}[{index}] is {found}; every entry must be a finite number.")
