"""Names for the array types used throughout, and the setting in which they are computed."""

import threading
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


class _OneThread:
    """The limit on BLAS is the whole process's, so it is lifted when the last caller leaves."""

    def __init__(self) -> None:
        self._lock, self._callers = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                self._limit = _blas().limit(limits=1)
            self._callers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._limit.restore_original_limits()


ONE_THREAD = _OneThread()


def numerical[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Run with floating-point warnings off and one BLAS thread.

    Inference probes extreme points, and checks what returns. Its products are cache-sized, and
    threads that wait for each other on a busy machine can make them fifty times slower.
    """

    @wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        with np.errstate(all="ignore"), ONE_THREAD:
            return function(*args, **kwargs)

    return wrapper


@cache
def _blas() -> ThreadpoolController:
    import_module("scipy.linalg")  # SciPy has its own BLAS, which must be loaded to be found
    return ThreadpoolController().select(user_api="blas")
