"""Which rows the effects leave something to say, and which groups they leave nothing."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from bayeslin.arrays import Floats, Mask
from bayeslin.data import Design
from bayeslin.families import Family
from bayeslin.terms.absorbed import Factor, Factors, linked

_PASSES = 50
"""Lone rows at the end of a longer chain than this go unreported. No estimate depends on that."""
SINGLE, NO_COUNT, ONE_OUTCOME = "a single row", "only zeros", "only one outcome"
KNOCK_ON = "no row that the other effects leave free"


def factors_of(design: Design) -> list[Factor]:
    """In the formula's order."""
    return [Factor(each.codes, len(each.levels)) for each in design.absorbed]


def finite_rows(family: Family, factors: Factors, y: Floats, w: Floats) -> Mask:
    """The rows that no infinite effect fits perfectly. The likelihood needs no others.

    With three or more factors some may remain, and the search for the effects drives them to zero.
    """
    live = w > 0
    if not family.can_separate:
        return live
    for factor in factors.members:
        for outcome in (y, 1 - y) if family.binary else (y,):
            live &= factor.by_row(factor.total(outcome * w) > 0)
    # A zero can be fitted exactly unless its two levels lie on a cycle that no effects can tilt.
    for one, other in combinations(factors.members, 2) if (zeros := live & (y == 0)).any() else ():
        labels = linked(one, other, live & ~zeros, live & zeros)
        live &= labels[one.codes] == labels[one.size + other.codes]
    return live


@dataclass(frozen=True, eq=False)
class Silent:
    """What tells nothing about the coefficients."""

    levels: pd.DataFrame
    """`factor`, `level`, `rows` and `reason`."""
    rows: Mask

    @classmethod
    def of(cls, design: Design, family: Family, live: Mask, w: Floats) -> "Silent":
        factors, heard = factors_of(design), live.copy()
        for _ in range(_PASSES):
            lone = np.any([each.by_row(each.total(w * heard) == 1) for each in factors], axis=0)
            if not (lone & heard).any():
                break
            heard &= ~lone
        return cls(pd.concat(_tables(design, family, heard, w), ignore_index=True), ~heard)

    def sentences(self, design: Design) -> list[str]:
        if not self.rows.any():
            return []
        sizes = {each.factor: len(each.levels) for each in design.absorbed}
        counts = self.levels.groupby(["factor", "reason"], sort=False).size()
        listed = [
            f"{count:,} of the {sizes[factor]:,} levels of {factor} "
            f"{'has' if count == 1 else 'have'} {reason}"
            for (factor, reason), count in counts.items()
        ]
        why = "; ".join(listed) or "the effects fit them exactly"
        return [
            f"Rows that carry no information about the coefficients: {self.rows.sum():,} of "
            f"{len(self.rows):,}, because {why}. model.uninformative() lists such levels."
        ]


def _tables(design: Design, family: Family, heard: Mask, w: Floats) -> Iterator[pd.DataFrame]:
    y = design.y if design.trials is None else design.y / design.trials
    for named, factor in zip(design.absorbed, factors_of(design), strict=True):
        silent = np.flatnonzero(factor.total(1.0 * heard) == 0)
        size, events, failures = (factor.total(each)[silent] for each in (w, y * w, (1 - y) * w))
        reasons = {
            SINGLE: size == 1,
            ONE_OUTCOME: family.binary & ((events == 0) | (failures == 0)),
            NO_COUNT: family.can_separate & (events == 0),
        }
        yield pd.DataFrame(
            {
                "factor": pd.Series([named.factor] * len(silent), dtype=str),
                "level": pd.Series([named.levels[k] for k in silent], dtype=object),
                "rows": np.bincount(factor.codes, minlength=factor.size)[silent],
                "reason": np.select(list(reasons.values()), list(reasons), KNOCK_ON),
            }
        )
