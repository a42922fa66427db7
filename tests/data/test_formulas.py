"""Formulas mean what they mean in formulaic, run no code, and have their traps refused."""

import formulaic
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bayeslin import InputError
from bayeslin.data import build_design


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(1)
    n = 120
    return pd.DataFrame(
        {
            "y": rng.normal(size=n),
            "x": rng.normal(size=n),
            "z": rng.uniform(1, 5, n),
            "k": rng.integers(1, 4, n),
            "g": rng.choice(["b", "a", "c"], n),
            "h": rng.choice(["u", "v"], n),
            "flag": rng.random(n) < 0.5,
            "soil temp (C)": rng.uniform(1, 2, n),
        }
    )


@pytest.mark.parametrize(
    "right",
    [
        "1",
        "x + z - 1",
        "0 + g + h",
        "x*g",
        "g*h*x",
        "g:h",
        "x:g + z",
        "g/x",
        "(x + z + g)**2",
        "x*z - x",
        "C(k) + flag",
        "C(flag) + C(x > 0)",
        "C(g, Treatment('b'))",
        "C(k, contr.treatment(base=2)):x + x",
        "C(g, Sum)*h",
        "C(g, contr.helmert) + C(k, contr.poly)",
        "C(g, Diff)",
        "C(g, levels=['c', 'a', 'b'])",
        "I(x**2) + log(z) + np.sqrt(z) + {x*z}",
        "I((x > 0) & (z < 3)) + I(g == 'a')",
        "center(x) + scale(z) + standardize(k)",
        "poly(x, 3)*h",
        "poly(x, 2, raw=True)",
        "bs(z, df=5) + cr(x, df=3, constraints='center')",
        "`soil temp (C)`*g + log(`soil temp (C)`)",
        "Q('soil temp (C)')",
    ],
)
def test_names_and_columns_are_formulaics(data, right):
    expected = formulaic.model_matrix(right, data, context={})
    design = build_design(f"y ~ {right}", data)
    assert_allclose(design.x, expected.to_numpy(float), atol=1e-13)
    assert design.names == tuple(expected.columns)
    assert design.x.flags.c_contiguous
    assert_allclose(design.encode(data.iloc[[7, 3]].drop(columns="y")).x, design.x[[7, 3]])


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ x + x**2", r"I\(x\*\*2\)"),
        ("y ~ x + x^2", r"I\(x\*\*2\)"),
        ("y ~ x*x", r"I\(x\*\*2\)"),
        ("y ~ I(k^2)", r"\*\*"),
        ("y ~ x/z", "ratio"),
        ("y ~ x - z", "difference"),
        ("y ~ x + z-1 + k-2", "difference"),
        ("y ~ 2:x", r"I\(2 \* x\)"),
        ("y ~ I(x > 0 & z > 2)", "brackets"),
        ("y + x ~ z", "left of ~"),
        ("x + z", "response"),
        ("y ~ y + x", "'y' is the response"),
        ("y ~ 0", "no linear term"),
        ("y ~ xx", "Did you mean 'x'"),
        ("y ~ X", "Case matters"),
        ("y ~ soil + x", "backticks"),
        ("y ~ soil temp (C)", "backticks"),
        ("y ~ factor(k)", r"C\(column\)"),
        ("y ~ log(x)", r"log\(x\) is undefined .* where x is -"),
        ("y ~ I(log(x) > 0)", "undefined"),
        ("y ~ log(g)", "g holds labels"),
        ("y ~ log(z, 2)", "1 unnamed"),
        ("y ~ I(g == 'd')", "Unknown level of g"),
        ("y ~ C(g, Treatment('d'))", "reference level"),
        ("y ~ C(g, levels=['a', 'b'])", "lacks 'c'"),
        ("y ~ s(z):x", "interaction"),
        ("y ~ s(z)*g", "interaction"),
        ("y ~ x:offset(z)", "interaction"),
        ("y ~ s(g)", "factor"),
        ("y ~ s(z) + s(z, size=4)", "twice"),
        ("y ~ s(z) + s(z)", "twice"),
        ("y ~ s(z, x)", "one variable"),
        ("y ~ s(z, k=4)", "size"),
        ("y ~ s(z, basis=haar)", "quotes"),
        ("y ~ log(s(z))", "term of its own"),
        ("k | trials(5) ~ x", "binomial"),
        ("g ~ x", "labels"),
    ],
)
def test_traps_are_refused_with_the_way_out(data, formula, words):
    with pytest.raises(InputError, match=words):
        build_design(formula, data)


