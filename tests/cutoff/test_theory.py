"""The oracle and Theorem 1, against enumeration."""

from itertools import pairwise

import numpy as np
import pytest
from cutoff import literal

from bayeslin import InputError
from bayeslin.cutoff import oracle, risk_bound, select

THETA = literal.noisy((12, 25)) * 3
POINTS = literal.grid(list(range(26)), 0.3)


def test_oracle_minimises_bias_plus_envelope():
    best = oracle(THETA, 2, h=0.3)
    for row, theta in enumerate(THETA):
        values = {w: abs(theta[w:].sum()) + 2 * literal.envelope(w, 0.3) for w in POINTS}
        cutoff = min(values, key=values.get)
        expected = (cutoff, -theta[cutoff:].sum(), values[cutoff])
        assert [field[row] for field in best] == pytest.approx(expected)
        assert oracle(theta, 2, h=0.3) == pytest.approx(expected)


def test_weights_scale_the_oracle_and_the_bound():
    weights = np.full(25, 7.0)
    plain, weighted = oracle(THETA, 2), oracle(THETA, 2, weights=weights)
    assert weighted.cutoff.tolist() == plain.cutoff.tolist()
    assert weighted.criterion == pytest.approx(7 * plain.criterion)
    bound = risk_bound(THETA[0], 2, weights=weights)
    assert bound == pytest.approx(7 * np.array(risk_bound(THETA[0], 2)))


@pytest.mark.parametrize("depth", [2, 3, 4])
def test_bound_is_that_of_the_enumeration(depth):
    def envelope(theta, w):
        return max(
            sum(abs(theta[a:b].sum()) for a, b in pairwise([*chain, 25]))
            for start in POINTS[POINTS.index(w) :]
            for chain in literal.chains(POINTS, start, depth)
        )

    expected = [
        3 * min(envelope(theta, w) + 2 * literal.envelope(w, 0.3) for w in POINTS)
        for theta in THETA[:3]
    ]
    bound = risk_bound(THETA[:3], 2, depth=depth, h=0.3)
    assert bound.leading == pytest.approx(expected)
    assert bound.remainder == pytest.approx(depth * 2 * (np.log(1 + 1 / 0.3) / 0.3) ** 2)


@pytest.mark.parametrize("depth", [2, None])
def test_the_leading_term_alone_exceeds_the_risk_of_a_strong_signal(depth):
    theta = 100 / np.arange(1, 301) ** 2
    y = theta + np.random.default_rng(5).standard_normal((1000, 300))
    risk = np.abs(select(y, 1, depth=depth).estimate - theta.sum()).mean()
    assert risk < risk_bound(theta, 1, depth=depth).leading


def test_a_bad_truth_is_named():
    with pytest.raises(InputError, match=r"theta\[1\] is NaN"):
        oracle([1, np.nan], 1)
