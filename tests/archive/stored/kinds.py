"""A small fit of every kind, and what to ask of it.

Run as a script, this saves each kind in the current format, with the answers of the code that
saved it. Files that are there stand for users' files, and are never replaced.
"""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import bayeslin as bl

HERE = Path(__file__).parent
N_ROWS = 90

KINDS = {
    "exact": ("y ~ x * g", {}),
    "known_scale": ("y ~ 0 + g + x", {"scale": 0.5, "prior": bl.priors.Normal(2, 0.1)}),
    "importance": ("count ~ x + offset(log(t))", {"family": "poisson"}),
    "nuts": ("count ~ x + g", {"family": "negative_binomial"}),
    "student": ("y ~ x", {"family": "student_t"}),
    "gamma": ("positive ~ x", {"family": "gamma", "link": "inverse"}),
    "smooth": ("y ~ x + s(z)", {}),
    "smooth_counts": ("count ~ x + s(z, size=4)", {"family": "poisson"}),
    "sobolev": ("y ~ x + s(z, size=8, prior='sobolev')", {}),
    "random_truncation": ("y ~ x + s(z, size=8, prior='random_truncation_all')", {}),
    "targets": (
        "y ~ x + g + s(z, size=5)",
        {"target": [bl.contrast({"g[T.b]": 1, "g[T.c]": -1}, "b - c"), bl.at("s(z)", 0.3)]},
    ),
    "clusters": ("y ~ x", {"cluster": "site"}),
    "weights": ("count ~ x", {"family": "poisson", "weights": "w"}),
    "trials": ("successes | trials(m) ~ x", {"family": "binomial", "link": "cloglog"}),
    "separation": ("parted ~ x + g", {"family": "binomial"}),
    "jeffreys": ("event ~ x", {"family": "binomial", "prior": "jeffreys"}),
    "labelled": ("outcome ~ x + dose", {"family": "binomial"}),
}
REPORTED = "importance"


def table():
    rng, n = np.random.default_rng(3), N_ROWS
    x, z, g = rng.normal(size=n), rng.random(n), rng.choice(["a", "b", "c"], n)
    t, m, site = 1 + rng.random(n), rng.integers(1, 9, n), np.arange(n) // 5
    chance = 1 / (1 + np.exp(-x))
    event = rng.random(n) < chance
    made = pd.DataFrame({"x": x, "z": z, "g": g, "t": t, "m": m, "site": site}).assign(
        w=rng.integers(1, 4, n),
        dose=pd.Categorical(rng.choice(["low", "mid", "high"], n), ["low", "mid", "high"], True),
        y=x + np.sin(6 * z) + 0.4 * rng.normal(size=n // 5)[site] + 0.4 * rng.normal(size=n),
        count=rng.poisson(t * np.exp(0.5 + 0.4 * x)),
        positive=rng.gamma(4, 1 / (4 * (2 + 0.3 * x))),
        successes=rng.binomial(m, chance),
        event=event.astype(int),
        parted=(event | (g == "c")).astype(int),
        outcome=pd.Categorical(np.where(event, "died", "survived"), ["survived", "died"]),
    )
    made.loc[4, "x"] = np.nan
    return made


def answers(fit):
    """Tables that the saved draws and rows determine."""
    rows, formula = table(), fit.model.formula
    found = {
        "summary": fit.summary(0.9),
        "fitted": fit.predict().iloc[:6],
        "new_rows": fit.predict(rows.iloc[10:14].assign(x=[-1, 0, 0.5, 2]), kind="link"),
        "effects": fit.effects(),
        "mle": fit.model.mle().summary(),
    }
    if fit.model.family in ("binomial", "poisson", "negative_binomial"):
        found["ratios"] = fit.ratios()
    if "s(z" in formula:
        found["smooth"] = fit.smooth("z", [0.1, 0.5, 0.9])
    return found


def write(folder):
    folder.mkdir()
    for kind, (formula, options) in KINDS.items():
        method = "nuts" if kind == "nuts" else "fast"
        fit = bl.Model(formula, table(), **options).fit(method, seed=1, draws=50, chains=2)
        fit.save(folder / f"{kind}.nc")
        tables = answers(fit) | {"check": bl.check(fit, seed=1).summary()}
        said = {
            name: json.loads(each.reset_index().to_json(orient="records", double_precision=12))
            for name, each in tables.items()
        }
        said |= {"engine": fit.engine, "targets": list(fit.model.targets), "sizes": fit.model.sizes}
        (folder / f"{kind}.json").write_text(json.dumps(said) + "\n")
        if kind == REPORTED:
            bl.report(fit, replicates=200, seed=1, n_jobs=1).save(folder / "report.json")


if __name__ == "__main__":
    from bayeslin.archive.netcdf import FORMAT

    warnings.simplefilter("ignore", bl.BayeslinWarning)
    write(HERE / f"kinds_{FORMAT}")
