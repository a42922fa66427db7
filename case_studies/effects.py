"""Do the intervals of risk differences, risk ratios and derived quantities cover?

Covariates are new for every data set, or under a right model for every 50. An effect's true value
is the average over that table's rows, which is what `bl.effect` estimates. `population` is the
coverage of the average over all rows that could have been drawn. The delta method is the estimate
give or take 1.96 standard errors, on the log scale for a ratio. With clusters it is shown twice:
with the model's errors, and with the jackknife's. An interval that does not exist is a miss.

Two arms with no covariates have few outcomes, so their coverage is also summed exactly.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from common import RULE, Page, dots, legend, panels, stated
from scipy.special import expit, logit
from scipy.stats import binom

import bayeslin as bl

SOUGHT = 0.935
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


def trial(rng, n=60, base=-0.9, every=2):
    treated, x = 1 * (np.arange(n) % every == every - 1), rng.standard_normal(n)
    y = rng.random(n) < expit(base + 0.9 * treated + 0.8 * x)
    low, high = risks(base + 0.8 * x)
    return {"y": y, "treated": treated, "x": x}, {"difference": high - low, "ratio": high / low}


def clinics(rng, n=16, sd=0.6, base=-0.9):
    """Half of the clinics are treated. Their sizes have a mean of 25 and an sd of about 13."""
    clinic = np.repeat(np.arange(n), 5 + rng.negative_binomial(2.5, 1 / 9, n))
    treated, x = clinic % 2, rng.standard_normal(len(clinic))
    shared = sd * rng.standard_normal(n)[clinic]
    y = rng.random(len(x)) < expit(base + 0.9 * treated + 0.8 * x + shared)
    low, high = risks(base + 0.8 * x, sd)
    table = {"y": y, "treated": treated, "x": x, "clinic": clinic}
    return table, {"difference": high - low, "ratio": high / low}


def subgroups(rng, n=150):
    """The treatment works among the old, who are a third of the rows."""
    treated, x, old = np.arange(n) % 2, rng.standard_normal(n), (np.arange(n) % 3 == 0) * 1
    control = -0.9 + 0.8 * x + 0.4 * old
    y = rng.random(n) < expit(control + 0.9 * treated * old)
    low, high = risks(control[old == 1])
    return {"y": y, "treated": treated, "x": x, "old": old}, {SUBGROUPS: high - low}


def visits(rng, n=40):
    """Counts whose sd is about their mean, as no Poisson's is."""
    treated, x = np.arange(n) % 2, rng.standard_normal(n)
    control = np.exp(0.5 + x)
    y = rng.poisson(rng.exponential(control * np.exp(0.7 * treated)))
    return {"y": y, "treated": treated, "x": x}, {"difference": control.mean() * np.expm1(0.7)}


def doses(rng, animals=10, slope=1.0, ed50=2.4, count=5):
    dose = np.linspace(0, 4, count)
    dead = rng.binomial(animals, expit(slope * (dose - ed50)))
    return {"dead": dead, "animals": np.full(count, animals), "dose": dose}, {"ED50": ed50}


def slopes(rng, a, n=100):
    """Each slope's standard error is about 0.1, and only the first may differ from zero."""
    table = dict(zip("abc", rng.standard_normal((3, n)), strict=True))
    table["y"] = a * table["a"] + rng.standard_normal(n)
    return table, {"square": a**2, "length": abs(a), "product": 0.0}


def schools(rng, b, n=16):
    """`a` varies between schools of ten and has no effect. `b` varies within them."""
    school = np.arange(10 * n) // 10
    table = {"a": school % 2, "b": rng.standard_normal(10 * n), "school": school}
    table["y"] = b * table["b"] + rng.standard_normal(n)[school] + rng.normal(0, 0.5, 10 * n)
    return table, {"product": 0.0, "squares": 100 * b**2}


TRIAL = {"formula": "y ~ treated + x", "family": "binomial", "target": EFFECTS}
ASSAY = {
    "formula": "dead | trials(animals) ~ dose",
    "family": "binomial",
    "target": bl.derived("-Intercept / dose", "ED50"),
}
PRODUCT = bl.derived("a * b", "product")
SLOPES = {
    "formula": "y ~ a + b + c",
    "target": [
        bl.derived("a**2", "square"),
        bl.derived("sqrt(a**2 + b**2 + c**2)", "length"),
        PRODUCT,
    ],
}
SUBGROUP = TRIAL | {
    "formula": "y ~ treated * old + x",
    "target": bl.effect("treated", by="old", name="difference"),
}
CLINICS = TRIAL | {"cluster": "clinic"}
BLOCK = 50
"""Data sets from a right model that share their covariates, and so can be analysed together."""


class Design(NamedTuple):
    scenario: Callable
    model: dict
    parameters: list | None = None
    """Their true values, in the model's order, if the model is right."""
    large: int = 0
    """An n so large that its rows stand for the population."""


def trials(base, **options):
    return Design(partial(trial, base=base, **options), TRIAL, [base, 0.9, 0.8], 10**6)


def assay(slope=1.0, **options):
    return Design(partial(doses, slope=slope, **options), ASSAY, [-2.4 * slope, slope])


