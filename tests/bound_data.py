"""Censored and ordered data, and their likelihoods written out as the textbooks have them."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from simulated import REFERENCE

import bayeslin as bl
from bayeslin.api.models import problem_of

RIGHT, LEFT = "t | event(seen) ~ arm + x", "t | event(seen, side='left') ~ arm + x"
MODELS = {
    "weibull": (RIGHT, {"family": "weibull"}),
    "weibull-left": (LEFT, {"family": "weibull"}),
    "lognormal": (RIGHT, {"family": "lognormal"}),
    "exponential": (RIGHT, {"family": "exponential"}),
    "tobit": (LEFT, {"family": "gaussian"}),
    "cox": (RIGHT, {"family": "cox"}),
    "cox-strata": (f"{RIGHT} | g", {"family": "cox"}),
    **{
        link: ("y ~ arm + x", {"family": "ordinal", "link": link})
        for link in ("logit", "probit", "cloglog")
    },
}
LATENT = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l}
every_model = pytest.mark.parametrize("name", MODELS)


def trial(n=80, seed=0, tied=False):
    """Weibull times with proportional hazards, and five ratings with proportional odds."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"arm": np.arange(n) % 2, "x": 3 + rng.normal(size=n)})
    eta = 0.6 * table["arm"] + 0.3 * (table["x"] - 3)
    time, limit = 10 * np.exp(eta) * rng.weibull(1.3, n), rng.uniform(0, 40, n)
    if tied:
        time, limit = np.ceil(time / 3), np.ceil(limit / 3)
    return table.assign(
        t=np.minimum(time, limit),
        seen=time <= limit,
        y=np.digitize(eta + rng.logistic(size=n), [-1, 0, 0.8, 1.8]),
        g=rng.choice(["a", "b", "c"], n, p=[0.5, 0.3, 0.2]),
        w=rng.integers(1, 4, n),
    )


def model_of(name, table=None, **options):
    formula, own = MODELS[name]
    return bl.Model(formula, trial(tied=True) if table is None else table, **own, **options)


def density_of(model):
    """The likelihood, and the matrix from its parameters to the user's."""
    estimate = problem_of(model).solution.estimate
    return estimate.density, estimate.space.to_user(), estimate.mode.point


def partial_likelihood(table, eta, strata=None):
    """Efron's, one event at a time."""
    t, seen, total = table["t"].to_numpy(), table["seen"].to_numpy(), 0.0
    strata = np.zeros(len(t)) if strata is None else np.asarray(strata)
    for stratum, time in set(zip(strata[seen], t[seen], strict=True)):
        tied = (strata == stratum) & (t == time) & seen
        at_risk, own = (
            np.exp(eta[rows]).sum() for rows in ((strata == stratum) & (t >= time), tied)
        )
        total += eta[tied].sum() - np.log(at_risk - own * np.arange(tied.sum()) / tied.sum()).sum()
    return total


def log_rows(name, table, point):
    """Each row's log likelihood. For ordinal rows, the columns are measured from their means."""
    x, t = table[["arm", "x"]].to_numpy(), table["t"].to_numpy()
    if name in LATENT:
        edges = np.r_[-np.inf, point[2] + np.append(0, np.exp(point[3:]).cumsum()), np.inf]
        eta, y = (x - x.mean(axis=0)) @ point[:2], table["y"].to_numpy()
        return np.log(LATENT[name].cdf(edges[y + 1] - eta) - LATENT[name].cdf(edges[y] - eta))
    eta, sigma = point[0] + x @ point[1:3], np.exp(point[3:].sum())
    law = {
        "lognormal": stats.lognorm(sigma, scale=np.exp(eta)),
        "tobit": stats.norm(eta, sigma),
    }.get(name, stats.weibull_min(1 / sigma, scale=np.exp(eta)))
    tail = law.logcdf(t) if MODELS[name][0] == LEFT else law.logsf(t)
    return np.where(table["seen"], law.logpdf(t), tail)


def log_likelihood(name, table, point):
    if not name.startswith("cox"):
        return log_rows(name, table, point).sum()
    strata = table["g"] if name == "cox-strata" else None
    return partial_likelihood(table, table[["arm", "x"]].to_numpy() @ point, strata)


def answers(kind):
    """R's answers of this kind, as parameters of a test."""
    path = REFERENCE / "r_models" / "answers.json"
    found = json.loads(path.read_text()) if path.exists() else []
    found = found["entries"] if isinstance(found, dict) else found
    return [pytest.param(each, id=each["id"]) for each in found if each["kind"] in kind]


def quiet_coverage(model, truth="fitted", replicates=50):
    return bl.coverage(model, truth, replicates=replicates, seed=1, n_jobs=1, progress=False)
