"""The jackknife's sums over arrays, against the n x n matrices that define them."""

import tracemalloc

import numpy as np
import pytest
from scipy.linalg import block_diag

from bayeslin.intervals import deletions
from bayeslin.intervals.jackknife import jackknife
from bayeslin.intervals.linearised import Linearised, Units, overlap


def literal(x, weight, score, target, clusters, strata=None, sampling=None):
    """se, adjusted and df, with every matrix formed."""
    z, e = x * np.sqrt(weight)[:, None], score / np.sqrt(weight)
    a, hat = target @ np.linalg.pinv(z), z @ np.linalg.pinv(z)
    slack, big_a = np.eye(len(x)) - hat, np.zeros((len(x), clusters.max() + 1))
    for g in range(clusters.max() + 1):
        own = clusters == g
        values, vectors = np.linalg.eigh(slack[np.ix_(own, own)])
        kept = values > 1e-9
        big_a[own, g] = (vectors[:, kept] / values[kept]) @ vectors[:, kept].T @ a[own]
    if strata is not None:
        counts = np.bincount(strata[np.unique(clusters, return_index=True)[1]])
        big_a = big_a @ block_diag(
            *[(np.eye(k) - 1 / k) * np.sqrt(k / (k - 1)) if k > 1 else 1 for k in counts]
        )
    noise = np.ones(len(x)) if sampling is None else sampling
    m = big_a.T @ (slack * noise) @ slack @ big_a
    se = np.linalg.norm(e @ big_a)
    return se, se * np.sqrt(a**2 @ noise / m.trace()), m.trace() ** 2 / (m @ m).trace()


def linearised(x, weight, score, targets, copies=None, codes=None):
    counts = 1 if copies is None else copies[:, slice(None) if codes is None else codes]
    covariance = np.linalg.inv((x.T * (weight * counts)[:, None]) @ x)
    return Linearised(x.T[None], weight, score, covariance, targets[None], copies)


def example(n, p, seed=0, batch=2):
    rng = np.random.default_rng(seed)
    x = np.column_stack([np.ones(n), rng.lognormal(size=(n, p - 1))])
    return x, rng.uniform(0.2, 2, (batch, n)), rng.normal(size=(batch, n)), np.eye(p)[1:]


def figures(found, member, target):
    return [each[member, target] for each in (found.se, found.adjusted, found.df)]


SIZES = {
    "rows": np.ones(24, int),
    "small clusters": np.tile([1, 2, 3], 5),
    "one giant": np.array([30, 2, 3, 5, 7, 4, 1]),
}


@pytest.mark.parametrize("survey", ["none", "strata", "weights", "both"])
@pytest.mark.parametrize("sizes", SIZES)
def test_against_the_matrices(sizes, survey):
    clusters = np.repeat(np.arange(len(SIZES[sizes])), SIZES[sizes])
    clusters = np.random.default_rng(1).permutation(clusters)
    x, weight, score, targets = example(len(clusters), 4)
    strata = np.minimum((clusters + 2) // 3, 2) if survey in ("strata", "both") else None
    sampling = np.linspace(0.2, 3, len(x)) if survey in ("weights", "both") else None
    by_rows = sizes == "rows" and strata is None
    units = Units(None if by_rows else clusters, strata, sampling)
    found = jackknife(linearised(x, weight, score, targets), units)
    for member, j in np.ndindex(found.se.shape):
        arrays = x, weight[member], score[member], targets[j], clusters, strata, sampling
        np.testing.assert_allclose(figures(found, member, j), literal(*arrays), rtol=1e-7)


def test_many_rows_take_a_bound_that_errs_wide_by_little():
    x, weight, score, targets = example(400, 4)
    x[:, 1:] = np.log(x[:, 1:])
    found = jackknife(linearised(x, weight, score, targets), Units())
    exact = literal(x, weight[0], score[0], targets[0], np.arange(400))
    np.testing.assert_allclose(figures(found, 0, 0)[:2], exact[:2])
    assert 0 < 1 / found.df[0, 0] - 1 / exact[2] < 2e-3


@pytest.mark.parametrize("stratified", [False, True])
@pytest.mark.parametrize("size", [1, 6])
def test_a_unit_drawn_twice_is_two_units(size, stratified):
    codes = np.repeat(np.arange(12), size)
    copies = np.array([[2.0, 0, 1, 3, 1, 1, 0, 2, 1, 1, 4, 1]])
    x, weight, score, targets = example(len(codes), 3, batch=1)
    strata = codes // 4 if stratified else None
    fit = linearised(x, weight, score, targets, copies, codes)
    found = jackknife(fit, Units(codes if size > 1 else None, strata))
    drawn = np.repeat(np.arange(12), copies[0].astype(int))
    rows = (size * drawn[:, None] + np.arange(size)).ravel()
    clusters, strata = np.arange(len(rows)) // size, strata[rows] if stratified else None
    exact = literal(x[rows], weight[0, rows], score[0, rows], targets[0], clusters, strata)
    np.testing.assert_allclose(figures(found, 0, 0), exact, rtol=1e-7)


@pytest.mark.parametrize("size", [1, 3, 9])
def test_a_units_own_dummy_is_harmless_unless_it_is_the_target(size):
    clusters = np.repeat(np.arange(14), size)
    x, weight, score, _ = example(len(clusters), 3)
    x, targets = np.column_stack([x, clusters == 0]), np.eye(4)[[1, 3]]
    found = jackknife(linearised(x, weight, score, targets), Units(clusters if size > 1 else None))
    exact = literal(x, weight[0], score[0], targets[0], clusters)
    np.testing.assert_allclose(figures(found, 0, 0), exact, rtol=1e-6)
    assert np.isnan(figures(found, 0, 1)).all()


@pytest.mark.parametrize("clusters", [None, np.arange(30) % 7])
def test_members_that_share_their_design_get_the_same_answers(clusters, monkeypatch):
    x, _, score, targets = example(30, 4, batch=5)
    each = jackknife(linearised(x, np.ones((5, 30)), score, targets), Units(clusters))
    monkeypatch.setattr(deletions, "_ENTRIES", 1)  # and a target at a time
    shared = jackknife(linearised(x, np.ones((1, 30)), score, targets), Units(clusters))
    np.testing.assert_allclose(list(vars(shared).values()), list(vars(each).values()))


@pytest.mark.parametrize("q", [2, 80])
def test_overlap_by_either_route(q):
    rng = np.random.default_rng(0)
    z, values = rng.normal(size=(8, 30)), rng.normal(size=(q, 30))
    owner = np.arange(q) % 2
    found = overlap(z[None], np.array([np.eye(8), 3 * np.eye(8)]), owner, values)
    np.testing.assert_allclose(found, 9**owner * np.vecdot(values @ (z.T @ z) ** 2, values))


@pytest.mark.parametrize("kind", ["rows", "pairs", "giant", "survey"])
def test_memory_is_linear_in_the_rows(kind):
    n = 20_000
    rows = np.arange(n)
    units = {
        "rows": Units(),
        "pairs": Units(rows // 2),
        "giant": Units(np.maximum(rows - n // 2, 0) // 5),
        "survey": Units(None, rows % 3, np.ones(n)),
    }[kind]
    fit = linearised(*example(n, 3, batch=1))
    tracemalloc.start()
    jackknife(fit, units)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * 8 * n
