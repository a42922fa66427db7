"""The default engine follows from the size of the problem."""

import numpy as np
import pytest

import bayeslin as bl
from bayeslin.models.regression import engines


class Sampled(Exception):
    pass


def logistic(rows):
    x, noise = np.random.default_rng(0).logistic(size=(2, rows))
    return bl.Model("y ~ x", {"x": x, "y": x > noise}, family="binomial")


def test_only_a_large_model_with_no_method_named_is_spared_nuts(monkeypatch):
    def sample(*_):
        raise Sampled

    monkeypatch.setattr(engines, "sample_nuts", sample)
    small, large = logistic(5000), logistic(100_000)
    fit = large.fit(seed=1)
    assert fit.engine == "importance"
    assert "importance engine" in str(fit)
    assert "without NUTS" in " ".join(str(bl.report(large, replicates=2, seed=1, n_jobs=1)).split())
    for model, options in ((large, {"method": "nuts"}), (small, {}), (small, {"draws": 50_000})):
        with pytest.raises(Sampled):
            model.fit(seed=1, **options)
