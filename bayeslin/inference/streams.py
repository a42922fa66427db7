"""Each replicate's own random numbers, so that no result depends on where or when it was run."""

from typing import Any

import numpy as np
from numpy.random import PCG64, Generator, SeedSequence
from numpy.random.bit_generator import ISeedSequence

_ENTROPY, _STATE = (0x43B0D7E5, 0x931E8875), (0x8B51F9DD, 0x58F38DED)
_LEFT, _RIGHT = np.uint32(0xCA01F9DD), np.uint32(0x4973F715)
"""The constants of `SeedSequence`'s hash, which NumPy promises not to change."""


def stream(seed: int, cell: int, replicate: int, *purpose: int) -> Generator:
    """With no `purpose`, the stream that draws a replicate's data."""
    return np.random.default_rng(SeedSequence(seed, spawn_key=(cell, replicate, *purpose)))


def streams(seed: int, cell: int, replicates: range) -> list[Generator]:
    """The `stream` of each replicate, except that none can spawn.

    Seeding them one by one would take a tenth of a small replicate's time.
    """
    words = max(-(-seed.bit_length() // 32), 4) + 1
    mixed = _hashed(
        np.array(replicates, np.uint32)[:, None], _ENTROPY, range(4 * words, 4 * words + 5)
    )
    pool = _LEFT * SeedSequence(seed, spawn_key=(cell,)).pool - _RIGHT * mixed
    state = _hashed(np.tile(pool ^ pool >> 16, 2), _STATE, range(9)).astype(np.uint64)
    rows = state[:, ::2] | state[:, 1::2] << 32
    pairs = zip(rows, replicates, strict=True)
    return [Generator(PCG64(_Seeded(row, (cell, each)))) for row, each in pairs]  # type: ignore[arg-type]


def replicate_of(rng: Generator) -> int:
    """The replicate whose stream this is."""
    sequence = rng.bit_generator.seed_seq
    assert isinstance(sequence, SeedSequence | _Seeded)
    return sequence.spawn_key[1]


class _Seeded(ISeedSequence):
    def __init__(self, state: np.ndarray, spawn_key: tuple[int, int]) -> None:
        self._state, self.spawn_key = state, spawn_key

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> np.ndarray:
        return self._state


def _hashed(values: np.ndarray, constants: tuple[int, int], turns: range) -> np.ndarray:
    """Each column at its own turn of the multiplier."""
    first, factor = constants
    keys = np.array([first * pow(factor, turn, 2**32) % 2**32 for turn in turns], np.uint32)
    values = (values ^ keys[:-1]) * keys[1:]
    return values ^ values >> 16
