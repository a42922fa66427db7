"""The same replicates from one core, two cores, a cluster, and a run that was killed."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import BrokenExecutor
from functools import partial

import joblib
import numpy as np
import pandas as pd
import psutil
import pytest
from pandas.testing import assert_frame_equal
from studies.fakes import FakeJob, normal_mean, run, z_interval
from threadpoolctl import threadpool_info

import bayeslin as bl
from bayeslin.studies import executor
from bayeslin.studies.jobs import Job

same = partial(assert_frame_equal, check_exact=True)
TABLE = bl.scenarios.glm(np.random.default_rng(0), n=150, p=3, family="binomial")[0]
MODEL = bl.Model("y ~ .", TABLE, family="binomial")
coverage = partial(bl.coverage, MODEL, replicates=2000, seed=4)


@pytest.fixture(scope="module")
def on_one_core():
    return coverage(n_jobs=1).replicates


@pytest.fixture
def eager(monkeypatch):
    monkeypatch.setattr(executor, "START_SECONDS", -np.inf)


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    loopback = {"host": "127.0.0.1", "dashboard_address": None}
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            **loopback,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_two_cores_give_the_same_coverage(on_one_core, eager, monkeypatch):
    here, perform = [], executor.perform
    monkeypatch.setattr(
        executor, "perform", lambda jobs, task: here.extend(task.batches) or perform(jobs, task)
    )
    same(coverage(n_jobs=2).replicates, on_one_core)
    assert sum(map(len, here)) < 2000


def test_a_worker_gets_its_job_once_and_one_blas_thread(eager):
    class Counting(FakeJob):
        def __call__(self, replicates):
            threads = max(library["num_threads"] for library in threadpool_info())
            return super().__call__(replicates).assign(threads=threads)

    rows = run(Counting(pause=0.02), 800, n_jobs=2, traced=True)
    theirs = rows[rows["pid"] != os.getpid()]
    assert theirs["pid"].nunique() in (1, 2)
    for pid, own in theirs.groupby("pid"):
        assert (np.diff(own["call"][::8]) == 1).all()
        assert not psutil.pid_exists(int(pid))
    assert (rows["threads"] == 1).all()


def test_adding_replicates_keeps_the_workers_and_the_rows(eager):
    seen = []
    rows = run(
        FakeJob(pause=0.002),
        10_000,
        n_jobs=2,
        traced=True,
        enough=lambda rows: seen.append(len(rows)) or len(rows) > 1500,
    )
    assert seen == [500, 1000, 2000]
    assert len(set(rows["pid"]) - {os.getpid()}) in (1, 2)
    same(rows.drop(columns=["pid", "call"]), run(FakeJob(), 2000))


def test_the_callers_own_joblib_workers_are_left_alone(eager):
    with joblib.Parallel(2, idle_worker_timeout=1) as parallel:
        assert run(FakeJob(), 2000, n_jobs=2, traced=True)["pid"].nunique() > 1
        assert parallel([joblib.delayed(abs)(-1)]) == [1]


def test_a_worker_that_dies_is_an_error_and_not_a_miss(eager):
    parent = os.getpid()

    class Fatal(FakeJob):
        def __call__(self, replicates):
            return super().__call__(replicates) if os.getpid() == parent else os._exit(1)

    with pytest.raises(BrokenExecutor):
        run(Fatal(), 2000, n_jobs=2)


def test_a_study_that_cannot_be_sent_runs_here(eager):
    lock = threading.Lock()
    with pytest.warns(bl.BayeslinWarning, match="on one core"):
        result = bl.study(
            normal_mean, methods={"z": lambda t: lock and z_interval(t)}, replicates=60, n_jobs=2
        )
    assert len(result.replicates) == 60


def test_dask_gives_the_same_coverage(on_one_core, client, monkeypatch):
    monkeypatch.setattr(Job, "__call__", lambda *_: pytest.fail("computed here"))
    same(coverage(client=client).replicates, on_one_core)
    plugins = client.run(lambda dask_worker: list(dask_worker.plugins))
    assert "bayeslin" not in str(plugins)


def test_a_cluster_stops_when_there_are_enough(client):
    rows = run(FakeJob(), 10_000, client=client, enough=lambda rows: len(rows) > 500)
    same(rows, run(FakeJob(), 1000))


def test_killing_a_dask_worker_loses_nothing(client, tmp_path):
    workers, calls = set(client.run(os.getpid).values()), []

    def fatal(table):
        calls.append(1)
        if os.getpid() == min(workers) and len(calls) == 3:
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return z_interval(table)

    study = partial(
        bl.study, normal_mean, {"n": [5, 8, 12]}, {"t": "y ~ 1", "z": fatal}, replicates=40, seed=2
    )
    same(study(client=client).replicates, study(n_jobs=1).replicates)
    assert (tmp_path / "killed").exists()


STUDY_FILE = """
import os, time
import bayeslin as bl

