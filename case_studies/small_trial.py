"""A small trial: times to an event, and an ordered scale.

The data are simulated, so the truth is known. Patients are allotted equally to two arms, and have
one prognostic score. Treatment halves the hazard of relapse, and doubles the odds of a better
rating. First one trial of 40 is analysed. Then trials of 30 and of 200 are repeated many times,
keeping their patients' scores and their pattern of follow-up.
"""

import warnings

import numpy as np
import pandas as pd
from common import RULE, Page, dots, panels
from scipy import stats

import bayeslin as bl

TIMES, RATINGS = "months | event(seen) ~ treated + score", "rating ~ treated + score"
FLOORED = "level | event(seen, side='left') ~ treated + score"
SLOPES = pd.Series({"treated": np.log(2), "score": 0.4})
SCALED = {"Intercept": np.log(12), **SLOPES, "sigma": 1.0}
MODELS = {
    "cox": (stats.gumbel_l, dict(-SLOPES)),
    "weibull": (stats.gumbel_l, SCALED),
    "lognormal": (stats.norm, SCALED),
    "exponential": (stats.gumbel_l, {"Intercept": np.log(12), **SLOPES}),
    "tobit": (stats.norm, SCALED),
}


def patients(n, noise):
    """The table and each patient's latent outcome. Evenly spread noise makes the trial typical."""
    rng, shares = np.random.default_rng(1), (np.arange(n) + 0.5) / n
    table = pd.DataFrame({"treated": np.arange(n) % 2, "score": rng.normal(size=n)})
    return table, np.log(12) + table @ SLOPES + rng.permutation(noise.ppf(shares))


def censored(name, n, share):
    """A model with that share of its rows censored, and its truth."""
    noise, truth = MODELS[name]
    table, latent = patients(n, noise)
    if name == "tobit":
        floor = latent.quantile(share)
        table = table.assign(level=latent.clip(lower=floor), seen=latent > floor)
        return bl.Model(FLOORED, table, target="treated"), truth
    months, entry = np.exp(latent), np.random.default_rng(2).random(n)
    limit = entry * (months / entry).quantile(1 - share)
    table = table.assign(months=months.clip(upper=limit), seen=months <= limit)
    return bl.Model(TIMES, table, family=name, target="treated"), truth


def rated(n, categories):
    """Categories that are about equally common."""
    table, latent = patients(n, stats.logistic)
    ratings, edges = pd.qcut(latent - np.log(12), categories, labels=False, retbins=True)
    model = bl.Model(RATINGS, table.assign(rating=ratings), family="ordinal", target="treated")
    return model, dict(zip(model.parameters, [*SLOPES, *edges[1:-1]], strict=True))


def designs(sizes):
    for name in MODELS:
        for n in sizes:
            for share in (0.2, 0.7):
                yield name, n, f"{share:.0%} censored", censored(name, n, share)
    for n in sizes:
        for categories in (4, 7):
            yield "ordinal", n, f"{categories} categories", rated(n, categories)


def coverages(page, replicates):
    tables = []
    for name, n, design, (model, truth) in designs(page.size((30, 200), (30,))):
        with warnings.catch_warnings(action="ignore", category=bl.BayeslinWarning):
            study = bl.coverage(model, truth, replicates=replicates, seed=1, n_jobs=page.jobs)
        tables.append(study.summary().reset_index().assign(model=name, rows=n, design=design))
    table = pd.concat(tables).query("interval in ('recommended', 'wald')")
    return table[["model", "rows", "design", "interval", "coverage", "mcse", "width", "failed"]]


def draw(fit, table):
    figure, (left, right) = panels(2, height=4.2)
    bl.plots.survival(fit, by="treated", ax=left)
    small = table[table["rows"] == 30]
    small = small.assign(design=small["model"] + ", " + small["design"])
    dots(right, small, "coverage", "design", "interval")
    right.axvline(0.95, **RULE)
    right.set_xlabel("Coverage with 30 rows")
    right.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, fontsize="small")
    return figure


def main():
    page = Page(__doc__)
    (model, _), replicates = censored("cox", 40, 0.4), page.size(2000, 5)
    report = page.report(model, "cox", page.size(1000, 20))
    page.text(f"{model.data['seen'].sum()} of the 40 relapsed. The true hazard ratio is 0.5.")
    page.table(report.ratios().reset_index(), digits=2)
    table = coverages(page, replicates)
    page.figure(draw(report.fit, table), "small_trial", "Cox's curves, and coverage")
    spans = table.groupby("interval")["coverage"].agg(["min", "max"])
    page.text(
        """Over {:,} trials of each design, the recommended interval covers from {:.3f} to {:.3f},
        and Wald's from {:.3f} to {:.3f}. A trial with no interval counts as a miss.""".format(
            replicates, *spans.to_numpy().ravel()
        )
    )
    page.table(table)
    page.write()


if __name__ == "__main__":
    main()
