"""The compiled sums, against the formulas written out."""

from functools import partial

import numpy as np
import pytest

from bayeslin.algebra import _sums
from bayeslin.algebra.sums import forms, grams, power_sums

SHAPES = [(1, 1, 1, 1), (3, 2, 5, 1), (2, 7, 48, 5), (5, 13, 1100, 4), (2, 70, 2500, 9)]


@pytest.fixture(params=[128, 256, 512], autouse=True)
def vector_width(request, monkeypatch):
    for name in ("add_grams", "fill_forms", "add_powers"):
        monkeypatch.setattr(_sums, name, partial(getattr(_sums, name), bits=request.param))


def close(found, expected, dtype):
    tolerance = 100 * np.finfo(dtype).eps * np.abs(expected).max()
    np.testing.assert_allclose(found, np.broadcast_to(expected, found.shape), 0, tolerance)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("batch", "p", "n", "q"), SHAPES)
def test_grams_and_forms(batch, p, n, q, dtype):
    rng = np.random.default_rng([p, n])
    t, w = rng.normal(size=(p, n)), rng.normal(size=(batch, n))
    expected = (t * w[:, None]) @ t.T
    close(grams(t.astype(dtype), w), expected, dtype)
    matrices = rng.normal(size=expected.shape)
    close(forms(t.astype(dtype), matrices), ((matrices @ t) * t).sum(axis=1), dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("own", ["", "directions", "design and directions"])
@pytest.mark.parametrize("pulled", [False, True])
@pytest.mark.parametrize(("batch", "p", "n", "q"), SHAPES)
def test_power_sums(batch, p, n, q, pulled, own, dtype):
    rng = np.random.default_rng([p, n])
    t = rng.normal(size=(batch if "design" in own else 1, p, n))
    directions = rng.normal(size=(batch if own else 1, q, p))
    terms = [(k, rng.random((batch if k > 2 else 1, n))) for k in (2, 2, 2, 2, 4, 3, 2)]
    pulling = rng.normal(size=(batch, n)) if pulled else None
    sums, pull = power_sums(t.astype(dtype), directions, terms, pulling)
    moves = directions @ t
    for found, (k, w) in zip(sums, terms, strict=True):
        close(found, (moves**k * w[:, None]).sum(axis=-1), dtype)
    if pulled:
        close(pull, (moves**2 * pulling[:, None]) @ t.mT, dtype)


def test_a_members_overflow_stays_its_own():
    rng = np.random.default_rng(0)
    t, w = rng.normal(size=(5, 1500)), rng.random((3, 1500))
    directions, matrices = rng.normal(size=(3, 5, 5)), grams(t, w)

    def everything():
        sums, pull = power_sums(t, directions, [(2, w), (4, w)], w)
        return [each[::2] for each in (grams(t, w), forms(t, matrices), *sums, pull)]

    before = everything()
    w[1], directions[1], matrices[1] = np.inf, np.nan, np.nan
    for found, expected in zip(everything(), before, strict=True):
        np.testing.assert_array_equal(found, expected)


def test_shapes_that_do_not_match_are_refused():
    with pytest.raises(ValueError, match="do not match"):
        grams(np.ones((2, 5)), np.ones((1, 4)))
    with pytest.raises(ValueError, match="do not match"):
        power_sums(np.ones((2, 5)), np.ones((1, 1, 3)), [(2, np.ones((1, 5)))])
    with pytest.raises(ValueError, match="one for each member"):
        forms(np.ones((2, 2, 5)), np.ones((3, 2, 2)))
