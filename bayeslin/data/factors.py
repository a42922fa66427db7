"""A factor's levels, and the contrasts that code them."""

import ast
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from formulaic.transforms import contrasts

from bayeslin.arguments import one_of
from bayeslin.arrays import Floats
from bayeslin.data import limits
from bayeslin.data.columns import Labels, label
from bayeslin.data.expressions import Expression, options
from bayeslin.errors import InputError, unknown

_CONTRASTS = {
    "treatment": contrasts.TreatmentContrasts,
    "sum": contrasts.SumContrasts,
    "helmert": contrasts.HelmertContrasts,
    "diff": contrasts.DiffContrasts,
    "poly": contrasts.PolyContrasts,
}


class Factor(NamedTuple):
    """`levels` has the reference first."""

    levels: tuple[Any, ...]
    contrast: str


def learn_factor(expression: Expression, values: Labels) -> Factor:
    """The levels that occur, in the order and with the contrast that `C(...)` asks for."""
    name, node = expression.label, expression.node
    given = options(node) if isinstance(node, ast.Call) and expression.function == "C" else {}
    contrast, reference = given.get("contrasts", ("treatment", None))
    levels = {label(level): level for level in values.in_use().levels}
    limits.within(
        limits.MAX_LEVELS,
        len(levels),
        f"There are {{}} levels in {name}",
        "To adjust for it, absorb it, as in y ~ x | g, or give it random effects: + (1 | g).",
    )
    if len(levels) < 2:
        raise InputError(
            f"{name} has only the level {next(iter(levels))!r} in the complete rows, so its effect "
            "cannot be estimated. Fill the blanks in the other levels' rows, or remove the term."
        )
    if "levels" in given:
        order = list(map(label, given["levels"])) if isinstance(given["levels"], list) else []
        if missing := [text for text in levels if text not in order]:
            raise InputError(f"{name}: levels= must list every level, and lacks {missing[0]!r}.")
        levels = {text: levels[text] for text in order if text in levels}
    if reference is not None:
        if label(reference) not in levels:
            raise unknown(f"reference level in {name}", reference, levels)
        levels = {label(reference): None} | levels
    if contrast == "poly":
        limits.within(20, len(levels), "Poly contrasts are asked of {} levels", "Use s().")
    return Factor(tuple(levels.values()), one_of("contrast", contrast, _CONTRASTS))


def coding(factor: Factor, *, reduced: bool) -> tuple[Floats, tuple[str, ...]]:
    """The (levels, columns) coding matrix, and each column's suffix, such as "[T.treated]"."""
    return _coding(tuple(map(label, factor.levels)), factor.contrast, reduced)


@lru_cache(maxsize=32)
def _coding(levels: tuple[str, ...], name: str, reduced: bool) -> tuple[Floats, tuple[str, ...]]:
    contrast = _CONTRASTS[name]()
    matrix = contrast.get_coding_matrix(list(levels), reduced_rank=reduced)
    pattern = contrast.get_factor_format(levels, reduced_rank=reduced)
    suffixes = tuple(pattern.format(name="", field=column) for column in matrix.columns)
    return np.ascontiguousarray(matrix, dtype=float), suffixes
