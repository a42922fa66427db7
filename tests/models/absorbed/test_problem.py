"""What is refused, what is reported, and the studies."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from panels import pairs, panel

import bayeslin as bl
from bayeslin.api.models import problem_of

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")
MODELS = [
    ("y ~ x + z | firm + year", {}),
    ("y ~ x + z | firm + year", {"cluster": "region", "weights": "copies"}),
    ("y ~ x + s(z) | firm", {"cluster": "firm"}),
    ("y ~ x + z | year", {"weights": "copies"}),
    ("count ~ x + offset(log(exposure)) | firm + year", {"family": "poisson"}),
    ("event ~ x + z | firm", {"family": "binomial"}),
]


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x + region | firm + year", {}, "'region' is absorbed by the effects of firm:"),
        ("y ~ x + I(0.1 * year + 1e9) | firm + year", {}, "absorbed by the effects of year:"),
        ("y ~ x + I(firm - year) | firm + year", {}, "absorbed by the effects of .* together"),
        ("y ~ x + I(x + year) | firm + year", {}, "linear combination of 'x'"),
        ("y ~ x + s(year) | firm + year", {}, "'year' is absorbed"),
        ("event ~ x + C(region) | firm", {"family": "binomial"}, r"'C\(region\).* is absorbed"),
        ("I(0.1 * region) ~ x | firm + year", {}, "nothing is left to explain"),
        ("y ~ x | firm:year", {}, "leave nothing to estimate"),
        ("event ~ x | firm:year", {"family": "binomial"}, "no level has both outcomes"),
        ("event ~ x | firm + year", {"family": "binomial"}, r"one factor only.*C\(year\)"),
        ("event ~ x | firm", {"family": "binomial", "link": "probit"}, "probit link"),
        ("count ~ x | firm", {"family": "negative_binomial"}, 'family="poisson" has'),
        ("y | event(event) ~ x | firm", {}, "censored"),
        ("y ~ x + (1 | year) | firm", {}, "both random and absorbed"),
        ("y ~ x | firm", {"sampling_weights": "exposure"}, "sampling_weights="),
        ("count ~ x | firm", {"family": "poisson", "prior": "jeffreys"}, "only for a Gaussian"),
        ("count ~ x + s(z, prior='sobolev') | firm", {"family": "poisson"}, "only for a Gaussian"),
        ("count ~ x | firm", {"family": "poisson", "target": bl.effect("x")}, "absorbed effects"),
        (
            "event ~ I(1 * (x > 0)) | firm",
            {"family": "binomial", "target": bl.effect("x", values=(-1, 1), scale="odds_ratio")},
            "absorbed effects",
        ),
    ],
)
def test_what_cannot_be_done_is_refused(formula, options, message):
    with pytest.raises(bl.InputError, match=message):
        bl.Model(formula, panel(), **options)


def test_theory_for_independent_rows_is_refused():
    model = bl.Model("y ~ x | firm", panel())
    truth = {"x": 0, "sigma": 1}
    for call in (
        model.bounds,
        lambda: model.panov_center(truth),
        lambda: bl.plan(model.formula, model.data, truth=truth),
    ):
        with pytest.raises(bl.InputError, match=r"\+ C\("):
            call()


def test_levels_with_no_information_are_listed_and_change_nothing():
    table = panel(level=2.0)
    extra = {"firm": [50, 51, 51, 52, 52], "year": [0, 1, 2, 3, 9], "count": [4, 0, 0, 2, 7]}
    longer = pd.concat([table, pd.DataFrame(extra).assign(x=[1, 2, 3, 4, 5])], ignore_index=True)
    model = bl.Model("count ~ x | firm + year", longer, family="poisson")
    assert model.uninformative().to_numpy().tolist() == [
        ["firm", 50, 1, "a single row"],
        ["firm", 51, 2, "only zeros"],
        ["firm", 52, 2, "no row that the other effects leave free"],
        ["year", 9, 1, "a single row"],
    ]
    assert f"5 of {len(longer)}" in str(model)
    assert model.with_data(table).uninformative().empty
    assert_allclose(model.mle().summary(), model.with_data(table).mle().summary())
    assert model.mle().dispersion == pytest.approx(model.with_data(table).mle().dispersion)


def test_levels_without_rows_are_no_levels():
    table = panel()
    spare = table.assign(firm=pd.Categorical(table["firm"], range(-2, 20)))
    spare.loc[table["firm"] == 13, "x"] = np.nan
    model = bl.Model("event ~ x | firm", spare, family="binomial")
    kept = model.with_data(table[table["firm"] < 13])
    assert_allclose(model.mle().summary(), kept.mle().summary())
    assert len(model.uninformative()) == len(kept.uninformative())


def test_zeros_that_two_factors_fit_exactly_are_left_out():
    table = panel(level=2.0).assign(year=lambda t: t["year"] + 10 * (t["firm"] > 6))
    bridge = pd.DataFrame({"firm": [0], "year": [11], "count": [0], "x": [9.0]})
    model = bl.Model("count ~ x | firm + year", pd.concat([table, bridge]), family="poisson")
    assert "the effects fit them exactly" in " ".join(str(model).split())
    assert_allclose(model.mle().summary(), model.with_data(table).mle().summary())


def test_a_second_factor_of_many_levels_counts_without_a_test():
    firm, year = np.divmod(np.arange(360), 30)
    x, y = np.random.default_rng(0).normal(size=(2, 360))
    table = {"firm": firm, "year": year, "x": x, "y": y}
    model = bl.Model("y ~ x | firm + year", table)
    by_firm, by_year = (
        model.with_data(table, cluster=each).intervals() for each in ("firm", "year")
    )
    assert not model.mle().doubts and by_firm.loc["x", "upper"] > by_year.loc["x", "upper"]
    assert model.intervals().loc["x", "upper"] == pytest.approx(by_firm.loc["x", "upper"])


def test_serial_correlation_without_clusters_is_allowed_for_or_named():
    rng = np.random.default_rng(0)
    firm, year = np.divmod(np.arange(60 * 15), 15)
    noise = rng.normal(size=(2, 60, 15))
    for (x, y), drifts in ((noise.cumsum(axis=2), True), (noise, False)):
        table = pd.DataFrame({"firm": firm, "year": year, "x": x.ravel(), "y": y.ravel()})
        model = bl.Model("y ~ x | year + firm", table)
        assert any("one firm vary together" in doubt for doubt in model.mle().doubts) == drifts
        assert (model.intervals().loc["x", "widened"] > 1.5) == drifts
    firm, year = np.divmod(np.arange(900), 150)
    x, y = noise.reshape(2, 6, 150).cumsum(axis=2).reshape(2, -1)
    long = bl.Model("y ~ x | year + firm", {"firm": firm, "year": year, "x": x, "y": y})
    assert any("Set cluster='firm'" in doubt for doubt in long.mle().doubts)
    assert_allclose(
        long.intervals()["upper"], long.with_data(long.data, cluster="firm").intervals()["upper"]
    )


@pytest.mark.parametrize("truth", ["fitted", "resample"])
@pytest.mark.parametrize(("formula", "options"), MODELS)
def test_a_replicate_is_the_analysis_of_its_own_table(formula, options, truth, monkeypatch):
    monkeypatch.setattr(
        type(problem_of(model := bl.Model(formula, panel(20, level=0.0), **options))),
        "batch_size",
        4,
    )
    study = bl.coverage(model, truth, replicates=4, seed=1, n_jobs=1)
    rows = study.replicates.query("interval == 'recommended' and replicate == 2")
    again = model.with_data(study.data(2))
    if model.sizes:  # a resample's copies change its basis and its size
        assert abs(rows["estimate"].iloc[0] - again.intervals()["estimate"].iloc[0]) < 0.3
        return
    ends = ["estimate", "lower", "upper"]
    assert_allclose(rows[ends], again.intervals()[ends], atol=2e-3)


def test_a_resample_that_loses_a_target_keeps_the_others():
    table = panel(12).assign(law=lambda t: 1 * ((t["firm"] == 3) & (t["year"] > 2)))
    model = bl.Model("y ~ law + x | firm + year", table, cluster="firm")
    rows = bl.coverage(model, "resample", replicates=30, seed=1, n_jobs=1).replicates
    lost = rows.query("interval == 'wald'").groupby("target", observed=True)["estimate"]
    assert 2 < 30 - lost.count()["law"] < 20
    assert lost.count()["x"] == 30


def test_simulated_pairs_keep_their_totals_and_their_odds():
    model = bl.Model("event ~ x | firm", pairs(300, 100, 5), family="binomial")
    table = bl.coverage(model, {"x": -1.0}, replicates=2, seed=1, n_jobs=1).data(0)
    assert (table.groupby("firm")["event"].sum() == 1).all()
    exposed = table.query("firm < 400 and x == 1")["event"]
    assert abs(exposed.mean() - 1 / (1 + np.e)) < 4 * 0.022


def test_the_gaussian_posterior_covers_exactly_with_two_rows_a_level():
    table = panel(9, 2)
    study = bl.coverage(bl.Model("y ~ x | firm + year", table), replicates=4000, seed=1, n_jobs=1)
    found = study.summary().set_index("interval")["coverage"]
    assert abs(found["credible"] - 0.95) < 4 * 0.0035
    assert found["recommended"] >= found["credible"] > found["wald"]


def test_a_report_shows_the_recommended_interval():
    model = bl.Model("y ~ x | firm + year", panel(24), cluster="firm")
    report = bl.report(model, method="fast", replicates=60, seed=1, n_jobs=1)
    assert set(report.studies) == {"fitted", "resample"}
    assert_allclose(report.summary()[["lower", "upper"]], model.intervals()[["lower", "upper"]])
    assert "Absorbed effects: firm (24 levels)" in report.to_html()
