"""A batch of replicates, against closed forms and quadrature."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytest
from models.pymc import examples
from scipy import stats
from scipy.special import softmax

import bayeslin as bl
from bayeslin.inference import fitting
from bayeslin.inference.effort import REPLICATE, WORST_ERROR
from bayeslin.models.pymc.modes import Search
from bayeslin.models.pymc.problem import PymcProblem

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning", "error::RuntimeWarning")


def test_few_draws_place_the_endpoints_as_well_as_they_claim(monkeypatch):
    monkeypatch.setattr(fitting, "by_weights", None)  # no replicate may leave the quick path
    x, df = examples.X, 18
    with pm.Model() as model:
        sigma = pm.math.exp(pm.Flat("log_sigma"))
        pm.Normal("y", x @ pm.Flat("beta", shape=2), sigma, observed=examples.Y)
    study = bl.coverage(model, target="beta", replicates=128, seed=1, n_jobs=1)
    fitted, squares = np.linalg.lstsq(x, np.array([study.data(i)["y"] for i in range(128)]).T)[:2]
    se = np.sqrt(np.outer(squares / df, np.diag(np.linalg.inv(x.T @ x))))
    exact = stats.t(df, fitted.T.ravel(), se.ravel())
    rows = study.replicates.query("interval == 'credible'")
    errors = rows[["lower", "upper"]].to_numpy().T - exact.interval(0.95)
    assert np.sqrt(((errors / exact.std()) ** 2).mean()) < 0.04
    # About 256 independent errors, each over a stated one that has six degrees of freedom.
    assert 0.7 < np.sqrt(((errors / rows["endpoint_mcse"].to_numpy()) ** 2).mean()) < 1.6
    assert abs((np.diff(errors, axis=0) / exact.std()).mean()) < 4 * 0.04 * np.sqrt(2 / 128)
    assert rows["scale"].to_numpy() == pytest.approx(exact.std(), rel=0.05)
    wald = study.replicates.query("interval == 'wald'")
    assert wald["scale"].to_numpy() == pytest.approx(se.ravel() * np.sqrt(df / 20), rel=1e-6)


def test_a_second_mode_that_only_some_data_sets_have_is_found():
    with pm.Model() as model:
        t = pm.Normal("t", 0, 3)
        pm.Normal("y", t**2, 0.5, observed=np.full(4, 4.0))
        pm.Normal("sign", t, 1.2, observed=2.0)
    study = bl.coverage(model, {"t": 2}, replicates=24, seed=1, n_jobs=1)
    rows, grid = study.replicates.query("interval == 'credible'"), np.linspace(-4, 4, 8001)
    shares = []
    for i, row in enumerate(rows.itertuples()):
        data = study.data(i)
        log = stats.norm.logpdf(data["y"].to_numpy()[:, None], grid**2, 0.5).sum(axis=0)
        mass = np.exp(log + stats.norm.logpdf(data["sign"][0], grid, 1.2) - grid**2 / 18)
        mass /= mass.sum()
        shares.append(mass[grid < 0].sum())
        # To miss a second mode with 1% of the mass would move the mean by 0.1 sd.
        assert row.estimate == pytest.approx(mass @ grid, abs=0.06 * row.scale)
    assert min(shares) < 1e-3 and max(shares) > 0.1


def test_a_far_shoulder_under_heavy_tails_is_not_missed():
    with pm.Model() as model:
        pm.Cauchy("y", pm.Normal("a", 0, 20), 1, observed=np.zeros(3))
    problem, source = PymcProblem.of(model, None).simulation({"a": 3})
    rngs, grid = np.random.default_rng(0).spawn(30), np.linspace(-100, 100, 20_001)
    batch = source.draw(rngs)[0]
    samples = [np.array([3, 3.5, gap]) for gap in np.linspace(12, 40, 30)]
    batch = replace(batch, densities=replace(batch.densities, data=[(y,) for y in samples]))
    fits = fitting.fit_batch(
        problem.estimates(batch, REPLICATE), problem.targets, rngs, "fast", REPLICATE
    )
    mass = np.exp(-(grid**2) / 800) / np.prod(
        1 + (np.array(samples)[..., None] - grid) ** 2, axis=1
    )
    exact = [np.interp(0.975, each.cumsum() / each.sum(), grid) for each in mass]
    errors = (fits.marginals.quantile(0.975)[:, 0] - exact) / fits.marginals.sd[:, 0]
    assert np.sqrt((errors**2).mean()) < 0.08


def test_a_ratio_gets_the_delta_method_and_its_posteriors_own_quantiles():
    truth = {"beta": [1, 4]}
    study = bl.coverage(examples.line(), truth, target="ratio", replicates=5, seed=1, n_jobs=1)
    assert study.replicates["true_value"].to_numpy() == pytest.approx(0.25)
    for i in range(5):
        (a, b), covariance = examples.line_posterior(study.data(i)["y"].to_numpy())
        rows = study.replicates.query("replicate == @i").set_index("interval")
        slope = np.array([1 / b, -a / b**2])
        expected = [a / b, np.sqrt(slope @ covariance @ slope)]
        assert list(rows.loc["wald", ["estimate", "scale"]]) == pytest.approx(expected)
        for end, z in (("lower", -1.96), ("upper", 1.96)):
            # The ratio is below r where a - r b is negative, since b is surely positive.
            line = np.array([1, -rows.loc["credible", end]])
            assert -line @ [a, b] / np.sqrt(line @ covariance @ line) == pytest.approx(z, abs=0.16)


def test_the_number_of_workers_changes_no_row(monkeypatch):
    monkeypatch.setattr("bayeslin.studies.executor.START_SECONDS", -np.inf)
    one, two = (
        bl.coverage(examples.rare_counts(), {"rate": 3}, replicates=200, seed=1, n_jobs=n_jobs)
        for n_jobs in (1, 2)
    )
    assert one.replicates.equals(two.replicates)


def test_two_modes_are_found_and_weighed_in_one_batch(monkeypatch):
    monkeypatch.setattr(fitting, "by_weights", None)
    monkeypatch.setattr(Search, "climb", None)
    with pm.Model() as model:
        pm.Normal("y", pm.math.abs(t := pm.Normal("t", 1, 2)) + t / 4, 1, observed=np.zeros(40))
    study = bl.coverage(model, {"t": 2}, replicates=8, seed=1, n_jobs=1)
    grid = np.linspace(-6, 6, 12_001)
    for i, row in enumerate(study.replicates.query("interval == 'credible'").itertuples()):
        gap = study.data(i)["y"].mean() - np.abs(grid) - grid / 4
        mass = softmax(-20 * gap**2 - (grid - 1) ** 2 / 8)
        assert 0.1 < mass[grid < 0].sum() < 0.3
        # The modes differ in width, so to weigh them by height would move the mean by 0.1 sd.
        assert row.estimate == pytest.approx(mass @ grid, abs=0.02 * row.scale)
        assert row.upper == pytest.approx(np.interp(0.975, mass.cumsum(), grid), abs=0.03)


def test_a_funnel_needs_no_nuts_and_agrees_with_quadrature(monkeypatch):
    monkeypatch.setattr(fitting, "by_weights", None)
    noise, count = 0.3, 16
    with pm.Model() as model:
        mean = pm.Normal("a", 0, 10) + pm.HalfNormal("t", 2) * pm.Normal("z", shape=5)
        pm.Normal("y", mean, noise, observed=np.zeros(5))
    truth = {"a": 1, "t": 1, "z": [0.3, -0.6, 0.9, -0.4, 0.1]}
    study = bl.coverage(model, truth, target=["a", "t"], replicates=count, seed=1, n_jobs=1)
    rows = study.replicates.query("interval == 'credible'").set_index(["replicate", "target"])
    a, log_t, errors = np.linspace(-8, 10, 901)[:, None], np.linspace(-12, 3, 751), []
    sd = np.hypot(np.exp(log_t), noise)
    for i in range(count):
        log = sum(-(((y - a) / sd) ** 2) / 2 - np.log(sd) for y in study.data(i)["y"])
        joint = softmax(log - a**2 / 200 - np.exp(2 * log_t) / 8 + log_t)
        for name, grid, mass in (("a", a[:, 0], joint.sum(1)), ("t", log_t, joint.sum(0))):
            ends = rows.loc[(i, name), ["lower", "upper"]].to_numpy(float)
            exact = np.interp([0.025, 0.975], mass.cumsum() - mass / 2, grid)
            spread = np.sqrt(mass @ grid**2 - (mass @ grid) ** 2)
            errors.append(((np.log(ends) if name == "t" else ends) - exact) / spread)
    assert np.sqrt(np.mean(np.square(errors))) < WORST_ERROR
    assert (np.abs(np.mean(errors, axis=0)) < 4 * REPLICATE.tolerance / np.sqrt(2 * count)).all()
