"""Does a report vouch only for credible intervals that cover?

Each design gives 100 fresh data sets, and each a whole report with the default budget of
replicates. The target is the coefficient of x. The credible interval's true coverage is measured
on 1,000 data sets.
"""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from common import RULE, Page, legend, panels
from joblib import Parallel, delayed

import bayeslin as bl

VERDICTS = {
    "covers": "#1b8a5a",
    "unchecked": "#aeb4bd",
    "borderline": "#e0a030",
    "fails": "#b8333a",
}
MOST_VOUCHED = 0.1


def linear(rng, n, unequal=0.0, **options):
    """A share `unequal` of the noise's variance is proportional to x^2."""
    x, z, noise = rng.normal(size=(3, n))
    y = 0.5 * x + z + noise * np.sqrt(1 - unequal + unequal * x**2)
    return bl.Model("y ~ x + z", {"x": x, "z": z, "y": y}, target="x", **options), 0.5


def counts(rng, n, dispersion=1.0):
    x = rng.normal(size=n)
    mean = np.exp(1 + 0.3 * x)
    if extra := dispersion - 1:
        mean = rng.gamma(mean / extra, extra)
    return bl.Model("y ~ x", {"x": x, "y": rng.poisson(mean)}, family="poisson"), 0.3


def logistic(rng, n, p, slope):
    table = pd.DataFrame(rng.normal(size=(n, p))).add_prefix("z").rename(columns={"z0": "x"})
    table["y"] = rng.logistic(size=n) < slope * table["x"]
    return bl.Model("y ~ .", table, family="binomial", target="x"), slope


def clustered(rng, sizes, correlation, treated=None):
    """x belongs to the cluster: normal, or one for the first `treated`."""
    group = np.repeat(np.arange(len(sizes)), sizes)
    x, shared = rng.normal(size=(2, len(sizes)))[:, group]
    x = x if treated is None else 1.0 * (group < treated)
    y = np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * rng.normal(size=len(x))
    return bl.Model("y ~ x", {"x": x, "y": y, "g": group}, cluster="g"), 0.0


DESIGNS = {
    "Linear, n = 40": partial(linear, n=40),
    "Linear, n = 100": partial(linear, n=100),
    "Linear, n = 400": partial(linear, n=400),
    "Logistic, n = 300, p = 3": partial(logistic, n=300, p=3, slope=0.5),
    "Poisson, n = 150": partial(counts, n=150),
    "100 clusters of 4, independent": partial(clustered, sizes=[4] * 100, correlation=0),
    "Unequal noise, n = 40": partial(linear, n=40, unequal=0.5),
    "Slightly unequal noise, n = 100": partial(linear, n=100, unequal=0.28),
    "Slightly unequal noise, n = 400": partial(linear, n=400, unequal=0.28),
    "Counts with dispersion 1.6, n = 60": partial(counts, n=60, dispersion=1.6),
    "Logistic, n = 300, p = 15": partial(logistic, n=300, p=15, slope=1.0),
    "A prior 2.5 errors away": partial(linear, n=400, prior=bl.priors.Normal(0.05, mean=0.375)),
    "12 clusters of 30, correlation 0.05": partial(clustered, sizes=[30] * 12, correlation=0.05),
    "2 of 20 clusters treated": partial(clustered, sizes=[12] * 20, correlation=0.1, treated=2),
    "A cluster of 400, and 29 of 5": partial(clustered, sizes=[400] + [5] * 29, correlation=0.5),
    "Unequal noise, n = 200, at 99.9%": partial(linear, n=200, unequal=0.47),
}
LEVELS = dict.fromkeys(DESIGNS, 0.95) | {"Unequal noise, n = 200, at 99.9%": 0.999}


def one(draw, level, seed, whole):
    """A whole report or, to measure the true coverage, only the fit."""
    with warnings.catch_warnings(action="ignore", category=bl.BayeslinWarning):
        model, truth = draw(np.random.default_rng(seed))
        fit = model.fit("fast", seed=seed)
        lower, upper = fit.summary(level).loc["x", ["lower", "upper"]]
        row = {"coverage": lower <= truth <= upper}
        if whole:
            report = bl.report(fit, level=level, n_jobs=1, progress=False)
            row |= {word: report.summary().loc["x", "credible"] == word for word in VERDICTS}
            row["recommended called low"] = report.verdicts["x"].low
    return row


def measure(page, name):
    draw, level = DESIGNS[name], LEVELS[name]
    reports, fits = page.size((100, 1000), (1, 2))
    tasks = (delayed(one)(draw, level, seed, seed < reports) for seed in range(fits))
    rows = pd.DataFrame(Parallel(page.jobs or -1)(tasks), dtype=float)
    shares, errors = rows.mean(), rows.sem().fillna(0)
    known = {"design": name, "mcse": errors["coverage"]}
    return known | dict(shares) | {"covers_mcse": errors["covers"]}


def draw(table):
    figure, ax = panels(1, height=0.32 * len(table) + 1)
    labels = [f"{row.design} ({row.coverage:.1%})" for row in table.itertuples()]
    left = np.zeros(len(table))
    for word, colour in VERDICTS.items():
        ax.barh(labels, table[word], left=left, color=colour, label=word)
        left += table[word].to_numpy()
    ax.axvline(MOST_VOUCHED, **RULE | {"zorder": 3, "color": "black"})
    ax.set(xlabel="Share of reports", xlim=(0, 1), ylim=(len(table) - 0.5, -0.5))
    legend(figure, ax)
    return figure


def main():
    page = Page(__doc__)
    names = page.size(list(DESIGNS), list(DESIGNS)[::6])
    table = pd.DataFrame([measure(page, name) for name in names])
    nominal = 1 - table["design"].map(LEVELS)
    unsound = 1 - table["coverage"] > 2 * nominal
    page.text(
        f"""In the {unsound.sum()} designs where the credible interval misses over twice as often as
        it should, it is vouched for in at most {table["covers"].where(unsound, 0).max():.1%} of
        reports. The aim is {MOST_VOUCHED:.0%} or less."""
    )
    page.figure(draw(table), "verdicts", "Each design's verdicts, with its true coverage")
    page.table(table)
    page.write()


if __name__ == "__main__":
    main()
