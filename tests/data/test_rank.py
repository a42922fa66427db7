"""Collinearity is found, and only collinearity, at any scale and origin."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from bayeslin import InputError
from bayeslin.data import build_design, independent_columns

FILIP = Path(__file__).parents[3] / "shared" / "reference" / "nist" / "filip.csv"
quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)
seeds = st.integers(0, 2**31)


@pytest.mark.skipif(not FILIP.exists(), reason="NIST's data are not shipped")
def test_filip_has_full_rank():
    formula = "y ~ " + " + ".join(f"I(x**{k})" for k in range(1, 11))
    assert independent_columns(build_design(formula, FILIP).x).all()


def test_timestamps_are_independent_but_their_difference_is_not():
    rng = np.random.default_rng(0)
    start, took = 1.7e9 + rng.uniform(0, 60, 50), rng.uniform(1, 9, 50)
    data = {"y": took, "w": rng.random(50), "start": start, "end": start + took, "took": took}
    assert len(build_design("y ~ start + end", data).names) == 3
    with pytest.raises(InputError, match=r"'took' is a linear combination of 'start', 'end', so"):
        build_design("y ~ w + start + end + took", data)


def test_a_sum_stored_in_single_precision_is_still_collinear():
    data = pd.DataFrame(np.random.default_rng(0).uniform(500, 900, (50, 3)), columns=[*"yab"])
    data = data.assign(total=data["a"] + data["b"]).astype("float32")
    assert len(build_design("y ~ a + b + I(a**2) + I(a**3)", data).names) == 5
    with pytest.raises(InputError, match="'total' is a linear combination of 'a', 'b', so"):
        build_design("y ~ a + b + total", data)


@pytest.mark.parametrize(
    ("right", "words"),
    [("c", "'c' is constant"), ("g*h", "zero in every row"), ("C(y) + c", "only 8 complete")],
)
def test_other_losses_of_rank_are_named(right, words):
    data = {"v": np.ones(8), "y": range(8), "c": 0.1, "g": [*"aaaaabbb"], "h": [*"uuvvvuuu"]}
    with pytest.raises(InputError, match=words):
        build_design(f"v ~ {right}", data)


def test_r_is_the_factor_of_x_across_blocks_of_rows():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(100_000, 3)), columns=[*"yab"])
    design = build_design("y ~ a*b", data)
    assert_array_equal(design.x[:, 3], data["a"] * data["b"])
    assert_allclose(np.abs(design.r), np.abs(np.linalg.qr(design.x, mode="r")), 1e-9)


@quick
@given(seeds, st.integers(1, 12), st.integers(1, 12))
def test_independent_columns_agree_with_the_rank_of_each_prefix(seed, n, p):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 2, (n, 5)) @ rng.integers(-1, 2, (5, p))
    ranks = [0, *(np.linalg.matrix_rank(x[:, : j + 1]) for j in range(p))]
    assert_array_equal(independent_columns(x * 10 ** rng.uniform(-30, 30, p)), np.diff(ranks) > 0)


@quick
@given(seeds, st.floats(-30, 30), st.floats(-1e8, 1e8))
def test_units_origin_and_order_change_no_conclusion(seed, exponent, origin):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(30, 3)), columns=[*"yab"]).assign(g=[*"pqr"] * 10)
    data["total"] = data["a"] + data["b"]
    moved = data.assign(a=(data["a"] + origin) * 10**exponent).sample(frac=1, random_state=rng)
    moved = moved.sample(frac=1, axis=1, random_state=rng)

    def effects(table):
        design = build_design("y ~ a + b + g", table)
        q, r = np.linalg.qr(design.x)
        return dict(zip(design.names[2:], np.linalg.solve(r, q.T @ design.y)[2:], strict=True))

    assert effects(moved) == pytest.approx(effects(data), abs=1e-6)
    with pytest.raises(InputError, match="'total' is a linear combination"):
        build_design("y ~ a + b + total", moved)
