"""A study's shortcuts leave its intervals as they would be without them."""

import numpy as np
import pandas as pd

import bayeslin as bl
from bayeslin.models.regression import levels
from bayeslin.models.regression.estimate import Estimate


def resampled_ends(model, replicates):
    options = {"replicates": replicates, "seed": 1, "n_jobs": 1, "progress": False}
    return bl.coverage(model, truth="resample", **options).replicates[["lower", "upper"]]


def test_a_factor_of_many_levels_beside_a_random_effect(monkeypatch):
    rng, n = np.random.default_rng(0), 900
    table = pd.DataFrame({"x": rng.normal(size=n), "f": np.arange(n) % 45, "g": np.arange(n) // 60})
    table["y"] = table.x + table.g / 10 + rng.normal(size=n)
    model = bl.Model("y ~ x + C(f) + (1 | g)", table, target="x")
    ends = resampled_ends(model, 4)
    monkeypatch.setattr(levels, "BORDERED_FROM", np.inf)
    np.testing.assert_allclose(ends, resampled_ends(model, 4), atol=1e-3)


def test_a_group_that_is_resampled_to_one_row(monkeypatch):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=60), "g": np.arange(60) < 3})
    table["y"] = rng.poisson(20 * np.exp(0.2 * table.x))
    model = bl.Model("y ~ x + g", table, family="poisson")
    ends = resampled_ends(model, 100)
    monkeypatch.setattr(Estimate, "_precision", np.float64)
    np.testing.assert_allclose(ends, resampled_ends(model, 100), atol=1e-3)
