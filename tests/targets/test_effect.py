"""`effect`, against R, closed forms and sums over the table."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from scipy.special import expit, logit
from simulated import REFERENCE, needs_reference
from targets.trials import risks, trial

import bayeslin as bl
from bayeslin.api.models import problem_of

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")

TABLE = trial()
SCALES = {
    "difference": lambda low, high: high - low,
    "ratio": lambda low, high: high / low,
    "odds_ratio": lambda low, high: np.exp(logit(high) - logit(low)),
}
EVERY = [bl.effect("t", scale=scale, name=scale) for scale in SCALES]


def logistic(target, formula="y ~ t + x", data=TABLE, **options):
    return bl.Model(formula, data, family="binomial", target=target, **options)


def studied(model, truth="fitted", replicates=2):
    return bl.coverage(model, truth, replicates=replicates, seed=1, n_jobs=1)


def true_values(*arguments):
    return studied(*arguments).replicates.groupby("target", observed=True)["true_value"].first()


@needs_reference
def test_gives_rs_standardised_risks():
    entries = json.loads((REFERENCE / "r_models/answers.json").read_text())["entries"]
    (entry,) = (each for each in entries if each["id"] == "birthwt_standardised")
    names = ("difference", "ratio")
    targets = [bl.effect("smoke", scale=scale, name=scale) for scale in names]
    model = logistic(targets, entry["formula"], REFERENCE / "r_models" / entry["file"])
    mle, intervals = model.mle().summary(), model.intervals()
    for scale in names:
        theirs = entry["numbers"][f"risk_{scale}"]
        assert mle.loc[scale, "estimate"] == pytest.approx(theirs["estimate"], rel=entry["rtol"])
        assert mle.loc[scale, "se"] == pytest.approx(theirs["model_se"], rel=1e-6)
        width = intervals.loc[scale, "upper"] - intervals.loc[scale, "lower"]
        assert 0.95 < width / (3.92 * theirs["hc0_se"]) < 1.3


def test_a_two_by_two_table_has_the_textbook_errors():
    table = pd.DataFrame({"s": [12, 21], "n": [50, 40], "t": [0, 1]})
    (p, q), (m, n) = table["s"] / table["n"], table["n"]
    mle = logistic(EVERY, "s | trials(n) ~ t", table).mle()
    variances = [
        p * (1 - p) / m + q * (1 - q) / n,
        (1 - p) / (m * p) + (1 - q) / (n * q),
        1 / (m * p * (1 - p)) + 1 / (n * q * (1 - q)),
    ]
    values = np.array([each(p, q) for each in SCALES.values()])
    found = mle.summary().loc[list(SCALES)]
    assert found["estimate"].to_numpy() == pytest.approx(values)
    assert found["se"].to_numpy() == pytest.approx(np.sqrt(variances) * [1, *values[1:]])
    ratio = logistic(EVERY[1], "s | trials(n) ~ t", table).mle().efficient_information
    assert ratio.iloc[0, 0] == pytest.approx(1 / variances[1])


@pytest.mark.parametrize("role", [None, "weights", "sampling_weights"])
def test_rows_count_by_their_weights(role):
    found = logistic(EVERY, **({role: "w"} if role else {})).mle().summary()["estimate"]
    means = risks(found.iloc[:3], TABLE["x"], TABLE["w"] if role else None)
    assert found.iloc[3:].tolist() == pytest.approx([each(*means) for each in SCALES.values()])


def test_subgroups_are_averaged_over_their_own_rows_and_then_compared():
    model = logistic(bl.effect("t", scale="ratio", by="arm"), "y ~ t * arm + x")
    found = model.mle().summary()["estimate"]
    ratios = []
    for level, rows in TABLE.groupby("arm"):
        own = [found.get(f"{term}arm[T.{level}]", 0) for term in ("", "t:")]
        low, high = risks([found["Intercept"] + own[0], found["t"] + own[1], found["x"]], rows["x"])
        ratios.append(high / low)
    assert model.targets[::4] == ["arm = a: risk ratio (t)", "arm c d vs a: risk ratio (t)"]
    expected = [*ratios, ratios[1] / ratios[0], ratios[2] / ratios[0]]
    assert found[model.targets].tolist() == pytest.approx(expected)


def test_a_measurement_gives_its_average_slope_or_compares_two_values():
    targets = [bl.effect("z", name="slope"), bl.effect("z", values=np.array([2, 4]), name="step")]
    model = bl.Model("count ~ log(z) + x", TABLE, family="poisson", target=targets)
    a, b, c, slope, step = model.mle().summary()["estimate"]
    rest = np.exp(a + c * TABLE["x"])
    assert slope == pytest.approx((rest * b * TABLE["z"] ** (b - 1)).mean(), rel=1e-6)
    assert step == pytest.approx(rest.mean() * (4**b - 2**b))


def test_where_the_link_drops_out_it_is_the_coefficient():
    linear = bl.Model("v ~ t + x", TABLE, target=["t", bl.effect("t")])
    assert linear.fit("fast", seed=1).engine == "exact"
    assert np.allclose(*linear.intervals().iloc[:, :3].to_numpy())
    targets = ["t", bl.effect("t", scale="ratio")]
    ends = bl.Model("count ~ t + x", TABLE, family="poisson", target=targets).intervals()
    assert np.exp(ends.iloc[0, :3].to_numpy(float)) == pytest.approx(ends.iloc[1, :3].tolist())


@pytest.mark.parametrize(
    ("formula", "family", "link", "options"),
    [
        ("y ~ t * x", "binomial", "probit", {"scale": "odds_ratio"}),
        ("y ~ t * arm + s(z, size=4)", "binomial", "cloglog", {"by": "arm"}),
        ("count ~ t + x + offset(log(z))", "negative_binomial", None, {}),
        ("v ~ t * x", "gaussian", None, {"scale": "ratio"}),
        ("y ~ t + x + (1 + t | site)", "binomial", None, {"scale": "ratio"}),
        ("count ~ t + (1 + t | site)", "poisson", None, {}),
    ],
)
def test_gradients_are_the_slopes_of_the_values(formula, family, link, options):
    model = bl.Model(formula, TABLE, family=family, link=link, target=bl.effect("t", **options))
    targets = problem_of(model).targets
    size = targets.weights.shape[1] + 4
    theta = np.random.default_rng(0).uniform(0.1, 0.3, (2, 3, size))
    up, down = (targets.value(theta[..., None, :] + side * np.eye(size)) for side in (1e-5, -1e-5))
    assert targets.gradient(theta) == pytest.approx((up - down).mT / 2e-5, abs=1e-6)
    assert targets.value(theta, rough=True) == pytest.approx(targets.value(theta), abs=1e-5)


def test_a_mixed_model_averages_over_the_groups_distribution():
    model = logistic(EVERY[0], "y ~ t + x + (1 | site)")
    truth = {"Intercept": -1, "t": 1.5, "x": 0.5, "sd(Intercept | site)": 2.0}

    def at(u):
        return stats.norm.pdf(u, scale=2) * np.diff(risks([u - 1, 1.5, 0.5], TABLE["x"]))[0]

    expected = integrate.quad(at, -16, 16)[0]
    theta = np.array([-1, 1.5, 0.5, np.log(2)])
    assert problem_of(model).targets.value(theta)[0] == pytest.approx(expected, rel=1e-6)
    assert true_values(model, truth)["difference"] == pytest.approx(expected, rel=1e-6)
    fit = model.fit("fast", seed=1)
    mean, sd = fit.summary().loc["difference", ["mean", "sd"]]
    assert fit.effects("t")["mean"].iloc[0] == pytest.approx(mean, abs=0.1 * sd)


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"cluster": "site"}])
@pytest.mark.parametrize("truth", ["fitted", "resample"])
def test_both_truths_are_the_average_over_the_users_rows(truth, options):
    model = logistic(EVERY, **options)
    estimates = model.mle().summary()["estimate"][list(SCALES)]
    assert true_values(model, truth).to_dict() == pytest.approx(estimates.to_dict())


def test_a_given_truth_passes_through_its_smooths():
    targets = [EVERY[0], bl.effect("z", values=(2, 4), name="step")]
    found = true_values(
        logistic(targets, "y ~ t + s(z)"), {"Intercept": -1, "t": 1, "s(z)": np.sin}
    )
    curve = np.sin(TABLE["z"])
    assert found["difference"] == pytest.approx((expit(curve) - expit(curve - 1)).mean())
    at = [expit(np.sin(z) - 1 + TABLE["t"]).mean() for z in (2, 4)]
    assert found["step"] == pytest.approx(at[1] - at[0])
    linear = bl.Model("v ~ t + s(z)", TABLE, target=targets[1])
    found = true_values(linear, {"Intercept": -1, "t": 1, "s(z)": np.sin, "sigma": 1})
    assert found["step"] == pytest.approx(np.sin(4) - np.sin(2))


def test_a_scenario_gives_a_true_ratio_in_its_own_units():
    def scenario(rng, ratio):
        t = np.arange(400) % 2
        return {"y": rng.random(400) < 0.2 + 0.4 * t, "t": t}, {"ratio": ratio}

    methods = {"logit": {"formula": "y ~ t", "family": "binomial", "target": EVERY[1]}}
    rows = bl.study(scenario, {"ratio": [3.0]}, methods, replicates=10, seed=1, n_jobs=1).replicates
    assert rows["true_value"].to_numpy() == pytest.approx(3.0)


def test_it_sizes_smooths_as_the_coefficient_does():
    rng = np.random.default_rng(1)
    z = rng.random(1500)
    t = 1 * (rng.random(1500) < expit(2 * np.sin(14 * z)))
    table = {"z": z, "t": t, "y": rng.random(1500) < expit(t - 0.5)}
    own, other, effect = (
        logistic(target, "y ~ t + s(z)", table).sizes["s(z)"]
        for target in ("t", bl.at("s(z)", 0.5), EVERY[1])
    )
    assert effect == own > other


def test_a_level_with_one_row_does_not_cost_the_interval():
    table = TABLE.assign(arm=TABLE["arm"].where(TABLE.index > 0, "alone"))
    widened = logistic(["t", *EVERY], "y ~ t + arm", table).intervals()["widened"].to_numpy()
    assert widened[1:] == pytest.approx(widened[0], abs=0.03)


def test_resampling_is_refused_where_it_would_lose_the_levels_of_many_rows():
    with pytest.raises(bl.InputError, match="loses the levels"):
        studied(logistic(EVERY[0], "y ~ t + C(site)", cluster="site"), "resample")


def test_a_checkpoint_tells_apart_effects_of_one_name(tmp_path):
    options = {"replicates": 4, "seed": 1, "n_jobs": 1, "checkpoint": tmp_path / "study"}
    bl.coverage(logistic(bl.effect("t", name="e")), **options)
    with pytest.raises(bl.InputError):
        bl.coverage(logistic(bl.effect("t", scale="ratio", name="e")), **options)


def test_the_posterior_its_draws_and_a_saved_fit_agree(tmp_path):
    targets = [*EVERY, bl.effect("z", values=(2, 3.5)), bl.derived("t / x", name="quotient")]
    fit = logistic(targets, "y ~ t + x + z").fit("fast", seed=1)
    posterior = fit.idata.posterior
    beta = posterior["beta"].to_numpy()[0, :50]
    for each, found in zip(beta, posterior["target"].to_numpy()[0, :50], strict=True):
        means = risks([*each[:2], 1], each[2] * TABLE["x"] + each[3] * TABLE["z"])
        assert found[:3] == pytest.approx([scale(*means) for scale in SCALES.values()])
    summary, ratios = fit.summary(), fit.ratios()
    assert ratios.index.tolist() == ["t", "x", "z", "ratio", "odds_ratio"]
    assert ratios.loc["ratio", "upper"] == summary.loc["ratio", "upper"]
    gap = fit.effects("t").iloc[0] - summary.loc["difference"]
    assert gap.abs().max() < 0.2 * summary.loc["difference", "sd"]
    fit.save(tmp_path / "fit.nc")
    loaded = bl.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.summary(), summary)
    pd.testing.assert_frame_equal(loaded.model.intervals(), fit.model.intervals())


def test_the_pymc_model_holds_the_targets():
    targets = [*EVERY, bl.derived("expit(t) / sqrt(x)"), bl.derived("exp(t)")]
    model = logistic(targets).to_pymc()
    beta = np.array([-0.3, 0.8, 1.1])
    found = model["target"].eval({model["beta"]: beta}, mode="FAST_COMPILE")
    expected = [scale(*risks(beta, TABLE["x"])) for scale in SCALES.values()]
    assert found == pytest.approx([*expected, expit(0.8) / 1.1**0.5, np.exp(0.8)])


def test_an_average_over_groups_has_the_same_value_as_a_graph():
    import pytensor.tensor as pt

    (target,) = problem_of(logistic(EVERY[1], "y ~ t + x + (1 + t | site)")).targets.members
    theta = np.array([-0.3, 0.8, 1.1, 0.4, -0.2, 0.5])
    found = target.symbolic(pt.as_tensor(theta), pt).eval(mode="FAST_COMPILE")
    assert found == pytest.approx(np.exp(target.value(theta)))


def test_calibration_measures_contraction_in_the_reported_units():
    model = logistic(EVERY[:2], data=TABLE[:60], prior=bl.priors.Normal(0.5, intercept=True))
    result = bl.calibration(model, replicates=300, seed=1, n_jobs=1)
    assert result.passed
    assert result.summary()["contraction"].between(0.3, 0.8).all()


def test_the_theorems_for_linear_targets_are_not_claimed():
    assert not logistic(EVERY[0]).bounds().applies
    smooth = logistic(EVERY[0], "y ~ t + s(z, size=3)")
    path = smooth.sieve_diagnostics().paths.set_index("size").loc[3, ["estimate", "se"]]
    mle = smooth.mle().summary().loc["difference", ["estimate", "se"]]
    assert path.tolist() == pytest.approx(mle.tolist(), rel=0.02)


@pytest.mark.parametrize(
    ("formula", "family", "options", "words"),
    [
        ("y ~ t", "binomial", {"scale": "risk"}, "Choose from"),
        ("y ~ x", "binomial", {}, "Unknown predictor"),
        ("y ~ t", "binomial", {"by": "arm"}, "Put it in the formula"),
        ("y ~ t", "binomial", {"by": "t"}, "another column"),
        ("y ~ t * x", "binomial", {"by": "x"}, "above the limit"),
        ("y ~ t", "binomial", {"values": (1, 1)}, "two or more values"),
        ("y ~ t", "binomial", {"name": " "}, "not blank"),
        ("y ~ x", "binomial", {"column": "x", "scale": "ratio"}, "Name them"),
        ("count ~ t", "poisson", {"scale": "odds_ratio"}, "no odds"),
        ("count ~ t + arm", "poisson", {"scale": "ratio", "by": "arm"}, "fixes .* at 1"),
        ("v ~ t + arm", "gaussian", {"by": "arm"}, "fixes .* at 0"),
        ("I(v - 9) ~ t", "gaussian", {"scale": "ratio"}, "above zero"),
        ("count ~ t | site", "poisson", {}, "absorbed effects"),
        ("v ~ z + z:t | t", "gaussian", {}, "changes the absorbed effects"),
        ("z | event(y) ~ t", "cox", {"scale": "ratio"}, "models none"),
        ("w ~ t", "ordinal", {}, "models none"),
        ("z | event(y) ~ t", "weibull", {}, "ratio of mean times"),
    ],
)
def test_what_cannot_be_estimated_is_refused(formula, family, options, words):
    with pytest.raises(bl.InputError, match=words):
        bl.Model(formula, TABLE, family=family, target=bl.effect(**{"column": "t"} | options))


def test_a_log_link_for_risks_points_to_the_ratio():
    with pytest.raises(bl.InputError, match='scale="ratio"'):
        logistic("t", link="log")
