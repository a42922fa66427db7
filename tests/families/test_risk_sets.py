"""The quick sums over heavily tied times, against the general ones."""

from dataclasses import fields

import numpy as np
import pytest

from bayeslin.families.records import Responses
from bayeslin.families.risk_sets import CoarseSets, RiskSets


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.longdouble])
def test_summing_groups_first_changes_nothing(dtype):
    rng, shape = np.random.default_rng(1), (1, 9000)
    y, w = rng.integers(1, 900, shape) // 2.0, rng.poisson(1, shape) * 1.0
    quick = RiskSets.of(Responses(y, w, rng.random(shape) < 0.1 * (y % 5)), None)
    general = RiskSets(*(getattr(quick, each.name) for each in fields(RiskSets)))
    assert isinstance(quick, CoarseSets)
    rows, events = (rng.random((2, *each.shape)).astype(dtype) for each in (y, quick.used))
    for name, values in [("totals", rows), ("spread", events), ("at_own_event", events)]:
        found, expected = (getattr(each, name)(values) for each in (quick, general))
        np.testing.assert_allclose(found, expected, rtol=300 * np.finfo(dtype).eps + 1e-15)
