"""Rows with one value of a smooth's z, such as a subject's visits, can share noise.

Judged against the noise of single rows, it would pass for signal at every frequency, and a target
that is repeated within the ties would seem far better known than it is.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.inference.interfaces import Jackknife
from bayeslin.intervals.jackknife import jackknife
from bayeslin.intervals.linearised import Linearised, Units
from bayeslin.models.regression.sample import Sample
from bayeslin.models.regression.specification import Specification
from bayeslin.terms.matrix import Runs

_TIED, _FEWEST = 0.75, 20
"""Ties are looked into if at most this share of z's values are distinct, and at least this many."""
PER_TERM, _SPARE = 3, 3
"""Ties for each term of the fit at which their noise is measured, and the fewest degrees of freedom
between them that say anything of it."""
SUSPECT, CLEAR = 2.0, 3.0
"""In standard deviations. A false alarm costs an interval little width, so it heeds the first. A
warning and a study wait for the second."""


@dataclass(frozen=True, eq=False)
class Ties:
    which: int
    """Its place among the matrix's `runs`."""
    variables: tuple[str, ...]
    terms: int | Ints
    """How many of their smooths' terms are fitted, for all members or for each."""
    runs: Runs
    frequency: Floats
    """(1, n): the user's."""

    @classmethod
    def all(cls, spec: Specification, index: Ints) -> list[Self]:
        """Those that are worth a look, for a fit on these columns."""
        found = []
        for which, runs in enumerate(spec.matrix.runs):
            if _FEWEST <= len(runs) <= _TIED * spec.n_obs:
                smooths = spec.smooths[which : which + 1] or spec.smooths
                terms = sum(len(index[smooth.within(index)]) for smooth in smooths)
                variables = tuple(smooth.variable for smooth in smooths)
                found.append(cls(which, variables, terms, runs, spec.sample.frequency))
        return found

    def judged_at(self, w: Floats) -> Ints:
        """By member, the number of terms at which `noise` is measured. With more, the smooths
        would pass through the heaviest ties, and hide what they share."""
        return np.minimum(np.count_nonzero(self.runs.sums(w), axis=1) // PER_TERM, self.terms)

    def noise(
        self, residual: Floats, w: Floats, freedom: Floats, size: Ints, leverage: Floats
    ) -> tuple[Floats, Floats]:
        """For (batch, columns, rows) residuals of a fit of `size` terms: the mean square between
        ties, or 0 where chance explains it; and the share of their sum of squares that lies within.

        What a tie shares does not shrink with its weight. So heavy ties have both more `leverage`
        on the terms and larger residuals, and the mean square is averaged accordingly.
        """
        weighted, sums = residual * w[:, None], self.runs.sums
        mass, total = sums(w[:, None]), np.vecdot(weighted, residual) + 1e-300
        squares = (sums(weighted) / (mass + 1e-300)) ** 2
        between = np.vecdot(squares, mass)
        spare = np.maximum((mass > 0).sum(axis=-1) - 1 - size[:, None], 1)
        ratio = between / total * freedom[:, None] / spare
        beyond = (ratio > 1 + CLEAR * np.sqrt(2 / spare)) & (spare >= _SPARE)
        heavy = squares.sum(axis=-1) * np.vecdot(mass, sums(leverage[:, None]))
        return np.where(beyond, np.maximum(between, heavy) / spare, 0), 1 - between / total

    def evidence(self, score: Floats, weight: Floats, copies: Floats) -> Floats:
        """By member, in standard deviations: how far the scores of tied rows go together.

        Only products of different rows count, so uneven noise does not pass for shared noise.
        """
        sums, squares = self.runs.sums, copies * score * score
        rows, mass = sums(copies), sums(copies * weight) + 1e-300
        own = sums(squares) / mass
        crossed = (sums(copies * score) ** 2 / mass - own).sum(axis=1)
        variance = 2 * (own**2 - sums(squares * score * score) / mass / mass).sum(axis=1)
        count = np.count_nonzero(rows, axis=1)
        fitted = (self.terms + 1) / count  # the share of the products that the smooth takes away
        crossed += fitted * np.vecdot(own, 1 - 1 / np.maximum(rows, 1)) / (1 - fitted / 2)
        found = crossed / np.sqrt(np.abs(variance * (1 - fitted)) + 1e-300)
        return np.where(count > self.terms + _SPARE, found, 0)

    def _pulling_together(self, fit: Linearised, copies: Floats) -> Floats:
        """The like by member and target, for the rows' pulls on it. A smooth with a term for most
        ties leaves them no total, yet the visits of each subject in a tie still pull one way."""
        pulls, copies = (fit.response @ fit.t) * fit.score[:, None], copies[:, None]
        total, own, fourth = (self.runs.sums(copies * pulls**k) for k in (1, 2, 4))
        variance = 2 * (own**2 - fourth).sum(axis=-1)
        return (total**2 - own).sum(axis=-1) / np.sqrt(np.abs(variance) + 1e-300)

    def mostly_repeat(self, columns: Floats) -> Mask:
        """Which of these (columns, rows) take one value throughout most of the ties."""
        count = self.runs.sums(np.ones(columns.shape[1]))
        mean = (self.runs.sums(columns) / count)[:, self.runs.codes]
        varies = self.runs.sums(1.0 * ~np.isclose(columns, mean, 1e-12, 0)) > 0
        return np.asarray(2 * varies.sum(axis=1) < np.count_nonzero(count > 1)) | ~varies.any(
            axis=1
        )

    def widened(self, rows: Jackknife, fit: Linearised, sample: Sample, adjust: bool) -> Jackknife:
        """The jackknife by `rows`, or by ties where they share noise and it is the larger."""
        if sample.resampled and sample.tied != self.which:
            return rows  # a row's copies would pass for rows that share its noise
        each = self.frequency
        copies = (sample.frequency > 0) * each
        suspect = self.evidence(fit.score, fit.weight, copies)[:, None] > SUSPECT
        if PER_TERM * np.max(self.terms) > len(self.runs):
            suspect = suspect | (self._pulling_together(fit, copies) > SUSPECT)
        members = np.flatnonzero(suspect.any(axis=1))
        if not len(members):
            return rows
        some = fit.take(members)
        some = replace(
            some,
            weight=some.weight * each,
            score=some.score * each,
            rest=None if some.rest is None else some.rest * each,
            copies=None if sample.repeats is None else sample.repeats[members],
        )
        tied = jackknife(some, Units(self.runs.codes), adjust)
        out = Jackknife(*(part.copy() for part in vars(rows).values()))
        larger = (tied.se > rows.se[members]) & suspect[members]
        for mine, theirs in zip(vars(out).values(), vars(tied).values(), strict=True):
            mine[members] = np.where(larger, theirs, mine[members])
        return out


def ties_among(spec: Specification, index: Ints) -> list[Ties]:
    """For an interval. There are none where the user has named the units."""
    design = spec.design
    named = (design.clusters, design.strata, design.sampling_weights)
    if any(each is not None for each in named) or design.absorbed or design.groups:
        return []
    return Ties.all(spec, index)
