"""A Gaussian response, against dense algebra and quadrature."""

import numpy as np
import pytest
from grouped_data import SD, covariance, gap, gls, mixed_of, quiet, table
from scipy import stats

import bayeslin as bl
from bayeslin.inference.effort import FIT
from bayeslin.inference.importance import by_weights
from bayeslin.models.mixed.structure import Cases

pytestmark = quiet
EFFECTS = [
    "(1 | g)",
    "(1 + x | g)",
    "(1 + x || g)",
    "(0 + x | g)",
    "(1 | outer / g)",
    "(1 + x | g) + (1 + x | h)",
    "(1 + x + I(x**2) | g)",
]


def arrays(data):
    return np.c_[np.ones(len(data)), data["t"], data["x"]], data["y"].to_numpy()


@pytest.mark.parametrize("effects", EFFECTS)
def test_reml_is_the_peak_of_the_dense_restricted_likelihood(effects):
    data = table(groups=12, slope=0.6, seed=1)
    model, (x, y) = bl.Model(f"y ~ t + x + {effects}", data), arrays(data)
    mle = model.mle()
    values = mle.groups().fillna(0).to_dict()
    beta, spread, height = gls(x, y, covariance(model, values))
    np.testing.assert_allclose(mle.summary()["estimate"], beta, atol=1e-4)
    np.testing.assert_allclose(mle.summary()["se"], np.sqrt(np.diag(spread)), rtol=1e-3)
    for name in (name for name in values if name.startswith(("sd", "sigma"))):
        for step in (-0.01, 0.01):
            moved = covariance(model, values | {name: abs(values[name] + step)})
            assert gls(x, y, moved)[2] < height + 1e-6


@pytest.mark.parametrize("effects", EFFECTS)
def test_the_likelihood_is_the_rows_normal_density(effects):

    data, rng = table(sizes=(1, 9)), np.random.default_rng(2)
    model, (x, y) = bl.Model(f"y ~ t + x + offset(h) + {effects}", data), arrays(data)
    mixed = mixed_of(model)
    grouped, transform = mixed.grouped, mixed.posterior.space.transform
    beta, s, phi = (rng.normal(0, 0.5, (size, 4)) for size in (3, 1, grouped.size))
    entries, expected = grouped.entries(phi), []
    for point, sigma, own in zip(beta.T, np.exp(s[0]), entries.T, strict=True):
        values = dict(zip(grouped.names, grouped.reported(own, sigma), strict=True))
        law = stats.multivariate_normal(
            x @ transform @ point + data["h"], covariance(model, values | {"sigma": sigma})
        )
        expected.append(law.logpdf(y))
    found = mixed.own.batch.linear.log(Cases(np.zeros(4, int), s, entries), beta)
    assert np.ptp(found - expected) < 1e-8


def by_quadrature(data, log_prior, precision=0.0):
    """The endpoints for t, summed over a grid of log sigma and the log of the groups' sd."""
    x, y = arrays(data)
    values, vectors = np.linalg.eigh(1.0 * np.equal.outer(*[data["g"].to_numpy()] * 2))
    x, y = vectors.T @ x, vectors.T @ y
    sigma, sd = (
        a.ravel() for a in np.meshgrid(np.geomspace(0.5, 4, 50), np.geomspace(1e-4, 1e3, 120))
    )
    w = 1 / (sigma[:, None] ** 2 + sd[:, None] ** 2 * np.maximum(values, 0).round(9))
    spread = np.linalg.inv((x.T * w[:, None]) @ x + np.diag([0, precision, 0]))
    beta = np.matvec(spread, (w * y) @ x)
    misfit = np.vecdot(w, (y - beta @ x.T) ** 2) + precision * beta[:, 1] ** 2
    log = (np.log(w).sum(1) + np.linalg.slogdet(spread)[1] - misfit) / 2 + log_prior(sigma, sd)
    kept = log > log.max() - 16
    weights = np.exp(log[kept] - log.max())
    laws = stats.norm(beta[kept, 1], np.sqrt(spread[kept, 1, 1]))
    grid = np.sinh(np.linspace(-4, 4, 1201)) / 2
    return np.interp([0.025, 0.975], laws.cdf(grid[:, None]) @ weights / weights.sum(), grid)


def default_prior(data):
    m = len(data) / data["g"].nunique()
    return lambda sigma, sd: -np.log1p(sigma**2 / (m * sd**2)) / 2


@pytest.mark.parametrize(("groups", "sd"), [(5, 0.0), (6, 0.7), (25, 0.3)])
def test_a_random_intercept_agrees_with_quadrature(groups, sd):
    data = table(groups=groups, sd=sd)
    fit = bl.Model("y ~ t + x + (1 | g)", data).fit("fast", seed=1)
    assert fit.engine == "exact"
    assert gap(fit, "t", by_quadrature(data, default_prior(data))) < 0.005


