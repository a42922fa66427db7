"""The rules against a literal enumeration of their formulas."""

import math

import numpy as np
import pytest
from cutoff import literal
from hypothesis import given, settings
from hypothesis import strategies as st

from bayeslin.cutoff import RULES, select

quick = settings(max_examples=150, deadline=None, derandomize=True, database=None)
# Small integers, zeros above all, make ties; the huge terms would swamp a running sum.
terms = st.one_of(st.integers(-3, 3), st.floats(-30, 30, width=32), st.sampled_from([0, 1e20]))
sequences = st.lists(terms, min_size=1, max_size=14)
scales = st.sampled_from([1.0, 0.1, 3.7, 1e-300, 1e280])
methods = st.sampled_from(
    [{"depth": depth} for depth in (2, 3, 4)] + [{"rule": rule} for rule in list(RULES)[1:]]
)


@settings(quick, max_examples=500)
@given(sequences, scales, methods, st.sampled_from([0.01, 0.1, 0.5, 2]), st.sampled_from([1, 2.5]))
def test_cutoff_is_that_of_the_enumeration_at_any_scale(y, scale, method, h, power):
    expected = literal.cutoff(y, 1, h=h, power=power, **method)
    chosen = select(scale * np.array(y, float), scale, h=h, power=power, **method)
    assert chosen.cutoff == expected
    assert chosen.estimate / scale == pytest.approx(math.fsum(y[:expected]))
    assert chosen.sd / scale == pytest.approx(math.sqrt(expected))


@quick
@given(
    st.lists(st.tuples(terms, st.integers(-4, 4)), min_size=1, max_size=14).filter(
        lambda pairs: any(weight for _, weight in pairs)
    ),
    scales,
    methods,
)
def test_weighted_cutoff_is_that_of_the_enumeration_at_any_scale(pairs, scale, method):
    y, weights = zip(*pairs, strict=True)
    y = [min(term, 50) for term in y]
    expected = literal.cutoff(y, 1, weights=weights, **method)
    chosen = select(y, 1, weights=-scale * np.array(weights), **method)
    kept = np.array(weights[:expected])
    assert chosen.cutoff == expected
    assert chosen.estimate / scale == pytest.approx(-kept @ y[:expected], abs=1e-9)
    assert chosen.sd / scale == pytest.approx(np.linalg.norm(kept))


@pytest.mark.parametrize("method", [{}, {"depth": 3}, {"rule": "goldenshluger_lepski"}])
def test_criterion_of_a_long_sequence(method):
    y = 2 * literal.noisy(400)
    expected, trace = literal.criteria(y, 2, **method), select(y, 2, **method).trace()
    assert trace.candidates.tolist() == list(expected)
    assert trace.criterion == pytest.approx(list(expected.values()))
    assert trace.path == pytest.approx(y.cumsum())


def test_akaikes_trace_is_the_excess_over_the_minimum():
    y = literal.noisy(50)
    expected = np.array(list(literal.criteria(y, 1, "akaike").values()), float)
    assert select(y, 1, rule="akaike").trace().criterion == pytest.approx(expected - expected.min())


@pytest.mark.parametrize("depth", [None, math.inf, 7, 10**30])
def test_unlimited_depth_takes_every_chain(depth):
    y = [9, -8, 7, -9, 8, -7, 9]
    expected = list(literal.criteria(y, 1, depth=7).values())
    assert select(y, 1, depth=depth).trace().criterion == pytest.approx(expected)
    assert select(y, 1, depth=6).trace().criterion[0] < expected[0]


@pytest.mark.parametrize("scale", [1, 0.1, 0.3, 1 / 7, 1e-200])
def test_an_exact_tie_goes_to_the_smaller_cutoff_at_any_scale(scale):
    tied = [5, 0, 0, 0, 1, 3]  # The last five squares sum to twice their number.
    assert select(scale * np.array(tied), scale, rule="akaike").cutoff == 1


@pytest.mark.parametrize("h", [0.1, 0.05, 0.2, 0.01, 1.5])
def test_grid_is_that_of_exact_arithmetic(h):
    expected = literal.grid(list(range(3001)), h)
    for weights in None, np.full(3000, 0.3):
        chosen = select(np.zeros(3000), 1, h=h, weights=weights)
        assert chosen.trace().candidates.tolist() == expected


@pytest.mark.parametrize("rule", RULES)
def test_a_signal_beyond_the_range_of_doubles_is_kept(rule):
    assert select([1e300, -1e300, 1e300, 0, 0], 1e-300, rule=rule).cutoff == 3
