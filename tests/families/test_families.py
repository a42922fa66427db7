"""One suite for every plain family and link, against SciPy, finite differences and PyMC."""

import numpy as np
import pytest
from simulated import LAWS, MEANS, PLAIN, SCALES, log_density, regression

import bayeslin as bl
from bayeslin.families import FAMILIES, make_family

every_family = pytest.mark.parametrize(
    ("name", "link"), [(name, link.name) for name in PLAIN for link in FAMILIES[name].links]
)


def setting(name, link, n=40):
    rng = np.random.default_rng(1)
    family, eta = make_family(name, link), rng.uniform(0.4, 1.6, n)
    values = list(SCALES.get(name, {}).values())
    s = np.log([value - each.floor for value, each in zip(values, family.free, strict=True)])
    y = LAWS[name](MEANS[link](eta), *values).rvs(random_state=rng).astype(float)
    return family, y, eta, s


def scipy_rows(family, y, eta, s):
    values = [each.floor + np.exp(log) for each, log in zip(family.free, s, strict=True)]
    return log_density(LAWS[family.name](MEANS[family.link.name](eta), *values), y)


@every_family
def test_log_likelihood_is_scipys_up_to_a_constant(name, link):
    family, y, eta, s = setting(name, link)
    w = np.arange(len(y)) % 3 + 0.0
    points = [(eta, s), (eta * 1.3, s - 0.4), (eta - 0.2, s + 1)]
    ours = [family.log_likelihood(y, w, *point) for point in points]
    theirs = [w @ scipy_rows(family, y, *point) for point in points]
    np.testing.assert_allclose(np.diff(ours), np.diff(theirs), rtol=1e-10)


@every_family
def test_derivatives_match_finite_differences_of_scipys_density(name, link):
    family, y, eta, s = setting(name, link)
    steps = 1e-4 * np.eye(1 + len(s))

    def at(step):
        return scipy_rows(family, y, eta + step[0], s + step[1:])

    score, information = family.derivatives(y, eta, s)
    for i, step in enumerate(steps):
        np.testing.assert_allclose(score[i], (at(step) - at(-step)) / 2e-4, atol=1e-5)
    for (i, j), value in information.items():
        a, b = steps[i], steps[j]
        numeric = (at(a - b) + at(b - a) - at(a + b) - at(-a - b)) / 4e-8
        np.testing.assert_allclose(value * np.ones_like(y), numeric, atol=1e-4)
    assert len(information) == len(steps) * (len(steps) + 1) // 2


@every_family
def test_simulated_scores_have_mean_zero_and_fishers_variance(name, link):
    family, _, _, s = setting(name, link)
    eta = np.full(40_000, 0.9)
    y = family.simulator(eta, s)(np.random.default_rng(2)).astype(float)
    scores = family.derivatives(y, eta, s).score
    excess = scores[0] ** 2 - family.expected_information(eta, s)
    for values in (*scores, excess):
        assert abs(values.mean()) < 4 * values.std() / np.sqrt(len(y))
    assert not family.outside(y, None).any()


@every_family
def test_link_derivatives(name, link):
    link, eta = make_family(name, link).link, np.linspace(0.3, 1.5, 5)
    low, middle, high = (link.inverse(eta + step) for step in (-1e-4, 0, 1e-4))
    np.testing.assert_allclose(link(middle), eta)
    np.testing.assert_allclose(link.slope(eta), (high - low) / 2e-4, rtol=1e-6)
    second = (high + low - 2 * middle) / 1e-8
    np.testing.assert_allclose(link.curvature(eta) * link.slope(eta), second, rtol=1e-4, atol=1e-6)


def assert_same_density(model):
    """At random whitened points, the PyMC model and the NumPy density differ by a constant."""
    graph, posterior = model.to_pymc(), model._problem.solution.posterior
    free = graph.replace_rvs_by_values(graph.free_RVs)
    evaluate = graph.compile_fn([graph.logp(), *free], inputs=graph.value_vars, mode="FAST_COMPILE")
    rng, gaps = np.random.default_rng(3), []
    shapes = {
        graph.rvs_to_values[rv].name: len(graph.coords[graph.named_vars_to_dims[rv.name][0]])
        for rv in graph.free_RVs
    }
    for _ in range(4):
        logp, *values = evaluate({name: rng.normal(size=size) for name, size in shapes.items()})
        theta = np.linalg.solve(posterior.space.to_user(), np.concatenate(values))
        gaps.append(logp - posterior.density.log(theta[None])[0])
    assert np.ptp(gaps) < 1e-7


@every_family
def test_numpy_density_is_the_pymc_models(name, link):
    assert_same_density(regression(name, link, prior=bl.priors.Normal(0.3, 0.1))[0])


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_and_with_trials_offset_weights_smooth_and_jeffreys_prior(link):
    rng = np.random.default_rng(4)
    data = {"x": rng.normal(size=40), "z": rng.random(40), "o": rng.random(40), "n": [5] * 40}
    data |= {"s": rng.binomial(5, 0.6, 40), "w": rng.integers(1, 4, 40)}
    formula = "s | trials(n) ~ x + s(z, size=3) + offset(o)"
    model = bl.Model(formula, data, family="binomial", link=link, weights="w", prior="jeffreys")
    assert_same_density(model)
    assert model.to_pymc().coords["coefficient"][:3] == ("Intercept", "x", "s(z)[1]")


def test_far_out_predictors_neither_overflow_nor_lose_digits():
    for link in ("logit", "probit", "cloglog"):
        family, eta = make_family("binomial", link), np.array([-200.0, 200.0], np.float32)
        y = np.array([0, 1], np.float32)
        assert family.log_likelihood(y, np.ones_like(y), eta, np.empty(0)) == pytest.approx(
            0, abs=1e-6
        )
