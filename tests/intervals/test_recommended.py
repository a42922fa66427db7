"""Both steps together, as `model.intervals()` and the studies give them."""

import numpy as np
import pandas as pd
import pytest
from intervals.answers import ENDS, FIGURES, assert_same, r_entries, r_model
from scipy import stats
from simulated import LAWS, REFERENCE, needs_reference, regression, two_groups

import bayeslin as bl

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")


def grouped(seed=0, groups=10, size=8):
    rng = np.random.default_rng(seed)
    g = np.repeat(np.arange(groups), size)
    x, noise = rng.normal(size=(2, groups))[:, g] + rng.normal(size=(2, len(g)))
    table = pd.DataFrame({"g": g, "x": x, "y": x + noise, "w": rng.integers(1, 4, len(g))})
    return table.assign(count=rng.poisson(np.exp(table["y"] / 3)), event=table["y"] > 0)


def test_equal_clusters_give_students_interval_on_their_means():
    table = grouped().assign(x=lambda d: d["g"] % 2)
    means = table.groupby("g")["y"].mean()
    exact = stats.ttest_ind(means[1::2], means[::2]).confidence_interval()
    found = bl.Model("y ~ x", table, cluster="g").intervals().loc["x"]
    assert found["widened"] > 1
    np.testing.assert_allclose(found[ENDS].astype(float), exact)


def test_it_is_never_narrower_than_the_models():
    table = grouped().assign(g=lambda d: np.arange(80) // 2, y=lambda d: d["x"] + (-1) ** d.index)
    model = bl.Model("y ~ 1", table.assign(y=table["y"] - table["x"]), cluster="g")
    found = model.intervals().iloc[0]
    assert found["widened"] == 1
    assert found["upper"] == pytest.approx(stats.t.ppf(0.975, 79) / np.sqrt(79), rel=1e-5)


@needs_reference
@pytest.mark.parametrize(
    "entry",
    r_entries(lambda e: e["kind"] == "cluster" and "jackknife_se" in e["numbers"]),
)
def test_robust_se_is_rs_jackknife(entry):
    """R refits without each cluster. One Newton step does the same only for a linear model."""
    found = r_model(entry).mle().summary().loc[entry["target"], "robust_se"]
    within = entry["rtol"] if entry["family"] == "gaussian" else 0.04
    assert found == pytest.approx(entry["numbers"]["jackknife_se"], rel=within)


@pytest.mark.parametrize("cluster", [None, "g"])
@pytest.mark.parametrize(
    ("response", "family"),
    [("y", "gaussian"), ("event", "binomial"), ("count", "negative_binomial")],
)
def test_a_frequency_is_that_many_rows(response, family, cluster):
    table, options = grouped(), {"family": family, "cluster": cluster}
    short = bl.Model(f"{response} ~ x", table, weights="w", **options)
    long = bl.Model(f"{response} ~ x", table.loc[table.index.repeat(table["w"])], **options)
    assert_same(short.intervals(), long.intervals())


def test_a_small_table_of_trials_is_its_rows():
    long = pd.DataFrame(
        {"g": np.repeat([0, 1], 20), "s": np.arange(40) % 20 < np.repeat([2, 9], 20)}
    )
    found = two_groups([2, 9], [20, 20]).intervals()
    assert_same(found, bl.Model("s ~ g", long, family="binomial").intervals())


@pytest.mark.parametrize("successes", [[5, 80, 20, 90, 30, 95], [30, 45, 25, 50] * 4])
def test_rows_of_trials_that_vary_too_much_are_left_out_whole(successes):
    rows = np.arange(len(successes))
    table = pd.DataFrame({"s": successes, "n": 100, "x": rows, "row": rows})
    model = bl.Model("s | trials(n) ~ x", table, family="binomial")
    assert model.intervals()["widened"].item() > 2
    assert_same(model.intervals(), model.with_data(table, cluster="row").intervals(), 1e-3)


@pytest.mark.parametrize("truth", ["fitted", "resample"])
@pytest.mark.parametrize("cluster", [None, "g"])
@pytest.mark.parametrize(
    ("formula", "family"),
    [("y ~ x", "gaussian"), ("event ~ x", "binomial"), ("count ~ x", "negative_binomial")],
)
def test_a_study_measures_the_very_interval(formula, family, cluster, truth):
    model = bl.Model(formula, grouped(), family=family, cluster=cluster)
    study = bl.coverage(model, truth, replicates=10, seed=1, n_jobs=1)
    rows = study.replicates.query("interval == 'recommended'")
    for replicate in (0, 7):
        again = model.with_data(study.data(replicate)).intervals()
        assert_same(rows[rows["replicate"] == replicate], again, 1e-3)
    inside = rows["true_value"].between(rows["lower"], rows["upper"])
    assert inside.equals(rows["score"].abs() <= stats.norm.ppf(0.975))


@pytest.mark.parametrize("family", LAWS)
def test_units_and_order_change_nothing(family):
    model, _ = regression(family, n=25, seed=2)
    moved = model.data.assign(x0=model.data["x0"] * 1e6 + 1e7, x1=-model.data["x1"])[::-1]
    if family not in ("binomial", "poisson", "negative_binomial"):
        moved["y"] *= 1e-9
    before, after = model.intervals()[:1], model.with_data(moved).intervals()[:1]
    after[FIGURES] *= 1e15 if model._problem.spec.family.location else 1e6
    assert_same(before, after, 1e-3)


@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("count", "poisson")])
def test_no_interval_where_one_cluster_or_row_carries_the_target(response, family):
    table = grouped().assign(first=lambda d: d["g"] == 0, one=lambda d: d.index == 3)
    for column, cluster in ("first", "g"), ("one", None):
        found = bl.Model(
            f"{response} ~ x + {column}", table, family=family, cluster=cluster
        ).intervals()
        assert found["estimate"].notna().all()
        assert found[ENDS].isna().all(axis=1).tolist() == [False, True]


@pytest.mark.parametrize(
    ("response", "family", "link"),
    [("event", "binomial", "probit"), ("count", "negative_binomial", "log")],
)
def test_the_clusters_own_dummies_are_harmless_under_any_link(response, family, link):
    table = grouped(size=20)
    model = bl.Model(
        f"{response} ~ x + C(g)", table, family=family, link=link, cluster="g", target="x"
    )
    assert 1 <= model.intervals()["widened"].item() < 2


@needs_reference
def test_the_two_awkward_files():
    files = REFERENCE.parent / "cases" / "files"
    few = bl.Model("score ~ treated", files / "few_treated.csv", cluster="school").intervals()
    assert few["lower"].item() < 0 < few["upper"].item()
    model = bl.Model("y ~ site", files / "cluster_degenerate.csv", cluster="site")
    assert model.intervals()[ENDS].isna().all(axis=None)
    assert model.mle().summary()["robust_se"].isna().all()


def test_it_covers_where_the_credible_interval_does_not():
    """Twenty slopes on 200 binary rows."""
    model, truth = regression("binomial", n=200, slopes=(1.2, *[0.0] * 19), target="x0")
    found = bl.coverage(model, truth, replicates=600, seed=1, n_jobs=1).summary()
    coverage = found.set_index("interval")["coverage"]
    assert abs(coverage["recommended"] - 0.95) < 3 * np.sqrt(0.95 * 0.05 / 600)
    assert coverage["credible"] < 0.88
