"""RAND HIE: a Gaussian posterior from a wrong model.

The response counts visits to a doctor in the RAND Health Insurance Experiment (Cameron and Trivedi,
2005), and the target is the log of the coinsurance rate. The counts vary far more than Poisson's
law allows. A person has a row for each year, but the table does not say whose rows are whose, so
every interval here treats them as independent.
"""

import pandas as pd
from common import Page, panels, stated

import bayeslin as bl

FORMULA = "mdvis ~ lncoins + idp + lpi + fmde + physlm + disea + C(health)"
FAMILIES = {"poisson": "Poisson", "negative_binomial": "Negative binomial"}


def main():
    page = Page(__doc__)
    data = bl.datasets.load("randhie").iloc[:: page.size(1, 20)]
    (figure, axes), tables = panels(2), []
    for ax, (family, title) in zip(axes, FAMILIES.items(), strict=True):
        page.text(f"## {title}")
        model = bl.Model(FORMULA, data, family=family, target="lncoins")
        report = page.report(model, family, page.size(400, 20))
        check, answer = report.check.summary().iloc[0], report.summary().iloc[0]
        covered = report.coverage().set_index(["truth", "interval"])
        page.text(
            f"""The posterior's total-variation distance from its Gaussian is
            {stated(check, "tv", 4)}, which is {check["verdict"]}. The 95% credible interval covers
            {stated(covered.loc["fitted", "credible"])} of data simulated from the model, and
            {stated(covered.loc["resample", "credible"])} of resamples. The recommended
            interval is {answer["lower"]:.4f} to {answer["upper"]:.4f}."""
        )
        bl.plots.coverage(report.studies["resample"], ax=ax)
        ax.set_title(f"{title}, on resampled data")
        ends = report.intervals.loc["lncoins", ["estimate", "lower", "upper"]]
        resampled = covered.loc["resample", ["coverage", "mcse"]]
        tables.append(ends.join(resampled))
    page.text("## Every interval, with its coverage on resampled data")
    page.figure(figure, "rand_hie", "Actual against nominal coverage")
    page.table(pd.concat(tables, keys=FAMILIES.values(), names=["family"]).reset_index(), digits=4)
    page.write()


if __name__ == "__main__":
    main()
