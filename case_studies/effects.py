"""Do the intervals of risk differences, risk ratios and effective doses cover?

Every data set has new covariates and is analysed from its table. An effect's true value is the
average over that table's rows, which is what `bl.effect` estimates. `population` is the coverage of
the average over all rows that could have been drawn. The delta method is the estimate give or take
1.96 standard errors, on the log scale for a ratio. With clusters it is shown twice: with the
model's errors, and with the jackknife's. An interval that does not exist is a miss.
"""

from functools import partial

import numpy as np
import pandas as pd
from common import RULE, Page, dots, legend, panels, stated
from scipy.special import expit

import bayeslin as bl

SOUGHT = 0.93
EFFECTS = [
    bl.effect("treated", name="difference"),
    bl.effect("treated", scale="ratio", name="ratio"),
]
SUBGROUPS = "old 1 vs 0: difference"
NODES, CHANCES = np.polynomial.hermite_e.hermegauss(24)
KINDS = {"recommended": "recommended", "wald": "delta method", "robust": "delta method, jackknife"}


def risks(control, sd=0.0):
    """Without and with treatment, averaged over the rows and over any clusters' effects."""
    shifts = sd * NODES[:, None] if sd else np.zeros((1, 1))
    weights = CHANCES if sd else None
    means = (expit(control + gain + shifts).mean(axis=1) for gain in (0, 0.9))
    return [np.average(each, weights=weights) for each in means]


def trial(rng, n=60, base=-0.9):
    treated, x = np.arange(n) % 2, rng.standard_normal(n)
    y = rng.random(n) < expit(base + 0.9 * treated + 0.8 * x)
    low, high = risks(base + 0.8 * x)
    return {"y": y, "treated": treated, "x": x}, {"difference": high - low, "ratio": high / low}


def clinics(rng, n=16, sd=0.6):
    """Half of the clinics are treated. Their sizes have a mean of 25 and an sd of about 13."""
    clinic = np.repeat(np.arange(n), 5 + rng.negative_binomial(2.5, 1 / 9, n))
    treated, x = clinic % 2, rng.standard_normal(len(clinic))
    shared = sd * rng.standard_normal(n)[clinic]
    y = rng.random(len(x)) < expit(-0.9 + 0.9 * treated + 0.8 * x + shared)
    low, high = risks(-0.9 + 0.8 * x, sd)
    table = {"y": y, "treated": treated, "x": x, "clinic": clinic}
    return table, {"difference": high - low, "ratio": high / low}


def subgroups(rng, n=150):
    """The treatment works among the old, who are a third of the rows."""
    treated, x, old = np.arange(n) % 2, rng.standard_normal(n), (np.arange(n) % 3 == 0) * 1
    control = -0.9 + 0.8 * x + 0.4 * old
    y = rng.random(n) < expit(control + 0.9 * treated * old)
    low, high = risks(control[old == 1])
    return {"y": y, "treated": treated, "x": x, "old": old}, {SUBGROUPS: high - low}


def doses(rng, animals=10, slope=1.0, ed50=2.4):
    dose = np.arange(5.0)
    dead = rng.binomial(animals, expit(slope * (dose - ed50)))
    return {"dead": dead, "animals": np.full(5, animals), "dose": dose}, {"ED50": ed50}


TRIAL = {"formula": "y ~ treated + x", "target": EFFECTS}
ASSAY = {
    "formula": "dead | trials(animals) ~ dose",
    "target": bl.derived("-Intercept / dose", "ED50"),
}
# The scenario, the model, and an n so large that its rows stand for the population.
DESIGNS = {
    "60 rows": (trial, TRIAL, 10**6),
    "60 rows, 4 control events": (partial(trial, base=-2.1), TRIAL, 10**6),
    "16 clusters": (clinics, TRIAL | {"cluster": "clinic"}, 20_000),
    "Two subgroups, 150 rows": (
        subgroups,
        {
            "formula": "y ~ treated * old + x",
            "target": bl.effect("treated", by="old", name="difference"),
        },
        10**6,
    ),
    "Five doses of 10": (doses, ASSAY, None),
    "Five doses of 5, a shallow slope": (partial(doses, animals=5, slope=0.6), ASSAY, None),
}


def measured(rows, population):
    def share(truth):
        return ((rows["lower"] <= truth) & (truth <= rows["upper"])).mean()

    coverage, whole = share(rows["true_value"]), share(population)
    widths = rows["upper"] - rows["lower"]
    return {
        "coverage": coverage,
        "mcse": np.sqrt(coverage * (1 - coverage) / len(rows)),
        "population": whole,
        "population_mcse": np.sqrt(whole * (1 - whole) / len(rows)),
        "too low": int((rows["upper"] < rows["true_value"]).sum()),
        "too high": int((rows["lower"] > rows["true_value"]).sum()),
        "none": int(widths.isna().sum()),
        "unbounded": int(np.isinf(widths).sum()),
        "median width": widths.median(),
    }


def studied(page, design, replicates):
    scenario, options, large = DESIGNS[design]
    methods = {"logistic": {"family": "binomial", **options}}
    study = bl.study(scenario, None, methods, replicates=replicates, seed=1, n_jobs=page.jobs)
    rng = np.random.default_rng(1)
    population = (scenario(rng, n=page.size(large, 200)) if large else scenario(rng))[1]
    for (target, kind), rows in study.replicates.groupby(["target", "interval"], observed=True):
        if kind in KINDS and (kind != "robust" or "cluster" in options):
            label = f"{design}: {target.rpartition(': ')[2]}"
            yield {"design": label, "interval": KINDS[kind], **measured(rows, population[target])}


def main():
    page = Page(__doc__)
    replicates = page.size(2000, 12)
    table = pd.DataFrame(row for design in DESIGNS for row in studied(page, design, replicates))
    own = table.query("interval == 'recommended'")
    worst = own.loc[own["coverage"].idxmin()]
    page.text(
        f"Over {replicates:,} data sets a design, the recommended interval covers at least "
        f"{SOUGHT} in {(own['coverage'] >= SOUGHT).sum()} of {len(own)} cases. Its lowest coverage "
        f"is {stated(worst)} ({worst['design']})."
    )
    page.table(table)
    figure, ax = panels(1, height=4.2)
    dots(ax, table, "coverage", "design", "interval")
    ax.axvline(0.95, **RULE)
    ax.set_xlabel("Coverage of the 95% interval")
    legend(figure, ax)
    page.figure(figure, "effects", "The recommended interval's coverage beside the delta method's")
    page.write()


if __name__ == "__main__":
    main()
