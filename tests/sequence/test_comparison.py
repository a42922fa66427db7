"""The comparison, on cases whose risk, coverage and width are known."""

import numpy as np
import pytest
from scipy import stats

from bayeslin import InputError
from bayeslin.sequence import Sobolev, Truncated, compare

K = np.arange(1.0, 21)


def test_a_fixed_size_has_the_risk_and_coverage_of_a_biased_gaussian():
    theta = 10 / K**2
    methods = {"four": Truncated(4)}
    result = compare(theta, 0.5, methods=methods, weights=np.full(20, 3), level=0.9, seed=1)
    row, bias = result.summary().loc["four"], theta[4:].sum()
    z = stats.norm.ppf(0.95)
    assert abs(row.risk - 3 * stats.foldnorm.mean(bias)) < 4 * row.risk_mcse
    assert abs(row.coverage - stats.foldnorm.cdf(z, bias)) < 4 * row.coverage_mcse
    assert row.coverage_mcse == pytest.approx(np.sqrt(row.coverage * (1 - row.coverage) / 999))
    assert row.width == pytest.approx(6 * z)


def test_a_posterior_covers_truths_drawn_from_its_prior_and_beats_a_selector():
    truths = 10 / K * np.random.default_rng(2).standard_normal((1500, 20))
    table = compare(truths, 1, methods={"bayes": Sobolev(0.5, 10), "rule": {}}, seed=1).summary()
    assert abs(table.coverage["bayes"] - 0.95) < 4 * table.coverage_mcse["bayes"]
    assert table.risk["bayes"] < table.risk["rule"]


def test_the_default_methods_share_replicates_that_batching_does_not_change(monkeypatch):
    whole = compare(10 / K, 1, replicates=10, seed=3)
    monkeypatch.setattr("bayeslin.sequence.TERMS_PER_BATCH", 60)
    assert compare(10 / K, 1, replicates=10, seed=3).replicates.equals(whole.replicates)
    assert whole.summary().interval.value_counts().to_dict() == {"plug-in": 4, "credible": 3}
    sizes = whole.replicates.pivot(index="replicate", columns="method", values="size")
    assert sizes.truncated.tolist() == (2 * sizes.akaike).clip(upper=20).tolist()
    assert "10 replicates (seed 3)" in repr(whole)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"methods": ["sobolev"]}, "must map"),
        ({"methods": {"a": {"dept": 3}}}, "Did you mean 'depth'"),
        ({"methods": {"a": "flat"}}, "Unknown prior"),
        ({"theta": np.ones((3, 5)), "replicates": 4}, "3 rows"),
        ({"replicates": 1}, "replicates"),
        ({"weights": [1, 2]}, "weights has 2"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(InputError, match=message):
        compare(**{"theta": K, "sigma": 1} | change)
