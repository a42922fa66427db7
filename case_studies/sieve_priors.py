"""Sieve priors against selectors: risk, coverage and width.

A selector picks one size, and its plug-in interval then treats that size as known. A prior can
average over sizes instead. Both are tried on a partially linear model whose target depends strongly
on the smooth's variable, and on Golubev's problem: the sum of a sequence seen in white noise. Risk
is the mean absolute error. Within a setting, every method sees the same data.
"""

from itertools import product

import numpy as np
import pandas as pd
from common import RULE, Page, dots, legend, panels, stated
from matplotlib.ticker import LogLocator

import bayeslin as bl

PRIORS = ("flat", "sobolev", "random_truncation", "sobolev_all", "random_truncation_all")
SELECTORS = ("akaike", "goldenshluger_lepski", "golubev")
AMPLITUDE, LENGTH = 20, 1000
COLUMNS = ["setting", "method", "coverage", "mcse", "risk", "risk_mcse", "width", "width_mcse"]


def confounded(page, replicates):
    """A prior gives its credible interval, and a selector the Wald interval at its size."""
    methods = {name: f"y ~ x + s(z, prior='{name}')" for name in PRIORS}
    methods |= {name: f"y ~ x + s(z, size='{name}')" for name in SELECTORS}
    grid = {"n": page.size([200, 1000], [200])}
    study = bl.study(
        bl.scenarios.confounded, grid, methods, replicates=replicates, seed=1, n_jobs=page.jobs
    )
    rows, keys = study.replicates, ["n", "method", "interval"]
    errors = (rows["estimate"] - rows["true_value"]).abs()
    risk = errors.groupby([rows[key] for key in keys]).agg(risk="mean", risk_mcse="sem")
    table = study.summary().join(risk, on=keys)
    table = table[table["interval"] == np.where(table["method"].isin(PRIORS), "credible", "wald")]
    return table.assign(setting=table["n"].map("n = {}".format))[[*COLUMNS, "failed"]]


def sequences(replicates):
    rng, k, tables = np.random.default_rng(1), np.arange(1, LENGTH + 1), []
    for beta, law in product((2.0, 1.1), ("normal", "uniform")):
        theta = AMPLITUDE * k**-beta * getattr(rng, law)(size=(replicates, LENGTH))
        table = bl.sequence.compare(theta, 1.0, seed=1).summary().reset_index()
        tables.append(table.assign(setting=f"beta = {beta:g}, {law}"))
    return pd.concat(tables, ignore_index=True).rename(columns={"coverage_mcse": "mcse"})[COLUMNS]


def draw(table, logarithmic=False):
    figure, axes = panels(3, sharey=True)
    for ax, name in zip(axes, ("coverage", "risk", "width"), strict=True):
        dots(ax, table, name, "method", "setting")
        ax.set_xlabel(name.capitalize())
        if logarithmic and name != "coverage":
            ax.set_xscale("log", subs=[])
            ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            ax.xaxis.set_major_formatter("{x:g}")
    axes[0].axvline(0.95, **RULE)
    legend(figure, axes[0])
    return figure


def span(table, methods):
    rows = table[table["method"].isin(methods)].sort_values("coverage")
    return f"{stated(rows.iloc[0])} to {stated(rows.iloc[-1])}"


def main():
    page = Page(__doc__)
    replicates = page.size(1000, 10)
    table = confounded(page, replicates)
    page.text("## The confounded design")
    page.text(
        f"""Over {replicates:,} replicates of `bl.scenarios.confounded`, 95% intervals cover
        {span(table, ["flat"])} under the flat prior, and {span(table, PRIORS[1:3])} under the
        Sobolev and random-truncation priors, which leave unshrunk the terms that the target
        depends on. Their `_all` forms shrink every term, and cover {span(table, PRIORS[3:])}. The
        selectors' plug-in intervals cover {span(table, SELECTORS)}."""
    )
    page.figure(draw(table), "sieve_priors", "Priors and selectors, confounded design")
    page.table(table)

    table = sequences(replicates)
    page.text("## Golubev's sequences")
    page.text(
        f"""Each of {replicates:,} replicates draws {LENGTH} terms `{AMPLITUDE} k^-beta zeta_k`,
        with zeta standard normal or uniform on (0, 1), and adds noise of sd 1. Uniform terms share
        a sign, so those left out add up where normal ones cancel."""
    )
    for setting, rows in table.groupby("setting", sort=False):
        best = rows.loc[rows["risk"].idxmin()]
        page.text(
            f"""At {setting}, `{best["method"]}` has the least risk, {stated(best, "risk", 2)}. The
            priors cover {span(rows, ["truncated", *PRIORS])}, and the selectors
            {span(rows, ["golubev_depth_3", *SELECTORS])}."""
        )
    page.figure(
        draw(table, logarithmic=True), "sequences", "Priors and selectors, Golubev's sequences"
    )
    page.table(table)
    page.write()


if __name__ == "__main__":
    main()
