"""Does the recommended interval cover?

Each data set is analysed from its table alone, and one with no interval counts as a miss. Wald's,
HC3 and CR1 are centred on the MLE, so separation costs them a miss too. CR1 takes Student's
quantile on one less than the number of clusters. Under a wrong model every data set has new
covariates; under a right one, at least every 50.
"""

from functools import partial

import numpy as np
import pandas as pd
from common import RULE, Page, dots, legend, panels, stated
from interval_designs import DESIGNS, MEANS
from scipy import special

import bayeslin as bl

KINDS = {"recommended": "Recommended", "credible": "Credible", "wald": "Wald"}
KINDS |= {"HC3": "HC3", "CR1": "CR1"}
BATCH, Z = 50, special.ndtri(0.975)
CEILING, TAIL, WIDER = 0.975, 0.04, 1.15
"""Under a right model: the most coverage, misses on one side, and median widening to accept."""


def sandwiches(table, design):
    """The usual intervals on clustered data, for a canonical link. HC3 ignores the clusters."""
    y, group = table["y"].to_numpy(), table["group"].to_numpy()
    if "year" in table:
        others = [
            np.eye(group.max() + 1)[group],
            np.eye(table["year"].max() + 1)[table["year"], 1:],
        ]
    else:
        others = [table["w"], np.ones(len(y))]
    x, w = np.column_stack([table["x"], *others]), np.asarray(table.get("weight", 1.0))
    beta = np.zeros(x.shape[1])
    for _ in range(2 if design.link == "identity" else 12):
        mean = MEANS[design.link](x @ beta)
        weight = w * {"identity": 1, "log": mean, "logit": mean * (1 - mean)}[design.link]
        response = x @ np.linalg.inv((x.T * weight) @ x)
        beta += (w * (y - mean)) @ response
    pulls = response[:, 0] * w * (y - mean)
    sums, df = np.bincount(group, pulls), len(np.unique(group)) - 1
    halves = {
        "HC3": Z * np.linalg.norm(pulls / (1 - np.vecdot(response, x) * weight)),
        "CR1": special.stdtrit(df, 0.975) * np.linalg.norm(sums) * np.sqrt(1 + 1 / df),
    }
    return {kind: (beta[0] - half, beta[0] + half) for kind, half in halves.items()}


def seedless(table, design):
    model = design.model(table)
    mle = model.mle().summary().loc["x"]
    halves = {"wald": Z * mle["se"], "HC3": Z * mle["robust_se"]}
    usual = {kind: mle["estimate"] + half * np.array([-1, 1]) for kind, half in halves.items()}
    return usual | {"recommended": model.intervals().loc["x", ["lower", "upper"]]}


def scenario(rng, design):
    return design.draw(rng), {"x": design.slope}


def simulated(design, count, seed, jobs):
    """A row for each data set and kind of interval."""
    if design.right and design.sampled:
        rng, parts = np.random.default_rng(seed), []
        for start in range(0, count, BATCH):
            size = {"replicates": min(BATCH, count - start), "seed": int(rng.integers(2**31))}
            parts.append(bl.coverage(*design.with_truth(rng), **size, n_jobs=1).replicates)
        rows = pd.concat(parts, ignore_index=True)
    else:
        methods = {"model": design.model if design.sampled else partial(seedless, design=design)}
        if "cluster" in design.options:
            methods["sandwiches"] = partial(sandwiches, design=design)
        options = {"replicates": count, "seed": seed, "n_jobs": jobs}
        rows = bl.study(partial(scenario, design=design), None, methods, **options).replicates
    if (rows["interval"] == "HC3").any():
        return rows
    robust = rows[rows["interval"] == "robust"]
    lower, upper = (robust["estimate"] + side * Z * robust["scale"] for side in (-1, 1))
    return pd.concat([rows, robust.assign(interval="HC3", lower=lower, upper=upper)])


def share(name, hits, count):
    error = "mcse" if name == "coverage" else f"{name}_mcse"
    rate = hits.sum() / count
    return {name: rate, error: np.sqrt(rate * (1 - rate) / count)}


def measures(rows, count):
    truth = rows["true_value"]
    return (
        share("coverage", truth.between(rows["lower"], rows["upper"]), count)
        | share("above", rows["lower"] > truth, count)
        | share("below", rows["upper"] < truth, count)
        | {"none": count - rows["lower"].notna().sum()}
    )


def widening(design, count):
    """The median, with its error from the order statistics on either side."""
    rng = np.random.default_rng(1)
    factors = [design.model(design.draw(rng)).intervals()["widened"].item() for _ in range(count)]
    low, median, high = np.nanquantile(factors, 0.5 + np.array([-1, 0, 1]) / (2 * np.sqrt(count)))
    return {"widened": median, "widened_mcse": (high - low) / 2}


def draw(table):
    figure, ax = panels(1, height=11)
    dots(ax, table, "coverage", "design", "interval")
    ax.axvline(0.95, **RULE)
    ax.set_xlabel("Coverage of the 95% interval")
    legend(figure, ax)
    return figure


def listed(names):
    return "; ".join(names) or "none"


def main():
    page = Page(__doc__)
    count, results, right = page.size(2000, 4), [], []
    for seed, (name, design) in enumerate(DESIGNS.items()):
        rows = simulated(design, count, seed, page.size(page.jobs, 1))
        for kind, label in KINDS.items():
            if len(own := rows[rows["interval"] == kind]):
                results.append({"design": name, "interval": label} | measures(own, count))
        if design.right:
            size = {"design": name, "rows": len(design.draw(np.random.default_rng(0)))}
            right.append(size | widening(design, page.size(100, 2)))
    table = pd.DataFrame(results)
    ours = table[table["interval"] == "Recommended"].drop(columns="interval").set_index("design")
    sound = ours.join(pd.DataFrame(right).set_index("design"), how="inner")
    low = ours["coverage"] < [DESIGNS[name].sought for name in ours.index]
    worst = table.sort_values("coverage").drop_duplicates("interval")
    page.text(
        f"""Over {count} data sets on each of {len(ours)} designs, the lowest coverage of each kind
        is: {"; ".join(f"{row['interval']}, {stated(row)}" for _, row in worst[::-1].iterrows())}.
        Designs where the recommended interval covers under 0.935 (0.925 for mixed counts, 0.93 for
        surveys): {listed(ours.index[low])}."""
    )
    page.figure(draw(table), "recommended_intervals", "Each interval's coverage on each design")
    cells = table.assign(cell=table.apply(stated, axis=1))
    wide = cells.pivot(index="design", columns="interval", values="cell")
    page.table(wide.loc[list(DESIGNS), list(KINDS.values())].fillna("").reset_index())
    page.text(
        f"""Under a right model with independent rows. `above` and `below` are the shares of
        recommended intervals that miss on each side, and `widened` is the median stretch over 100
        further data sets. Covering over {CEILING}:
        {listed(sound.index[sound["coverage"] > CEILING])}.
        With a tail of {TAIL} or more:
        {listed(sound.index[sound[["above", "below"]].max(axis=1) >= TAIL])}.
        From 100 rows, stretched by over {WIDER}:
        {listed(sound.index[(sound["rows"] >= 100) & (sound["widened"] > WIDER)])}."""
    )
    page.table(sound.reset_index())
    page.text("On the other designs:")
    page.table(ours.drop(sound.index).reset_index())
    page.write()


if __name__ == "__main__":
    main()
