"""Theorems 11, 13 and 15: the conditions of the thesis's three classes of model.

Each function passes `target` and any further keywords on to `Conditions.of`.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayeslin.arguments import positive
from bayeslin.arrays import Floats
from bayeslin.errors import InputError
from bayeslin.theory.conditions import Conditions, exp
from bayeslin.theory.efficiency import checked_array, checked_information


def iid_conditions(
    information: ArrayLike,
    target: ArrayLike,
    *,
    n: float,
    delta: float,
    omega: float = 0.0,
    **constants: Any,
) -> Conditions:
    """Lemma 6 and Theorem 11: n independent copies of one observation.

    Every argument describes that one observation. Its information changes by a share of at most
    `delta * u` at a distance u, so the sample's delta(r) is `delta * r / sqrt(n)`.
    """
    slope = _not_negative("delta", delta)
    note = "The observations are independent and identically distributed (Theorem 11)."
    one = Conditions.of(
        information, target, n=1, delta=lambda u: slope * u, omega=omega, notes=(note,), **constants
    )
    return one.scaled(positive("n", n))


def noise_conditions(
    design: ArrayLike,
    target: ArrayLike,
    *,
    k2: float,
    lipschitz: float,
    s: float,
    g1: float = math.inf,
    **constants: Any,
) -> Conditions:
    """Lemmas 7 and 8 and Theorem 13: linear regression with noise of a known log density g.

    With h_i = x_i' F^-1 x_i: 1 / N1 = k2 max h_i, 1 / N2 = s max h_i, omega = sqrt(n) / N2, and
    delta(r) = L r / (k^3 sqrt(N1)). Gaussian noise (section 4.1) has `lipschitz` and `s` zero.

    Args:
        k2: -E g''.
        lipschitz: L, a bound on |g'''|.
        s: The scale of the noise in g'', as in (e2). Half the range of g'' will do.
        g1: The order up to which one row's exponential moments exist.
    """
    x = checked_array("design", design, None, None)
    information, h = _leverages(x, np.full(len(x), positive("k2", k2)))
    n1, noise = 1 / (k2 * float(h.max())), _not_negative("s", s) * float(h.max())
    slope = _not_negative("lipschitz", lipschitz) / (k2**1.5 * math.sqrt(n1))
    note = f"The noise is independent, with a known density and |g'''| <= {lipschitz:.3g}"
    return Conditions.of(
        information,
        target,
        n=len(x),
        delta=lambda r: slope * r,
        omega=math.sqrt(len(x)) * noise,
        g=g1 * math.sqrt(n1),
        n1=n1,
        n2=1 / noise if noise else math.inf,
        notes=(f"{note} (Theorem 13).",),
        **constants,
    )


def glm_conditions(
    design: ArrayLike,
    target: ArrayLike,
    *,
    curvature: ArrayLike,
    variances: ArrayLike | None = None,
    lipschitz: float | None = None,
    g1: float = math.inf,
    **constants: Any,
) -> Conditions:
    """Lemmas 9 to 11 and Theorem 15: log likelihood y w - d(w), for which omega is 0.

    Args:
        curvature: d'' at each row's true predictor.
        variances: Each response's variance, if the model is wrong about it.
        lipschitz: L, a bound on |d'''|, which gives Lemma 11's delta(r) = L r / sqrt(N2). Without
            it, |d'''| <= d'' is assumed, as holds for the logistic and Poisson models, and then
            delta(r) = exp(r max sqrt(h_i)) - 1.
        g1: The order up to which one row's exponential moments exist.
    """
    x = checked_array("design", design, None, None)
    bend = _per_row("curvature", curvature, len(x))
    noise = bend if variances is None else _per_row("variances", variances, len(x))
    information, h = _leverages(x, bend)
    variance, spread = _leverages(x, noise)
    n1, n2 = 1 / float((noise * spread).max()), 1 / float((h / bend**2).max())
    reach = math.sqrt(h.max())
    slope = None if lipschitz is None else _not_negative("lipschitz", lipschitz) / math.sqrt(n2)
    third = "d''" if lipschitz is None else f"{lipschitz:.3g}"
    return Conditions.of(
        information,
        target,
        n=len(x),
        delta=lambda r: exp(r * reach) - 1 if slope is None else slope * r,
        variance=variance,
        g=g1 * math.sqrt(n1),
        n1=n1,
        n2=n2,
        notes=(f"The rows are independent, the link canonical, |d'''| <= {third} (Theorem 15).",),
        **constants,
    )


def _leverages(x: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """X' W X, and each row's x' (X' W X)^-1 x."""
    gram = checked_information("The design's cross product", (x.T * weights) @ x)
    return gram, np.vecdot(x @ np.linalg.inv(gram), x)


def _per_row(name: str, values: ArrayLike, n: int) -> Floats:
    array = checked_array(name, values, n)
    positive(f"The least of {name}", float(array.min()))
    return array


def _not_negative(name: str, value: float) -> float:
    if not 0 <= value < math.inf:
        raise InputError(f"{name} must be a finite number, zero or more; got {value!r}.")
    return float(value)
