"""What censored, Cox and ordinal models all do, through the public API."""

import numpy as np
import pandas as pd
import pytest
from bound_data import (
    MODELS,
    RIGHT,
    answers,
    every_model,
    log_likelihood,
    log_rows,
    model_of,
    quiet_coverage,
    trial,
)
from scipy import stats
from simulated import REFERENCE, needs_reference

import bayeslin as bl
from bayeslin.api.fits import fitted_of

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")
ENDS = ["estimate", "lower", "upper"]
KINDS = ["weibull", "tobit", "cox-strata", "logit"]


@needs_reference
@pytest.mark.parametrize("entry", answers(("survival", "ordinal")))
def test_agrees_with_r(entry):
    formula, numbers = entry["formula"], entry["numbers"]
    if entry["keywords"].get("censoring") == "left":
        formula = formula.replace(")", ", side='left')", 1)
    path = REFERENCE / "r_models" / entry["file"]
    mle = bl.Model(formula, path, family=entry["family"], link=entry["link"]).mle()
    table, close = mle.summary(), {"rel": entry["rtol"]}
    assert table["estimate"].to_dict() == pytest.approx(numbers["coefficients"], **close)
    assert table.loc[entry["target"], "se"] == pytest.approx(numbers["se"], **close)
    scales = numbers.get("thresholds", [numbers["scale"]] if "scale" in numbers else [])
    assert list(mle.scales.values()) == pytest.approx(scales, **close)
    if "scale" in numbers:
        variance = np.linalg.inv(mle.information)[-1, -1]
        assert np.sqrt(variance) == pytest.approx(numbers["log_scale_se"], **close)


@pytest.mark.parametrize("name", ["weibull", "cox-strata", "probit"])
def test_the_fast_engine_agrees_with_nuts(name):
    model = model_of(name, trial(30, seed=2, tied=True))
    fast, nuts = model.fit("fast", seed=1), model.fit("nuts", seed=1)
    assert fast.engine == "importance"
    gaps = (fast.summary() - nuts.summary())[["lower", "upper"]].abs().max(axis=1)
    assert (gaps < 4.5 * np.hypot(fast.mcse, nuts.mcse)).all()


def test_coxs_posterior_is_the_partial_likelihoods_by_quadrature():
    table = trial(24, tied=True).assign(x=0)
    fit = bl.Model("t | event(seen) ~ arm", table, family="cox").fit("fast", seed=1)
    grid = np.linspace(-6, 5, 800)
    mass = np.exp([log_likelihood("cox", table, np.array([b, 0])) for b in grid])
    ends = np.interp([0.025, 0.975], (mass.cumsum() - mass / 2) / mass.sum(), grid)
    found = fit.summary().loc["arm", ["lower", "upper"]]
    np.testing.assert_allclose(found, ends, atol=4 * fit.mcse["arm"] + 0.005)


@pytest.mark.parametrize("truth", ["fitted", "resample"])
@pytest.mark.parametrize("name", KINDS)
def test_a_replicate_is_fitted_as_its_table_would_be(name, truth):
    """With 24 rows, some replicates lack a category."""
    model = model_of(name, trial(24, seed=3, tied=True))
    study = quiet_coverage(model, truth, 12)
    rows = study.replicates.query("interval == 'recommended'").groupby("replicate")
    for number, found in rows:
        again = model.with_data(study.data(number)).intervals()
        width = (again["upper"] - again["lower"]).to_numpy()[:, None]
        assert (np.abs(found[ENDS].to_numpy() - again[ENDS].to_numpy()) < 0.02 * width).all()


@pytest.mark.parametrize("name", KINDS)
def test_the_recommended_interval_covers_in_a_small_trial(name):
    study = quiet_coverage(model_of(name, trial(40), target="arm"), replicates=400)
    row = study.summary().query("interval == 'recommended'").iloc[0]
    assert 0.95 - 3 * 0.011 < row["coverage"] < 0.99


@pytest.mark.parametrize("name", ["weibull", "lognormal", "tobit", "cox", "logit", "cloglog"])
def test_an_arm_at_one_extreme_is_separation(name):
    table = trial()
    table.loc[table["arm"] == 1, ["seen", "y"]] = False, 4
    model = model_of(name, table)
    fit, sign = model.fit("fast", seed=1), -1 if name in ("cox", "tobit") else 1
    assert model.mle().summary()["estimate"].isna().to_dict()["arm"]
    assert np.isfinite(model.mle().summary().loc["x", "estimate"])
    assert any("separation" in doubt for doubt in fit.doubts)
    for ends in (fit.summary(), model.intervals()):
        assert (sign * ends.loc["arm", ["lower", "upper"]].astype(float) > 0).all()
        assert np.isfinite(ends.loc["arm", ["lower", "upper"]].astype(float)).all()
    with pytest.raises(bl.InputError, match="separated"):
        model_of(name, table, prior="flat").fit("fast")


