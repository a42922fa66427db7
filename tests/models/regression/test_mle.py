"""Estimates and errors against R, NIST and brute force."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize
from simulated import (
    LAWS,
    MEANS,
    PUBLISHED,
    REFERENCE,
    entries,
    log_density,
    needs_reference,
    regression,
)

import bayeslin as bl

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")

RAND = "mdvis ~ lncoins + idp + lpi + fmde + physlm + disea + C(health)"
R_ANSWERS = REFERENCE / "r_reference.json"
# R 4.2: lm, glm and MASS::glm.nb, with sandwich::vcovHC. Errors use the observed information.
FROM_R = [
    (
        "challenger",
        "damage ~ temperature",
        "binomial",
        "temperature",
        [-0.232162744218597, 0.108236521649286, 0.0997933471280687],
    ),
    (
        "engel",
        "foodexp ~ income",
        "gaussian",
        "income",
        [0.485178423676923, 0.0143663816630762, 0.0663895463544639],
    ),
    (
        "stackloss",
        "stackloss ~ airflow + watertemp + acidconc",
        "gaussian",
        "watertemp",
        [1.29528612438857, 0.368024265272703, 0.588753796732082],
    ),
    (
        "randhie",
        RAND,
        "poisson",
        "lncoins",
        [-0.0525351153544608, 0.00288398919785692, 0.0072122703430333],
    ),
    ("randhie", RAND, "negative_binomial", "lncoins", [-0.0579469530275845, 0.00608971357558118]),
]


@pytest.mark.parametrize(("name", "formula", "family", "target", "expected"), FROM_R)
def test_shipped_data_against_r(name, formula, family, target, expected):
    row = bl.Model(formula, bl.datasets.load(name), family=family).mle().summary().loc[target]
    np.testing.assert_allclose(row[: len(expected)], expected, rtol=1e-5)


def test_student_noise_against_an_em_fit():
    formula = "stackloss ~ airflow + watertemp + acidconc"
    mle = bl.Model(formula, bl.datasets.load("stackloss"), family="student_t", shape=4).mle()
    found = [mle.summary().loc["watertemp", "estimate"], mle.scales["sigma"]]
    np.testing.assert_allclose(found, [0.745268810864, 2.02453393318], rtol=1e-5)


@needs_reference
@pytest.mark.parametrize("entry", entries(R_ANSWERS, lambda e: e["kind"] == "glm"))
def test_outside_data_against_r(entry):
    options = {key: entry[key] for key in ("family", "link", "target")}
    model = bl.Model(entry["formula"], REFERENCE / entry["file"], **options)
    row = model.mle().summary().loc[entry["target"]]
    assert model.n_obs == entry["rows"]
    assert row["estimate"] == pytest.approx(entry["mle"], rel=1e-5)
    assert row["se"] == pytest.approx(entry.get("se_observed", entry["se"]), rel=1e-5)
    if "se_observed" not in entry:
        assert row["robust_se"] == pytest.approx(entry["se_hc3"], rel=1e-5)
    if "cluster" in entry:
        clustered = (
            model.with_data(REFERENCE / entry["file"], cluster=entry["cluster"]).mle().summary()
        )
        # R's figure is the plain sandwich, which the jackknife exceeds by the clusters' leverage.
        assert 1 < clustered.loc[entry["target"], "robust_se"] / entry["se_cluster"] < 1.2


@pytest.mark.parametrize("entry", entries(PUBLISHED / "nist.json"))
def test_seven_digits_of_nist(entry):
    found = bl.Model(entry["formula"], PUBLISHED / entry["file"]).mle().summary()
    certified = pd.DataFrame(entry["coefficients"]).T.loc[found.index]
    np.testing.assert_allclose(found["estimate"], certified["estimate"].astype(float), rtol=1e-7)
    exact_fit = entry["residual_sd"] == 0
    np.testing.assert_allclose(
        found["se"], certified["sd"].astype(float), rtol=1e-7, atol=1e-7 * exact_fit
    )


@needs_reference
@pytest.mark.parametrize("entry", entries(R_ANSWERS, lambda e: e["kind"] == "separated"))
def test_separation_spares_the_other_coefficients(entry):
    found = bl.Model(entry["formula"], REFERENCE / entry["file"], family="binomial").mle().summary()
    assert found.loc[entry["target"]].isna().all()
    for name, limit in entry["limits_of_other_coefficients"].items():
        np.testing.assert_allclose(
            found.loc[name, ["estimate", "se"]], [limit["mle"], limit["se"]], rtol=1e-5
        )


@pytest.mark.parametrize(
    ("family", "link"),
    [
        ("binomial", "cloglog"),
        ("exponential", "inverse"),
        ("gamma", "log"),
        ("negative_binomial", "log"),
        ("student_t", "identity"),
        ("logistic", "identity"),
    ],
)
def test_estimate_and_information_against_a_general_optimiser(family, link):
    model, truth = regression(family, link, n=200)
    data, mle = model.data, model.mle()
    x = np.column_stack([np.ones(200), data[["x0", "x1"]]])

    def loss(v):
        return -log_density(LAWS[family](MEANS[link](x @ v[:3]), *v[3:]), data["y"]).sum()

    options = {"xatol": 1e-6, "fatol": 1e-9, "maxfev": 5000}
    best = optimize.minimize(loss, list(truth.values()), method="Nelder-Mead", options=options).x
    np.testing.assert_allclose([*mle.summary()["estimate"], *mle.scales.values()], best, atol=2e-4)
    steps = 1e-3 * np.eye(len(best))
    hessian = [
        [
            (loss(best + a + b) + loss(best - a - b) - loss(best + a - b) - loss(best - a + b))
            / 4e-6
            for a in steps
        ]
        for b in steps
    ]
    covariance = np.linalg.inv(hessian)
    np.testing.assert_allclose(mle.summary()["se"], np.sqrt(np.diag(covariance))[:3], rtol=1e-3)
    efficient = np.linalg.inv(covariance[1:3, 1:3])
    np.testing.assert_allclose(mle.efficient_information, efficient, atol=2e-3 * efficient.max())


def test_cluster_errors_against_refits_without_each_cluster():
    rng = np.random.default_rng(0)
    group, x = rng.integers(12, size=90), rng.normal(size=90)
    y = x + rng.normal(size=12)[group] + rng.normal(size=90)
    found = bl.Model("y ~ x", {"x": x, "y": y, "g": group}, cluster="g").mle().summary()
    design = np.column_stack([np.ones(90), x])
    refits = np.array([np.linalg.lstsq(design[group != g], y[group != g])[0] for g in range(12)])
    changes = refits - found["estimate"].to_numpy()
    np.testing.assert_allclose(found["robust_se"], np.linalg.norm(changes, axis=0))


@pytest.mark.parametrize(
    ("family", "y", "bias"),
    [("poisson", [3, 5, 4, 8], -1 / 40), ("exponential", [1, 2, 4, 9], -1 / 8)],
)
def test_bias_of_a_log_mean(family, y, bias):
    """log(mean y) is short by half the squared coefficient of variation of mean y."""
    model = bl.Model("y ~ 1", {"y": y}, family=family)
    assert model._problem.solution.estimate.bias(model._problem.spec.reported)[
        0, 0
    ] == pytest.approx(bias, rel=1e-5)


def test_a_level_with_one_row_is_not_known_exactly():
    rng = np.random.default_rng(2)
    row = (
        bl.Model("y ~ g", {"y": rng.normal(size=200), "g": np.eye(200)[0]}).mle().summary().loc["g"]
    )
    assert row["robust_se"] == pytest.approx(row["se"], rel=1e-3)


def test_contrast_is_a_change_of_reference_level():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"arm": rng.choice(list("abc"), 90), "y": rng.poisson(3, 90)})
    target = bl.contrast({"arm[T.c]": 1, "arm[T.b]": -1})
    ours = bl.Model("y ~ arm", data, family="poisson", target=target).mle().summary()
    data["arm"] = pd.Categorical(data["arm"], list("bac"))
    theirs = bl.Model("y ~ arm", data, family="poisson").mle().summary()
    np.testing.assert_allclose(ours.loc["arm[T.c] - arm[T.b]"], theirs.loc["arm[T.c]"], rtol=1e-5)


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ nope", {}, "nope"),
        ("y ~ x", {"family": "poison"}, "Did you mean 'poisson'"),
        ("y ~ x", {"family": "binomial"}, "y must be 0 or 1.*row 3 has 2.*poisson"),
        ("I(y > 0) ~ x", {"family": "logistic"}, "binomial"),
        ("y ~ x + s(x, prior='normal')", {}, "sobolev"),
        ("y ~ x", {"family": "gamma"}, "above zero.*row 1"),
        ("y ~ x", {"link": "log"}, "Choose from: identity"),
        ("y ~ x", {"family": "poisson", "scale": 1}, "no scale.*gaussian"),
        ("y ~ x", {"scale": -1}, "scale must be a positive"),
        ("y ~ x + I(2 * x)", {}, "x"),
        ("y ~ x", {"target": "w"}, "Unknown coefficient 'w'"),
        ("y ~ x", {"target": 3}, "target must be"),
        ("y ~ x", {"target": bl.at("s(x)", 1)}, "no smooth"),
        ("y ~ x", {"prior": "wide"}, "flat, jeffreys"),
        ("y ~ x", {"prior": {"sigma": bl.priors.Normal()}}, "LogNormal"),
        ("y ~ x", {"prior": {"x": 3}}, "prior for x"),
        ("y ~ x", {"family": "negative_binomial", "prior": "jeffreys"}, "depend on its shape"),
    ],
)
def test_bad_input_names_the_cause(formula, options, words):
    with pytest.raises(bl.InputError, match=words):
        bl.Model(formula, {"x": [1.0, 2, 4, 3, 7], "y": [0, 1, 2, 1, 5]}, **options)
