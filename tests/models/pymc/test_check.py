"""The check of a user's PyMC model, against closed forms and against the GLM route."""

import subprocess
import sys

import numpy as np
import pymc as pm
import pytest
from arviz_base import from_dict
from models.pymc import examples
from scipy import special, stats

import bayeslin as bl

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")


def exact_tv(log_density, center, se):
    grid = center + se * np.linspace(-90, 90, 200_001)
    density = np.exp(log_density(grid) - log_density(np.array(center)))
    density /= np.trapezoid(density, grid)
    return np.trapezoid(np.abs(density - stats.norm.pdf(grid, center, se)), grid) / 2


def draws_of(**variables):
    return from_dict({"posterior": variables})


@pytest.mark.parametrize(
    ("build", "name", "center", "se", "scales", "log_density"),
    [
        (examples.normal_mean, "mu", 0, 0.049999, {}, lambda x: -400.01 * x**2 / 2),
        (
            examples.no_successes,
            "p",
            -2.564949,
            1.037749,
            {"p": "logit"},
            lambda x: special.log_expit(x) + 13 * special.log_expit(-x),
        ),
        (
            examples.rare_counts,
            "rate",
            -0.693147,
            0.707107,
            {"rate": "log"},
            lambda x: 2 * x - 4 * np.exp(x),
        ),
    ],
)
def test_one_parameter_against_quadrature(build, name, center, se, scales, log_density):
    check = bl.check(build(), target=name, seed=1)
    row, tv = check.summary().loc[name], exact_tv(log_density, center, se)
    assert (row["center"], row["se"]) == pytest.approx((center, se), abs=1e-6)
    assert abs(row["tv"] - tv) < 4 * row["tv_mcse"]
    assert abs(check.joint.value - tv) < 4 * check.joint.mcse + 2e-5
    assert (check.scales, check.reference, check.doubts) == (scales, "laplace", [])


@pytest.mark.parametrize("stuck", [False, True])
def test_two_symmetric_modes_wherever_the_chains_sit(stuck):
    draws = np.random.default_rng(0).normal(1.9982, 0.056, (2, 500))
    with pytest.warns(bl.BayeslinWarning, match="2 modes"):
        check = bl.check(examples.two_modes(), idata=draws_of(t=draws) if stuck else None, seed=1)
    row = check.summary().loc["t"]
    assert abs(row["center"]) == pytest.approx(1.999305, abs=1e-6)
    assert row["verdict"] == "poor"
    assert abs(row["tv"] - 0.5) < 4 * row["tv_mcse"] < 0.001
    assert abs(check.joint.value - 0.5) < 4 * check.joint.mcse < 0.003


def test_unequal_modes_are_weighed_by_mass_and_not_by_chains():
    check = bl.check(examples.two_modes(5), seed=1)
    row = check.summary().loc["t"]
    tv = exact_tv(lambda t: -((t - 5) ** 2) / 18 - 10 * (t**2 - 4) ** 2, row["center"], row["se"])
    assert abs(row["tv"] - tv) < 4 * row["tv_mcse"] < 0.001
    assert check.targets["t"].comparison.agrees


def test_a_shelf_that_only_the_draws_reach_gives_a_floor():
    """A third of the mass lies in a far box that has no mode, and no slope leading to it."""
    with pm.Model() as model:
        x = pm.Flat("x")
        shelf = pm.math.switch(abs(x - 500) < 5, np.log(np.sqrt(2 * np.pi) / 20), -1e9)
        pm.Potential("shape", pm.math.logaddexp(-(x**2) / 2, shelf))
    rng = np.random.default_rng(0)
    far = rng.random((2, 1000)) < 1 / 3
    draws = np.where(far, rng.uniform(495, 505, far.shape), rng.normal(size=far.shape))
    heights = np.where(far, np.log(np.sqrt(2 * np.pi) / 20), -(draws**2) / 2)
    idata = from_dict({"posterior": {"x": draws}, "sample_stats": {"lp": heights}})
    check = bl.check(model, idata=idata, seed=1)
    assert check.summary().loc["x", "verdict"] == "poor"
    assert 0.25 < check.joint.value < 1 / 3 + 4 * check.joint.mcse
    assert str(check.joint).startswith("at least")


