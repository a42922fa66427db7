"""Each of Panov's bounds, against posteriors that are known exactly."""

import numpy as np
import pytest
from scipy import stats

from bayeslin import InputError, theory

Z = np.linspace(-14, 14, 14_001)


def distance(density, other):
    return np.trapezoid(np.abs(density - other), Z) / 2


def poisson_conditions(n):
    """n counts of mean 1, as one row: the log mean's posterior is log Gamma(total, n)."""
    return theory.iid_conditions([[1.0]], 0, n=n, delta=1.01)


def poisson_posterior(n, xi):
    """Its density on Z, in standard errors about Panov's centre, when the score is xi sqrt(n)."""
    u = (Z + xi) / np.sqrt(n)
    log = xi * np.sqrt(n) * u - n * (np.expm1(u) - u)
    density = np.exp(log - log.max())
    return density / np.trapezoid(density, Z)


def test_the_efficient_pieces_match_their_block_formulas():
    rng = np.random.default_rng(0)
    full, variance = stats.wishart(12, np.eye(5)).rvs(2, rng)
    d2, a, h2 = full[:2, :2], full[:2, 2:], full[2:, 2:]
    split, lean = theory.efficient(full, [0, 1]), a @ np.linalg.inv(h2)
    assert np.allclose(split.information, d2 - lean @ a.T)
    assert np.allclose(split.projection, np.hstack([np.eye(2), -lean]))
    assert split.nu == pytest.approx(np.linalg.eigvals(np.linalg.solve(d2, lean @ a.T)).max())
    scores = rng.multivariate_normal(np.zeros(5), variance, 40_000)
    expected = split.variance(variance)
    assert np.abs(np.cov(split.score(scores).T) - expected).max() < 0.03 * expected.max()
    truth = rng.standard_normal(5)
    assert np.allclose(
        split.centre(truth, scores[0]), (truth + np.linalg.solve(full, scores[0]))[:2]
    )


@pytest.mark.parametrize("p", [1, 10, 1000])
def test_the_quantiles_hold_for_a_chi_square(p):
    x = 4.0
    assert stats.chi2.sf(theory.norm_quantile(p, x) ** 2, p) < np.exp(-x)
    assert stats.chi2.sf(theory.score_quantile(np.ones(p), x) ** 2, p) < 2 * np.exp(-x)
    assert (stats.chi2.sf(p + 6 * x, p) > 2 * np.exp(-x)) == (p == 1000)  # as printed


def test_the_score_bound_holds_under_a_wrong_model():
    conditions = theory.iid_conditions(np.eye(2), 1, n=50, delta=0, variance=np.diag([1.0, 9.0]))
    allowed = 2 * np.exp(-conditions.x)
    assert 2 * stats.norm.sf(theory.score_bound(conditions, target=True).value / 3) < allowed
    lengths = np.hypot(*(np.random.default_rng(0).standard_normal((20_000, 2)) * [1, 3]).T)
    assert (lengths > theory.score_bound(conditions).value).mean() < allowed


@pytest.mark.parametrize(("shift", "precision"), [(0.1, 1), (0, 1.4), (0.5, 0.6), (0.2, 3)])
def test_lemma_3(shift, precision):
    exact = distance(stats.norm.pdf(Z), stats.norm.pdf(Z, shift, precision**-0.5))
    bound = theory.gaussian_distance([shift], [[1.0]], [[precision]])
    assert exact <= bound <= (4 * exact if precision < 1.5 else 1)


