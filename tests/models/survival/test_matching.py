"""The matched posterior of a censored response with an unknown sigma."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayeslin as bl
from bayeslin.api.models import problem_of


def rare(events, rows=2000):
    """Two arms that are followed until time 1, with their events evenly spread."""
    times = np.concatenate([np.r_[(np.arange(k) + 0.5) / k, np.ones(rows - k)] for k in events])
    return pd.DataFrame({"t": np.arange(2 * rows) // rows, "time": times, "e": times < 1})


@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("family", ["weibull", "lognormal"])
def test_the_surface_has_its_own_gradient(family, side):
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"x": rng.normal(size=40), "time": rng.exponential(size=40)})
    model = bl.Model(
        f"time | event(e, side='{side}') ~ x", table.assign(e=rng.random(40) < 0.4), family=family
    )
    at = problem_of(model).solution.estimate.penalised.at
    point, evaluate = at.theta + 0.3, at.surface.evaluate
    slope = [(evaluate(point + h)[0] - evaluate(point - h)[0])[0] / 2e-5 for h in 1e-5 * np.eye(3)]
    np.testing.assert_allclose(evaluate(point)[1][0], slope, atol=1e-3)


@pytest.mark.parametrize("events", [(6, 2), (4, 4), (9, 1), (2, 1)])
def test_rare_events_give_a_ratio_of_counts_over_the_shape(events):
    """The two are independent, with Jeffreys' posterior for the one and a gamma for the other."""
    table, rng = rare(events), np.random.default_rng(1)
    shape = rng.gamma(sum(events), -1 / np.log(table["time"]).sum(), 200_000)
    shape = shape[rng.random(len(shape)) < np.exp(-(np.log(shape) ** 2) / 8)]  # sigma's prior
    ratio = stats.betaprime.rvs(*np.add(events, 0.5), size=len(shape), random_state=rng)
    lower, median, upper = np.quantile(np.log(ratio) / shape, [0.025, 0.5, 0.975])
    found = bl.Model("time | event(e) ~ t", table, family="weibull").intervals().loc["t"]
    assert [found["lower"], found["estimate"], found["upper"]] == pytest.approx(
        [lower, median, upper], abs=0.15 * (upper - lower)
    )


def test_without_censoring_the_interval_is_students():
    table = pd.DataFrame({"t": np.arange(12) % 2, "y": np.arange(12.0) ** 0.5, "e": True})
    problems = (problem_of(bl.Model(f"{y} ~ t", table)) for y in ("y | event(e)", "y"))
    censored, plain = (each.own.matched(each.targets).quantile(0.975) for each in problems)
    np.testing.assert_allclose(censored, plain, rtol=0.01)


def test_two_events_for_three_coefficients_leave_an_interval_of_ordinary_size():
    table = rare((1, 1), rows=10).assign(x=np.cos(np.arange(20) + 1.0))
    table.loc[0, "time"] = 0.2
    found = bl.Model("time | event(e) ~ t + x", table, family="weibull").intervals().loc["t"]
    assert 5 < found["upper"] - found["lower"] < 50
