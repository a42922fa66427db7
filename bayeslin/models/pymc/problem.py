"""A user's PyMC model as a `Problem`."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pymc as pm

from bayeslin.arguments import one_of
from bayeslin.arrays import Ints, numerical
from bayeslin.diagnostics.assessment import CheckInput
from bayeslin.diagnostics.mcmc import health
from bayeslin.inference.effort import Effort
from bayeslin.inference.nuts import Chains
from bayeslin.inference.streams import stream
from bayeslin.inference.waiting import compiling, waiting
from bayeslin.models.problem import Description, Problem, Source, Truth
from bayeslin.models.pymc import bambi, description
from bayeslin.models.pymc.density import Density, Functions
from bayeslin.models.pymc.draws import chains_of
from bayeslin.models.pymc.engines import PymcEstimates, find_modes, replicate_estimates
from bayeslin.models.pymc.snapshot import graph_of
from bayeslin.models.pymc.sources import (
    DataSets,
    ModelSource,
    given_truth,
    refuse_unsimulable,
    truth_at,
)
from bayeslin.models.pymc.targets import targets_of
from bayeslin.targets import Targets
from bayeslin.theory.prediction import delta_method, expand


@dataclass(frozen=True, eq=False)
class PymcProblem(Problem[DataSets]):
    """A snapshot of the model, so that the check and the study share one compilation."""

    density: Density
    chosen: Targets
    left_out: int
    """How many of the default targets lay past the limit."""
    model: Any = None
    idata: Any = None

    has_rows = False
    needs_nuts = True
    references = ("laplace",)

    @classmethod
    def of(cls, model: Any, target: str | Sequence[str] | None, idata: Any = None) -> Self:
        """From a PyMC model or a Bambi model."""
        with compiling():
            model, shifts = (model, {}) if isinstance(model, pm.Model) else bambi.built(model)
            functions = Functions(graph_of(model, shifts))
            return cls(Density.observed(functions), *targets_of(functions, target), model, idata)

    @property
    def batch_size(self) -> int:
        """Enough to share the interpreter's work, and few enough that Hessians stay small."""
        return int(np.clip(2**16 // self.density.graph.size**2, 1, 64))

    @property
    def targets(self) -> Targets:
        return self.chosen

    def estimates(self, batch: DataSets, effort: Effort) -> Iterable[tuple[Ints, PymcEstimates]]:
        return replicate_estimates(batch)

    @cached_property
    @waiting("Searching for modes")
    def own(self) -> PymcEstimates:
        given = None if self.idata is None else chains_of(self.density, self.idata)
        return PymcEstimates([find_modes(self.density)], given, thorough=True)

    @numerical
    def check_input(self, reference: str, chains: Chains | None) -> CheckInput:
        assert chains is not None
        targets, density = self.targets, self.density
        (pieces, shares), laplace = self.own.pieces(0), self.own.modes(0)[0].gaussian
        marginal = delta_method(targets, laplace)
        unused = self.idata is not None and not self.own.given
        return CheckInput(
            pieces=pieces,
            shares=shares,
            names=targets.names,
            weights=targets.gradient(laplace.mean),
            gaussian=laplace,
            marginal=marginal,
            reference=reference,
            expansion=expand(density.score, density.information, laplace, targets, marginal),
            rows=0,  # an arbitrary model's rows need not be exchangeable, so no n is predicted
            chains=targets.value(chains.draws),
            health=health(chains),
            offsets=targets.offsets,
            scales=targets.scales,
            targets=targets,
            draws=chains.draws,
            doubts=description.doubts(self.own.searches[0], shares, self.left_out, unused),
        )

    @waiting("Testing the simulator")
    def simulation(self, truth: Truth) -> tuple[Self, Source]:
        """`fitted` is the highest mode; a mapping gives every free variable in its own units."""
        functions, bare = self.density.functions, replace(self, model=None, idata=None)
        refuse_unsimulable(functions.graph)
        if isinstance(truth, Mapping):
            return bare, given_truth(functions, self.targets, truth)
        one_of("truth for a PyMC model (or a mapping of true values)", truth, ["fitted"])
        highest, *others = (mode.point for mode in self.own.modes(0))
        source = truth_at("fitted", functions, self.targets, highest)
        return bare, replace(source, other_modes=others)

    def resample_obstacle(self) -> str:
        return "a PyMC model does not say which of its rows are exchangeable"

    def description(self) -> Description:
        graph = self.density.graph
        remarks = description.remarks(graph, self.targets)
        return Description(description.headline(graph), description.priors(self.model), remarks)

    def study_identity(
        self, source: Source, truth: Truth, run: tuple[int, float, str], compare: Sequence[str]
    ) -> dict[str, Any]:
        """A digest of what the model does, since its graph does not pickle the same way twice."""
        assert isinstance(source, ModelSource)
        functions, targets = self.density.functions, self.targets
        data = source.sample(stream(run[0], 0, 0))
        points = np.vstack([source.theta, functions.graph.starts])
        heights = Density(functions, data).log(points)
        arrays = [*data, points, heights, targets.weights, targets.offsets]
        if not targets.linear:
            arrays.append(targets.value(source.theta))
        # Single precision hides the rounding that differs between machines.
        settings = repr((source.name, targets.names, *run)).encode()
        digest = hashlib.sha256(
            b"".join([settings, *(each.astype(np.float32).tobytes() for each in arrays)])
        )
        return {"model, data or truth": [digest.hexdigest()]}
