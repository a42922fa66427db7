"""How fast does a sieve's bias fall with its size?

Panov's Theorem 14 gives the rate `(m + 1)^(-2s)` for m terms, when the smooth and the target's
column both have Sobolev smoothness s. Here `y = x + h(z) + e` and `x = h(z) + u`, with z evenly
spaced and e and u standard normal. The j-th cosine of h has the coefficient `j^-(s + 1/2)`, which
is the edge of smoothness s, and the sieve is Fourier's. The estimate is linear in y, so its bias is
measured without e, and its coverage with e.
"""

import numpy as np
import pandas as pd
from common import RULE, Page, legend, panels, stated

import bayeslin as bl

N, SIZES, SMOOTHNESS = 1000, np.array([2, 4, 8, 16, 32]), (0.5, 1.0, 1.5)
Z, J = np.linspace(0, 1, N), np.arange(1, 401)


def errors(y, x):
    """The estimate's error and standard error at each of the sizes."""
    formula = f"y ~ x + s(z, basis='fourier', size={SIZES[-1]})"
    paths = bl.Model(formula, {"y": y, "x": x, "z": Z}).sieve_diagnostics().paths
    path = paths.set_index("size").loc[SIZES]
    return path["estimate"] - 1, path["se"]


def measure(s, replicates, rng):
    """By size; and the bias's power of m + 1, from size 4 on, with its error."""
    coefficients = J ** -(s + 0.5)
    h = np.sqrt(2) * np.cos(2 * np.pi * np.outer(Z - 0.5, J)) @ coefficients
    biases, hits = [], []
    for u, e in rng.standard_normal((replicates, 2, N)):
        biases.append(errors(2 * h + u, h + u)[0])
        error, se = errors(2 * h + u + e, h + u)
        hits.append(error.abs() < 1.96 * se)
    biases, hits = pd.DataFrame(biases), pd.DataFrame(hits)
    omitted = np.array([np.sum(coefficients[m // 2 :] ** 2) for m in SIZES])
    table = {"s": s, "bias": biases.mean(), "bias_mcse": biases.sem()}
    table |= {"exact": omitted / (1 + omitted), "coverage": hits.mean(), "mcse": hits.sem()}
    slope = np.polyfit(np.log(SIZES[1:] + 1), np.eye(len(SIZES) - 1), 1)[0]
    tail = biases[SIZES[1:]]
    power = {"s": s, "Theorem 14": -2 * s, "power": np.log(tail.mean().abs()) @ slope}
    power["power_mcse"] = (tail / tail.mean() @ slope).sem()  # by the delta method
    return pd.DataFrame(table).reset_index(), power


def draw(table):
    figure, (left, right) = panels(2)
    for s, rows in table.groupby("s"):
        style = {"markersize": 4, "label": f"s = {s:g}"}
        bars = left.errorbar(SIZES + 1, rows["bias"], 2 * rows["bias_mcse"], fmt="o", **style)
        rate = np.array([bl.theory.smooth_truncation(m, s, nu=0).rho for m in SIZES])
        left.plot(SIZES + 1, rate * rows["exact"].iloc[-1] / rate[-1], "--", c=bars[0].get_color())
        right.errorbar(SIZES + 1, rows["coverage"], 2 * rows["mcse"], fmt="o-", **style)
    left.set(yscale="log", ylabel="Bias; dashes have Theorem 14's slope")
    right.set_ylabel("Coverage of the 95% interval")
    right.axhline(0.95, **RULE)
    for ax in (left, right):
        ax.set(xscale="log", xlabel="Terms in the sieve")
        ax.set_xticks(SIZES + 1, SIZES)
        ax.set_xticks([], minor=True)
    legend(figure, right)
    return figure


def main():
    page = Page(__doc__)
    replicates, rng = page.size(400, 5), np.random.default_rng(1)
    tables, powers = zip(*(measure(s, replicates, rng) for s in SMOOTHNESS), strict=True)
    table, powers = pd.concat(tables, ignore_index=True), pd.DataFrame(powers)
    found = [
        f"{stated(row, 'power')} at s = {row['s']:g}, against {row['Theorem 14']:g}"
        for _, row in powers.iterrows()
    ]
    rough = tables[0].iloc[-1]
    page.text(
        f"""Over {replicates} data sets of {N} rows, the bias from {SIZES[1]} terms on goes as m + 1
        to the power {"; ".join(found)}. With T the sum of the omitted coefficients' squares, the
        exact bias in a large sample is T / (1 + T), which is slower than the rate until T is small.
        At s = {rough["s"]:g}, even {SIZES[-1]} terms leave a coverage of {stated(rough)}."""
    )
    page.figure(draw(table), "sieve_bias", "Bias and coverage against the sieve's size")
    page.table(table.astype({"s": str}), digits=5)
    page.write()


if __name__ == "__main__":
    main()
