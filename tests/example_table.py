"""A table with a response for every family."""

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def table():
    rng, n = np.random.default_rng(0), 150
    x, z, t = rng.normal(size=n), rng.uniform(0, 3, n), rng.lognormal(0, 0.5, n)
    g, b = rng.choice(["a", "b", "c"], n), rng.integers(0, 2, n)
    eta = 0.5 * x + np.sin(2 * z) + 0.4 * (g == "b") - 0.3 * b
    columns = {"x": x, "z": z, "t": t, "g": g, "b": b, "w": rng.integers(1, 4, n)}
    return pd.DataFrame(columns).assign(
        y=eta + 0.5 * rng.normal(size=n),
        event=rng.random(n) < 1 / (1 + np.exp(-eta)),
        count=rng.poisson(t * np.exp(eta)),
        wait=np.exp(eta) * rng.gamma(4, 0.25, n),
        hits=lambda rows: rng.binomial(rows["w"], 1 / (1 + np.exp(-eta))),
    )
