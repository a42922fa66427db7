"""Challenger: a sample too small for its Gaussian.

O-rings were damaged on 7 of 23 shuttle flights, mostly the cold ones. The model is a logistic
regression on the launch temperature in °F. The data are from the Presidential Commission (1986),
through Dalal, Fowlkes and Hoadley (1989).
"""

import time

import numpy as np
import pandas as pd
from common import Page, panels, stated

import bayeslin as bl


def priors(design, model, truth, replicates):
    """Both priors on the same simulated responses, on one core so that they can be timed."""
    for name, prior in {"flat": None, "Jeffreys": "jeffreys"}.items():
        each, start = model.with_data(model.data, prior=prior), time.process_time()
        study = bl.coverage(each, truth, replicates=replicates, seed=1, n_jobs=1)
        cost = 1000 * (time.process_time() - start) / replicates
        row = study.summary().set_index("interval").loc["credible"]
        shown = row[["coverage", "mcse", "width", "width_mcse", "bias", "bias_mcse", "failed"]]
        sampled = study.replicates.query("engine == 'nuts'")["replicate"].nunique()
        work = {"needed NUTS": sampled, "CPU ms a replicate": f"{cost:.1f}"}
        yield {"design": design, "prior": name, **shown, **work}


def main():
    page = Page(__doc__)
    replicates = page.size(1000, 20)
    model = bl.Model("damage ~ temperature", bl.datasets.load("challenger"), family="binomial")
    report = page.report(model, "report", replicates)
    check, answer = report.check.summary().iloc[0], report.summary().iloc[0]
    page.text(
        f"""The slope's posterior mean is {answer["mean"]:.3f}, and its MLE {check["center"]:.3f}.
        The total-variation distance from the Gaussian is {stated(check, "tv", 4)}, which is
        {check["verdict"]}; about {check["n_needed"]} such flights would bring it to 0.05. The
        recommended estimate is {answer["estimate"]:.3f}, with an interval of {answer["lower"]:.3f}
        to {answer["upper"]:.3f}. A simulated data set that is separated has no MLE, so the
        intervals that need one count as `failed`, and as misses."""
    )
    figure, (left, right) = panels(2)
    bl.plots.density(report.check, ax=left)
    bl.plots.coverage(report.studies["fitted"], ax=right)
    page.figure(figure, "challenger", "The posterior, and coverage if the model is right")
    page.table(report.coverage()[["truth", "interval", "coverage", "mcse", "failed"]])

    page.text("## Jeffreys' prior against the flat one")
    data, _ = bl.scenarios.glm(np.random.default_rng(1), 200, 10, signal=2, family="binomial")
    larger = bl.Model("y ~ .", data, family="binomial", target="x1")
    slopes = dict.fromkeys(larger.parameters, 2 / np.sqrt(10)) | {"Intercept": 0.0}
    designs = [("n = 200, p = 10", larger, slopes)]
    if not page.quick:  # here Jeffreys' prior can need NUTS, and so a compilation
        designs.insert(0, ("Challenger", model, model.mle().summary()["estimate"].to_dict()))
    table = pd.DataFrame([row for design in designs for row in priors(*design, replicates)])
    found = [
        f"{stated(rows.iloc[1])} against {stated(rows.iloc[0])} ({design})"
        for design, rows in table.groupby("design", sort=False)
    ]
    page.text(
        f"""Jeffreys' 95% credible interval covers {", and ".join(found)}. Challenger's truth is its
        MLE. The larger design is logistic, with ten standard normal columns and equal slopes that
        give the predictor an sd of 2. Each has {replicates:,} replicates. The flat prior is the
        default, with its weak fallback under separation. A cost includes any compilation for
        NUTS."""
    )
    page.table(table)
    page.write()


if __name__ == "__main__":
    main()
