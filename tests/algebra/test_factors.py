"""Each route to a factor, an inverse or a solution, against LAPACK."""

from functools import partial

import numpy as np
import pytest

from bayeslin.algebra import _factors
from bayeslin.algebra.factors import are_positive, inverse, roots, solve

SHAPES = [(1, 1, 0), (17, 2, 0), (40, 9, 0), (1, 30, 0), (20, 60, 0), (3, 60, 55), (1, 130, 130)]


@pytest.fixture(params=[128, 256, 512], autouse=True)
def vector_width(request, monkeypatch):
    monkeypatch.setattr(_factors, "factor", partial(_factors.factor, bits=request.param))


def matrices(batch, p, diagonal):
    """Positive definite, with a leading block of that order which is diagonal."""
    rng = np.random.default_rng([batch, p])
    x = rng.normal(size=(batch, p, 3 * p))
    x[:, :diagonal] *= np.arange(diagonal)[:, None] == np.arange(3 * p) % max(diagonal, 1)
    return x @ x.mT, rng.normal(size=(batch, p))


@pytest.mark.parametrize("last", [1, -1], ids=["positive", "one is not"])
@pytest.mark.parametrize(("batch", "p", "diagonal"), SHAPES)
def test_against_lapack(batch, p, diagonal, last):
    a, b = matrices(batch, p, diagonal)
    a[-1, -1, -1] *= last
    expected = np.linalg.eigvalsh(a)[:, 0] > 0
    root, found = roots(a)
    assert found.tolist() == are_positive(a).tolist() == expected.tolist()
    np.testing.assert_allclose(root[found], np.linalg.cholesky(a[found]), atol=1e-10)
    np.testing.assert_allclose(inverse(a), np.linalg.inv(a), 1e-9, 1e-12)
    np.testing.assert_allclose(solve(a, b), np.linalg.solve(a, b[..., None])[..., 0], 1e-9, 1e-12)


def test_one_entry_off_the_diagonal_is_noticed():
    a, _ = matrices(3, 60, 55)
    a[2, 30, 40] = a[2, 40, 30] = 0.1
    np.testing.assert_allclose(inverse(a), np.linalg.inv(a), 1e-9, 1e-12)


def test_any_leading_axes():
    a, _ = matrices(6, 3, 0)
    for each in (a[0], a.reshape(2, 3, 3, 3), a[:0], a[::2].mT):
        np.testing.assert_allclose(inverse(each), np.linalg.inv(each))
        np.testing.assert_allclose(roots(each)[0], np.linalg.cholesky(each))
