import signal
import sys
import time
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from studies.fakes import FakeJob, run

import bayeslin as bl
from bayeslin.studies import executor, progress
from bayeslin.studies.batches import Pace, batch_at
from bayeslin.studies.performance import summarise
from bayeslin.studies.tasks import Outcome


@pytest.mark.parametrize("size", [1, 4, 32, 33, 100, 128])
def test_batches_tile_the_replicates(size):
    batches = dict.fromkeys(batch_at(each, size) for each in range(700))
    assert [each for batch in batches for each in batch][:700] == list(range(700))
    assert max(map(len, batches)) == size


def test_a_short_study_is_the_start_of_a_long_one():
    assert_frame_equal(run(FakeJob(), 13), run(FakeJob(), 50).head(13), check_exact=True)


def test_a_replicate_that_raises_is_a_counted_miss_and_spares_its_mates():
    with pytest.warns(bl.BayeslinWarning, match="2 of 40 replicates raised") as caught:
        rows = run(FakeJob(broken=(0, 11, 45)), 40)
    assert len(caught) == 1
    assert rows["replicate"].tolist() == list(range(40))
    assert rows.loc[11, "error"] == "ZeroDivisionError in __call__: replicate 11"
    assert rows.loc[11, ["target", "interval", "engine"]].tolist() == ["mu", "credible", "none"]
    spared = run(FakeJob(), 40).drop([0, 11])
    np.testing.assert_allclose(rows["lower"].drop([0, 11]), spared["lower"], atol=1e-7)
    summary = summarise(rows, ["target"]).iloc[0]
    assert summary["failed"] == 2
    assert summary["coverage"] == (spared["estimate"].abs() < 1.96).sum() / 40


@pytest.mark.parametrize("replicates", [3, 100_000])
def test_a_mistake_is_an_error_at_once(replicates, tmp_path):
    job = FakeJob(broken=range(10**6))
    with pytest.raises(bl.InputError, match=r"Every replicate.*ZeroDivisionError"):
        run(job, replicates, checkpoint=tmp_path)
    assert max(batch.stop for batch in job.calls) < 200
    assert not list(tmp_path.iterdir())


def test_a_slow_first_batch_starts_no_process(monkeypatch, capsys):
    monkeypatch.setattr(executor, "local_pool", lambda *_: pytest.fail("started processes"))
    assert len(run(FakeJob(first_pause=0.4), 400, n_jobs=2)) == 400
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("wanted", [None, False])
def test_a_long_study_states_its_time_early(wanted, monkeypatch, capsys):
    monkeypatch.setattr(progress, "LONG", 0.2)
    run(FakeJob(pause=0.01), 400, progress=wanted)
    out, err = capsys.readouterr()
    assert out == ""
    if wanted is False:
        assert err == ""
    else:
        assert err.count("replicates left to run on one process: about") == 1
        assert int(err.split()[0]) > 200


@pytest.mark.parametrize(
    ("budget", "wanted", "looks", "count"),
    [
        (300, 0, [], 300),
        (9000, 0, [500], 500),
        (9000, 1001, [500, 1000, 2000], 2000),
        (1300, 10**6, [500, 1000], 1300),
    ],
)
def test_replicates_are_added_until_there_are_enough(budget, wanted, looks, count):
    job, seen = FakeJob(batch_size=64), []
    rows = run(job, budget, enough=lambda rows: seen.append(len(rows)) or len(rows) >= wanted)
    assert seen == looks
    assert_frame_equal(rows, run(FakeJob(batch_size=64), count), check_exact=True)
    computed = [each for batch in job.calls for each in batch]
    assert computed == list(range(len(computed)))
    assert len(computed) < count + 64


def test_stored_replicates_do_not_move_the_point_of_stopping(tmp_path):
    run(FakeJob(), 1200, checkpoint=tmp_path)
    assert len(run(FakeJob(), 5000, checkpoint=tmp_path, enough=lambda rows: True)) == 500


def test_failures_are_counted_among_the_replicates_that_were_run():
    with pytest.warns(bl.BayeslinWarning, match="1 of 500 replicates") as caught:
        run(FakeJob(broken=(3, 501)), 5000, enough=lambda rows: rows["lower"].isna().sum() == 1)
    assert len(caught) == 1


