"""Time and memory of `model.intervals()` on two-way panels clustered by firm, beside pyfixest.

Each case runs in a process of its own, on one thread, and the best of two runs is kept. Times are
CPU seconds, from the table in memory to the intervals. pyfixest may live in another environment:

    python benchmarks/absorbed_speed.py --pyfixest other-venv/bin/python
"""

import argparse
import os
import resource
import subprocess
import sys
import time

import numpy as np
import pandas as pd

YEARS = 20
FORMULA = "y ~ x + z | firm + year"
THREADS = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "RAYON_NUM_THREADS")


def panel(firms: int, family: str, missing: float) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    firm, year = np.divmod(np.flatnonzero(rng.random(firms * YEARS) >= missing), YEARS)
    effect, n = rng.normal(size=firms)[firm], len(firm)
    x, z = rng.normal(size=(2, n)) + effect / 2
    eta = 0.3 * x - 0.2 * z + effect / 2 + year / YEARS
    y = rng.poisson(np.exp(eta)) if family == "poisson" else eta + rng.normal(size=n)
    return pd.DataFrame({"firm": firm, "year": year, "x": x, "z": z, "y": y})


def ours(table: pd.DataFrame, family: str) -> float:
    import bayeslin as bl

    return bl.Model(FORMULA, table, family=family, cluster="firm").intervals()["upper"]["x"]


def theirs(table: pd.DataFrame, family: str) -> float:
    import pyfixest

    fit = pyfixest.fepois if family == "poisson" else pyfixest.feols
    return fit(FORMULA, table, vcov={"CRV1": "firm"}).confint().loc["x"].iloc[1]


def measure(package: str, family: str, firms: str, missing: str) -> None:
    run, times = ours if package == "bayeslin" else theirs, []
    run(panel(200, family, 0.1), family)  # imports and compiling are not timed
    table = panel(int(firms), family, float(missing))
    for _ in range(2):
        start = time.process_time()
        upper = run(table, family)
        times.append(time.process_time() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{package:9} {family:9} {len(table):>9,} {min(times):7.2f} {peak:7.2f} {upper:9.5f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pyfixest", help="a Python that has it; without one, it is left out")
    parser.add_argument("--family", choices=["gaussian", "poisson"], default="gaussian")
    parser.add_argument("--case", nargs=4, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.case:
        return measure(*options.case)
    print("package   family         rows seconds peak GB upper end", flush=True)
    cases = [("bayeslin", firms, 0.0) for firms in (12_500, 25_000)]
    packages = ["bayeslin", *["pyfixest"] * bool(options.pyfixest)]
    cases += [(each, *size) for size in [(50_000, 0.0), (62_500, 0.2)] for each in packages]
    for package, firms, missing in cases:
        python = sys.executable if package == "bayeslin" else options.pyfixest
        command = [python, __file__, "--case", package, options.family, str(firms), str(missing)]
        subprocess.run(command, env=os.environ | dict.fromkeys(THREADS, "1"), check=True)
    return None


if __name__ == "__main__":
    main()
