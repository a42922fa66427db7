"""Stack loss: Gaussian against Student noise.

Brownlee's (1965) plant ran for 21 days, and days 1, 3, 4 and 21 are well-known outliers. The same
regression is fitted with Gaussian noise, with Student's t on 4 degrees of freedom, and with
Gaussian noise without those days.
"""

import pandas as pd
from common import RULE, Page, dots, legend, panels, stated

import bayeslin as bl

FORMULA, TARGET = "stackloss ~ airflow + watertemp + acidconc", "watertemp"
NOISES = {"gaussian": {}, "student_t": {"family": "student_t", "shape": 4}}
OUTLIERS = [0, 2, 3, 20]


def simulation(page, data, truth, replicates):
    """Both models on the plant's design, with noise from each."""
    mean = truth["Intercept"] + data[truth.index[1:]] @ truth.iloc[1:]

    def scenario(rng, noise):
        e = rng.standard_normal(len(data)) if noise == "gaussian" else rng.standard_t(4, len(data))
        return data.assign(stackloss=mean + 2 * e), {TARGET: truth[TARGET]}

    methods = {name: {"formula": FORMULA, **options} for name, options in NOISES.items()}
    grid = {"noise": list(NOISES)}
    study = bl.study(scenario, grid, methods, replicates=replicates, seed=1, n_jobs=page.jobs)
    shown = ["coverage", "mcse", "width", "width_mcse", "rmse", "rmse_mcse", "failed"]
    return study.summary().query("interval == 'credible'")[["noise", "method", *shown]]


def draw(checks, simulated):
    figure, (left, right) = panels(2)
    for name, check in checks.items():
        curve = check.targets[TARGET].curve
        left.plot(curve.grid, curve.density, label=name)
    left.set(xlabel=f"Coefficient of {TARGET}", ylabel="Posterior density", xlim=(-0.6, 2.6))
    noises = simulated["noise"] + " noise"
    dots(right, simulated.assign(noise=noises), "coverage", "noise", "method")
    right.axvline(0.95, **RULE)
    right.set_xlabel("Coverage of the 95% credible interval")
    legend(figure, left)
    return figure


def main():
    page = Page(__doc__)
    data, replicates = bl.datasets.load("stackloss"), page.size(500, 20)
    models = {name: bl.Model(FORMULA, data, target=TARGET, **each) for name, each in NOISES.items()}
    reports = {name: page.report(model, name, replicates) for name, model in models.items()}
    trimmed = models["gaussian"].with_data(data.drop(index=OUTLIERS))
    fits = {name: report.fit for name, report in reports.items()}
    fits["gaussian, without the outliers"] = trimmed.fit("fast", seed=1)
    checks = {name: bl.check(fit, seed=1) for name, fit in fits.items()}
    rows = {
        name: {**fit.summary().loc[TARGET], **checks[name].summary().loc[TARGET, ["tv", "tv_mcse"]]}
        for name, fit in fits.items()
    }
    table = pd.DataFrame(rows).T
    simulated = simulation(page, data, models["student_t"].mle().summary()["estimate"], replicates)
    student, gaussian = (simulated[simulated["method"] == name] for name in reversed(NOISES))
    least = simulated.sort_values("coverage").iloc[0]
    page.text(
        """The posterior mean for water temperature is {:.2f} with Gaussian noise, {:.2f} with
        Student's, and {:.2f} without the outliers.""".format(*table["mean"])
    )
    page.figure(draw(checks, simulated), "stack_loss", "Three posteriors, and simulated coverage")
    page.table(table.reset_index(names="model"), digits=4)
    page.text(
        f"""In {replicates:,} replicates on this design, with each noise at a scale of 2, the lowest
        coverage is {stated(least)}, for the {least["method"]} model under {least["noise"]} noise.
        Student's interval is {stated(student.iloc[0], "width")} wide against
        {stated(gaussian.iloc[0], "width")} under Gaussian noise, and
        {stated(student.iloc[1], "width")} against {stated(gaussian.iloc[1], "width")} under its
        own."""
    )
    page.table(simulated)
    page.write()


if __name__ == "__main__":
    main()
