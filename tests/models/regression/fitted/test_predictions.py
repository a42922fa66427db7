"""Predictions, smooths and ratios against R, closed forms and the raw draws."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats
from scipy.special import expit

import bayeslin as bl

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")

ENDS = ["lower", "upper"]


def fitted(formula, data, **options):
    return bl.Model(formula, data, **options).fit("fast", seed=1)


def draws(fit, name="beta"):
    return fit.idata.posterior[name].stack(sample=["chain", "draw"]).values


def test_exact_intervals_are_those_of_predict_lm():
    """R 4.2.2: predict(lm(stackloss ~ airflow + log(watertemp)), new, interval=, level=0.9)."""
    fit = fitted("stackloss ~ airflow + log(watertemp)", bl.datasets.load("stackloss"))
    new = pd.DataFrame({"airflow": [55, 85], "watertemp": [18, 30]}, index=["q", "p"])
    mean, observation = (fit.predict(new, 0.9, kind) for kind in ("mean", "observation"))
    assert mean.index.tolist() == ["q", "p"]
    assert mean.columns.tolist() == ["mean", "sd", *ENDS]
    assert_allclose(mean["mean"], [9.88221604163711, 44.22265664228716], 1e-11)
    assert_allclose(mean["sd"] * (16 / 18) ** 0.5, [1.07210934728215, 2.19173909738079], 1e-11)
    assert_allclose(mean["lower"], [8.02311024020065, 40.42204163831835], 1e-11)
    assert_allclose(mean["upper"], [11.7413218430736, 48.0232716462560], 1e-11)
    assert_allclose(observation["lower"], [3.7908563620060, 37.2877404370188], 1e-11)
    assert_allclose(observation["upper"], [15.9735757212682, 51.1575728475555], 1e-11)


def test_a_known_scale_gives_normal_intervals(table):
    row = fitted("y ~ 1", table, scale=2.0).predict(kind="observation").iloc[0]
    truth = stats.norm(table["y"].mean(), 2 * np.sqrt(1 + 1 / len(table)))
    assert_allclose(row, [truth.mean(), truth.std(), *truth.interval(0.95)], 1e-10)


@pytest.mark.parametrize(("kind", "transform"), [("mean", expit), ("link", np.asarray)])
def test_summaries_are_those_of_the_draws(table, kind, transform):
    table["x"] = 1e9 + 1e3 * table["x"]
    fit = fitted("event ~ x + b", table[:40], family="binomial")
    values = transform(np.c_[np.ones(len(table)), table[["x", "b"]]] @ draws(fit))
    truth = np.c_[values.mean(1), values.std(1), np.quantile(values, [0.1, 0.9], axis=1).T]
    assert np.abs((fit.predict(table, 0.8, kind) - truth) / truth[:, [1]]).max(axis=None) < 2e-3


def test_counts_follow_the_new_exposure_and_the_conjugate_laws(table):
    """A flat prior on a log rate gives a gamma rate and a negative binomial count."""
    fit = fitted("count ~ offset(log(t))", table[:12], family="poisson")
    events, exposure, t = table["count"][:12].sum(), table["t"][:12].sum(), np.array([1, 50])
    for kind, truth in [
        ("mean", stats.gamma(events, scale=t / exposure)),
        ("observation", stats.nbinom(events, exposure / (exposure + t))),
    ]:
        found = fit.predict({"t": t}, kind=kind)
        expected = np.column_stack([truth.mean(), truth.std(), *truth.interval(0.95)])
        tolerance = 5 * found.attrs["mcse"] * truth.std() + (kind == "observation")
        assert (np.abs(found - expected) < tolerance[:, None]).all(axis=None)
        assert_allclose(found["sd"], truth.std(), 0.06)


def test_successes_follow_the_new_trials(table):
    fit = fitted("hits | trials(w) ~ 1", table, family="binomial")
    a, b = table["hits"].sum(), (table["w"] - table["hits"]).sum()
    assert fit.predict({"other": [0]})["mean"][0] == pytest.approx(a / (a + b), abs=0.003)
    truth = stats.betabinom(200, a, b)
    found = fit.predict({"w": [200]}, kind="observation").iloc[0]
    assert_allclose(found, [truth.mean(), truth.std(), *truth.interval(0.95)], atol=2)
    with pytest.raises(bl.InputError, match="column 'w'"):
        fit.predict({"other": [0]}, kind="observation")


def test_a_binary_observation_is_zero_or_one(table):
    fit = fitted("event ~ x", table, family="binomial")
    found = fit.predict({"x": [-40, 0, 40]}, kind="observation")
    assert found[ENDS].to_numpy().tolist() == [[0, 0], [0, 1], [1, 1]]


@pytest.mark.parametrize(
    ("formula", "family", "law"),
    [
        ("y ~ x", "logistic", lambda eta, fit: stats.logistic(eta, draws(fit, "sigma"))),
        (
            "wait ~ x",
            "gamma",
            lambda eta, fit: stats.gamma(k := draws(fit, "shape"), scale=np.exp(eta) / k),
        ),
    ],
)
def test_an_observation_interval_has_its_predictive_probability(table, formula, family, law):
    fit = fitted(formula, table, family=family)
    ends = fit.predict({"x": [2.0]}, 0.9, "observation").loc[0, ENDS].to_numpy(float)
    below = law([1, 2] @ draws(fit), fit).cdf(ends[:, None]).mean(axis=1)
    assert_allclose(below, [0.05, 0.95], atol=4 * np.sqrt(0.05 * 0.95 / 4000))


def test_fitted_rows_keep_their_labels_and_agree_with_new_ones(table):
    table = table.set_axis([f"r{k}" for k in table.index])
    table.loc["r3", "x"] = np.nan
    fit = fitted("count ~ scale(x) + g + s(z) + offset(log(t))", table, family="poisson")
    assert_frame_equal(fit.predict(), fit.predict(table.dropna()))
    assert_frame_equal(fit.predict().loc[["r9"]], fit.predict(table.loc[["r9"]]))


def test_extrapolation_is_flagged_and_held_at_the_end(table):
    fit = fitted("y ~ x + s(z)", table)
    with pytest.warns(bl.BayeslinWarning, match=r"s\(z\) is extrapolated in 1 row.*row 2"):
        found = fit.predict({"x": 0, "z": [table["z"].max(), 9]})
    assert found["extrapolated"].tolist() == [False, True]
    assert found["mean"][0] == pytest.approx(found["mean"][1])


def test_a_mean_past_the_pole_of_its_link_is_infinite(table):
    fit = fitted("wait ~ b", table, family="gamma", link="inverse")
    with pytest.warns(bl.BayeslinWarning, match="no finite mean in 1 row"):
        assert fit.predict({"b": [0, -100]})["upper"][1] == np.inf
    with pytest.raises(bl.InputError, match="cannot be simulated"):
        fit.predict({"b": [-100]}, kind="observation")


def test_memory_does_not_grow_with_rows_times_draws(table):
    fit = fitted("event ~ x", table, family="binomial")
    new = pd.DataFrame({"x": np.linspace(-2, 2, 30_000)})
    tracemalloc.start()
    found = fit.predict(new)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30_000 * 4000 * 8 / 10
    assert_frame_equal(found[-2:], fit.predict(new[-2:]))


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit: fit.predict({"g": ["d"], "z": 1, "t": 1}), "level 'd'"),
        (lambda fit: fit.predict({"g": ["a"], "z": 1}), "column 't'"),
        (lambda fit: fit.predict({"g": ["a"], "z": np.nan, "t": 1}), "'z' is blank"),
        (lambda fit: fit.predict({"g": "a", "z": 1, "t": [1] * 9000 + [0]}), "row 9001"),
        (lambda fit: fit.predict(kind="response"), "kind of prediction"),
        (lambda fit: fit.predict(level=95), "level"),
        (lambda fit: fit.smooth("s(t)"), "Unknown smooth"),
        (lambda fit: fit.smooth("z", ["low"]), "points must be"),
        (lambda fit: fit.ratios(), "identity link"),
    ],
)
def test_bad_requests_name_the_cause(table, ask, message):
    with pytest.raises(bl.InputError, match=message):
        ask(fitted("y ~ g + s(z) + offset(log(t))", table))


def test_a_smooth_is_centred_and_agrees_with_its_target_and_the_truth(table):
    fit = fitted("y ~ x + g + b + s(z) + s(t)", table, target=bl.at("s(z)", 1), weights="w")
    assert fit.smooth("z", table["z"])["mean"] @ table["w"] == pytest.approx(0, abs=1e-9)
    target = fit.summary(0.8).loc["s(z) at 1", ["mean", *ENDS]]
    assert_allclose(fit.smooth("s(z)", 1, 0.8).iloc[0], [1, *target], 1e-6)
    curve = fitted("y ~ x + g + b + s(z)", table).smooth("z")
    truth = np.sin(2 * curve["z"]) - np.sin(2 * table["z"]).mean()
    assert truth.between(curve["lower"], curve["upper"]).mean() > 0.8


def test_a_rate_ratio_has_its_conjugate_quantiles(table):
    events, rows = table.groupby("b")["count"].agg(["sum", "size"]).to_numpy().T
    truth = stats.betaprime(events[1], events[0], scale=rows[0] / rows[1]).ppf([0.5, 0.05, 0.95])
    found = fitted("count ~ b", table, family="poisson").ratios(0.9)
    assert found.index.tolist() == ["b"]
    assert_allclose(found.iloc[0, :3].astype(float), truth, 4 * 0.01 * np.sqrt((1 / events).sum()))


@pytest.mark.parametrize(
    ("response", "family", "link", "kind"),
    [
        ("event", "binomial", "logit", "odds ratio"),
        ("event", "binomial", "cloglog", "hazard ratio"),
        ("count", "poisson", "log", "rate ratio"),
        ("wait", "exponential", "log", "ratio of means"),
    ],
)
def test_ratios_are_named_and_leave_out_the_baselines(table, response, family, link, kind):
    found = fitted(f"{response} ~ 0 + g + x", table, family=family, link=link).ratios()
    assert found["kind"].to_dict() == {"x": kind}
