"""Names for the array types used throughout, and the setting in which they are computed."""

from collections.abc import Callable
from functools import cache, wraps
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Mask = NDArray[np.bool_]
type Precision = type[np.floating[Any]]


def numerical[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Run with floating-point warnings off and one BLAS thread.

    Inference probes extreme points, and checks what returns. Its products are cache-sized, and
    threads that wait for each other on a busy machine can make them fifty times slower.
    """

    @wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        with np.errstate(all="ignore"), _blas().limit(limits=1):
            return function(*args, **kwargs)

    return wrapper


@cache
def _blas() -> ThreadpoolController:
    import_module("scipy.linalg")  # SciPy has its own BLAS, which must be loaded to be found
    return ThreadpoolController().select(user_api="blas")
