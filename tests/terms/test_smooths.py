"""Bases, sizes and priors of smooths, against refitting by brute force and mgcv."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from simulated import REFERENCE, confounded, needs_reference

import bayeslin as bl
from bayeslin.models.regression.learnt import LENGTHS, SCALES
from bayeslin.terms.bases import BASES, Basis

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.sampled_from(list(BASES)), st.integers(2, 200), st.integers(1, 25), st.integers(0, 999))
def test_a_basis_is_orthonormal_and_nested_whatever_the_ties(kind, distinct, size, seed):
    rng = np.random.default_rng(seed)
    values = rng.lognormal(size=distinct)
    z = np.append(values, rng.choice(values[:3], 50))
    basis = Basis.learn(kind, z, np.ones(len(z)), size)
    columns = np.column_stack([np.ones(len(z)), basis(z)])
    assert 1 <= basis.size <= min(size, distinct - 1)
    np.testing.assert_allclose(columns.T @ columns / len(z), np.eye(basis.size + 1), atol=1e-3)
    np.testing.assert_allclose(columns[:, 1], stats.zscore(z), atol=1e-8)
    smaller = Basis.learn(kind, z, np.ones(len(z)), (basis.size + 1) // 2)
    np.testing.assert_allclose(smaller(z), basis(z)[:, : smaller.size], atol=1e-5)


@pytest.mark.parametrize("kind", BASES)
def test_every_basis_approximates_a_curve(kind):
    z = np.linspace(0, 3, 500)
    columns, curve = Basis.learn(kind, z, np.ones(500), 32)(z), np.sin(3 * z) + z**2
    assert (curve - columns @ (columns.T @ curve) / 500).std() < (0.08 if kind == "haar" else 0.01)


def sieve_columns(model, size):
    data = model.data
    return np.column_stack(
        [
            np.ones(len(data)),
            data["x"],
            model._problem.spec.smooths[0].basis(data["z"].to_numpy())[:, :size],
        ]
    )


def mallows_size(response, columns, fixed):
    """By refitting at every size."""
    fits = (
        columns[:, :k] @ np.linalg.lstsq(columns[:, :k], response)[0]
        for k in range(fixed + 1, columns.shape[1] + 1)
    )
    rss = np.array([((response - fit) ** 2).sum() for fit in fits])
    variance = rss[-1] / (len(response) - columns.shape[1])
    return 1 + np.argmin(rss + 2 * variance * np.arange(len(rss)))


@pytest.mark.parametrize("seed", range(4))
def test_sizes_are_those_of_refitting_at_every_size(seed):
    data = confounded(np.random.default_rng(seed), 200)
    model = bl.Model("y ~ x + s(z)", data)
    columns = sieve_columns(model, cap := int(200 / np.log(200)))
    for_y = mallows_size(data["y"], columns, 2)
    for_x = mallows_size(data["x"], np.delete(columns, 1, axis=1), 1)
    assert model.sizes == {"s(z)": min(2 * max(for_y, for_x), cap)}
    assert bl.Model("y ~ x + s(z, size='akaike')", data).sizes == {"s(z)": for_y}

    inverses = [np.linalg.pinv(columns[:, : 2 + k])[1] for k in range(1, cap + 1)]
    variance = np.linalg.lstsq(columns, data["y"])[1].item() / (200 - 2 - cap)
    path = [row @ data["y"] for row in inverses], [variance * row @ row for row in inverses]
    for rule in ("golubev", "goldenshluger_lepski"):
        chosen = bl.Model(f"y ~ x + s(z, size='{rule}')", data)
        assert chosen.sizes["s(z)"] == bl.cutoff.select_path(*path, rule=rule).cutoff
        assert chosen.mle().summary().loc["x", "estimate"] == pytest.approx(
            path[0][chosen.sizes["s(z)"] - 1]
        )


@pytest.mark.parametrize("prior", ["sobolev_all", "random_truncation_all"])
def test_a_learnt_prior_against_averaging_by_marginal_likelihood(prior):
    data = confounded(np.random.default_rng(1), 80)
    model = bl.Model(f"y ~ x + s(z, size=9, prior='{prior}')", data, scale=1.0)
    x, y, k = sieve_columns(model, 9), data["y"].to_numpy(), np.arange(2, 10)
    if prior == "sobolev_all":
        sds = [tau / k**2 for tau in SCALES]
    else:
        amplitude = np.sqrt(1 + (np.linalg.lstsq(x, y)[0][2:] ** 2).sum())
        sds = [amplitude / k * (k <= 1 + length) for length in np.unique(np.minimum(LENGTHS, 8))]
    evidence, means, variances = [], [], []
    for sd in sds:
        covariance = np.append([1e6] * 3, sd**2)  # wide enough to stand for flat
        marginal = np.eye(80) + (x * covariance) @ x.T
        evidence.append(-(np.linalg.slogdet(marginal)[1] + y @ np.linalg.solve(marginal, y)) / 2)
        gain = 1e6 * np.linalg.solve(marginal, x[:, 1])
        means.append(gain @ y)
        variances.append(
            np.linalg.inv(
                x[:, covariance > 0].T @ x[:, covariance > 0]
                + np.diag(1 / covariance[covariance > 0])
            )[1, 1]
        )
    shares = np.exp(evidence - np.max(evidence))
    shares /= shares.sum()
    row = model.fit("fast").summary().loc["x"]
    assert row["mean"] == pytest.approx(shares @ means, abs=1e-4)
    assert shares @ stats.norm.cdf(row["lower"], means, np.sqrt(variances)) == pytest.approx(
        0.025, abs=3e-4
    )


def test_the_default_size_covers_where_akaikes_does_not():
    data = confounded(np.random.default_rng(2), 200)
    k = np.arange(1, 101)
    curve = {"s(z)": lambda z: np.sqrt(0.5) * np.cos(np.pi * np.outer(z, k)) @ k**-1.5}
    model = bl.Model("y ~ x + s(z)", data)
    study = bl.coverage(
        model, {"Intercept": 0, "x": 1, "sigma": 1, **curve}, seed=1, compare=["akaike"], n_jobs=1
    )
    table = study.summary().set_index("interval")
    assert abs(table.loc["credible", "coverage"] - 0.95) < 4 * table.loc["credible", "mcse"]
    assert table.loc["plug_in_akaike", "coverage"] < 0.8


@pytest.mark.parametrize("family", ["gaussian", "poisson", "logistic"])
def test_a_smooths_value_at_a_point_is_covered(family):
    z = np.random.default_rng(3).random(300)
    model = bl.Model(
        "y ~ s(z)", {"z": z, "y": np.arange(300) % 5}, family=family, target=bl.at("z", 0.3)
    )
    truth = {"Intercept": 1, "s(z)": lambda z: np.sin(5 * z)} | (
        {} if family == "poisson" else {"sigma": 0.5}
    )
    study = bl.coverage(model, truth, replicates=200, seed=1, n_jobs=1)
    assert study.replicates["true_value"][0] == pytest.approx(np.sin(1.5) - np.sin(5 * z).mean())
    row = study.summary().set_index("interval").loc["credible"]
    assert abs(row["coverage"] - 0.95) < 0.06  # four MCSE


def test_a_true_smooths_level_goes_to_the_groups_when_there_is_no_intercept():
    rng = np.random.default_rng(8)
    data = {"z": rng.random(100), "g": ["a", "b"] * 50, "y": rng.normal(size=100)}
    truth = {"g[a]": 0, "g[b]": 1, "s(z)": lambda z: 2 * z, "sigma": 1}
    rows = bl.coverage(bl.Model("y ~ 0 + g + s(z)", data), truth, replicates=2, seed=1).replicates
    np.testing.assert_allclose(rows["true_value"].unique(), 2 * data["z"].mean() + np.arange(2))


def test_resampling_does_not_send_sizes_to_the_cap():
    rng = np.random.default_rng(4)
    data = pd.DataFrame(rng.normal(size=(400, 3)), columns=list("xyz"))
    study = bl.coverage(bl.Model("y ~ x + s(z)", data), "resample", replicates=40, seed=1)
    assert study.replicates["sieve_size"].median() < 15


def test_many_smooths_stay_linear_unless_the_data_object():
    rng = np.random.default_rng(5)
    data = pd.DataFrame(rng.normal(size=(600, 7)), columns=list("xabcdef"))
    data["y"] = data["x"] + data["a"] ** 2 + data["b"] + rng.normal(size=600)
    sizes = bl.Model("y ~ x + s(a) + s(b) + s(c) + s(d) + s(e) + s(f)", data).sizes
    assert sizes.pop("s(a)") >= 4
    assert set(sizes.values()) == {1}


def test_a_binding_cap_warns():
    z = np.linspace(0, 1, 60)
    noise = np.random.default_rng(6).normal(size=(2, 60))
    model = bl.Model("y ~ x + s(z)", {"z": z, "x": noise[0], "y": 5 * np.sin(35 * z) + noise[1]})
    with pytest.warns(bl.BayeslinWarning, match=r"s\(z\) is held to 14 terms"):
        model.mle()


def test_a_target_that_is_a_function_of_z_is_refused_but_a_long_tail_is_not():
    z, u, y = np.random.default_rng(7).normal(size=(3, 300))
    for formula, x in (("y ~ x + s(z)", np.sin(z)), ("y ~ z + s(z)", u)):
        with pytest.raises(bl.InputError, match="not identified given s"):
            bl.Model(formula, {"z": z, "x": x, "y": y})
    z = np.exp(1.5 * z)
    found = bl.Model("y ~ x + s(z)", {"z": z, "x": z**2 + u, "y": y}).mle().summary()
    assert found.loc["x", "se"] == pytest.approx(300**-0.5, rel=0.2)


def test_nhefs_is_within_half_a_standard_error_of_mgcv():
    """mgcv's REML fit gives 3.42 kg, with standard error 0.44."""
    formula = (
        "wt82_71 ~ qsmk + sex + race + C(education) + C(exercise) + C(active) + s(age) "
        "+ s(smokeintensity) + s(smokeyrs) + s(wt71)"
    )
    row = (
        bl.Model(formula, bl.datasets.load("nhefs"), target="qsmk")
        .fit("fast")
        .summary()
        .loc["qsmk"]
    )
    assert abs(row["mean"] - 3.42) < 0.22
    assert row["sd"] == pytest.approx(0.44, abs=0.02)


@needs_reference
@pytest.mark.parametrize("name", ["onions", "pension401k_plm", "pension401k_plm_one_smooth"])
def test_outside_data_are_within_half_a_standard_error_of_mgcv(name):
    entry = json.loads((REFERENCE / "r_reference.json").read_text())[name]
    model = bl.Model(entry["formula"], REFERENCE / entry["file"], target=entry["target"])
    mean = model.fit("fast").summary().loc[entry["target"], "mean"]
    assert abs(mean - entry["reml_estimate"]) < entry["reml_se"] / 2


def test_a_strong_poisson_target_does_not_inflate_the_sieve():
    """The mean varies with x at every z, so x's chance components look large unless allowed for."""
    rng, sizes = np.random.default_rng(1), []
    for _ in range(21):
        x, z = rng.standard_normal(1000), rng.random(1000)
        table = {"y": rng.poisson(np.exp(0.8 * x + z)), "x": x, "z": z}
        sizes.append(bl.Model("y ~ x + s(z)", table, family="poisson").sizes["s(z)"])
    assert np.median(sizes) < 30  # the cap is 60
