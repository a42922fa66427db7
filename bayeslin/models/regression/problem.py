"""A regression as a `Problem`. A model with groups subclasses it, and overrides what differs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayeslin.arguments import one_of, whole
from bayeslin.arrays import Floats, Ints, numerical
from bayeslin.data import Design, build_design
from bayeslin.diagnostics.assessment import CheckInput
from bayeslin.errors import InputError
from bayeslin.families import Family
from bayeslin.inference.effort import FIT, Effort
from bayeslin.inference.fitting import Fits
from bayeslin.inference.interfaces import Estimates
from bayeslin.inference.nuts import Chains
from bayeslin.models.problem import Description, Problem, Source, Truth
from bayeslin.models.regression import description, doubts
from bayeslin.models.regression.checking import check_input
from bayeslin.models.regression.clustered import has_cluster_dummies, with_cluster_effects
from bayeslin.models.regression.fitted.fit import RegressionFit
from bayeslin.models.regression.fitted.idata import check_draws
from bayeslin.models.regression.mle import MleFigures, mle_figures
from bayeslin.models.regression.prior_source import FromPrior, prior_variances
from bayeslin.models.regression.sample import Sample
from bayeslin.models.regression.sampling import graph_data, nuts_seconds, pymc_model
from bayeslin.models.regression.sizes import Sizing, choose_sizes
from bayeslin.models.regression.solution import Solution, estimates
from bayeslin.models.regression.sources import Tabulated, fitted_truth, given_truth, resample_truth
from bayeslin.models.regression.specification import Specification
from bayeslin.models.regression.spectral import is_spectral
from bayeslin.models.regression.stranded import strands_rows
from bayeslin.models.traits import Traits
from bayeslin.targets import Targets
from bayeslin.targets.graph import with_targets
from bayeslin.targets.omitting import Omitting
from bayeslin.terms.smooth import CAP

type Options = Mapping[str, Any]
"""The keywords of `Model`."""

COLUMN_ROLES = ("weights", "cluster", "sampling_weights", "strata")
PATIENCE = 60
"""Seconds of NUTS that nobody is made to wait for unasked."""
MAX_SIMULATED_ROWS = 10_000_000
ROWS_PER_COEFFICIENT, CLUSTERS = 10, 20
"""Below these, resampling says more about duplicated rows than about the model."""


def design_of(formula: str, data: Any, family: Family, options: Options) -> Design:
    columns = {role: options[role] for role in COLUMN_ROLES}
    form = {"binary": family.binary, "ordered": family.ordered, "intercept": family.has_intercept}
    return build_design(formula, data, **columns, **form)


@dataclass(frozen=True, eq=False)
class Regression(Problem[Sample]):
    solution: Solution
    options: Options

    has_rows = True
    references = ("mle", "laplace")

    @classmethod
    def of(cls, spec: Specification, options: Options, sizing: Sizing | None = None) -> Self:
        """Unless a saved fit gives their `sizing`, the smooths are sized now, so that a target
        that they swallow is refused at once."""
        return cls(Solution(spec, sizing or numerical(choose_sizes)(spec, spec.sample)), options)

    def with_table(self, table: Any) -> Self:
        spec, options = self.spec, self.options
        design = design_of(spec.design.formula, table, spec.family, options)
        built = Specification.build(design, spec.family, options["target"], options["prior"])
        return self.of(built, options)

    def without(self, names: tuple[str, ...]) -> Self:
        """The same fit, with these targets left out."""
        kept = Targets.of(each for each in self.targets.members if each.name not in names)
        options = {**self.options, "target": Omitting(self.options["target"], names)}
        return self.of(replace(self.spec, targets=kept), options, self.solution.sizing)

    @property
    def spec(self) -> Specification:
        return self.solution.spec

    @property
    def targets(self) -> Targets:
        return self.spec.targets

    @property
    def parameters(self) -> list[str]:
        return self.spec.parameters

    @property
    def sizes(self) -> dict[str, int]:
        labels = (smooth.label for smooth in self.spec.smooths)
        return dict(zip(labels, self.solution.sizing.sizes[0].tolist(), strict=True))

    def estimates(self, batch: Sample, effort: Effort) -> Iterable[tuple[Ints, Estimates]]:
        spec = self.spec
        sizing = self.solution.sizing if batch is spec.sample else choose_sizes(spec, batch)
        return estimates(spec, batch, sizing, effort)

    @property
    def own(self) -> Estimates:
        return self.solution.own

    def mle(self) -> MleFigures:
        return mle_figures(self.solution)

    def doubts(self) -> list[str]:
        """About the posterior, before it is integrated. If there is none, an `InputError`."""
        about_prior = doubts.about_prior(self.solution)
        return [*doubts.about_estimate(self.solution), *about_prior]

    def nuts_seconds(self, effort: Effort) -> float:
        """Roughly how long NUTS would take on one core."""
        return nuts_seconds(self.spec, self.solution.posterior, effort)

    def default_method(self, effort: Effort, patience: float = PATIENCE) -> str:
        """NUTS, unless the model's size makes it slow. More draws than usual are no such cause.

        The fast engine tests its own weights, and hands back to NUTS if they are poor.
        """
        return "fast" if min(map(self.nuts_seconds, (effort, FIT))) > patience else "nuts"

    def check_draws(self, count: int) -> None:
        """Refuse that many before any is made, if they would not fit in memory."""
        check_draws(count, self.solution.posterior.space.size)

    def fitted(self, fits: Fits, seed: int, shape: tuple[int, int]) -> RegressionFit:
        """What can be asked of the fit of `spec.reported`, with (chains, draws) of this shape."""
        return RegressionFit(self.solution, fits, seed, shape)

    @numerical
    def to_pymc(self) -> Any:
        spec, posterior = self.spec, self.solution.posterior
        model = pymc_model(spec, posterior, graph_data(spec, posterior, 0))
        others = spec.reported.members[spec.matrix.n_linear :]
        return with_targets(model, others, posterior.space.index)

    def check_input(self, reference: str, chains: Chains | None) -> CheckInput:
        return check_input(self.solution, reference, chains)

    def independent(self, feature: str) -> Solution:
        """For a feature that knows only a plain regression on independent rows."""
        return self.solution

    def simulation(self, truth: Truth) -> tuple[Problem[Sample], Source]:
        if not isinstance(truth, Mapping):
            one_of("truth", truth, ("fitted", "resample"))
            _ = self.solution.posterior  # a model that has none is refused here, with the reason
            if truth == "resample":
                if reason := strands_rows(self.spec):
                    raise InputError(f'Cannot resample: {reason}. Use truth="fitted".')
                return self._bare(), resample_truth(self.solution)
        if tabulated := self._tabulated(truth):
            return tabulated
        problem = self._unweighted()
        if isinstance(truth, Mapping):
            return problem._bare(), given_truth(problem.spec, truth)
        source = with_cluster_effects(fitted_truth(problem.solution), problem.solution)
        return problem._bare(), source

    def _tabulated(self, truth: Truth) -> tuple[Self, Source] | None:
        """Where weighted rows have few possible responses, a replicate need only count each."""
        spec, design, given = self.spec, self.spec.design, isinstance(truth, Mapping)
        if design.weights is None or design.trials is not None or spec.smooths:
            return None
        if not spec.family.plain or (design.clusters is not None and not given):
            return None
        source = (
            given_truth(spec, truth) if isinstance(truth, Mapping) else fitted_truth(self.solution)
        )
        most = min(spec.n_obs, MAX_SIMULATED_ROWS) // len(design.y)
        if (outcomes := spec.family.outcomes(source.predictor, source.scales, most)) is None:
            return None
        y, chances = outcomes
        possible = (chances > 0) | spec.family.binary
        rows = np.nonzero(possible)[0]
        problem = self.with_table(design.with_response(y[possible], rows))
        totals, predictor = design.weights.astype(np.int64), source.predictor[rows]
        return problem, Tabulated(
            source.name, problem.spec, source.values, predictor, totals, chances, possible
        )

    def prior_simulation(self) -> tuple[Problem[Sample], Source, Floats]:
        variances = prior_variances(self.spec)
        problem = self._unweighted()._bare()
        return problem, FromPrior(problem.spec), variances

    def variant(self, choice: str) -> Problem[Sample]:
        if not self.spec.smooths:
            return super().variant(choice)
        return self.of(self.spec.with_smooths(choice), self.options, self.solution.sizing)

    def resample_obstacle(self) -> str:
        spec, coefficients = self.spec, self.solution.estimate.space.columns.p
        if 0 < spec.n_clusters < CLUSTERS:
            return f"there are only {spec.n_clusters} clusters, and it needs {CLUSTERS}"
        if has_cluster_dummies(self.solution):  # each is drawn along with its cluster
            coefficients -= spec.n_clusters - 1
        if spec.n_obs < ROWS_PER_COEFFICIENT * coefficients:
            return (
                f"there are only {spec.n_obs / coefficients:.1f} rows per coefficient, and it "
                f"needs {ROWS_PER_COEFFICIENT}"
            )
        return strands_rows(spec)

    @property
    def batch_size(self) -> int:
        """As many replicates as keep a batch's predictors in cache."""
        rows, columns = len(self.spec.design.y), len(self.spec.matrix.names)
        learnt = any(smooth.learnt for smooth in self.spec.smooths)
        if learnt and not (is_spectral(self.spec) and self.targets.linear):
            return int(np.clip(min(2**14 // rows, 2**17 // columns**2), 1, 32))  # 16 pieces each
        if self.spec.smooths:  # replicates part by size, and each part has the overhead of a batch
            used = min(columns, self.spec.matrix.n_linear + self.spec.budget + CAP)
            return int(np.clip(min(2**20 // rows, 2**23 // used**2), 1, 512))
        largest = min(2**21 // rows, 2**21 // columns**2, 512)
        return max(min(max(2**18 // rows, 32), largest), 1)

    def description(self, *, fitted: bool = True) -> Description:
        """Before it is `fitted`, nobody knows whether it needs the fallback prior."""
        spec, fallback = self.spec, fitted and self.solution.posterior.fallback
        priors = description.priors(spec, fallback)
        return Description(description.headline(spec), priors, description.remarks(spec))

    def traits(self) -> Traits:
        return description.traits(self.spec, self.options)

    def identity(self) -> dict[str, Any]:
        """What the user chose. Nothing computed, which could vary by machine."""
        spec = self.spec
        design, family, prior = spec.design, spec.family, spec.prior
        settings = [
            [design.formula, list(design.names), design.weights_column, design.cluster_column],
            [family.name, family.link.name, dict(family.known)],
            spec.targets.identity(spec.matrix.n_linear),
            {name: [each.mean, each.sd] for name, each in prior.coefficients.items()},
            {key.name: [each.median, each.sd] for key, each in prior.parameters.items()},
            [prior.jeffreys, prior.strict, *["matching"] * prior.matching],
        ]
        if design.sampling_weights_column or design.strata_column:
            settings.append([design.sampling_weights_column, design.strata_column])
        return {"model": settings, "data": design.table}

    def study_identity(
        self, source: Source, truth: Truth, run: tuple[int, float, str], compare: Sequence[str]
    ) -> dict[str, Any]:
        given = truth if isinstance(truth, str) else sorted(truth.items())
        return self.identity() | {"truth": given, "compare": compare}

    def _bare(self) -> Self:
        """Without the fit of the user's data, which a study's workers have no use for."""
        return replace(self, solution=replace(self.solution))

    def _unweighted(self) -> Self:
        """A weighted row is that many rows, and each needs a response of its own."""
        design = self.spec.design
        if design.weights is None:
            return self
        whole("The total of the weights", self.spec.n_obs, most=MAX_SIMULATED_ROWS)
        rows = design.table.index.repeat(design.weights.astype(int))
        return self.with_table(design.table.loc[rows].assign(**{str(design.weights_column): 1}))
