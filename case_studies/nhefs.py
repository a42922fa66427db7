"""NHEFS: weight gain after quitting smoking, with four smooth confounders.

The response is the gain in kg from 1971 to 1982, and the target is `qsmk`, whether a smoker quit.
The data are from the NHANES I Epidemiologic Follow-up Study (CDC), as prepared by Hernán and
Robins. The coefficient is a causal effect only if no confounder is missing, which no check here
can show.
"""

import pandas as pd
from common import Page, panels, stated

import bayeslin as bl

CURVED = ("age", "smokeintensity", "smokeyrs", "wt71")
FACTORS = "wt82_71 ~ qsmk + sex + race + C(education) + C(exercise) + C(active)"
FORMULAS = {
    "none": "wt82_71 ~ qsmk",
    "linear": " + ".join([FACTORS, *CURVED]),
    "smooth": " + ".join([FACTORS, *map("s({})".format, CURVED)]),
}


def main():
    page = Page(__doc__)
    data = bl.datasets.load("nhefs")
    models = {name: bl.Model(formula, data, target="qsmk") for name, formula in FORMULAS.items()}
    report = page.report(models["smooth"], "report", page.size(1000, 20))
    check, answer = report.check.summary().iloc[0], report.summary().iloc[0]
    sieve = report.sieve.summary()
    worst = sieve.loc[sieve["bias_bound"].idxmax()]
    page.text(
        f"""Quitters gained {answer["estimate"]:.2f} kg more; the recommended
        interval is {answer["lower"]:.2f} to {answer["upper"]:.2f}. The posterior's distance from
        its Gaussian is {stated(check, "tv", 4)}. Theorem 12's largest bound on the bias from
        omitted terms is {worst["bias_bound"]:.2f} standard errors, for {worst["smooth"]}, where
        chance alone gives {worst["bias_noise"]:.2f}."""
    )
    figure, axes = panels(2, 2, height=5.6)
    for ax, label in zip(axes.flat, models["smooth"].sizes, strict=True):
        bl.plots.smooth(report.fit, label, ax=ax)
    page.figure(figure, "nhefs", "Each smooth in its 95% band")
    page.table(sieve[["smooth", "size", "bias_bound", "bias_noise", "beyond_noise"]])
    page.table(report.coverage()[["truth", "interval", "coverage", "mcse"]])

    page.text("The estimate under each adjustment for confounders:")
    rows = {name: model.mle().summary().loc["qsmk"] for name, model in models.items()}
    page.table(pd.DataFrame(rows).T.reset_index(names="adjustment"), digits=2)
    page.write()


if __name__ == "__main__":
    main()
