"""Curves, medians and ratios, against closed forms and SciPy."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from bound_data import model_of, trial
from scipy import stats

import bayeslin as bl
from bayeslin.models.survival.baseline import kaplan_meier

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")
NEW = pd.DataFrame({"arm": [0, 1], "x": [3.0, 2.5], "g": ["a", "c"]})


@pytest.mark.parametrize("name", ["weibull", "lognormal"])
def test_predictions_are_scipys_at_each_draw(name):
    fit = model_of(name, trial()).fit("fast", seed=1)
    draws = fit.idata["posterior"].to_dataset().stack(k=("chain", "draw"))
    scale, sigma = np.exp([1, 1, 2.5] @ draws["beta"].to_numpy()), draws["sigma"].to_numpy()
    law = (
        stats.weibull_min(1 / sigma, 0, scale)
        if name == "weibull"
        else stats.lognorm(sigma, 0, scale)
    )
    assert fit.survival(NEW, times=[9]).loc[(1, 9), "mean"] == pytest.approx(law.sf(9).mean())
    assert fit.predict(NEW).loc[1, "median"] == pytest.approx(np.median(law.median()), rel=1e-3)
    assert fit.predict(NEW, kind="mean").loc[1, "mean"] == pytest.approx(law.mean().mean())
    upper = fit.predict(NEW, kind="observation").loc[1, "upper"]
    assert law.sf(upper).mean() == pytest.approx(0.025, abs=4 * np.sqrt(0.025 / len(sigma)))
    assert set(fit.ratios()["kind"]) == {"time ratio"}


def test_weibulls_hazard_ratios_are_close_to_coxs():
    table = trial(2000)
    weibull, cox = (model_of(name, table).fit("fast", seed=1) for name in ("weibull", "cox"))
    columns = ["ratio", "lower", "upper"]
    np.testing.assert_allclose(weibull.hazard_ratios()[columns], cox.ratios()[columns], rtol=0.03)
    assert set(cox.ratios()["kind"]) == {"hazard ratio"}
    with pytest.raises(bl.InputError, match="changes with time"):
        model_of("lognormal").fit("fast").hazard_ratios()


def test_with_no_effect_coxs_band_is_greenwoods_in_each_stratum():
    table = trial(900)
    fit = model_of("cox-strata", table, prior=bl.priors.Normal(1e-4)).fit("fast", seed=1)
    times, medians = [3.0, 8.0, 15.0], fit.predict(NEW)
    found = fit.survival(NEW, times=times)
    for row, stratum in NEW["g"].items():
        rows = table[table["g"] == stratum]
        curve = stats.ecdf(stats.CensoredData.right_censored(rows["t"], ~rows["seen"])).sf
        band = curve.confidence_interval()
        for column, theirs in (("mean", curve), ("lower", band.low), ("upper", band.high)):
            np.testing.assert_allclose(found.loc[row, column], theirs.evaluate(times), atol=0.015)
        assert curve.evaluate(medians.loc[row, "median"]) == pytest.approx(0.5, abs=0.025)


@pytest.mark.parametrize("name", ["weibull", "cox"])
def test_average_curves_follow_kaplan_meier(name):
    table = (
        model_of(name, trial(1000))
        .fit("fast", seed=1, draws=100)
        .survival(times=[0, 5, 15], by="arm")
    )
    np.testing.assert_allclose(table["mean"], table["kaplan_meier"], atol=0.04)
    assert table.loc[(1, 15), "lower"] > table.loc[(0, 15), "upper"]


def test_cox_says_nothing_past_the_follow_up():
    table = trial(200)
    fit = model_of("cox", table.assign(t=table["t"].clip(upper=3), seen=table["t"] < 3)).fit("fast")
    assert np.isinf(fit.predict(NEW)["median"]).all()
    assert fit.survival(times=[3, 3.1])["mean"].isna().tolist() == [False, True]


@pytest.mark.parametrize("side", [1, -1])
def test_kaplan_meier_is_scipys(side):
    table, times = trial(tied=True), np.arange(1.5, 6)
    t, w, seen = (table[name].to_numpy() for name in ("t", "w", "seen"))
    data = stats.CensoredData.right_censored((side * t).repeat(w), ~seen.repeat(w))
    theirs = stats.ecdf(data).sf.evaluate(side * times)
    np.testing.assert_allclose(
        kaplan_meier(t, w, seen, side, times), theirs if side > 0 else 1 - theirs
    )


def test_the_plot_has_both_curves_for_each_group():
    ax = bl.plots.survival(model_of("cox").fit("fast", seed=1, draws=100), by="arm")
    assert ax.get_legend_handles_labels()[1] == ["arm = 0", "arm = 1", "Kaplan-Meier"]
    assert sum(len(line.get_xdata()) > 0 for line in ax.lines) == 4
    plt.close(ax.figure)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit: fit.predict(NEW.drop(columns="g")), "new rows need g"),
        (lambda fit: fit.predict(kind="mean"), "median"),
        (lambda fit: fit.survival(times=[-1]), "zero or more"),
        (lambda fit: fit.survival(times="soon"), "finite numbers"),
        (lambda fit: fit.survival(by="x"), "at most 50"),
        (lambda fit: fit.survival(NEW, by="arm"), "its own curve"),
        (lambda fit: fit.add_log_likelihood(), "partial likelihood"),
        (lambda fit: fit.effects(), "models none"),
        (lambda fit: fit.thresholds(), "ordinal"),
    ],
)
def test_refusals(ask, message):
    with pytest.raises(bl.InputError, match=message):
        ask(model_of("cox-strata").fit("fast", seed=1, draws=100))
