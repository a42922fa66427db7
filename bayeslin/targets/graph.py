"""Targets as a Deterministic of a regression's PyMC model."""

from collections.abc import Sequence
from typing import Any

from bayeslin.arrays import Ints
from bayeslin.targets.base import Target


def with_targets(model: Any, targets: Sequence[Target], index: Ints, *rest: Any) -> Any:
    """The model with `target`, in reported units, if there are any such targets.

    Its `beta` holds the columns in `index`. `rest` are vectors of the parameters that follow the
    coefficients, which only an average over a mixed model's groups reads.
    """
    if not targets:
        return model
    import pymc as pm
    import pytensor.tensor as pt

    beta = pt.set_subtensor(pt.zeros(len(targets[0].weights))[index], model["beta"])
    theta = pt.concatenate([beta, *rest])
    with model:
        model.add_coord("target_name", [each.name for each in targets])
        values = pt.stack([each.symbolic(theta, pt) for each in targets])
        pm.Deterministic("target", values, dims="target_name")
    return model