@pytest.mark.parametrize("n", [1e10, 1e12])
@pytest.mark.parametrize("xi", [0.0, -2.0, 5.0])
def test_every_bound_holds_and_bites_for_a_poisson_mean(n, xi):
    c = theory.iid_conditions([[1.0]], 0, n=n, delta=1.01, confidence=0.999)
    density, normal = poisson_posterior(n, xi), stats.norm.pdf(Z)

    def average(values):
        return np.trapezoid(values * density, Z)

    mean = average(Z)
    variance = average((Z - mean) ** 2)
    r, h = np.outer([c.r0, c.h0], [-1, 1])
    low, high = stats.gamma.cdf(n * np.exp(r / np.sqrt(n)), n + xi * np.sqrt(n))
    fall, near = (n * (np.expm1(each / np.sqrt(n)) - each / np.sqrt(n)) for each in (r, h))
    mle = np.sqrt(n) * np.log1p(xi / np.sqrt(n)) - xi
    observed = 1 + xi / np.sqrt(n)
    outside = np.abs(Z + xi) > c.h0
    exact = [
        (theory.gradient_bound(c), np.abs(np.sqrt(n) * np.expm1(r / np.sqrt(n)) - r).max()),
        (theory.quadratic_bound(c), np.abs(fall - r**2 / 2).max()),
        (theory.quadratic_bound(c, target=True), np.abs(near - h**2 / 2).max()),
        (theory.tail_bound(c), low + (1 - high)),
        (theory.tail_bound(c, target=True), average(outside)),
        (theory.tail_moment_bound(c), average(Z**2 * outside)),
        (theory.probability_bound(c, 0.5), average(Z > 0)),
        (theory.second_moment_bound(c), average(Z**2)),
        (theory.tv_bound(c), distance(density, normal)),
        (theory.moment_bound(c), max(mean**2, abs(1 - variance))),
        (theory.ellipsoid_bound(c), distance(density, stats.norm.pdf(Z, mean, variance**0.5))),
        (
            theory.recentred_bound(c, abs(1 - 1 / observed), abs(mle)),
            distance(density, stats.norm.pdf(Z, mle, observed**-0.5)),
        ),
    ]
    for bound, value in exact:
        assert not bound.vacuous, bound
        assert bound.lower <= value <= bound.value, bound
        assert bound.n_to_bite <= n and len(bound.assumed) >= 4
    assert (xi * r - fall).max() <= np.log(theory.likelihood_ratio_bound(c, c.r0).value)
    assert theory.likelihood_ratio_bound(c, c.r0 / 2).vacuous


def test_a_vacuous_bound_names_the_n_at_which_it_bites():
    bound = theory.tv_bound(poisson_conditions(1000))
    assert bound.vacuous and bound.value == 1 and "vacuous" in str(bound)
    assert theory.tv_bound(poisson_conditions(bound.n_to_bite)).value < 1
    assert theory.tv_bound(poisson_conditions(bound.n_to_bite * 0.999)).vacuous


def test_theorem_11s_rate():
    def exponent(p, q, n):
        return theory.iid_conditions(np.eye(p), range(q), n=n, delta=1).exponent

    assert exponent(10, 1, 1e6) / exponent(10, 1, 4e6) == pytest.approx(2)
    assert 1.7 < exponent(400, 1, 1e6) / exponent(200, 1, 1e6) < 2
    assert 1.5 < exponent(400, 400, 1e6) / exponent(400, 100, 1e6) < 2


@pytest.mark.parametrize("sd", [3.0, 10.0, 100.0])
def test_the_prior_bounds_hold_for_a_normal_mean(sd):
    c = theory.iid_conditions([[1.0]], 0, n=1, delta=0)
    truth, y, shrink = 2.0, 2.0 + c.z_b, 1 / (1 + sd**-2)
    exact = distance(stats.norm.pdf(Z, y), stats.norm.pdf(Z, y * shrink, shrink**0.5))
    prior = theory.flatness([[1.0]], [[sd**-2]], [truth])
    assert prior.beta == pytest.approx(truth / sd**2 * shrink**0.5)
    assert exact <= prior.tau(c.z_b) <= 3 * exact
    assert exact < theory.gaussian_prior_bound(c, prior).value < 1
    smooth = theory.smooth_prior_bound(
        c, lambda r: (r**2 / 2 + r * truth) / sd**2, np.exp((truth / sd) ** 2 / 2)
    )
    assert theory.gaussian_prior_bound(c, prior).value <= smooth.value
    assert sd < 100 or smooth.value < 0.2


def test_a_tight_prior_is_vacuous_until_the_data_outweigh_it():
    def bound(n):
        c = theory.iid_conditions([[1.0]], 0, n=n, delta=0)
        return theory.gaussian_prior_bound(c, theory.flatness([[n]], [[50.0]], [1.0]))

    rows = bound(10).n_to_bite
    assert bound(10).vacuous and bound(rows - 2).vacuous and not bound(rows).vacuous


def worst_change(x, curvature, r):
    """delta(r) by brute force, along each row's own direction."""
    full = (x.T * curvature(np.zeros(len(x)))) @ x
    moves = np.linalg.solve(full, x.T).T
    moves *= r / np.sqrt(np.vecdot(moves, x))[:, None]
    changed = [(x.T * curvature(x @ move)) @ x for move in (*moves, *-moves)]
    return np.abs(np.linalg.eigvals(np.linalg.solve(full, changed)) - 1).max()


