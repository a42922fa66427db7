"""Rare events that cluster, where an arm's own units cannot show how much they vary."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayeslin as bl

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")


def villages(events):
    g = np.arange(len(events))
    return pd.DataFrame({"g": g, "t": (g < len(g) // 2) * 1, "m": 100, "b": events})


def interval(table, formula="b | trials(m) ~ t", family="binomial", **options):
    return bl.Model(formula, table, family=family, target="t", **options).intervals().iloc[0]


def test_the_floor_is_the_quasi_binomials():
    table = villages([0, 0, 0, 1, 0, 2, 19, 12])
    risk = (table.groupby("t")["b"].transform("sum") + 0.5) / 401  # the penalised fit
    pearson = ((table["b"] - 100 * risk) ** 2 / (100 * risk * (1 - risk))).sum() / 6
    expected = np.sqrt(pearson) * stats.t.ppf(0.975, 6) / stats.norm.ppf(0.975)
    assert interval(table, cluster="g")["widened"] == pytest.approx(expected, rel=1e-3)

    people = table.loc[table.index.repeat(100)]
    people = people.assign(y=people.groupby("g").cumcount() < people["b"])
    assert interval(people, "y ~ t", cluster="g")["widened"] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("events", [[0, 0, 0, 0, 0, 0, 20, 20], [0, 0, 0, 0, 0, 0, 0, 40]])
@pytest.mark.parametrize(
    "options", [{"cluster": "g"}, {}, {"formula": "b ~ t", "family": "poisson"}]
)
def test_outbreaks_in_one_or_two_villages_prove_nothing(events, options):
    found = interval(villages(events), **options)
    assert found["lower"] < 0 < found["upper"]


def test_a_comparison_within_clusters_pays_nothing_for_their_differences():
    events = np.repeat([2, 60, 5, 45, 1, 70, 8, 30], 2)
    table = villages(events).assign(g=np.arange(16) // 2, t=np.arange(16) % 2)
    assert interval(table, cluster="g")["widened"] == pytest.approx(1, abs=1e-6)


def test_it_covers_where_the_jackknife_alone_covers_three_quarters():
    rng, count = np.random.default_rng(5), 200
    draws = rng.binomial(100, rng.beta(0.15, 2.85, (count, 12)))
    ends = [interval(villages(events), cluster="g") for events in draws]
    covered = np.mean([each["lower"] <= 0 <= each["upper"] for each in ends])
    assert covered > 0.95 - 3 * np.sqrt(0.95 * 0.05 / count)
