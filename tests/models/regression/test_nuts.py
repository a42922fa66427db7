"""NUTS on the PyMC model, as the fast engine's independent witness. Each form compiles once."""

import numpy as np
import pytest
from simulated import PLAIN, confounded, regression

import bayeslin as bl
from bayeslin.models.regression import engines, sampling

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")


@pytest.mark.parametrize("family", PLAIN)
def test_both_engines_give_the_same_endpoints_on_the_same_replicates(family):
    model, truth = regression(family)
    before = len(sampling._COMPILED)
    fast, slow = (
        bl.coverage(model, truth, replicates=10, seed=3, method=method, n_jobs=1).replicates
        for method in ("fast", "nuts")
    )
    assert len(sampling._COMPILED) <= before + 1
    assert set(slow["engine"]) == {"nuts"}
    assert slow["rhat"].max() < 1.05
    assert slow["ess"].min() > 100
    credible, ends = fast["interval"] == "credible", ["lower", "upper"]
    np.testing.assert_allclose(fast.loc[~credible, ends], slow.loc[~credible, ends])
    errors = np.hypot(fast["endpoint_mcse"], slow["endpoint_mcse"])
    z = (fast[ends] - slow[ends]).div(errors, axis=0)[credible].to_numpy()
    # 40 differences in MCSEs: their root mean square is 1, with sd 0.11.
    assert 0.55 < np.sqrt((z**2).mean()) < 1.45


def test_a_fit_is_in_the_users_units_and_the_check_confirms_it():
    model, _ = regression("binomial")
    model = model.with_data(model.data.assign(x0=1e4 + 1e-3 * model.data["x0"]))
    fit = model.fit(seed=1)
    assert (fit.engine, fit.health.problems) == ("nuts", [])
    assert fit.idata.posterior["beta"].shape == (4, 1000, 3)
    assert fit.summary().equals(model.fit(seed=1).summary())
    table = bl.check(fit, seed=1).mcmc()
    assert table["z_density"].abs().max() < 4.5
    assert_engines_agree(
        regression("binomial", slopes=(-1.0, 0.5), seed=9)[0]
    )  # same form, new data
    assert table.query("target == 'x0'")["mcmc"].iloc[0] == pytest.approx(
        fit.summary().loc["x0", "mean"]
    )


def test_poor_weights_hand_the_fit_to_nuts(monkeypatch):
    monkeypatch.setattr("bayeslin.models.regression.moments._FREEDOM", np.inf)
    monkeypatch.setattr("bayeslin.inference.proposal.Weighted.trustworthy", lambda self: False)
    assert regression("gamma")[0].fit("fast", seed=1).engine == "nuts"


def test_draws_that_contradict_the_density_are_believed(monkeypatch):
    def shifted(*arguments):
        chains = sampling.sample_nuts(*arguments)
        return sampling.Chains(chains.draws + chains.draws.std(axis=(0, 1)), chains.stats)

    monkeypatch.setattr(engines, "sample_nuts", shifted)
    fit = regression("binomial")[0].fit(seed=1)
    with pytest.warns(bl.BayeslinWarning, match="NUTS draws"):
        check = bl.check(fit, seed=1)
    assert set(check.summary()["verdict"]) == {"poor"}


def assert_engines_agree(model):
    slow, fast = model.fit(seed=1), model.fit("fast", seed=1)
    assert fast.engine != "nuts"
    assert slow.health.problems == []
    gaps = (slow.summary() - fast.summary()).div(np.hypot(slow.mcse, fast.mcse), axis=0)
    assert gaps.abs().max(axis=None) < 4
    assert bl.check(slow, seed=1).mcmc()["z_density"].abs().max() < 4.5


@pytest.mark.parametrize("prior", ["flat", "sobolev", "random_truncation", "random_truncation_all"])
def test_each_prior_on_a_smooth(prior):
    data = confounded(np.random.default_rng(0), 120)
    assert_engines_agree(
        bl.Model(f"y ~ x + s(z, prior='{prior}')", data, target=["x", bl.at("z", 0.3)])
    )


def test_nuts_weighs_the_modes_of_a_student_likelihood():
    y = np.append(np.linspace(-0.3, 0.3, 6), np.linspace(7.7, 8.3, 6) * 1.01)
    assert_engines_agree(bl.Model("y ~ 1", {"y": y}, family="student_t", scale=0.5, shape=2))


def test_ordinal_models_with_as_many_parameters_do_not_share_a_compiled_model():
    """Three slopes and two thresholds, then two slopes and three."""
    rng = np.random.default_rng(0)
    table = dict(zip("abc", rng.normal(size=(3, 90)), strict=True))
    latent = table["a"] + rng.logistic(size=90)
    for formula, cuts in (("y ~ a + b + c", [-1, 1]), ("y ~ a + b", [-1, 0, 1])):
        model = bl.Model(formula, table | {"y": np.digitize(latent, cuts)}, family="ordinal")
        slow, fast = (model.fit(method, seed=1).summary() for method in ("nuts", "fast"))
        # The mean of at least 1000 effective draws errs by 0.03 sd.
        assert ((slow["mean"] - fast["mean"]).abs() < 0.15 * fast["sd"]).all()
