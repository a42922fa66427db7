"""Random effects on one core: a coverage replicate against nutpie and lme4, and large fits.

Run: python benchmarks/random_effects_speed.py [CASE ...] [large] [witness]   (lme4 needs Rscript)

A replicate is all that a study does: simulate, the MLE, the posterior, the jackknife and the four
intervals. nutpie takes one chain of 1,000 draws from the plain PyMC model, compiled once, and lme4
one fit. Errors are root mean squares of a replicate's 95% endpoints, in posterior sds, against a
single fit of the same data, which takes many more nodes. That fit is in turn compared with 100,000
NUTS draws (`witness`), whose own error is printed beside it.
"""

import os
import shutil
import subprocess
import sys
import tracemalloc
import warnings

if hasattr(os, "sched_setaffinity"):  # before any library counts the cores
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

import numpy as np
import nutpie
import pandas as pd
from designs import cpu_seconds

import bayeslin as bl

CASES = {
    "gaussian-intercept": ("gaussian", 12, 20, "(1 | g)", 2048),
    "gaussian-slope": ("gaussian", 18, 10, "(1 + x | g)", 2048),
    "binomial-intercept": ("binomial", 20, 15, "(1 | g)", 512),
    "poisson-intercept": ("poisson", 59, 4, "(1 | g)", 512),
    "gaussian-crossed": ("gaussian", 24, 6, "(1 | g) + (1 | h)", 1024),
    "gaussian-nested": ("gaussian", 18, 4, "(1 | outer / g)", 1024),
    "negative-binomial": ("negative_binomial", 59, 4, "(1 | g)", 64),
    "binomial-slope": ("binomial", 20, 15, "(1 + x | g)", 64),
    "binomial-crossed": ("binomial", 30, 10, "(1 | g) + (1 | h)", 64),
    "poisson-nested": ("poisson", 30, 6, "(1 | outer / g)", 64),
}
"""The family, the groups, the rows in each, the random effects, and the replicates to time."""
DATA_SETS = 8
LME4 = """suppressMessages(library(lme4)); d <- read.csv("stdin"); f <- {formula}
fit <- function() suppressMessages(suppressWarnings({call}))
invisible(fit()); cat(system.time(for (i in 1:3) fit())[["user.self"]] / 3)"""
CALLS = {"gaussian": "lmer(f, d)", "negative_binomial": "glmer.nb(f, d)"}


def grouped(family: str, groups: int, size: int, effects: str) -> bl.Model:
    """With a predictor between the groups, t, and one within them, x."""
    rng, g = np.random.default_rng([groups, size]), np.repeat(np.arange(groups), size)
    table = pd.DataFrame({"g": g, "h": np.arange(len(g)) % size, "outer": g // 3, "t": g % 2})
    x, (level, slope, outer) = rng.normal(size=len(g)), rng.normal(size=(3, groups))
    eta = 0.2 + 0.5 * table["t"] + 0.4 * x + 0.7 * level[g]
    eta += 0.4 * slope[g] * x * ("+ x" in effects) + 0.5 * outer[g // 3] * ("outer" in effects)
    eta += 0.5 * rng.normal(size=size)[table["h"]] * ("| h" in effects)
    responses = {
        "gaussian": lambda: eta + rng.normal(size=len(g)),
        "binomial": lambda: rng.binomial(1, 1 / (1 + np.exp(-eta))),
        "poisson": lambda: rng.poisson(np.exp(eta + 1)),
        "negative_binomial": lambda: rng.poisson(np.exp(eta + 1) * rng.gamma(5, 1 / 5, len(g))),
    }
    table = table.assign(x=x, y=responses[family]())
    target = "x" if "+ x" in effects else "t"
    return bl.Model(f"y ~ t + x + {effects}", table, family=family, target=target)


def with_nutpie(model: bl.Model) -> float:
    compiled = nutpie.compile_pymc_model(model.to_pymc())
    options = {"draws": 1000, "chains": 1, "seed": 1, "progress_bar": False}
    return cpu_seconds(lambda: nutpie.sample(compiled, **options))


def with_lme4(model: bl.Model) -> float:
    if not shutil.which("Rscript"):
        return np.nan
    call = CALLS.get(model.family, f"glmer(f, d, family = {model.family})")
    script, table = LME4.format(formula=model.formula, call=call), model.data.to_csv(index=False)
    return float(subprocess.check_output(["Rscript", "-e", script], input=table, text=True))


def error(found: pd.DataFrame, truth: pd.DataFrame) -> float:
    """The sd is read from the interval, since with few groups the tails inflate the true one."""
    found, truth = (each[["lower", "upper"]].to_numpy() for each in (found, truth))
    return float(np.sqrt((((found - truth) / np.diff(truth) * 3.92) ** 2).mean()))


def compare(name: str, witness: bool) -> dict[str, float]:
    *design, replicates = CASES[name]
    model, options = grouped(*design), {"seed": 1, "n_jobs": 1, "progress": False}
    study = bl.coverage(model, replicates=DATA_SETS, **options)
    ours = cpu_seconds(lambda: bl.coverage(model, replicates=replicates, **options), 2) / replicates
    fits = [model.with_data(study.data(i)).fit("fast", seed=1) for i in range(DATA_SETS)]
    single = pd.concat([fit.summary().loc[model.targets] for fit in fits])
    theirs = with_nutpie(model)
    figures = {
        "ms": ours * 1e3,
        "error": error(study.replicates.query("interval == 'credible'"), single),
        "nutpie ms": theirs * 1e3,
        "times nutpie": theirs / ours,
        "lme4 ms": with_lme4(model) * 1e3,
    }
    if witness:
        sampled = model.fit("nuts", seed=1, draws=25_000)
        table = sampled.summary()
        figures["single fit against NUTS"] = error(model.fit("fast", seed=1).summary(), table)
        figures["NUTS error"] = float(np.sqrt(((sampled.mcse / table["sd"]) ** 2).mean()))
    return figures


def large(family: str, groups: int, size: int) -> dict[str, float]:
    """From the table to the posterior's summary and the recommended interval."""
    template = grouped(family, groups, size, "(1 | g)")

    def run() -> None:
        model = template.with_data(template.data)
        model.fit("fast", seed=1).summary()
        model.intervals()

    seconds = cpu_seconds(run, 1)
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {"seconds": seconds, "peak MB": peak / 1e6}


def show(label: str, figures: dict[str, float]) -> None:
    print(label, *(f"{name} {value:.3g}" for name, value in figures.items()), sep="; ", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", bl.BayeslinWarning)
    chosen = sys.argv[1:] or [*CASES, "large", "witness"]
    for name in filter(CASES.__contains__, chosen):
        show(name, compare(name, "witness" in chosen))
    for family in ("gaussian", "binomial") if "large" in chosen else ():
        for groups in (1250, 5000, 20_000):
            show(f"{family}, {20 * groups:,} rows in {groups:,} groups", large(family, groups, 20))
