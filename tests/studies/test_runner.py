import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from studies.fakes import FakeJob, run

import bayeslin as bl
from bayeslin.studies import executor, progress
from bayeslin.studies.performance import summarise
from bayeslin.studies.tasks import batch_at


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
    with pytest.raises(bl.InputError, match="60,000,000 rows"):
        bl.coverage(bl.Model("y ~ .", table), replicates=1_000_000)
    with pytest.raises(bl.InputError, match="rows"):
        bl.study(bl.scenarios.glm, {"n": range(20, 30)}, {"a": "y ~ ."}, replicates=1_000_000)
    with pytest.raises(bl.InputError, match="cells"):
        bl.study(bl.scenarios.glm, {"n": range(10**12), "p": range(10**12)}, {"a": "y ~ ."})
