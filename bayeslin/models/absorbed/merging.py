"""Levels with the same rows, as one level that has all their counts.

Given its total, a level's likelihood is linear in its counts. So a matched study of a few discrete
exposures has only as many levels to evaluate as it has kinds of set, however large it is.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from pandas.util import hash_array
from scipy.special import xlogy

from bayeslin.arrays import Floats
from bayeslin.models.absorbed.counts import ProfiledCounts
from bayeslin.terms.absorbed import Factor, Factors, reciprocal

_PLACES = 11
"""Working columns are of order one. Rows that agree to so many places differ only by rounding."""
_WORTHWHILE = 0.6
"""The largest share of the rows that may remain."""


@dataclass(frozen=True, eq=False)
class Merger:
    cells: Factor
    """Each row's merged row. The rest describe those."""
    levels: Factors
    t: Floats
    base: Floats
    w: Floats

    @classmethod
    def of(cls, levels: Factor, t: Floats, base: Floats, w: Floats) -> Self | None:
        """None if too few rows are alike."""
        rows, (order, starts) = np.zeros(len(w), np.uint64), levels.runs
        for values in (*t[::-1], base):
            rows = hash_array(rows + hash_array(values.round(_PLACES) + 0.0))  # -0.0 is 0.0
            if Factor.of(rows).size > _WORTHWHILE * len(w):
                return None
        kinds = Factor.of(np.add.reduceat(hash_array(rows + hash_array(w))[order], starts))
        cells = Factor(kinds.codes[levels.codes], kinds.size).crossed(Factor.of(rows))
        if cells.size > _WORTHWHILE * len(w):
            return None
        first = np.unique(cells.codes, return_index=True)[1]
        kind = kinds.codes[levels.codes[first]]
        each = cells.total(w) / np.bincount(kinds.codes)[kind]
        return cls(cells, Factors((Factor(kind, kinds.size),)), t[:, first], base[first], each)

    def merged(self, counts: ProfiledCounts) -> tuple[ProfiledCounts, Floats]:
        """With what to add to its log, by member, to have that of `counts`."""
        y = self.cells.total(counts.w * counts.y) * reciprocal(self.w)
        fewer = ProfiledCounts(self.levels, y, self.w[None])
        before, after = (xlogy(k, k).sum(axis=-1) for k in (*counts.totals, *fewer.totals))
        return fewer, before - after
