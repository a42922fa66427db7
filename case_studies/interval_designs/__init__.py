"""The designs on which `recommended_intervals.py` measures intervals. The target is always `x`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from formulaic import model_matrix
from scipy.special import expit, ndtr

import bayeslin as bl
from interval_designs import responses as r
from interval_designs import tables as t

MEANS = {
    "identity": lambda eta: eta,
    "log": np.exp,
    "inverse": np.reciprocal,
    "logit": expit,
    "probit": ndtr,
    "cloglog": lambda eta: -np.expm1(-np.exp(eta)),
}
LINKS = {
    "gaussian": "identity",
    "student_t": "identity",
    "logistic": "identity",
    "binomial": "logit",
}


@dataclass(frozen=True)
class Design:
    """Covariates, then a response around `slope * x + rest`."""

    covariates: Callable
    """(rng): a table with `x`, and with the rest of the predictor as `rest`."""
    slope: float
    response: Callable
    """(rng, mean, table)."""
    formula: str = "y ~ x + w"
    family: str = "gaussian"
    options: dict = field(default_factory=dict)
    right: bool = False
    """Whether the model is the true one, with independent rows."""
    sampled: bool = True
    """Whether to find the credible interval, which is slow where most data sets are separated."""
    sought: float = 0.935
    scales: dict = field(default_factory=dict)
    """Of a right model: its true scale and shape."""

    @property
    def link(self):
        return self.options.get("link", LINKS.get(self.family, "log"))

    def respond(self, rng, table):
        mean = MEANS[self.link](self.slope * table["x"].to_numpy() + table["rest"].to_numpy())
        return np.asarray(self.response(rng, mean, table), dtype=float)

    def draw(self, rng):
        table = self.covariates(rng)
        table = table.assign(y=self.respond(rng, table)).drop(columns="rest")
        return t.sampled(rng, table) if "sampling_weights" in self.options else table

    def with_truth(self, rng):
        """A model on new covariates, and the true value of each of its parameters."""
        table = self.covariates(rng)
        model = self.model(table.assign(y=self.respond(rng, table)).drop(columns="rest"))
        if self.formula == SMOOTH:
            return model, {"Intercept": 0, "x": self.slope, "s(z)": t.curve, **self.scales}
        x = model_matrix(self.formula.partition("~")[2], model.data.drop(columns="y"), context={})
        beta = np.linalg.lstsq(x, self.slope * table["x"] + table["rest"])[0]
        return model, dict(zip(model.parameters, [*beta, *self.scales.values()], strict=True))

    def model(self, table):
        return bl.Model(self.formula, table, family=self.family, target="x", **self.options)


Right = partial(Design, right=True)
Gaussian = partial(Right, response=r.gaussian, scales={"sigma": 1})
Student = partial(Right, response=r.student, family="student_t", scales={"sigma": 1, "nu": 3})
Gamma = partial(Right, response=r.gamma, family="gamma", scales={"shape": 2})
Logistic = partial(Design, response=r.binary, formula="y ~ .", family="binomial", right=True)
Counts = partial(Design, response=r.mixed_counts, family="poisson", sought=0.925)
Clustered = partial(Design, options={"cluster": "group"})
Survey = partial(
    Design,
    options={"cluster": "group", "strata": "stratum", "sampling_weights": "weight"},
    sought=0.93,
)
Batches = partial(Design, slope=0.5, formula="y | trials(size) ~ x", family="binomial")
DOUBLED, TRIPLED = (partial(r.beta_binomial, precision=each) for each in (28, 13.5))
SMOOTH, BIRTHS = "y ~ x + s(z)", "y ~ x + C(race) + smoke + ht + ui + age + ptl"

DESIGNS = {
    "Challenger at its MLE": Logistic(t.flights, -0.23216),
    "Birth weights, n = 189, p = 9": Logistic(t.births, -0.0152, formula=BIRTHS),
    "Logistic, n = 100, p = 10": Logistic(partial(t.normal, n=100, others=8, size=1.0), 0.7),
    "Logistic, n = 300, p = 30": Logistic(partial(t.normal, n=300, others=28, size=0.0), 1.5),
    "Logistic, 30 strata of 6": Logistic(t.strata, 0.7, formula="y ~ x + C(group)", sampled=False),
    "Probit, n = 60": Logistic(partial(t.normal, n=60, others=3), 0.7, options={"link": "probit"}),
    "Cloglog, n = 150, rare": Logistic(
        partial(t.normal, n=150, level=-2.2), 0.6, options={"link": "cloglog"}
    ),
    "Poisson, n = 30": Right(partial(t.normal, n=30), 0.4, r.poisson, family="poisson"),
    "Poisson, n = 100": Right(
        partial(t.normal, n=100, others=4), 0.4, r.poisson, "y ~ .", "poisson"
    ),
    "Negative binomial, n = 100": Right(
        partial(t.normal, n=100, level=1),
        0.4,
        r.mixed_counts,
        family="negative_binomial",
        scales={"shape": 1.5},
    ),
    "Gamma, n = 40": Gamma(partial(t.normal, n=40), 0.4),
    "Gamma, inverse link, n = 100": Gamma(
        partial(t.uniform, n=100, level=0.5), 1.0, options={"link": "inverse"}
    ),
    "Exponential, n = 100": Right(
        partial(t.normal, n=100), 0.4, partial(r.gamma, shape=1), family="exponential"
    ),
    "Gaussian, n = 100": Gaussian(partial(t.normal, n=100, others=4), 1.0, formula="y ~ ."),
    "Student noise, n = 30": Student(partial(t.normal, n=30), 1.0),
    "Student noise, n = 100": Student(partial(t.normal, n=100), 1.0),
    "Logistic noise, n = 40": Right(
        partial(t.normal, n=40), 1.0, r.logistic, family="logistic", scales={"sigma": 1}
    ),
    "Gaussian with a smooth, n = 200": Gaussian(partial(t.confounded, n=200), 0.5, formula=SMOOTH),
    "Logistic with a smooth, n = 400": Logistic(partial(t.confounded, n=400), 0.5, formula=SMOOTH),
    "Poisson with a smooth, n = 200": Right(
        partial(t.confounded, n=200), 0.5, r.poisson, SMOOTH, "poisson"
    ),
    "Mixed counts, n = 30": Counts(partial(t.normal, n=30, level=1), 0.3),
    "Mixed counts, n = 250": Counts(partial(t.normal, n=250, level=1), 0.5),
    "Mixed counts, lognormal x": Counts(partial(t.lognormal, n=100, level=0.7), 0.15),
    "Heteroskedastic, n = 50": Design(partial(t.normal, n=50), 1.0, r.fanned),
    "Heteroskedastic, lognormal x": Design(partial(t.lognormal, n=100), 1.0, r.fanned),
    "Logistic, wrong mean, n = 100": Logistic(partial(t.bent, n=100), 0.0, right=False),
    "Overdispersed trials, 20 rows": Design(
        partial(t.litters, n=20), 0.5, r.beta_binomial, "y | trials(size) ~ x + w", "binomial"
    ),
    "12 clusters of 30": Clustered(
        partial(t.trial, sizes=[30] * 12, treated=6), 1.0, partial(r.clustered, correlation=0.05)
    ),
    "A cluster of 400, and 29 of 5": Clustered(
        partial(t.trial, sizes=[400] + [5] * 29, treated=15),
        1.0,
        partial(r.clustered, correlation=0.5),
    ),
    "2 of 20 clusters treated": Clustered(
        partial(t.trial, sizes=[12] * 20, treated=2), 1.0, partial(r.clustered, correlation=0.3)
    ),
    "Two-way panel, 20 units": Clustered(
        t.panel, 1.0, r.random_walks, "y ~ x + C(group) + C(year)"
    ),
    "Binary, 8 unequal clusters": Clustered(
        partial(t.trial, sizes=t.unequal(8), treated=4, level=-0.7),
        0.5,
        r.clustered_binary,
        family="binomial",
    ),
    "Binary, 40 unequal clusters": Clustered(
        partial(t.trial, sizes=t.unequal(40), treated=20, level=-1.5),
        0.5,
        r.clustered_binary,
        family="binomial",
    ),
    "Counts, 8 unequal clusters": Clustered(
        partial(t.trial, sizes=t.unequal(8), treated=4, level=0.5),
        0.3,
        r.clustered_counts,
        family="poisson",
    ),
    "Counts, 24 unequal clusters": Clustered(
        partial(t.trial, sizes=t.unequal(24), treated=12, level=0.5),
        0.3,
        r.clustered_counts,
        family="poisson",
    ),
    "Survey, 6 strata of 4 clusters": Survey(
        partial(t.population, count=6, per_stratum=4), 0.5, partial(r.clustered, correlation=0.2)
    ),
    "Binary survey, 15 strata of 2": Survey(
        partial(t.population, count=15, per_stratum=2, level=-1.5),
        0.5,
        r.clustered_binary,
        family="binomial",
    ),
    "Logistic, n = 15": Logistic(partial(t.normal, n=15), 0.7, sampled=False),
    "Two arms of 30, about 3 events each": Logistic(
        partial(t.arms, n=60, level=-2.4), 0.4, sampled=False
    ),
    "Negative binomial, n = 24, mostly zeros": Right(
        partial(t.arms, n=24, level=0),
        0.7,
        partial(r.mixed_counts, shape=0.3),
        "y ~ x",
        "negative_binomial",
        sampled=False,
    ),
    "Trials, 6 rows": Batches(partial(t.batches, sizes=[30] * 6), response=r.binomial, right=True),
    "Trials, 6 rows, variance doubled": Batches(
        partial(t.batches, sizes=[30] * 6), response=DOUBLED
    ),
    "Trials, 6 rows, variance tripled": Batches(
        partial(t.batches, sizes=[30] * 6), response=TRIPLED
    ),
    "Overdispersed trials, 8 rows of 20 to 120": Batches(
        partial(t.batches, sizes=[20, 30, 40, 50, 60, 80, 100, 120]), response=DOUBLED
    ),
    "Trials, 4 rows, variance tripled": Batches(
        partial(t.batches, sizes=[30] * 4), response=TRIPLED
    ),
}