def test_theorems_13_and_15_bound_the_change_of_information():
    x = np.random.default_rng(1).standard_normal((60, 3))
    eta, noise = x @ [0.5, -0.5, 0], stats.logistic.ppf((np.arange(400) + 0.5) / 400)

    def bernoulli(move):
        return stats.logistic.pdf(eta + move)

    def logistic_noise(move):
        return 2 * stats.logistic.pdf(noise - move[:, None]).mean(axis=1)

    cases = [
        (bernoulli, theory.glm_conditions(x, 0, curvature=bernoulli(0))),
        (bernoulli, theory.glm_conditions(x, 0, curvature=bernoulli(0), lipschitz=0.1)),
        (lambda move: np.exp(eta + move), theory.glm_conditions(x, 0, curvature=np.exp(eta))),
        (logistic_noise, theory.noise_conditions(x, 0, k2=1 / 3, lipschitz=0.2, s=0.25)),
    ]
    for curvature, conditions in cases:
        assert 0 < worst_change(x, curvature, 1.5) <= conditions.delta(1.5)


def test_theorem_13_does_not_depend_on_the_units_of_the_response():
    x = np.random.default_rng(1).standard_normal((60, 3))
    one, other = (
        theory.noise_conditions(x, 0, k2=1 / 3 / s**2, lipschitz=0.2 / s**3, s=0.25 / s**2, g1=1)
        for s in (1, 100)
    )
    assert (other.spread, other.n1, other.n2) == pytest.approx((one.spread, one.n1, one.n2))


@pytest.mark.parametrize("seed", range(5))
def test_theorem_12_holds_for_least_squares(seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((80, 10)) @ (np.eye(10) + 0.15 * rng.standard_normal((10, 10)))
    kappa, full = 0.1 * rng.standard_normal(3), x.T @ x
    result = theory.truncation(full, 2, kappa)
    left, kept = (theory.efficient(each, [0, 1]) for each in (full, full[:7, :7]))
    errors = np.linalg.eigvals(np.linalg.solve(kept.information, left.information)) - 1
    assert np.abs(errors).max() <= result.information_error
    assert errors @ errors <= result.trace_error
    assert result.nu == pytest.approx(left.nu)
    bias = np.linalg.lstsq(x[:, :7], x[:, 7:] @ kappa)[0][:2]
    assert result.bias / 3 < np.sqrt(bias @ left.information @ bias) <= result.bias
    y = (x[:, 7:] @ kappa)[:, None] + rng.standard_normal((80, 500))
    gaps = (np.linalg.lstsq(x[:, :7], y)[0][:2] - np.linalg.lstsq(x, y)[0][:2]).T
    assert np.vecdot(gaps @ left.information, gaps).max() <= result.centre_error() ** 2


def test_theorem_12s_curvature_terms_hold_for_poisson_counts():
    x = np.column_stack([np.ones(200), np.linspace(-1, 1, 200) ** 3 + 0.3])
    mean = np.exp(5 + 0.01 * x[:, 1])
    conditions, full = theory.glm_conditions(x, 0, curvature=mean), (x.T * mean) @ x
    result = theory.truncation(full, 1, [0.01], delta=conditions.delta)
    bias = (np.log(mean.mean()) - 5) * np.sqrt(theory.efficient(full, 0).information.item())
    assert bias <= result.bias < 2 * bias and result.curvature > 0
    assert theory.truncation(full, 1, [1.0], delta=conditions.delta).vacuous


@pytest.mark.parametrize("size", [2, 5, 20])
def test_theorem_14_holds_in_a_sobolev_ball(size):
    k = np.arange(1.0, 61)
    tail = k**-2.0 / np.linalg.norm(k**-0.5)  # in the unit ball of smoothness 1.5
    full = np.eye(61)
    full[0, 1:] = full[1:, 0] = tail
    exact = theory.truncation(full, 1, tail[size:])
    bound = theory.smooth_truncation(size, 1.5, exact.nu)
    assert exact.rho <= bound.rho and exact.b <= bound.b and not bound.vacuous


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.efficient([[1, 2], [2, 1]], 0), "positive definite"),
        (lambda: theory.efficient([[2, 1], [0, 2]], 0), "symmetric"),
        (lambda: theory.efficient(np.eye(2), 2), "positions from 0 to 1"),
        (lambda: theory.efficient(np.eye(2), [0, 0]), "dependent"),
        (lambda: theory.iid_conditions([[1]], 0, n=9, delta=1, confidence=0.5), "confidence"),
        (lambda: theory.iid_conditions([[1]], 0, n=9, delta=1, b=1), "b <= 0.5"),
        (lambda: theory.glm_conditions(np.eye(2), 0, curvature=[1, 1, 1]), "curvature must have"),
        (lambda: theory.flatness([[1]], [[np.nan]], [0]), "finite"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
