import numpy as np
import pandas as pd
import pytest

from bayeslin.pages.answers import rounded
from bayeslin.results.display import Card, formatted, number


def test_digits_resolve_the_error_at_any_scale():
    rng = np.random.default_rng(0)
    for _ in range(2000):
        error = 10 ** rng.uniform(-40, 40)
        value = rng.normal() * error * 10 ** rng.uniform(-2, 9)
        for show, tolerance in ((number, 0.005), (rounded, 0.05)):
            text = show(value, error)
            assert abs(float(text.replace(",", "")) - value) <= 1.001 * tolerance * error
            assert len(text) <= 22


@pytest.mark.parametrize(
    ("value", "scale", "text"),
    [
        (-1e-9, 1, "0.0"),
        (7975261, 2.6e6, "8,000,000"),
        (np.nan, 1, "-"),
        (0.12345, np.nan, "0.123"),
    ],
)
def test_no_digit_is_shown_that_means_nothing(value, scale, text):
    assert rounded(value, scale) == text


def test_blanks_and_huge_bounds_stay_short():
    table = pd.DataFrame({"tv_bound": [1e200, np.nan], "n": pd.array([3, None], "Int64")})
    assert formatted(table).to_numpy().tolist() == [["1.00e+200", "3"], ["-", "-"]]


def test_a_long_table_shows_its_two_ends():
    table = pd.DataFrame({"mean": np.arange(1000.0)}, [f"row{i}" for i in range(1000)])
    names = [line.split()[0] for line in Card("Title", table).text().splitlines()[3:]]
    assert names[:2] + names[-2:] == ["row0", "row1", "row998", "row999"]
    assert "..." in names
