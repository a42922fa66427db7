"""The door for a user's own PyMC model. Nothing here imports PyMC until it is handed one."""

import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayeslin.arguments import one_of
from bayeslin.errors import InputError

if TYPE_CHECKING:
    from bayeslin.diagnostics.assessment import Subject
    from bayeslin.models.pymc.density import Density
    from bayeslin.models.pymc.replicates import PymcJob
    from bayeslin.models.pymc.targets import Targets
    from bayeslin.models.pymc.truths import ModelTruth

type TargetNames = str | Sequence[str] | None
type TrueValues = str | Mapping[str, Any]


def is_pymc_model(obj: object) -> bool:
    """Whoever holds a PyMC model has imported PyMC already."""
    pymc = sys.modules.get("pymc")
    return pymc is not None and isinstance(obj, pymc.Model)


def refuse_pymc_options(**options: object) -> None:
    if given := [name for name, value in options.items() if value is not None]:
        hint = " Give the targets to bl.Model(..., target=)." if "target" in given else ""
        raise InputError(f"{given[0]}= is only for a PyMC model.{hint}")


def prepared(model: Any, target: TargetNames) -> tuple["Density", "Targets"]:
    """A snapshot of the model on its own data, and the targets in it."""
    from bayeslin.models.pymc.density import Density, Functions
    from bayeslin.models.pymc.graph import graph_of
    from bayeslin.models.pymc.targets import targets_of

    functions = Functions(graph_of(model))
    return Density.observed(functions), targets_of(functions, target)


def examined(model: Any, target: TargetNames, idata: Any, seed: int) -> "Subject":
    """The model's modes and draws, ready to be checked."""
    from bayeslin.models.pymc.subject import examine

    return examine(*prepared(model, target), idata, seed)


def truth_of(density: "Density", truth: TrueValues, seed: int) -> "ModelTruth":
    """`fitted` is the highest mode; a mapping gives every free variable in its own units."""
    from bayeslin.models.pymc.subject import find_modes
    from bayeslin.models.pymc.truths import given_truth, refuse_unsimulable, truth_at

    refuse_unsimulable(density.graph)
    if isinstance(truth, Mapping | pd.Series):
        return given_truth(density.functions, dict(truth))
    one_of("truth for a PyMC model (or a mapping of true values)", truth, ["fitted"])
    search = find_modes(density, np.random.default_rng(seed))
    return truth_at("fitted", density.functions, search.modes[0].point)


def pymc_job(
    model: Any, truth: TrueValues, target: TargetNames, seed: int, level: float, method: str
) -> "PymcJob":
    """The job of a coverage study that simulates from the model itself."""
    from bayeslin.models.pymc.replicates import PymcJob

    density, targets = prepared(model, target)
    return PymcJob(truth_of(density, truth, seed), targets, seed, level, method)