def redundant():
    pm.Normal("y", pm.Flat("a") + pm.Flat("b"), 1, observed=np.linspace(0, 2, 30))


def curved_ridge():
    pm.Normal("y", pm.Flat("a") * pm.Flat("b"), 1, observed=np.linspace(0, 2, 30))


def separated():
    x = np.repeat([0, 1], [10, 5])
    pm.Bernoulli("y", logit_p=pm.Flat("a") + pm.Flat("b") * x, observed=[0, 1] * 5 + [1] * 5)


def lasso():
    pm.Normal("y", pm.Laplace("b", 0, 0.1), 1, observed=np.linspace(-1, 1.2, 10))


def discrete():
    pm.Normal("y", pm.Poisson("k", 3), 1, observed=2.0)


def minibatch():
    batch = pm.Minibatch(np.linspace(0, 1, 50), batch_size=5)
    pm.Normal("y", pm.Normal("mu"), 1, observed=batch, total_size=50)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (examples.model(redundant), "singular.* a and b"),
        (examples.model(curved_ridge), "singular.* a and b"),
        (examples.model(separated), "no mode.* as b runs away"),
        (examples.model(lasso), "corner or an edge in b"),
        (examples.model(discrete), r"discrete parameters \(k\)"),
        (examples.model(minibatch), "itself random"),
        (examples.centred_schools, "no mode.* tau runs away to zero"),
        (examples.model(lambda: pm.Normal("z", shape=501)), "above the limit"),
        (pm.Model, "no free variables"),
    ],
)
def test_a_model_with_no_laplace_gaussian_is_refused_with_the_cause(build, message):
    with pytest.raises(bl.InputError, match=message):
        bl.check(build(), seed=1)


def test_a_glm_gives_the_same_distance_by_every_route():
    data = bl.datasets.load("challenger")
    glm = bl.Model("damage ~ temperature", data, family="binomial", prior="flat")
    with pm.Model() as written:
        eta = pm.Flat("a") + pm.Flat("b") * data["temperature"].to_numpy()
        pm.Bernoulli("y", logit_p=eta, observed=data["damage"])
    direct = bl.check(glm, seed=1)
    (ours,) = direct.targets.values()
    for model, target in ((written, "b"), (glm.to_pymc(), "beta[temperature]")):
        check = bl.check(model, target=target, seed=2)
        theirs = check.targets[target]
        assert (theirs.center, theirs.se) == pytest.approx((ours.center, ours.se), rel=1e-5)
        for one, other in ((ours.tv, theirs.tv), (direct.joint, check.joint)):
            assert abs(one.value - other.value) < 4 * np.hypot(one.mcse, other.mcse) < 0.005


