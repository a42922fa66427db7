"""A study's replicates, against closed forms; and the sizes that they are fitted with."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayeslin as bl
from bayeslin.arrays import numerical

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")


@pytest.mark.parametrize(("rate", "others"), [(0.6, 0), (3.0, 0), (3.0, 25)])
def test_a_rate_ratio_has_its_beta_prime_posterior(rate, others):
    """Further groups with one event or so make the weights uneven, and change nothing."""
    group = np.repeat(np.arange(2 + others), [20, 20] + [2] * others)
    table = pd.DataFrame({"g": group, "y": np.where(group < 2, np.ceil(rate), 1)})
    model = bl.Model("y ~ C(g)", table, family="poisson", target="C(g)[T.1]")
    truth = dict.fromkeys(model.parameters, 0.0) | {"Intercept": np.log(rate)}
    truth["C(g)[T.1]"] = -1.0  # equal rates would leave the marginal symmetric
    study = bl.coverage(model, truth, replicates=64, seed=1, n_jobs=1)
    rows = study.replicates.query("interval == 'credible'")
    totals = np.array([study.data(i).groupby("g")["y"].sum()[:2] for i in range(64)])
    known = totals.min(axis=1) > 0
    exact = np.log(stats.betaprime(totals[known, 1:], totals[known, :1]).ppf([0.025, 0.975]))
    errors = rows[["lower", "upper"]].to_numpy()[known] - exact
    errors /= rows["scale"].to_numpy()[known, None]
    assert (rows["engine"] == "importance").all()
    assert np.sqrt((errors**2).mean()) < 0.05


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("binomial", {}),
        ("binomial", {"link": "probit"}),
        ("binomial", {"prior": "jeffreys"}),
        ("poisson", {"weights": "w"}),
        ("negative_binomial", {}),
        ("gamma", {"link": "inverse"}),
        ("student_t", {"prior": bl.priors.Normal(sd=1)}),
        ("logistic", {}),
    ],
)
def test_batched_values_and_slopes_are_the_density_s(family, options):
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.gamma(2, 2, 90))
    y = {"binomial": counts % 2, "gamma": counts + 0.5}.get(family, counts)
    table = pd.DataFrame({"y": y, "x": rng.random(90), "w": rng.integers(1, 4, 90)})
    posterior = bl.Model("y ~ x", table, family=family, **options)._problem.solution.posterior
    density, centre = posterior.density, posterior.mode.point
    steps = rng.standard_normal((2, 5, centre.shape[1])) @ posterior.laplace.root[0].T
    arguments = np.zeros(2, int), centre[[0, 0]], steps, np.zeros(2, bool)
    log, gradient = numerical(density.sloped_pairs)(*arguments)
    points = (centre + np.stack([steps, -steps], axis=1)).reshape(20, -1)
    np.testing.assert_allclose(log.ravel(), density.log(points), rtol=1e-9)
    for j, step in enumerate(1e-6 * np.eye(points.shape[1])[: density.sloped]):
        slope = (density.log(points + step) - density.log(points - step)) / 2e-6
        np.testing.assert_allclose(gradient[..., j].ravel(), slope, rtol=1e-4, atol=1e-4)


def visits(seed, wave=0.0):
    """Four counts for each of 110 subjects, whose own rates vary far more than Poisson noise."""
    rng = np.random.default_rng(seed)
    z = rng.random(110)
    x = rng.standard_normal(110) + wave * np.cos(12 * np.pi * z)
    rate = np.exp(2 - 2 * z + 0.2 * x + 0.8 * rng.standard_normal(110))
    return (
        pd.DataFrame({"x": x, "z": z, "rate": rate})
        .loc[np.arange(440) // 4]
        .pipe(lambda rows: rows.assign(y=rng.poisson(rows["rate"])))
    )


def size_of(table):
    return bl.Model("y ~ x + s(z)", table, family="poisson")._problem.sizes["s(z)"]


def test_noise_that_tied_rows_share_is_not_taken_for_signal():
    assert np.median([size_of(visits(seed)) for seed in range(15)]) <= 12


def test_a_target_s_real_dependence_on_z_still_sets_the_size():
    assert min(size_of(visits(seed, wave=2.0)) for seed in range(8)) >= 24
