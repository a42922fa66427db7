"""When the Laplace approximation to a PyMC model is safe, and when it is not.

A Laplace fit returns a Gaussian whatever the posterior looks like. Here two models go through the
same check: a saturation curve fitted to 200 simulated measurements, and Rubin's (1981) eight
schools, a hierarchy with eight observations.
"""

import warnings

import numpy as np
import pandas as pd
import pymc as pm
from common import Page, panels, stated

import bayeslin as bl

EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
CURVE = {"top": 10.0, "half": 2.0}
SCHOOLS = {"mu": 4.0, "tau": 3.0, "z": np.linspace(-1.5, 1.5, 8)}


def saturation_curve() -> pm.Model:
    dose = np.geomspace(0.1, 20, 200)
    response = np.random.default_rng(1).normal(CURVE["top"] * dose / (CURVE["half"] + dose), 1)
    with pm.Model() as model:
        top, half = pm.LogNormal("top", 2, 1), pm.LogNormal("half", 0, 1)
        pm.Normal("response", top * dose / (half + dose), 1, observed=response)
    return model


def eight_schools(centred: bool) -> pm.Model:
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        if centred:
            theta = pm.Normal("theta", mu, tau, shape=8)
        else:
            theta = mu + tau * pm.Normal("z", shape=8)
        pm.Normal("effect", theta, ERRORS, observed=EFFECTS)
    return model


def findings(report: bl.Report) -> pd.DataFrame:
    """By target: the distance, then each interval on the data and its coverage at the truth."""
    table = report.check.summary()[["tv", "tv_mcse", "verdict"]]
    study = report.coverage().set_index(["target", "interval"])
    for kind, label in (("credible", "credible"), ("wald", "Laplace")):
        ends, covered = (each.xs(kind, level="interval") for each in (report.intervals, study))
        table[f"{label} interval"] = ends.apply("{0.lower:.2f} to {0.upper:.2f}".format, axis=1)
        table[f"{label} coverage"] = covered.apply(stated, axis=1)
    return table.reset_index()


def main() -> None:
    page = Page(__doc__)
    replicates = page.size(400, 4)
    warnings.simplefilter("ignore", bl.BayeslinWarning)  # the page states each doubt
    cases = {
        "Saturation curve": (saturation_curve(), CURVE, ["top", "half"]),
        "Eight schools, non-centred": (eight_schools(centred=False), SCHOOLS, ["mu", "tau"]),
    }
    if page.quick:  # each model costs a compilation
        del cases["Saturation curve"]
    figure, rows = panels(2, len(cases), height=3.1 * len(cases), squeeze=False)
    for (title, (model, truth, targets)), row in zip(cases.items(), rows, strict=True):
        report = bl.report(
            model, target=targets, truth=truth, replicates=replicates, seed=1, n_jobs=page.jobs
        )
        check = report.check
        values = " and ".join(f"{name} = {truth[name]:g}" for name in targets)
        page.text(f"## {title}")
        page.text(
            f"""The total-variation (TV) distance from the Laplace Gaussian over all parameters is
            {check.joint}. Intervals are at 95%, and their coverage is over {replicates:,} data sets
            simulated from the model with {values}. {" ".join(report.doubts)}"""
        )
        page.table(findings(report), digits=4)
        for name, ax in zip(targets, row, strict=True):
            bl.plots.density(check, name, ax=ax)
            ax.set(title=title, xlabel=f"{check.scales.get(name, '')} {name}".strip())
    page.text(
        """The schools' joint mode lies at a large tau, where small values of z fit every school.
        Little of the mass is there, so a Gaussian at that mode misplaces tau, and mu with it."""
    )
    page.figure(figure, "laplace_safety", "Each posterior beside its Laplace Gaussian")
    if not page.quick:
        page.text("## Eight schools, centred")
        try:
            page.table(bl.check(eight_schools(centred=True), seed=1).summary().reset_index())
        except bl.InputError as error:
            page.text(f"This form has no Laplace approximation. The check says: *{error}*")
    page.write()


if __name__ == "__main__":
    main()
