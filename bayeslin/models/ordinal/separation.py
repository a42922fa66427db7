"""Separation in an ordinal model, where a category's gap may run away with a coefficient."""

from typing import cast

import numpy as np
from scipy.linalg import orth

from bayeslin.arrays import Floats
from bayeslin.families.binomial import Binomial
from bayeslin.families.ordinal import Ordinal
from bayeslin.inference.gaussian import Gaussian
from bayeslin.models.regression.bound import OrdinalDensity
from bayeslin.models.regression.columns import Columns
from bayeslin.models.regression.density import Density
from bayeslin.models.regression.separation import undetermined

_VAGUE = 10.0
"""A standard error this large, in a predictor that has no units, gives cause to look."""


def separations(density: Density, around: Gaussian, known: dict[int, Floats]) -> dict[int, Floats]:
    """`known`, and those in which Newton's method stalled. A gap is held as a logarithm, so the
    path to infinity is curved, and the steps along it can be too short to give cause."""
    variances = np.diagonal(around.covariance, 0, 1, 2)[:, : density.columns.p]
    found = dict(known)
    for member in np.flatnonzero(~(np.abs(variances) < _VAGUE**2).all(axis=1)).tolist():
        if member not in known:
            basis = undetermined(density.take(np.array([member])), around.mean[member])
            found |= {member: basis} if basis.size else {}
    return found


@undetermined.register
def _undetermined(density: OrdinalDensity, point: Floats) -> Floats:
    """A row lies below one threshold and above another, which are two binary responses."""
    family, t, y = cast(Ordinal, density.family), density.columns.t, density.y[0].astype(np.intp)
    count, places = family.categories - 1, np.array([y, y - 1])
    above, rows = np.nonzero((places >= 0) & (places < count))
    # The binomial's predictor is the cut itself, so that an asymmetric link faces the right way.
    binary = Density(
        Binomial(family.link, family.known),
        Columns(np.vstack([-t[:, rows], np.eye(count)[:, places[above, rows]]])),
        None if density.offset is None else -density.offset[rows],
        1.0 - above[None],
        density.w[:, rows],
        density.penalty,
    )
    basis = undetermined(binary, np.append(point[: len(t)], family.thresholds(point[len(t) :])))
    return np.asarray(orth(basis[: len(t)], rcond=1e-6)) if basis.size else basis[: len(t)]
