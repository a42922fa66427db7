"""A coverage replicate for an effect against one for the treatment's coefficient, on one core.

Run: python benchmarks/effect_speed.py

Each replicate forms every kind of interval. Times are the least of three runs.
"""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from designs import cpu_seconds
from scipy.special import expit

import bayeslin as bl

# The family, rows, coefficients, the controls' predictor, and the effect's options.
CASES = [
    ("binomial", 60, 3, -0.6, {"scale": "difference"}),
    ("binomial", 60, 3, -0.6, {"scale": "ratio"}),
    ("binomial", 60, 3, -2.6, {"scale": "difference"}),
    ("binomial", 60, 3, -2.6, {"scale": "ratio"}),
    ("binomial", 240, 7, -0.6, {"scale": "difference"}),
    ("binomial", 240, 7, -0.6, {"scale": "ratio"}),
    ("binomial", 240, 7, -0.6, {"scale": "difference", "by": "old"}),
    ("binomial", 600, 12, -0.6, {"scale": "difference"}),
    ("binomial", 1800, 28, -0.6, {"scale": "difference"}),
    ("binomial", 10_000, 5, -0.6, {"scale": "ratio"}),
    ("poisson", 300, 5, 0.4, {"scale": "difference"}),
    ("gaussian", 300, 5, 3.4, {"scale": "ratio"}),
]


def trial(family, n, p, level):
    """Half of the rows are treated. With the intercept there are p coefficients."""
    rng = np.random.default_rng(1)
    x, treated = rng.standard_normal((n, p - 2)), np.arange(n) % 2
    eta = level + 0.7 * treated + 0.8 * x.sum(axis=1) / np.sqrt(p - 2)
    responses = {
        "binomial": rng.random(n) < expit(eta),
        "poisson": rng.poisson(np.exp(eta)),
        "gaussian": rng.normal(eta),
    }
    return pd.DataFrame(x).add_prefix("x").assign(treated=treated, y=responses[family])


def milliseconds(model):
    replicates = int(np.clip(256_000 // model.n_obs, 64, 1024))
    study = partial(bl.coverage, model, replicates=replicates, seed=1, n_jobs=1, progress=False)
    return 1000 * cpu_seconds(study) / replicates


def main():
    warnings.simplefilter("ignore", bl.BayeslinWarning)
    print("| Family | n | p | Events | Effect | Coefficient, ms | Effect, ms | Ratio |")
    print("|---" * 8 + "|")
    for family, n, p, level, options in CASES:
        table, formula = trial(family, n, p, level), "y ~ ."
        if "by" in options:  # a subgroup and its interaction take the place of two columns
            table = table.assign(old=table["x0"] > 0).drop(columns=["x0", "x1"])
            formula += " + treated:old"
        plain, effect = (
            milliseconds(bl.Model(formula, table, family=family, target=target))
            for target in ("treated", bl.effect("treated", **options))
        )
        events = "" if family == "gaussian" else f"{table['y'].sum():,}"
        case = f"{family} | {n:,} | {p} | {events} | {', by '.join(options.values())}"
        print(f"| {case} | {plain:.2f} | {effect:.2f} | {effect / plain:.1f} |", flush=True)


if __name__ == "__main__":
    main()
