"""What a user can ask of a model with random effects."""

import numpy as np
import pandas as pd
import pytest
from grouped_data import SD, quiet, table
from scipy import special

import bayeslin as bl

pytestmark = quiet
ONE = {"seed": 1, "n_jobs": 1, "progress": False}


@pytest.fixture(scope="module")
def fit():
    data = table("binomial", groups=16, sizes=(8, 20))
    data["g"] = "ward " + data["g"].astype(str)
    targets = ["t", bl.effect("t", name="risk")]
    return bl.Model("y ~ t + x + (1 | g)", data, family="binomial", target=targets).fit(
        "fast", seed=1
    )


def drawn(fit):
    posterior = fit.idata.posterior.dataset.stack(sample=("chain", "draw"))
    return posterior["beta"].values, posterior["groups"].values[0], posterior["effects_g"][0]


def test_predictions_for_a_known_group_a_new_one_and_the_population(fit):
    (beta, sd, effects), z = drawn(fit), np.linspace(-8, 8, 161)[:, None]
    rows, eta = pd.DataFrame({"t": 1, "x": 2.0, "g": ["ward 3", "elsewhere"]}), [1, 1, 2] @ beta
    population = special.softmax(-(z[:, 0] ** 2) / 2) @ special.expit(eta + sd * z)
    own, new, mean, typical = (
        fit.predict(rows, groups=g) for g in (None, "new", "population", "typical")
    )
    assert own["new_group"].tolist() == [False, True]
    assert own["mean"][0] == pytest.approx(
        special.expit(eta + effects.sel(g_group="ward 3").values).mean()
    )
    assert own["mean"][1] == new["mean"][0] == pytest.approx(population.mean(), abs=0.01)
    assert mean["mean"][0] == pytest.approx(population.mean(), abs=1e-4)
    assert mean["sd"][0] == pytest.approx(population.std(), abs=1e-4)
    assert typical["mean"][0] == pytest.approx(special.expit(eta).mean())
    link = fit.predict(rows.drop(columns="g"), kind="link")
    assert link["sd"][0] == pytest.approx(np.sqrt(eta.var() + (sd**2).mean()), rel=0.05)


def test_an_effect_averages_over_the_groups(fit):
    (beta, sd, _), x = drawn(fit), fit.model.data[["x"]].to_numpy()
    z = np.linspace(-6, 6, 25)
    weights, base = special.softmax(-(z**2) / 2), beta[0] + x * beta[2]
    risks = [
        sum(
            w * special.expit(base + t * beta[1] + sd * at).mean(0)
            for w, at in zip(weights, z, strict=True)
        )
        for t in (0, 1)
    ]
    ends, found = np.quantile(risks[1] - risks[0], [0.025, 0.975]), fit.summary().loc["risk"]
    np.testing.assert_allclose(found[["lower", "upper"]], ends, atol=0.15 * found["sd"])
    np.testing.assert_allclose(
        fit.effects("t")[["lower", "upper"]].iloc[0], ends, atol=0.02 * found["sd"]
    )
    truth = {"Intercept": 0.0, "t": 1.0, "x": 0.0, SD: 2.0}
    rows = bl.coverage(fit.model, truth, replicates=2, **ONE).replicates.query("target == 'risk'")
    assert rows["true_value"].iloc[0] == pytest.approx(
        weights @ special.expit(1 + 2 * z) - 0.5, abs=1e-4
    )


def test_the_intraclass_correlation_is_the_groups_share(fit):
    found = fit.model.mle().groups()
    assert found["icc(g)"] == pytest.approx(found[SD] ** 2 / (found[SD] ** 2 + np.pi**2 / 3))
    assert "icc(g)" in str(fit)


def test_a_saved_fit_answers_as_before(tmp_path):
    prior = {"sd(x | g)": bl.priors.HalfNormal(1), "cor(Intercept, x | g)": bl.priors.LKJ(2)}
    model = bl.Model("y ~ t + (1 + x | g) + (1 | h) + s(x)", table(groups=12), prior=prior)
    fit = model.fit("fast", seed=1, draws=100)
    fit.save(tmp_path / "fit.nc")
    loaded = bl.load(tmp_path / "fit.nc")
    for name in ("summary", "groups", "group_effects", "predict"):
        pd.testing.assert_frame_equal(getattr(loaded, name)(), getattr(fit, name)())


