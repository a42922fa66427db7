"""Coverage against enumeration and closed forms, and replicates against single fits."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from simulated import regression, two_groups

import bayeslin as bl

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")


def by_interval(study, target=None):
    table = study.summary()
    return table[table["target"] == (target or table["target"][0])].set_index("interval")


def test_a_two_group_table_against_enumeration():
    n, chances, b = 14, np.array([0.35, 0.7]), np.linspace(-14, 14, 1401)
    effect = np.diff(special.logit(chances)).item()
    exact = dict.fromkeys(["credible", "wald", "separated"], 0.0)
    for counts in product(range(n + 1), repeat=2):
        chance = stats.binom.pmf(counts, n, chances).prod()
        if chance < 1e-7:
            continue
        if {0, n} & set(counts):
            exact["separated"] += chance
            continue
        cells = np.array([*counts, *(n - np.array(counts))])
        estimate = np.log(cells[1] * cells[2] / (cells[0] * cells[3]))
        exact["wald"] += chance * (abs(estimate - effect) < 1.959964 * np.sqrt((1 / cells).sum()))
        # Each group's chance is beta distributed, so P(effect < its true value) is one integral.
        first = stats.beta.pdf(special.expit(b), cells[0], cells[2]) * stats.logistic.pdf(b)
        below = np.trapezoid(
            first * stats.beta.cdf(special.expit(b + effect), cells[1], cells[3]), b
        )
        exact["credible"] += chance * (0.025 < below < 0.975)

    truth = {"Intercept": special.logit(chances[0]), "g": effect}
    study = bl.coverage(
        two_groups([5, 9], [n, n], prior="flat"), truth, replicates=3000, seed=1, n_jobs=1
    )
    table = by_interval(study)
    for kind in ("credible", "wald"):
        assert abs(table.loc[kind, "coverage"] - exact[kind]) < 3.5 * table.loc[kind, "mcse"]
    assert stats.binomtest(int(table.loc["wald", "failed"]), 3000, exact["separated"]).pvalue > 1e-3
    assert (
        table.loc["credible", "failed"] == table.loc["wald", "failed"]
    )  # a flat prior has no fallback


def test_gaussian_intervals_cover_as_students_t_says_at_every_level():
    model, truth = regression("gaussian", n=9)
    study = bl.coverage(model, truth, replicates=4000, seed=1)
    for row in (
        study.by_level().query("target == 'x0' and interval in ('credible', 'wald')").itertuples()
    ):
        wald = 2 * stats.t.cdf(stats.norm.ppf((1 + row.level) / 2), 6) - 1
        assert (
            abs(row.coverage - (row.level if row.interval == "credible" else wald)) < 4 * row.mcse
        )
    # The ellipsoid has the posterior's covariance, 6/4 of the usual one, and a chi-square radius.
    exact = stats.f.cdf(stats.chi2.ppf(0.95, 2) * 1.5 / 2, 2, 6)
    assert abs(study.joint["coverage"] - exact) < 4 * study.joint["mcse"]


def awkward_model(kind):
    rng = np.random.default_rng(5)
    data = pd.DataFrame({"x": rng.normal(size=90), "z": rng.random(90), "t": rng.uniform(1, 2, 90)})
    data = data.assign(
        y=rng.poisson(3, 90), n=12, w=rng.integers(1, 4, 90), g=rng.integers(25, size=90)
    )
    return {
        "offset": lambda: bl.Model("y ~ x + offset(log(t))", data, family="poisson"),
        "trials": lambda: bl.Model("y | trials(n) ~ x", data, family="binomial"),
        "weights": lambda: bl.Model("y ~ x", data, family="negative_binomial", weights="w"),
        "table": lambda: bl.Model(
            "I(y > 2) ~ x", data.assign(w=10**6 * data["w"]), family="binomial", weights="w"
        ),
        "clusters": lambda: bl.Model("log(t) ~ x", data, cluster="g"),
        "smooth": lambda: bl.Model("t ~ x + s(z)", data),
    }[kind]()


@pytest.mark.parametrize(
    ("kind", "truth"),
    [
        *product(["offset", "trials", "weights", "table", "clusters"], ["fitted", "resample"]),
        ("smooth", "fitted"),
    ],
)
def test_a_replicate_is_a_fit_to_its_own_table(kind, truth):
    model = awkward_model(kind)
    study = bl.coverage(model, truth, replicates=40, seed=1)
    rows = study.replicates.query("replicate == 17").set_index("interval")
    again = model.with_data(study.data(17))
    found = [rows.loc["wald", "estimate"], *rows.loc[["wald", "robust"], "scale"]]
    np.testing.assert_allclose(found, again.mle().summary().loc["x"], rtol=1e-5)
    fit = again.fit("fast", seed=1)
    error = np.hypot(fit.mcse["x"], rows.loc["credible", "endpoint_mcse"]) + 1e-9
    gaps = rows.loc["credible", ["lower", "upper"]] - fit.summary().loc["x", ["lower", "upper"]]
    assert gaps.abs().max() < 4 * error


def test_a_lost_level_costs_its_column_and_not_the_replicate():
    model, _ = regression("poisson", n=60)
    data = model.data.assign(site=["rare"] + ["usual"] * 30 + ["west"] * 29, y=model.data["y"] + 1)
    model = bl.Model("y ~ x0 + site", data, family="poisson")
    study = bl.coverage(model, "resample", replicates=60, seed=1)
    lost = [i for i in range(60) if "rare" not in set(study.data(i)["site"])]
    assert by_interval(study, "x0")["failed"].max() == 0
    assert by_interval(study, "site[T.west]")["failed"].min() == len(lost) > 10
    row = study.replicates.query("replicate == @lost[0] and target == 'x0' and interval == 'wald'")
    alone = model.with_data(study.data(lost[0])).mle().summary().loc["x0"]
    np.testing.assert_allclose(
        row[["estimate", "scale"]].iloc[0], alone[["estimate", "se"]], rtol=1e-5
    )


def test_separated_replicates_take_the_fallback_and_stay_in_the_denominator():
    study = bl.coverage(two_groups([2, 5], [6, 6]), replicates=200, seed=1)
    separated = sum(study.data(i)["s"].isin([0, 6]).any() for i in range(200))
    table = by_interval(study)
    assert table.loc["wald", "failed"] == separated > 50
    assert table.loc["wald", "coverage"] <= 1 - separated / 200
    assert table.loc["credible", "failed"] == 0


@pytest.mark.parametrize(
    ("truth", "words"),
    [
        ({"Intercept": 0, "x0": 1, "x1": 0}, "lacks shape"),
        ({"Intercept": 0, "x0": 1, "x1": 0, "shape": -1}, "shape must be above 0"),
        ({"Intercept": 0, "x0": 1, "x1": 0, "shape": 1, "x2": 0}, "Unknown parameter"),
        ({"Intercept": 900, "x0": 1, "x1": 0, "shape": 1}, "cannot simulate"),
        ("bootstrap", "fitted, resample"),
    ],
)
def test_a_bad_truth_is_refused(truth, words):
    with pytest.raises(bl.InputError, match=words):
        bl.coverage(regression("gamma")[0], truth)
