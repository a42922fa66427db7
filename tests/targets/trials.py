"""A small trial, and effects computed from its table without the package."""

import numpy as np
import pandas as pd
from scipy.special import expit


def trial(n=120, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"t": np.arange(n) % 2, "x": rng.normal(size=n), "z": rng.uniform(1, 5, n)}
    )
    table["arm"], table["site"] = rng.choice(["a", "b", "c d"], n), np.arange(n) // 10
    table["w"], table["noise"] = rng.integers(1, 4, n), rng.normal(size=n)
    table["y"] = 1 * (rng.random(n) < expit(-0.5 + table["t"] + table["x"]))
    table["count"] = rng.poisson(np.exp(0.3 + 0.4 * table["t"] + 0.3 * table["x"]))
    table["v"] = 3 + table["t"] + table["x"] + rng.normal(size=n)
    return table


def risks(beta, x, weights=None):
    """Without and with treatment, for `y ~ t + x`, at coefficients along a last axis."""
    beta = np.asarray(beta)[..., None]
    control = beta[..., 0, :] + beta[..., 2, :] * np.asarray(x)
    return [np.average(expit(control + on * beta[..., 1, :]), -1, weights) for on in (0, 1)]
