"""Covariates. Each table has the target's column `x`, and the rest of the predictor as `rest`."""

import numpy as np
import pandas as pd
from scipy.special import expit

import bayeslin as bl

TEMPERATURES = bl.datasets.load("challenger")["temperature"]


def normal(rng, n, level=0.0, others=1, size=0.3):
    """Independent normal columns. Those after `x` add a predictor whose sd is `size`."""
    x, *w = rng.standard_normal((1 + others, n))
    columns = {f"w{j or ''}": each for j, each in enumerate(w)}
    return pd.DataFrame({"x": x, **columns, "rest": level + size * sum(w) / np.sqrt(others)})


def lognormal(rng, n, level=0.0):
    return normal(rng, n, level).assign(x=rng.lognormal(size=n))


def uniform(rng, n, level):
    x, w = rng.random((2, n))
    return pd.DataFrame({"x": x, "w": w, "rest": level + 0.5 * w})


def flights(rng):
    return pd.DataFrame({"x": TEMPERATURES, "rest": 15.0429})


def births(rng, n=189):
    """Like Hosmer and Lemeshow's low birth weights: `x` is the mother's weight in pounds."""
    race = rng.choice(3, n, p=[0.51, 0.14, 0.35])
    smoke, ht, ui = rng.random((3, n)) < np.array([[0.39], [0.063], [0.15]])
    x, age, ptl = 70 + rng.lognormal(3.98, 0.47, n), rng.normal(23, 5.3, n), rng.poisson(0.2, n)
    rest = 0.46 + np.array([0, 1.26, 0.86])[race] + 0.92 * smoke - 0.027 * age
    rest += 1.83 * ht + 0.76 * ui + 0.54 * ptl
    columns = {"race": race, "smoke": smoke, "ht": ht, "ui": ui, "age": age, "ptl": ptl}
    return pd.DataFrame({"x": x, **columns, "rest": rest})


def strata(rng, count=30, size=6):
    group = np.repeat(np.arange(count), size)
    rest = rng.normal(0, 0.5, count)[group]
    return pd.DataFrame({"x": rng.standard_normal(len(group)), "group": group, "rest": rest})


def trial(rng, sizes, treated, level=0.0):
    """Whole clusters are treated, chosen at random."""
    group = np.repeat(np.arange(len(sizes)), sizes)
    x = 1.0 * (rng.permutation(len(sizes)) < treated)[group]
    return normal(rng, len(group), level).assign(x=x, group=group)


def unequal(count):
    """Clusters of 5 to 100 rows."""
    return np.geomspace(5, 100, count).astype(int)


def panel(rng, units=20, years=10):
    """Half of the units adopt a policy, each in a year of its own."""
    group, year = np.divmod(np.arange(units * years), years)
    start = np.where(np.arange(units) < units // 2, rng.integers(2, years - 1, units), years)
    rest = rng.standard_normal(units)[group] + 0.1 * year
    return pd.DataFrame(
        {"x": 1.0 * (year >= start[group]), "group": group, "year": year, "rest": rest}
    )


def curve(z):
    return 0.5 * np.sin(2 * np.pi * z) + 4 * (z - 0.5) ** 2 - 0.3


def confounded(rng, n):
    z = rng.random(n)
    x = np.sin(2 * np.pi * z) + rng.standard_normal(n)
    return pd.DataFrame({"x": x, "z": z, "rest": curve(z)})


def litters(rng, n):
    return normal(rng, n, -0.5).assign(size=rng.integers(5, 30, n))


def batches(rng, sizes):
    """Rows of trials, half of them treated."""
    return pd.DataFrame({"x": np.arange(len(sizes)) % 2, "size": sizes, "rest": -0.8})


def arms(rng, n, level):
    return normal(rng, n, level).assign(x=np.arange(n) % 2)


def bent(rng, n):
    """The effect of `x` changes sign with `v`, which the model lacks, so on average it is zero."""
    table = normal(rng, n, -1.0)
    return table.assign(rest=table["rest"] + 2 * table["x"] * rng.choice([-1, 1], n))


def population(rng, count, per_stratum, level=0.0):
    """Clusters of 40 from strata that are sampled at rates up to eight times apart."""
    group = np.repeat(np.arange(count * per_stratum), 40)
    stratum = group // per_stratum
    table = normal(rng, len(group), level).assign(group=group, stratum=stratum)
    return table.assign(x=shared(rng, table, 0.5), weight=np.geomspace(1, 8, count)[stratum])


def sampled(rng, table):
    """The weights are informative: a row is likelier to be kept if both `x` and `y` are high."""
    chance = np.where(table["y"] > 0, expit(table["x"]) * 0.7 + 0.2, 0.25)
    return table.assign(weight=table["weight"] / chance)[rng.random(len(table)) < chance]


def shared(rng, table, correlation):
    """Standard normal noise with this correlation within each `group`."""
    group = table["group"].to_numpy()
    common = rng.standard_normal(group.max() + 1)[group]
    return np.sqrt(correlation) * common + np.sqrt(1 - correlation) * rng.standard_normal(
        len(group)
    )
