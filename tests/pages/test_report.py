import json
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


def recommending(report, *kinds):
    chosen = {
        name: replace(each, interval=kind)
        for (name, each), kind in zip(report.recommendations.items(), kinds, strict=True)
    }
    return replace(report, recommendations=chosen)


@pytest.mark.parametrize(
    "name", ["challenger", "separated", "smooth", "hostile", "own", "unstudied"]
)
def test_the_record_is_strict_json_and_holds_the_summary(request, name, tmp_path):
    report = request.getfixturevalue(name)
    record = report.to_dict()
    report.save(tmp_path / "out.JSON")
    assert json.loads((tmp_path / "out.JSON").read_text(), parse_constant=pytest.fail) == record
    assert record["format_version"] == 1
    table = pd.DataFrame(record["targets"]).set_index("target")
    ends = ["mean", "lower", "upper"]
    np.testing.assert_array_equal(table[ends].astype(float), report.summary()[ends])
    assert list(table.index) == list(report.summary().index)


def test_ratios_use_the_recommended_interval(challenger):
    assert challenger.summary().loc["temperature", "interval"] != "credible"
    ratios = challenger.ratios()
    ends = ["lower", "upper"]
    np.testing.assert_allclose(np.log(ratios[ends]), challenger.summary()[ends])
    assert ratios.loc["temperature", "kind"] == "odds ratio"


def test_the_page_opens_with_the_answer(challenger):
    row, text = challenger.summary().loc["temperature"], text_of(challenger, "answer")
    assert f"95% {row['interval']} interval {row['lower']:.2f} to {row['upper']:.2f}" in text
    assert challenger.recommendations["temperature"].reason in text
    assert "Is the posterior Gaussian? No" in text
    assert "Odds ratio" in text


def test_a_vacuous_bound_is_called_vacuous(challenger):
    text = text_of(challenger, "theory")
    assert "Panov's bound vacuous" in text
    assert "would fall below 1 at about" in text
    assert f"{challenger.check.summary()['tv'].iloc[0]:.4f} ±" in text


def test_separation_recommends_nothing_and_says_why(separated):
    for text in (repr(separated), separated._repr_html_(), text_of(separated, "answer")):
        assert "No interval can be trusted" in text
        assert "separated" in text
        assert "Odds ratio" not in text
    assert "were not resampled" in text_of(separated, "evidence")
    assert separated.to_dict()["targets"][0]["lower"] is None


def test_smooths_have_their_section(smooth):
    assert f"Terms: {smooth.fit.model.sizes['s(age)']}." in text_of(smooth, "sieve")
    assert smooth.ratios().empty


def test_nuts_draws_are_shown_against_theory(own):
    text = text_of(own, "mcmc")
    assert f"R-hat {own.check.health.rhat:.3f}" in text
    assert "Integrated density" in text


def test_a_calibrated_interval_claims_no_coverage(challenger):
    text = text_of(recommending(challenger, "calibrated"), "evidence")
    assert "not measured not measured" in text


@pytest.mark.parametrize(
    ("kinds", "words"),
    [
        (["credible"] * 5, "intervals of all 5 targets can be trusted."),
        (["robust"] * 5, "cannot be trusted for any target. Use the robust interval instead."),
        (
            ["credible", "wald", "robust", "wald", "none"],
            "1 of 5 targets. Use the Wald or robust interval for 3. For 1, no interval",
        ),
    ],
)
def test_the_headline_counts_each_kind(hostile, kinds, words):
    assert words in answers.headline(recommending(hostile, *kinds))


def test_a_pass_that_rests_on_monte_carlo_error_is_flagged(challenger):
    assert "passed only because" in " ".join(answers.doubts(recommending(challenger, "credible")))
    assert answers.doubts(recommending(challenger, "none")) == []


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
