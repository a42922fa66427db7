"""A Gaussian partially linear replicate at n = 1000, size selection included, against mgcv's REML.

Run: python benchmarks/sieve_speed.py   (needs Rscript with mgcv, such as Debian's r-cran-mgcv)
"""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from designs import cpu_seconds

import bayeslin as bl

MGCV = """
tables <- split(read.csv(commandArgs(TRUE)), ~ replicate)
run <- function() for (t in tables) mgcv::gam(y ~ x + s(z), data = t, method = "REML")
cat(min(replicate(3, sum(system.time(run())[1:2]))) / length(tables))
"""

if __name__ == "__main__":
    table = bl.scenarios.confounded(np.random.default_rng(1), n=1000)[0]
    model = bl.Model("y ~ x + s(z)", table)
    options = {"seed": 1, "n_jobs": 1, "progress": False}
    study = bl.coverage(model, replicates=20, **options)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "replicates.csv"
        pd.concat(study.data(i).assign(replicate=i) for i in range(20)).to_csv(path, index=False)
        one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
        theirs = float(subprocess.check_output(["Rscript", "-e", MGCV, path], env=one_thread))
    print(f"mgcv: {theirs * 1e3:.2f} ms")
    for truth in ("fitted", "resample"):
        ours = cpu_seconds(lambda t=truth: bl.coverage(model, t, replicates=1024, **options)) / 1024
        print(f"bayeslin, {truth}: {ours * 1e3:.3f} ms, {theirs / ours:.1f} times as fast")
