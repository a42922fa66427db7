"""Names for the array types used throughout, and the floating-point policy."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Mask = NDArray[np.bool_]
type Precision = type[np.floating[Any]]


def quiet[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Silence floating-point warnings: inference probes extreme points, and checks what returns."""

    @wraps(function)
    def quietly(*args: P.args, **kwargs: P.kwargs) -> R:
        with np.errstate(all="ignore"):
            return function(*args, **kwargs)

    return quietly
