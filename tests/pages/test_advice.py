"""What the user is told to do must be possible, and what they are told to write must be true."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayeslin as bl
from bayeslin.api.models import problem_of
from bayeslin.pages import reading, terminal
from bayeslin.pages.diagnosis import diagnose
from bayeslin.pages.lines import model_line
from bayeslin.results.intervals import Estimate
from bayeslin.results.reports import Findings
from bayeslin.studies.verdicts import Rate

RNG, ROW = np.random.default_rng(0), np.arange(60)
DATA = pd.DataFrame({"t": ROW % 2, "st": ROW // 30, "w": 1 + ROW % 3})
DATA = DATA.assign(x=RNG.normal(size=60), y=RNG.normal(5, size=60))
SURVEY = {"sampling_weights": "w", "strata": "st"}


@pytest.fixture(scope="module")
def survey():
    model = bl.Model("y ~ t + x", DATA, **SURVEY)
    return bl.report(model, method="fast", replicates=40, seed=1, n_jobs=1)


def changed(findings, **changes):
    return Findings(**{key: getattr(findings, key) for key in Findings.__annotations__} | changes)


def test_the_diagnosis_offers_no_interval_that_does_not_exist(survey):
    none = Estimate(*[np.nan] * 4)
    said = diagnose(changed(survey, estimates={"t": none, "x": none}))
    assert "recommended" not in said.text + said.step
    assert not said.line
    said = diagnose(changed(survey, estimates={**survey.estimates, "x": none}))
    assert said.step.endswith("where there is one:")


def test_the_methods_sentence_names_the_design_and_what_was_measured(survey):
    assert "sampling weights" in reading.methods(survey)
    assert "within strata" in reading.methods(survey)
    unmeasured = replace(survey.verdicts["x"], recommended=Rate())
    partly = changed(survey, verdicts={**survey.verdicts, "x": unmeasured})
    assert "for t, such intervals covered" in reading.methods(partly)
    assert any(str(each).startswith("x: No study") for each in terminal.card(partly).remarks)


def test_the_line_to_paste_needs_only_the_data_and_the_model():
    targets = [
        "x",
        bl.effect("t", scale="ratio", values=(1, 0)),
        bl.derived("exp(t)", name="e"),
        bl.contrast({"t": 1, "x": -2}),
        bl.at("s(w)", 2),
    ]
    prior = {"x": bl.priors.Normal(2), "sigma": bl.priors.LogNormal(1, 3)}
    data = DATA.assign(w=ROW / 10)
    model = bl.Model("y ~ t + x + s(w)", data, target=targets, prior=prior, cluster=ROW // 3)
    line = model_line(problem_of(model).traits(), model.formula)
    pasted = eval(line, {"bl": bl, "data": data, "model": model})
    assert problem_of(pasted).options == problem_of(model).options


def test_a_fit_warns_that_its_intervals_ignore_the_sampling():
    fit = bl.Model("y ~ t", DATA, **SURVEY).fit("fast", seed=1, draws=50)
    assert any("sampling weights" in each for each in fit.doubts)
    for table in (fit.summary, fit.predict):
        with pytest.warns(bl.BayeslinWarning, match="sampling weights"):
            table()


def test_a_ratio_to_a_negative_mean_says_why_it_has_no_interval():
    data = DATA.assign(y=DATA["y"] - 5.5 + 3 * DATA["t"])
    found = bl.Model("y ~ t", data, target=bl.effect("t", scale="ratio")).intervals()
    assert "not above zero" in found["note"].iloc[0]


def test_new_data_need_an_array_of_clusters_again():
    model = bl.Model("y ~ t", DATA, cluster=ROW // 3)
    with pytest.raises(bl.InputError, match="Pass cluster= again"):
        model.with_data(DATA)
    assert model.with_data(DATA, cluster="w").n_obs == model.with_data(model.data).n_obs == 60
