"""`Model`: a formula, a table and a family."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayeslin.api.fits import Fit
from bayeslin.api.intervals import interval_table
from bayeslin.arguments import checked_level, checked_seed, one_of, whole
from bayeslin.data.tables import read_table
from bayeslin.errors import InputError, warn
from bayeslin.inference.effort import FIT
from bayeslin.inference.fitting import METHODS
from bayeslin.inference.waiting import waiting
from bayeslin.models.absorbed.problem import AbsorbedRegression
from bayeslin.models.formulas import formula_problem
from bayeslin.models.regression.panov.regularity import regularity_of
from bayeslin.models.regression.panov.sieves import sieve_paths
from bayeslin.models.regression.problem import Regression
from bayeslin.models.traits import from_arrays
from bayeslin.priors import PriorLike
from bayeslin.results.display import Card, Displayed
from bayeslin.results.mle import Mle
from bayeslin.results.theories import Bounds, SieveDiagnostics, centre_of
from bayeslin.targets import TargetLike

if TYPE_CHECKING:
    import pymc

MAX_DRAWS = 1_000_000
MAX_CHAINS = 64


class Model(Displayed):
    """A Bayesian regression: generalised linear, or partially linear with `s(z)` terms.

    Args:
        formula: Such as `"y ~ x + C(group) + s(age) + offset(log(t))"`,
            `"successes | trials(n) ~ dose"`, `"time | event(status) ~ arm"`,
            `"y ~ x + (1 | site)"` for random effects, or `"y ~ x | firm"` for absorbed ones.
        data: A pandas or Polars frame, or the path of a table. Rows with a blank in a used
            column are left out and counted.
        family: `gaussian`, `binomial`, `poisson`, `negative_binomial`, `exponential`, `gamma`,
            `student_t` or `logistic` (noise from the logistic distribution). For times to an
            event, `weibull`, `lognormal` or `cox`; for ordered categories, `ordinal`.
        link: For `binomial` and `ordinal`: `logit`, `probit` or `cloglog`. For `exponential` and
            `gamma`: `log` or `inverse`. The first is the default.
        target: What to check: a column or coefficient name, `effect(...)`, `derived(...)`,
            `contrast(...)`, `at(...)`, or a list. By default, every linear coefficient but the
            intercept.
        prior: By default flat, with a weak fallback under separation. Or `"flat"`,
            `"jeffreys"`, `"matching"` (for one target), `priors.Normal(...)`, or a mapping from
            names to priors.
        scale: A known noise level.
        shape: A known shape (`gamma`, `negative_binomial`) or degrees of freedom (`student_t`).
        weights: A column of frequencies.
        cluster: A column of cluster labels. `intervals()`, robust errors and coverage studies
            allow for them; the posterior does not.
        sampling_weights: A column of survey or inverse-probability weights, in any unit.
        strata: A column of the strata within which rows or clusters were sampled.

    >>> import bayeslin as bl
    >>> model = bl.Model("damage ~ temperature", bl.datasets.load("challenger"), family="binomial")
    >>> model.n_obs, model.targets
    (23, ['temperature'])
    """

    @waiting("Building the model")
    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        family: str = "gaussian",
        link: str | None = None,
        target: TargetLike = None,
        prior: PriorLike = None,
        scale: float | None = None,
        shape: float | None = None,
        weights: Any = None,
        cluster: Any = None,
        sampling_weights: Any = None,
        strata: Any = None,
    ) -> None:
        options: dict[str, Any] = {"family": family, "link": link, "target": target, "prior": prior}
        options |= {"scale": scale, "shape": shape, "weights": weights, "cluster": cluster}
        options |= {"sampling_weights": sampling_weights, "strata": strata}
        self._problem = formula_problem(formula, data, options)

    @property
    def formula(self) -> str:
        return self._problem.spec.design.formula

    @property
    def family(self) -> str:
        return self._problem.spec.family.name

    @property
    def data(self) -> pd.DataFrame:
        """The rows and columns in use."""
        return self._problem.spec.design.table.copy()

    @property
    def n_obs(self) -> int:
        """How many of the table's rows are used."""
        return len(self._problem.spec.design.y)

    @property
    def targets(self) -> list[str]:
        return list(self._problem.spec.targets.names)

    @property
    def parameters(self) -> list[str]:
        """What a user-given truth must set: coefficients, smooths, then any scale and shape."""
        return self._problem.parameters

    @property
    def sizes(self) -> dict[str, int]:
        """The number of terms in each smooth."""
        return self._problem.sizes

    @waiting("Building the model")
    def with_data(self, data: Any, **options: Any) -> "Model":
        """The same formula and options on another table, with any `options` replaced."""
        options = dict(self._problem.options) | options
        for role, column in from_arrays(options).items():
            if column not in (data := read_table(data)).columns:
                raise InputError(
                    f"{role}= was given as an array, for the old rows. Pass {role}= again, as an "
                    "array or as a column's name."
                )
        return Model(self.formula, data, **options)

    @waiting("Finding the intervals")
    def intervals(self, level: float = 0.95) -> pd.DataFrame:
        """The interval to use. By target: `estimate`, `lower`, `upper`, `widened` and `note`.

        It is the posterior's under a probability-matching prior, stretched by the factor `widened`
        where leaving out each row, or each cluster, shows more error than the model expects. The
        estimate is its median. It takes no seed, and sets aside any prior on the coefficients.
        Where there is no interval its ends are NaN, and `note` says why.

        >>> import bayeslin as bl
        >>> model = bl.Model("foodexp ~ income", bl.datasets.load("engel"))
        >>> float(model.intervals().loc["income", "estimate"].round(3))
        0.485
        """
        return interval_table(self._problem, checked_level(level))

    @waiting("Fitting")
    def mle(self) -> Mle:
        """The maximum-likelihood estimate, with model-based and robust standard errors."""
        result = Mle(self._problem.mle(), self._problem.description(fitted=False))
        for doubt in result.doubts:
            warn(doubt)
        return result

    @waiting("Fitting")
    def uninformative(self) -> pd.DataFrame:
        """The levels of absorbed factors that say nothing about the coefficients, such as a matched
        set with no case: each one's `factor`, `level`, number of `rows`, and the `reason`."""
        if not isinstance(self._problem, AbsorbedRegression):
            raise InputError("This model absorbs no effects. Name them after a |, as in y ~ x | g.")
        return self._problem.uninformative()

    @waiting("Finding the bounds")
    def bounds(self, confidence: float = 0.95) -> Bounds:
        """Panov's finite-sample bounds, which hold for a share `confidence` of data sets."""
        solution = self._problem.independent("bounds()")
        return Bounds(solution.spec, regularity_of(solution, confidence), confidence)

    def panov_center(self, truth: Mapping[str, Any]) -> pd.DataFrame:
        """For simulated data, the Gaussian of Panov's theorems: by target, its `center` and `se`.

        The centre is the truth plus the efficient score there over the efficient information.
        `truth` gives a value for each of `parameters`, and a function for each smooth.
        """
        return centre_of(self._problem.independent("panov_center()"), truth)

    @waiting("Checking")
    def sieve_diagnostics(self) -> SieveDiagnostics:
        """How much bias each smooth's size may leave in each target."""
        solution = self._problem.independent("sieve_diagnostics()")
        return SieveDiagnostics(solution.spec, sieve_paths(solution))

    def to_pymc(self) -> "pymc.Model":
        """The PyMC model that `fit` samples. `beta` holds the coefficients, in the data's units."""
        return self._problem.to_pymc()

    @waiting("Fitting")
    def fit(
        self,
        method: str | None = None,
        *,
        seed: int | None = None,
        draws: int = 1000,
        chains: int = 4,
        tune: int = 300,
        log_likelihood: bool = False,
        posterior_predictive: bool = False,
    ) -> Fit:
        """The posterior.

        Args:
            method: `"nuts"` samples the PyMC model with nutpie. `"fast"` uses the closed form or
                importance sampling, and falls back to NUTS if the weights are poor. By default
                NUTS, unless the model is so large that it would take over a minute.
            draws: Per chain. The fast engine's summary does not depend on this.
            log_likelihood: Add the group that `az.loo` needs to `fit.idata`.
            posterior_predictive: Add the group that ArviZ's predictive checks need.
        """
        if method is not None:
            one_of("method", method, METHODS)
        seed = checked_seed(seed)
        effort = replace(
            FIT,
            draws=whole("draws", draws, least=50, most=MAX_DRAWS),
            chains=whole("chains", chains, most=MAX_CHAINS),
            tune=whole("tune", tune, least=20, most=MAX_DRAWS),
        )
        problem, shape = self._problem, (effort.chains, effort.draws)
        doubts = problem.doubts()
        problem.check_draws(effort.chains * effort.draws)
        for doubt in doubts:
            warn(doubt)
        method = method or problem.default_method(effort)
        fits = problem.fit(method, np.random.default_rng(seed), effort, problem.spec.reported)
        fit = Fit(self, problem, problem.fitted(fits, seed, shape))
        if fit.health and fit.health.problems:
            warn(
                f"NUTS may not have converged: {'; '.join(fit.health.problems)}. "
                "Try more draws or tuning."
            )
        if log_likelihood:
            fit.add_log_likelihood()
        if posterior_predictive:
            fit.add_posterior_predictive()
        return fit

    def _fingerprint_state(self) -> dict[str, Any]:
        """What a checkpoint compares of a model, laid out as stored checkpoints have it."""
        options = dict(self._problem.options)
        if options["sampling_weights"] is None and options["strata"] is None:
            del options["sampling_weights"], options["strata"]
        return {"_solution": [list(self._problem.identity().values())], "_options": options}

    def _card(self) -> Card:
        said = self._problem.description(fitted=False)
        sizes = [f"{label} has {size} terms." for label, size in self.sizes.items()]
        remarks = [f"Targets: {', '.join(self.targets)}.", *sizes, *said.remarks]
        return Card(said.title, pd.Series(said.priors, name="prior").to_frame(), remarks)


def problem_of(model: Model) -> Regression:
    """The form in which the layers beneath know a model."""
    return model._problem


def model_of(problem: Regression) -> Model:
    """The reverse. `Model` itself would choose the smooths' sizes afresh."""
    model = Model.__new__(Model)
    model._problem = problem
    return model
