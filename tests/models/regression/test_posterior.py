"""The fast engine against closed forms, quadrature and Stan."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from simulated import PUBLISHED, Grid, binomial_likelihood, entries, regression, two_groups

import bayeslin as bl
from bayeslin.inference.marginals import SCORES, Marginals

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")

STACKLOSS = "stackloss ~ airflow + watertemp + acidconc"


def assert_matches(fit, name, grid):
    row, error = fit.summary().loc[name], np.hypot(fit.mcse[name], 0.002 * grid.sd)
    assert error < 0.02 * grid.sd
    expected = [grid.mean, grid.sd, *grid.quantiles([0.025, 0.975])]
    np.testing.assert_allclose(row, expected, atol=4 * error)


def test_gaussian_noise_gives_rs_t_interval_exactly():
    fit = bl.Model(STACKLOSS, bl.datasets.load("stackloss")).fit("fast", seed=1)
    assert fit.engine == "exact"
    row = fit.summary().loc["watertemp"]
    np.testing.assert_allclose(
        row[["lower", "upper"]], [0.518822796495563, 2.07174945228158], rtol=1e-8
    )
    assert row["sd"] == pytest.approx(0.368024265272703 * np.sqrt(17 / 15))
    draws = fit.idata.posterior
    chi_square = 17 * 3.24336391818522**2 / draws["sigma"].values.ravel() ** 2
    assert stats.kstest(np.unique(chi_square), stats.chi2(17).cdf).pvalue > 1e-3
    t = (draws["beta"].sel(coefficient="watertemp").values.ravel() - row["mean"]) / 0.368024265
    assert stats.kstest(t[t > 0], lambda value: 2 * stats.t(17).cdf(value) - 1).pvalue > 1e-3


def test_known_noise_and_a_normal_prior_are_conjugate():
    prior = bl.priors.Normal(sd=0.2, mean=1.0)
    model, _ = regression("gaussian", n=30, scale=1.5, prior=prior)
    x = np.column_stack([np.ones(30), model.data[["x0", "x1"]]])
    precision = np.diag([0, 25.0, 25.0])
    covariance = np.linalg.inv(x.T @ x / 2.25 + precision)
    mean = covariance @ (x.T @ model.data["y"] / 2.25 + precision @ np.ones(3))
    with pytest.warns(bl.BayeslinWarning, match="prior moves x0"):
        fit = model.fit("fast")
    sd = np.sqrt(np.diag(covariance))
    assert fit.engine == "exact"
    np.testing.assert_allclose(fit.summary(0.8).T, [mean, sd, *stats.norm.interval(0.8, mean, sd)])


@pytest.mark.parametrize("prior", [None, bl.priors.Normal(0.1), "jeffreys"])
def test_challenger_against_quadrature(prior):
    data = bl.datasets.load("challenger")
    x = data["temperature"].to_numpy() - data["temperature"].mean()

    def log_prior(a, b):
        if prior != "jeffreys":
            return -((b / 0.1) ** 2) / 2 if prior else 0
        w = stats.logistic.pdf(a[:, None] + b * x)
        return np.log(np.clip(w.sum(1) * (w @ x**2) - (w @ x) ** 2, 1e-300, None)) / 2

    grid = Grid.of_glm(x, binomial_likelihood(data["damage"]), -0.23, 0.11, log_prior=log_prior)
    fit = bl.Model("damage ~ temperature", data, family="binomial", prior=prior).fit("fast", seed=1)
    assert fit.engine == "importance"
    assert_matches(fit, "temperature", grid)
    draws = fit.idata.posterior["beta"].sel(coefficient="temperature")
    assert abs(draws.mean() - grid.mean) < 4 * grid.sd / np.sqrt(draws.size / 2)


@pytest.mark.parametrize("n", [30, 80, 400])
def test_replicates_endpoints_are_within_a_twentieth_of_an_sd(n):
    """The difference of two log-gamma variables is a Poisson rate ratio's exact posterior."""
    data = pd.DataFrame({"g": [0, 1, 1], "y": 1, "t": np.array([0.3, 0.5, 0.2]) * n})
    model = bl.Model("y ~ g + offset(log(t))", data, family="poisson")
    study = bl.coverage(model, {"Intercept": 0, "g": 0.3}, replicates=150, seed=2)
    rows = study.replicates.query("interval == 'credible' and note == ''")
    counts = np.array([study.data(i).groupby("g")["y"].sum() for i in rows["replicate"]])
    exact = special.logit(stats.beta.ppf([[0.025], [0.975]], *counts.T[::-1])) - np.log(7 / 3)
    errors = rows[["lower", "upper"]].T - exact
    sd = np.sqrt(special.polygamma(1, counts).sum(axis=1))
    actual = np.sqrt(((errors / sd) ** 2).mean(axis=None))
    stated = np.sqrt(((rows["endpoint_mcse"] / sd) ** 2).mean())
    assert actual < min(0.05, 1.4 * stated)
    # An sd that is short by 1% moves each endpoint by 0.02 sd: half a replicate's tolerance.
    assert abs((rows["scale"] / sd - 1).mean()) < 0.01


