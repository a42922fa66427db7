"""The matched posterior of an ordinal model.

For the jackknife the first threshold counts as a coefficient, on a column of -1, so two categories
have a binomial's interval.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, cast, override

import numpy as np

from bayeslin.arrays import Floats, Mask, numerical
from bayeslin.families.ordinal import Ordinal
from bayeslin.inference.interfaces import Jackknife
from bayeslin.intervals.profiles import climb
from bayeslin.intervals.tables import (
    NEAR_GAUSSIAN,
    PEAK,
    Series,
    directions,
    marginal_table,
    probed_series,
)
from bayeslin.models.bound.estimates import BoundEstimate
from bayeslin.models.ordinal.separation import separations
from bayeslin.models.ordinal.surface import Cuts, OrdinalSurface
from bayeslin.models.regression.columns import Columns
from bayeslin.models.regression.estimate import Estimate
from bayeslin.models.regression.events import step_widening
from bayeslin.models.regression.guesses import first_guess
from bayeslin.models.regression.jackknife import Deletion
from bayeslin.models.regression.matching import Matched
from bayeslin.models.regression.matching_surface import Penalised
from bayeslin.targets import Targets

_SHIFT = 1.5
"""A first-order term is not believed past this many standard errors."""
_ANCHOR = 0.05
"""The gain, in log density, of a last step towards the point at which the tilt is taken."""


@dataclass(frozen=True, eq=False)
class OrdinalMatched(Matched):
    surface: OrdinalSurface

    @cached_property
    def cuts(self) -> Cuts:
        return Cuts(self.surface.density, self.peak.mean)

    @override
    def table(self, gradient: Floats, limit: float | None = None) -> Floats:
        density = self.surface.density
        entries = density.columns.n * (len(density.family.free) + density.columns.p)
        given = self.surface, self.peak, self.found, gradient, self._series
        limit = NEAR_GAUSSIAN if limit is None else limit
        return marginal_table(*given, entries=entries, limit=limit)

    def _series(self, direction: Floats) -> Series:
        """The adjustment makes the peak unbiased. The profile's skew then overstates the way to an
        unbiased median, by half the covariation of the score and the second derivative."""
        surface, peak, at = self.surface, self.peak, self.cuts
        left = at.excess.copy()
        left[:, surface.density.columns.p + 1 :] -= surface.tilt
        shift = np.matvec(direction, left) + at.covariation(direction) / 2
        return probed_series(surface.score, peak, direction, np.clip(shift, -_SHIFT, _SHIFT))


class OrdinalEstimate(BoundEstimate):
    @classmethod
    @override
    def of(cls, estimate: Estimate) -> Self:
        separated = separations(estimate.density, estimate.gaussian, estimate.separated)
        return super().of(replace(estimate, separated=separated))

    @cached_property
    @numerical
    def penalised(self) -> OrdinalMatched:
        start, density = self.mode.point.copy(), self.density
        if len(far := np.array(list(self.separated), int)):
            start[far] = first_guess(density.take(far), len(far))
        surface = OrdinalSurface.level(density, len(start))
        anchor = climb(surface, start, _ANCHOR).point
        summit = climb(surface := surface.adjusted(anchor), anchor, PEAK)
        columns = Columns(np.vstack([density.columns.t, -np.ones(density.columns.n)]))
        family = replace(cast(Ordinal, density.family), pinned=True)
        pinned = Penalised.plain(replace(density, columns=columns, family=family), summit.point)
        found = np.isfinite(summit.value)
        return OrdinalMatched(pinned.at(summit.point), np.zeros_like(start), found, surface)

    @override
    @numerical
    def least_widening(self, targets: Targets, level: float) -> Floats | float:
        """A few rows outside the commonest category move an estimate in steps, as events do."""

        def steps(which: Mask) -> Floats:
            gradient = self._gradients(targets, self.peak.mean)[:, which]
            return self.penalised.cuts.steps(directions(self.peak, gradient))

        least = step_widening(targets, self.spec.design, steps)
        return np.fmax(super().least_widening(targets, level), least)

    @override
    def _adjusted(self, gradients: Floats, deletion: Deletion) -> Jackknife:
        if deletion.core is not None:  # no target rests on the added column
            deletion = replace(deletion, core=np.pad(deletion.core, ((0, 0), (0, 0), (0, 1))))
        return super()._adjusted(gradients, deletion)
