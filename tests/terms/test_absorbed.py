"""Least squares on factors, against their dummies."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bayeslin.terms import absorbed
from bayeslin.terms.absorbed import Factor, Factors


@pytest.mark.parametrize("seed", range(12))
def test_random_factors_agree_with_their_dummies(seed, monkeypatch):
    rng, n = np.random.default_rng(seed), 60
    sizes = rng.integers(1, 30, 1 + seed % 4)
    factors = Factors.of(Factor.of(rng.integers(size, size=n)) for size in sizes)
    values, w = rng.normal(size=(3, n)), rng.exponential(size=n) * (rng.random(n) < 0.9)
    dummies = np.hstack([np.eye(each.size)[each.codes] for each in factors.members])
    inverse, used = np.linalg.pinv(dummies * np.sqrt(w)[:, None], 1e-10), w > 0
    residuals = values - values * np.sqrt(w) @ inverse.T @ dummies.T
    assert_allclose(factors.within(values, w)[:, used], residuals[:, used], atol=1e-8)
    variances = sum(factors.variances(w, [each.codes for each in factors.members]))
    assert_allclose(variances[used], np.square(dummies @ inverse).sum(axis=1)[used], rtol=1e-7)
    rank = np.linalg.matrix_rank(dummies[used])
    assert factors.rank(used) == rank
    monkeypatch.setattr(absorbed, "DENSE_LEVELS", 0)
    assert factors.rank(used) >= rank
