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

CASES = [
    ("binomial", 60, 3, "difference"),
    ("binomial", 60, 3, "ratio"),
    ("binomial", 240, 7, "difference"),
    ("binomial", 240, 7, "ratio"),
    ("binomial", 600, 12, "difference"),
    ("binomial", 1800, 28, "difference"),
    ("binomial", 10_000, 5, "ratio"),
    ("poisson", 300, 5, "difference"),
    ("gaussian", 300, 5, "ratio"),
]


def trial(family, n, p):
    """Half of the rows are treated. With the intercept there are p coefficients."""
    rng = np.random.default_rng(1)
    x, treated = rng.standard_normal((n, p - 2)), np.arange(n) % 2
    eta = -0.6 + 0.7 * treated + 0.8 * x.sum(axis=1) / np.sqrt(p - 2)
    responses = {
        "binomial": rng.random(n) < expit(eta),
        "poisson": rng.poisson(np.exp(eta + 1)),
        "gaussian": rng.normal(eta + 4),
    }
    return pd.DataFrame(x).add_prefix("x").assign(treated=treated, y=responses[family])


def milliseconds(model):
    replicates = int(np.clip(256_000 // model.n_obs, 64, 1024))
    study = partial(bl.coverage, model, replicates=replicates, seed=1, n_jobs=1, progress=False)
    return 1000 * cpu_seconds(study) / replicates


def main():
    warnings.simplefilter("ignore", bl.BayeslinWarning)
    print("| Family | n | p | Effect | Coefficient, ms | Effect, ms | Ratio |\n" + "|---" * 7 + "|")
    for family, n, p, scale in CASES:
        table = trial(family, n, p)
        plain, effect = (
            milliseconds(bl.Model("y ~ .", table, family=family, target=target))
            for target in ("treated", bl.effect("treated", scale=scale))
        )
        figures = f"{plain:.2f} | {effect:.2f} | {effect / plain:.1f}"
        print(f"| {family} | {n:,} | {p} | {scale} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
