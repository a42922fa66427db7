"""NUTS gives all of its draws, or none."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count

import numpy as np
import pytest
from simulated import regression

import bayeslin as bl
from bayeslin.cli.main import run
from bayeslin.inference.effort import REPLICATE
from bayeslin.inference.nuts import function_model, run_nuts
from bayeslin.models.regression import sampling

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")


def interrupted(density, centre, root, start):
    """`function_model`, with Ctrl-C pressed once the chains are under way."""
    calls = count()

    def pressing(u):
        if next(calls) == 200:
            os.kill(os.getpid(), signal.SIGINT)
        return density(u)

    return function_model(pressing, centre, root, start)


def standard_normal(build, centre=0.0):
    return build(lambda u: (-u @ u / 2, -u), np.full(1, centre), np.eye(1), lambda _: np.ones(1))


@pytest.mark.skipif(os.name == "nt", reason="a process cannot send itself Ctrl-C")
def test_ctrl_c_stops_the_sampler_and_the_command_keeps_the_old_report(
    monkeypatch, tmp_path, capsys
):
    endless = replace(REPLICATE, draws=10**6)
    with pytest.raises(KeyboardInterrupt):
        run_nuts(standard_normal(interrupted), np.random.default_rng(0), endless)
    monkeypatch.setattr(sampling, "function_model", interrupted)
    page = tmp_path / "report.html"
    page.write_text("the old report")
    with pytest.raises(SystemExit) as stopped:
        run(["report", "challenger", "damage ~ temperature", "--family=binomial", "-o", str(page)])
    out, err = capsys.readouterr()
    assert (stopped.value.code, out, err.strip()) == (130, "", "")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["the old report"]


def test_draws_that_are_not_finite_are_no_result():
    with pytest.raises(bl.InputError, match="not finite"):
        run_nuts(standard_normal(function_model, np.nan), np.random.default_rng(0), REPLICATE)


def test_fits_in_threads_give_what_each_gives_alone():
    models = [regression("binomial", slopes=(b, 0.5), seed=9)[0] for b in (-1.0, 1.0)]

    def draws(model):
        return model.fit(seed=1, chains=2, draws=200).idata.posterior["beta"].to_numpy()

    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(draws, models))
    np.testing.assert_array_equal(together, [draws(each) for each in models])
