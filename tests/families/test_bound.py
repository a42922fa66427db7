"""Censored, Cox and ordinal likelihoods, against SciPy, brute force and finite differences."""

import numpy as np
import pytest
from bound_data import LATENT, MODELS, density_of, every_model, log_likelihood, model_of, trial

from bayeslin.api.models import problem_of
from bayeslin.families import make_family
from bayeslin.families.limits import Limits
from bayeslin.families.records import Form, Responses


@every_model
def test_log_likelihood_is_the_textbooks_up_to_a_constant(name):
    table = trial(tied=True)
    density, to_user, mode = density_of(model_of(name, table))
    points = mode + np.random.default_rng(1).normal(0, 0.2, (4, mode.shape[1]))
    theirs = [log_likelihood(name, table, to_user @ point) for point in points]
    np.testing.assert_allclose(np.diff(density.log(points)), np.diff(theirs), rtol=1e-9)
    for rough, tolerance in ((False, 1e-9), (True, 1e-3)):
        grid = density.log_grid(0, mode, points - mode, rough)[0, 0]
        np.testing.assert_allclose(grid, density.log(points), atol=tolerance)


@every_model
def test_a_batch_of_draws_has_each_members_own_density_and_gradient(name):
    problem, source = problem_of(model_of(name)).simulation("resample")
    rng, spec, members = np.random.default_rng(1), problem.spec, np.array([2, 0])
    estimate = problem_of(model_of(name)).solution.estimate
    density = spec.likelihood(estimate.space, source.draw(rng.spawn(3))[0])
    centres = estimate.mode.point.repeat(2, axis=0)
    steps = rng.normal(0, 0.1, (2, 4, centres.shape[1]))
    for rough, tolerance in ((False, 1e-9), (True, 2e-3)):
        log, gradient = density.sloped_pairs(members, centres, steps, np.full(2, rough))
        one, points = density.take(members[:1]), centres[0] - steps[0]
        np.testing.assert_allclose(log[0, 1], one.log(points), atol=tolerance)
        np.testing.assert_allclose(gradient[0, 1], one.derivatives(points)[0], atol=tolerance)


@every_model
def test_derivatives_match_finite_differences(name):
    density, _, mode = density_of(model_of(name, weights="w"))
    point, steps = mode + 0.15, 1e-5 * np.eye(mode.shape[1])
    score, information = density.derivatives(point)
    slope = (density.log(point + steps) - density.log(point - steps)) / 2e-5
    curve = (density.score(point - steps) - density.score(point + steps)) / 2e-5
    np.testing.assert_allclose(score[0], slope, atol=1e-5)
    np.testing.assert_allclose(information[0], curve, atol=1e-5)


@every_model
def test_a_frequency_is_that_many_rows(name):
    table = trial(tied=True)
    weighted = model_of(name, table, weights="w")
    repeated = model_of(name, table.loc[table.index.repeat(table["w"])])
    np.testing.assert_allclose(weighted.mle().summary(), repeated.mle().summary(), rtol=1e-6)
    columns = ["estimate", "lower", "upper"]
    np.testing.assert_allclose(
        weighted.intervals()[columns], repeated.intervals()[columns], atol=0.01
    )


@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("name", ["weibull", "lognormal"])
def test_expected_information_is_the_variance_of_the_censored_score(name, side):
    n, limit, s = 60_000, 1.3, np.log([0.7])
    eta = np.full((1, n), 0.1)
    family = make_family(name).suited_to(Form(np.ones(1), side, 0, np.zeros))
    y = family.simulator(eta, s)(np.random.default_rng(2))
    seen = family.side * y < family.side * limit
    family = family.given(Responses(y := np.where(seen, y, limit), np.ones((1, n)), seen))
    score = family.derivatives(y, eta, s).score[0]
    for values in (score, score**2 - family.expected_information(eta, s)):
        assert abs(values.mean()) < 4 * values.std() / np.sqrt(n)


@pytest.mark.parametrize("link", LATENT)
def test_ordinal_chances_information_and_draws_agree(link):
    family = problem_of(model_of(link)).spec.family
    s, n = np.array([-1.0, -0.3, 0.0, -0.5]), 40_000
    eta = np.full(n, 0.4)
    chances = np.diff(np.r_[0, LATENT[link].cdf(family.thresholds(s) - 0.4), 1])
    np.testing.assert_allclose(family.chances(eta[:1], s)[:, 0], chances)
    shares = np.bincount(family.simulator(eta, s)(np.random.default_rng(3))) / n
    assert (np.abs(shares - chances) < 4 * np.sqrt(chances / n)).all()
    score = family.derivatives(np.arange(5.0), eta[:5], s).score[0]
    np.testing.assert_allclose(family.expected_information(eta[:1], s), score**2 @ chances)


def test_an_events_limit_is_drawn_from_the_limits_beyond_it():
    y, seen = np.array([[1.0, 2, 2, 3, 4, 5]]), np.array([[1, 1, 0, 1, 0, 1]], bool)
    limits, rng = Limits.of(Responses(y, np.ones_like(y), seen)), np.random.default_rng(4)
    draws = np.array([limits.draw(rng) for _ in range(4000)])
    assert (draws[:, ~seen[0]] == [2, 4]).all()
    # A quarter of those at risk are censored at 2, and half of the rest at 4.
    for row, chances in ((0, [2, 3, 3]), (1, [2, 3, 3]), (3, [0, 4, 4]), (5, [0, 0, 8])):
        shares = (draws[:, row, None] == [2, 4, np.inf]).mean(axis=0)
        np.testing.assert_allclose(shares, np.array(chances) / 8, atol=4 * 0.5 / np.sqrt(4000))


def test_partial_likelihood_survives_risks_of_very_different_sizes():
    table = trial(tied=True)
    density, _, _ = density_of(model_of("cox-strata", table))
    eta = np.random.default_rng(5).normal(size=(1, len(table)))
    apart = eta + 400.0 * np.searchsorted(["a", "b", "c"], table["g"])
    family, rest = density.family, (density.y, density.w)
    values = [family.log_likelihood(*rest, each, eta[:, :0]) for each in (eta, apart)]
    np.testing.assert_allclose(*values, rtol=1e-11)


@pytest.mark.parametrize("name", [name for name in MODELS if name not in ("cox", "exponential")])
def test_numpy_density_is_the_pymc_models(name):
    model = model_of(name, weights="w")
    graph, posterior = model.to_pymc(), problem_of(model).solution.posterior
    free = graph.replace_rvs_by_values(graph.free_RVs)
    evaluate = graph.compile_fn([graph.logp(), *free], inputs=graph.value_vars, mode="FAST_COMPILE")
    rng, gaps, start = np.random.default_rng(3), [], graph.initial_point()
    for _ in range(3):
        logp, *values = evaluate({key: rng.normal(size=start[key].shape) for key in start})
        theta = np.linalg.solve(posterior.space.to_user(), np.concatenate(values))
        gaps.append(logp - posterior.density.log(theta[None])[0])
    assert np.ptp(gaps) < 1e-7
