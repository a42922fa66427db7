"""Noise that rows with one value of z share."""

import numpy as np
import pandas as pd
import pytest

import bayeslin as bl

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")


def visits(seed, subjects=110, shared=1.0, family="gaussian"):
    rng = np.random.default_rng(seed)
    z, x, effect = rng.random(subjects), *rng.standard_normal((2, subjects))
    table = pd.DataFrame({"z": z, "x": x, "eta": 2 - 3 * z + 0.5 * x + shared * effect})
    table = table.loc[np.arange(4 * subjects) // 4].reset_index(names="subject")
    draw = rng.poisson(np.exp(table["eta"])) if family == "poisson" else rng.normal(table["eta"])
    return table.assign(y=draw)


def model_of(table, **options):
    return bl.Model("y ~ x + s(z)", table, **options)


def test_the_robust_error_is_that_of_refitting_without_each_tie():
    table = visits(0)
    model = model_of(table)
    terms = model._problem.spec.smooths[0].basis(table["z"].to_numpy())[:, : model.sizes["s(z)"]]
    columns, y = np.column_stack([table["x"], np.ones(440), terms]), table["y"].to_numpy()
    whole, *slopes = (
        np.linalg.lstsq(columns[kept], y[kept])[0][0]
        for kept in (table["subject"] != left for left in range(-1, 110))
    )
    found = model.mle().summary().loc["x", "robust_se"]
    assert found == pytest.approx(np.linalg.norm(slopes - whole))


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_the_interval_covers_without_being_told_of_the_subjects(family):
    """By rows it covers 0.72 and 0.55."""
    found = pd.concat(
        model_of(visits(seed, 40, family=family), family=family).intervals() for seed in range(100)
    )
    covered = (found["lower"] < 0.5) & (found["upper"] > 0.5)
    assert covered.mean() > 0.95 - 3 * np.sqrt(0.95 * 0.05 / 100)


def test_few_subjects_do_not_send_the_size_to_the_cap():
    assert np.median([model_of(visits(seed, 40)).sizes["s(z)"] for seed in range(9)]) <= 10


def test_a_weighted_row_is_that_many_rows():
    table = visits(1).assign(count=np.arange(440) % 3 + 1)
    spelt = table.loc[table.index.repeat(table["count"])]
    pd.testing.assert_frame_equal(
        model_of(table, weights="count").intervals(), model_of(spelt).intervals()
    )


def test_it_warns_and_resamples_whole_ties():
    model = model_of(visits(2))
    with pytest.warns(bl.BayeslinWarning, match="one value of z share noise"):
        model.fit("fast", seed=1)
    named = model_of(visits(2), cluster="subject")
    studies = [bl.coverage(each, "resample", replicates=200, seed=1) for each in (model, named)]
    assert (studies[0].data(0).groupby("z").size() % 4 == 0).all()
    mine, theirs = (
        each.replicates.query("interval == 'recommended'").eval("upper - lower").mean()
        for each in studies
    )
    assert mine == pytest.approx(theirs, rel=0.05)
    credible = studies[0].replicates.query("interval == 'credible'")
    assert credible.eval("lower < true_value < upper").mean() < 0.88


def test_independent_rows_are_left_alone():
    model = model_of(visits(3, shared=0))
    assert not any("share noise" in doubt for doubt in model._problem.doubts())
    for truth in ("fitted", "resample"):
        study = bl.coverage(model, truth, replicates=100, seed=1)
        widths = study.replicates.eval("upper - lower").groupby(study.replicates["interval"]).mean()
        assert widths["recommended"] < 1.1 * widths["wald"]
    assert (study.data(0).groupby("z").size() % 4).any()


def test_subjects_that_only_two_variables_tell_apart():
    """Neither has enough values to be looked into alone."""
    table = visits(4, 60).assign(z=lambda rows: (rows["z"] * 15).round(), u=np.arange(240) // 16)
    model = bl.Model("y ~ x + s(z) + s(u)", table)
    sized = "y ~ x + s(z, size={}) + s(u, size={})".format(*model.sizes.values())
    named = bl.Model(sized, table, cluster="subject")
    assert any("one value of z and u share noise" in each for each in model._problem.doubts())
    mine, theirs = (each.intervals().eval("upper - lower").item() for each in (model, named))
    assert mine == pytest.approx(theirs, rel=0.15)


@pytest.mark.parametrize("subjects", [14, 80])
def test_named_clusters_size_a_smooth_that_varies_only_between_them(subjects):
    """Whole years of age tie some subjects, which hides what each one's visits share."""
    tables = (visits(seed, subjects).eval("z = floor(60 * z)") for seed in range(9))
    models = [model_of(table, cluster="subject") for table in tables]
    assert np.median([each.sizes["s(z)"] for each in models]) <= min(10, subjects / 3)
    assert all(np.isfinite(each.intervals()["lower"].item()) for each in models)


def covered(tables):
    found = pd.concat(model_of(table).intervals() for table in tables)
    return ((found["lower"] < 0.5) & (found["upper"] > 0.5)).mean()


def test_ties_that_hold_several_subjects():
    """The smooth gets a term for each tie, and by rows the interval covers about 0.7."""
    tables = (visits(seed, 150).eval("z = floor(45 * z)") for seed in range(100))
    assert covered(tables) > 0.95 - 3 * np.sqrt(0.95 * 0.05 / 100)


def test_ties_that_confound_a_target_which_varies_within_them():
    """Were what they share taken for noise, the interval would cover a quarter of the time."""

    def table(seed):
        rng = np.random.default_rng(seed)
        shared = rng.normal(size=45)[z := rng.integers(45, size=400)]
        x = rng.normal(1.5 * shared)
        return pd.DataFrame({"x": x, "z": z, "y": rng.normal(0.5 * x + shared)})

    assert covered(map(table, range(100))) > 0.95 - 3 * np.sqrt(0.95 * 0.05 / 100)
