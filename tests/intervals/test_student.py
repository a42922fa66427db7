import numpy as np
import pytest
from scipy import stats

from bayeslin.intervals.student import normal_score, quantile

FREEDOM = np.append(np.geomspace(1, 1e6, 200), [np.inf, np.nan])


@pytest.mark.parametrize("probability", [0.5, 0.75, 0.975, 0.99995])
def test_quantiles(probability):
    np.testing.assert_allclose(
        quantile(FREEDOM, probability), stats.t.ppf(probability, FREEDOM), 1e-11, 1e-12
    )


def test_scores_far_into_both_tails():
    t = np.geomspace(1e-3, 30, 50)[:, None]
    expected = stats.norm.isf(stats.t.sf(t, FREEDOM))
    for sign in (1, -1):
        np.testing.assert_allclose(normal_score(FREEDOM, sign * t), sign * expected, 1e-6)