def test_pointwise_groups_hold_the_effects():
    fit = bl.Model("y ~ x + (1 | g)", table(sd=3.0)).fit("fast", seed=1, posterior_predictive=True)
    mean, found = (
        fit.idata.posterior_predictive["y"].mean(("chain", "draw")),
        fit.predict(kind="observation"),
    )
    assert (np.abs(mean - found["mean"]) < 5 * found["sd"] / np.sqrt(4000)).all()


def test_the_plot_orders_the_groups(fit):
    ax = bl.plots.group_effects(fit)
    order = fit.group_effects()["mean"].sort_values().index.get_level_values("group")
    assert [label.get_text() for label in ax.get_yticklabels()] == list(order)


@pytest.mark.parametrize("truth", ["fitted", "resample"])
@pytest.mark.parametrize(
    ("family", "effects"),
    [("gaussian", "(1 + x | g)"), ("gaussian", "(1 | outer / g)"), ("poisson", "(1 | g)")],
)
def test_a_replicate_is_the_fit_of_its_own_table(family, effects, truth):
    model = bl.Model(
        f"y ~ t + x + {effects}",
        table(family, groups=30, sd=0.4, slope=0.3),
        family=family,
        target="x",
    )
    study = bl.coverage(model, truth, replicates=3, **ONE)
    rows, again = (
        study.replicates.query("replicate == 2").set_index("interval"),
        model.with_data(study.data(2)),
    )
    mle, ends = again.mle().summary().loc["x"], ["lower", "upper"]
    assert rows.loc["wald", "estimate"] == pytest.approx(mle["estimate"], abs=0.01 * mle["se"])
    expected = {"credible": again.fit("fast", seed=1).summary(), "recommended": again.intervals()}
    for name, found in expected.items():
        assert np.abs(rows.loc[name, ends] - found.loc["x", ends]).max() < 0.08 * mle["se"]


def test_few_clusters_defeat_wald_and_not_the_recommended_interval():
    model = bl.Model("y ~ t + (1 | g)", table(groups=6, sizes=(3, 40)))
    truth = {"Intercept": 0.0, "t": 0.5, "sigma": 1.0, SD: 0.8}
    found = bl.coverage(model, truth, replicates=1024, **ONE).summary().set_index("interval")
    assert found.loc["wald", "coverage"] < 0.91
    assert abs(found.loc["recommended", "coverage"] - 0.95) < 4 * found.loc["recommended", "mcse"]


def test_a_slope_that_is_left_out_widens_the_interval_and_is_named():
    model = bl.Model("y ~ x + (1 | g)", table(groups=20, slope=1.0, sizes=(15, 16)))
    assert model.intervals().loc["x", "widened"] > 2
    assert any("random slope" in each for each in model.mle().doubts)
    assert not bl.Model("y ~ x + (1 + x | g)", model.data).mle().doubts


def test_a_variance_of_zero_is_explained_and_not_taken_as_known():
    data = table(groups=8, sd=0.0, sizes=(6, 7))
    data["y"] -= 0.9 * data.groupby("g")["y"].transform("mean")
    model, pooled = bl.Model("y ~ t + (1 | g)", data), bl.Model("y ~ t", data)
    with pytest.warns(bl.BayeslinWarning, match="estimated at zero"):
        mle = model.mle()
    assert mle.groups()[SD] == 0
    assert any("only 8 groups" in each for each in mle.doubts)
    np.testing.assert_allclose(mle.summary()["se"], pooled.mle().summary()["se"], rtol=1e-4)
    fit = model.fit("fast", seed=1)
    assert fit.summary().loc["t", "sd"] > 1.1 * mle.summary().loc["t", "se"]
    check = bl.check(fit, seed=1)
    assert np.isnan([check.joint.value, check.summary().loc["t", "tv_predicted"]]).all()