@pytest.mark.parametrize(
    "code",
    [
        "I(open({path}, 'w'))",
        "I(__import__('pathlib').Path({path}).touch())",
        "np.save({path}, x)",
        "x.to_csv({path})",
        "I([open({path}, 'w') for _ in x])",
        "I((lambda: open({path}, 'w'))())",
        "s(z, size=open({path}, 'w'))",
        "C(g, open({path}, 'w'))",
        "C(g, Treatment(open({path}, 'w')))",
        "Q(open({path}, 'w'))",
        "I(x.__class__)",
        "I(x[0])",
        "I(9**9**9**9)",
        "I('a' * 10**12)",
    ],
)
def test_a_formula_runs_no_code(data, tmp_path, code):
    with pytest.raises(InputError):
        build_design("y ~ " + code.format(path=repr(str(tmp_path / "made"))), data)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "name",
    ["yield", "class", "µg", "Größe", "a.b", "it's", 'say "a"', "a)", "50%", "log", "s", "_q61_"],
)
def test_any_column_name_works(data, name):
    table = data.assign(**{name: data["z"]})
    design = build_design(f"y ~ `{name}` + log(`{name}`)", table)
    assert design.names[1] == name
    assert design.coefficients_of(name) == (name,)
    assert_array_equal(design.x[:, 2], np.log(data["z"]))


def test_keywords_and_dotted_names_need_no_backticks(data):
    table = data.rename(columns={"z": "yield", "x": "Sepal.Length", "k": "class"})
    design = build_design("log(yield) ~ C(class) + s(Sepal.Length)", table)
    assert (design.response, design.names[1]) == ("log(yield)", "C(class)[T.2]")
    assert_array_equal(design.smooths[0].values, data["x"])


def test_dot_is_spelled_out_without_the_columns_that_have_other_roles(data):
    table = data[["y", "x", "z", "k", "h", "soil temp (C)"]]
    design = build_design("y ~ . - h + s(z)", table, weights="k")
    assert design.names == ("Intercept", "x", "soil temp (C)")
    assert build_design(design.formula, design.table, weights="k").names == design.names


def test_smooths_and_offsets_stay_out_of_the_matrix(data):
    formula = "y ~ s(log(z), basis='haar', size=8) + s(x) + offset(z) + offset(2*x)"
    design = build_design(formula, data)
    first, second = design.smooths
    assert design.names == ("Intercept",)
    assert (first.label, first.variable) == ("s(log(z))", "log(z)")
    assert (first.basis, first.size, first.prior, second.size) == ("haar", 8, None, None)
    assert_array_equal(first.values, np.log(data["z"]))
    assert_allclose(design.offset, data["z"] + 2 * data["x"])


def test_where_ignores_the_branch_not_taken(data):
    design = build_design("y ~ where(x > 0, log(x), 0)", data)
    assert_array_equal(design.x[:, 1], np.log(data["x"].where(data["x"] > 0, 1)))


def test_coefficients_by_column_term_or_name(data):
    design = build_design("y ~ x*g + I(x**2) + C(k) + log(`soil temp (C)`) + s(z)", data)
    assert design.coefficients_of("x") == ("x",)
    assert design.coefficients_of("I(x**2)") == ("I(x ** 2)",)
    assert design.coefficients_of("g") == ("g[T.b]", "g[T.c]")
    assert design.coefficients_of("k") == ("C(k)[T.2]", "C(k)[T.3]")
    assert design.coefficients_of("g : x") == ("x:g[T.b]", "x:g[T.c]")
    assert design.coefficients_of("`soil temp (C)`") == ("log(`soil temp (C)`)",)
    with pytest.raises(InputError, match="smooth"):
        design.coefficients_of("z")
    with pytest.raises(InputError, match="Unknown coefficient"):
        design.coefficients_of("h")


def test_a_swapped_formula_and_table_are_named(data):
    for table in (data, "~/visits.csv"):
        with pytest.raises(InputError, match="swapped"):
            build_design(table, "y ~ x")


def test_a_column_named_1_and_a_level_with_underscores_keep_their_coefficients(data):
    table = data.assign(**{"1": data["x"], "g": data["g"].replace({"b": "__b__", "a": "A"})})
    design = build_design("y ~ `1` + g", table)
    assert design.names == ("Intercept", "1", "g[T.__b__]", "g[T.c]")
    assert_array_equal(design.x.T, [np.ones(120), data["x"], data["g"] == "b", data["g"] == "c"])


def test_a_matrix_built_in_blocks_is_the_same(data, monkeypatch):
    formula = "y ~ C(g, Sum)*x + bs(z, df=4):h"
    whole = build_design(formula, data)
    monkeypatch.setattr("bayeslin.data.matrix._CELLS_AT_ONCE", 70)
    assert_array_equal(build_design(formula, data).x, whole.x)


def test_a_spline_outside_its_range_is_refused_with_a_way_out_that_works(data):
    with pytest.raises(InputError, match=r"fitted from 1\.\d+ to 4\.\d+.* upper_bound="):
        build_design("y ~ bs(z, df=5)", data).encode({"z": [5.5]})
    assert build_design("y ~ bs(z, df=5, upper_bound=6)", data).encode({"z": [5.5]}).x.size == 6
    with pytest.raises(InputError, match="bound") as refusal:
        build_design("y ~ bs(z, df=5, upper_bound=3)", data)
    assert "extrapolation" not in str(refusal.value)
