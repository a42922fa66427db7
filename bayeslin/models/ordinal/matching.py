"""The matched posterior of an ordinal model.

The first threshold counts as a coefficient, on a column of -1, so two categories match as a
binomial does. The gaps between thresholds are like a precision: left alone, they grow with every
coefficient that is fitted, and the coefficients with them. Kosmidis's (2014) adjustment of their
scores takes that bias away.
"""

from dataclasses import replace
from functools import cached_property
from typing import cast, override

import numpy as np

from bayeslin.arrays import Floats, numerical
from bayeslin.families.ordinal import Ordinal
from bayeslin.inference.interfaces import Jackknife
from bayeslin.inference.newton import invertible
from bayeslin.models.bound.estimates import BoundEstimate
from bayeslin.models.regression.columns import Columns
from bayeslin.models.regression.density import Density
from bayeslin.models.regression.guesses import first_guess
from bayeslin.models.regression.jackknife import Deletion
from bayeslin.models.regression.matching import Matched
from bayeslin.models.regression.matching_surface import Penalised

_MOST = 0.5
"""The largest adjustment, as a share of a category's rows. All of them would close its gap."""


class OrdinalEstimate(BoundEstimate):
    @cached_property
    @numerical
    def penalised(self) -> Matched:
        start, density = self.mode.point.copy(), self.density
        if len(far := np.array(list(self.separated), int)):
            start[far] = first_guess(density.take(far), len(far))
        columns = Columns(np.vstack([density.columns.t, -np.ones(density.columns.n)]))
        family = replace(cast(Ordinal, density.family), pinned=True)
        density = replace(density, columns=columns, family=family)
        return Matched.of(density, start, np.zeros(len(start), bool), adjusted_surface)

    @override
    def _adjusted(self, gradients: Floats, deletion: Deletion) -> Jackknife:
        if deletion.core is not None:  # no target rests on the added column
            deletion = replace(deletion, core=np.pad(deletion.core, ((0, 0), (0, 0), (0, 1))))
        return super()._adjusted(gradients, deletion)


def adjusted_surface(density: Density, theta: Floats) -> Penalised:
    """Its tilt is the score, in the log gaps, of the fractional rows that Kosmidis adds."""
    surface, family = Penalised.plain(density, theta), cast(Ordinal, density.family)
    if not family.free:
        return surface
    columns, p, link = density.columns, density.columns.p, family.link
    eta, s = density.predictor(theta), density.scales(theta)
    covariance, gaps = np.linalg.inv(invertible(density.information(theta))), np.exp(s)
    # Each threshold less each row's predictor, with its variance: (threshold, member, row).
    rates = np.tri(family.categories - 1, s.shape[1], -1)[:, None] * gaps
    shared = np.vecmat(rates, covariance[:, p:])
    variance = columns.variances(covariance[:, :p, :p]) - 2 * shared[..., :p] @ columns.t
    variance += np.vecdot(shared[..., p:], rates)[..., None]
    ends = family.thresholds(s).T[..., None] - eta
    slope = link.slope(ends)
    added = np.diff(slope * link.curvature(ends) * variance / 2, axis=0, prepend=0, append=0)
    pulls = slope * -np.diff(added / np.maximum(family.chances(eta, s), 1e-300), axis=0)
    tilt = (np.vecdot(pulls, density.w)[..., None] * rates).sum(axis=0)
    counts = np.stack([np.vecdot(density.y == j + 1, density.w) for j in range(s.shape[1])], axis=1)
    return replace(surface, tilt=np.clip(np.nan_to_num(tilt), -_MOST * counts, _MOST * counts))
