"""A coefficient as a target."""

from collections.abc import Iterable

import numpy as np

from bayeslin.data import Design
from bayeslin.errors import InputError
from bayeslin.targets.base import Target
from bayeslin.terms.matrix import ModelMatrix


def coefficients(matrix: ModelMatrix, names: Iterable[str]) -> list[Target]:
    place = {name: j for j, name in enumerate(matrix.design.names)}
    return [Target(name, np.eye(1, len(matrix.names), place[name])[0]) for name in names]


def single_coefficient(design: Design, name: str) -> str:
    """The one coefficient that `name` stands for."""
    found = design.coefficients_of(name)
    if len(found) != 1:
        raise InputError(f"{name!r} has several coefficients. Name one of: {', '.join(found)}.")
    return found[0]
