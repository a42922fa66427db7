"""Batches, threads, vector widths and memory."""

import pickle
import tracemalloc

import numpy as np
import pytest
from cutoff import literal

from bayeslin import InputError
from bayeslin.cutoff import RULES, running, select
from bayeslin.cutoff._kernels import Kernel
from bayeslin.cutoff.clock import Clock
from bayeslin.cutoff.rules import Plan, Rule


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("rows", [1, 7, 8, 9, 17, 33])
@pytest.mark.parametrize("length", [1, 2, 9, 65])
def test_a_batch_equals_its_rows(rule, rows, length):
    y = literal.noisy((rows, length))
    batch, singles = select(y, 1, rule=rule, depth=3), [select(r, 1, rule=rule, depth=3) for r in y]
    assert batch.cutoff.tolist() == [single.cutoff for single in singles]
    assert batch.estimate.tolist() == [single.estimate for single in singles]
    assert batch.trace(rows - 1).criterion.tolist() == singles[-1].trace().criterion.tolist()


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("weights", [None, np.linspace(1, 2, 200)])
def test_every_vector_width_gives_the_same_bits(rule, weights):
    kernel = Plan(Rule.checked(rule, 3, 0.1, 1), Clock.of(200, weights)).kernel
    y, outputs = literal.noisy((50, 200)), []
    for bits in 128, 256, 512:
        cutoffs, estimates = np.empty(50, np.intp), np.empty(50)
        assert kernel.run(y, np.linspace(0.5, 2, 50), cutoffs, estimates, bits=bits)
        outputs.append((cutoffs.tolist(), estimates.tolist()))
    assert outputs[0] == outputs[1] == outputs[2]


@pytest.mark.parametrize("sigma", [1.0, "estimate"])
def test_threads_change_nothing(monkeypatch, sigma):
    monkeypatch.setattr(running, "TERMS_PER_THREAD", 100)
    monkeypatch.setattr("joblib.cpu_count", lambda: 3)
    y = literal.noisy((41, 200), amplitude=5)
    assert select(y, sigma).summary().equals(select(y, sigma, n_jobs=1).summary())
    y[40, 3] = np.nan
    with pytest.raises(InputError, match=r"y\[40, 3\] is NaN"):
        select(y, sigma)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("shape", [(1000, 1000), (1_000_000,)])
def test_a_contiguous_input_is_not_copied(rule, shape):
    y = np.ones(shape)
    tracemalloc.start()
    select(y, 1.0, rule=rule)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < y.nbytes / 5


def test_importing_the_kernels_leaves_subnormal_numbers_alive():
    assert (np.array([1e-308]) / 1000 * 1000)[0] > 0
    assert select([3e-320, 0], 1e-300).estimate == 3e-320


def test_a_selection_can_be_sent_to_another_process():
    chosen = select(literal.noisy(50), 1.0)
    copy = pickle.loads(pickle.dumps(chosen))
    assert copy.trace().criterion.tolist() == chosen.trace().criterion.tolist()


def test_the_kernel_refuses_shapes_that_would_overrun():
    grid, outputs = np.array([1, 5], np.intp), (np.empty(2, np.intp), np.empty(2))
    for call in (
        lambda: Kernel(0),
        lambda: Kernel(3, np.ones(2)),
        lambda: Kernel(4, None, grid, np.ones(2), np.ones((2, 2))),
        lambda: Kernel(5, None, grid, np.ones(2), np.ones((2, 1))),
        lambda: Kernel(5, None, grid),
        lambda: Kernel(3).run(np.ones((2, 2)), np.ones(1), *outputs),
        lambda: Kernel(3).run(np.ones((3, 3)), np.ones(1), *outputs),
        lambda: Kernel(3).run(np.ones((2, 3)), np.ones(0), *outputs),
        lambda: Kernel(3).run(np.ones((2, 3)), np.ones(1), *outputs, np.ones((2, 4))),
    ):
        with pytest.raises(ValueError, match=r"must|match"):
            call()
