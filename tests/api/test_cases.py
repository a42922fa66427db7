"""Ordinary inputs that other packages get wrong, each through `bl.Model`."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayeslin as bl

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")

FOLDER = Path(__file__).parents[1] / "data" / "cases"
CASES = {case["name"]: case for case in json.loads((FOLDER / "cases.json").read_text())}
REFUSED = {
    **{
        k: c["expect"]["error_mentions"][0]
        for k, c in CASES.items()
        if "error_mentions" in c["expect"]
    },
    "formula_bare_power": r"I\(x\*\*2\)",
    "formula_caret_xor": r"\*\*",
    "smooth_target_is_function_of_z": r"x is not identified given s\(z\)",
}
VALUED = [name for name, case in CASES.items() if "mle" in case["expect"]]
SEPARATED = ["separation_complete", "separation_quasi"]
SMOOTHED = {"smooth_tied_zeros": (0.8510, 0.0348), "smooth_four_values": (0.5470, 0.0506)}
AT_BOUNDARY = {
    "boundary_negbin_underdispersed": ("Poisson", 0.144321, 0.037465),
    "boundary_student_light_tails": ("Gaussian", 0.514802, 0.070412),
}


def model_of(name):
    case = CASES[name]
    options = {key: case[key] for key in ("family", "target", "weights") if key in case}
    return bl.Model(case["formula"], FOLDER / case["file"], **options)


def target_row(result, model):
    (target,) = model.targets
    return result.summary().loc[target]


def test_no_case_is_left_out():
    alone = ["text_thousands", "smooth_predict_outside", "misspecified_overdispersed"]
    assert sorted([*REFUSED, *VALUED, *SEPARATED, *SMOOTHED, *AT_BOUNDARY, *alone]) == sorted(CASES)


@pytest.mark.parametrize("name", VALUED)
def test_the_right_value(name):
    model, expect = model_of(name), CASES[name]["expect"]
    assert model.n_obs == expect.get("rows_used", model.n_obs)
    found = target_row(model.mle(), model)
    assert_allclose(found[["estimate", "se"]], [expect["mle"], expect["se"]], 2e-5)
    fit = model.fit("fast", seed=1)
    posterior = target_row(fit, model)
    assert abs(posterior["mean"] - expect["mle"]) < 0.5 * expect["se"]
    assert posterior["sd"] == pytest.approx(expect["se"], rel=0.1)
    assert "separation" not in repr(fit)


@pytest.mark.parametrize("name", REFUSED)
def test_the_right_message(name):
    with pytest.raises(bl.InputError, match=REFUSED[name]):
        model_of(name)


@pytest.mark.parametrize("name", SEPARATED)
def test_separation(name):
    model = model_of(name)
    with pytest.warns(bl.BayeslinWarning, match=f"separation.*{CASES[name]['target']}"):
        assert not np.isfinite(target_row(model.mle(), model)).any()
    with pytest.warns(bl.BayeslinWarning, match="depends on the prior"):
        fit = model.fit("fast", seed=1)
    assert np.isfinite(fit.summary()).all(axis=None)
    assert bl.check(fit, seed=1).reference == "laplace"


@pytest.mark.parametrize("name", SMOOTHED)
def test_a_smooth_of_tied_values(name):
    model, (estimate, se) = model_of(name), SMOOTHED[name]
    assert model.n_obs == len(pd.read_csv(FOLDER / CASES[name]["file"]))
    assert model.sizes["s(z)"] < model.data["z"].nunique()
    assert abs(target_row(model.fit("fast", seed=1), model)["mean"] - estimate) < se


@pytest.mark.parametrize("name", AT_BOUNDARY)
def test_a_shape_at_its_boundary(name):
    model, (limit, estimate, se) = model_of(name), AT_BOUNDARY[name]
    with pytest.warns(bl.BayeslinWarning, match=f"{limit} boundary.*no Gaussian limit"):
        found = target_row(model.mle(), model)
    assert_allclose(found[["estimate", "se"]], [estimate, se], 0.02)
    fit = model.fit("fast", seed=1)
    assert np.isfinite(fit.summary()).all(axis=None)
    assert abs(target_row(fit, model)["mean"] - estimate) < 0.3 * se


def test_thousands_separators_are_read():
    model = model_of("text_thousands")
    spelt = pd.read_csv(FOLDER / "text_thousands.csv", thousands=",")
    assert_allclose(model.mle().summary(), model.with_data(spelt).mle().summary())


def test_prediction_inside_and_beyond_a_smooth():
    fit = model_of("smooth_predict_outside").fit("fast", seed=1)
    with warnings.catch_warnings(action="error"):
        assert fit.predict({"x": 0, "z": 2.5})["mean"][0] == pytest.approx(3.73, abs=0.1)
    with pytest.warns(bl.BayeslinWarning, match="extrapolated"):
        assert fit.predict({"x": 0, "z": 7})["extrapolated"][0]


def test_a_gaussian_posterior_is_not_sold_as_coverage():
    model = model_of("misspecified_overdispersed")
    found = target_row(model.mle(), model)
    assert_allclose(found[["estimate", "se"]], [0.397600, 0.021632], 5e-5)
    assert 1 < found["robust_se"] / 0.074571 < 1.1  # HC3 against HC0
    with pytest.warns(bl.BayeslinWarning, match="far below the robust"):
        model.fit("fast", seed=1).summary()
