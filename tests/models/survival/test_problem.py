"""Simulated censoring, and the test of proportional hazards."""

import numpy as np
import pytest
from bound_data import model_of, quiet_coverage, trial
from scipy import stats

from bayeslin.api.models import problem_of
from bayeslin.models.survival.proportionality import hazard_trends

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")


def replicates(model, count=20):
    study = quiet_coverage(model, replicates=count)
    return [study.data(i) for i in range(count)]


def surviving(table, times):
    data = stats.CensoredData.right_censored(table["t"], ~table["seen"].astype(bool))
    return stats.ecdf(data).sf.evaluate(times)


@pytest.mark.parametrize(
    ("name", "tied"), [("weibull", False), ("cox", False), ("cox-strata", True)]
)
def test_replicates_have_the_datas_censoring_and_survival(name, tied):
    table = trial(600, tied=tied)
    tables, times = replicates(model_of(name, table)), table["t"].quantile([0.2, 0.5, 0.8])
    # One data set's own error in a share is 0.02, and the mean of twenty has 0.005.
    assert np.mean([each["seen"] for each in tables]) == pytest.approx(
        table["seen"].mean(), abs=0.03
    )
    curves = np.mean([surviving(each, times) for each in tables], axis=0)
    np.testing.assert_allclose(curves, surviving(table, times), atol=0.03)
    distinct = np.mean([each["t"][each["seen"]].nunique() for each in tables])
    assert distinct == pytest.approx(table["t"][table["seen"]].nunique(), rel=0.5 if tied else 0.06)


def test_a_tobits_replicates_keep_its_one_limit():
    table = trial(200)
    table = table.assign(t=table["t"].clip(lower=6), seen=table["t"] > 6)
    for each in replicates(model_of("tobit", table), 3):
        assert each["t"].min() == 6
        assert (each["seen"] == (each["t"] > 6)).all()


@pytest.mark.parametrize("name", ["weibull", "cox", "cox-strata"])
def test_crossing_hazards_are_warned_of(name):
    table = trial(300)
    assert not any("proportional" in each for each in model_of(name, table).fit("fast").doubts)
    crossed = table.assign(t=np.where(table["arm"], (table["t"] / 10) ** 3 * 10, table["t"]))
    doubts = model_of(name, crossed).fit("fast", seed=1).doubts
    assert any("not proportional: the effect of arm" in each for each in doubts)


def test_p_values_are_uniform_under_proportional_hazards():
    solutions = (problem_of(model_of("cox", trial(100, seed))).solution for seed in range(100))
    values = [value for each in solutions for value in hazard_trends(each).values()]
    assert stats.kstest(values, "uniform").pvalue > 0.001
