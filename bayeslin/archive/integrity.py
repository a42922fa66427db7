"""Telling a file that is as it was written from one that is not.

HDF5's own checksums leave out its text and its index of chunks, and it can hang on a damaged file.
So from format 2 a file ends in a seal, which is tested before HDF5 sees the file. NetCDF readers
ignore what follows the end of their data.
"""

import re
import struct
from collections.abc import Buffer
from hashlib import sha256
from mmap import ACCESS_READ, mmap
from pathlib import Path

import h5py

_MARK = b"\nbayeslin sha256 "
_SEAL_BYTES = len(_MARK) + sha256().digest_size

# HDF5 keeps text in "global heaps". A heap and each of its entries begin with 16 bytes, the last 8
# of which are a length. Entry 0 is the free space, which runs to the heap's end.
_HEAP_START = re.compile(rb"GCOL\x01\0\0\0")
_HEAP_HEADER = struct.Struct("<H6xQ")


class DamageError(Exception):
    """The file's bytes contradict each other."""


def seal(body: Buffer) -> bytes:
    """What to write after `body`."""
    return _MARK + sha256(body).digest()


def is_sealed(path: Path) -> bool:
    """Whether the file ends in a seal. A seal that does not match raises `DamageError`."""
    with path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as raw:
        found = raw[-_SEAL_BYTES:]
        if not found.startswith(_MARK):
            return False
        with memoryview(raw)[:-_SEAL_BYTES] as body:
            if seal(body) != found:
                raise DamageError("its checksum does not match")
    return True


def check_unsealed(path: Path) -> None:
    """Test what can be tested of format 1, beyond the checksums on its arrays."""
    with path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as raw:
        for start in [found.start() for found in _HEAP_START.finditer(raw)]:
            _check_heap(raw, start)
    _check_chunks(path)


def _check_heap(raw: mmap, start: int) -> None:
    """HDF5 loops for ever on a heap whose lengths do not add up."""
    end = start + _HEAP_HEADER.unpack_from(raw, start)[1]
    place = start + _HEAP_HEADER.size
    while place + _HEAP_HEADER.size <= end:
        entry, length = _HEAP_HEADER.unpack_from(raw, place)
        if entry == 0 and place + length != end:
            raise DamageError("the lengths of its texts do not add up")
        padding = -length % 8
        place += _HEAP_HEADER.size + length + padding


def _check_chunks(path: Path) -> None:
    """HDF5 reads a chunk that its index has lost as NaN or zeros, without complaint."""
    addresses: list[int] = []

    def check(name: str, node: object) -> None:
        if not (isinstance(node, h5py.Dataset) and node.fletcher32):
            return
        for place in node.iter_chunks():
            corner = tuple(each.start for each in place)
            skipped_filters, _ = node.id.read_direct_chunk(corner)
            if skipped_filters:
                raise DamageError(f"{name} has lost its checksum")
            addresses.append(node.id.get_chunk_info_by_coord(corner).byte_offset)

    with h5py.File(path) as file:
        file.visititems(check)
    if len(set(addresses)) < len(addresses):
        raise DamageError("two arrays share their bytes")
