"""Responses with a given mean."""

import numpy as np
from scipy.special import ndtr

from interval_designs.tables import shared


def gaussian(rng, mean, table):
    return rng.normal(mean)


def binary(rng, mean, table):
    return rng.random(len(mean)) < mean


def poisson(rng, mean, table):
    return rng.poisson(mean)


def gamma(rng, mean, table, shape=2.0):
    return rng.gamma(shape, mean / shape)


def mixed_counts(rng, mean, table, shape=1.5):
    return rng.poisson(gamma(rng, mean, table, shape))


def student(rng, mean, table):
    return mean + rng.standard_t(3, len(mean))


def logistic(rng, mean, table):
    return rng.logistic(mean)


def fanned(rng, mean, table):
    return rng.normal(mean, 0.5 + np.abs(table["x"]))


def clustered(rng, mean, table, correlation):
    return mean + shared(rng, table, correlation)


def clustered_binary(rng, mean, table):
    """Through a Gaussian copula, so that each row's chance is still `mean`."""
    return ndtr(shared(rng, table, 0.2)) < mean


def clustered_counts(rng, mean, table):
    group = table["group"].to_numpy()
    return rng.poisson(mean * rng.gamma(6, 1 / 6, group.max() + 1)[group])


def random_walks(rng, mean, table):
    return (
        mean
        + rng.standard_normal((table["group"].nunique(), table["year"].nunique()))
        .cumsum(axis=1)
        .ravel()
    )


def binomial(rng, mean, table):
    return rng.binomial(table["size"], mean)


def beta_binomial(rng, mean, table, precision=6):
    """With 30 trials a row, a precision of 28 doubles the variance, and 13.5 triples it."""
    return rng.binomial(table["size"], rng.beta(precision * mean, precision * (1 - mean)))
