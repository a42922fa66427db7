"""Arms with few events, or none."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayeslin as bl


def villages(events, size=40):
    """The first half are treated."""
    g, place = np.divmod(np.arange(len(events) * size), size)
    seen = place < np.array(events)[g]
    time = np.where(seen, 1 + place / 2, 12)
    columns = {"g": g, "k": place % 2, "t": (g < len(events) / 2) * 1, "e": seen * 1}
    return pd.DataFrame({**columns, "time": time, "y": np.log(time)})


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("time | event(e) ~ t", "cox"),
        ("time | event(e) ~ t", "weibull"),
        ("time | event(e) ~ t", "lognormal"),
        ("y | event(e) ~ t", "gaussian"),
        ("e ~ t", "ordinal"),
        ("e ~ t | k", "poisson"),
    ],
)
def test_events_in_two_clusters_of_eight_show_no_effect(formula, family):
    """Permuting the clusters gives p = 0.43. The same events spread evenly give 0.03."""
    bunched, even = (
        bl.Model(formula, villages([0] * 4 + events), family=family, cluster="g")
        .intervals()
        .loc["t"]
        for events in ([0, 0, 12, 12], [6] * 4)
    )
    assert bunched["lower"] < 0 < bunched["upper"]
    assert even["lower"] * even["upper"] > 0


@pytest.mark.parametrize("events", [1, 6])
def test_an_arm_without_events_widens_jeffreys_interval_for_two_rates(events):
    data = villages([0, events], size=50)
    exposure = data.groupby("t")["time"].sum()
    odds = stats.betaprime.ppf([0.025, 0.975], events + 0.5, 0.5)
    exponential, weibull = (
        bl.Model("time | event(e) ~ t", data, family=family).intervals().loc["t"]
        for family in ("exponential", "weibull")
    )
    expected = np.log(odds * exposure[1] / exposure[0])
    ends, median = exponential[["lower", "upper"]].astype(float), exponential["estimate"]
    matched = median + (ends - median) / exponential["widened"]
    assert matched.tolist() == pytest.approx(expected, abs=0.1)
    assert exponential["widened"] == pytest.approx(1.13, abs=0.01)  # a Poisson count's allowance
    assert np.isfinite(weibull[["lower", "upper"]].astype(float)).all()


def test_many_censored_rows_do_not_shrink_a_time_ratio():
    """Rare events are Poisson counts, and only their times say anything of sigma."""
    times = np.r_[(np.arange(12) + 0.5) / 12, np.ones(988), (np.arange(4) + 0.5) / 4, np.ones(996)]
    data = pd.DataFrame({"t": np.arange(2000) // 1000, "time": times, "e": times < 1})
    found = bl.Model("time | event(e) ~ t", data, family="weibull").intervals().loc["t"]
    assert found["estimate"] == pytest.approx(np.log(12.5 / 4.5), rel=0.15)
