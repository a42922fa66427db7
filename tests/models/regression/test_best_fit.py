"""The `fitted` truth of a model with a smooth."""

import numpy as np
import pandas as pd
import pytest

import bayeslin as bl


def fitted(seed, wave):
    """The truth, and the least-squares fits with the chosen 8 terms and the richer 20."""
    rng = np.random.default_rng(seed)
    z, x, noise = rng.random(300), *rng.standard_normal((2, 300))
    y = x + z + wave * np.cos(11 * np.pi * z) + noise
    problem = bl.Model("y ~ x + s(z, size=8)", pd.DataFrame({"x": x, "y": y, "z": z}))._problem
    columns = np.column_stack([x, np.ones(300), problem.spec.smooths[0].basis(z)])
    return problem.simulation("fitted")[1], columns[:, :10], columns[:, :22], y


def beyond(columns, values):
    return np.sum((values - columns @ np.linalg.lstsq(columns, values)[0]) ** 2)


@pytest.mark.parametrize("wave", [0, 2])
def test_it_keeps_the_bias_that_the_richer_fit_shows(wave):
    truth, chosen, rich, y = fitted(0, wave)
    short, long = (np.linalg.lstsq(each, y)[0][0] for each in (chosen, rich))
    assert truth.values[0] == pytest.approx(long)
    assert np.linalg.lstsq(chosen, truth.predictor)[0][0] == pytest.approx(short)


def test_further_terms_keep_their_signal_and_lose_their_noise():
    truth, chosen, rich, y = fitted(0, 2)
    assert beyond(chosen, truth.predictor) > 0.95 * (beyond(chosen, y) - beyond(rich, y))
    # Twelve terms of noise have a sum of squares of 12. One is kept, and a positive part of 1.8.
    left = [
        beyond(chosen, truth.predictor) for truth, chosen, *_ in map(fitted, range(30), [0] * 30)
    ]
    assert np.mean(left) == pytest.approx(2.8, abs=3 * 3.4 / np.sqrt(30))
