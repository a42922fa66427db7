"""Random effects, absorbed effects, censoring, ordered responses and sampling designs."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bayeslin.data import build_design
from bayeslin.errors import InputError


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    n = 60
    return pd.DataFrame(
        {
            "y": rng.exponential(size=n),
            "x": rng.normal(size=n),
            "arm": np.tile(["a", "b", "c"], n // 3),
            "site": np.repeat(["south", "north"], n // 2),
            "ward": np.tile([7, 7, 20, 20, 3], n // 5),
            "status": rng.integers(0, 2, n),
            "rating": rng.choice(["low", "mid", "high"], n),
            "w": rng.uniform(1, 2, n),
        }
    )


@pytest.mark.parametrize(
    ("right", "names", "labels"),
    [
        ("(1|site)", ["Intercept"], ["(1 | site)"]),
        ("(x | site) + x", ["Intercept", "x"], ["(1 + x | site)"]),
        ("x + (1 + x || site) - 1", ["x"], ["(1 + x || site)"]),
        ("0 + x + (1 | site) + (0 + x | site)", ["x"], ["(1 | site)", "(0 + x | site)"]),
        ("(1 | site/ward)", ["Intercept"], ["(1 | site)", "(1 | site:ward)"]),
        ("(1|site:ward) + (1|`arm`)", ["Intercept"], ["(1 | site:ward)", "(1 | arm)"]),
        ("(1 | C(ward)) + x | site", ["x"], ["(1 | ward)"]),
        ("I((x > 0) | (w > 1.5))", ["Intercept", "I((x > 0) | (w > 1.5))"], []),
    ],
)
def test_random_terms_are_set_apart(table, right, names, labels):
    design = build_design(f"y ~ {right}", table)
    assert list(design.names) == names
    assert [group.label for group in design.groups] == labels


def test_a_grouping_has_each_rows_level_and_columns(table):
    _, inner = build_design("y ~ x + (x + arm || site/ward)", table).groups
    assert inner.names == ("Intercept", "x", "arm[T.b]", "arm[T.c]")
    assert (inner.factor, inner.correlated) == ("site:ward", False)
    assert inner.levels[:3] == ("north:3", "north:7", "north:20")
    assert_array_equal(np.array(inner.levels)[inner.codes], table.site + ":" + table.ward.map(str))
    assert_array_equal(inner.x.T, [np.ones(60), table.x, table.arm == "b", table.arm == "c"])


@pytest.mark.parametrize("right", ["x + arm", "0 + x + arm"])
def test_absorbed_effects_stand_in_for_the_intercept(table, right):
    design = build_design(f"y ~ {right} | ward + site^ward", table)
    assert (design.names, design.intercept) == (("x", "arm[T.b]", "arm[T.c]"), False)
    assert [(a.factor, len(a.levels)) for a in design.absorbed] == [("ward", 3), ("site:ward", 6)]
    assert_allclose(design.r.T @ design.r, design.x.T @ design.x, atol=1e-12)
    assert_array_equal(build_design(f"y ~ {right}", table, intercept=False).x, design.x)
    assert_array_equal(design.encode(table).x, design.x)


def test_a_model_whose_family_has_the_intercept_may_have_no_columns(table):
    design = build_design("y ~ s(x)", table, intercept=False)
    assert design.x.shape == design.encode(table).x.shape == (60, 0)


def test_a_dot_leaves_out_the_groups(table):
    assert build_design("y ~ . + (1 | site) | ward", table[["y", "x", "site", "ward"]]).names == (
        "x",
    )


def test_new_rows_get_the_fitted_codes_or_minus_one(table):
    design = build_design("y ~ x + (x | site:ward) | ward", table)
    new = {"x": [1, 2, 3, 4], "site": ["north", "east", "south", None], "ward": [7.0, 3, 5, 20]}
    rows = design.encode(new)
    assert_array_equal(rows.groups[0].codes, [1, -1, -1, -1])
    assert_array_equal(rows.groups[0].x[:, 1], new["x"])
    assert_array_equal(rows.absorbed[0].codes, [1, 0, -1, 2])
    assert_array_equal(design.encode({"x": [1]}).groups[0].codes, [-1])
    assert_array_equal(design.encode(table).groups[0].codes, design.groups[0].codes)


@pytest.mark.parametrize("status", ["status", "status == 1", "fate", "fate != 'alive'"])
def test_a_status_is_read_and_replaced(table, status):
    table["fate"] = np.where(table.status, "dead", "alive")
    formula = f"y | event({status}, side='left') ~ x"
    design = build_design(formula, table)
    assert design.censoring.side == "left"
    assert_array_equal(design.censoring.seen, table.status == 1)
    rows = np.arange(10, 40)
    again = build_design(formula, design.with_response(rows + 1.0, rows, rows % 3 == 0))
    assert_array_equal(again.censoring.seen, rows % 3 == 0)
    assert_array_equal(again.y, rows + 1)


@pytest.mark.parametrize(
    ("left", "categories"),
    [
        ("C(rating, levels=['low', 'mid', 'unused', 'high'])", ("low", "mid", "high")),
        ("declared", ("low", "mid", "high")),
        ("score", (2, 5, 10)),
    ],
)
def test_an_ordered_response_keeps_its_own_order(table, left, categories):
    table["declared"] = pd.Categorical(table.rating, ["low", "mid", "high"], ordered=True)
    table["score"] = table.rating.map({"low": 2, "mid": 5, "high": 10})
    design = build_design(f"{left} ~ x", table, ordered=True)
    assert design.categories == categories
    assert_array_equal(design.y, table.declared.cat.codes)
    for data, y in ((design.table, design.y), (design.with_response(2 - design.y), 2 - design.y)):
        assert_array_equal(build_design(design.formula, data, ordered=True).y, y)


def test_clusters_are_nested_in_strata_and_the_table_gives_the_design_again(table):
    table.loc[0, "w"], table.loc[1, "arm"] = 0, None
    roles = {"sampling_weights": "w", "strata": "site", "cluster": "ward"}
    design = build_design("y | event(status) ~ (x | arm)", table, **roles)
    assert (design.n_dropped, design.weights, design.clusters.max()) == (2, None, 5)
    assert_array_equal(design.sampling_weights, table.w[2:])
    assert_array_equal(design.strata, table.site[2:] == "south")
    again = build_design(design.formula, design.table, **roles)
    assert_array_equal(again.clusters, design.clusters)
    assert_array_equal(again.groups[0].codes, design.groups[0].codes)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("Surv(y, status) ~ x", {}, r"time \| event\(status\)"),
        ("y ~ x + strata(site)", {}, r"y ~ x \| g"),
        ("y | event(I(status + 1)) ~ x", {}, "coded 1 and 2"),
        ("y | event(ward) ~ x", {}, r"event\(ward == 20\)"),
        ("y | event(site) ~ x", {}, r"event\(site == 'south'\)"),
        ("y | event(status > 1) ~ x", {}, "no events"),
        ("y | event(status, side='up') ~ x", {}, "side"),
        ("y | event(status) ~ status", {}, "is the response"),
        ("y ~ event(status)", {}, "on the left"),
        ("rating ~ x", {"ordered": True}, r"C\(rating, levels="),
        ("C(rating, levels=['low', 'mid']) ~ x", {"ordered": True}, "'high'"),
        ("y ~ x", {"weights": "w"}, "sampling_weights="),
        ("y ~ w", {"sampling_weights": "x"}, "must be from 0"),
        ("y ~ x", {"weights": "ward", "sampling_weights": "w"}, "not both"),
        ("y ~ x", {"strata": "site"}, "needs sampling_weights="),
        ("y ~ x * (1 | site)", {}, r"with \+ alone"),
        ("y ~ (1 | site):x", {}, r"with \+ alone"),
        ("y ~ (1 | site) + (x | site)", {}, "twice"),
        ("y ~ (0 | site)", {}, "linear terms"),
        ("y ~ (s(x) | site)", {}, "linear terms"),
        ("y ~ (1 | log(w))", {}, "After a bar"),
        ("y ~ x | site | ward", {}, "After a bar"),
        ("y ~ x | site[w]", {}, "After a bar"),
        ("y ~ x |", {}, "After a bar"),
        ("y ~ x | site + (1 | ward)", {}, "After a bar"),
        ("y ~ 1 | site", {}, "nothing to estimate"),
        ("y ~ x | y", {}, "is the response"),
    ],
)
def test_refusals_name_the_way_out(table, formula, options, message):
    with pytest.raises(InputError, match=message):
        build_design(formula, table, **options)


def test_a_factor_with_many_levels_is_pointed_to_absorbed_effects():
    table = {"y": np.arange(4000.0), "x": np.arange(4000) % 7, "g": np.arange(4000) // 2}
    with pytest.raises(InputError, match=r"y ~ x \| g"):
        build_design("y ~ x + C(g)", table)
    assert len(build_design("y ~ x | g", table).absorbed[0].levels) == 2000
