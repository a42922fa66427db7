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


@pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")
@pytest.mark.parametrize("options", [{}, {"weights": "w"}])
def test_a_report_goes_on_without_a_ratio_that_is_undefined(options):
    t = np.arange(40) % 2
    table = {"t": t, "y": 3 * t - 1 + np.sin(np.arange(40)), "w": 1 + np.arange(40) % 3}
    model = bl.Model("y ~ t", table, target=["t", bl.effect("t", scale="ratio")], **options)
    report = bl.report(model, method="fast", replicates=20, seed=1, n_jobs=1)
    assert list(report.summary().index) == ["t"]
    assert report.summary()["lower"].item() == model.intervals().loc["t", "lower"]
    assert "mean ratio (t) is left out" in str(report) and "is left out" in report.to_html()
