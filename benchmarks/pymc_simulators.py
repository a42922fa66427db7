"""How often the test of a PyMC model's simulator refuses a right model, and a weighted one.

Run: python benchmarks/pymc_simulators.py [SEEDS]

A study always runs the test from one seed. Here each model is tested from many.
"""

import sys

import numpy as np
import pymc as pm

from bayeslin.errors import InputError
from bayeslin.models.pymc.problem import PymcProblem
from bayeslin.models.pymc.sources import truth_at

X = np.linspace(-1, 1, 30)
GROUP = np.arange(30) % 6
ONES = np.ones(30, int)


def line():
    return pm.Normal("a", 0, 5) + pm.Normal("b", 0, 5) * X


def scale():
    return pm.HalfNormal("s", 2)


def weighted(spread):
    """Weights with a mean of one, so that only their spread shows."""
    weights = 1 + spread * (-1) ** np.arange(30)

    def logp(y, mean):
        return weights * pm.logp(pm.Normal.dist(mean), y)

    def random(mean, rng=None, size=None):
        return rng.normal(mean, 1, size)

    return pm.CustomDist("y", line(), logp=logp, random=random, observed=X)


MODELS = {
    "normal, 2 rows": lambda: pm.Normal("y", pm.Normal("a"), scale(), observed=[0, 1]),
    "Cauchy, 3 rows": lambda: pm.Cauchy("y", pm.Normal("a", 0, 10), scale(), observed=[0, 1, 2]),
    "Laplace": lambda: pm.Laplace("y", line(), scale(), observed=X),
    "logistic": lambda: pm.Bernoulli("y", logit_p=line(), observed=ONES),
    "Poisson, 1 event in 100 data sets": lambda: pm.Poisson(
        "y", pm.math.exp(pm.Flat("a") + pm.Flat("b") * X - 8), observed=ONES
    ),
    "Poisson, 1 event in 5": lambda: pm.Poisson("y", pm.math.exp(line() - 5), observed=ONES),
    "gamma, shape 0.3": lambda: pm.Gamma("y", 0.15 * scale(), pm.math.exp(line()), observed=ONES),
    "hierarchy": lambda: pm.Normal(
        "y", line() + scale() * pm.Normal("z", shape=6)[GROUP], 1, observed=X
    ),
    "censored": lambda: pm.Censored(
        "y", pm.Exponential.dist(pm.math.exp(line())), None, np.linspace(1, 2, 30), observed=ONES
    ),
    "uniform up to a parameter": lambda: pm.Uniform("y", 0, scale(), observed=X**2),
    "wrong: weights of 1 +- 0.4": lambda: weighted(0.4),
    "wrong: weights of 1 +- 0.6": lambda: weighted(0.6),
}


def refusals(build, seeds):
    with pm.Model() as model:
        build()
    problem = PymcProblem.of(model, None)
    functions, count = problem.density.functions, 0
    for seed in range(seeds):
        try:
            truth_at("given", functions, problem.targets, functions.graph.starts[0], seed)
        except InputError:
            count += 1
    return count


if __name__ == "__main__":
    seeds = int(sys.argv[1]) if sys.argv[1:] else 40
    for name, build in MODELS.items():
        print(f"{name}: refused {refusals(build, seeds)} of {seeds}", flush=True)
