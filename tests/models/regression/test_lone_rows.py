"""Rows whose leverage or weight is lost in rounding."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayeslin as bl
from bayeslin.api.models import problem_of
from bayeslin.intervals.linearised import Linearised
from bayeslin.models.regression.pooled import pooled_widening


@pytest.mark.parametrize("seed", range(12))
def test_a_group_of_one_row_keeps_the_model_based_error(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"x": rng.normal(size=60), "g": 1 * (np.arange(60) < 1)})
    table["y"] = rng.poisson(20 * np.exp(0.2 * table.x))
    problem = problem_of(bl.Model("y ~ x + g", table, family="poisson", target="g"))
    estimate = problem.solution.estimate
    assert estimate.robust_se(problem.targets) == pytest.approx(estimate.errors(problem.targets).se)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_row_of_no_weight_leaves_the_pooled_floor_standing(dtype):
    def floor(weight):
        n = len(weight)
        score = 3 * np.sqrt(weight) * (-1) ** np.arange(n)
        t, weight, score = (np.array([each], dtype) for each in (np.ones((1, n)), weight, score))
        fit = Linearised(t, weight, score, np.full((1, 1, 1), 1 / 20), np.ones((1, 1, 1)), None)
        return pooled_widening(fit, np.full((1, n), 10.0), None, 0.95)

    assert floor(np.append(np.ones(20), 0)) == pytest.approx(floor(np.ones(20)), rel=1e-5)
    assert floor(np.ones(20)) > 3


def test_rows_that_are_all_but_certain_count_alike_at_either_end():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": np.append(rng.normal(size=40), [20, 21, 22, 23]), "n": 20})
    table["y"] = rng.binomial(20, expit(table.x + 0.7 * rng.normal(size=44)))

    def widths(table):
        model = bl.Model("y | trials(n) ~ x", table, family="binomial")
        options = {"replicates": 32, "seed": 1, "n_jobs": 1, "progress": False}
        rows = bl.coverage(model, truth="resample", **options).replicates
        return (rows.upper - rows.lower)[rows.interval == "recommended"]

    np.testing.assert_allclose(widths(table), widths(table.assign(y=20 - table.y)), rtol=1e-3)
