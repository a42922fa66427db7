"""The critical dimension: does the distance from the Gaussian go as sqrt(p^2 q / n)?

Panov's Theorem 11 bounds the distance for q targets among p parameters by a multiple of
sqrt(p^2 q / n). Here the model is logistic, with independent standard normal columns. Four
coefficients are 0.5 and the rest are 0; the targets are the first q of the four, or a zero.
"""

import numpy as np
import pandas as pd
from common import RULE, Page, panels, stated
from scipy.special import expit

import bayeslin as bl

LINEAR = 0.3
"""Above this a TV starts to saturate, and no power can describe it."""
KINDS = {"q = 1": [0], "q = 2": [0, 1], "q = 4": [0, 1, 2, 3], "null, q = 1": [4]}


def simulate(n, beta, rng):
    x = rng.standard_normal((n, len(beta)))
    return pd.DataFrame(x).add_prefix("x").assign(y=rng.random(n) < expit(x @ beta))


def logistic(table, target):
    return bl.Model("y ~ 0 + .", table, family="binomial", target=target)


def truth_of(beta):
    return {f"x{j}": value for j, value in enumerate(beta)}


def cells(n, p, kinds, rng, **running):
    """One data set's distances, and the credible region's coverage on its design."""
    beta = np.where(np.arange(p) < 4, 0.5, 0.0)
    table = simulate(n, beta, rng)
    for kind in kinds:
        columns = KINDS[kind]
        model = logistic(table, [f"x{j}" for j in columns])
        tv = bl.check(model, seed=1).targets_joint
        study = bl.coverage(model, truth_of(beta), seed=n + p, **running)
        credible = study.summary().set_index("interval").loc["credible"]
        region = credible if study.joint is None else study.joint
        yield {
            "targets": kind,
            "n": n,
            "p": p,
            "q": len(columns),
            "p^2 q / n": p**2 * len(columns) / n,
            "tv": tv.value,
            "tv_mcse": tv.mcse,
            "coverage": region["coverage"],
            "mcse": region["mcse"],
            "bound": model.bounds().summary()["tv_bound"].min(),
        }


def exponents(table, columns):
    """Powers of `columns` in the TV, with errors that treat each data set as a cluster."""
    logs = np.log(table[[*columns, "tv"]]).assign(cell=table["n"] * 1000 + table["p"])
    formula = "tv ~ " + " + ".join(f"`{name}`" for name in columns)
    fitted = bl.Model(formula, logs, cluster="cell").mle().summary().iloc[1:]
    return [f"{row.estimate:.2f} (se {row.robust_se:.2f})" for row in fitted.itertuples()]


def draw(table):
    figure, (left, right) = panels(2)
    for kind, rows in table.groupby("targets", sort=False):
        style = {"fmt": "o", "markersize": 4, "elinewidth": 0.8, "label": kind}
        left.errorbar(rows["p^2 q / n"], rows["tv"], 2 * rows["tv_mcse"], **style)
        right.errorbar(rows["p^2 q / n"], rows["coverage"], 2 * rows["mcse"], **style)
    signal = table[~table["targets"].str.startswith("null")]
    level = (signal["tv"] / np.sqrt(signal["p^2 q / n"])).median()
    ends = signal["p^2 q / n"].agg(["min", "max"])
    left.plot(ends, level * np.sqrt(ends), label="slope 1/2", **RULE)
    left.set(yscale="log", ylabel="TV of the targets")
    left.legend()
    right.axhline(0.95, **RULE)
    right.set_ylabel("coverage of the 95% credible region")
    for ax in (left, right):
        ax.set(xscale="log", xlabel="$p^2 q / n$")
    return figure


def sur_candes(page, rng):
    """p / n = 0.1 and signal variance 5. The first target is the estimate's share of the truth."""
    n, replicates = page.size((1000, 400), (120, 10))
    p = n // 10
    beta = np.where(np.arange(p) < p // 2, np.sqrt(10 / p), 0.0)
    along = bl.contrast(truth_of(beta / (beta @ beta)), "along the truth")
    inflation = [
        logistic(simulate(n, beta, rng), along).mle().summary().loc[along.name, "estimate"]
        for _ in range(replicates)
    ]
    page.text(
        f"Sur and Candes' regime has p / n = 0.1 and a signal variance of 5, for which their "
        f"theory inflates the MLE by 1.168. At n = {n}, over {replicates} data sets, the factor is "
        f"{np.mean(inflation):.3f} (MCSE {np.std(inflation) / np.sqrt(replicates):.3f}). On one "
        f"such design, for that direction, a coefficient of {beta[0]:.2f} and a zero:"
    )
    model = logistic(simulate(n, beta, rng), [along, "x0", f"x{p - 1}"])
    study = bl.coverage(model, truth_of(beta), replicates=replicates, seed=1, n_jobs=page.jobs)
    study = study.summary()
    study["coverage"] = study.apply(stated, axis=1)
    covered = study.pivot(index="target", columns="interval", values="coverage")
    distances = bl.check(model, seed=1).summary()[["tv", "tv_mcse", "tv_predicted"]]
    page.table(distances.join(covered[["credible", "wald", "recommended"]]).reset_index())


def main():
    page = Page(__doc__)
    rng = np.random.default_rng(1)
    full = [(n, p) for n in (250, 1000, 4000) for p in (6, 12, 24, 48) if p < n / 10]
    grid = page.size(full, [(80, 5), (80, 7), (120, 5), (120, 7)])
    replicates, kinds = page.size((400, KINDS), (20, ["q = 1", "q = 2", "null, q = 1"]))
    running = {"replicates": replicates, "n_jobs": page.jobs}
    table = pd.DataFrame([row for n, p in grid for row in cells(n, p, kinds, rng, **running)])
    page.figure(draw(table), "critical_dimension", "Distance and coverage against p^2 q / n")

    null = table["targets"].str.startswith("null")
    signal = table[~null & (table["tv"] < page.size(LINEAR, 1))]
    (overall,), (p, q, n) = exponents(signal, ["p^2 q / n"]), exponents(signal, ["p", "q", "n"])
    null_p, null_n = exponents(table[null], ["p", "n"])
    page.text(
        f"For the nonzero targets, in the {len(signal)} cells whose TV is not near saturation, "
        f"the TV grows as p^2 q / n to the power {overall}, against 0.5. Fitted apart, the "
        f"powers of p, q and n are {p}, {q} and {n}, against 1, 0.5 and -0.5. The rate is a worst "
        f"case: for the null target, the powers of p and n are {null_p} and {null_n}, and the TV "
        f"is at most {table.loc[null, 'tv'].max():.3f}. The bound itself is vacuous in "
        f"{(table['bound'] >= 1).sum()} of the {len(table)} cells. Each TV is of one data set, "
        f"and each coverage is over {replicates} replicates on its design."
    )
    page.table(table.drop(columns=["q", "bound"]))
    sur_candes(page, rng)
    page.write()


if __name__ == "__main__":
    main()
