"""A full disk loses nothing, and a damaged file never loads as other numbers."""

import re
import subprocess
import sys

import arviz as az
import h5py
import numpy as np
import pytest
from archive.stored.kinds import HERE

import bayeslin as bl
from bayeslin.archive import netcdf

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")

FIRST_FORMAT = HERE / "kinds_1/known_scale.nc"

SAVE_UNDER_LIMITS = """
import resource, sys
import bayeslin as bl

fit = bl.load(sys.argv[1])
for limit in 0, 1000, 40_000, int(sys.argv[3]) - 1:
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    try:
        fit.save(sys.argv[2])
    except bl.InputError as error:
        print(error)
"""


@pytest.fixture
def saved(tmp_path):
    bl.load(FIRST_FORMAT).save(tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


def flipped(raw, place, bit, path):
    spoilt = bytearray(raw)
    spoilt[place] ^= 1 << bit
    path.write_bytes(spoilt)
    return path


def test_a_full_disk_is_an_error_that_leaves_only_the_earlier_file(saved):
    pytest.importorskip("resource")
    size = saved.stat().st_size
    saved.write_text("earlier")
    command = [sys.executable, "-B", "-c", SAVE_UNDER_LIMITS, FIRST_FORMAT, saved, str(size)]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert (ended.returncode, ended.stderr) == (0, "")
    assert ended.stdout.splitlines() == [f"Cannot write {saved}: File too large."] * 4
    assert [each.read_text() for each in saved.parent.iterdir()] == ["earlier"]


def test_a_fit_too_large_to_load_is_not_saved(saved, monkeypatch):
    fit, before = bl.load(saved), saved.read_bytes()
    monkeypatch.setattr(netcdf, "MAX_BYTES", 1000)
    with pytest.raises(bl.InputError, match="above the limit of 1,000"):
        fit.save(saved)
    assert saved.read_bytes() == before


def test_any_flipped_bit_is_refused(saved):
    raw, rng = saved.read_bytes(), np.random.default_rng(0)
    in_the_seal = range(len(raw) - 50, len(raw), 3)
    for place in [*range(16), *rng.integers(len(raw), size=1000), *in_the_seal]:
        with pytest.raises(bl.InputError, match="not a whole file"):
            bl.load(flipped(raw, place, rng.integers(8), saved))


@pytest.mark.parametrize("lost", [1, 49, 5000])
def test_a_file_cut_short_is_refused(saved, lost):
    saved.write_bytes(saved.read_bytes()[:-lost])
    with pytest.raises(bl.InputError, match="not a whole file"):
        bl.load(saved)


def test_arviz_reads_past_the_seal(saved):
    assert az.from_netcdf(saved)["posterior"].equals(bl.load(saved).idata["posterior"])


def numbers_of(fit):
    tables = fit.summary(), fit.predict(), fit.model.data[["y", "x"]], fit.idata["posterior/beta"]
    return np.concatenate([np.ravel(each) for each in tables])


def test_the_first_format_never_loses_an_array_in_silence(tmp_path):
    """Each array has a checksum, but the index that says where it lies has none."""
    raw, whole = FIRST_FORMAT.read_bytes(), numbers_of(bl.load(FIRST_FORMAT))
    with h5py.File(FIRST_FORMAT) as file:
        chunk = file["posterior/beta"].id.get_chunk_info(0)
    index = raw.rindex(b"TREE", 0, raw.index(chunk.byte_offset.to_bytes(8, "little")))
    refused = 0
    for place in [chunk.byte_offset, index + 6, *range(index + 24, index + 112, 3)]:
        try:
            fit = bl.load(flipped(raw, place, 0, tmp_path / "fit.nc"))
        except bl.InputError:
            refused += 1
        else:
            assert np.array_equal(numbers_of(fit), whole)
    assert refused >= 8


def test_the_first_format_is_refused_where_hdf5_would_hang(tmp_path):
    raw = FIRST_FORMAT.read_bytes()
    *_, last_reference = re.finditer(rb"[^\0]\0{7}\x08\0{7}", raw[: raw.index(b"GCOL") + 4096])
    with pytest.raises(bl.InputError, match="do not add up"):
        bl.load(flipped(raw, last_reference.start() + 8, 6, tmp_path / "fit.nc"))
