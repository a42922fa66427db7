"""Do the default smooths give intervals that cover?

Each design is partially linear, `y = x + g(z) + e` and `x = f(z) + u`, and is drawn afresh in every
replicate. Sizes, basis and priors are the defaults. The efficient interval, which knows f and g,
has width `2 * 1.96 / sqrt(n I)`, where I is the noise's Fisher information and u has variance 1.
DoubleML's benchmark has 20 covariates, and each gets a smooth.
"""

import numpy as np
import pandas as pd
from common import RULE, Page, dots, legend, panels, stated

import bayeslin as bl

COVERAGE, WIDTH = (0.935, 0.965), 1.12
"""The coverage sought, and the greatest width over the efficient interval's."""
SHAPES = {
    "quadratic": (lambda z: 0.3 * z**2, lambda z: 0.2 * z**2 - z),
    "logarithmic": (np.log, lambda z: 2 * np.log(z)),
    "oscillating": (lambda z: np.sin(2 * z), lambda z: np.sin(2 * z) + np.cos(z)),
}


def lognormal(rng, n, shape):
    (g, f), z = SHAPES[shape], rng.lognormal(size=n)
    x = f(z) + rng.standard_normal(n)
    return {"y": x + g(z) + rng.standard_normal(n), "x": x, "z": z}, {"x": 1.0}


def two_smooths(rng, n):
    z = rng.standard_normal(n)
    w = 0.5 * z + rng.uniform(-1.5, 1.5, n)
    x = np.sin(2 * z) + w**2 + rng.standard_normal(n)
    y = x + 2 * np.tanh(2 * z) + np.cos(2 * w) + rng.standard_normal(n)
    return {"y": y, "x": x, "z": z, "w": w}, {"x": 1.0}


def designs(sizes):
    """The name, scenario, its parameters, the method, and the noise's information."""
    one = "y ~ x + s(z)"
    for n in sizes:
        yield "Confounded", bl.scenarios.confounded, {"n": n}, one, 1
        for shape in SHAPES:
            yield f"Lognormal z, {shape}", lognormal, {"n": n, "shape": shape}, one, 1
        yield "Two smooths", two_smooths, {"n": n}, f"{one} + s(w)", 1
    # Student's t with 3 degrees of freedom and variance 1 has information 2.
    student = {"formula": one, "family": "student_t"}
    yield "Student noise", bl.scenarios.confounded, {"n": 200, "law": "student_t"}, student, 2
    smooths = " + ".join(f"s(x{j})" for j in range(1, 21))
    yield "DoubleML", bl.scenarios.double_ml, {"n": 500}, f"y ~ d + {smooths}", 1


def draw(table):
    figure, (left, right) = panels(2, sharey=True)
    table = table.sort_values("n", kind="stable").assign(rows=table["n"].map("n = {}".format))
    dots(left, table, "coverage", "design", "rows")
    dots(right, table, "ratio", "design", "rows")
    left.axvspan(*COVERAGE, color="0.93", zorder=0)
    right.axvspan(1, WIDTH, color="0.93", zorder=0)
    left.axvline(0.95, **RULE)
    left.set_xlabel("Coverage of the 95% credible interval")
    right.set_xlabel("Width over the efficient width")
    legend(figure, left)
    return figure


def main():
    page = Page(__doc__)
    (replicates, sizes), rows = page.size((2000, (200, 1000)), (10, (200,))), []
    for seed, (name, scenario, cell, method, information) in enumerate(designs(sizes)):
        study = bl.study(
            scenario, [cell], {name: method}, replicates=replicates, seed=seed, n_jobs=page.jobs
        )
        row = study.summary().query("interval == 'credible'").assign(design=name)
        efficient = 2 * 1.96 / np.sqrt(cell["n"] * information)
        rows.append(row.assign(ratio=row.width / efficient, ratio_mcse=row.width_mcse / efficient))
    table = pd.concat(rows, ignore_index=True)
    least, most = (table.sort_values("coverage").iloc[end] for end in (0, -1))
    missed = table[~table["coverage"].between(*COVERAGE) | (table["ratio"] > WIDTH)]
    names = [f"{row.design} at n = {row.n}" for row in missed.itertuples()]
    page.text(
        f"""Over {replicates:,} replicates a design, 95% credible intervals cover from
        {stated(least)} to {stated(most)}, and are at most
        {stated(table.loc[table["ratio"].idxmax()], "ratio")} times as wide as the efficient
        interval. The shaded aims are a coverage of {COVERAGE[0]} to {COVERAGE[1]} and a ratio of at
        most {WIDTH}. Designs that miss either: {"; ".join(names) or "none"}."""
    )
    page.figure(draw(table), "sieve_coverage", "Coverage and width by design")
    shown = ["coverage", "mcse", "width", "width_mcse", "ratio", "ratio_mcse", "failed"]
    page.table(table[["design", "n", *shown]], digits=4)
    page.write()


if __name__ == "__main__":
    main()
