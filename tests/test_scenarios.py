import numpy as np
import pytest
from scipy.special import expit
from simulated import PLAIN

import bayeslin as bl

N = 20_000


def is_standard(noise):
    return abs(noise.mean()) < 4 / N**0.5 and abs(noise.var() - 1) < 4 * (noise**2).sem()


@pytest.mark.parametrize("family", PLAIN)
def test_the_mle_recovers_a_glms_truth(family):
    table, truth = bl.scenarios.glm(np.random.default_rng(1), 3000, 4, 0.8, family)
    row = bl.Model("y ~ .", table, family=family).mle().summary().loc["x1"]
    assert truth == {"x1": 0.4}
    assert abs(row["estimate"] - 0.4) < 4 * row["se"]


@pytest.mark.parametrize(
    "law", ["normal", "student_t", "logistic", "laplace", "skewed", "contaminated"]
)
def test_noise_has_unit_variance(law):
    table, truth = bl.scenarios.noise(np.random.default_rng(2), N, 1, law=law)
    assert is_standard(table["y"] - truth["x1"] * table["x1"])


def test_confounded_design():
    table, truth = bl.scenarios.confounded(np.random.default_rng(3), N)
    h = sum(k**-1.5 * np.sqrt(2) * np.cos(np.pi * k * table["z"]) for k in range(1, 401))
    assert is_standard(table["x"] - 3 * h)
    assert is_standard(table["y"] - truth["x"] * table["x"] - 0.5 * h)


def test_double_ml_design():
    t, truth = bl.scenarios.double_ml(np.random.default_rng(4), N)
    lags = np.abs(np.subtract.outer(range(20), range(20)))
    np.testing.assert_allclose(t.filter(like="x").cov(), 0.7**lags, atol=5 * (2 / N) ** 0.5)
    assert is_standard(t["d"] - t["x1"] - 0.25 * expit(t["x3"]))
    assert is_standard(t["y"] - truth["d"] * t["d"] - expit(t["x1"]) - 0.25 * t["x3"])


def test_a_sequences_truth_is_its_sum():
    table, truth = bl.scenarios.sequence(np.random.default_rng(5), law="uniform", sigma=1e-12)
    assert table["y"].sum() == pytest.approx(truth["sum"])
    assert (table["y"] * np.arange(1, 3001) ** 2).mean() == pytest.approx(
        5, abs=4 * 10 / (12 * 3000) ** 0.5
    )
