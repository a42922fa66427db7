"""The quick evaluation of draws, against likelihoods that are written out in full."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import comb, logsumexp

from bayeslin.models.absorbed.counts import ProfiledCounts
from bayeslin.models.absorbed.merging import Merger
from bayeslin.models.absorbed.sets import Sets
from bayeslin.terms.absorbed import Factor, Factors

LEVEL, OTHER = np.divmod(np.arange(18), 3)


def given_totals(eta, y, w):
    """Every way to deal each set's events among its rows."""
    log = 0.0
    for own in np.unique(LEVEL)[:, None] == LEVEL:
        ways = np.array(list(product(*(range(int(each) + 1) for each in w[own]))))
        ways = ways[ways.sum(axis=1) == round(y[own] @ w[own])]
        log += eta[own] @ (y * w)[own] - logsumexp(ways @ eta[own], b=comb(w[own], ways).prod(1))
    return log


def one_factor(eta, y, w):
    sets = np.unique(LEVEL)[:, None] == LEVEL
    return sum((y * w)[own] @ (eta[own] - logsumexp(eta[own], b=w[own])) for own in sets)


def two_factors(eta, y, w):
    def loss(effects):
        return -one_factor(eta + np.append(0, effects)[OTHER], y, w)

    return -minimize(loss, np.zeros(2), method="BFGS").fun


@pytest.mark.parametrize(
    ("truth", "size", "length"),
    [
        (one_factor, 3, 0.5),
        (one_factor, 1e6, 0.5),  # too many counts for single precision
        (one_factor, 3, 60),  # steps that would overflow in it
        (two_factors, 5, 0.5),
        (given_totals, 1, 0.5),
        (given_totals, 12, 0.5),
    ],
)
def test_draws_have_the_likelihood_and_its_gradient(truth, size, length):
    rng = np.random.default_rng(1)
    factors = Factors.of(map(Factor.of, [LEVEL, OTHER][: 1 + (truth is two_factors)]))
    if truth is given_totals:
        w, kind = rng.integers(1, size + 1, 18) * 1.0, Sets
        y = rng.binomial(w.astype(int), 0.5, (2, 18)) / w
        y[:, OTHER == 0], y[:, OTHER == 1] = 0, 1
    else:
        w, y, kind = rng.integers(1, 3, 18) * 1.0, rng.poisson(size, (2, 18)) * 1.0, ProfiledCounts
        y[1, LEVEL == 2] = 0
    t, eta = rng.normal(size=(2, 2, 18))
    steps = length * rng.normal(size=(2, 2, 2))
    likelihood = kind(factors, y, w[None])
    with np.errstate(all="ignore"):
        log, gradient = likelihood.moved(eta, t, steps, sloped=True)
        assert_allclose(likelihood.moved(eta, t, steps, sloped=False)[0], log)
        log -= likelihood.log(eta)[:, None]
    for member, draw in product(range(2), repeat=2):
        ahead = steps[member, draw] + 1e-3 * np.vstack([np.zeros(2), np.eye(2), -np.eye(2)])
        middle, *sides = (truth(eta[member] + each @ t, y[member], w) for each in ahead)
        assert log[member, draw] == pytest.approx(
            middle - truth(eta[member], y[member], w), abs=2e-3
        )
        slope = np.subtract(sides[:2], sides[2:]) / 2e-3
        assert_allclose(gradient[member, draw], slope, rtol=1e-4, atol=5e-3)


def test_merging_like_levels_changes_no_value():
    rng, level = np.random.default_rng(2), Factor.of(np.arange(3000) // 3)
    t, base = rng.integers(2, size=(1, 3000)) * 1.0, rng.integers(2, size=3000) / 3
    w, y = rng.choice([0.0, 1, 1, 1, 2], 3000), rng.poisson(0.5, (2, 3000)) * 1.0
    whole, merger = ProfiledCounts(Factors((level,)), y, w[None]), Merger.of(level, t, base, w)
    (fewer, constant), theta = merger.merged(whole), np.array([[0.3], [-1.0]])
    with np.errstate(all="ignore"):
        full, short = (
            whole.at(theta @ t + base, t),
            fewer.at(theta @ merger.t + merger.base, merger.t),
        )
    assert len(merger.w) < 1000
    assert_allclose(short.value + constant, full.value)
    assert_allclose(short.score, full.score)
    assert_allclose(short.information, full.information)
    assert Merger.of(level, rng.normal(size=(1, 3000)), base, w) is None
