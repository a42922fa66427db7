"""True values for a PyMC model's free variables, and the data sets that they generate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayeslin.arrays import Floats, numerical
from bayeslin.errors import InputError, unknown
from bayeslin.models.problem import true_values
from bayeslin.models.pymc.density import Density, Functions
from bayeslin.models.pymc.graph import Data, Free, Graph
from bayeslin.targets import Targets


@dataclass(frozen=True, eq=False)
class DataSets:
    data: Sequence[Data]
    hint: Floats
    """A point near every member's mode."""


@dataclass(frozen=True, eq=False)
class ModelSource:
    name: str
    functions: Functions
    targets: Targets
    theta: Floats
    constrained: tuple[Floats, ...]
    """The same point, as a value for each free variable in its own units."""

    def sample(self, rng: np.random.Generator) -> Data:
        return self.functions.simulate(self.constrained, rng)

    def draw(self, rngs: Sequence[np.random.Generator]) -> tuple[DataSets, dict[str, Floats]]:
        values = true_values(self.targets, self.targets.value(self.theta), len(rngs))
        return DataSets([self.sample(rng) for rng in rngs], self.theta), values

    def table(self, rng: np.random.Generator) -> pd.DataFrame:
        """A column for each observed variable, flattened; a shorter one is padded with NaN."""
        named = zip(self.functions.graph.observed, self.sample(rng), strict=True)
        return pd.DataFrame({name: pd.Series(values.ravel()) for name, values in named})


def refuse_unsimulable(graph: Graph) -> None:
    if graph.unsimulable:
        raise InputError(
            f"Coverage needs data simulated from the model, but {graph.unsimulable}. Write the "
            "likelihood as a distribution with observed=. bl.check works without that."
        )


@numerical
def truth_at(name: str, functions: Functions, targets: Targets, theta: Floats) -> ModelSource:
    """One data set is drawn here, so that a model that cannot simulate is refused at once."""
    graph = functions.graph
    values = (
        functions.variable(each.name, theta).astype(graph.variables[each.name].dtype)
        for each in graph.free
    )
    truth = ModelSource(name, functions, targets, theta, tuple(values))
    try:
        data = truth.sample(np.random.default_rng(0))
    except (NotImplementedError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"PyMC cannot simulate this model at the true values: {cause}") from error
    if np.isinf(Density(functions, data).at(theta)[0]):
        raise InputError(
            "The true values have no density under the model. Choose values that its priors allow."
        )
    return truth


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
