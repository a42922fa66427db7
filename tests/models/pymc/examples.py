"""Small PyMC models whose posteriors are known."""

from functools import wraps

import numpy as np
import pymc as pm

EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
X = np.column_stack([np.ones(20), np.linspace(1, 3, 20)])
Y = X @ [1.0, 2.0] + np.sin(np.arange(20.0) ** 2)


def model(body):
    @wraps(body)
    def build(*args):
        with pm.Model() as built:
            body(*args)
        return built

    return build


@model
def normal_mean():
    pm.Normal("y", pm.Normal("mu", 0, 10), 1, observed=np.linspace(-2, 2, 400))


@model
def no_successes():
    pm.Binomial("y", 12, pm.Beta("p", 1, 1), observed=0)


@model
def rare_counts(prior_rate=1):
    pm.Poisson("y", pm.Gamma("rate", 1, prior_rate), observed=[0, 1, 0])


@model
def two_modes(prior_mean=0):
    pm.Normal("y", pm.Normal("t", prior_mean, 3) ** 2, 1, observed=np.linspace(3, 5, 20))


@model
def centred_schools():
    theta = pm.Normal("theta", pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), shape=8)
    pm.Normal("y", theta, ERRORS, observed=EFFECTS)


@model
def line():
    """Its posterior is exactly Gaussian."""
    pm.modelcontext(None).add_coord("term", ["one", "x"])
    beta = pm.Normal("beta", 0, 10, dims="term")
    pm.Deterministic("shifted", 100 + beta[0] + 2 * beta[1])
    pm.Deterministic("ratio", beta[0] / beta[1])
    pm.Deterministic("growth", pm.math.exp(beta[1] / 2))
    pm.Deterministic("rising", beta[1] > 0)
    pm.Normal("y", pm.Data("x", X) @ beta, 1, observed=pm.Data("response", Y))


def line_posterior(y=Y):
    covariance = np.linalg.inv(X.T @ X + np.eye(2) / 100)
    return covariance @ X.T @ y, covariance
