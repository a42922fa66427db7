"""Cluster trials: few clusters, and an interval that still covers.

Half the clusters are treated, and the model is `y ~ treated + (1 | cluster)`. The trials are
simulated: 6, 10 or 20 clusters, either of 20 people each or growing evenly in the logarithm from 3
to 120, with a continuous or a binary outcome. The correlation is the intraclass one, on the latent
scale for a binary outcome. Wald's interval is the estimate ± 1.96 se, as from lme4.
"""

import itertools
import warnings

import numpy as np
import pandas as pd
from common import RULE, Page, legend, panels
from scipy import special, stats

import bayeslin as bl

EFFECT, INTERCEPT = 0.5, -0.5
NOISE = {"gaussian": 1.0, "binomial": np.pi**2 / 3}
SD = "sd(Intercept | cluster)"


def clusters(count, sizes):
    people = np.full(count, 20) if sizes == "equal" else np.geomspace(3, 120, count).round()
    order = np.arange(count)
    return pd.DataFrame({"cluster": order, "treated": order % 2, "people": people.astype(int)})


def trial(family, design, sd, rng):
    """A model of one trial. A binary outcome needs only each cluster's count."""
    eta = INTERCEPT + EFFECT * design["treated"] + rng.normal(0, sd, len(design))
    if family == "binomial":
        table = design.assign(y=rng.binomial(design["people"], special.expit(eta)))
        return bl.Model("y | trials(people) ~ treated + (1 | cluster)", table, family=family)
    table = design.assign(y=eta).loc[design.index.repeat(design["people"])]
    table["y"] += rng.normal(size=len(table))
    return bl.Model("y ~ treated + (1 | cluster)", table)


def kenward_roger(design, means, within):
    """Its half-widths and REML's estimates, from each trial's cluster means and within-cluster sum
    of squares, which are all that a continuous outcome says."""
    x, people = np.c_[np.ones(len(design)), design["treated"]], design["people"].to_numpy()
    inside, freedom = people.sum() - len(design), people.sum() - 2

    def fitted(ratios):
        w = 1 / (ratios[..., None] + 1 / people)
        inverse = np.linalg.inv((x.T * w[..., None, :]) @ x)
        beta = np.matvec(inverse, (w * means) @ x)
        squares = within + np.vecdot(w, (means - beta @ x.T) ** 2)
        log = np.log(w).sum(-1) + np.linalg.slogdet(inverse)[1] - freedom * np.log(squares)
        return log, w, beta, squares / freedom

    grid = np.sinh(np.linspace(0, 6, 400)) ** 2 / people.mean()
    _, w, beta, noise = fitted(grid[np.argmax([fitted(np.array([r]))[0] for r in grid], axis=0)])
    w = w / noise[:, None]

    def gram(weights):
        return (x.T * weights[:, None]) @ x

    phi, slopes = np.linalg.inv(gram(w)), [np.ones(len(people)), 1 / people]
    p = [gram(w**2 * each) for each in slopes]
    information, bends = np.zeros((len(w), 2, 2)), {}
    for i, j in itertools.product(range(2), repeat=2):
        both = slopes[i] * slopes[j]
        q, cross = gram(w**3 * both), p[i] @ phi @ p[j]
        information[:, i, j] = (w**2 @ both + np.linalg.trace(phi @ (cross - 2 * q))) / 2
        bends[i, j] = (phi @ (q - cross) @ phi)[:, 1, 1]
    information[:, 1, 1] += inside / noise**2 / 2
    spread = np.linalg.inv(information)
    variance = phi[:, 1, 1] + 2 * sum(spread[:, i, j] * bend for (i, j), bend in bends.items())
    change = np.stack([(phi @ each @ phi)[:, 1, 1] for each in p], axis=1)
    df = 2 * phi[:, 1, 1] ** 2 / np.vecdot(np.matvec(spread, change), change)
    return np.sqrt(variance) * stats.t.ppf(0.975, df), beta[:, 1]


def cell(family, count, sizes, correlation, replicates, jobs):
    design, sd = clusters(count, sizes), np.sqrt(NOISE[family] * correlation / (1 - correlation))
    truth = {"Intercept": INTERCEPT, "treated": EFFECT, SD: sd}
    truth |= {"sigma": 1.0} if family == "gaussian" else {}
    rng = np.random.default_rng(1)
    model = trial(family, design, 0.3, rng)
    study = bl.coverage(model, truth, replicates=replicates, seed=1, n_jobs=jobs)
    found = study.summary().set_index("interval")
    row = {"family": family, "clusters": count, "sizes": sizes, "correlation": correlation}
    for name in ("recommended", "credible", "wald"):
        row |= {name: found.loc[name, "coverage"], f"{name}_mcse": found.loc[name, "mcse"]}
    own = study.replicates.query("interval == 'recommended'")
    widths = {"width": own["upper"] - own["lower"]}
    if family == "gaussian":
        noise = rng.normal(size=(replicates, count)) * np.sqrt(sd**2 + 1 / design["people"].values)
        within = rng.chisquare(design["people"].sum() - count, replicates)
        half, error = kenward_roger(design, noise, within)
        covered, widths["KR width"] = np.abs(error) < half, 2 * half
        row |= {"KR": covered.mean(), "KR_mcse": stats.sem(covered)}
    for name, values in widths.items():
        row |= {name: values.mean(), f"{name}_mcse": pd.Series(values).sem()}
        row[f"median {name}"] = np.nanmedian(values)
    return row


