from bs4 import BeautifulSoup

import bayeslin as bl


def scenario(rng, spread):
    x = rng.normal(size=60)
    return {"x": x, "y": rng.normal(size=60) * abs(x) ** spread}, {"x": 0.0}


def test_the_page_states_its_conclusion_and_defines_its_intervals(tmp_path):
    methods = {"ols": "y ~ x", "vast": lambda table: {"x": (-99.0, 99.0)}}
    study = bl.study(scenario, {"spread": [1, 2]}, methods, replicates=160, seed=1, n_jobs=1)
    study.save(tmp_path / "study.html")
    page = BeautifulSoup((tmp_path / "study.html").read_text("utf-8"), "html.parser")
    lead = page.select_one(".lead").text
    covering, _, failing = lead.partition("Fails somewhere: ")
    assert covering.startswith("Covers at 95% throughout:")
    assert "vast" in covering.partition("Borderline")[0]
    assert "ols (credible)" in failing
    assert failing.endswith(f"down to {study.summary()['coverage'].min():.1%}.")
    assert lead in " ".join(repr(study).split())
    assert {"recommended", "credible", "wald", "robust"} <= {dt.text for dt in page.select("dt")}
