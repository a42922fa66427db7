"""Each replicate's own random numbers, so that no result depends on where or when it was run."""

import numpy as np


def stream(seed: int, cell: int, replicate: int, *purpose: int) -> np.random.Generator:
    """With no `purpose`, the stream that draws a replicate's data."""
    key = (cell, replicate, *purpose)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def replicate_of(rng: np.random.Generator) -> int:
    """The replicate whose stream this is."""
    sequence = rng.bit_generator.seed_seq
    assert isinstance(sequence, np.random.SeedSequence)
    return sequence.spawn_key[1]
