import shutil
from functools import partial

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from studies.fakes import FakeJob, normal_mean, run, z_interval

import bayeslin as bl
from bayeslin.studies.checkpoints import MANIFEST
from bayeslin.studies.fingerprints import fingerprint

same = partial(assert_frame_equal, check_exact=True)
TABLE = pd.DataFrame({"x": np.arange(12.0), "y": [0, 1, 0, 2, 1, 3, 2, 2, 5, 4, 7, 6]})
MODEL = bl.Model("y ~ x", TABLE, family="poisson")
TRUTH = {"Intercept": 0.0, "x": 0.1}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_extending_does_only_the_new_work(tmp_path):
    run(FakeJob(), 13, checkpoint=tmp_path)
    job = FakeJob()
    same(run(job, 50, checkpoint=tmp_path), run(FakeJob(), 50))
    assert min(batch.start for batch in job.calls) == 16
    job = FakeJob()
    same(run(job, 21, checkpoint=tmp_path), run(FakeJob(), 21))
    assert not job.calls
    assert {path.suffix for path in tmp_path.iterdir()} == {".json", ".parquet"}


@pytest.mark.parametrize("truth", ["fitted", "resample", TRUTH])
def test_coverage_resumes_with_the_stored_seed(truth, tmp_path):
    first = bl.coverage(MODEL, truth, replicates=5, seed=3, checkpoint=tmp_path)
    longer = bl.coverage(MODEL.with_data(TABLE), truth, replicates=40, checkpoint=tmp_path)
    assert longer.seed == first.seed
    same(longer.replicates, bl.coverage(MODEL, truth, replicates=40, seed=3).replicates)


@pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")
def test_a_grid_with_failures_extends(tmp_path):
    methods = {"t": "y ~ 1", "flaky": lambda t: z_interval(t) if t["y"][0] > 0 else 1 / 0}
    study = partial(bl.study, normal_mean, {"n": [5, 9]}, methods, seed=1)
    study(replicates=7, checkpoint=tmp_path)
    for count in (15, 9):
        same(
            study(replicates=count, checkpoint=tmp_path).replicates,
            study(replicates=count).replicates,
        )


@pytest.mark.parametrize(
    ("cause", "change"),
    [
        ("seed", {"seed": 2}),
        ("level", {"level": 0.9}),
        ("method", {"method": "nuts"}),
        ("truth", {"truth": "fitted"}),
        ("truth", {"truth": TRUTH | {"x": 0.11}}),
        ("data", {"model": MODEL.with_data(TABLE.assign(x=TABLE["x"] + 1e-9))}),
        ("model", {"model": MODEL.with_data(TABLE, prior=bl.priors.Normal(2.0))}),
        ("model", {"target": "Intercept"}),
    ],
)
def test_another_study_is_refused(cause, change, tmp_path):
    options = {"model": MODEL, "truth": TRUTH, "replicates": 3, "seed": 1, "checkpoint": tmp_path}
    bl.coverage(**options)
    before = contents(tmp_path)
    with pytest.raises(bl.InputError, match=f"different {cause}"):
        bl.coverage(**options | change)
    assert contents(tmp_path) == before


def test_a_changed_closure_or_input_file_is_refused(tmp_path):
    def study(half):
        def scenario(rng):
            return normal_mean(rng, mu=float((tmp_path / "mu").read_text()))

        methods = {"own": lambda table: (-half, half)}
        return bl.study(scenario, methods=methods, replicates=3, checkpoint=tmp_path / "work")

    (tmp_path / "mu").write_text("1")
    same(study(1.0).replicates, study(1.0).replicates)
    with pytest.raises(bl.InputError, match="different methods"):
        study(2.0)
    (tmp_path / "mu").write_text("2")
    with pytest.raises(bl.InputError, match="different scenario"):
        study(1.0)


