"""The batched sampler, against log-gamma densities, whose quantiles and mass are known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import gammaln

from bayeslin.arrays import numerical
from bayeslin.inference.binned import by_bins
from bayeslin.inference.effort import REPLICATE
from bayeslin.inference.gaussian import Gaussian
from bayeslin.targets import Targets
from bayeslin.targets.base import Target

SHAPES = np.array([1.0, 2.0, 6.0])
TARGETS = Targets.of([Target("a", np.array([1.0, 0, 0])), Target("b - c", np.array([0, 1.0, -1]))])
COPIES = 60


def log_pairs(rows, centres, steps):
    points = centres[:, None, None] + np.stack([steps, -steps], axis=1)
    return (SHAPES * points - np.exp(points)).sum(axis=-1)


def sampled(density=log_pairs, shift=0.0, width=1.0, tolerance=0.04):
    start = Gaussian(
        np.tile(np.log(SHAPES) + shift, (COPIES, 1)),
        np.tile(np.diag(width**2 / SHAPES), (COPIES, 1, 1)),
    )
    rngs = np.random.default_rng(1).spawn(COPIES)
    effort = replace(REPLICATE, tolerance=tolerance)
    return numerical(by_bins)(density, start, TARGETS, rngs, effort, 100)


@pytest.mark.parametrize(
    "options", [{}, {"shift": 1.0, "width": 0.4}, {"tolerance": 0.012}], ids=str
)
def test_endpoints_are_as_good_as_they_claim(options):
    found, log_mass = sampled(**options)
    ends = [0.025, 0.975]
    exact = np.array([stats.loggamma(1).ppf(ends), np.log(stats.betaprime(2, 6).ppf(ends))])
    errors = (np.stack(found.interval(0.95), axis=-1) - exact) / found.sd[..., None]
    tolerance = options.get("tolerance", 0.04)
    assert np.sqrt((errors**2).mean()) < 1.25 * tolerance
    assert np.abs(errors.mean(axis=0)).max() < 4 * tolerance / np.sqrt(COPIES) + 0.005
    assert found.sd[:, 0].mean() == pytest.approx(np.pi / np.sqrt(6), rel=0.02)
    assert found.mean[:, 0].mean() == pytest.approx(-np.euler_gamma, abs=0.02)
    assert log_mass.mean() == pytest.approx(gammaln(SHAPES).sum(), abs=0.02)


def test_a_density_with_no_mass_gets_no_answer():
    found, log_mass = sampled(lambda *arguments: log_pairs(*arguments) - np.inf)
    assert np.isnan(found.mean).all()
    assert np.isnan(log_mass).all()
