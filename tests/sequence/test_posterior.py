"""The closed forms against dense Gaussian algebra, quadrature and NUTS."""

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import quad_vec, trapezoid

from bayeslin import InputError
from bayeslin.cutoff import select
from bayeslin.sequence import RandomTruncation, Sobolev, Truncated, posterior

K = np.arange(1.0, 13)
Y = 20 / K**1.5 + 2 * np.random.default_rng(0).standard_normal(12)
WEIGHTS = np.linspace(2, -1, 12)
NAMES = ["truncated", "sobolev", "random_truncation"]


def brute_force(y, prior, point):
    """Mean, sd and the probability below `point`, for sigma 2, summing over every size."""
    sizes = K if isinstance(prior, RandomTruncation) else K[-1:]
    odds = stats.geom.pmf(sizes, 1 / getattr(prior, "mean_size", 2))

    def moments(scale):
        variances = scale**2 * K ** -(2 * prior.smoothness + 1) * (sizes[:, None] >= K)
        evidence = odds * np.prod(np.exp(-(y**2) / 2 / (variances + 4)) / np.sqrt(variances + 4), 1)
        gains = variances / (variances + 4)
        mean, variance = gains * y @ WEIGHTS, 4 * gains @ WEIGHTS**2
        below = stats.norm.cdf(point, mean, np.sqrt(variance))
        return np.array([np.ones_like(mean), mean, variance + mean**2, below]) @ evidence

    def learnt(log_scale):
        return moments(np.exp(log_scale)) / np.cosh(log_scale - np.log(2))

    totals = moments(prior.scale) if prior.scale else quad_vec(learnt, -25, 25, epsabs=0)[0]
    _, mean, square, below = totals / totals[0]
    return mean, np.sqrt(square - mean**2), below


@pytest.mark.parametrize(
    "prior", [Sobolev(), Sobolev(2, scale=9), RandomTruncation(), RandomTruncation(1, 9, 3)]
)
@pytest.mark.parametrize("y", [Y, Y - 20 / K**1.5, Y + 1e4 / K**4])
def test_moments_and_quantiles_match_quadrature(prior, y):
    if prior.scale:
        y = y.clip(-30, 30)
    fit = posterior(y, 2, prior=prior, weights=WEIGHTS)
    mean, sd, below = brute_force(y, prior, fit.interval(0.9)[1])
    assert (fit.mean, fit.sd, below) == pytest.approx((mean, sd, 0.95), abs=2e-4)


def test_the_flat_prior_gives_the_gaussian_exactly():
    fit = posterior(Y, 2, prior=Truncated(5), weights=WEIGHTS)
    expected = stats.norm(WEIGHTS[:5] @ Y[:5], 2 * np.linalg.norm(WEIGHTS[:5]))
    assert fit.interval() == pytest.approx(expected.interval(0.95))
    assert (fit.tv, fit.tv_shape) == pytest.approx((0, 0), abs=1e-12)
    assert posterior(Y, 2, prior="truncated").size == 2 * select(Y, 2, rule="akaike").cutoff


@pytest.mark.parametrize("prior", NAMES[1:])
@pytest.mark.parametrize("y", [Y, Y - 20 / K**1.5])
def test_distances_match_the_integral_of_the_densities(prior, y):
    fit, points = posterior(y, 2, prior=prior), np.sinh(np.linspace(-9, 9, 4001)) / 20
    size, density = max(1, round(fit.size)), fit.density(points)
    for tv, gaussian in (
        (fit.tv, stats.norm(y[:size].sum(), 2 * np.sqrt(size))),
        (fit.tv_shape, stats.norm(fit.mean, fit.sd)),
    ):
        gap = np.abs(density - gaussian.pdf(points))
        assert tv == pytest.approx(trapezoid(gap, points) / 2, abs=1e-3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("prior", NAMES)
@pytest.mark.parametrize("y", [Y, [3.0], np.zeros(5), [1e11, 0, 1]])
@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_units_do_not_matter(prior, y, scale):
    expected = posterior(y, 2, prior=prior).summary()
    found = posterior(scale * np.array(y), 2 * scale, prior=prior).summary()
    found[["mean", "sd", "lower", "upper"]] /= scale
    assert found.to_numpy() == pytest.approx(expected.to_numpy(), rel=1e-4, abs=1e-4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("prior", NAMES)
def test_a_functional_of_one_late_term(prior):
    fit = posterior(np.r_[50, np.zeros(99)], 1, prior=prior, weights=np.eye(100)[60])
    lower, upper = fit.interval()
    assert lower <= fit.mean == 0 <= upper
    assert 0 < fit.sd <= 1
    # Random truncation drops term 61 with a probability above its prior's 0.95: an atom at zero.
    assert (0.95 < fit.tv_shape <= 1) == (prior == "random_truncation")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: posterior([Y, Y], 1), "1-dimensional"),
        (lambda: posterior([1, np.nan], 1), r"y\[1\] is NaN"),
        (lambda: posterior(Y, 0), "sigma"),
        (lambda: posterior(Y, 1e-20), "units"),
        (lambda: posterior(np.ones(100_001), 1), "limit"),
        (lambda: posterior(Y, 1, prior="sobolv"), "Did you mean"),
        (lambda: posterior(Y, 1, prior=Truncated(13)), "size"),
        (lambda: Sobolev(smoothness=-1), "smoothness"),
        (lambda: RandomTruncation(mean_size=1), "mean_size"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("prior", [Sobolev(), RandomTruncation()])
def test_the_cdf_matches_quadrature(prior):
    fit = posterior(Y, 2.0, prior=prior, weights=WEIGHTS)
    point = fit.mean + 0.7 * fit.sd
    assert fit.cdf(point) == pytest.approx(brute_force(Y, prior, point)[2], abs=1e-5)
    assert (fit.cdf(-np.inf), fit.cdf(np.inf)) == (0, pytest.approx(1))
