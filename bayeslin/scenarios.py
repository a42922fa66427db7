"""Ready scenarios for `bayeslin.study`: each returns a table and its true values by target."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.polynomial.chebyshev import chebval
from scipy.special import expit

from bayeslin.arguments import one_of, positive, whole
from bayeslin.arrays import Floats
from bayeslin.families import FAMILIES, make_family

__all__ = ["confounded", "double_ml", "glm", "noise", "sequence"]

type Simulated = tuple[pd.DataFrame, dict[str, float]]

_MAX_ENTRIES = 100_000_000
_LAWS: dict[str, Any] = {
    "normal": lambda rng, n: rng.standard_normal(n),
    "student_t": lambda rng, n: rng.standard_t(3, n) / np.sqrt(3),
    "logistic": lambda rng, n: rng.logistic(0, np.sqrt(3) / np.pi, n),
    "laplace": lambda rng, n: rng.laplace(0, np.sqrt(0.5), n),
    "skewed": lambda rng, n: rng.standard_exponential(n) - 1,
    "contaminated": lambda rng, n: rng.normal(0, np.where(rng.random(n) < 0.05, 10, 1)) / 5.95**0.5,
}


def glm(
    rng: np.random.Generator,
    n: int = 200,
    p: int = 5,
    signal: float = 1.0,
    family: str = "gaussian",
    link: str | None = None,
    intercept: float = 0.0,
    shape: float = 5.0,
) -> Simulated:
    """`y` on independent standard normal `x1` to `xp`; the target is `x1`.

    Every slope is `signal / sqrt(p)`, so `signal` is the predictor's sd. Any noise scale is 1, and
    `shape` serves the families that have one.
    """
    kind = FAMILIES[one_of("family", family, [name for name in FAMILIES if FAMILIES[name].plain])]
    known = {
        role: value for role, value in {"scale": 1.0, "shape": shape}.items() if kind.takes(role)
    }
    x, predictor, truth = _linear(rng, n, p, signal)
    simulate = make_family(family, link, **known).simulator(intercept + predictor, np.empty(0))
    return _table(simulate(rng), x), truth


def noise(
    rng: np.random.Generator, n: int = 200, p: int = 5, signal: float = 1.0, law: str = "student_t"
) -> Simulated:
    """The linear model of `glm`, with noise of mean 0 and variance 1 from another `law`.

    The laws are `normal`, `student_t` (3 degrees of freedom), `logistic`, `laplace`, `skewed`
    (exponential) and `contaminated` (one row in 20 has ten times the sd).
    """
    draw = _LAWS[one_of("noise law", law, _LAWS)]
    x, predictor, truth = _linear(rng, n, p, signal)
    return _table(predictor + draw(rng, n), x), truth


def confounded(
    rng: np.random.Generator,
    n: int = 200,
    confounding: float = 3.0,
    decay: float = 1.5,
    law: str = "normal",
) -> Simulated:
    """`y = x + 0.5 h(z) + e` and `x = confounding h(z) + u`; the target is `x`.

    `h(z)` sums `k^-decay sqrt(2) cos(pi k z)` to k = 400, z is uniform, u is standard normal and e
    follows `law`, as in `noise`. A sieve sized by the response alone leaves the target biased.
    """
    draw = _LAWS[one_of("noise law", law, _LAWS)]
    z = rng.random(_rows(n, 3))
    # cos(k t) is the k-th Chebyshev polynomial of cos(t).
    h = np.sqrt(2) * chebval(np.cos(np.pi * z), np.append(0, np.arange(1.0, 401) ** -decay))
    x = confounding * h + rng.standard_normal(n)
    return pd.DataFrame({"y": x + 0.5 * h + draw(rng, n), "x": x, "z": z}), {"x": 1.0}


def double_ml(
    rng: np.random.Generator, n: int = 500, p: int = 20, effect: float = 0.5
) -> Simulated:
    """DoubleML's partially linear benchmark; the target is `d`.

    `d = x1 + 0.25 expit(x3) + v` and `y = effect d + expit(x1) + 0.25 x3 + e`, with standard normal
    v and e, and normal covariates of covariance `0.7^|j - k|`.
    """
    x = rng.standard_normal((_rows(n, whole("p", p, least=3)), p))
    for j in range(1, p):
        x[:, j] = 0.7 * x[:, j - 1] + np.sqrt(1 - 0.7**2) * x[:, j]
    d = x[:, 0] + 0.25 * expit(x[:, 2]) + rng.standard_normal(n)
    table = _table(effect * d + expit(x[:, 0]) + 0.25 * x[:, 2] + rng.standard_normal(n), x)
    table.insert(1, "d", d)
    return table, {"d": effect}


def sequence(
    rng: np.random.Generator,
    amplitude: float = 10.0,
    decay: float = 2.0,
    law: str = "normal",
    length: int = 3000,
    sigma: float = 1.0,
) -> Simulated:
    """Golubev's `y_k = theta_k + sigma xi_k`; the target, `sum`, adds all the theta_k.

    `theta_k = amplitude k^-decay zeta_k`, with zeta standard `normal`, or `uniform` on (0, 1).
    """
    k = np.arange(1.0, whole("length", length, most=_MAX_ENTRIES) + 1)
    uniform = one_of("law", law, ("normal", "uniform")) == "uniform"
    theta = amplitude * k**-decay * (rng.random(length) if uniform else rng.standard_normal(length))
    y = theta + positive("sigma", sigma) * rng.standard_normal(length)
    return pd.DataFrame({"y": y}), {"sum": float(theta.sum())}


def _rows(n: int, columns: int) -> int:
    whole("n times the number of columns", whole("n", n) * columns, most=_MAX_ENTRIES)
    return n


def _linear(
    rng: np.random.Generator, n: int, p: int, signal: float
) -> tuple[Floats, Floats, dict[str, float]]:
    x, slope = rng.standard_normal((_rows(n, whole("p", p)), p)), signal / p**0.5
    return x, slope * x.sum(axis=1), {"x1": slope}


def _table(y: Floats, x: Floats) -> pd.DataFrame:
    names = ["y", *(f"x{j + 1}" for j in range(x.shape[1]))]
    return pd.DataFrame(np.column_stack([y, x]), columns=names, copy=False)
