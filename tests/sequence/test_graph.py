"""The PyMC models against the plain hierarchy that they reparametrise."""

import numpy as np
import pytest
from scipy import stats

from bayeslin.sequence import RandomTruncation, Sobolev, Truncated, posterior

K = np.arange(1.0, 9)
Y = 20 / K**1.5 + 2 * np.random.default_rng(0).standard_normal(8)
WEIGHTS = np.linspace(2, 1, 8)


def evaluate(prior, names, point):
    """The log density without Jacobians, then the named variables, at an unconstrained point."""
    model = posterior(Y, 2, prior=prior, weights=WEIGHTS).to_pymc()
    outputs = [model.logp(jacobian=False), *model.replace_rvs_by_values([model[n] for n in names])]
    return model.compile_fn(outputs, inputs=model.value_vars, mode="FAST_COMPILE")(point)


def test_truncated():
    logp, functional = evaluate(Truncated(3), ["functional"], {"theta": K[:3]})
    assert logp == pytest.approx(stats.norm.logpdf(Y[:3], K[:3], 2).sum())
    assert functional == pytest.approx(WEIGHTS[:3] @ K[:3])


@pytest.mark.parametrize("scale", [None, 7.0])
def test_sobolev_is_the_hierarchy_times_a_jacobian(scale):
    point = {"innovation": np.sin(K)} | ({} if scale else {"scale_log__": np.log(7)})
    logp, theta, functional = evaluate(Sobolev(1, scale), ["theta", "functional"], point)
    sds = 7 * K**-1.5
    joint = stats.norm.logpdf(theta, 0, sds) + stats.norm.logpdf(Y, theta, 2)
    jacobian = -np.log(1 / sds**2 + 1 / 4) / 2
    hyperprior = 0 if scale else stats.halfcauchy.logpdf(7, scale=2)
    assert logp == pytest.approx(np.sum(joint + jacobian) + hyperprior)
    assert functional == pytest.approx(WEIGHTS @ theta)


def test_nuts_on_random_truncation_agrees_with_the_closed_form():
    import nutpie
    from arviz_stats.base import array_stats

    fit = posterior(Y, 2, prior=RandomTruncation(), weights=WEIGHTS)
    compiled = nutpie.compile_pymc_model(fit.to_pymc())
    run = nutpie.sample(compiled, draws=3000, chains=2, cores=1, seed=1, progress_bar=False)
    draws = run.posterior["functional"].to_numpy()
    assert not run.sample_stats["diverging"].any()
    lower, upper = fit.interval(0.8)
    for values, expected in (
        (draws, fit.mean),
        ((draws - fit.mean) ** 2, fit.sd**2),
        (1.0 * (draws < lower), 0.1),
        (1.0 * (draws > upper), 0.1),
    ):
        assert abs(values.mean() - expected) < 4 * array_stats.mcse(values)
