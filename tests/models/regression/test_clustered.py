"""Cluster effects as large as the data allow, which move no row's own distribution."""

import numpy as np
import pytest
from scipy import stats

import bayeslin as bl
from bayeslin.models.regression.clustered import correlation_posterior


def test_the_posterior_of_the_correlation_against_dense_algebra():
    rng = np.random.default_rng(0)
    clusters = np.repeat(np.arange(9), rng.integers(2, 12, 9))
    x = np.column_stack([np.ones(len(clusters)), rng.normal(size=9)[clusters]])
    y = 0.6 * rng.normal(size=9)[clusters] + rng.normal(size=len(x))
    roots, heights = np.linspace(0.0005, 0.9995, 1000), []
    free = np.linalg.svd(x)[0][:, 2:]
    for root in roots:
        both = root**2 * (clusters[:, None] == clusters) + (1 - root**2) * np.eye(len(x))
        covariance, contrasts = free.T @ both @ free, y @ free
        squares = contrasts @ np.linalg.solve(covariance, contrasts)
        heights.append(-(np.linalg.slogdet(covariance)[1] + len(contrasts) * np.log(squares)) / 2)
    expected = np.average(roots**2, weights=np.exp(heights - np.max(heights)))
    assert correlation_posterior(x, y, clusters)[0].mean() == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(
    ("family", "draw"),
    [
        ("gaussian", lambda rng, eta: rng.normal(eta)),
        ("binomial", lambda rng, eta: rng.normal(2 * eta) > 0.5),
        ("poisson", lambda rng, eta: rng.poisson(np.exp(eta))),
    ],
)
def test_replicates_keep_their_means_and_take_the_datas_correlation(family, draw):
    rng, size = np.random.default_rng(1), 10
    group = np.repeat(np.arange(80), size)
    x, shock = np.arange(80) % 2, rng.normal(size=80)
    table = {"x": x[group], "g": group, "y": draw(rng, 0.4 * (x + shock)[group])}
    model = bl.Model("y ~ x", table, family=family, cluster="g")
    study = bl.coverage(model, replicates=300, seed=1, n_jobs=1)

    def correlation(table):
        by_arm = table["y"].astype(float).groupby(table["x"])
        scores = by_arm.transform(stats.zscore).to_numpy().reshape(-1, size)
        return (scores.sum(axis=1).var() / size - 1) / (size - 1)

    again = [study.data(each) for each in range(100)]
    assert np.mean([*map(correlation, again)]) == pytest.approx(correlation(model.data), abs=0.025)
    means = np.array([each["y"].mean() for each in again])
    assert abs(means.mean() - model.data["y"].mean()) < 4 * stats.sem(means)
    rows = study.summary().set_index("interval")
    inflated = np.sqrt(1 + (size - 1) * study.dependence.correlation)
    expected = {"credible": 2 * stats.norm.cdf(1.96 / inflated) - 1, "recommended": 0.95}
    for kind, coverage in expected.items():
        assert abs(rows.loc[kind, "coverage"] - coverage) < 3.5 * rows.loc[kind, "mcse"]
    assert expected["credible"] < 0.86


def test_a_table_of_frequencies_gets_cluster_effects_too():
    group = np.repeat(np.arange(12), 2)
    ones = np.random.default_rng(0).integers(2, 18, 12)
    counts = np.column_stack([20 - ones, ones]).ravel()
    table = {"g": group, "x": group % 2, "y": [0, 1] * 12, "n": counts}
    model = bl.Model("y ~ x", table, family="binomial", weights="n", cluster="g")
    assert bl.coverage(model, replicates=5, n_jobs=1).dependence.evident


def test_a_dummy_for_each_cluster_rules_out_cluster_effects():
    rng, group = np.random.default_rng(0), np.repeat(np.arange(12), 10)
    table = {"g": group, "h": group % 11, "x": rng.normal(size=120), "y": rng.normal(size=120)}
    for formula, added in {"y ~ x + C(g)": False, "y ~ x + C(h)": True}.items():
        model = bl.Model(formula, table, cluster="g", target="x")
        assert bool(bl.coverage(model, replicates=2, n_jobs=1).dependence) == added