@pytest.mark.parametrize("size", [None, 1, 8, 100])
def test_tasks_take_each_missing_replicate_once(size):
    rng = np.random.default_rng(size or 0)
    missing, pace = rng.random((3, 400)) < [[0.5], [0.0], [1.0]], Pace([size] * 3)
    taken = np.zeros((3, 500), dtype=int)
    for task in pace.tasks(missing):
        pace.record(Outcome(task, None, rng.exponential(0.1)))
        for batch in task.batches:
            assert missing[task.cell, batch.start : batch.stop].any()
            assert size is None or batch == batch_at(batch.start, size)
            taken[task.cell, batch] += 1
    assert taken.max() == 1
    assert taken[:, :400][missing].all()


@pytest.mark.parametrize("then", ["returns", "raises"])
def test_a_swallowed_ctrl_c_is_raised_and_its_replicate_not_stored(then, tmp_path):
    class Swallowing(FakeJob):
        def __call__(self, replicates):
            if 80 not in replicates:
                return super().__call__(replicates)
            with suppress(KeyboardInterrupt):
                signal.raise_signal(signal.SIGINT)
            if then == "raises":
                raise ValueError("the draws are not finite")
            return super().__call__(replicates).assign(lower=np.nan)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            run(Swallowing(), 200, checkpoint=tmp_path)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)
    kept = pd.concat(map(pd.read_parquet, tmp_path.glob("*.parquet")))
    assert 0 < len(kept) <= 80
    assert_frame_equal(run(FakeJob(), 200, checkpoint=tmp_path), run(FakeJob(), 200))


class Waiting(FakeJob):
    """Its first batch, like one that compiles, does not end until `shown()`."""

    def __call__(self, replicates):
        deadline = time.monotonic() + 30
        while not self.calls and not self.shown():
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return super().__call__(replicates)


def test_a_terminal_shows_a_bar_while_the_first_batch_runs(monkeypatch, capsys):
    monkeypatch.setattr("bayeslin.inference.waiting.QUIET", 0.01)
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    job = Waiting()
    job.shown = lambda: "0/40" in capsys.readouterr().err
    assert run(job, 40)["error"].eq("").all()


def test_a_notebook_shows_a_bar_and_then_clears_it(monkeypatch):
    shown = []
    display = SimpleNamespace(
        display=lambda bar, display_id: SimpleNamespace(update=shown.append), Pretty=str
    )
    monkeypatch.setitem(sys.modules, "IPython.display", display)
    monkeypatch.setattr("rich.console._is_jupyter", lambda: True)
    monkeypatch.setattr("bayeslin.inference.waiting.QUIET", 0.01)
    job = Waiting()
    job.shown = lambda: shown
    run(job, 40)
    assert "0/40" in shown[0]._repr_mimebundle_(None, None)["text/plain"]
    assert shown[-1] == ""


def test_the_bar_reaches_its_end(capsys):
    run(FakeJob(), 20, progress=True)
    assert "20/20" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("n_jobs", value) for value in (0, 1.5, True, "all", 10**6)),
        ("client", "a cluster"),
        ("progress", "yes"),
        ("checkpoint", True),
        ("seed", -1),
    ],
)
def test_bad_options(name, value):
    with pytest.raises(bl.InputError, match=name):
        run(FakeJob(), 5, **{name: value})


def test_too_many_rows_are_refused_at_once():
    table = bl.scenarios.glm(np.random.default_rng(0), n=60, p=20)[0]
    with pytest.raises(bl.InputError, match="80,000,000 rows"):
        bl.coverage(bl.Model("y ~ .", table), replicates=1_000_000)
    with pytest.raises(bl.InputError, match="rows"):
        bl.study(bl.scenarios.glm, {"n": range(20, 30)}, {"a": "y ~ ."}, replicates=1_000_000)
    with pytest.raises(bl.InputError, match="cells"):
        bl.study(bl.scenarios.glm, {"n": range(10**12), "p": range(10**12)}, {"a": "y ~ ."})
