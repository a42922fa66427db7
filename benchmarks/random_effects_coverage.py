"""How often 95% intervals cover in nested and crossed models of binary outcomes and counts.

The designs are small and hard. Every replicate draws new effects and new responses, and one with no
interval counts as a miss. `--only` is a regular expression for the designs' names.
"""

import argparse
import re
import warnings

import numpy as np
import pandas as pd

import bayeslin as bl

SLOPE = 0.5


def nested(sites, wards, rows, rng):
    """With a pair of `rows`, the wards' sizes run from one to the other."""
    sizes = np.geomspace(np.min(rows), np.max(rows), sites * wards).round().astype(int)
    ward = np.repeat(np.arange(sites * wards), rng.permutation(sizes))
    return pd.DataFrame({"a": ward // wards, "b": ward})


def crossed(people, items, kept, rng):
    person, item = np.divmod(np.flatnonzero(rng.random(people * items) < kept), items)
    return pd.DataFrame({"a": item, "b": person})


DESIGNS = {  # the layout, the family, whether x varies by row or by a, the intercept and the sds
    "binary, 6 sites of 3 wards of 5": ((nested, 6, 3, 5), "binomial", "a", -0.5, 1.0, 0.7),
    "binary, 10 sites of 4 pairs": ((nested, 10, 4, 2), "binomial", "row", -0.5, 1.0, 1.5),
    "counts, 6 sites of 3 unequal wards": ((nested, 6, 3, (2, 12)), "poisson", "a", 0.0, 0.8, 0.5),
    "binary, 15 people by 6 items": ((crossed, 15, 6, 1), "binomial", "a", -0.5, 1.0, 1.0),
    "binary, 25 people by 4 items": ((crossed, 25, 4, 1), "binomial", "row", -1.0, 1.0, 1.5),
    "counts, 12 people by 6 items": ((crossed, 12, 6, 0.7), "poisson", "a", -0.5, 0.7, 0.7),
}


def study(design, replicates):
    (layout, *sizes), family, varies, intercept, *sds = design
    rng = np.random.default_rng(1)
    table = layout(*sizes, rng)
    table["x"] = table["a"] % 2 if varies == "a" else rng.normal(size=len(table))
    table["y"] = rng.integers(2, size=len(table))  # a study at a given truth needs only the design
    model = bl.Model("y ~ x + (1 | a) + (1 | b)", table, family=family, target="x")
    truth = {"Intercept": intercept, "x": SLOPE}
    truth |= {f"sd(Intercept | {name})": sd for name, sd in zip("ab", sds, strict=True)}
    return bl.coverage(model, truth, replicates=replicates, seed=1, n_jobs=1, progress=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--replicates", type=int, default=1000)
    parser.add_argument("--only", default="")
    asked = parser.parse_args()
    warnings.simplefilter("ignore", bl.BayeslinWarning)
    for name in (name for name in DESIGNS if re.search(asked.only, name)):
        found = study(DESIGNS[name], asked.replicates).summary()
        figures = (f"{x.interval} {x.coverage:.3f} ({x.mcse:.3f})" for x in found.itertuples())
        print(f"{name:36}", *figures, sep="  ", flush=True)


if __name__ == "__main__":
    main()
