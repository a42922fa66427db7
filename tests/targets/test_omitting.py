"""What is asked of a model, where part of it cannot be done."""

import numpy as np
import pytest

import bayeslin as bl
from bayeslin.targets.omitting import Omitting


def test_one_of_a_requests_targets_can_be_left_out():
    table = {"y": np.arange(12.0) ** 2, "t": np.arange(12) % 2, "old": np.arange(12) // 6}
    wanted = ["t", bl.effect("t", by="old")]
    names = bl.Model("y ~ t * old", table, target=wanted).targets
    fewer = bl.Model("y ~ t * old", table, target=Omitting(wanted, (names[2],)))
    assert len(names) == 4 and fewer.targets == [*names[:2], names[3]]


@pytest.mark.parametrize("option", ["cluster", "sampling_weights", "strata"])
def test_a_plan_refuses_dependent_rows(option):
    table, truth = {"x": [0, 1] * 5, "g": [1, 2] * 5}, {"Intercept": 0, "x": 1}
    with pytest.raises(bl.InputError, match=f"plan takes no {option}=.*bl.study"):
        bl.plan("y ~ x", table, truth=truth, family="binomial", **{option: "g"})