def slope_left_out(family, replicates):
    """Twenty clusters of 15, in which the effect of x has an sd as large as the intercept's."""
    rng, cluster = np.random.default_rng(2), np.repeat(np.arange(20), 15)
    sd, covered = 0.5 * np.sqrt(NOISE[family]), []
    # Without its slope a binary model estimates a smaller coefficient, so only zero stays true.
    effect = EFFECT * (family == "gaussian")
    for _ in range(replicates):
        x, (level, slope) = rng.normal(size=300), rng.normal(0, sd, (2, 20))[:, cluster]
        eta = level + (effect + slope) * x
        y = eta + rng.normal(size=300) if family == "gaussian" else eta > rng.logistic(size=300)
        table = pd.DataFrame({"y": y * 1.0, "x": x, "cluster": cluster})
        model = bl.Model("y ~ x + (1 | cluster)", table, family=family)
        ours, wald = model.intervals().loc["x"], model.mle().summary().loc["x"]
        within = abs(wald["estimate"] - effect) < 1.96 * wald["se"]
        covered.append({"recommended": ours["lower"] < effect < ours["upper"], "wald": within})
    table = pd.DataFrame(covered)
    return {"family": family, **table.mean(), **table.sem().add_suffix("_mcse")}


def drawn(cells):
    figure, axes = panels(2, sharey=True)
    for ax, (family, own) in zip(axes, cells.groupby("family", sort=False), strict=True):
        places = own["clusters"].rank(method="dense")
        for shift, name in zip((-0.22, 0, 0.22), ("recommended", "credible", "wald"), strict=True):
            across = places + shift + np.linspace(-0.06, 0.06, 8)[np.arange(len(own)) % 8]
            ax.errorbar(
                across, own[name], 2 * own[f"{name}_mcse"], fmt="o", ms=3, lw=0.6, label=name
            )
        ax.axhline(0.95, **RULE)
        ax.set_xticks(places.unique(), own["clusters"].unique())
        ax.set(xlabel="Clusters", title="Continuous" if family == "gaussian" else "Binary")
    axes[0].set_ylabel("Coverage of a 95% interval")
    legend(figure, axes[0])
    return figure


def main():
    warnings.simplefilter("ignore", bl.BayeslinWarning)
    page = Page(__doc__)
    replicates = page.size(2000, 20)
    page.report(
        trial("gaussian", clusters(10, "unequal"), 0.35, np.random.default_rng(3)),
        "report",
        replicates,
    )
    settings = page.size(
        (NOISE, (6, 10, 20), ("equal", "unequal"), (0.0, 0.05, 0.3, 0.8)),
        (NOISE, (20,), ("unequal",), (0.05,)),
    )
    cells = pd.DataFrame(
        cell(*each, replicates, page.jobs) for each in itertools.product(*settings)
    )
    gaussian, least = cells.query("family == 'gaussian'"), cells.min(numeric_only=True)
    ratio = gaussian["width"] / gaussian["KR width"]
    page.text(
        f"""Over {len(cells)} designs of {replicates:,} trials each, the recommended interval covers
        at least {least["recommended"]:.3f}, the credible interval {least["credible"]:.3f} and
        Wald's {least["wald"]:.3f}. With a continuous outcome, the recommended interval's mean width
        is {ratio.min():.2f} to {ratio.max():.2f} of Kenward and Roger's (KR), and on average
        {ratio.mean():.2f}. Over all those designs, the mean widths are
        {gaussian["width"].mean():.2f} and {gaussian["KR width"].mean():.2f}."""
    )
    page.figure(drawn(cells), "coverage", "Coverage in every design, by the number of clusters")
    for _, own in cells.groupby("family", sort=False):
        page.table(own.dropna(axis=1, how="all"))
    page.text("A random slope is wrongly left out, with 20 clusters. Coverage of its coefficient:")
    page.table(pd.DataFrame(slope_left_out(each, page.size(1000, 5)) for each in NOISE))
    page.write()


if __name__ == "__main__":
    main()
