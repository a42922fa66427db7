import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import bayeslin as bl
from bayeslin.pages import answers


def text_of(report, section):
    page = BeautifulSoup(report.to_html(), "html.parser")
    return " ".join(page.find(id=section).get_text(" ").split())


def judged(report, *words, low=()):
    verdicts = {
        name: replace(each, credible=word, low=name in low)
        for (name, each), word in zip(report.verdicts.items(), words, strict=True)
    }
    return replace(report, verdicts=verdicts)


@pytest.mark.parametrize(
    "name", ["challenger", "separated", "smooth", "hostile", "own", "clustered"]
)
def test_the_record_is_strict_json_and_holds_the_summary(request, name, tmp_path):
    report = request.getfixturevalue(name)
    record = report.to_dict()
    report.save(tmp_path / "out.JSON")
    assert json.loads((tmp_path / "out.JSON").read_text(), parse_constant=pytest.fail) == record
    assert record["format_version"] == 2
    table = pd.DataFrame(record["targets"]).set_index("target")
    ends = ["mean", "estimate", "lower", "upper", "coverage"]
    np.testing.assert_array_equal(table[ends].astype(float), report.summary()[ends])
    assert list(table.index) == list(report.summary().index)


def test_ratios_use_the_recommended_interval_and_its_estimate(challenger):
    ratios, ends = challenger.ratios(), ["lower", "upper"]
    logs = np.log(ratios[["ratio", *ends]])
    np.testing.assert_allclose(logs, challenger.fit.model.intervals()[["estimate", *ends]])
    assert ratios.loc["temperature", "kind"] == "odds ratio"


def test_the_page_and_the_terminal_open_with_the_same_answer(challenger):
    row, record = challenger.summary().loc["temperature"], challenger.to_dict()
    for text in (text_of(challenger, "answer"), " ".join(repr(challenger).split())):
        assert f"{row['estimate']:.2f} {row['lower']:.2f} to {row['upper']:.2f}" in text
        assert f"{row['coverage']:.1%} ± {100 * row['mcse']:.1f} fails" in text
        assert text.count(record["diagnosis"]["text"]) == 1
        assert record["headline"] in text
        assert record["methods"] in text
        assert "Odds ratio" in text
    assert "Is the posterior Gaussian? No" in text_of(challenger, "evidence")


def test_a_vacuous_bound_is_called_vacuous(challenger):
    text = text_of(challenger, "theory")
    assert "Panov's bound vacuous" in text
    assert "would fall below 1 at about" in text
    assert f"{challenger.check.summary()['tv'].iloc[0]:.4f} ±" in text


def test_separation_is_diagnosed_and_a_missing_interval_explained(separated, clustered):
    for report, words in ((separated, "The data are separated"), (clustered, "cluster carries")):
        for text in (repr(report), report._repr_html_(), text_of(report, "answer")):
            assert words in " ".join(text.split())
    assert "were not resampled" in text_of(separated, "answer")
    assert "There is none for first" in clustered.to_dict()["headline"]
    assert clustered.to_dict()["targets"][2]["lower"] is None
    assert "They ignore the clusters" in text_of(clustered, "model")


def test_a_pymc_models_interval_states_what_it_assumes(own):
    assert own.summary()["credible"].item() == "unchecked"
    assert "if your model and prior are right" in own.to_dict()["headline"]
    assert "matching" not in own.to_dict()["methods"]


def test_smooths_have_their_section(smooth):
    assert f"Terms: {smooth.fit.model.sizes['s(age)']}." in text_of(smooth, "sieve")
    assert smooth.ratios().empty


def test_nuts_draws_are_shown_against_theory(own):
    text = text_of(own, "mcmc")
    assert f"R-hat {own.check.health.rhat:.3f}" in text
    assert "Integrated density" in text


@pytest.mark.parametrize(
    ("verdicts", "words"),
    [
        (["covers"] * 5, "credible interval covers too."),
        (["fails"] * 5, "credible interval fails for every target."),
        (
            ["covers", "fails", "unchecked", "fails", "borderline"],
            "covers for 1 of 5 targets, fails for 2, is borderline for 1 and could not be checked",
        ),
    ],
)
def test_the_headline_counts_each_verdict(hostile, verdicts, words):
    assert words in answers.headline(judged(hostile, *verdicts))


def test_the_headline_says_when_the_recommended_interval_measures_low(challenger):
    report = judged(challenger, "fails", low=["temperature"])
    assert answers.headline(report).startswith("Take care: the recommended 95% interval measured")
    assert BeautifulSoup(report.to_html(), "html.parser").select(".answers .bad")[0].text == "low"


def test_pages_made_in_threads_are_the_same(challenger):
    alone = challenger.to_html()
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(bl.Report.to_html, [challenger] * 4)) == {alone}


def test_names_cannot_act_in_a_terminal_or_a_notebook(hostile):
    for result in (hostile, hostile.fit, hostile.check, hostile.studies["fitted"]):
        assert repr(result).replace("\n", "").isprintable()
        assert r"bell\x07" in repr(result)
        assert not BeautifulSoup(result._repr_html_(), "html.parser").select("img, script")


def test_the_same_report_gives_the_same_page_whatever_the_users_style(challenger):
    import matplotlib

    plain = challenger.to_html()
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        assert challenger.to_html() == plain
        assert matplotlib.rcParams["text.usetex"]


def test_a_failed_save_leaves_the_earlier_file(challenger, tmp_path, monkeypatch):
    with pytest.raises(bl.InputError, match=r"\.html .* \.json"):
        challenger.save(tmp_path / "report.pdf")
    path = tmp_path / "report.html"
    path.write_text("earlier")
    monkeypatch.setattr(bl.Report, "to_html", lambda self: "half a page \ud800")
    with pytest.raises(UnicodeError):
        challenger.save(path)
    assert path.read_text() == "earlier"
    assert list(tmp_path.iterdir()) == [path]
