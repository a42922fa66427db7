"""Simulated grouped data, and the dense algebra that a mixed model must agree with."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from bayeslin.api.models import problem_of

quiet = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")
SD = "sd(Intercept | g)"


def table(family="gaussian", groups=9, sd=0.7, slope=0.0, seed=0, sizes=(3, 14)):
    """Unequal groups g, nested in `outer` and crossed with h. t is constant within them."""
    rng = np.random.default_rng(seed)
    g = np.repeat(np.arange(groups), rng.integers(*sizes, groups))
    h, x = rng.integers(4, size=len(g)), rng.normal(1, 1, len(g))
    level, tilt, outer, across = rng.normal(size=(4, max(groups, 4)))
    eta = 0.5 * (g % 2) + (0.3 + slope * tilt[g]) * x + sd * (level[g] + outer[g // 3] + across[h])
    y = {
        "gaussian": lambda: eta + rng.normal(size=len(g)),
        "binomial": lambda: rng.binomial(1, expit(eta - eta.mean())),
        "poisson": lambda: rng.poisson(np.exp(eta)),
        "negative_binomial": lambda: rng.poisson(np.exp(eta + 1) * rng.gamma(2, 0.5, len(g))),
    }[family]()
    return pd.DataFrame({"y": y, "t": g % 2, "x": x, "g": g, "h": h, "outer": g // 3})


def mixed_of(model):
    return problem_of(model).mixed


def covariance(model, values):
    """Of all the rows of a Gaussian response, given the named sds, correlations and sigma."""
    design = problem_of(model).spec.design
    out = values["sigma"] ** 2 * np.eye(len(design.y))
    for term in design.groups:
        sd = np.array([values[f"sd({name} | {term.factor})"] for name in term.names])
        correlation = np.eye(len(sd))
        for a, b in zip(*np.triu_indices(len(sd), 1), strict=True):
            name = f"cor({term.names[a]}, {term.names[b]} | {term.factor})"
            correlation[a, b] = correlation[b, a] = values.get(name, 0)
        x = term.x * sd
        out += x @ correlation @ x.T * (term.codes == term.codes[:, None])
    return out


def gls(x, y, v):
    """The estimate, its covariance, and the restricted log likelihood."""
    inverse = np.linalg.inv(v)
    spread = np.linalg.inv(x.T @ inverse @ x)
    beta = spread @ x.T @ inverse @ y
    misfit = (y - x @ beta) @ inverse @ (y - x @ beta)
    return beta, spread, (np.linalg.slogdet(spread)[1] - np.linalg.slogdet(v)[1] - misfit) / 2


def ends_of(grid, density):
    """The 2.5% and 97.5% points of a density on an even grid."""
    return np.interp([0.025, 0.975], (np.cumsum(density) - density / 2) / density.sum(), grid)


def gap(fit, name, ends):
    """Between a fit's 95% endpoints and these, in sds."""
    found = fit.summary().loc[name, ["lower", "upper"]].to_numpy(float)
    return np.abs(found - ends).max() / (np.ptp(ends) / 3.92)
