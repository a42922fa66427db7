"""Selection along a path of nested estimates."""

import numpy as np
import pytest
from cutoff import literal

from bayeslin import InputError
from bayeslin.cutoff import RULES, select, select_path

pytestmark = pytest.mark.filterwarnings("error")
Y = literal.noisy((30, 60))
SIZES = np.arange(1.0, 61)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("scale", [1, 0.1, 1e-140, 1e140])
@pytest.mark.parametrize("shared", [0, 1000])
def test_partial_sums_select_as_their_terms_whatever_noise_they_share(rule, scale, shared):
    expected = select(Y, 1, rule=rule).cutoff
    paths = scale * (Y.cumsum(axis=1) + shared)
    chosen = select_path(paths, scale**2 * (SIZES + shared), rule=rule)
    assert chosen.cutoff.tolist() == expected.tolist()
    assert chosen.estimate.tolist() == paths[np.arange(30), expected - 1].tolist()
    assert chosen.sd / scale == pytest.approx(np.sqrt(expected + shared))


@pytest.mark.parametrize("rule", RULES)
def test_uneven_steps_select_as_weights(rule):
    weights = [2] * 11 + [3, 1, 5] * 3  # The first step is an ordinary one.
    y = literal.noisy((10, len(weights)))
    chosen = select_path((y * weights).cumsum(axis=1), np.cumsum(np.square(weights)), rule=rule)
    assert chosen.cutoff.tolist() == [literal.cutoff(r, 1, rule, weights=weights) for r in y]


@pytest.mark.parametrize("rule", RULES)
def test_each_row_may_have_its_own_variances(rule):
    paths, variances = Y.cumsum(axis=1), np.random.default_rng(1).random(Y.shape).cumsum(axis=1)
    batch = select_path(paths, variances, rule=rule)
    singles = [select_path(*pair, rule=rule) for pair in zip(paths, variances, strict=True)]
    assert batch.cutoff.tolist() == [single.cutoff for single in singles]
    assert batch.sd.tolist() == [single.sd for single in singles]
    trace = batch.trace(4)
    assert trace.candidates[trace.criterion.argmin()] == singles[4].cutoff


@pytest.mark.parametrize("rule", RULES)
def test_a_repeated_estimate_changes_nothing(rule):
    paths, variances = Y.cumsum(axis=1), SIZES + 100
    rounded = np.repeat(variances, 2) * (1 + 2e-16 * np.random.default_rng(2).normal(size=120))
    doubled = select_path(np.repeat(paths, 2, axis=1), rounded, rule=rule)
    assert doubled.cutoff.tolist() == (2 * select(Y, 1, rule=rule).cutoff - 1).tolist()
    assert select_path([4.0], [2.0], rule=rule).cutoff == 1
    assert select_path([4.0, 4.0], [2.0, 2.0], rule=rule).cutoff == 1


@pytest.mark.parametrize(
    ("estimates", "variances", "message"),
    [
        ([1, 2], [2, 1], "never fall"),
        ([1, 2], [-1, 1], "zero or above"),
        ([1, 2], [0, 0], "are zero"),
        ([1, 2], [1, 2, 3], "shape"),
        ([1, np.nan], [1, 2], r"estimates\[1\] is NaN"),
        ([1, 2], [1, np.inf], r"variances\[1\] is infinite"),
    ],
)
def test_bad_paths_are_named(estimates, variances, message):
    with pytest.raises(InputError, match=message):
        select_path(estimates, variances)
