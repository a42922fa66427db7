"""One coverage replicate of a user's PyMC model, on one core, against nutpie compiled once.

Run: python benchmarks/pymc_speed.py [NAME ...]

Both get the same data sets. nutpie runs one chain of 1,000 draws after its default tuning, with
new data by `with_data`. Compiling is left out of both, and our start-up is given apart: reading
and compiling the model, and testing its simulator. Errors are root mean squares of the 95%
endpoints of every default target, in posterior sds on the unconstrained scale, against plain
importance sampling with an error of 0.01, which they include. Where that fails, as in a funnel, the
replicates' own sampler is run to the same error.
"""

import os
import sys
import time

if hasattr(os, "sched_setaffinity"):  # before any library counts the cores
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

import numpy as np
import nutpie
import pymc as pm

from bayeslin.inference.effort import FIT
from bayeslin.inference.fitting import fit_batch
from bayeslin.inference.streams import stream
from bayeslin.models.pymc.problem import PymcProblem
from bayeslin.studies.jobs import Job, Trial
from bayeslin.studies.models import ModelMethod

DATA_SETS, BATCHES = 8, 2


def line(x, y):
    mean = pm.Normal("a", 0, 10) + pm.Normal("b", 0, 10) * x[:, 0]
    pm.Normal("y", mean, pm.HalfNormal("s", 5), observed=y)


def robust(x, y):
    mean = pm.Normal("a", 0, 10) + pm.Normal("b", 0, 10) * x[:, 0]
    pm.StudentT("y", nu=4, mu=mean, sigma=pm.HalfNormal("s", 5), observed=y)


def logistic(x, y):
    eta = pm.Normal("a", 0, 5) + x @ pm.Normal("b", 0, 5, shape=x.shape[1])
    pm.Bernoulli("y", logit_p=eta, observed=y)


def counts(x, y):
    mean = pm.math.exp(pm.Normal("a", 0, 5) + pm.Normal("b", 0, 5) * x[:, 0])
    pm.NegativeBinomial("y", mu=mean, alpha=pm.Gamma("s", 2, 0.5), observed=y)


def saturation(x, y):
    dose = np.exp(1.5 * x[:, 0])
    mean = pm.Normal("a", 0, 10) * dose / (pm.LogNormal("b", 0, 2) + dose)
    pm.Normal("y", mean, pm.HalfNormal("s", 1), observed=y)


def squared(x, y):
    mean = pm.Normal("a", 0, 10) + pm.Normal("b", 0, 3) ** 2 * x[:, 0]
    pm.Normal("y", mean, pm.HalfNormal("s", 5), observed=y)


def mixture(x, y):
    share, means = pm.Beta("a", 2, 2), pm.Normal("b", 0, 5, shape=2, initval=[-1, 1])
    pm.NormalMixture("y", [share, 1 - share], means, pm.HalfNormal("s", 2), observed=y)


def schools(x, y):
    mean = pm.Normal("a", 0, 5) + pm.HalfCauchy("t", 5) * pm.Normal("z", shape=8)
    pm.Normal("y", mean, [15, 10, 16, 11, 9, 11, 10, 18], observed=y)


def groups(x, y):
    effects = pm.HalfNormal("t", 2) * pm.Normal("z", shape=5)
    mean = pm.Normal("a", 0, 10) + pm.Normal("b", 0, 10) * x[:, 0] + effects[np.arange(len(x)) % 5]
    pm.Normal("y", mean, pm.HalfNormal("s", 2), observed=y)


def unknown_tails(x, y):
    mean = pm.Normal("a", 0, 10) + pm.Normal("b", 0, 10) * x[:, 0]
    pm.StudentT("y", nu=pm.Gamma("nu", 2, 0.1), mu=mean, sigma=pm.HalfNormal("s", 5), observed=y)


def extra_zeros(x, y):
    mean = pm.math.exp(pm.Normal("a", 0, 3) + pm.Normal("b", 0, 3) * x[:, 0])
    pm.ZeroInflatedPoisson("y", psi=pm.Beta("p", 1, 1), mu=mean, observed=y)


def median_dose(x, y):
    a, b = pm.Normal("a", 0, 10), pm.Normal("b", 0, 10)
    pm.Deterministic("target", -a / b)
    pm.Bernoulli("y", logit_p=a + b * x[:, 0], observed=y)


