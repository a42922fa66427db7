import numpy as np
import pytest
from scipy import stats

from bayeslin.inference.marginals import PROBABILITIES, Marginals


def tabled(table):
    one = np.ones((1, 1))
    return Marginals(one, one, table[None, None], one, one[None])


@pytest.mark.parametrize("probability", [0.00005, 0.025, 0.5, 0.9, 0.9995])
def test_quantiles_between_the_tables_entries(probability):
    law = stats.gamma(5)
    found = tabled(law.ppf(PROBABILITIES)).quantile(probability).item()
    assert found == pytest.approx(law.ppf(probability), 1e-5)


def test_a_distant_minor_mode_does_not_move_an_end():
    table = stats.norm.ppf(PROBABILITIES) + 100 * (PROBABILITIES > 0.985)
    assert tabled(table).quantile(0.975).item() == pytest.approx(1.96, abs=0.25)
