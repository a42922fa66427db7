"""Sampling weights, with strata and clusters."""

import numpy as np
import pandas as pd
import pytest
from intervals.answers import ENDS, assert_same, r_entries, r_model
from scipy import stats
from simulated import needs_reference

import bayeslin as bl

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")

DESIGN = {"sampling_weights": "w", "strata": "s", "cluster": "psu"}


def survey(seed=0):
    """Five strata of four clusters of six."""
    rng, psu = np.random.default_rng(seed), np.arange(120) // 6
    x, y = rng.normal(size=(2, 20))[:, psu] + rng.normal(size=(2, 120))
    table = pd.DataFrame({"psu": psu, "s": psu // 4, "x": x, "y": y + x})
    return table.assign(w=rng.uniform(1, 9, 120), event=table["y"] > 0)


@needs_reference
@pytest.mark.parametrize(
    "entry", r_entries(lambda e: e["kind"] == "survey" and "fpc" not in e["keywords"])
)
def test_against_rs_survey(entry):
    model, numbers = r_model(entry), entry["numbers"]
    found, mle = model.intervals().loc[entry["target"]], model.mle().summary()["estimate"]
    assert mle.to_dict() == pytest.approx(numbers["coefficients"], rel=entry["rtol"])
    assert 0.95 < (found["upper"] - found["lower"]) / np.ptp(numbers["interval"]) < 1.3
    assert abs(found["estimate"] - numbers["estimate"]) < 0.15 * numbers["se"]


def test_a_stratified_mean_has_the_textbook_interval():
    """The strata explain most of the variance, so it is far narrower than the model's."""
    table = survey().assign(y=lambda d: d["y"] + 10 * d["s"], w=3.0)
    found = bl.Model("y ~ 1", table, **DESIGN).intervals().iloc[0]
    means = table.groupby(["s", "psu"])["y"].mean()
    half = stats.t.ppf(0.975, 15) * np.sqrt(means.groupby("s").var().mean() / 20)
    np.testing.assert_allclose(found[ENDS].astype(float), means.mean() + half * np.array([-1, 1]))
    assert found["widened"] < 0.5


def test_no_events_do_not_make_a_short_interval():
    """Every residual is then alike, and the jackknife sees no error at all."""
    table = survey().assign(event=lambda d: d["event"] & (d["psu"] < 8), w=1.0)
    model = bl.Model("event ~ I(s >= 2)", table, family="binomial", **DESIGN)
    assert model.intervals()["widened"].item() >= 1


@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("event", "binomial")])
def test_the_weights_unit_changes_nothing(response, family):
    one, other = (
        bl.Model(
            f"{response} ~ x", survey().assign(w=survey()["w"] * unit), family=family, **DESIGN
        )
        for unit in (1e-6, 1e7)
    )
    assert_same(one.intervals(), other.intervals(), 1e-7)
    pd.testing.assert_frame_equal(one.mle().summary(), other.mle().summary())
    fits = (each.fit("fast", seed=1).summary() for each in (one, other))
    pd.testing.assert_frame_equal(*fits, rtol=1e-3)


@pytest.mark.parametrize("cluster", [None, "psu"])
@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("event", "binomial")])
def test_resampling_stays_within_strata_and_repeats_the_analysis(response, family, cluster):
    model = bl.Model(f"{response} ~ x", survey(), family=family, **DESIGN | {"cluster": cluster})
    study = bl.coverage(model, "resample", replicates=8, seed=1, n_jobs=1)
    rows = study.replicates.query("interval == 'recommended'")
    for replicate in (0, 5):
        table = study.data(replicate)
        assert table["s"].value_counts().eq(24).all() and table["x"].duplicated().any()
        assert_same(rows[rows["replicate"] == replicate], model.with_data(table).intervals(), 2e-3)
