"""Factors that are held as codes and never as columns: groups, absorbed effects and clusters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bayeslin.arrays import Floats, Ints
from bayeslin.data.columns import Labels, Values, as_labels, label, read_column
from bayeslin.data.tables import find_column


@dataclass(frozen=True, eq=False)
class Grouping:
    """One random-effects term: row i has the effects of `levels[codes[i]]`, times `x[i]`.

    Attributes:
        label: Such as "(1 + x | g)".
        factor: "g", or "site:ward", whose levels are texts such as "north:3".
        x: The (n, k) columns whose coefficients vary, named by `names`.
        correlated: False for `||`.
    """

    label: str
    factor: str
    levels: tuple[Any, ...] = field(repr=False)
    codes: Ints = field(repr=False)
    x: Floats = field(repr=False)
    names: tuple[str, ...]
    correlated: bool


@dataclass(frozen=True, eq=False)
class Absorbed:
    """A factor with a free effect for each level: row i has that of `levels[codes[i]]`."""

    factor: str
    levels: tuple[Any, ...] = field(repr=False)
    codes: Ints = field(repr=False)


def crossed(columns: Mapping[str, Values], names: Sequence[str]) -> Labels:
    """The combinations of the named columns' values that occur, in order."""
    joint, *others = (as_labels(columns[name], f"Column {name!r}") for name in names)
    for other in others:
        width = len(other.levels)
        codes, pairs = pd.factorize(joint.codes * width + other.codes, sort=True)
        levels = (f"{joint.levels[k // width]}:{other.levels[k % width]}" for k in pairs.tolist())
        joint = Labels(codes, tuple(levels))
    return joint


def codes_in(table: pd.DataFrame, names: Sequence[str], fitted: pd.DataFrame, codes: Ints) -> Ints:
    """Each row's code, given the `codes` of the `fitted` rows; -1 if it is new, blank or absent."""
    if not set(names) <= set(table.columns):
        return np.full(len(table), -1, np.intp)
    example = np.empty(codes.max() + 1, np.intp)
    example[codes] = np.arange(len(codes))
    known, given = [], []
    for name in names:
        # Compared as text, since 7 may come back as 7.0 or "7".
        old, texts = pd.factorize(fitted[name].iloc[example].astype(object).map(label))
        values, blank = read_column(find_column(table, name), name, as_factor=True, known=texts)
        new = as_labels(values, f"Column {name!r}")
        found = np.append(texts.get_indexer(list(map(label, new.levels))), -1)
        known.append(old)
        given.append(np.where(blank, -1, found[new.codes]))
    return pd.MultiIndex.from_arrays(known).get_indexer(pd.MultiIndex.from_arrays(given))
