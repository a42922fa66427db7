"""Shortcuts for counts, against the simulation that each replaces."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayeslin as bl


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_a_huge_total_weight_is_simulated_as_a_table_of_outcomes(family):
    table = pd.DataFrame({"x": [0, 0, 0, 1, 1, 1], "y": [0, 2, 7, 1, 4, 13], "w": 10**8})
    model = bl.Model("y ~ x", table, family=family, weights="w")
    truth = {"Intercept": 1.0, "x": 0.5} | ({"shape": 2.0} if family != "poisson" else {})
    study = bl.coverage(model, truth, replicates=200, seed=1, n_jobs=1)
    for x, rows in study.data(0).groupby("x"):
        mu, total = np.exp(1 + x / 2), rows["w"].sum()
        variance = mu + mu**2 / truth.get("shape", np.inf)
        assert total == 3 * 10**8
        assert abs(rows["y"] @ rows["w"] / total - mu) < 4 * np.sqrt(variance / total)
        assert (rows["y"] - mu) ** 2 @ rows["w"] / total == pytest.approx(variance, rel=1e-3)
    assert (study.summary()["coverage"] > 0.95 - 4 * np.sqrt(0.95 * 0.05 / 200)).all()


def test_a_new_count_has_the_conjugate_negative_binomial_distribution():
    """Under a flat prior on its log, a group's rate is gamma. One group is too small to be sure."""
    sizes, counts = np.array([200, 50, 2]), np.array([3, 40, 5])
    table = pd.DataFrame({"g": np.repeat(list("abc"), sizes), "y": np.repeat(counts, sizes)})
    fit = bl.Model("y ~ g", table, family="poisson").fit("fast", seed=1)
    found = fit.predict(pd.DataFrame({"g": list("abc")}), kind="observation")
    exact = stats.nbinom(sizes * counts, sizes / (sizes + 1))
    np.testing.assert_allclose(found["sd"][:2], exact.std()[:2], rtol=2e-3)
    np.testing.assert_allclose(found["sd"], exact.std(), rtol=0.05)
    for end, chance in (("lower", 0.025), ("upper", 0.975)):
        np.testing.assert_array_equal(found[end][:2], exact.ppf(chance)[:2])
        assert abs(found[end][2] - exact.ppf(chance)[2]) <= 1