def scenario(rng, n):
    time.sleep(float(os.environ.get("PAUSE", 0)))
    return bl.scenarios.glm(rng, n, p=1)

def widened(by):
    return lambda table: (table.y.mean() - by, table.y.mean() + by)

grid = {"n": [10, 20]}
methods = {"model": lambda table: bl.Model("y ~ x1", table), "own": widened(1.0)}
replicates = 100
"""


def test_kill_9_then_resume(tmp_path):
    file, folder, out = tmp_path / "design.py", tmp_path / "work", tmp_path / "rows.parquet"
    file.write_text(STUDY_FILE)
    command = [
        sys.executable,
        "-m",
        "bayeslin",
        "study",
        file,
        "--checkpoint",
        folder,
        "--rows",
        out,
    ]
    with subprocess.Popen(
        [*command, "--jobs", "2", "--seed", "5"], env=os.environ | {"PAUSE": "0.2"}
    ) as first:
        try:
            process, deadline = psutil.Process(first.pid), time.monotonic() + 120
            while len(list(folder.glob("part-*"))) < 3 or not process.children():
                assert first.poll() is None and time.monotonic() < deadline
                time.sleep(0.1)
            helpers = process.children()
        finally:
            first.kill()
    assert 0 < sum(len(pd.read_parquet(part)) for part in folder.glob("part-*")) < 800
    resumed = subprocess.run([*command, "--jobs", "1"], capture_output=True, text=True, check=True)
    assert "seed 5" in resumed.stdout

    scope = {}
    exec(STUDY_FILE, scope)
    whole = bl.study(
        scope["scenario"], scope["grid"], scope["methods"], replicates=100, seed=5, n_jobs=1
    )
    same(pd.read_parquet(out), whole.replicates)
    wait_for_the_end_of(helpers)


def wait_for_the_end_of(processes):
    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 60
    while any(map(alive, processes)):
        assert time.monotonic() < deadline, "a worker outlived its parent"
        time.sleep(0.1)


STUCK = """
import os, pathlib, signal, sys, time
import bayeslin as bl

signal.signal(signal.SIGINT, signal.default_int_handler)  # A background shell ignores it.
parent, folder = os.getpid(), pathlib.Path(sys.argv[1])

def slow(table):
    if os.getpid() != parent:
        (folder / f"busy-{os.getpid()}").touch()
    time.sleep(0.05 if os.getpid() == parent else 600)
    return -1.0, 1.0

try:
    bl.study(bl.scenarios.glm, {"n": [9], "p": [1]}, {"slow": slow}, n_jobs=2,
             checkpoint=folder / "work", progress=False)
except KeyboardInterrupt:
    import psutil
    print(sum(psutil.pid_exists(int(each.name[5:])) for each in folder.glob("busy-*")), "left")
"""


def test_ctrl_c_ends_busy_workers_and_keeps_the_checkpoint(tmp_path):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", STUCK, tmp_path]
    with subprocess.Popen(command, start_new_session=True, **pipes) as study:
        try:
            deadline = time.monotonic() + 120
            while len(list(tmp_path.glob("busy-*"))) < 2:
                assert study.poll() is None and time.monotonic() < deadline
                time.sleep(0.1)
            os.killpg(study.pid, signal.SIGINT)  # As a terminal does.
            assert study.communicate(timeout=60) == ("0 left\n", "")
        finally:
            study.kill()
    kept = pd.concat(map(pd.read_parquet, (tmp_path / "work").glob("part-*")))
    assert sorted(kept["replicate"]) == list(range(len(kept)))
    assert len(kept) > 1 and (kept["upper"] == 1).all()


def test_working_ahead_of_a_look_changes_no_row(eager):
    rows = run(FakeJob(), 4000, n_jobs=2, enough=lambda rows: True)
    same(rows, run(FakeJob(), 500))