@pytest.mark.parametrize(
    ("prior", "law"),
    [
        (bl.priors.HalfNormal(0.2), stats.halfnorm(scale=0.2)),
        (bl.priors.LogNormal(3, 0.5), stats.lognorm(0.5, scale=3)),
    ],
)
def test_priors_on_an_sd_and_a_coefficient_agree_with_quadrature(prior, law):
    data = table()
    model = bl.Model("y ~ t + x + (1 | g)", data, prior={SD: prior, "t": bl.priors.Normal(0.8)})
    ends = by_quadrature(data, lambda _, sd: law.logpdf(sd) + np.log(sd), 1 / 0.8**2)
    assert gap(model.fit("fast", seed=1), "t", ends) < 0.01
    without = model.with_data(data, prior={SD: prior})
    assert model.intervals().iloc[:, :4].equals(without.intervals().iloc[:, :4])


@pytest.mark.parametrize("effects", ["(1 + x | g)", "(1 | g) + (1 | h)"])
def test_the_nodes_agree_with_importance_sampling_of_the_density(effects):

    model = bl.Model(f"y ~ t + x + {effects}", table(groups=14, slope=0.4), target="x")
    posterior = mixed_of(model).posterior
    targets = posterior.locate(mixed_of(model).spec.targets)
    drawn = by_weights(*posterior.pieces(0), targets, np.random.default_rng(0), FIT)
    assert (
        gap(model.fit("fast", seed=1), "x", np.ravel(drawn.interval(0.95))) < 4 * drawn.error.item()
    )


@pytest.mark.parametrize(("effects", "unit"), [("(1 + x | g)", "g"), ("(1 | outer / g)", "outer")])
def test_robust_se_leaves_out_each_outermost_group(effects, unit):
    data = table(groups=15, slope=0.5)
    model, (x, y) = bl.Model(f"y ~ t + x + {effects}", data), arrays(data)
    v = covariance(model, model.mle().groups().fillna(0))
    kept = (data[unit].to_numpy() != each for each in data[unit].unique())
    moves = np.array([gls(x[k], y[k], v[np.ix_(k, k)])[0] for k in kept]) - gls(x, y, v)[0]
    np.testing.assert_allclose(
        model.mle().summary()["robust_se"], np.linalg.norm(moves, axis=0), rtol=1e-3
    )


def test_group_effects_are_the_conditional_means_when_the_variances_are_known():
    data, sds = table(), {SD: 0.8, "sd(Intercept | h)": 0.4}
    prior = {name: bl.priors.LogNormal(sd, 0.01) for name, sd in sds.items()}
    model = bl.Model("y ~ t + x + (1 | g) + (1 | h)", data, scale=1.2, prior=prior)
    (x, y), v = arrays(data), covariance(model, sds | {"sigma": 1.2})
    pull = np.linalg.solve(v, y - x @ gls(x, y, v)[0])
    found = model.fit("fast", seed=1).group_effects()
    for factor, sd in zip("gh", sds.values(), strict=True):
        own = found.loc[factor]
        z = (own["mean"] - sd**2 * np.bincount(data[factor], pull)) / own["sd"]
        assert np.abs(z).max() < 4 / np.sqrt(4000)


def test_no_columns_units_or_origin_matter():
    data = table(groups=12, slope=0.5)
    moved = data.assign(x=2000 + data["x"] / 1e3, y=1e8 + 1e4 * data["y"])
    first, second = (
        bl.Model("y ~ t + x + (1 + x | g)", d, target="x").intervals() for d in (data, moved)
    )
    np.testing.assert_allclose(
        second[["lower", "upper"]], 1e7 * first[["lower", "upper"]], rtol=1e-4
    )


def test_groups_that_dwarf_the_noise_lose_no_digits():
    data = table(sd=0.0, sizes=(6, 7))
    data["y"] += 1e4 * np.random.default_rng(0).normal(size=9)[data["g"]]
    means = data.groupby("g").mean()
    found = bl.Model("y ~ t + (1 | g)", data).fit("fast", seed=1).summary().loc["t"]
    exact = bl.Model("y ~ t", means).fit("fast", seed=1).summary().loc["t"]
    np.testing.assert_allclose(found, exact, rtol=1e-3)


def test_the_distance_is_that_of_students_law_when_the_groups_are_alike():
    data = table(groups=8, sd=0.0, sizes=(6, 7))
    data["y"] += 100 * np.sin(data["g"])
    found = bl.check(bl.Model("y ~ t + (1 | g)", data).fit("fast", seed=1), seed=1).summary()
    z = np.linspace(-30, 30, 6001)
    exact = np.trapezoid(np.abs(stats.t.pdf(z, 6) - stats.norm.pdf(z)), z) / 2
    assert found.loc["t", "tv"] == pytest.approx(exact, abs=1e-3)
    assert found.loc["t", "tv_predicted"] == pytest.approx(exact, rel=0.2)


def test_with_two_degrees_between_groups_only_their_coefficients_have_no_sd():
    found = bl.Model("y ~ t + x + (1 | g)", table(groups=4)).fit("fast", seed=1).summary()
    assert np.isinf(found["sd"]).tolist() == [True, True, False]
    assert np.isfinite(found[["lower", "upper"]]).all(axis=None)
