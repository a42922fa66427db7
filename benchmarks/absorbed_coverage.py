"""How often 95% intervals cover with absorbed effects, on the designs where they should do worst.

Every data set is drawn afresh, predictors included, and analysed whole. One with no interval
counts as a miss. `--only` takes parts of designs' names.
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import bayeslin as bl

type Case = tuple[str, pd.DataFrame, dict[str, Any]]
SLOPE = 0.5


def drifting(rng: np.random.Generator, firms: int, years: int, memory: float) -> np.ndarray:
    """A series for each firm, each year keeping `memory` of the last."""
    series = rng.normal(size=(firms, years))
    for year in range(1, years):
        series[:, year] += memory * series[:, year - 1]
    return series.ravel()


def states(rng: np.random.Generator, sizes: list[int], treated: int, family: str) -> Case:
    """A law passed in some states, whose firms share a drifting shock."""
    years, state = 8, np.repeat(np.arange(len(sizes)), sizes)
    firm, year = np.divmod(np.arange(len(state) * years), years)
    start = np.where(rng.permutation(len(sizes)) < treated, rng.integers(2, 7, len(sizes)), years)
    x = 1.0 * (year >= start[state[firm]])
    shock = drifting(rng, len(sizes), years, 0.8)[state[firm] * years + year]
    eta = SLOPE * x + rng.normal(size=len(state))[firm] / 2 + year / years
    if family == "poisson":
        y = rng.poisson(np.exp(1 + eta + 0.2 * shock))
    else:
        y = eta + 0.5 * shock + rng.normal(size=len(x))
    table = pd.DataFrame({"firm": firm, "year": year, "state": state[firm], "x": x, "y": y})
    return "y ~ x | firm + year", table, {"family": family, "cluster": "state"}


def walks(rng: np.random.Generator, firms: int) -> Case:
    """Predictor and noise are random walks, of unequal size, and firms enter at different times."""
    years, scale = 12, np.exp(rng.normal(size=firms) / 2)
    firm, year = np.divmod(np.arange(firms * years), years)
    x, noise = (drifting(rng, firms, years, 1.0) * scale[firm] for _ in range(2))
    table = pd.DataFrame({"firm": firm, "year": year, "x": x, "y": SLOPE * x + noise})
    return (
        "y ~ x | firm + year",
        table[year >= rng.integers(9, size=firms)[firm]],
        {"cluster": "firm"},
    )


def long(rng: np.random.Generator, memory: float, firms: int = 12) -> Case:
    """30 years, with no clusters given: the years are the largest factor."""
    firm, year = np.divmod(np.arange(30 * firms), 30)
    x, noise = (drifting(rng, firms, 30, memory) for _ in range(2))
    table = pd.DataFrame({"firm": firm, "year": year, "x": x, "y": SLOPE * x + noise})
    return "y ~ x | firm + year", table, {}


def trade(rng: np.random.Generator) -> Case:
    """Overdispersed flows between 10 countries in 3 years, with three factors."""
    seller, buyer, year = np.indices((10, 10, 3)).reshape(3, -1)
    x = drifting(rng, 100, 3, 0.5)
    y = rng.poisson(np.exp(2 + SLOPE * x) * rng.gamma(2, 0.5, 300))
    table = pd.DataFrame({"seller": seller, "buyer": buyer, "year": year, "x": x, "y": y})
    options = {"family": "poisson", "cluster": "pair"}
    return (
        "y ~ x | seller^year + buyer^year + pair",
        table.assign(pair=np.arange(300) // 3),
        options,
    )


def counts(rng: np.random.Generator, shape: float | None, level: float, cluster: Any) -> Case:
    """30 firms for 5 years, with gamma mixing if it has a `shape`."""
    firm, year = np.divmod(np.arange(150), 5)
    effect = rng.normal(size=30)[firm] / 2
    x = effect + rng.normal(size=150)
    mixing = rng.gamma(shape, 1 / shape, 150) if shape else 1
    y = rng.poisson(np.exp(level + SLOPE * x + effect + year / 10) * mixing)
    table = pd.DataFrame({"firm": firm, "year": year, "x": x, "y": y})
    return "y ~ x | firm + year", table, {"family": "poisson", "cluster": cluster}


def movers(rng: np.random.Generator, cluster: Any) -> Case:
    """600 workers for 3 years in 200 firms, which only the quarter who move link together."""
    worker = np.repeat(np.arange(600), 3)
    moved = (np.arange(1800) % 3 == 2) & (rng.random(600) < 0.25)[worker]
    firm = np.where(moved, rng.integers(200, size=1800), rng.integers(200, size=600)[worker])
    x = rng.normal(size=1800) * (1 + 2 * moved)
    y = SLOPE * x + rng.normal(size=1800) * (1 + moved)
    table = pd.DataFrame({"worker": worker, "firm": firm, "x": x, "y": y})
    return "y ~ x | worker + firm", table, {"cluster": cluster}


def matched(rng: np.random.Generator, sets: int, size: int, cases: int, more: int) -> Case:
    """A binary exposure, and `more` covariates. Each set is drawn until it has its cases."""
    x = np.dstack([2.0 * (rng.random((sets, size)) < 0.4), *rng.normal(size=(more, sets, size))])
    x[0, :2, 0] = 0, 2  # or a small study could have no set in which it varies
    chance, y = 1 / (1 + np.exp(0.5 - SLOPE * x.sum(axis=-1))), np.zeros((sets, size), int)
    while (again := y.sum(axis=1) != cases).any():
        y[again] = rng.random((again.sum(), size)) < chance[again]
    names = ["x", *(f"z{j}" for j in range(more))]
    table = pd.DataFrame(x.reshape(-1, 1 + more), columns=names)
    table = table.assign(y=y.ravel(), group=np.repeat(np.arange(sets), size))
    return f"y ~ {' + '.join(names)} | group", table, {"family": "binomial"}


UNEQUAL = [16, 8, 4, 2, 2, 2, 1, 1, 1, 1, 1, 1]
DESIGNS: dict[str, Callable[[np.random.Generator], Case]] = {
    "6 states, 3 treated": partial(states, sizes=[3] * 6, treated=3, family="gaussian"),
    "12 unequal states, 4 treated": partial(states, sizes=UNEQUAL, treated=4, family="gaussian"),
    "the same, counts": partial(states, sizes=UNEQUAL, treated=4, family="poisson"),
    "random walks, 10 firms": partial(walks, firms=10),
    "random walks, 40 firms": partial(walks, firms=40),
    "random walks, no cluster=": lambda rng: (*walks(rng, 20)[:2], {}),
    "long panel, independent": partial(long, memory=0.0),
    "long panel, drifting": partial(long, memory=0.8),
    "6 firms, drifting": partial(long, memory=0.8, firms=6),
    "workers in firms, no cluster=": partial(movers, cluster=None),
    "workers in firms, by firm": partial(movers, cluster="firm"),
    "sparse Poisson counts": partial(counts, shape=None, level=-1.0, cluster=None),
    "overdispersed counts, by firm": partial(counts, shape=1.0, level=1.0, cluster="firm"),
    "trade, three factors": trade,
    "20 pairs": partial(matched, sets=20, size=2, cases=1, more=0),
    "40 sets of 1 in 3, 4 covariates": partial(matched, sets=40, size=3, cases=1, more=4),
    "15 sets of 2 in 5, 2 covariates": partial(matched, sets=15, size=5, cases=2, more=2),
    "4 sets of 15 in 40": partial(matched, sets=4, size=40, cases=15, more=0),
}


def covered(design: Callable[[np.random.Generator], Case], seed: int) -> list[bool]:
    formula, table, options = design(np.random.default_rng(seed))
    model = bl.Model(formula, table, target="x", **options)
    ends, wald = model.intervals().loc["x"], model.mle().summary().loc["x"]
    return [
        ends["lower"] <= SLOPE <= ends["upper"],
        abs(wald["estimate"] - SLOPE) <= 1.96 * wald["se"],
        np.isnan(ends["lower"]),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--replicates", type=int, default=1000)
    parser.add_argument("--only", nargs="+", default=[""])
    options = parser.parse_args()
    warnings.simplefilter("ignore", bl.BayeslinWarning)
    print(f"{'design':32} recommended (MCSE)   Wald  no interval")
    for name in (name for name in DESIGNS if any(part in name for part in options.only)):
        found = [covered(DESIGNS[name], seed) for seed in range(options.replicates)]
        ours, wald, none = np.mean(found, axis=0)
        error = np.sqrt(ours * (1 - ours) / options.replicates)
        print(f"{name:32} {ours:10.3f} ({error:.3f}) {wald:6.3f} {none:12.3f}", flush=True)


if __name__ == "__main__":
    main()
