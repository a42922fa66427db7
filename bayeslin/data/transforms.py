"""The functions that a formula may call on numbers."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from formulaic.transforms import TRANSFORMS

from bayeslin.arguments import whole
from bayeslin.arrays import Floats
from bayeslin.data import limits
from bayeslin.errors import InputError


def _where(condition: Floats, chosen: Floats, otherwise: Floats) -> Floats:
    return np.where(np.isnan(condition), np.nan, np.where(condition, chosen, otherwise))


# Each function with its number of arguments.
ELEMENTWISE: dict[str, tuple[Callable[..., Any], int]] = {
    **{
        name: (getattr(np, name), 1)
        for name in (
            *("log", "log2", "log10", "log1p", "exp", "exp2", "expm1", "sqrt", "cbrt", "square"),
            *("abs", "sign", "floor", "ceil", "round", "sin", "cos", "tan", "tanh"),
            *("arcsin", "arctan", "arcsinh"),
        )
    },
    "logit": (lambda p: np.log(p) - np.log1p(-p), 1),
    "expit": (lambda x: np.exp(-np.logaddexp(0, -x)), 1),
    "power": (np.power, 2),
    "minimum": (np.minimum, 2),
    "maximum": (np.maximum, 2),
    "clip": (np.clip, 3),
    "where": (_where, 3),
}

# Each function of one variable with its options, in positional order.
SCALINGS = {"center": (), "scale": (), "standardize": ()}
_CUBIC = ("df", "knots", "lower_bound", "upper_bound", "constraints")
EXPANSIONS = {
    "poly": ("degree", "raw"),
    "bs": ("df", "knots", "degree", "include_intercept", "lower_bound", "upper_bound"),
    "cr": _CUBIC,
    "cs": _CUBIC,
    "cc": _CUBIC,
}


def scaling(function: str, x: Floats, weights: Floats | None) -> tuple[float, float]:
    """The centre and the divisor, as if each row were repeated by its weight."""
    center = float(np.average(x, weights=weights))
    if function == "center":
        return center, 1.0
    n = len(x) if weights is None else weights.sum()
    variance = np.average((x - center) ** 2, weights=weights)
    return center, float(np.sqrt(variance * n / (n - (function == "scale"))))


def expand(
    function: str,
    x: Floats,
    options: Mapping[str, Any],
    state: dict[str, Any],
    weights: Floats | None,
) -> dict[str, Floats]:
    """formulaic's polynomial or spline columns. An empty `state` is learnt from `x`."""
    degree = whole("degree", options.get("degree", 1), most=limits.MAX_DEGREE)
    df = whole("df", options.get("df", 1), most=limits.MAX_LEVELS)
    knots = np.size(options.get("knots", ()))
    n = len(x) if weights is None else int(weights.sum())
    limits.within(limits.MAX_ROWS, n, "The weights add up to {} rows", "Use s() or I(x**2).")
    limits.check_matrix_size(n, max(df, degree + knots))
    if "lower_bound" in state and function == "bs":
        low, high = state["lower_bound"], state["upper_bound"]
        if (outside := (x < low) | (x > high)).any():
            raise InputError(
                f"It was fitted from {low:g} to {high:g}, and has no value at {x[outside][0]:g}. "
                "Stay in that range, or fit again with a wider lower_bound= and upper_bound=."
            )
    transform: Any = TRANSFORMS[function]
    try:
        if weights is not None:
            transform(np.repeat(x, weights.astype(np.intp)), **options, _state=state)
        result = transform(x, **options, _state=state)
    except (ValueError, TypeError, IndexError) as error:
        # The library's advice names an option of its own that these formulas do not have.
        raise InputError(str(error).partition(" Pass a value for")[0]) from error
    if isinstance(result, dict):
        if not result:
            raise InputError("It gives no columns; raise df.")
        return {str(key): np.asarray(column) for key, column in result.items()}
    first = 0 if options.get("raw") else 1
    return {str(first + k): np.asarray(result)[:, k] for k in range(degree)}
