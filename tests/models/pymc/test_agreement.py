"""A study is refused if its simulated data would not follow the model's likelihood."""

import numpy as np
import pymc as pm
import pytest
from models.pymc import examples

import bayeslin as bl
from bayeslin.models.pymc.problem import PymcProblem

Y = np.linspace(-2, 2, 40)


@examples.model
def scaled(total):
    pm.Normal("y", pm.Normal("b", 0, 10), 1, observed=Y, total_size=total)


@examples.model
def drawn_too_high():
    def logp(y, b):
        return pm.logp(pm.Normal.dist(b), y)

    def random(b, rng=None, size=None):
        return rng.normal(b + 0.1, 1, size)

    pm.CustomDist("y", pm.Normal("b", 0, 10), logp=logp, random=random, observed=Y)


@examples.model
def survivors(name, count):
    rate = pm.Gamma("rate", 1, 0.1)
    pm.Exponential("t", rate, observed=np.linspace(0.01, 0.9, 60))
    pm.Potential(name, -count * 0.9 * rate)


@examples.model
def half_in_a_potential():
    b = pm.Normal("b", 0, 10)
    pm.Normal("y", b, 1, observed=Y)
    pm.Potential("rest", pm.logp(pm.Normal.dist(b), Y))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: scaled(400), r"score of b is (9\.\d|10|11) times the information"),
        (lambda: scaled(20), r"score of b is 0\.[45]\d? times the information"),
        (drawn_too_high, r"score of b has a mean of 0\.[56]"),
        (lambda: survivors("censored", 40), "Potential 'censored', and data inside"),
        (half_in_a_potential, "Potential 'rest', and data inside"),
    ],
)
def test_the_refusal_gives_the_cause(build, message):
    with pytest.raises(bl.InputError, match=message):
        bl.coverage(build())


@examples.model
def corners():
    pm.Laplace("y", pm.Normal("b", 0, 10), 1, observed=Y)


@examples.model
def moving_support():
    pm.Uniform("y", 0, pm.HalfNormal("b", 5), observed=[0.1, 0.5])


@examples.model
def rare_events():
    pm.Poisson("y", pm.math.exp(pm.Flat("b")), observed=[1, 0])


@pytest.mark.parametrize(
    ("build", "truth"),
    [
        (corners, {"b": 0}),
        (moving_support, {"b": 1}),
        (rare_events, {"b": -9}),
        (lambda: survivors("rate_prior", 40), "fitted"),
        (lambda: survivors("nudge", 0.5), "fitted"),
    ],
)
def test_right_models_that_strain_the_identities_are_studied(build, truth):
    source = PymcProblem.of(build(), None).simulation(truth)[1]
    assert source.table(np.random.default_rng(0)).size