Z = [0.3, -1.1, 1.4, -0.4, 0.1, 0.8, -1.5, 0.5]
CASES = {
    "line, 30 rows": (line, (30, 1), float, {"a": 1, "b": 2, "s": 1.5}),
    "line, 1000 rows": (line, (1000, 1), float, {"a": 1, "b": 2, "s": 1.5}),
    "Student, 50 rows": (robust, (50, 1), float, {"a": 1, "b": 2, "s": 1.5}),
    "logistic, 200 rows": (logistic, (200, 2), int, {"a": -0.5, "b": 0.7}),
    "negative binomial, 100 rows": (counts, (100, 1), int, {"a": 1.5, "b": 0.4, "s": 2}),
    "saturation curve, 40 rows": (saturation, (40, 1), float, {"a": 5, "b": 1, "s": 0.5}),
    "logistic, 500 rows, 10 parameters": (logistic, (500, 9), int, {"a": -0.5, "b": 0.3}),
    "two modes, 50 rows": (squared, (50, 1), float, {"a": 1, "b": 2, "s": 1.5}),
    "mixture, 100 rows": (mixture, (100, 1), float, {"a": 0.35, "b": [-2, 2], "s": 1}),
    "eight schools": (schools, (8, 1), float, {"a": 4, "t": 4, "z": Z}),
    "5 groups of 10": (groups, (50, 1), float, {"a": 1, "b": 1, "t": 1, "s": 1, "z": Z[:5]}),
    "unknown tails, 40 rows": (unknown_tails, (40, 1), float, {"a": 1, "b": 2, "s": 1.5, "nu": 4}),
    "extra zeros, 80 rows": (extra_zeros, (80, 1), int, {"a": 0.7, "b": 0.4, "p": 0.7}),
    "median dose, 80 rows": (median_dose, (80, 1), int, {"a": 0.5, "b": 2}),
}


def timed(function):
    start = time.process_time()
    result = function()
    return time.process_time() - start, result


def compare(body, shape, dtype, truth):
    with pm.Model() as model:
        body(np.random.default_rng(0).normal(size=shape), pm.Data("data", np.ones(shape[0], dtype)))
    target = "target" if model.deterministics else None
    start_up, (problem, source) = timed(lambda: PymcProblem.of(model, target).simulation(truth))
    method, size = ModelMethod(problem, "fast", joint=True), problem.batch_size
    job = Job(source, {"": method}, 1, 0.95, size)
    job(range(size))
    ours = timed(lambda: [job(range(k * size, (k + 1) * size)) for k in range(BATCHES)])[0]
    ours /= BATCHES * size

    rngs = [stream(1, 0, each) for each in range(DATA_SETS)]
    batch, values = source.draw(rngs)
    fits = method.fit(Trial(batch, values, range(DATA_SETS), 0.95, {}, lambda: rngs))
    ends, stated = np.array(fits.marginals.interval(0.95)), fits.marginals.error.copy()
    fits = fit_batch(problem.estimates(batch, FIT), problem.targets, rngs, "fast", FIT)
    own = fits.marginals.take(np.arange(DATA_SETS))
    fits.refine(np.ones(DATA_SETS, bool), FIT.tolerance, rngs)
    failed = np.flatnonzero(np.sqrt((fits.marginals.error**2).mean(axis=1)) > FIT.tolerance)
    fits.marginals.put(failed, own.take(failed))
    exact, sd = np.array(fits.marginals.interval(0.95)), fits.marginals.sd

    compiled = nutpie.compile_pymc_model(model)

    def sample(y):
        options = {"chains": 1, "seed": 1, "progress_bar": False, "store_unconstrained": True}
        trace = nutpie.sample(compiled.with_data(data=y), draws=1000, **options)
        return trace.sample_stats["unconstrained_draw"].values[0]

    sample(*batch.densities.data[0])
    theirs, draws = timed(lambda: [sample(y) for (y,) in batch.densities.data])
    their_ends = np.quantile(problem.targets.value(np.array(draws)), [0.025, 0.975], axis=1)
    return {
        "start-up s": start_up,
        "ms": 1e3 * ours,
        "error": np.sqrt((((ends - exact) / sd) ** 2).mean()),
        "stated error": np.sqrt((stated**2).mean()),
        "nutpie ms": 1e3 * theirs / DATA_SETS,
        "its error": np.sqrt((((their_ends - exact) / sd) ** 2).mean()),
        "times nutpie": theirs / DATA_SETS / ours,
    }


if __name__ == "__main__":
    for name, case in CASES.items():
        if any(word in name for word in sys.argv[1:] or [""]):
            print(name, *(f"{k} {v:.3g}" for k, v in compare(*case).items()), sep="; ", flush=True)
