"""What `select` accepts, what it refuses, and the noise level that it estimates."""

import numpy as np
import pandas as pd
import pytest
from cutoff import literal

from bayeslin import BayeslinWarning, InputError
from bayeslin.cutoff import RULES, select

pytestmark = pytest.mark.filterwarnings("error")
Y = np.array([9.0, 6, 4, 0, 1, -1, 0, 1])


@pytest.mark.parametrize(
    "y",
    [
        Y.tolist(),
        Y.astype(np.int8),
        Y.astype(np.float32),
        Y.astype(">f8"),
        np.repeat(Y, 2)[::2],
        Y[::-1].copy()[::-1],
        np.frombuffer(Y.tobytes()),
        np.frombuffer(b"." + Y.tobytes(), offset=1),
        np.asfortranarray([Y, Y]),
        np.broadcast_to(Y, (3, 8)),
        pd.Series(Y, index=range(8, 0, -1)),
        pd.Series(Y).astype("Int64"),
    ],
)
def test_every_kind_of_array_gives_the_same_answer(y):
    chosen = select(y, np.float32(1))
    assert np.all(chosen.cutoff == 3)
    assert np.all(chosen.estimate == 19)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("place", [0, 5, 7])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinite")])
def test_a_bad_entry_is_named_even_under_a_zero_weight(rule, place, value, word):
    y = np.where(np.arange(8) == place, value, Y)
    for weights in None, (np.arange(8) != place) * 1.0:
        with pytest.raises(InputError, match=rf"y\[{place}\] is {word}"):
            select(y, 1, rule=rule, weights=weights)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": []}, "y is empty"),
        ({"y": np.ones((0, 4))}, "y is empty"),
        ({"y": 3.0}, "dimensional"),
        ({"y": np.ones((2, 2, 2))}, "dimensional"),
        ({"y": [[1, 2], [3]]}, "rows of one length"),
        ({"y": ["1", "2"]}, "real numbers"),
        ({"y": [1j]}, "real numbers"),
        ({"y": [1, None]}, r"y\[1\] is NaN"),
        ({"y": pd.Series([1, None], dtype="Int64")}, "NaN|missing"),
        ({"y": np.ma.masked_equal(Y, 0)}, "masked"),
        ({"y": [1e308, 1e308]}, "overflow"),
        ({"y": Y * 1e200, "weights": np.full(8, 1e200)}, "overflow"),
        *(({"sigma": bad}, "sigma") for bad in (0, -1.0, np.nan, np.inf, None, "1", 1e-320, True)),
        *(({"h": bad}, "h must") for bad in (0, -0.1, np.nan, 1e300, [0.1])),
        *(({"depth": bad}, "depth") for bad in (1, 2.5, "deep")),
        ({"power": 0.5}, "power"),
        ({"rule": "akiake"}, "Did you mean 'akaike'"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"weights": [1, 2]}, "weights has 2"),
        ({"weights": np.zeros(8)}, "all zero"),
        ({"weights": np.full(8, np.nan)}, r"weights\[0\] is NaN"),
        ({"y": np.ones(11), "weights": [1] * 10 + [1e200]}, "weights grow"),
        ({"y": np.ones(100_000), "h": 1e-9}, "Raise h"),
        ({"sigma": "estimate"}, "at least 20 terms"),
        ({"y": np.zeros(30), "sigma": "estimate"}, "cannot be estimated"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(InputError, match=message):
        select(**{"y": Y, "sigma": 1.0} | change)


@pytest.mark.parametrize("scale", [3.0, 1e-200, 1e200])
def test_sigma_is_estimated_for_each_row(scale):
    sigmas = np.linspace(1, 5, 200)
    y = scale * sigmas[:, None] * literal.noisy((200, 400), amplitude=5)
    chosen = select(y, "estimate")
    ratios = (chosen.sigma / scale / sigmas) ** 2
    assert abs(ratios.mean() - 1) < 4 * np.sqrt(2 / 200 / 200)
    assert chosen.cutoff[-1] == select(y[-1], chosen.sigma[-1]).cutoff


@pytest.mark.parametrize("signal", [1.0, 3000 * (-0.98) ** np.arange(400)])
def test_signal_in_the_tail_is_noticed(signal):
    with pytest.warns(BayeslinWarning, match="pure noise"):
        select(signal + literal.noisy(400), "estimate")


def test_the_interval_is_labelled_as_a_plug_in():
    chosen = select(Y, 1.0)
    assert chosen.interval(0.9) == pytest.approx(19 + 1.644854 * np.sqrt(3) * np.array([-1, 1]))
    assert "ignores the bias" in repr(chosen)
    assert "ignores the bias" in chosen._repr_html_()