def test_linear_targets_are_in_their_own_units_and_the_model_is_untouched():
    model = examples.line()
    rngs = [rv.owner.inputs[0] for rv in model.basic_RVs]

    def state():
        streams = [rng.get_value().bit_generator.state for rng in rngs]
        return list(model.named_vars), model.str_repr(), streams

    before = state()
    check = bl.check(model, target=["beta[x]", "beta[0]", "shifted"], seed=1)
    assert state() == before
    model.set_data("response", examples.Y + 50)  # parts of a check are computed on first use
    mean, covariance = examples.line_posterior()
    rows = np.array([[0, 1], [1, 0], [1, 2]])
    table = check.summary()
    assert list(table.index) == ["beta[x]", "beta[one]", "shifted"]
    assert table["center"].to_numpy() == pytest.approx(rows @ mean + [0, 0, 100], rel=1e-8)
    assert table["se"].to_numpy() == pytest.approx(np.sqrt(np.diag(rows @ covariance @ rows.T)))
    assert max(*table["tv"], check.targets_joint.value, check.moments.mean.value) < 1e-4
    assert check.mcmc()["z_gaussian"].abs().max() < 4.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "rising"}, "cannot be a target.* beta, growth, ratio, shifted"),
        ({"target": "bta"}, "Did you mean 'beta'"),
        ({"target": "y"}, "Choose from: beta, growth"),
        ({"target": "beta[2]"}, r"beta\[one\], beta\[x\]"),
        ({"target": []}, "target must be a name"),
        ({"reference": "mle"}, "Choose from: laplace"),
        ({"idata": "fit.nc"}, "posterior group"),
        ({"idata": draws_of(b=np.zeros((2, 200)))}, "no draws of beta"),
        ({"idata": draws_of(beta=np.zeros((2, 200, 3)))}, r"shape \(2,\)"),
        ({"idata": draws_of(beta=np.zeros((2, 20, 2)))}, "100 are needed"),
        ({"idata": from_dict({"observed_data": {"y": examples.Y + 1}})}, "other values of y"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(bl.InputError, match=message):
        bl.check(examples.line(), **options)


def test_constrained_draws_are_used_if_they_come_from_this_model():
    idata = draws_of(rate=np.random.default_rng(0).gamma(2, 1 / 4, (3, 700)))
    check = bl.check(examples.rare_counts(), idata=idata, seed=1)
    assert (check.health.chains, check.health.draws) == (3, 700)
    assert check.targets["rate"].comparison.agrees
    with pytest.raises(bl.InputError, match="rate in idata do not follow"):
        bl.check(examples.rare_counts(4), idata=idata, seed=1)


def test_a_deterministic_that_is_not_linear_is_compared_with_the_delta_method():
    (a, b), covariance = examples.line_posterior()
    draws = np.random.default_rng(0).multivariate_normal([a, b], covariance, (2, 500))
    check = bl.check(examples.line(), target="ratio", idata=draws_of(beta=draws), seed=1)
    row, slope = check.summary().loc["ratio"], np.array([1 / b, -a / b**2])
    assert (row["center"], row["se"]) == pytest.approx((a / b, np.sqrt(slope @ covariance @ slope)))
    # With the denominator five sds above zero, the ratio is below r where a - r b is negative.
    edges = row["center"] + row["se"] * np.linspace(-8, 60, 20_001)
    lines = np.column_stack([np.ones_like(edges), -edges])
    cdf = stats.norm.cdf(-lines @ [a, b] / np.sqrt(np.vecdot(lines @ covariance, lines)))
    tv = np.abs(np.diff(cdf - stats.norm.cdf(edges, row["center"], row["se"]))).sum() / 2
    assert abs(row["tv"] - tv) < 4 * row["tv_mcse"] + 0.001 < tv / 5


def test_an_angle_has_one_mode_wherever_it_lies():
    y = np.random.default_rng(0).vonmises(3.1, 4, 200)
    with pm.Model() as model:
        pm.VonMises("y", pm.VonMises("mu", 0, 0.5), 4, observed=y)

    def posterior(y):
        resultant = 0.5 + 4 * np.exp(1j * np.asarray(y)).sum()
        return np.angle(resultant), abs(resultant)

    report = bl.report(model, replicates=12, seed=1, n_jobs=1)
    row, (centre, kappa) = report.check.summary().loc["mu"], posterior(y)
    assert (row["center"], row["se"]) == pytest.approx((centre, kappa**-0.5))
    assert max(row["tv"], report.check.joint.value) < 0.001
    assert report.check.doubts == []
    study = report.studies["fitted"]
    centres, kappas = np.transpose([posterior(study.data(i)["y"]) for i in range(12)])
    assert np.ptp(centres) > 6  # they lie on both sides of the cut at pi
    rows = study.replicates.query("interval == 'credible'")
    exact = centre + np.angle(np.exp(1j * (centres - centre))) + 1.96 / np.sqrt(kappas)
    assert rows["upper"].to_numpy() == pytest.approx(exact, abs=0.05 * row["se"])


def test_a_vague_angle_is_compared_over_one_turn():
    with pm.Model() as model:
        pm.VonMises("mu", 1, 0.7)
    idata = draws_of(mu=np.random.default_rng(0).vonmises(1, 0.7, (2, 1000)))
    row = bl.check(model, idata=idata, seed=1).summary().loc["mu"]
    tv = exact_tv(
        lambda x: np.where(abs(x - 1) < np.pi, 0.7 * np.cos(x - 1), -np.inf), 1, row["se"]
    )
    assert (row["center"], row["se"]) == pytest.approx((1, 0.7**-0.5))
    assert abs(row["tv"] - tv) < 4 * row["tv_mcse"] + 0.005


def test_asking_whether_something_is_a_pymc_model_does_not_import_pymc():
    code = (
        "import sys; from bayeslin.api.problems import is_pymc_model;"
        "assert not is_pymc_model(1) and 'pymc' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
