"""Random formulas on random small tables give a sound `Design` or an `InputError`, nothing else."""

import random
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bayeslin import InputError
from bayeslin.data import build_design

pytestmark = pytest.mark.filterwarnings("error")

NAMES = ["a", "b", "c", "`d e`"]
CELLS = [
    [0, 1],
    [1, 2, 3, 10],
    [True, False],
    ["yes", "no"],
    ["p", "q", "None", " q", "{x}"],
    [0, 1e100, -1e300, 1e-300, np.inf],
    [2**62, -(2**63), 3, 10**400],
    ["1", "2.5", "1,000", "NA", 7, True, ""],
    [pd.Timestamp("2020"), pd.Timestamp("2021"), pd.NaT],
    [1j, b"x"],
]
CALLS = [
    *("log({})", "I({}**2)", "I({} / {})", "I({} > 1)", "I({} == 'p')", "I({} & {})", "I(~{})"),
    *("C({})", "C({}, Sum)", "C({}, Treatment('q'))", "C({}, levels=[1, 0])", "C({}, Poly)"),
    *("s({})", "s({}, size=3)", "offset({})", "scale({})", "center({})", "where({}, {}, 1)"),
    *("poly({}, 2)", "bs({}, df=4)", "bs({}, knots=['a'])", "cr({}, df=3)", "cc({}, df=2)"),
    *("({} + {})**2", "bs({}, degree=1, lower_bound=None)", "poly({}, raw=[])", "I(1)", "C(2)"),
]
JUNK = [*"()[]{}~|+-*/:^%`'\".,=\\#01 \n\0é", "**", " in ", "trials(a)", "1e999", "\ud800"]


def random_term(rng):
    if rng.random() < 0.55:
        return rng.choice(NAMES)
    return rng.choice(CALLS).format(*(random_term(rng) for _ in range(2)))


def random_formula(rng):
    left = rng.choice(["y"] * 6 + ["log(y)", "y | trials(a)", "y | trials(y + 2)", "I(y > a)"])
    text = f"{left if rng.random() < 0.9 else random_term(rng)} ~ {random_term(rng)}"
    for _ in range(rng.randrange(3)):
        text += rng.choice("+++++*:/-") + rng.choice([random_term(rng)] * 6 + ["0", "1", "."])
    while rng.random() < 0.25:
        at = rng.randrange(len(text))
        text = text[:at] + rng.choice(JUNK) + text[at + rng.randrange(2) :]
    return text


def random_column(rng, n):
    if rng.random() < 0.4:
        return pd.Series([rng.lognormvariate(0, 1) for _ in range(n)])
    pool = rng.choice(CELLS[:5] * 4 + CELLS) + [None] * (rng.random() < 0.2)
    column = pd.Series(rng.choices(pool, k=n), dtype=object)
    with suppress(OverflowError, TypeError):
        return rng.choice([column, column.convert_dtypes(), column.astype("category")])
    return column


def check(seed):
    rng = random.Random(seed)
    n = rng.choice([0, 1, 2, 5, 25, 25, 25, 25])
    table = pd.DataFrame({name: random_column(rng, n) for name in ["y", "a", "b", "c", "d e"]})
    roles = {role: rng.choice([None] * 8 + ["a", "c"]) for role in ("weights", "cluster")}
    roles["binary"] = rng.random() < 0.6
    try:
        design = build_design(random_formula(rng), table, **roles)
    except InputError:
        return False
    assert np.isfinite(design.x).all() and np.isfinite(design.y).all()
    assert design.x.shape == (n - design.n_dropped, len(design.names))
    again = build_design(design.formula, design.with_response(design.y), **roles)
    assert again.names == design.names
    assert_array_equal(again.x, design.x)
    assert_allclose(again.y, design.y, atol=1e-12 * np.abs(design.y).max())
    assert_allclose(design.encode(table.iloc[design.rows]).x, design.x, atol=1e-12)
    with suppress(InputError):
        design.encode({name: random_column(rng, 3) for name in table})
    return True


def test_formulas_and_tables():
    assert sum(map(check, range(2500))) > 150


def test_damaged_files(tmp_path):
    rng, path, built = random.Random(0), tmp_path / "data.csv", 0
    for _ in range(200):
        content = bytearray(b"y,x,g\n1.5,2,a\n2.5,3,b\n0.5,7,a\n4,1,b\n")
        for _ in range(rng.randrange(4)):
            at = rng.randrange(len(content))
            content[at : at + rng.randrange(9)] = rng.choices(b',;\t\n\r" .1a\0\xe9\x81', k=2)
        path.write_bytes(content)
        with suppress(InputError):
            built += bool(np.isfinite(build_design("y ~ x + g", path).x).all())
    assert built > 40