def test_single_precision_is_refused_where_it_would_cost_accuracy():
    counts = np.array([500_000, 500_900])
    model = bl.Model("y ~ g", {"y": counts, "g": [0, 1]}, family="poisson")
    assert not model._problem.solution.posterior.float32[0]
    assert regression("binomial")[0]._problem.solution.posterior.float32[0]
    row = model.fit("fast", seed=1).summary().loc["g"]
    exact = special.logit(stats.beta.ppf([0.025, 0.975], *counts[::-1]))
    np.testing.assert_allclose(row[["lower", "upper"]], exact, atol=0.01 * row["sd"])


@pytest.mark.parametrize("family", ["binomial", "negative_binomial", "gamma", "student_t"])
def test_single_precision_agrees_with_double(family):
    posterior = regression(family, n=3000)[0]._problem.solution.posterior
    steps = (
        np.random.default_rng(0).normal(size=(20, posterior.space.size))
        @ posterior.laplace.root[0].T
    )
    single, double = (
        posterior.density.log_grid(0, posterior.mode.point[:1], steps, flag)
        for flag in (True, False)
    )
    np.testing.assert_allclose(single, double, atol=5e-3)
    np.testing.assert_allclose(double[0, 1], posterior.density.log(posterior.mode.point[0] - steps))


def test_two_modes_of_a_student_likelihood_are_both_kept():
    y = np.append(np.linspace(-0.3, 0.3, 6), np.linspace(7.7, 8.3, 6) * 1.01)
    model = bl.Model("y ~ 1", {"y": y}, family="student_t", scale=0.5, shape=2)
    with pytest.warns(bl.BayeslinWarning, match="several modes"):
        fit = model.fit("fast", seed=1)
    points = np.linspace(-4, 12, 4001)
    grid = Grid(lambda a, b: stats.t.logpdf(y, 2, b, 0.5).sum() + 0 * a, np.arange(2.0), points)
    assert_matches(fit, "Intercept", grid)
    check = bl.check(fit, seed=1).summary().iloc[0]
    assert check["tv"] == pytest.approx(grid.distance(check["center"], check["se"]), abs=0.003)


@pytest.mark.parametrize("slope", [20, 65, 100])
def test_a_prior_that_the_data_contradict_makes_a_second_mode(slope):
    x, noise = np.random.default_rng(1).normal(size=(2, 30))
    y = slope * x + noise
    b = np.linspace(-30, 130, 32_001)
    rss = ((y - y.mean() - np.outer(b, x - x.mean())) ** 2).sum(axis=1)
    log = dict(zip(b, -29 / 2 * np.log(rss) - b**2 / 50, strict=True))  # sigma integrated out
    fit = bl.Model("y ~ x", {"x": x, "y": y}, prior=bl.priors.Normal()).fit("fast", seed=1)
    assert_matches(fit, "x", Grid(lambda a, b: log[b] + 0 * a, np.arange(2.0), b))


def test_outliers_of_high_leverage_do_not_capture_a_student_fit():
    rng = np.random.default_rng(3)
    x = np.append(rng.normal(size=80), rng.normal(12, 0.2, 12))
    y = np.append(2 * x[:80], np.zeros(12)) + rng.normal(0, 0.3, 92)
    row = bl.Model("y ~ x", {"x": x, "y": y}, family="student_t").fit("fast", seed=1).summary()
    assert row.loc["x", "mean"] == pytest.approx(2, abs=0.15)


