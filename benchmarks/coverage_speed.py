"""One coverage replicate on one core: the fast engine against NumPyro's and nutpie's NUTS.

Run: python benchmarks/coverage_speed.py   (needs `pip install numpyro`)

Every coefficient but the intercept is a target. The peers get the same data sets and priors, and
their compilation is left out. Errors are root mean squares of the 95% endpoints, in posterior
sds, against four NUTS chains of 5,000 draws on each of six data sets. That reference
has an error of about 0.02 itself, which the figures include.
"""

import os
import warnings

if hasattr(os, "sched_setaffinity"):  # before any library counts the cores
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import nutpie
import pymc as pm
from designs import cpu_seconds, regression
from numpyro.infer import MCMC, NUTS

import bayeslin as bl

CASES = [
    ("binomial", 200, 8, "given"),
    ("binomial", 500, 10, "given"),
    ("binomial", 2000, 30, "given"),
    ("binomial", 500, 10, "resample"),
    ("binomial", 120, 4, "given"),
    ("binomial", 800, 17, "given"),
    ("binomial", 6000, 6, "given"),
    ("poisson", 500, 10, "given"),
    ("negative_binomial", 500, 10, "given"),
    ("student_t", 500, 10, "given"),
]
DATA_SETS, REPLICATES = 6, 2048


def numpyro_model(family, x, y):
    flat = dist.ImproperUniform(dist.constraints.real, (), (x.shape[1],))
    eta = x @ numpyro.sample("beta", flat)
    if family == "binomial":
        noise = dist.Bernoulli(logits=eta)
    elif family == "poisson":
        noise = dist.Poisson(jnp.exp(eta))
    elif family == "negative_binomial":
        noise = dist.NegativeBinomial2(jnp.exp(eta), numpyro.sample("shape", dist.LogNormal(1, 3)))
    else:
        log_sigma = numpyro.sample("log_sigma", dist.ImproperUniform(dist.constraints.real, (), ()))
        noise = dist.StudentT(
            1 + numpyro.sample("nu", dist.LogNormal(2, 1.5)), eta, jnp.exp(log_sigma)
        )
    numpyro.sample("y", noise, obs=y)


def with_numpyro(family, xs, ys):
    """Seconds a replicate under `jit` and `lax.map`, and the slopes' endpoints."""

    def one(arguments):
        key, x, y = arguments
        kernel = NUTS(lambda x, y: numpyro_model(family, x, y))
        mcmc = MCMC(kernel, num_warmup=300, num_samples=1000, progress_bar=False)
        mcmc.run(key, x, y)
        return mcmc.get_samples()["beta"]

    run = jax.jit(lambda *batch: jax.lax.map(one, batch))
    batch = (jax.random.split(jax.random.key(0), len(xs)), jnp.array(xs), jnp.array(ys))
    ends = np.quantile(run(*batch)[..., 1:], [0.025, 0.975], axis=1)
    return cpu_seconds(lambda: run(*batch).block_until_ready(), 2) / len(xs), ends


def with_nutpie(xs, ys):
    """Seconds a logistic replicate, compiled once and given new data by `with_data`."""
    with pm.Model() as model:
        eta = pm.Data("x", xs[0]) @ pm.Flat("beta", shape=xs.shape[2])
        pm.Bernoulli("outcome", logit_p=eta, observed=pm.Data("y", ys[0]))
    compiled = nutpie.compile_pymc_model(model)

    def run():
        for x, y in zip(xs, ys, strict=True):
            nutpie.sample(
                compiled.with_data(x=x, y=y), draws=1000, chains=1, seed=1, progress_bar=False
            )

    return cpu_seconds(run, 2) / len(xs)


def compare(family, n, p, truth):
    model, values = regression(family, n, p)
    options = {
        "truth": values if truth == "given" else truth,
        "seed": 1,
        "n_jobs": 1,
        "progress": False,
    }
    study = bl.coverage(model, replicates=DATA_SETS, **options)
    ours = cpu_seconds(lambda: bl.coverage(model, replicates=REPLICATES, **options)) / REPLICATES

    tables = [study.data(i) for i in range(DATA_SETS)]
    xs = np.array([np.column_stack([np.ones(n), table[model.targets]]) for table in tables])
    ys = np.array([table["y"] for table in tables])
    fits = [model.with_data(table).fit(seed=1, draws=5000).summary()[1:] for table in tables]
    exact, sd = (
        np.array([fit[columns].T for fit in fits]).swapaxes(0, 1)
        for columns in (["lower", "upper"], ["sd"])
    )
    rows = study.replicates.query("interval == 'credible' and replicate < @DATA_SETS")
    ends = rows[["lower", "upper"]].to_numpy().T.reshape(exact.shape)
    theirs, their_ends = with_numpyro(family, xs, ys)
    result = {
        "case": f"{family} ({n}, {p}), {truth}",
        "ms": ours * 1e3,
        "error": np.sqrt((((ends - exact) / sd) ** 2).mean()),
        "numpyro ms": theirs * 1e3,
        "its error": np.sqrt((((their_ends - exact) / sd) ** 2).mean()),
        "times numpyro": theirs / ours,
    }
    if (family, n, p, truth) in CASES[:3]:
        seconds = with_nutpie(xs, ys)
        result |= {"nutpie ms": seconds * 1e3, "times nutpie": seconds / ours}
    return result


if __name__ == "__main__":
    warnings.simplefilter("ignore", bl.BayeslinWarning)
    for case in CASES:
        figures = compare(*case)
        print(
            figures.pop("case"), *(f"{k} {v:.3g}" for k, v in figures.items()), sep="; ", flush=True
        )
