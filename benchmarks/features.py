"""Wall time of every public feature, through the API and the command line, small and large.

Run on an idle machine: python benchmarks/features.py
"""

import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import bayeslin as bl

FORMULA = "y ~ dose + arm + s(age)"


def table_of(n: int) -> pd.DataFrame:
    rng = np.random.default_rng(n)
    age, dose = rng.uniform(20, 80, n), rng.normal(size=n)
    y = rng.poisson(np.exp(0.3 * dose + np.sin(age / 15)))
    return pd.DataFrame({"y": y, "dose": dose, "age": age, "arm": rng.choice(list("abc"), n)})


def timings(n: int, folder: Path) -> dict[str, float]:
    seconds = {}

    def timed[T](name: str, task: Callable[[], T]) -> T:
        start = time.perf_counter()
        result = task()
        seconds[name] = time.perf_counter() - start
        return result

    def command(name: str, *arguments: str) -> None:
        line = [sys.executable, "-m", "bayeslin", name, *arguments]
        timed(f"bayeslin {name}", lambda: subprocess.run(line, check=True, capture_output=True))

    table, path = table_of(n), str(folder / "table.csv")
    table.to_csv(path, index=False)
    model = timed(
        "Model, from a CSV", lambda: bl.Model(FORMULA, path, family="poisson", target="dose")
    )
    timed("mle", lambda: model.mle().summary())
    fit = timed("fit, fast", lambda: model.fit("fast", seed=1))
    timed("fit, NUTS", lambda: model.fit(seed=1))
    timed("idata", lambda: fit.idata)
    timed("check", lambda: repr(bl.check(fit, seed=1)))
    timed(
        "bounds and sieve diagnostics",
        lambda: (model.bounds().summary(), model.sieve_diagnostics().summary()),
    )
    timed("coverage", lambda: bl.coverage(model, seed=1, progress=False))
    report = timed("report", lambda: bl.report(fit, progress=False))
    timed("report.save", lambda: report.save(folder / "report.html"))
    timed("predict", lambda: fit.predict(table))
    timed("effects", fit.effects)
    timed("save and load", lambda: (fit.save(folder / "fit.nc"), bl.load(folder / "fit.nc")))
    timed("cutoff.select", lambda: bl.cutoff.select(table["dose"], sigma=1))
    command(
        "report",
        path,
        FORMULA,
        "--family",
        "poisson",
        "--target",
        "dose",
        "--method",
        "fast",
        "--seed",
        "1",
    )
    command("cutoff", path, "--column", "dose", "--sigma", "1")
    script = folder / "design.py"
    script.write_text(
        "from bayeslin.scenarios import glm as scenario\n"
        f"grid = {{'n': [{n}]}}\nmethods = {{'all': 'y ~ .'}}\n"
    )
    command("study", str(script), "--seed", "1")
    return seconds


if __name__ == "__main__":
    warnings.simplefilter("ignore", bl.BayeslinWarning)
    with tempfile.TemporaryDirectory() as folder:
        timings(100, Path(folder))  # pays for the imports
        columns = {f"{n:,} rows": timings(n, Path(folder)) for n in (300, 10_000)}
    print(pd.DataFrame(columns).round(2))
