"""Does the interval that a report recommends cover?

A report chooses its interval by simulation, so only a nested study can judge that choice: draw
many data sets from a known truth, report on each, and count. A report that recommends nothing is a
miss. Each data set has a new design, and its report sees only the table and the model.
"""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from common import RULE, Page, dots, legend, panels, stated
from scipy.special import expit

import bayeslin as bl

WIDTH = 1.4
"""The widest that an interval should be, over the 2.5% to 97.5% range of the mean's errors."""


def overdispersed(rng, n=300):
    """Negative binomial counts of shape 1.5."""
    x, w = rng.standard_normal((2, n))
    mean = np.exp(1 + 0.3 * x + 0.3 * w) * rng.gamma(1.5, 1 / 1.5, n)
    return {"y": rng.poisson(mean), "x": x, "w": w}, {"x": 0.3}


def heteroskedastic(rng, n=300):
    x, w, e = rng.standard_normal((3, n))
    return {"y": x + w + (0.5 + np.abs(x)) * e, "x": x, "w": w}, {"x": 1.0}


def clustered(rng, groups=40, size=10):
    """Half of the variance of x, and of the noise, is shared within a group."""
    group = np.repeat(np.arange(groups), size)
    x, e = rng.standard_normal((2, groups))[:, group] + rng.standard_normal((2, len(group)))
    return {"y": x + e, "x": x, "group": group}, {"x": 1.0}


def crowded(rng, n=300, p=30):
    """One slope, chosen so that the credible interval covers about seven times in ten."""
    x = rng.standard_normal((n, p))
    y = rng.random(n) < expit(0.85 * x[:, 0])
    return pd.DataFrame(x).add_prefix("x").assign(y=y), {"x0": 0.85}


def partially_linear(rng, family, n=1000):
    z = rng.random(n)
    x = np.sin(2 * np.pi * z) + rng.standard_normal(n)
    eta = 0.5 * x + 0.5 * np.sin(2 * np.pi * z) + 4 * (z - 0.5) ** 2 - 0.3
    y = rng.binomial(1, expit(eta)) if family == "binomial" else rng.poisson(np.exp(eta))
    return {"y": y, "x": x, "z": z}, {"x": 0.5}


LOGISTIC, POISSON = {"family": "binomial"}, {"family": "poisson"}
# The scenario, the model, a report's replicates (fewer where they are slow), the coverage sought.
DESIGNS = {
    "Overdispersed Poisson": (overdispersed, {"formula": "y ~ x + w", **POISSON}, 200, 0.93),
    "Heteroskedastic": (heteroskedastic, {"formula": "y ~ x + w"}, 200, 0.93),
    "40 clusters": (clustered, {"formula": "y ~ x", "cluster": "group"}, 200, 0.93),
    "Correct logistic, n = 1000, p = 5": (
        partial(bl.scenarios.glm, n=1000, p=5, **LOGISTIC),
        {"formula": "y ~ .", **LOGISTIC},
        200,
        0.93,
    ),
    "Logistic, n = 300, p = 30": (crowded, {"formula": "y ~ .", **LOGISTIC}, 100, 0.93),
    "Logistic with a smooth": (
        partial(partially_linear, **LOGISTIC),
        {"formula": "y ~ x + s(z)", **LOGISTIC},
        50,
        0.925,
    ),
    "Poisson with a smooth": (
        partial(partially_linear, **POISSON),
        {"formula": "y ~ x + s(z)", **POISSON},
        20,
        0.925,
    ),
}


def recommended(options, replicates, table, rng):
    """The credible interval, and the recommended one under the name of its kind."""
    target = next(name for name in table if name.startswith("x"))
    with warnings.catch_warnings(action="ignore", category=bl.BayeslinWarning):
        model = bl.Model(data=table, target=target, **options)
        seed = int(rng.integers(2**31))
        report = bl.report(
            model, method="fast", replicates=replicates, seed=seed, n_jobs=1, progress=False
        )
    chosen, credible = report.summary().loc[target], report.intervals.loc[target, "credible"]
    return {
        "alone": credible[["lower", "estimate", "upper"]],
        chosen["interval"]: chosen[["lower", "mean", "upper"]],
    }


def measures(rows, count):
    """Over `count` data sets. The width's error is a bootstrap's, since the range is noisy too."""
    coverage = rows["true_value"].between(rows["lower"], rows["upper"]).sum() / count
    widths, errors = rows["upper"] - rows["lower"], rows["estimate"] - rows["true_value"]
    picks = np.random.default_rng(1).integers(len(rows), size=(1000, len(rows)))
    picks[0] = np.arange(len(rows))
    spread = np.ptp(np.nanquantile(errors.to_numpy()[picks], [0.025, 0.975], axis=1), axis=0)
    inverse = spread / np.nanmean(widths.to_numpy()[picks], axis=1)
    return {
        "coverage": coverage,
        "mcse": np.sqrt(coverage * (1 - coverage) / count),
        "width": 1 / inverse[0],
        "width_mcse": inverse[1:].std() / inverse[0] ** 2,
    }


def draw(table):
    figure, (left, right) = panels(2, sharey=True)
    dots(left, table, "coverage", "design", "interval")
    dots(right, table, "width", "design", "interval")
    left.axvline(0.95, **RULE)
    right.axvline(1, **RULE)
    left.set_xlabel("Coverage of the 95% interval")
    right.set_xlabel("Width over the 95% range of the errors")
    legend(figure, left)
    return figure


def main():
    page = Page(__doc__)
    count, results, kinds = page.size(400, 2), [], []
    for seed, (design, (scenario, options, inner, sought)) in enumerate(DESIGNS.items()):
        inner = page.size(inner, 20)
        methods = {"report": partial(recommended, options, inner)}
        study = bl.study(scenario, None, methods, replicates=count, seed=seed, n_jobs=page.jobs)
        # A study also keeps an empty row for each kind that a data set's report did not choose.
        given = study.replicates.dropna(subset="estimate")
        chosen, alone = given.query("interval != 'alone'"), given.query("interval == 'alone'")
        for interval, rows in ("recommended", chosen), ("credible", alone):
            labels = {"design": design, "interval": interval, "sought": sought}
            results.append(labels | measures(rows, count))
        counts = chosen["interval"].astype(str).value_counts()
        sizes = {"replicates in a report": inner, "errors": count - len(chosen)}
        kinds.append({"design": design, **sizes, **counts})
    table = pd.DataFrame(results)
    ours = table[table["interval"] == "recommended"].set_index("design")
    low = ours.index[ours["coverage"] + 2 * ours["mcse"] < ours["sought"]]
    worst = table[table["interval"] == "credible"].sort_values("coverage").iloc[0]
    page.text(
        f"""Over {count} data sets a design, the recommended interval covers at least
        {stated(ours.sort_values("coverage").iloc[0])}, while the credible interval falls to
        {stated(worst)}. Designs more than two MCSE below the coverage sought:
        {"; ".join(low) or "none"}. Width is the mean width over the 2.5% to 97.5% range of the
        posterior mean's errors. Designs where it exceeds {WIDTH}:
        {"; ".join(ours.index[ours["width"] > WIDTH]) or "none"}."""
    )
    page.figure(draw(table), "recommended_intervals", "Recommended and credible intervals")
    page.table(table)
    page.text(
        """How often each kind was recommended. To save time, these reports run fewer replicates
        than the default of 1000, which makes them slower to reject the credible interval."""
    )
    page.table(pd.DataFrame(kinds).fillna(0), digits=0)
    page.write()


if __name__ == "__main__":
    main()
