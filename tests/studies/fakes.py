"""A fitter with no statistics in it, and a way to run it."""

import os
import time
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from bayeslin.inference.streams import stream
from bayeslin.studies.executor import Runner


@dataclass
class FakeJob:
    """Like the real engine's, its rows depend a little on the size of the batch."""

    batch_size: int = 8
    broken: tuple = ()
    pause: float = 0.0
    first_pause: float = 0.0
    calls: list = field(default_factory=list)

    def __call__(self, replicates):
        time.sleep(self.pause if self.calls else self.first_pause)
        self.calls.append(replicates)
        if guilty := [each for each in replicates if each in self.broken]:
            raise ZeroDivisionError(f"replicate {min(guilty)}")
        z = np.array([stream(1, 0, each).normal() for each in replicates]) + 1e-9 * len(replicates)
        columns = {
            "replicate": replicates,
            "target": "mu",
            "interval": "credible",
            "engine": "exact",
        }
        columns |= {"lower": z - 1.96, "upper": z + 1.96, "true_value": 0.0, "estimate": z}
        return pd.DataFrame(columns | {"pid": os.getpid(), "call": len(self.calls)})


def run(job, replicates, *, traced=False, enough=None, **options):
    runner = Runner.checked(replicates, **{"seed": 1, "n_jobs": 1} | options)
    rows = runner.run([job], lambda: {"kind": "fake"}, enough)
    return rows if traced else rows.drop(columns=["pid", "call"])


def normal_mean(rng, n=10, mu=0.0):
    return pd.DataFrame({"y": rng.normal(mu, 1, n)}), {"Intercept": mu}


def z_interval(table):
    half = 1.959964 / len(table) ** 0.5
    return table["y"].mean() - half, table["y"].mean() + half
