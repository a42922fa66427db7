"""A coverage replicate on real tables, on one core: the fast engine against nutpie.

Run: python benchmarks/wide.py --reference ../shared/reference

A replicate forms every kind of interval, the recommended one included. nutpie is compiled once, and
its compiling is left out. It draws one chain of 1,000 on the table itself, with any smooth already
sized: first in the data's own coordinates, then whitened by bayeslin's fit, which it gets for free.
The error is the root mean square, in posterior sds, of the gaps between the replicates' 95%
endpoints and those of full fits to the same data sets, whose own error is about 0.01.
"""

import argparse
import compileall
import json
import os
import re
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from designs import cpu_seconds
from wide_models import SETS

import bayeslin as bl

PILOT, REPLICATES, SECONDS = 128, (512, 2048), 10
"""A study is timed at about a report's length, or at a quarter of it if it would take this long."""
COMPARED = 24
RESAMPLED = 10
"""A report resamples only with this many rows for each parameter."""


def study(model, truth, replicates):
    return bl.coverage(model, truth, replicates=replicates, seed=1, n_jobs=1, progress=False)


def replicate_cost(model, truth):
    """Milliseconds a replicate, and the percentage of them that needed NUTS."""
    pilot = cpu_seconds(lambda: study(model, truth, PILOT), 1) / PILOT
    count, studies = REPLICATES[pilot * REPLICATES[1] < SECONDS], []
    seconds = cpu_seconds(lambda: studies.append(study(model, truth, count)), 1)
    needed = 100 * (studies[0].replicates["engine"] == "nuts").mean()
    if needed:  # its imports and compiling are left out, as nutpie's are
        seconds = cpu_seconds(lambda: study(model, truth, count), 1)
    return 1e3 * seconds / count, needed


def endpoint_error(model):
    found = study(model, "fitted", COMPARED)
    rows = found.replicates.query("interval == 'credible'").set_index(["replicate", "target"])
    gaps = []
    for i in range(COMPARED):
        again = model.with_data(found.data(i))
        # A replicate keeps the cap that the user's own events set, so a few differ in size.
        if again.sizes and sum(again.sizes.values()) != rows.loc[i, "sieve_size"].iloc[0]:
            continue
        full = again.fit("fast", seed=2).summary().loc[model.targets]
        ends = rows.loc[i].loc[model.targets, ["lower", "upper"]].to_numpy()
        gaps.append((ends - full[["lower", "upper"]].to_numpy()) / full[["sd"]].to_numpy())
    return float(np.sqrt(np.mean(np.square(gaps))))


def nutpie_cost(model):
    """Milliseconds a chain: in the data's coordinates, and whitened."""
    import nutpie

    graph = model.to_pymc()
    whitened = plain = nutpie.compile_pymc_model(graph)
    # A mixture can only be sampled whitened.
    if "root" in graph.named_vars and (root := graph["root"].get_value()).ndim == 2:
        plain = whitened.with_data(root=np.diag(np.linalg.norm(root, axis=1)))

    def chain(compiled):
        options = {"draws": 1000, "chains": 1, "seed": 1, "progress_bar": False}
        return 1e3 * cpu_seconds(lambda: nutpie.sample(compiled, **options), 2)

    return [chain(plain), chain(whitened)]


def report_seconds(case, table):
    """Wall and CPU time of the default `bayeslin report`; NaN if only the API can ask for it."""
    if not all(isinstance(value, str) for value in case.options.values()):
        return np.nan, np.nan
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder, "table.csv"), index=False)
        options = {"family": case.family, "seed": 1, "output": path.with_suffix(".html")}
        flags = [f"--{k.replace('_', '-')}={v}" for k, v in (options | case.options).items()]
        command = [sys.executable, "-m", "bayeslin", "report", path, case.formula, *flags]
        start = os.times()
        subprocess.run(command, check=True, capture_output=True)
        end = os.times()
    busy = end.children_user + end.children_system - start.children_user - start.children_system
    return end.elapsed - start.elapsed, busy


def measure(case, table, asked, peers):
    model = case.model(table)
    row = {"model": case.name, "rows": model.n_obs}
    row["ms"], row["NUTS %"] = replicate_cost(model, "fitted")
    if "resample" not in asked.skip and model.n_obs >= RESAMPLED * len(model.parameters):
        row["resample ms"] = replicate_cost(model, "resample")[0]
    if "error" not in asked.skip:
        row["error"] = endpoint_error(model)
    if "nutpie" not in asked.skip and case.name not in peers:
        peers[case.name] = nutpie_cost(model)
    row["nutpie ms"], whitened = peers.get(case.name, (np.nan, np.nan))
    row["times"], row["times whitened"] = row["nutpie ms"] / row["ms"], whitened / row["ms"]
    if "report" not in asked.skip:
        row["report s"], row["its CPU s"] = report_seconds(case, table)
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--reference", type=Path, help="the folder of tables that do not ship")
    parser.add_argument("--only", default="", help="a regular expression for the models' names")
    parser.add_argument("--set", nargs="+", default=list(SETS), choices=SETS)
    parser.add_argument("--peers", type=Path, help="a JSON file that keeps nutpie's timings")
    parts = ["resample", "error", "nutpie", "report"]
    parser.add_argument("--skip", nargs="+", default=[], choices=parts)
    asked = parser.parse_args()
    compileall.compile_dir(bl.__path__[0], quiet=1)  # as pip does for any but a checkout
    warnings.simplefilter("ignore", bl.BayeslinWarning)
    peers = json.loads(asked.peers.read_text()) if asked.peers and asked.peers.exists() else {}
    rows = []
    for case in (case for name in asked.set for case in SETS[name]):
        if not re.search(asked.only, case.name):
            continue
        if (table := case.table(asked.reference)) is None:
            print(f"{case.name}: skipped, as {case.source} is absent", file=sys.stderr)
            continue
        rows.append(row := measure(case, table, asked, peers))
        figures = (f"{key} {value:.3g}" for key, value in list(row.items())[2:])
        print(f"{case.name:26}", *figures, sep="; ", flush=True)
        if asked.peers:
            asked.peers.write_text(json.dumps(peers))
    if rows:
        summary = pd.DataFrame(rows).set_index("model").agg(["min", "median", "max"])
        print(summary.to_string(float_format="{:.3g}".format))


if __name__ == "__main__":
    main()