DESIGNS = {
    "60 rows": trials(-0.9),
    "60 rows, 4 control events": trials(-2.1),
    "60 rows, 2 control events": trials(-3.0),
    "30 of 330 treated, 1 event among them": trials(-4.6, n=330, every=11),
    "16 clusters": Design(clinics, CLINICS, large=20_000),
    "20 clusters, rare events": Design(
        partial(clinics, n=20, sd=1.0, base=-4.0), CLINICS, large=20_000
    ),
    "Two subgroups, 150 rows": Design(subgroups, SUBGROUP, [-0.9, 0, 0.4, 0.8, 0.9], 10**6),
    "40 overdispersed counts": Design(visits, TRIAL | {"family": "poisson", "target": EFFECTS[0]}),
    "Five doses of 10": assay(),
    "Five doses of 5, a shallow slope": assay(0.6, animals=5),
    "Six doses of 10": assay(count=6),
    "Three slopes of zero": Design(partial(slopes, a=0.0), SLOPES, [0, 0, 0, 0, 1]),
    "One slope of two standard errors": Design(partial(slopes, a=0.2), SLOPES, [0, 0.2, 0, 0, 1]),
    "Between and within 16 clusters": Design(
        partial(schools, b=0.3), {"formula": "y ~ a + b", "cluster": "school", "target": PRODUCT}
    ),
    "Random effects, slopes of zero": Design(
        partial(schools, b=0.0),
        {
            "formula": "y ~ a + b + (1 | school)",
            "target": bl.derived("a**2 + 100 * b**2", "squares"),
        },
        [0, 0, 0, 0.5, 1],
    ),
}


def simulated(design, replicates, jobs):
    """A wrong model's data sets are analysed one by one, so there are half as many."""
    if design.parameters is None:
        options = {"replicates": replicates // 2, "seed": 1, "n_jobs": jobs}
        return bl.study(design.scenario, None, {"model": design.model}, **options).replicates
    rng, parts = np.random.default_rng(1), []
    for start in range(0, replicates, BLOCK):
        table, wanted = design.scenario(rng)
        model = bl.Model(data=table, **design.model)
        truth = dict(zip(model.parameters, design.parameters, strict=True))
        size = min(BLOCK, replicates - start)
        rows = bl.coverage(model, truth, replicates=size, seed=start, n_jobs=1).replicates
        rows = rows[rows["target"].isin(list(wanted))]
        assert np.allclose(rows["true_value"], [wanted[name] for name in rows["target"]])
        parts.append(rows)
    return pd.concat(parts, ignore_index=True)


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
    scenario, options, _, large = DESIGNS[design]
    found = simulated(DESIGNS[design], replicates, page.size(page.jobs, 1))
    rng = np.random.default_rng(1)
    population = scenario(rng, n=page.size(large, 200))[1] if large else {}
    for (target, kind), rows in found.groupby(["target", "interval"], observed=True):
        if kind in KINDS and (kind != "robust" or "cluster" in options):
            label = f"{design}: {target.rpartition(': ')[2]}"
            whole = population.get(target, rows["true_value"])
            yield {"design": label, "interval": KINDS[kind], **measured(rows, whole)}


def two_arms(sizes, most):
    """Each target's exact coverage, over a grid of a half to `most` expected events an arm."""
    counts = np.arange(int(most + 4.5 * np.sqrt(most)) + 1)  # more are too rare to count
    ends = np.empty((len(counts), len(counts), 3, 2))
    for events in np.ndindex(ends.shape[:2]):
        table = {"y": events, "n": sizes, "treated": [0, 1]}
        options = {"family": "binomial", "target": ["treated", *EFFECTS]}
        model = bl.Model("y | trials(n) ~ treated", table, **options)
        ends[events] = model.intervals()[["lower", "upper"]]
    expected = np.arange(0.5, most + 0.1, 0.25)
    low, high = expected[:, None] / sizes[0], expected / sizes[1]
    chances = [binom.pmf(counts, size, expected[:, None] / size) for size in sizes]
    truths = {
        "log odds ratio": logit(high) - logit(low),
        "difference": high - low,
        "ratio": high / low,
    }
    for j, (name, truth) in enumerate(truths.items()):
        truth = truth[..., None, None]
        inside = (ends[..., j, 0] <= truth) & (truth <= ends[..., j, 1])
        coverage = np.einsum("ac,bd,abcd->ab", *chances, inside)
        figures = {"least": coverage.min(), "average": coverage.mean()}
        yield {"arms": "{} and {}".format(*sizes), "target": name, **figures}


def main():
    page = Page(__doc__)
    replicates = page.size(2000, 4)
    table = pd.DataFrame(row for design in DESIGNS for row in studied(page, design, replicates))
    own = table.query("interval == 'recommended'")
    worst = own.loc[own["coverage"].idxmin()]
    page.text(
        f"Over {replicates:,} data sets a design, and half that under a wrong model, "
        "the recommended interval covers at least "
        f"{SOUGHT} in {(own['coverage'] >= SOUGHT).sum()} of {len(own)} cases. Its lowest coverage "
        f"is {stated(worst)} ({worst['design']})."
    )
    page.table(table)
    figure, ax = panels(1, height=8)
    dots(ax, table, "coverage", "design", "interval")
    ax.axvline(0.95, **RULE)
    ax.set_xlabel("Coverage of the 95% interval")
    legend(figure, ax)
    page.figure(figure, "effects", "The recommended interval's coverage beside the delta method's")
    most, sizes = page.size(10, 0.5), page.size([(30, 30), (200, 200), (300, 30)], [(30, 30)])
    page.text(f"Two arms, exactly, with 0.5 to {most} expected events in each:")
    page.table(pd.DataFrame(row for each in sizes for row in two_arms(each, most)))
    page.write()


if __name__ == "__main__":
    main()
