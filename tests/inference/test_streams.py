import numpy as np
import pytest

from bayeslin.inference.streams import replicate_of, streams


@pytest.mark.parametrize("seed", [0, 1, 2**32, 2**64 - 1, 2**128 - 1, 2**128, 3**150])
@pytest.mark.parametrize("cell", [0, 7])
def test_a_batch_has_numpys_own_streams(seed, cell):
    numbers = range(0, 1_000_000, 9973)
    for number, rng in zip(numbers, streams(seed, cell, numbers), strict=True):
        theirs = np.random.PCG64(np.random.SeedSequence(seed, spawn_key=(cell, number)))
        assert rng.bit_generator.state == theirs.state
        assert replicate_of(rng) == number
