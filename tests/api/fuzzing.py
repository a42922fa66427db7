"""Small awkward models, each made from its seed, and the steps that an analyst takes with one."""

import numpy as np
import pandas as pd
from pandas.testing import assert_frame_equal

import bayeslin as bl

FAMILIES = [
    *[("gaussian", None)] * 3,
    *[("binomial", link) for link in ("logit", "logit", "probit", "cloglog")],
    *[(name, None) for name in ("poisson", "negative_binomial", "student_t", "logistic")],
    *[(name, link) for name in ("gamma", "exponential") for link in ("log", "inverse")],
]
TERMS = [
    *("x", "x", "x", "u", "u", "g", "g", "b", "C(k)", "x:g", "x*b", "g/u", "log(t)", "I(x**2)"),
    *("I(u > 0)", "scale(u)", "poly(u, 2)", "bs(t, df=4)", "C(g, Sum)", "offset(log(t))"),
    *("s(z)", "s(z)", "s(k)", "s(z, size=3)", "s(t, basis='haar')", "s(z, size='golubev')"),
    *("s(z, prior='sobolev')", "s(t, basis='bspline', prior='random_truncation')"),
]


def case(seed):
    """A formula, a table and keywords."""
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    n = pick(2, 4, 7, 12, 12, 25, 25, 60, 60)
    signal = rng.normal(size=n)
    table = pd.DataFrame(
        {
            "x": signal * pick(1, 1, 1, 1e-9, 1e9) + pick(0, 0, 0, 1e4),
            "u": pick(rng.normal(size=n), rng.standard_cauchy(n), rng.integers(-1, 2, n)),
            "z": pick(rng.random(n), rng.lognormal(0, 3, n), rng.poisson(0.7, n)),
            "t": rng.lognormal(size=n),
            "g": rng.choice(["a", "b", "None"], n, p=pick(None, [0.8, 0.15, 0.05])),
            "b": rng.random(n) < pick(0.5, 0.1),
            "k": rng.integers(1, 5, n),
            "w": rng.integers(0, pick(4, 4, 1000), n),
        }
    )
    family, link = pick(*FAMILIES)
    eta, response = pick(0, 0.5, 0.5, 3) * signal + pick(0, 0, -2, 3), "y"
    if family == "binomial":
        trials, response = pick((1, "y"), (1, "y"), (table["k"], "y | trials(k)"))
        y = rng.binomial(trials, 1 / (1 + np.exp(-eta)))
    elif family in ("poisson", "negative_binomial"):
        y = rng.poisson(np.exp(eta) * pick(1, rng.exponential(size=n)))
    elif family in ("gamma", "exponential"):
        y = np.exp(eta) * rng.gamma(pick(0.3, 2, 100), size=n) * pick(1, 1, 1e-8, 1e8)
    else:
        noise = pick(rng.normal(size=n), rng.normal(size=n), rng.standard_cauchy(n), 0)
        y = (eta + noise) * pick(1, 1, 1e-8, 1e8)
    table["y"] = pick(*[y] * 10, np.ceil(y), np.full(n, y[0]))
    if rng.random() < 0.2:
        table.loc[rng.random(n) < 0.15, pick("x", "g", "z")] = np.nan
    terms = dict.fromkeys(pick(*TERMS) for _ in range(pick(1, 1, 2, 2, 3)))
    options = {
        "family": family,
        "link": link,
        "weights": pick(None, None, None, "w"),
        "cluster": pick(*[None] * 6, "k"),
        "prior": pick(*[None] * 5, "flat", "jeffreys", bl.priors.Normal(2.0)),
    }
    return f"{response} ~ {' + '.join(terms)}{pick(*[''] * 7, ' - 1')}", table, options


def mle(model):
    return repr(model), repr(model.mle())


def fit(model):
    result = model.fit("fast", seed=1, draws=100)
    table = result.summary()
    assert np.isfinite(table[["mean", "lower", "upper"]]).all(axis=None), "summary is not finite"
    assert (table["lower"] < table["upper"]).all(), "an interval is empty"
    assert "Posterior" in repr(result)
    return result


def check(fit):
    result = bl.check(fit, seed=1)
    assert result.summary()["tv"].dropna().between(0, 1).all(), "TV is outside [0, 1]"
    assert "Distance" in repr(result)


def coverage(fit, truth="fitted"):
    study = bl.coverage(fit.model, truth, replicates=4, seed=1, n_jobs=1, progress=False)
    assert study.replicates["replicate"].nunique() == 4, "a replicate is missing"
    errors = study.replicates.get("error", pd.Series()).dropna()
    assert not any(errors), f"a replicate raised {set(errors)}"
    assert "Coverage" in repr(study)


def resample(fit):
    coverage(fit, "resample")


def predict(fit):
    for kind in ("link", "mean", "observation"):
        table = fit.predict(kind=kind)
        assert (table["lower"] <= table["upper"]).all(), "a prediction has no interval"


def effects(fit):
    table = fit.effects()
    assert (table["lower"] <= table["upper"]).all(), "an effect has no interval"


def reload(fit, path):
    fit.save(path)
    loaded = bl.load(path)
    assert repr(loaded) == repr(fit), "the loaded fit prints differently"
    assert_frame_equal(loaded.predict(), fit.predict(), check_exact=True)


AFTER = (check, coverage, resample, predict, effects)