class TestSeparation:
    def test_takes_a_prior_that_ignores_units(self):
        data = pd.DataFrame({"x": np.arange(12.0), "y": np.arange(12) > 6})
        with pytest.warns(bl.BayeslinWarning, match="separation.*x"):
            fit = bl.Model("y ~ x", data, family="binomial").fit("fast", seed=1)
        sd = data["x"].std(ddof=0)
        grid = Grid.of_glm(
            data["x"],
            binomial_likelihood(data["y"]),
            1,
            0.4,
            log_prior=lambda a, b: -((a / 5) ** 2 + (b * sd / 2.5) ** 2) / 2,
        )
        assert_matches(fit, "x", grid)
        other = fit.model.with_data(data.assign(x=1e6 + 1e3 * data["x"])).fit("fast", seed=1)
        np.testing.assert_allclose(
            other.summary().loc["x"] * 1e3, fit.summary().loc["x"], atol=6 * fit.mcse["x"]
        )
        assert bl.check(fit, seed=1).reference == "laplace"

    def test_in_a_nuisance_level_leaves_the_target_alone(self):
        rng = np.random.default_rng(0)
        x = np.append(rng.normal(size=296), [1000.0] * 4)
        data = pd.DataFrame({"x": x, "y": rng.logistic(size=300) < 1.5 * x, "rare": 0})
        data.loc[:3, ["y", "rare"]] = [False, 1]
        fit = bl.Model("y ~ x + rare", data, family="binomial").fit("fast", seed=1)
        without = (
            bl.Model("y ~ x", data[4:], family="binomial").fit("fast", seed=1).summary().loc["x"]
        )
        np.testing.assert_allclose(fit.summary().loc["x"], without, atol=0.15 * without["sd"])
        assert bl.check(fit, seed=1).summary()["tv_predicted"].isna().tolist() == [False, True]

    def test_a_flat_prior_is_then_an_error(self):
        with pytest.raises(bl.InputError, match=r"separated.*g"):
            two_groups([3, 8], [8, 8], prior="flat").fit("fast")

    @pytest.mark.parametrize("prior", ["jeffreys", bl.priors.Normal(2)])
    def test_a_proper_prior_needs_no_fallback(self, prior):
        assert not two_groups([3, 8], [8, 8], prior=prior)._problem.solution.posterior.fallback

    def test_jeffreys_mode_adds_a_half_to_each_cell(self):
        check = bl.check(two_groups([3, 8], [8, 8], prior="jeffreys"), seed=1).summary().loc["g"]
        assert check["center"] == pytest.approx(np.log(8.5 / 0.5) - np.log(3.5 / 5.5), abs=1e-4)
        assert check["se"] == pytest.approx(np.sqrt(1 / 8.5 + 2 + 1 / 3.5 + 1 / 5.5), rel=1e-4)

    def test_a_group_of_zero_counts(self):
        data = {"y": [0, 0, 0, 2, 5, 3], "g": list("bbbaaa")}
        found = bl.Model("y ~ g", data, family="poisson").mle().summary()["estimate"]
        assert np.isnan(found["g[T.b]"])
        assert found["Intercept"] == pytest.approx(np.log(10 / 3))


def test_a_perfect_fit_has_an_estimate_but_no_posterior():
    model = bl.Model("y ~ x", {"x": [1, 2, 3, 4], "y": [3, 5, 7, 9]})
    np.testing.assert_allclose(model.mle().summary()["estimate"], [1, 2])
    with pytest.raises(bl.InputError, match="exactly"):
        model.fit("fast")


def test_a_mixture_of_tables_is_the_mixtures_table():
    means, sds, shares = np.array([0, 1.5]), np.array([1, 0.6]), np.array([0.7, 0.3])
    table = (means[:, None] + sds[:, None] * SCORES)[:, None]
    parts = replace(
        Marginals.blank(2, 1), mean=means[:, None], table=table, covariance=sds[:, None, None] ** 2
    )
    mixed = parts.mixed(shares)
    for level in (0.025, 0.5, 0.975):
        assert shares @ stats.norm.cdf(mixed.quantile(level)[0], means, sds) == pytest.approx(
            level, abs=1e-3
        )
    assert mixed.sd[0, 0] ** 2 == pytest.approx(shares @ (sds**2 + means**2) - 0.45**2)


PRIORS_ON_SIGMA = {
    "flat": lambda sigma: 1,
    "half_cauchy": lambda sigma, scale: stats.cauchy.pdf(sigma, 0, scale),
    "half_normal": lambda sigma, scale: stats.norm.pdf(sigma, 0, scale),
}


@pytest.mark.parametrize("entry", entries(PUBLISHED / "posteriordb.json"))
def test_posteriordb(entry):
    """Our draws, reweighted from a flat prior on log sigma to Stan's prior on sigma."""
    normals = {
        name: bl.priors.Normal(each["sd"], each["mean"])
        for name, each in (entry["coefficient_priors"] or {}).items()
    }
    model = bl.Model(entry["formula"], PUBLISHED / entry["file"], prior=normals or None)
    fit = model.fit("fast", seed=1, draws=25_000)
    draws = fit.idata.posterior.dataset.stack(sample=["chain", "draw"])
    sigma, prior = draws["sigma"].values, dict(entry["sigma_prior"])
    weights = sigma * PRIORS_ON_SIGMA[prior.pop("dist")](sigma, **prior)
    for name, stan in [*entry["coefficients"].items(), ("sigma", entry["sigma"])]:
        values = sigma if name == "sigma" else draws["beta"].sel(coefficient=name).values
        ours = Marginals.of_draws(values[:, None], weights / weights.sum())
        found = np.ravel([ours.mean, ours.sd, *ours.interval(0.95)])
        errors = (
            np.array([1, 0.8, 2.9, 2.9])
            * stan["sd"]
            * np.sqrt(1 / stan["n_draws"] + 2 / len(sigma))
        )
        assert (
            np.abs(found - [stan[key] for key in ("mean", "sd", "q025", "q975")]) < 4 * errors
        ).all()
