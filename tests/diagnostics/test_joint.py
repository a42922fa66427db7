"""Distances over several parameters, against the multivariate t."""

import numpy as np
import pytest
from scipy import integrate, stats

from bayeslin.diagnostics.joint import targets_distance
from bayeslin.diagnostics.mcmc import joint_floor
from bayeslin.inference.gaussian import Gaussian
from bayeslin.inference.proposal import Piece, Proposal, grid_of


def student_to_normal(size, df):
    """Both are spherical, so the distance is that between their squared radii."""

    def gap(r):
        return abs(stats.f.pdf(r / size, size, df) / size - stats.chi2.pdf(r, size)) / 2

    return integrate.quad(gap, 0, 60, limit=200)[0] + stats.f.sf(60 / size, size, df) / 2


def standard(size):
    return Gaussian(np.zeros(size), np.eye(size))


@pytest.mark.parametrize(("size", "kept", "df"), [(7, 6, 40), (5, 2, 20), (10, 3, 300)])
def test_targets_distance_is_within_its_stated_error(size, kept, df):
    log_grid = grid_of(stats.multivariate_t(np.zeros(size), df=df).logpdf)
    exact, misses = student_to_normal(kept, df), []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        piece = Piece(log_grid, Proposal(np.zeros(size), np.eye(size)), 500).tuned(rng)
        found = targets_distance([piece], np.ones(1), np.eye(size)[:kept], standard(kept), rng)
        assert found.mcse < 0.004
        misses.append((found.value - exact) / found.mcse)
    assert np.sqrt(np.mean(np.square(misses))) < 2


@pytest.mark.parametrize("df", [4, 1e4])
def test_the_floor_from_draws_is_near_the_distance_and_not_above_it(df):
    rng = np.random.default_rng(0)
    student = stats.multivariate_t(np.zeros(8), df=df)
    floor = joint_floor(student.logpdf, student.rvs((4, 1000), rng), standard(8), rng)
    assert abs(floor.value - student_to_normal(8, df)) < 3 * floor.mcse < 0.07
