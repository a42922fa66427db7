"""The snapshot's density, derivatives and targets, against PyMC's own and against formulas."""

import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytest
from models.pymc import examples

from bayeslin.models.pymc.problem import PymcProblem


def test_density_and_hessian_of_a_hierarchy():
    model = examples.centred_schools()
    density = PymcProblem.of(model, None).density
    log_density = model.compile_logp(mode="FAST_COMPILE")
    for point in np.random.default_rng(0).normal(size=(3, 10)):
        mu, log_tau, theta = point[0], point[1], point[2:]
        expected = log_density({"mu": mu, "tau_log__": log_tau, "theta": theta})
        assert density.at(point)[0] == pytest.approx(expected, rel=1e-12)
        information, precision = density.information(point[None])[0], np.exp(-2 * log_tau)
        assert np.diag(information)[2:] == pytest.approx(precision + examples.ERRORS**-2, rel=1e-12)
        assert information[1, 2:] == pytest.approx(-2 * precision * (theta - mu), rel=1e-12)
    exact = density.information(point[None])
    density.functions.hessian_times = None
    assert density.information(point[None]) == pytest.approx(exact, rel=1e-6, abs=1e-8)


def test_each_kind_of_constraint_gets_a_target_on_a_stated_scale():
    with pm.Model(coords={"year": [2020, 2021, 2022]}) as model:
        low = pm.Uniform("low", 0, 1)
        pm.Uniform("high", low, 2)
        pm.Dirichlet("w", np.ones(3))
        pm.ZeroSumNormal("z", dims="year")
        pm.HalfNormal("s", shape=(1, 2))
    targets = PymcProblem.of(model, None).targets
    assert {each.name: each.scale for each in targets.members} == {
        "low": "interval",
        "high_interval__": "",
        **dict.fromkeys(["w_simplex__[0]", "w_simplex__[1]", "z[2020]", "z[2021]", "z[2022]"], ""),
        **dict.fromkeys(["s[0, 0]", "s[0, 1]"], "log"),
    }
    assert PymcProblem.of(model, "z").targets.weights.sum(axis=0) == pytest.approx(0, abs=1e-12)
    assert PymcProblem.of(model, ["z[1]", "s[0,1]"]).targets.names == ("z[2021]", "s[0, 1]")


def test_default_targets_stop_at_a_limit_and_keep_the_scalars():
    with pm.Model() as model:
        pm.Normal("many", shape=30)
        pm.Normal("one")
    problem = PymcProblem.of(model, None)
    assert (problem.targets.names[0], len(problem.targets), problem.left_out) == ("one", 12, 19)


@pytest.mark.filterwarnings("ignore::pymc.exceptions.ImputationWarning")
def test_imputed_values_are_targets_only_by_name():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), observed=[1.0, np.nan, 2.0, np.nan])
    problem = PymcProblem.of(model, None)
    assert (problem.targets.names, problem.left_out) == (("mu",), 0)
    assert PymcProblem.of(model, "y[1]").targets.weights.tolist() == [[0, 1, 0]]


def test_a_deterministic_is_linear_on_some_scale_or_has_its_own_gradient():
    targets = PymcProblem.of(examples.line(), ["growth", "ratio"]).targets
    assert [(each.linear, each.scale) for each in targets.members] == [(True, "log"), (False, "")]
    theta = np.random.default_rng(0).normal(size=(4, 5, 2))
    a, b = np.moveaxis(theta, -1, 0)
    assert targets.value(theta) == pytest.approx(np.stack([b / 2, a / b], -1))
    assert targets.gradient(theta)[..., 1, :] == pytest.approx(np.stack([1 / b, -a / b**2], -1))


def test_variables_with_named_axes():
    with pm.Model(coords={"group": ["a", "b"]}) as model:
        observed = pmd.Data("values", np.array([1.0, 3.0]), dims="group")
        pmd.Normal("y", pmd.Normal("m", dims="group"), 1, observed=observed, dims="group")
    problem = PymcProblem.of(model, None)
    density, targets = problem.density, problem.targets
    assert targets.names == ("m[a]", "m[b]")
    assert density.at(np.zeros(2))[1] == pytest.approx([1, 3])
    assert density.functions.simulate([np.array([0, 1e3])], np.random.default_rng(0))[0][1] > 990
