"""A weighted sum of coefficients."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayeslin.errors import InputError
from bayeslin.families import Family
from bayeslin.targets.base import Request, Target, is_finite
from bayeslin.targets.coefficient import single_coefficient
from bayeslin.terms.matrix import ModelMatrix


@dataclass(frozen=True)
class Contrast(Request):
    weights: tuple[tuple[str, float], ...]
    name: str

    kind = "contrast"

    def resolve(self, matrix: ModelMatrix, family: Family) -> list[Target]:
        row = np.zeros(len(matrix.names))
        for name, weight in self.weights:
            row[matrix.names.index(single_coefficient(matrix.design, name))] += weight
        return [Target(self.name, row)]


def contrast(weights: Mapping[str, float], name: str | None = None) -> Contrast:
    """A target that is a weighted sum of coefficients.

    >>> contrast({"arm[T.high]": 1, "arm[T.low]": -1}).name
    'arm[T.high] - arm[T.low]'
    """
    if not isinstance(weights, Mapping) or not all(map(is_finite, weights.values())):
        raise InputError(f"A contrast maps coefficient names to finite numbers; got {weights!r}.")
    pairs = tuple((str(key), float(weight)) for key, weight in weights.items() if weight)
    if not pairs:
        raise InputError("A contrast needs at least one weight that is not zero.")
    terms = (
        f"{'-' if weight < 0 else '+'} {'' if abs(weight) == 1 else f'{abs(weight):g} '}{key}"
        for key, weight in pairs
    )
    return Contrast(pairs, name or " ".join(terms).removeprefix("+ "))