@pytest.mark.parametrize("separated", [False, True])
@pytest.mark.parametrize("name", ["weibull", "tobit", "cox", "logit"])
def test_units_and_origins_change_nothing(name, separated):
    table = trial()
    if separated:
        table.loc[table["arm"] == 1, ["seen", "y"]] = False, 4
    moved, unit = (
        table.assign(t=table["t"] * 1e-7, x=table["x"] + 2e4),
        1e-7 if name == "tobit" else 1,
    )
    first, second = (model_of(name, each) for each in (table, moved))
    for ask in (lambda m: m.intervals(), lambda m: m.fit("fast", seed=1).summary()):
        one, other = (ask(m).loc[["arm", "x"], ["lower", "upper"]] for m in (first, second))
        assert (
            (other / unit - one)
            .abs()
            .lt(0.05 * (one["upper"] - one["lower"]), axis=0)
            .all(axis=None)
        )


@pytest.mark.parametrize("name", KINDS)
def test_copies_of_a_row_in_one_cluster_add_no_information(name):
    table = trial(150).assign(id=np.arange(150))
    single = model_of(name, table).mle().summary()
    copied = model_of(name, table.loc[table.index.repeat(3)], cluster="id").mle().summary()
    np.testing.assert_allclose(copied["robust_se"], single["robust_se"], rtol=0.06)
    np.testing.assert_allclose(copied["se"], single["se"] / np.sqrt(3), rtol=0.03)


@pytest.mark.parametrize("name", KINDS)
def test_saves_and_reports(name, tmp_path):
    formula, options = MODELS[name]
    model = bl.Model(formula.replace("+ x", "+ s(x)"), trial(), **options)
    fit = model.fit("fast", seed=1, draws=100)
    fit.save(tmp_path / "fit.nc")
    loaded = bl.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.predict(), fit.predict())
    report = bl.report(loaded, replicates=20, seed=1, n_jobs=1, progress=False)
    assert np.isfinite(report.summary().loc["arm", ENDS].astype(float)).all()
    assert options["family"] in report.to_html()
    assert not model.bounds().applies


@pytest.mark.parametrize("name", ["weibull", "logit"])
def test_pointwise_groups(name):
    table = trial(30, tied=True)
    fit = model_of(name, table).fit("fast", seed=1, draws=100)
    fit.add_log_likelihood()
    fit.add_posterior_predictive()
    expected = log_rows(name, table, fitted_of(fit).draws[0, 7])
    np.testing.assert_allclose(fit.idata["log_likelihood"]["y"][0, 7], expected)
    drawn = fit.idata["posterior_predictive"]["y"].to_numpy()
    if name == "weibull":
        assert (drawn <= table["t"].to_numpy())[..., ~table["seen"]].all()
    else:
        assert (
            stats.chisquare(np.bincount(table["y"]), np.bincount(drawn.ravel()) / 400).pvalue > 0.5
        )


@every_model
def test_what_has_no_meaning_is_refused(name):
    formula, options = MODELS[name]
    with pytest.raises(bl.InputError, match=r"not worked out|plan takes no"):
        bl.plan(formula, trial(), truth={}, **options)
    with pytest.raises(bl.InputError, match="no Jeffreys"):
        model_of(name, prior="jeffreys")
    with pytest.raises(bl.InputError, match="no random effects"):
        bl.Model(formula.replace("+ x", "+ (1 | w)"), trial(), **options)


@pytest.mark.parametrize(
    ("formula", "family", "change", "message"),
    [
        (RIGHT, "weibull", {"t": 0.0}, "above zero"),
        (RIGHT, "cox", {"t": -1.0}, "above zero"),
        (RIGHT, "exponential", {"t": 0.0}, "above zero"),
        (RIGHT, "cox", {"seen": [1, 2] * 40}, "coded 1 and 2"),
        (RIGHT, "lognormal", {"seen": 0}, "no events"),
        (RIGHT, "gamma", {}, "takes no censored response"),
        (f"{RIGHT} | g", "weibull", {}, r"Add C\(g\)"),
        (f"{RIGHT} | g", "cox", {"g": ["a", "b"] * 40}, "arm"),
        ("t | event(seen, side='left') ~ arm", "cox", {}, "only right-censored"),
        ("g ~ arm", "ordinal", {}, "levels="),
    ],
)
def test_bad_input_is_refused(formula, family, change, message):
    with pytest.raises(bl.InputError, match=message):
        bl.Model(formula, trial().assign(**change), family=family)


def test_a_tobit_needs_more_seen_responses_than_coefficients():
    table = trial().assign(seen=np.arange(80) < 3)
    with pytest.raises(bl.InputError, match="Only 3 responses were seen"):
        model_of("tobit", table).fit("fast")
    model_of("tobit", table, prior={"sigma": bl.priors.LogNormal(10, 0.5)}).fit("fast", seed=1)


def test_replicates_with_no_event_count_as_misses():
    model = bl.Model("t | event(seen) ~ x", trial(20).assign(seen=np.arange(20) < 2), family="cox")
    study = quiet_coverage(model, "resample", 60)
    empty = study.replicates.query("note == 'there are no events'")
    assert len(empty)
    assert empty[["lower", "upper"]].isna().all(axis=None)
