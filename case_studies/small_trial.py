"""A small trial: times to an event, and an ordered scale.

The data are simulated, so the truth is known. Patients are allotted equally to two arms, and have
one prognostic score. Treatment halves the hazard of relapse, and doubles the odds of a better
rating. First one trial of 40 is analysed. Then trials of 30 and of 200 are repeated many times,
keeping their patients' scores and their pattern of follow-up. Last come the designs that are
hardest for these models, with every data set drawn afresh.
"""

import warnings
from dataclasses import dataclass
from functools import cached_property, partial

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


@dataclass
class Hard:
    """Two equal arms. Each further covariate is normal, and the first has a slope of 0.4."""

    family: str
    rows: int
    events: int
    """How many are expected. For an ordered response, the rows above the lowest category."""
    effect: float
    covariates: int = 1
    link: str | None = None
    categories: int = 0
    staggered: bool = False
    """Whether patients enter at an even rate, and are not all followed equally long."""
    clusters: int = 0
    """Whole clusters are treated, and each adds a normal effect with sd 0.8."""
    paired: bool = False

    def latent(self, rng, n):
        """The table, then each row's outcome and its limit's offset, on the predictor's scale."""
        group = np.arange(n) // (self.rows // self.clusters if self.clusters else 2)
        table = pd.DataFrame(rng.normal(size=(n, self.covariates - 1))).add_prefix("x")
        table["treated"], table["group"] = (group if self.clusters else np.arange(n)) % 2, group
        signal = np.asarray(self.effect * table["treated"] + 0.4 * table.get("x0", 0))
        noise = NOISES[self.link or self.family].rvs(size=n, random_state=rng)
        noise += 0.8 * rng.normal(size=n)[group] * bool(self.clusters)
        limit = np.log(rng.random(n)) * self.staggered
        return table, noise + (-signal if self.family == "cox" else signal), limit

    @cached_property
    def edges(self):
        """The population's thresholds, or the limit that leaves as many events as are expected."""
        _, outcome, limit = self.latent(np.random.default_rng(0), 200_000)
        share = self.events / self.rows
        shares = np.linspace(1 - share, 1, self.categories)[:-1] if self.categories else share
        return np.quantile(outcome - limit, shares)

    def draw(self, rng):
        table, outcome, limit = self.latent(rng, self.rows)
        if self.categories:
            table["y"] = np.digitize(outcome, self.edges)
        else:
            y, table["seen"] = np.minimum(outcome, limit + self.edges), outcome - limit < self.edges
            table["y"] = y if self.family == "gaussian" else np.exp(y)
        return table, {"treated": self.effect}

    def interval(self, table):
        terms = " + ".join(table.filter(regex="treated|x")) + " | group" * self.paired
        formula = f"y{'' if self.categories else ' | event(seen)'} ~ {terms}"
        options = {"link": self.link, "cluster": "group" if self.clusters else None}
        model = bl.Model(formula, table, family=self.family, target="treated", **options)
        return {"recommended": model.intervals().loc["treated", ["lower", "upper"]]}


NOISES = dict.fromkeys(("cox", "weibull", "cloglog"), stats.gumbel_l) | {"logit": stats.logistic}
NOISES |= dict.fromkeys(("lognormal", "gaussian", "probit"), stats.norm)
Staggered, Rated = partial(Hard, staggered=True), partial(Hard, "ordinal")
HARD = {
    "Weibull: 8 events in 600 rows, time ratio 4": Hard("weibull", 600, 8, np.log(4)),
    "Weibull: 8 events in 600 rows, no effect": Hard("weibull", 600, 8, 0),
    "Lognormal: 8 events in 600 rows": Hard("lognormal", 600, 8, 0.6),
    "Tobit: 8 seen in 600 rows": Hard("gaussian", 600, 8, 0.6),
    "Weibull: 9 events in 30 rows, 2 covariates": Staggered("weibull", 30, 9, np.log(2), 2),
    "Weibull: 4 events in 20 rows, 2 covariates": Staggered("weibull", 20, 4, np.log(2), 2),
    "Cox: 14 events, 6 covariates, hazard ratio 8": Staggered("cox", 40, 14, np.log(8), 6),
    "Cox: 12 events, 10 covariates, hazard ratio 20": Staggered("cox", 30, 12, np.log(20), 10),
    "Cox: 20 pairs, hazard ratio 7": Hard("cox", 40, 36, np.log(7), paired=True),
    "Logit: 40 rows, 8 covariates, odds ratio 20": Rated(40, 27, np.log(20), 8, "logit", 3),
    "Logit: 10 of 100 rows above the lowest": Rated(100, 10, np.log(2), 1, "logit", 3),
    "Probit: 15 rows, 5 categories": Rated(15, 12, 1.2, 2, "probit", 5),
    "Cloglog: 60 rows, 30 categories": Rated(60, 58, 1.0, 2, "cloglog", 30),
    "Cox: 20 events in 12 clusters": Staggered("cox", 360, 20, 0, clusters=12),
    "Lognormal: 20 events in 12 clusters": Staggered("lognormal", 360, 20, 0, clusters=12),
    "Logit: 20 above the lowest, 12 clusters": Rated(360, 20, 0, 1, "logit", 4, clusters=12),
}


def hardest(page, replicates):
    """A row for each design. A data set with no interval misses on neither side."""
    results = []
    for name, design in HARD.items():
        options = {"replicates": replicates, "seed": 1, "n_jobs": page.size(page.jobs, 1)}
        with warnings.catch_warnings(action="ignore", category=bl.BayeslinWarning):
            study = bl.study(design.draw, None, {"model": design.interval}, **options)
        rows = study.replicates.query("interval == 'recommended'")
        above, below = (rows["lower"] > design.effect).sum(), (rows["upper"] < design.effect).sum()
        none = replicates - rows["lower"].notna().sum()
        coverage = 1 - (above + below + none) / replicates
        results.append(
            {
                "design": name,
                "coverage": coverage,
                "mcse": np.sqrt(coverage * (1 - coverage) / replicates),
                "above": above,
                "below": below,
                "none": none,
                "median width": (rows["upper"] - rows["lower"]).median(),
            }
        )
    return pd.DataFrame(results)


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
    fresh = page.size(1000, 3)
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
    page.text(
        f"""The recommended interval on the hardest designs, with {fresh:,} data sets of each.
        The counts are of intervals that lie above the truth, below it, and that do not exist."""
    )
    page.table(hardest(page, fresh))
    page.write()


if __name__ == "__main__":
    main()