def test_fingerprints_follow_code_and_not_its_layout():
    def of(source):
        scope = {"__name__": "users_file"}
        exec(source, scope)
        return fingerprint(scope["f"])

    source = (
        "K = 2\nclass C:\n  def m(self): return 7\ndef g(x): return K * g(x)\nf = lambda x: g(C())"
    )
    assert of(source) == of("# A comment.\nunused = 1\n\n" + source)
    for old, new in [("K = 2", "K = 3"), ("K * g", "K + g"), ("7", "8")]:
        assert of(source) != of(source.replace(old, new))
    model = MODEL.with_data(TABLE)
    before = fingerprint(lambda: model)
    model.mle()
    assert fingerprint(lambda: model) == before


def test_other_files_are_left_alone(tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    for path, message in [(tmp_path, "other files"), (tmp_path / "thesis.txt", "as a folder")]:
        with pytest.raises(bl.InputError, match=message):
            run(FakeJob(), 5, checkpoint=path)
    assert contents(tmp_path) == {"thesis.txt": b"mine"}


@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_truncated_part_is_set_aside_and_redone(kept, tmp_path):
    whole = run(FakeJob(), 30, checkpoint=tmp_path)
    part = next(tmp_path.glob("*.parquet"))
    stump = part.read_bytes()[: int(kept * part.stat().st_size)]
    part.write_bytes(stump)
    with pytest.warns(bl.BayeslinWarning, match="damaged"):
        same(run(FakeJob(), 30, checkpoint=tmp_path), whole)
    assert part.with_suffix(".damaged").read_bytes() == stump


def test_a_part_stored_twice_counts_once(tmp_path):
    whole = run(FakeJob(), 30, checkpoint=tmp_path)
    shutil.copy(next(tmp_path.glob("*.parquet")), tmp_path / "part-copy.parquet")
    same(run(FakeJob(), 30, checkpoint=tmp_path), whole)


@pytest.mark.parametrize(("text", "message"), [('{"format": 3}', "Upgrade"), ('{"for', "damaged")])
def test_a_manifest_that_cannot_be_read(text, message, tmp_path):
    run(FakeJob(), 5, checkpoint=tmp_path)
    (tmp_path / MANIFEST).write_text(text)
    before = contents(tmp_path)
    with pytest.raises(bl.InputError, match=message):
        run(FakeJob(), 5, checkpoint=tmp_path)
    assert contents(tmp_path) == before


def test_an_interrupt_keeps_what_was_finished(tmp_path):
    class Interrupted(FakeJob):
        def __call__(self, replicates):
            if replicates.start >= 800:
                raise KeyboardInterrupt
            return super().__call__(replicates)

    with pytest.raises(KeyboardInterrupt):
        run(Interrupted(pause=0.004), 1000, checkpoint=tmp_path)
    assert len(pd.concat(map(pd.read_parquet, tmp_path.glob("*.parquet")))) > 100


def test_an_object_may_say_what_its_fingerprint_is_of():
    class Cached:
        def __init__(self, value):
            self.value, self.cache = value, object()

        def _fingerprint_state(self):
            return {"value": self.value}

    one, other = Cached(1), Cached(1)
    other.cache = "filled"
    assert fingerprint(one) == fingerprint(other) != fingerprint(Cached(2))


def test_a_stated_state_has_the_digest_of_the_same_pickled_state(monkeypatch):
    prior = bl.priors.Normal(2.0)
    pickled = fingerprint(prior)
    monkeypatch.setattr(type(prior), "_fingerprint_state", lambda self: vars(self), raising=False)
    assert fingerprint(prior) == pickled


def test_stored_replicates_of_another_truth_are_not_mixed_in_silence(tmp_path, monkeypatch):
    table = bl.scenarios.confounded(np.random.default_rng(0), n=300)[0]

    def study(replicates):
        model = bl.Model("y ~ x + s(z)", table)
        return bl.coverage(model, replicates=replicates, seed=1, n_jobs=1, checkpoint=tmp_path)

    with monkeypatch.context() as earlier:
        earlier.setattr("bayeslin.models.regression.sizes.size_by", lambda *_: np.ones(1, int))
        study(32)
    with pytest.warns(bl.BayeslinWarning, match="another true value of x"):
        assert study(40).replicates["true_value"].nunique() == 2