def test_separated_data_get_an_interval():
    data = table("binomial", groups=10)
    model = bl.Model("y ~ t + x + (1 | g)", data.assign(y=data["y"] | data["t"]), family="binomial")
    assert model.mle().summary()["estimate"].isna().tolist() == [False, True, False]
    assert 0 < model.intervals().loc["t", "lower"] < model.intervals().loc["t", "upper"] < 30


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_weighted_row_is_that_many_rows(family):
    data = table(family).assign(w=lambda d: 1 + d["h"] % 2)
    short = bl.Model("y ~ t + x + (1 | g)", data, family=family, weights="w")
    long = bl.Model(short.formula, data.loc[data.index.repeat(data["w"])], family=family)
    np.testing.assert_allclose(short.mle().summary(), long.mle().summary(), rtol=1e-3)
    pd.testing.assert_frame_equal(short.intervals(), long.intervals(), atol=0.01)


def test_a_smooth_of_a_group_level_variable_leaves_groups_to_spare():
    model = bl.Model("y ~ x + s(g) + (1 | g)", table(groups=20, sd=2.0))
    assert model.sizes["s(g)"] <= 5
    assert bl.coverage(model, replicates=8, **ONE).summary()["failed"].sum() == 0


def test_a_report():
    report = bl.report(
        bl.Model("y ~ t + (1 | g)", table(groups=20)), method="fast", replicates=64, **ONE
    )
    assert report.summary().loc["t", "lower"] == report.fit.model.intervals().loc["t", "lower"]
    assert set(report.studies) == {"fitted", "resample"}


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x + (1 | g)", {"family": "student_t"}, "cluster='g'"),
        ("y ~ x + (1 | g)", {"sampling_weights": "w"}, "sampling weights"),
        ("y ~ x + (1 | g)", {"prior": "matching", "target": "x"}, "Leave prior unset"),
        ("y ~ x + C(g) + (1 | g)", {}, "already give every group"),
        ("y ~ x + (1 | row)", {}, "told from the noise"),
        ("y ~ x + (1 | w)", {}, "one group"),
        ("y ~ x + (1 | g) + (1 + x | g)", {}, r"\(0 \+ x \| g\)"),
        ("y ~ t + s(x, prior='sobolev') + (1 | g)", {}, "cannot learn"),
    ],
)
def test_what_cannot_be_fitted_is_refused(formula, options, message):
    with pytest.raises(bl.InputError, match=message):
        bl.Model(formula, table().assign(w=2.0, row=lambda d: d.index), **options)


def test_what_cannot_be_asked_is_refused():
    data = table()
    crossed, plain = bl.Model("y ~ x + (1 | g) + (1 | h)", data), bl.Model("y ~ x", data)
    constant = bl.Model("y ~ x + (1 | g)", data.assign(y=np.sin(data["g"])))
    asked = {
        "Crossed": lambda: bl.coverage(crossed, "resample", replicates=2, **ONE),
        "independent rows": crossed.bounds,
        "no random effects": plain.fit("fast", seed=1).groups,
        "no noise": lambda: constant.fit("fast"),
        "no maximum": constant.mle,
    }
    for message, ask in asked.items():
        with pytest.raises(bl.InputError, match=message):
            ask()


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_one_cluster_that_crosses_the_groups_and_carries_the_target_gives_no_interval(family):
    data = table(family, groups=12).assign(one=lambda d: 1 * (d["h"] == 0))
    found = bl.Model("y ~ one + x + (1 | g)", data, family=family, cluster="h").intervals()
    assert found["lower"].isna().tolist() == [True, False]
    assert "carries" in found.loc["one", "note"]


def test_nor_does_it_when_that_cluster_is_separated():
    data = table("poisson", groups=12).assign(one=lambda d: 1 * (d["h"] == 0))
    data["y"] *= 1 - data["one"]
    found = bl.Model("y ~ one + x + (1 | g)", data, family="poisson", cluster="h").intervals()
    assert found["lower"].isna().tolist() == [True, False]
