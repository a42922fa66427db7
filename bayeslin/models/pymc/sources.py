"""True values for a PyMC model's free variables, and the data sets that they generate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayeslin.arrays import Floats, numerical
from bayeslin.errors import InputError, unknown
from bayeslin.models.problem import true_values
from bayeslin.models.pymc.agreement import refuse_data_in_potentials, refuse_disagreement
from bayeslin.models.pymc.batches import Densities, usual_root
from bayeslin.models.pymc.density import Functions
from bayeslin.models.pymc.graph import Data, Free, Graph
from bayeslin.targets import Targets

_PILOTS = 16
"""Data sets whose curvature at the truth gives the posterior's usual scales."""


@dataclass(frozen=True, eq=False)
class DataSets:
    densities: Densities
    hint: Floats
    """A point near every member's mode."""
    other_modes: Sequence[Floats]


@dataclass(frozen=True, eq=False)
class ModelSource:
    name: str
    functions: Functions
    targets: Targets
    theta: Floats
    constrained: tuple[Floats, ...]
    """The same point, as a value for each free variable in its own units."""
    root: Floats
    """Of the posterior's usual covariance."""
    other_modes: Sequence[Floats] = ()
    """Those of the user's data, from which each replicate climbs too."""

    def sample(self, rng: np.random.Generator) -> Data:
        return self.functions.simulate(self.constrained, rng)

    def draw(self, rngs: Sequence[np.random.Generator]) -> tuple[DataSets, dict[str, Floats]]:
        values = true_values(self.targets, self.targets.truth(self.theta), len(rngs))
        densities = Densities(self.functions, [self.sample(rng) for rng in rngs], self.root)
        return DataSets(densities, self.theta, self.other_modes), values

    def table(self, rng: np.random.Generator) -> pd.DataFrame:
        """A column for each observed variable, flattened; a shorter one is padded with NaN."""
        named = zip(self.functions.graph.observed, self.sample(rng), strict=True)
        return pd.DataFrame({name: pd.Series(values.ravel()) for name, values in named})


def refuse_unsimulable(graph: Graph) -> None:
    if graph.unsimulable:
        raise InputError(
            f"Coverage needs data simulated from the model, but {graph.unsimulable}. bl.check "
            "works without that."
        )


@numerical
def truth_at(name: str, functions: Functions, targets: Targets, theta: Floats) -> ModelSource:
    """A model whose simulator fails, or does not follow its density, is refused here.

    The data sets that show it do not depend on the study's seed, so neither does the refusal.
    """
    graph = functions.graph
    values = (
        functions.variable(each.name, theta).astype(graph.variables[each.name].dtype)
        for each in graph.free
    )
    constrained, rng = tuple(values), np.random.default_rng(0)
    simulate = partial(functions.simulate, constrained, rng)
    try:
        pilots = [simulate() for _ in range(_PILOTS)]
    except (NotImplementedError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"PyMC cannot simulate this model at the true values: {cause}") from error
    if not np.isfinite(functions.log_prior(theta)):
        raise InputError(
            "The true values have no density under the model. Choose values that its priors allow."
        )
    targets.truth(theta)  # refuses one that is undefined there
    root = usual_root(functions, pilots, theta)
    refuse_data_in_potentials(functions, theta, root)
    refuse_disagreement(functions, theta, 1 / np.linalg.norm(np.linalg.inv(root), axis=0), simulate)
    return ModelSource(name, functions, targets, theta, constrained, root)


@numerical
def given_truth(functions: Functions, targets: Targets, given: Mapping[str, Any]) -> ModelSource:
    graph = functions.graph
    names = [each.name for each in graph.free]
    for name in given:
        if name not in names:
            raise unknown("free variable in truth", name, names)
    if missing := [name for name in names if name not in given]:
        raise InputError(
            f"truth needs a value for every free variable, and lacks {', '.join(missing)}."
        )
    values = [_shaped(graph, each, given[each.name]) for each in graph.free]
    theta = np.array(functions.unconstrain(*values), dtype=float)
    for each, value in zip(graph.free, values, strict=True):
        back = functions.variable(each.name, np.nan_to_num(theta))
        if not (np.isfinite(theta[each.place]).all() and np.allclose(back, value, rtol=1e-4)):
            raise InputError(
                f"The true value of {each.name} is {given[each.name]!r}, which is not strictly "
                "inside the range that the model allows it."
            )
    return truth_at("given", functions, targets, theta)


def _shaped(graph: Graph, free: Free, value: Any) -> Floats:
    """A labelled vector is matched to the variable's coordinates by its labels."""
    if isinstance(value, Mapping | pd.Series):
        by_label = {f"{free.name}[{label}]": number for label, number in value.items()}
        labels = graph.elements(free.name, free.shape)
        if by_label.keys() != set(labels):
            raise InputError(f"The true {free.name} must label each of {', '.join(labels[:30])}.")
        value = [by_label[label] for label in labels]
    try:
        return np.broadcast_to(np.array(value, graph.variables[free.name].dtype), free.shape).copy()
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The true value of {free.name} must be numbers of shape {free.shape}; got {value!r}."
        ) from error
