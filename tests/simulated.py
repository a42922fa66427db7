"""Small regressions for every family, and independent descriptions of them."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayeslin as bl
from bayeslin.families import FAMILIES

PUBLISHED = Path(__file__).parent / "reference"
REFERENCE = Path(os.getenv("BAYESLIN_REFERENCE", Path(__file__).parents[2] / "shared/reference"))
"""Tables whose licences keep them out of the repository."""
needs_reference = pytest.mark.skipif(not REFERENCE.is_dir(), reason="no outside reference data")

PLAIN = [name for name, kind in FAMILIES.items() if kind.plain]
"""The others have their own tests, on the data of `bound_data`."""
MEANS = {
    "identity": lambda eta: eta,
    "log": np.exp,
    "inverse": lambda eta: 1 / eta,
    "logit": special.expit,
    "probit": special.ndtr,
    "cloglog": lambda eta: -np.expm1(-np.exp(eta)),
}
LAWS = {
    "gaussian": lambda mu, sigma: stats.norm(mu, sigma),
    "binomial": lambda mu: stats.bernoulli(mu),
    "poisson": lambda mu: stats.poisson(mu),
    "negative_binomial": lambda mu, shape: stats.nbinom(shape, shape / (shape + mu)),
    "exponential": lambda mu: stats.expon(scale=mu),
    "gamma": lambda mu, shape: stats.gamma(shape, scale=mu / shape),
    "student_t": lambda mu, sigma, nu: stats.t(nu, mu, sigma),
    "logistic": lambda mu, sigma: stats.logistic(mu, sigma),
}
SCALES = {
    "gaussian": {"sigma": 1.5},
    "negative_binomial": {"shape": 2.0},
    "gamma": {"shape": 3.0},
    "student_t": {"sigma": 0.7, "nu": 3.0},
    "logistic": {"sigma": 0.8},
}


def entries(path, keep=lambda entry: True):
    """The entries of a file of reference answers, as parameters of a test."""
    if path.parent == REFERENCE and not REFERENCE.is_dir():
        return []
    found = json.loads(path.read_text())
    return [pytest.param(entry, id=key) for key, entry in found.items() if keep(entry)]


def log_density(law, y):
    return law.logpmf(y) if hasattr(law.dist, "pmf") else law.logpdf(y)


def regression(family, link=None, n=120, slopes=(0.6, 0.0), seed=0, **options):
    """A model on data that SciPy drew, and the truth."""
    rng = np.random.default_rng(seed)
    link = link or FAMILIES[family].links[0].name
    table = pd.DataFrame(rng.uniform(-1.7, 1.7, (n, len(slopes)))).add_prefix("x")
    intercept = 2.5 if link == "inverse" else 0.3
    scales = SCALES.get(family, {})
    law = LAWS[family](MEANS[link](intercept + table.to_numpy() @ slopes), *scales.values())
    formula = "y ~ " + " + ".join(table.columns)
    truth = {"Intercept": intercept, **dict(zip(table.columns, slopes, strict=True)), **scales}
    data = table.assign(y=law.rvs(random_state=rng))
    return bl.Model(formula, data, family=family, link=link, **options), truth


def two_groups(successes, trials, **options):
    table = pd.DataFrame({"s": successes, "n": trials, "g": [0, 1]})
    return bl.Model("s | trials(n) ~ g", table, family="binomial", **options)


def confounded(rng, n):
    """y = x + g(z) + e and x = f(z) + u, where f and g have slowly decaying cosine series."""
    z, k = rng.random(n), np.arange(1, 101)
    series = np.sqrt(2) * np.cos(np.pi * np.outer(z, k)) @ k**-1.5
    x = 3 * series + rng.normal(size=n)
    return pd.DataFrame({"x": x, "z": z, "y": x + 0.5 * series + rng.normal(size=n)})


class Grid:
    """A two-parameter posterior by quadrature. The second parameter is the target."""

    def __init__(self, log_posterior, first, second):
        self.first, self.second = first, second
        log = np.array([log_posterior(first, value) for value in second])
        self.joint = np.exp(log - log.max())
        self.joint /= np.trapezoid(np.trapezoid(self.joint, first), second)
        self.density = np.trapezoid(self.joint, first)
        self.mean = np.trapezoid(self.density * second, second)
        self.sd = np.sqrt(np.trapezoid(self.density * (second - self.mean) ** 2, second))

    @classmethod
    def of_glm(cls, x, log_likelihood, centre, se, width=14, log_prior=lambda a, b: 0):
        """The intercept is taken at the mean of x, where it is least tied to the slope."""
        centred = np.asarray(x, float) - np.mean(x)
        spread = np.sinh(np.linspace(-3, 3, 901)) / np.sinh(3)

        def log_posterior(a, b):
            return log_likelihood(a[:, None] + b * centred).sum(axis=1) + log_prior(a, b)

        return cls(log_posterior, 40 * spread, centre + width * se * spread)

    def quantiles(self, probabilities):
        steps = np.diff(self.second) * (self.density[1:] + self.density[:-1]) / 2
        return np.interp(probabilities, np.append(0, steps.cumsum()), self.second)

    def distance(self, centre, se):
        excess = self.density - stats.norm.pdf(self.second, centre, se)
        return np.trapezoid(excess.clip(0), self.second)


def binomial_likelihood(successes, trials=1):
    successes, trials = np.asarray(successes), np.asarray(trials)
    return lambda eta: successes * eta - trials * np.logaddexp(0, eta)
