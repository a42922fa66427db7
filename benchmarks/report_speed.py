"""The whole report on NHEFS as a process, against Bambi's default fit alone.

Run on an idle machine: python benchmarks/report_speed.py   (needs `pip install bambi`)

Each command runs three times, and its best wall time counts, so compile caches are warm.
"""

import compileall
import subprocess
import sys
import tempfile
import time

import bayeslin

FORMULA = "death ~ qsmk + sex + race + age + smokeyrs + wt71"
BAMBI = f"""
import bambi, bayeslin
bambi.Model({FORMULA!r}, bayeslin.datasets.load("nhefs"), family="bernoulli").fit(random_seed=1)
"""
REPORT = ["-m", "bayeslin", "report", "nhefs", FORMULA, "--family", "binomial", "--seed", "1"]
COMMANDS = {
    "Bambi's fit": ["-c", BAMBI],
    "report": [*REPORT, "-o", "report.html"],
    "report --method fast": [*REPORT, "-o", "report.html", "--method", "fast"],
    "--help": ["-m", "bayeslin", "--help"],
}


def wall_seconds(arguments: list[str], folder: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    compileall.compile_dir(bayeslin.__path__[0], quiet=1)  # as pip does for any but a checkout
    with tempfile.TemporaryDirectory() as folder:
        best = {k: min(wall_seconds(v, folder) for _ in range(3)) for k, v in COMMANDS.items()}
    for name, seconds in best.items():
        print(f"{name:22} {seconds:6.2f} s  {seconds / best["Bambi's fit"]:.2f} of Bambi's")
